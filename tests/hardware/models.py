"""Small models with random weights, written as Keras 2 files so that no test waits for Keras."""

import io
import json
import zipfile

import h5py
import numpy as np

import edgernn
from edgernn.graph.spotter import BANDS, FRONT_END
from edgernn.notes import Notes, add_notes

STEPS = 12
GATES = {"SimpleRNN": 1, "GRU": 3, "LSTM": 4}


def export_model(
    out, cell="LSTM", *, features=5, units=9, outputs=3, seed=0, both_ways=False, labels=(), **options
):
    """Exports a recurrent layer named "memory" under a Dense named "head", and returns `out`.

    With `labels` it is a keyword model, and with `both_ways` one that cannot stream.
    """
    rng = np.random.default_rng(seed)
    features, outputs = (BANDS, len(labels)) if labels else (features, outputs)
    width = GATES[cell] * units
    config = {"name": "memory", "units": units, "activation": "tanh", "reset_after": False}
    memory = {"class_name": cell, "config": config | {"recurrent_activation": "sigmoid"}}
    shapes = {f"{cell.lower().replace('simple', 'simple_')}/cell": [(features, width), (units, width), (width,)]}
    if both_ways:
        config = {"name": "memory", "layer": memory, "merge_mode": "sum"}
        memory = {"class_name": "Bidirectional", "config": config}
        (own,) = shapes.values()
        shapes = {f"bidirectional/{way}_layer/cell": own for way in ("forward", "backward")}
    shapes["dense"] = [(units, outputs), (outputs,)]
    head = {"name": "head", "units": outputs, "activation": "softmax" if labels else "linear"}
    layers = [
        {"class_name": "InputLayer", "config": {"name": "x", "batch_input_shape": [None, None, features]}},
        memory,
        {"class_name": "Dense", "config": head},
    ]

    out.parent.mkdir(parents=True, exist_ok=True)
    model = out.with_name(f"{out.name}.keras")
    weights = io.BytesIO()
    with h5py.File(weights, "w") as file:
        for group, sizes in shapes.items():
            for index, shape in enumerate(sizes):
                file[f"layers/{group}/vars/{index}"] = rng.normal(0, shape[0] ** -0.5, shape)
    with zipfile.ZipFile(model, "w") as archive:
        archive.writestr("metadata.json", json.dumps({"keras_version": "2.15.0"}))
        archive.writestr("config.json", json.dumps({"class_name": "Sequential", "config": {"layers": layers}}))
        archive.writestr("model.weights.h5", weights.getvalue())
    # Thresholds of 0 make a keyword model fire on any sound.
    notes = Notes(list(labels), FRONT_END, [0.01] * len(labels)) if labels else Notes()
    add_notes(model, notes, {"x": rng.normal(0, 1, (8, STEPS, features)).astype(np.float32)})
    edgernn.export(model, out=out, **options)
    return out
