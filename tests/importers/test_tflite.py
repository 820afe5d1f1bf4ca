"""Files from TensorFlow's converter, held to Keras and to LiteRT, and the same files damaged."""

import json
import subprocess
import sys

import flatbuffers
import keras
import numpy as np
import pytest
import tensorflow as tf
import tf_keras
from ai_edge_litert import schema_py_generated as schema

import edgernn
from edgernn import InputError
from edgernn.importers import ops
from edgernn.importers.models import open_model
from edgernn.importers.tflite.operators import OPERATORS, elementwise
from tests.importers import checks, expression_zoo
from tests.importers.conversion import converted, kinds_in, on_litert

pytestmark = pytest.mark.filterwarnings("ignore")  # the frameworks' own
X = np.random.default_rng(0).normal(size=(40, 8, 6)).astype(np.float32)


def stack(package, make, steps=8):
    package.utils.set_random_seed(0)
    layers = [package.Input((steps, 6), 1), *make(package.layers), package.layers.Dense(3)]
    return package.Sequential(layers)


# The package, the layers, how it is converted, and an operator that the file must then have.
FILES = {
    "fused": (tf_keras, lambda L: [L.LSTM(16)], {}, "UNIDIRECTIONAL_SEQUENCE_LSTM"),
    "fused int8": (
        tf_keras,
        lambda L: [L.LSTM(16)],
        {"numbers": "int8"},
        "UNIDIRECTIONAL_SEQUENCE_LSTM",
    ),
    "loop": (keras, lambda L: [L.GRU(8, return_sequences=True), L.LSTM(4)], {}, "WHILE"),
    "dynamic range": (keras, lambda L: [L.GRU(48)], {"numbers": "dynamic"}, "WHILE"),
    "float16": (keras, lambda L: [L.SimpleRNN(8)], {"numbers": "float16"}, "DEQUANTIZE"),
    "unrolled": (
        keras,
        lambda L: [L.GRU(8, "linear", "hard_sigmoid", reset_after=False, unroll=True)],
        {},
        "FULLY_CONNECTED",
    ),
    "unrolled int8": (
        keras,
        lambda L: [L.GRU(16, bias_initializer="normal", unroll=True)],
        {"numbers": "int8"},
        "LOGISTIC",
    ),
    "lists": (keras, lambda L: [L.GRU(8)], {"keeps_lists": True}, "TensorListSetItem"),
}


@pytest.mark.parametrize("name", FILES)
def test_a_converted_model_streams_and_gives_what_keras_does(name, tmp_path):
    package, make, options, kind = FILES[name]
    model, folder = stack(package, make), tmp_path / "export"
    path = converted(model, tmp_path / "m.tflite", samples=X, **options)
    assert kind in kinds_in(path)
    report = edgernn.export(path, calibration=X, out=folder)
    assert report["streams"] and report["checked_against"] == ["litert"] * (name != "lists")
    checks.assert_close(folder, X[:8], [np.concatenate([model(x[None]) for x in X[:8]])])
    checks.assert_engines_agree(folder, [X])


@pytest.mark.parametrize("name", ["activations", "attention_by_dot", "convolutional_recurrent"])
def test_other_layers_are_read_exactly(name, tmp_path):
    model, x = expression_zoo.build(name, keras, 1), expression_zoo.inputs_for(name, 1, seed=1)
    actual = checks.imported_outputs(converted(model, tmp_path / "m.tflite"), [x])
    checks.assert_equal_to_framework(actual, [np.array(model(x))])


def test_a_dilated_convolution_with_an_open_batch_streams(tmp_path):
    convolution = keras.layers.Conv1D(4, 3, padding="causal", dilation_rate=3, activation="relu")
    model = keras.Sequential([keras.Input((8, 6)), convolution])
    path = converted(model, tmp_path / "m.tflite")
    assert "SPACE_TO_BATCH_ND" in kinds_in(path)
    report = edgernn.export(path, calibration=X, out=tmp_path / "export")
    assert report["streams"] and report["checked_against"] == ["litert"]


@pytest.mark.parametrize("is_warm", [False, True])
def test_state_in_variables_goes_on_from_call_to_call(is_warm, tmp_path):
    model = stack(keras, lambda L: [L.LSTM(8, stateful=True)], steps=1)
    if is_warm:  # the file then starts from the state that the model was left in
        model(X[:1, :1])
    path, frames = converted(model, tmp_path / "m.tflite"), X[:, :1]
    assert "ASSIGN_VARIABLE" in kinds_in(path)
    assert edgernn.export(path, calibration=frames, out=tmp_path / "export")["stateful"]
    actual = edgernn.run(tmp_path / "export", frames, stream=True)["outputs"]
    assert checks.distance(actual, on_litert(path, frames).reshape(actual.shape)) < 0.03


def test_the_clip_of_a_fused_lstm_is_followed_where_it_matters(tmp_path):
    """The cell counts the input up to 20 and down again, but the converter clips it at 10."""
    model = stack(tf_keras, lambda L: [L.LSTM(8, return_sequences=True)], steps=40)
    kernel = np.zeros((6, 32))
    kernel[0, 16:24] = 3
    model.layers[0].set_weights([kernel, np.zeros((8, 32)), np.repeat([9.0, 9, 0, 9], 8)])
    x = np.random.default_rng(0).uniform(0.5, 1, (8, 40, 6)).astype("f")
    x[:, 20:] *= -1
    path = converted(model, tmp_path / "m.tflite")
    edgernn.export(path, calibration=x, out=tmp_path / "export")
    expected = on_litert(path, x, resets=True)
    assert checks.distance(np.array(model(x[:1])), expected[:1]) > 0.5
    checks.assert_close(tmp_path / "export", x, [expected])


def test_a_fused_lstm_of_several_steps_goes_on_from_call_to_call(tmp_path):
    model = stack(tf_keras, lambda L: [L.Conv1D(4, 2, padding="causal"), L.LSTM(8)], steps=2)
    path, calls = converted(model, tmp_path / "m.tflite"), X[:, :2]
    assert "UNIDIRECTIONAL_SEQUENCE_LSTM" in kinds_in(path)
    edgernn.export(path, calibration=calls, out=tmp_path / "export")
    carried, afresh = on_litert(path, calls), on_litert(path, calls, resets=True)
    assert checks.distance(afresh, carried) > 0.2
    (actual,) = checks.outputs_of(tmp_path / "export", calls, stream=True)
    assert checks.distance(actual, carried) < 0.03
    checks.assert_close(tmp_path / "export", calls, [afresh])


def test_a_fused_lstm_with_a_batch_of_several_keeps_its_state(tmp_path):
    model = tf_keras.Sequential([tf_keras.Input((1, 6), 3), tf_keras.layers.LSTM(4)])
    path = converted(model, tmp_path / "m.tflite")
    report = edgernn.export(path, calibration=X[:, :1], out=tmp_path / "export")
    assert report["stateful"] and report["checked_against"] == ["litert"]


def test_a_fused_lstm_starts_from_a_state_that_is_computed(tmp_path):
    L, x = tf_keras.layers, tf_keras.Input((8, 6), 1)
    first = [L.Dense(4)(x[:, step]) for step in (0, 1)]
    model = tf_keras.Model(x, L.LSTM(4, return_sequences=True)(x, initial_state=first))
    path = converted(model, tmp_path / "m.tflite")
    assert "UNIDIRECTIONAL_SEQUENCE_LSTM" in kinds_in(path)
    checks.assert_equal_to_framework(checks.imported_outputs(path, [X]), [on_litert(path, X)])


def test_a_decoder_of_fused_lstms_is_fed_its_own_output(tmp_path):
    tf_keras.utils.set_random_seed(0)
    L, x = tf_keras.layers, tf_keras.Input((8, 6), 1, name="x")
    told = tf_keras.Input((3, 2), 1, name="told")
    context = L.Concatenate()([told, L.RepeatVector(3)(L.LSTM(4)(x))])
    model = tf_keras.Model([x, told], L.Dense(2)(L.LSTM(4, return_sequences=True)(context)))
    path = converted(model, tmp_path / "m.tflite")
    edgernn.export(path, calibration=X, feedback="told", out=tmp_path / "export")
    (y,) = checks.outputs_of(tmp_path / "export", X, engine="float")
    expected = model([X, np.concatenate([0 * y[:, :1], y[:, :-1]], axis=1)])
    checks.assert_equal_to_framework([y], [np.array(expected)])


def clamping(L):
    def clamp():
        return L.Lambda(lambda x: tf.quantization.fake_quant_with_min_max_args(x, -1.5, 1.5))

    return [clamp(), L.Dense(8), clamp(), L.LSTM(8)]


@pytest.mark.parametrize("numbers", ["float", "int8"])
def test_the_clamp_of_a_fake_quant_is_kept(numbers, tmp_path):
    """In int8 it leaves no operator, but only the ranges of the input and of a layer's result."""
    model = stack(tf_keras, clamping)
    path = converted(model, tmp_path / "m.tflite", numbers, samples=X)
    edgernn.export(path, calibration=X, out=tmp_path / "export")
    checks.assert_close(tmp_path / "export", X, [np.array(model(X))])


def test_a_fake_quant_of_four_bits_is_refused(tmp_path):
    def coarse(x):
        return tf.quantization.fake_quant_with_min_max_args(x, -3, 3, num_bits=4)

    model = stack(tf_keras, lambda L: [L.Lambda(coarse), L.LSTM(8)])
    path = converted(model, tmp_path / "m.tflite", "float", samples=X)
    with pytest.raises(edgernn.InputError, match="int4"):
        edgernn.export(path, calibration=X, out=tmp_path / "export")


def test_clamps_around_an_unrolled_cell_leave_it_fused(tmp_path):
    """Louder data also passes some ranges in the cell, to little effect."""
    model = stack(keras, lambda L: [L.GRU(16, unroll=True)])
    path = converted(model, tmp_path / "m.tflite", "int8", samples=X.clip(-1.5, 1.5))
    louder = 1.05 * X
    assert edgernn.export(path, calibration=louder, out=tmp_path / "export")["streams"]
    checks.assert_close(tmp_path / "export", louder, [np.array(model(louder.clip(-1.5, 1.5)))])


def test_a_clamp_is_kept_though_only_data_beyond_the_calibration_needs_it(tmp_path):
    model, usual = stack(tf_keras, lambda L: [L.Dense(8, "relu")]), X.clip(-1, 1)
    path = converted(model, tmp_path / "m.tflite", "int8", samples=usual)
    edgernn.export(path, calibration=usual, out=tmp_path / "export")
    checks.assert_close(tmp_path / "export", X.clip(-1.8, 1.8), [np.array(model(usual))])


def test_a_clamp_is_kept_though_only_one_sequence_of_many_needs_it(tmp_path):
    model, usual = stack(tf_keras, lambda L: [L.Dense(8, "relu")]), X.clip(-1, 1)
    path = converted(model, tmp_path / "m.tflite", "int8", samples=usual)
    calibration = np.concatenate([usual[:1] / 4, X[:1], *[usual / 4] * (200 // len(X) + 1)])
    edgernn.export(path, calibration=calibration, out=tmp_path / "export")
    checks.assert_close(tmp_path / "export", X[:1], [np.array(model(usual[:1]))])


def test_the_rounding_of_an_int8_file_does_not_hide_a_misreading(tmp_path, monkeypatch):
    model = stack(tf_keras, lambda L: [L.Dense(4, "tanh")])
    path = converted(model, tmp_path / "m.tflite", "int8", samples=X)
    tanh = OPERATORS["TANH"]
    monkeypatch.setitem(OPERATORS, "TANH", lambda call: ops.scale(tanh(call), 0.93))
    with pytest.raises(InputError, match="first whose result in litert differs"):
        edgernn.export(path, calibration=X, out=tmp_path / "export")


def test_a_file_whose_own_scales_are_ruinous_is_named_as_the_cause(tmp_path):
    model, samples = stack(tf_keras, lambda L: [L.Dense(8), L.Dense(8, "tanh")]), X.copy()
    samples[0, 0, 0] = 400
    path = converted(model, tmp_path / "m.tflite", "int8", samples=samples)
    x = X.clip(-1, 1) * 3
    with pytest.raises(InputError, match=r"its scales are too coarse.*Export the float model"):
        edgernn.export(path, calibration=x, out=tmp_path / "export")
    edgernn.export(path, calibration=x, expected=np.array(model(x)), out=tmp_path / "export")


@pytest.fixture(scope="module")
def looping(tmp_path_factory):
    model = stack(keras, lambda L: [L.Conv1D(4, 3, activation="relu"), L.GRU(4)])
    return converted(model, tmp_path_factory.mktemp("tflite") / "m.tflite")


def test_a_misreading_is_caught_by_litert_and_its_operator_named(looping, tmp_path, monkeypatch):
    monkeypatch.setitem(elementwise.FUNCTIONS, "RELU", "tanh")
    with pytest.raises(InputError, match=r"Layer '.*conv1d.*' is the first whose result in litert"):
        edgernn.export(looping, calibration=X, out=tmp_path)


def edited(path, edit, out):
    model, builder = schema.ModelT.InitFromPackedBuf(path.read_bytes()), flatbuffers.Builder()
    operators = model.subgraphs[0].operators
    (loop,) = (op for op in operators if hasattr(op.builtinOptions, "bodySubgraphIndex"))
    edit(model, loop)
    builder.Finish(model.Pack(builder), b"TFL3")
    out.write_bytes(builder.Output())
    return out


def nested_without_end(model, loop):
    body = model.subgraphs[loop.builtinOptions.bodySubgraphIndex]
    inner = schema.OperatorT(**vars(loop) | {"inputs": body.inputs, "outputs": body.outputs})
    body.operators = [inner]


def looping_without_end(model, loop):
    body = model.subgraphs[loop.builtinOptions.bodySubgraphIndex]
    body.operators, body.outputs = [], body.inputs


def huge(model, loop):
    model.subgraphs[0].tensors[0].shape = [1, 1 << 30, 6]


@pytest.mark.parametrize("edit", [nested_without_end, looping_without_end, huge])
def test_a_file_past_a_limit_is_refused(edit, looping, tmp_path):
    with pytest.raises(InputError, match="limit"):
        edgernn.export(edited(looping, edit, tmp_path / "m"), calibration=X, out=tmp_path / "e")


def test_a_zero_point_that_no_type_can_hold_is_refused(looping, tmp_path):
    def edit(model, loop):
        tensor = model.subgraphs[0].tensors[loop.inputs[0]]
        tensor.quantization.scale, tensor.quantization.zeroPoint = [1.0], [1 << 31]

    with pytest.raises(InputError, match="impossible zero point"):
        open_model(edited(looping, edit, tmp_path / "m"))


MUTATOR = """
import json, resource, sys, warnings
from pathlib import Path
import numpy as np
import edgernn
resource.setrlimit(resource.RLIMIT_DATA, (2 << 30, 2 << 30))
warnings.simplefilter("ignore")
whole, folder, outcomes = Path(sys.argv[1]).read_bytes(), Path(sys.argv[2]), []
x = np.random.default_rng(0).normal(size=(4, 8, 6))
for seed in range(int(sys.argv[3])):
    rng, damaged = np.random.default_rng(seed), np.frombuffer(whole, np.uint8).copy()
    damaged[rng.integers(8, len(whole), 12)] = rng.choice([0, 1, 127, 128, 255], 12)
    path = folder / "m.tflite"
    path.write_bytes(damaged[: rng.integers(len(whole)) if seed % 10 == 0 else None])
    try:
        outcomes.append(edgernn.export(path, calibration=x, out=folder / "e")["checked_against"])
    except edgernn.InputError:
        outcomes.append("refused")
print(json.dumps(outcomes))
"""


@pytest.mark.skipif(sys.platform != "linux", reason="It caps memory as Linux does.")
def test_a_damaged_file_is_refused_or_agrees_with_litert(looping, tmp_path):
    command = [sys.executable, "-c", MUTATOR, looping, tmp_path, "80"]
    finished = subprocess.run(command, capture_output=True, text=True, timeout=300)
    assert finished.returncode == 0, finished.stderr[-2000:]
    outcomes = json.loads(finished.stdout)
    assert "refused" in outcomes
    assert all(outcome in ("refused", ["litert"]) for outcome in outcomes)


@pytest.mark.parametrize("name", ["lstm_float", "lstm_int8"])
def test_tflite_micros_digit_reader(name, real_data, tmp_path):
    folder = real_data / "models/tflm_digits"
    strokes = np.random.default_rng(0).random((200, 7, 7)).repeat(4, 1).repeat(4, 2) > 0.7
    x = strokes.astype(np.float32)
    report = edgernn.export(folder / f"{name}.tflite", calibration=x[:100], out=tmp_path)
    assert report["checked_against"] == ["litert"]
    theirs = on_litert(folder / "lstm_float.tflite", x[100:], resets=True).argmax(1)
    assert np.mean(checks.outputs_of(tmp_path, x[100:])[0].argmax(1) == theirs) >= 0.95
    if name == "lstm_int8":
        with pytest.raises(InputError, match="Give the real numbers"):
            edgernn.export(folder / f"{name}.tflite", calibration=255 * x - 128, out=tmp_path)
