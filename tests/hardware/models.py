"""Small exports with random weights, made without Keras, and ways to put faults into their C."""

import io
import json
import zipfile
from dataclasses import replace

import h5py
import numpy as np

import edgernn
from edgernn.formats.notes import Normal, Notes, add_notes
from edgernn.formats.recipe import Recipe
from edgernn.graph.front_ends import LOG_MEL_2
from edgernn.graph.spotter import Framing

FEATURES, OUTPUTS, STEPS = 5, 3, 12
COUNTS_DEVIATION = 4000
USUAL_FRAMING = Framing(LOG_MEL_2, frames_per_step=2)


def export_model(
    out,
    *,
    units=9,
    seed=0,
    both_ways=False,
    labels=(),
    rows=None,
    counts=(),
    framing=USUAL_FRAMING,
    nudge=None,
    **options,
):
    """Exports an LSTM named "memory" under a Dense named "head", and returns `out`.

    With `labels` it is a keyword model that fires on any sound, and with `both_ways` one that
    cannot stream. `nudge` is a layer and a unit, one of whose weights then moves a little.
    With `rows` it gives events in rows at 50 Hz: from "windows" or a "carried" state, each with
    `labels`, or as an "alarm". `counts` names columns that it takes as a sensor's counts.
    """
    rng, hears = np.random.default_rng(seed), bool(labels) and not rows
    features = framing.width if hears else len(counts) or FEATURES
    outputs = FEATURES if rows == "alarm" else len(labels) or OUTPUTS
    at_every_step = hears or rows in ("carried", "alarm")
    cell = [(features, 4 * units), (units, 4 * units), (4 * units,)]
    weights = {
        layer: [rng.normal(0, shape[0] ** -0.5, shape) for shape in shapes]
        for layer, shapes in {"memory": cell, "head": [(units, outputs), (outputs,)]}.items()
    }
    if counts:  # a steep head gives events
        weights["memory"][0] /= COUNTS_DEVIATION
        weights["head"][0] *= 20
    if nudge:
        layer, unit = nudge
        kernel = weights[layer][0]
        kernel[np.abs(kernel[:, unit]).argmin(), unit] += np.abs(kernel).max() / 127  # an int8 step

    functions = {"activation": "tanh", "recurrent_activation": "sigmoid"}
    memory = _layer("LSTM", "memory", units=units, return_sequences=at_every_step, **functions)
    groups = ["lstm"]
    if both_ways:
        memory = _layer("Bidirectional", "memory", layer=memory, merge_mode="sum")
        groups = ["bidirectional/forward_layer", "bidirectional/backward_layer"]
    layers = [
        _layer("InputLayer", "x", batch_input_shape=[None, None, features]),
        memory,
        _layer("Dense", "head", units=outputs, activation="softmax" if labels else "linear"),
    ]
    arrays = {f"{group}/cell": weights["memory"] for group in groups} | {"dense": weights["head"]}
    model = out.with_name(f"{out.name}.keras")
    _save(model, _layer("Sequential", "model", layers=layers), arrays)
    notes = _row_notes(rows, labels) if rows else Notes()
    if hears:
        thresholds = [0.01] * len(labels)
        notes = Notes(labels=list(labels), front_end=framing.front_end.name, thresholds=thresholds)
    x = rng.normal(0, 1, (8, STEPS, features)).astype(np.float32)
    if counts:
        notes = replace(notes, takes_counts=True, table=replace(notes.table, columns=list(counts)))
        x = np.rint(x * COUNTS_DEVIATION)
    # With its outputs, as from `train`, no export of the file has to start Keras.
    add_notes(model, notes, {"x": x}, _outputs(weights, x, both_ways, at_every_step, bool(labels)))
    edgernn.export(model, out=out, **options)
    return out


def _row_notes(kind, labels):
    table = {"layout": "rows", "columns": [f"axis_{n}" for n in range(FEATURES)], "rate": 50.0}
    if kind != "alarm":
        recipe = Recipe(**table, target="label", window=STEPS, carry_state=kind == "carried")
        averaged_rows = STEPS if kind == "blocks" else None
        return Notes(labels=list(labels), table=recipe, averaged_rows=averaged_rows)
    usual = dict.fromkeys(("level_deviations", "usual_sizes", "size_deviations"), [0.1] * FEATURES)
    return Notes(table=Recipe(**table), normal=Normal(**usual, threshold=5.5))


def _outputs(weights, x, both_ways, at_every_step, has_softmax):
    kernel, recurrent, bias = weights["memory"]

    def states(sequences):
        h = c = np.zeros((len(sequences), len(recurrent)))
        for frame in sequences.swapaxes(0, 1):
            sums = np.split(frame @ kernel + h @ recurrent + bias, 4, axis=1)
            admit, keep, _, show = (1 / (1 + np.exp(-gate)) for gate in sums)
            c = keep * c + admit * np.tanh(sums[2])
            h = show * np.tanh(c)
            yield h

    h = np.stack(list(states(x)), axis=1)
    if not at_every_step:
        h = h[:, -1] + list(states(x[:, ::-1]))[-1] if both_ways else h[:, -1]
    y = h @ weights["head"][0] + weights["head"][1]
    return np.exp(y) / np.exp(y).sum(axis=-1, keepdims=True) if has_softmax else y


def export_convolutions(out, nudged_filter=None):
    """Two causal convolutions, "near" and "far". The second keeps a history of the first."""
    rng = np.random.default_rng(0)
    near, far = rng.normal(0, 0.3, (3, FEATURES, 6)), rng.normal(0, 0.3, (3, 6, OUTPUTS))
    if nudged_filter is not None:
        near[-1, 0, nudged_filter] += 0.02
    same = {"kernel_size": [3], "strides": [1], "dilation_rate": [1], "padding": "causal"}
    layers = [
        _layer("InputLayer", "x", batch_input_shape=[None, None, FEATURES]),
        _layer("Conv1D", "near", filters=6, activation="tanh", use_bias=False, **same),
        _layer("Conv1D", "far", filters=OUTPUTS, activation="linear", use_bias=False, **same),
    ]
    model = out.with_name(f"{out.name}.keras")
    _save(
        model, _layer("Sequential", "model", layers=layers), {"conv1d": [near], "conv1d_1": [far]}
    )
    edgernn.export(model, calibration=random_inputs(8), out=out)
    return out


def save_uneven_spotter(path, front_end, width):
    """A keyword model whose second convolution reads filters that differ tenfold in size."""
    rng, sizes = np.random.default_rng(0), np.geomspace(0.3, 3, 16)
    same = {"kernel_size": [2], "strides": [1], "padding": "causal", "use_bias": False}
    layers = [
        _layer("InputLayer", "x", batch_input_shape=[None, None, width]),
        _layer("Conv1D", "near", filters=16, activation="relu", **same),
        _layer("Conv1D", "far", filters=3, activation="softmax", **same),
    ]
    near = rng.normal(0, 0.03, (2, width, 16)) * sizes
    far = rng.normal(0, 0.3, (2, 16, 3)) / sizes[:, None]
    _save(path, _layer("Sequential", "model", layers=layers), {"conv1d": [near], "conv1d_1": [far]})
    notes = Notes(labels=["yes", "no", "silence"], front_end=front_end, thresholds=[0.5, 0.5, None])
    add_notes(path, notes, {"x": rng.uniform(0, 8, (16, 40, width)).astype(np.float32)})
    return path


def export_pooled(out, frames):
    """Four causal convolutions, a maximum over this many frames, and a GRU, on six channels."""
    rng = np.random.default_rng(0)
    same = {"kernel_size": [3], "strides": [1], "padding": "causal", "activation": "relu"}
    gates = {"activation": "tanh", "recurrent_activation": "sigmoid", "reset_after": True}
    layers = [
        _layer("InputLayer", "x", batch_input_shape=[None, None, 6]),
        *(_layer("Conv1D", f"conv_{n}", filters=24, use_bias=False, **same) for n in range(1, 5)),
        _layer("MaxPooling1D", "pool", pool_size=[frames], padding="valid"),
        _layer("GRU", "gru", units=32, use_bias=False, **gates),
    ]
    shapes = {f"conv1d_{n}": [(3, 24, 24)] for n in (1, 2, 3)}
    shapes |= {"conv1d": [(3, 6, 24)], "gru/cell": [(24, 96), (32, 96)]}
    arrays = {group: [rng.uniform(-0.2, 0.2, s) for s in own] for group, own in shapes.items()}
    model = out.with_name(f"{out.name}.keras")
    _save(model, _layer("Sequential", "model", layers=layers), arrays)
    edgernn.export(model, calibration=rng.normal(size=(16, 96, 6)), out=out)
    return out


def random_inputs(sequences=2, steps=STEPS):
    return np.random.default_rng(1).uniform(-1, 1, (sequences, steps, FEATURES)).astype(np.float32)


def after_each_step(export, statement):
    """Makes net_step end with this C, which sees `state`, `output` and `calls`, counted from 1."""
    source = export / "src" / "net.c"
    source.write_text(
        f"""#define net_step sound_step
        {source.read_text()}
        #undef net_step
        void net_step(net_state *state, const net_input_t *input, net_output_t *output)
        {{
            static int calls;
            calls++;
            sound_step(state, input, output);
            {statement}
        }}
        """
    )
    return export


def _layer(kind, name, **config):
    return {"class_name": kind, "config": {"name": name, **config}}


def _save(path, config, arrays):
    weights = io.BytesIO()
    with h5py.File(weights, "w") as file:
        for group, members in arrays.items():
            for index, array in enumerate(members):
                file[f"layers/{group}/vars/{index}"] = array
    path.parent.mkdir(parents=True, exist_ok=True)
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("metadata.json", json.dumps({"keras_version": "2.15.0"}))
        archive.writestr("config.json", json.dumps(config))
        archive.writestr("model.weights.h5", weights.getvalue())
