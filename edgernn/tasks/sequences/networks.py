"""The body of a network for tables and arrays. Scaling is inside, so it takes real units."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import keras
from keras import layers

from edgernn.data.tables.sequences import Sequences
from edgernn.tasks.sequences.batches import Spread
from edgernn.training.cells import DROPOUT, after_cell, recurrent_layer, start_remembering
from edgernn.training.settings import Settings

UNITS = 48
TAPS, DILATIONS = 7, {"conv_1": 1, "conv_2": 4}  # together they see 31 steps
EMBEDDING_WIDTH = 16


@dataclass(frozen=True)
class NetworkShape:
    """What the data settles about a network."""

    sequences: Sequences
    steps: int | None
    inputs: Spread
    dropout: float = DROPOUT


def normalization(spread: Spread, name: str, invert: bool = False) -> keras.Layer:
    mean, variance = spread.mean.tolist(), (spread.deviation**2).tolist()
    return layers.Normalization(mean=mean, variance=variance, invert=invert, name=name)


def front(settings: Settings, shape: NetworkShape, streams: int | None) -> tuple[Any, Any, Any]:
    """The input, what the first cell reads, and the mask or None.

    Each layer is handed the mask, because Keras 3.16 does not pass it on through a cell.
    """
    sequences, mask = shape.sequences, None
    if sequences.tokens:
        given = keras.Input((shape.steps,), dtype="int32", name="input")
        vocabulary, masked = int(sequences.values.max()) + 1, sequences.padding is not None
        embedding = layers.Embedding(
            vocabulary, EMBEDDING_WIDTH, "normal", mask_zero=masked, name="embedding"
        )
        x, mask = embedding(given), embedding.compute_mask(given)
    else:
        x = given = keras.Input((shape.steps, sequences.values.shape[1]), streams, name="input")
        if sequences.padding is not None:
            masking = layers.Masking(sequences.padding, name="mask")
            x, mask = masking(given), masking.compute_mask(given)
        x = normalization(shape.inputs, "scale_in")(x)
    if settings.filters:
        shared = {"padding": "causal", "activation": "relu"}
        for name, dilation in DILATIONS.items():
            x = layers.Conv1D(settings.filters, TAPS, dilation_rate=dilation, name=name, **shared)(
                x
            )
    return given, x, mask


def cell_layer(settings: Settings, name: str, **options: Any) -> keras.Layer:
    cell = recurrent_layer(settings, UNITS, name, **options)
    return layers.Bidirectional(cell, name=f"{name}_both_ways") if settings.bidirectional else cell


def network(
    settings: Settings, shape: NetworkShape, head: Callable[[Any], Any], streams: int | None = None
) -> keras.Model:
    """With `streams`, a stateful network for that batch size."""
    given, x, mask = front(settings, shape, streams)
    every_step = shape.sequences.rule == "every"
    for index in range(1, settings.layers + 1):
        name = f"{settings.cell}_{index}"
        whole = every_step or bool(settings.average) or index < settings.layers
        cell = cell_layer(settings, name, return_sequences=whole, stateful=streams is not None)
        x = after_cell(settings, name, shape.dropout)(cell(x, mask=mask))
    if settings.average:
        x = layers.GlobalAveragePooling1D(name="average")(x, mask=mask)
    model = keras.Model(given, head(x))
    start_remembering(model)
    return model
