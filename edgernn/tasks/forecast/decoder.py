"""An encoder and a decoder, which forecasts one step at a time from its own last output."""

from collections.abc import Callable
from typing import Any

import keras
import numpy as np
from keras import layers

from edgernn.data.answers import Network
from edgernn.tasks.sequences.batches import Spread
from edgernn.tasks.sequences.networks import (
    Architecture,
    NetworkShape,
    cell_layer,
    front,
    normalization,
)
from edgernn.training.cells import CLASSES, after_cell, start_remembering
from edgernn.training.loop import Batch
from edgernn.training.settings import NetworkSettings

FEEDBACK = "previous"  # the decoder's input
# A decoder that has only seen true values trusts its own errors too much.
TEACHER_NOISE = 0.4


def encoder_decoder(
    architecture: Architecture, shape: NetworkShape, answer: tuple[int, ...], outputs: Spread
) -> tuple[keras.Model, Network]:
    """The model, which is teacher-forced, and the same layers feeding on their own output.

    `answer` is the shape of one, and `outputs` the spread of one of its steps.
    """
    horizon, width = answer[0], int(np.prod(answer[1:]))
    settings = architecture.settings
    given, x, mask = front(architecture, shape, None)
    states = []
    for index in range(1, settings.layers + 1):
        name, is_inner = f"encoder_{index}", index < settings.layers
        cell = cell_layer(architecture, name, return_sequences=is_inner, return_state=True)
        x, *final = cell(x, mask=mask)
        if architecture.bidirectional:
            half = len(final) // 2  # the forward states, and then the backward ones
            pairs = zip(final[:half], final[half:], strict=True)
            final = [layers.Concatenate()(list(pair)) for pair in pairs]
        x = after_cell(settings, name)(x) if is_inner else x
        states += final

    decode = _decoder(settings, states[0].shape[-1], outputs, width)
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
    settings: NetworkSettings, units: int, spread: Spread, width: int
) -> Callable[[Any, list[Any]], list[Any]]:
    """A function from earlier outputs and states to outputs and states. Its calls share layers."""
    scale_in = normalization(spread, "scale_previous")
    scale_out = normalization(spread, "values", invert=True)
    head = layers.Dense(width, name="head")
    names = [f"decoder_{index}" for index in range(1, settings.layers + 1)]
    cells = [
        CLASSES[settings.cell](units, name=name, return_sequences=True, return_state=True)
        for name in names
    ]
    after_cells = [after_cell(settings, name) for name in names]

    def decode(previous: Any, states: list[Any]) -> list[Any]:
        x, finals = scale_in(previous), []
        per_cell = len(states) // len(cells)  # an LSTM has two
        for index, cell in enumerate(cells):
            x, *final = cell(x, initial_state=states[index * per_cell : (index + 1) * per_cell])
            x = after_cells[index](x)
            finals += final
        return [scale_out(head(x)), *finals]

    return decode


def teacher_forced(batch: Batch, spread: Spread, rng: np.random.Generator) -> Batch:
    """Adds the decoder's input: zeros, then each right answer a step late."""
    targets = batch.targets.reshape(*batch.targets.shape[:2], -1)
    noisy = targets + rng.normal(size=targets.shape) * spread.deviation * TEACHER_NOISE
    previous = np.roll(noisy, 1, axis=1)
    previous[:, 0] = 0
    return Batch([np.asarray(batch.inputs), previous.astype(np.float32)], targets)
