"""An encoder and a decoder, which forecasts one step at a time from its own last output."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import keras
import numpy as np
from keras import layers

from edgernn.data.answers import Network
from edgernn.tasks.sequences.batches import Spread
from edgernn.tasks.sequences.networks import UNITS, NetworkShape, cell_layer, front, normalization
from edgernn.training.cells import after_cell, recurrent_layer, start_remembering
from edgernn.training.loop import Batch
from edgernn.training.settings import Settings

FEEDBACK = "previous"  # the decoder's input
# A decoder that has only seen true values trusts its own errors too much.
TEACHER_NOISE = 0.4


def encoder_decoder(
    settings: Settings, shape: NetworkShape, answer: tuple[int, ...], outputs: Spread
) -> tuple[keras.Model, Network]:
    """The model, which is teacher-forced, and the same layers feeding on their own output.

    `answer` is the shape of one, and `outputs` the spread of one of its steps.
    """
    horizon, width = answer[0], int(np.prod(answer[1:]))
    given, x, mask = front(settings, shape, None)
    states = []
    for index in range(1, settings.layers + 1):
        name, is_inner = f"encoder_{index}", index < settings.layers
        cell = cell_layer(settings, name, return_sequences=is_inner, return_state=True)
        x, *final = cell(x, mask=mask)
        if settings.bidirectional:
            pairs = zip(final[: len(final) // 2], final[len(final) // 2 :], strict=True)
            final = [layers.Concatenate()(list(pair)) for pair in pairs]
        x = after_cell(settings, name)(x) if is_inner else x
        states += final

    decode = _decoder(replace(settings, units=states[0].shape[-1]), outputs, width)
    previous = keras.Input((horizon, width), name=FEEDBACK)
    model = keras.Model([given, previous], decode(previous, states)[0])
    one = [keras.Input((1, width)), *(keras.Input(state.shape[1:]) for state in states)]
    step = keras.Model(one, decode(one[0], one[1:]))
    start_remembering(model)
    encoder = keras.Model(given, states)

    def free_running(inputs: np.ndarray) -> np.ndarray:
        carried = keras.tree.flatten(encoder.predict_on_batch(inputs))
        made = [np.zeros((len(inputs), 1, width), np.float32)]
        for _ in range(horizon):
            output, *carried = step.predict_on_batch([made[-1], *carried])
            made.append(output)
        return np.concatenate(made[1:], axis=1)

    return model, free_running


def _decoder(
    settings: Settings, spread: Spread, width: int
) -> Callable[[Any, list[Any]], list[Any]]:
    """Layers that take earlier outputs and states, to outputs and states."""
    scale_in, scale_out = (
        normalization(spread, "scale_previous"),
        normalization(spread, "values", True),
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


def teacher_forced(batch: Batch, spread: Spread, rng: np.random.Generator) -> Batch:
    """Adds the decoder's input: zeros, then each right answer a step late."""
    targets = batch.targets.reshape(*batch.targets.shape[:2], -1)
    previous = np.roll(
        targets + rng.normal(size=targets.shape) * spread.deviation * TEACHER_NOISE, 1, 1
    )
    previous[:, 0] = 0
    return Batch([np.asarray(batch.inputs), previous.astype(np.float32)], targets)
