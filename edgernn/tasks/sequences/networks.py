"""The body of a network for tables and arrays. Scaling is inside, so it takes real units."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import keras
from keras import layers

from edgernn.data.tables.sequences import Sequences
from edgernn.graph.row_spotter import AVERAGE_LAYER
from edgernn.tasks.sequences.batches import Spread
from edgernn.training.cells import CLASSES, DROPOUT, after_cell, start_remembering
from edgernn.training.settings import NetworkSettings

UNITS = 48
TAPS, DILATIONS = 7, {"conv_1": 1, "conv_2": 4}  # together they see 31 steps
EMBEDDING_WIDTH = 16


@dataclass(frozen=True)
class NetworkShape:
    """What the data settles about a network."""

    sequences: Sequences
    steps: int | None
    inputs: Spread


@dataclass(frozen=True)
class Architecture:
    """What the user and the task settle about a network."""

    settings: NetworkSettings
    filters: int = 0
    average: bool = False
    bidirectional: bool = False
    dropout: float = DROPOUT

    @property
    def units(self) -> int:
        return self.settings.units or UNITS


def normalization(spread: Spread, name: str, invert: bool = False) -> keras.Layer:
    mean, variance = spread.mean.tolist(), (spread.deviation**2).tolist()
    return layers.Normalization(mean=mean, variance=variance, invert=invert, name=name)


def front(
    architecture: Architecture, shape: NetworkShape, streams: int | None
) -> tuple[Any, Any, Any]:
    """The input, what the first cell reads, and the mask or None.

    Each layer is handed the mask, because Keras 3.16 does not pass it on through a cell.
    """
    sequences, mask = shape.sequences, None
    if sequences.tokens:
        given = keras.Input((shape.steps,), dtype="int32", name="input")
        vocabulary = int(sequences.values.max()) + 1
        masked = sequences.padding is not None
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
    for convolution in convolutions(architecture):
        x = convolution(x)
    return given, x, mask


def convolutions(architecture: Architecture) -> list[keras.Layer]:
    return [
        layers.Conv1D(
            architecture.filters,
            TAPS,
            dilation_rate=dilation,
            padding="causal",
            activation="relu",
            name=name,
        )
        for name, dilation in DILATIONS.items()
        if architecture.filters
    ]


def cell_layer(architecture: Architecture, name: str, **options: Any) -> keras.Layer:
    cell = CLASSES[architecture.settings.cell](architecture.units, name=name, **options)
    if architecture.bidirectional:
        return layers.Bidirectional(cell, name=f"{name}_both_ways")
    return cell


def network(
    architecture: Architecture,
    shape: NetworkShape,
    head: Callable[[Any], Any],
    streams: int | None = None,
) -> keras.Model:
    """With `streams`, a stateful network for that batch size."""
    settings = architecture.settings
    given, x, mask = front(architecture, shape, streams)
    head_reads_every_step = shape.sequences.rule == "every" or architecture.average
    for index in range(1, settings.layers + 1):
        name = f"{settings.cell}_{index}"
        cell = cell_layer(
            architecture,
            name,
            return_sequences=head_reads_every_step or index < settings.layers,
            stateful=streams is not None,
        )
        x = after_cell(settings, name, architecture.dropout)(cell(x, mask=mask))
    if architecture.average:
        x = layers.GlobalAveragePooling1D(name=AVERAGE_LAYER)(x, mask=mask)
    model = keras.Model(given, head(x))
    start_remembering(model)
    return model
