"""The networks for tables and arrays. Scaling is inside, so each takes and gives real units."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import keras
import numpy as np
from keras import layers

from edgernn.data.answers import Network
from edgernn.data.tables.sequences import Sequences
from edgernn.tasks.sequences.batches import Spread
from edgernn.training.cells import after_cell, recurrent_layer, start_remembering
from edgernn.training.settings import Settings

UNITS = 48
TAPS, DILATIONS = 7, {"conv_1": 1, "conv_2": 4}  # together they see 31 steps
EMBEDDING_WIDTH = 16
FEEDBACK = "previous"  # the decoder's input


@dataclass(frozen=True)
class Shape:
    """What the data settles about a network."""

    sequences: Sequences
    steps: int | None
    inputs: Spread
    outputs: Spread | None  # None for labels
    target_shape: tuple[int, ...]  # of one answer


def _normalization(spread: Spread, name: str, invert: bool = False) -> keras.Layer:
    mean, variance = spread.mean.tolist(), (spread.deviation**2).tolist()
    return layers.Normalization(mean=mean, variance=variance, invert=invert, name=name)


def _front(settings: Settings, shape: Shape, streams: int | None) -> tuple[Any, Any, Any]:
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
        x = _normalization(shape.inputs, "scale_in")(x)
    if settings.filters:
        shared = {"padding": "causal", "activation": "relu"}
        for name, dilation in DILATIONS.items():
            x = layers.Conv1D(settings.filters, TAPS, dilation_rate=dilation, name=name, **shared)(
                x
            )
    return given, x, mask


def _cell(settings: Settings, name: str, **options: Any) -> keras.Layer:
    cell = recurrent_layer(settings, UNITS, name, **options)
    return layers.Bidirectional(cell, name=f"{name}_both_ways") if settings.bidirectional else cell


def network(settings: Settings, shape: Shape, streams: int | None = None) -> keras.Model:
    """With `streams`, a stateful network for that batch size."""
    given, x, mask = _front(settings, shape, streams)
    every_step = shape.sequences.rule == "every"
    for index in range(1, settings.layers + 1):
        name = f"{settings.cell}_{index}"
        whole = every_step or bool(settings.average) or index < settings.layers
        cell = _cell(settings, name, return_sequences=whole, stateful=streams is not None)
        x = after_cell(settings, name)(cell(x, mask=mask))
    if settings.average:
        x = layers.GlobalAveragePooling1D(name="average")(x, mask=mask)
    if shape.outputs is None:
        x = layers.Dense(len(shape.sequences.labels), activation="softmax", name="scores")(x)
    else:
        x = layers.Dense(int(np.prod(shape.target_shape)), name="head")(x)
        x = _normalization(shape.outputs, "values", invert=True)(x)
    model = keras.Model(given, x)
    start_remembering(model)
    return model


def encoder_decoder(settings: Settings, shape: Shape) -> tuple[keras.Model, Network]:
    """The model, which is teacher-forced, and the same layers feeding on their own output."""
    assert shape.outputs
    horizon, width = shape.target_shape[0], int(np.prod(shape.target_shape[1:]))
    given, x, mask = _front(settings, shape, None)
    states = []
    for index in range(1, settings.layers + 1):
        name, is_inner = f"encoder_{index}", index < settings.layers
        cell = _cell(settings, name, return_sequences=is_inner, return_state=True)
        x, *final = cell(x, mask=mask)
        if settings.bidirectional:
            pairs = zip(final[: len(final) // 2], final[len(final) // 2 :], strict=True)
            final = [layers.Concatenate()(list(pair)) for pair in pairs]
        x = after_cell(settings, name)(x) if is_inner else x
        states += final

    decode = _decoder(replace(settings, units=states[0].shape[-1]), shape.outputs, width)
    previous = keras.Input((horizon, width), name=FEEDBACK)
    model = keras.Model([given, previous], decode(previous, states)[0])
    one = [keras.Input((1, width)), *(keras.Input(state.shape[1:]) for state in states)]
    step = keras.Model(one, decode(one[0], one[1:]))
    start_remembering(model)
    encoder = keras.Model(given, states)

    def free_running(inputs: np.ndarray) -> np.ndarray:
        carried = keras.tree.flatten(encoder.predict_on_batch(inputs))
        outputs = [np.zeros((len(inputs), 1, width), np.float32)]
        for _ in range(horizon):
            output, *carried = step.predict_on_batch([outputs[-1], *carried])
            outputs.append(output)
        return np.concatenate(outputs[1:], axis=1)

    return model, free_running


def _decoder(
    settings: Settings, spread: Spread, width: int
) -> Callable[[Any, list[Any]], list[Any]]:
    """Layers that take earlier outputs and states, to outputs and states."""
    scale_in, scale_out = (
        _normalization(spread, "scale_previous"),
        _normalization(spread, "values", True),
    )
    head, names = (
        layers.Dense(width, name="head"),
        [f"decoder_{n + 1}" for n in range(settings.layers)],
    )
    cells = [
        recurrent_layer(settings, UNITS, n, return_sequences=True, return_state=True) for n in names
    ]
    afterwards = [after_cell(settings, name) for name in names]

    def decode(previous: Any, states: list[Any]) -> list[Any]:
        x, finals, count = scale_in(previous), [], len(states) // len(cells)
        for index, cell in enumerate(cells):
            x, *final = cell(x, initial_state=states[index * count :][:count])
            x = afterwards[index](x)
            finals += final
        return [scale_out(head(x)), *finals]

    return decode
