"""An ordinary export of one recurrent layer, with weights as Keras initializes them."""

import io
import json
import zipfile
from pathlib import Path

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


def export_layer(folder: Path, cell: str, features: int, units: int) -> Path:
    """Writes the .keras file itself, so that the benchmark needs no TensorFlow."""
    kind, group, gates, options = CELLS[cell]
    rng, rows = np.random.default_rng(0), gates * units
    kernel = rng.uniform(-1, 1, (features, rows)) * np.sqrt(6 / (features + rows))
    orthogonal = np.linalg.qr(rng.normal(size=(rows, units)))[0].T
    bias = np.zeros((2, rows) if options.get("reset_after") else rows)
    if cell == "lstm":
        bias[units : 2 * units] = 1  # of the forget gate

    functions = {"activation": "tanh", "recurrent_activation": "sigmoid"}
    layers = [
        {"class_name": "InputLayer", "config": {"name": "x", "batch_shape": [1, STEPS, features]}},
        {"class_name": kind, "config": {"name": cell, "units": units, **functions, **options}},
    ]
    weights = io.BytesIO()
    with h5py.File(weights, "w") as file:
        for index, array in enumerate((kernel, orthogonal, bias)):
            file[f"layers/{group}/cell/vars/{index}"] = array.astype(np.float32)
    out = folder / f"{cell}_{features}x{units}"
    with zipfile.ZipFile(out.with_suffix(".keras"), "w") as archive:
        config = {"class_name": "Sequential", "config": {"name": "model", "layers": layers}}
        archive.writestr("config.json", json.dumps(config))
        archive.writestr("metadata.json", json.dumps({"keras_version": "3.0.0"}))
        archive.writestr("model.weights.h5", weights.getvalue())
    calibration = rng.normal(size=(16, STEPS, features)).astype(np.float32)
    edgernn.export(out.with_suffix(".keras"), calibration=calibration, out=out)
    return out
