"""Quantize the trained network, and save it where `edgernn enroll` finds it."""

import zlib

import keras
import numpy as np
from keras import layers
from network import FEATURE_SPREAD, USUAL_FEATURE, other_gate_order

from edgernn.commands.export import read_checked
from edgernn.exporter.options import Options
from edgernn.formats import graphs
from edgernn.formats.notes import Notes
from edgernn.graph.front_ends import LOG_MEL_2
from edgernn.importers.models import open_model
from edgernn.tasks.compiling import compile_model
from edgernn.tasks.enrolled.body import Body


def in_keras(body, width):
    """With the standardization of the features folded into the first layer."""
    saved = body.state_dict()
    w1, b1, w2, b2, w3, b3 = (
        saved[f"{layer}.{kind}"].numpy().T
        for layer in ("conv_1", "conv_2", "projection")
        for kind in ("weight", "bias")
    )
    from_x, from_h, *biases = (
        other_gate_order(p).numpy().T for p in body.gru.state_dict().values()
    )
    features = keras.Input((None, width), name="input")
    x = layers.Conv1D(len(b1), 2, padding="causal", activation="relu", name="conv_1")(features)
    x = layers.Conv1D(len(b2), 3, padding="causal", activation="relu", name="conv_2")(x)
    state = layers.GRU(len(from_h), return_sequences=True, name="gru_1")(x)
    model = keras.Model(
        features, layers.Dense(len(b3), name="frame")(layers.concatenate([x, state]))
    )
    w1 = w1 / FEATURE_SPREAD
    first = [w1.reshape(2, width, -1), b1 - USUAL_FEATURE * w1.sum(axis=0)]
    model.set_weights(
        [*first, w2.reshape(3, -1, len(b2)), b2, from_x, from_h, np.stack(biases), w3, b3]
    )
    model.set_weights([w.astype(np.float16) for w in model.get_weights()])  # so the file packs well
    return model


def ship(body, calibration):
    model, notes = in_keras(body, calibration.shape[-1]), Notes(front_end=LOG_MEL_2.name)
    checked, notes = read_checked(
        model, open_model(model), notes, Options(), calibration, None, None
    )
    compiled, _ = compile_model(checked, notes, Options(), is_self_calibrated=False)
    frames = compiled.model.encodings["frame"]
    assert np.ptp(frames.scale) == 0 and not frames.offset.any()  # or a cosine would be wrong
    network_id = zlib.crc32(graphs.to_bytes(compiled.model))
    Body(compiled.model, compiled.graph, compiled.samples, compiled.findings, network_id).save()
