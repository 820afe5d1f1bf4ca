"""Count how many more instructions an export takes with --updatable. It needs Keras.

python -m benchmarks.updates
"""

import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import keras
import numpy as np
from keras import layers
from rich.console import Console

import edgernn
from benchmarks.recorded import KEYWORD_MODEL
from benchmarks.tables import table_of
from edgernn.messages import quietly

CORES = ("m0", "m4", "m55")
STEPS = 24


def chain(features: int, *stack: layers.Layer) -> keras.Model:
    return keras.Sequential([keras.Input((STEPS, features)), *stack])


def residual_convolutions() -> keras.Model:
    given = keras.Input((STEPS, 6))
    x = layers.Conv1D(8, 1)(given)
    for rate in (1, 2, 4):
        more = layers.Conv1D(8, 3, dilation_rate=rate, padding="causal", activation="relu")(x)
        x = layers.ReLU()(layers.Add()([x, more]))
    return keras.Model(given, layers.Dense(3)(x))


MODELS: dict[str, Callable[[], Any]] = {
    "SimpleRNN 3x8, Dense": lambda: chain(3, layers.SimpleRNN(8), layers.Dense(2)),
    "GRU 3x8, Dense": lambda: chain(3, layers.GRU(8), layers.Dense(2)),
    "LSTM 3x8, Dense": lambda: chain(3, layers.LSTM(8), layers.Dense(1)),
    "Three residual Conv1D of 8": residual_convolutions,
    "Conv1D, pooling, GRU 16, average": lambda: chain(
        6,
        layers.Conv1D(16, 3, activation="relu"),
        layers.MaxPooling1D(2),
        layers.GRU(16, return_sequences=True),
        layers.GlobalAveragePooling1D(),
        layers.Dense(4, activation="softmax"),
    ),
    "GRU 16, normalization, GELU": lambda: chain(
        6,
        layers.GRU(16, return_sequences=True),
        layers.LayerNormalization(),
        layers.Dense(16, activation="gelu"),
        layers.Dense(4),
    ),
    "GRU 16x64": lambda: chain(16, layers.GRU(64)),
    "LSTM 16x64": lambda: chain(16, layers.LSTM(64)),
    "The example keyword model": lambda: KEYWORD_MODEL,
}


def counts(model: Any, updatable: bool) -> list[int]:
    shape = None if isinstance(model, Path) else (32, *model.input_shape[1:])
    calibration = shape and np.random.default_rng(0).normal(size=shape)
    with tempfile.TemporaryDirectory() as out, quietly():
        edgernn.export(model, calibration=calibration, out=out, updatable=updatable)
        return [edgernn.bench(out, device=f"qemu-{core}").instructions_per_step for core in CORES]


if __name__ == "__main__":
    title = "The network's instructions a step, and what --updatable adds"
    table = table_of(title, ("Model",), tuple(core.upper() for core in CORES))
    for name, make in MODELS.items():
        keras.utils.set_random_seed(0)
        model = make()
        pairs = zip(counts(model, False), counts(model, True), strict=True)
        table.add_row(name, *(f"{plain:,} {more / plain - 1:+.1%}" for plain, more in pairs))
    Console(width=110).print(table)
