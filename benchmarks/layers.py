"""An ordinary export of one layer, with weights as Keras initializes them.

This writes the .keras files itself, so that the benchmark needs no TensorFlow.
"""

import io
import json
import zipfile
from pathlib import Path
from typing import Any

import h5py
import numpy as np

import edgernn

STEPS = 49
# Each cell's Keras class, group in the weights file, gates and options.
CELLS: dict[str, tuple[str, str, int, dict[str, bool]]] = {
    "lstm": ("LSTM", "lstm", 4, {}),
    "gru": ("GRU", "gru", 3, {"reset_after": True}),
    "gru_reset_before": ("GRU", "gru", 3, {"reset_after": False}),
    "rnn": ("SimpleRNN", "simple_rnn", 1, {}),
}


def export_layer(
    folder: Path, cell: str, features: int, units: int, target: str = "cortex-m"
) -> Path:
    kind, group, gates, options = CELLS[cell]
    rng, rows = np.random.default_rng(0), gates * units
    kernel = rng.uniform(-1, 1, (features, rows)) * np.sqrt(6 / (features + rows))
    orthogonal = np.linalg.qr(rng.normal(size=(rows, units)))[0].T
    bias = np.zeros((2, rows) if options.get("reset_after") else rows)
    if cell == "lstm":
        bias[units : 2 * units] = 1  # of the forget gate

    functions = {"activation": "tanh"}
    if kind != "SimpleRNN":
        functions["recurrent_activation"] = "sigmoid"
    layer = {"class_name": kind, "config": {"name": cell, "units": units, **functions, **options}}
    weights = {f"{group}/cell": [kernel, orthogonal, bias]}
    return _export(
        folder / f"{cell}_{features}x{units}", (features,), [layer], weights, rng, target
    )


def export_depthwise(
    folder: Path, channels: int, taps: tuple[int, ...], bands: int, target: str = "cortex-m"
) -> Path:
    """It is causal along time. A second number of taps lies along the bands."""
    rng, kind = np.random.default_rng(0), f"{len(taps)}D"
    padding = [[taps[0] - 1, 0], *([count // 2] * 2 for count in taps[1:])]
    ones = [1] * len(taps)
    options = {"kernel_size": taps, "strides": ones, "dilation_rate": ones, "padding": "valid"}
    layers = [
        {
            "class_name": f"ZeroPadding{kind}",
            "config": {"name": "padding", "padding": padding if taps[1:] else padding[0]},
        },
        {
            "class_name": f"DepthwiseConv{kind}",
            "config": {"name": "depthwise", "depth_multiplier": 1, **options},
        },
    ]
    kernel = rng.uniform(-1, 1, (*taps, channels, 1)) / np.sqrt(np.prod(taps))
    weights = {f"depthwise_conv{kind.lower()}": [kernel, np.zeros(channels)]}
    frame = (bands, channels) if taps[1:] else (channels,)
    return _export(
        folder / f"depthwise_{channels}_{np.prod(taps)}", frame, layers, weights, rng, target
    )


def _export(
    out: Path,
    frame: tuple[int, ...],
    layers: list[dict[str, Any]],
    weights: dict[str, list[np.ndarray]],
    rng: np.random.Generator,
    target: str,
) -> Path:
    """`weights` are by their group in the weights file."""
    stored = io.BytesIO()
    with h5py.File(stored, "w") as file:
        for group, arrays in weights.items():
            for index, array in enumerate(arrays):
                file[f"layers/{group}/vars/{index}"] = array.astype(np.float32)
    given = {"class_name": "InputLayer", "config": {"name": "x", "batch_shape": [1, STEPS, *frame]}}
    with zipfile.ZipFile(out.with_suffix(".keras"), "w") as archive:
        config = {"name": "model", "layers": [given, *layers]}
        archive.writestr("config.json", json.dumps({"class_name": "Sequential", "config": config}))
        archive.writestr("metadata.json", json.dumps({"keras_version": "3.0.0"}))
        archive.writestr("model.weights.h5", stored.getvalue())
    calibration = rng.normal(size=(16, STEPS, np.prod(frame))).astype(np.float32)
    edgernn.export(out.with_suffix(".keras"), calibration=calibration, out=out, target=target)
    return out
