"""Upsampling, group normalization, argmax, running sums and ONNX's rarer attributes.

Each is held to its own framework, and where the model's length is open, at several lengths.
"""

from dataclasses import replace

import keras
import numpy as np
import onnx
import onnxruntime
import pytest
import tensorflow as tf
import tf_keras
from torch import nn
from torch.nn import functional as F

import edgernn
from edgernn.importers.tflite.files import read_tflite
from tests.importers import checks
from tests.importers.judged import (
    OTHER_LENGTHS,
    STEPS,
    JudgedModel,
    from_keras,
    from_pytorch,
    from_tflite,
    noise,
)

pytestmark = pytest.mark.filterwarnings("ignore")  # the frameworks' own
in_both_keras = pytest.mark.parametrize("package", [keras, tf_keras], ids=["keras3", "keras2"])
fixed_and_open = pytest.mark.parametrize("lengths", [(), OTHER_LENGTHS], ids=["fixed", "open"])

KERAS_LAYERS = {
    "transposed": lambda x, L: L.Conv1DTranspose(4, 3)(x),
    "transposed_stride_2": lambda x, L: L.Conv1DTranspose(4, 3, 2, activation="relu")(x),
    "transposed_same": lambda x, L: L.Conv1DTranspose(4, 5, 2, "same")(x),
    "transposed_with_gaps": lambda x, L: L.Conv1DTranspose(4, 2, 3, use_bias=False)(x),
    "transposed_dilated": lambda x, L: L.Conv1DTranspose(4, 3, 1, "same", dilation_rate=2)(x),
    "down_and_up": lambda x, L: L.Conv1DTranspose(3, 4, 2, "same")(L.Conv1D(4, 2, 2)(x)),
    "groups": lambda x, L: L.GroupNormalization(2)(L.Dense(6)(x)),
    "one_group": lambda x, L: L.GroupNormalization(1, epsilon=0.1, center=False)(x),
    "a_group_for_each_feature": lambda x, L: L.GroupNormalization(-1, scale=False)(x),
    "groups_of_a_vector": lambda x, L: L.GroupNormalization(2)(L.Dense(8)(x[:, -1])),
}


@fixed_and_open
@pytest.mark.parametrize("name", KERAS_LAYERS)
@in_both_keras
def test_keras_layer(package, name, lengths):
    if name == "transposed_dilated":
        try:
            keras.layers.Conv1DTranspose(1, 2, dilation_rate=2)(np.zeros((1, 4, 1), np.float32))
        except tf.errors.InvalidArgumentError:
            pytest.skip("TensorFlow has this layer only with oneDNN, which some CPUs leave off")
    from_keras(KERAS_LAYERS[name], package, lengths).assert_read_exactly()


@pytest.mark.parametrize("name", ["down_and_up", "groups"])
def test_exported_keras_layer(name, tmp_path):
    from_keras(KERAS_LAYERS[name], keras, ()).assert_exported_closely(tmp_path)


def operators_in(path):
    return {operator.kind for graph in read_tflite(path).subgraphs for operator in graph.operators}


@pytest.mark.parametrize(
    ("name", "lengths"),
    [("transposed_stride_2", ()), ("transposed_same", ()), ("down_and_up", OTHER_LENGTHS)],
    ids=["valid", "same", "open"],
)
def test_tflite_transposed_convolution(name, lengths, tmp_path):
    judged = from_tflite(KERAS_LAYERS[name], keras, tmp_path, lengths)
    assert "TRANSPOSE_CONV" in operators_in(judged.model)
    judged.assert_read_exactly()


def padded_noise(count, steps):
    """With frames of zeros at the start, in the middle and at the end."""
    x = noise(count, steps)
    x[::2, :2] = x[:, 7] = x[1::2, -4:] = 0
    return x


def test_tflite_masking(tmp_path):
    def function(x, L):
        return L.GRU(4, return_sequences=True)(L.Masking()(x))

    judged = replace(from_tflite(function, keras, tmp_path, ()), inputs=padded_noise)
    assert "REDUCE_ANY" in operators_in(judged.model)
    judged.assert_exported_closely(tmp_path / "export")


def over_time(layer, h):
    return layer(h.transpose(1, 2)).transpose(1, 2)


def by_frame(layer, h):
    return layer(h.reshape(-1, h.shape[2])).reshape(h.shape)


# A layer, and how it is applied to a GRU's six features.
PYTORCH_LAYERS = {
    "groups": (lambda: nn.GroupNorm(2, 6), over_time),
    "one_group": (lambda: nn.GroupNorm(1, 6, eps=0.1, affine=False), over_time),
    "groups_of_each_frame": (lambda: nn.GroupNorm(2, 6), by_frame),
    "groups_of_a_vector": (lambda: nn.GroupNorm(2, 6), lambda layer, h: layer(h[:, -1])),
    "nearest_twice": (lambda: nn.Upsample(scale_factor=2), over_time),
    "nearest_thrice": (lambda: nn.Upsample(scale_factor=3), over_time),
    "linear_twice": (lambda: nn.Upsample(scale_factor=2, mode="linear"), over_time),
    "nearest_of_features": (lambda: nn.Upsample(scale_factor=2), lambda layer, h: layer(h)),
    "sum_so_far": (nn.Identity, lambda _, h: h.cumsum(1)),
    "sum_from_the_end": (nn.Identity, lambda _, h: h.flip(1).cumsum(1).flip(1)),
    "sum_of_features_so_far": (nn.Identity, lambda _, h: h.cumsum(2)),
    "max_ceil": (lambda: nn.MaxPool1d(3, 2, ceil_mode=True), over_time),
    "max_ceil_padded": (lambda: nn.MaxPool1d(3, 3, 1, ceil_mode=True), over_time),
    "average_ceil": (lambda: nn.AvgPool1d(3, ceil_mode=True), over_time),
    "average_ceil_padded": (lambda: nn.AvgPool1d(3, 2, 1, True, False), over_time),
}
# Where each frame is taken from depends on the length.
PYTORCH_LAYERS_OF_ONE_LENGTH = {
    "nearest_to_a_size": (lambda: nn.Upsample(size=30), over_time),
    "linear_with_corners": (lambda: nn.Upsample(None, 2, "linear", align_corners=True), over_time),
}


def after_a_gru(make_layer, apply, folder, lengths):
    return from_pytorch(
        lambda x, cell, layer: apply(layer, cell(x)[0]),
        lambda: [nn.GRU(3, 6, batch_first=True), make_layer()],
        folder,
        lengths,
    )


@fixed_and_open
@pytest.mark.parametrize("name", PYTORCH_LAYERS)
def test_pytorch_layer(name, lengths, tmp_path):
    judged = after_a_gru(*PYTORCH_LAYERS[name], tmp_path, lengths)
    if lengths and name.startswith("average"):  # the last window's divisor depends on the length
        judged.assert_read_for_one_length()
    else:
        judged.assert_read_exactly()


@pytest.mark.parametrize("name", PYTORCH_LAYERS_OF_ONE_LENGTH)
def test_pytorch_layer_of_one_length(name, tmp_path):
    after_a_gru(*PYTORCH_LAYERS_OF_ONE_LENGTH[name], tmp_path, ()).assert_read_exactly()


@pytest.mark.parametrize("name", ["groups", "linear_twice", "sum_so_far", "average_ceil"])
def test_exported_pytorch_layer(name, tmp_path):
    after_a_gru(*PYTORCH_LAYERS[name], tmp_path, ()).assert_exported_closely(tmp_path / "export")


@pytest.mark.parametrize(
    "divisor",
    [lambda h: h.std(1, keepdim=True, unbiased=False), lambda h: h.square().sum(1, True).sqrt()],
    ids=["deviation", "length"],
)
def test_exported_division_by_a_statistic_of_the_whole_sequence(divisor, tmp_path):
    judged = after_a_gru(nn.Identity, lambda _, h: h / divisor(h), tmp_path, ())
    judged.assert_exported_closely(tmp_path / "export")


ARGMAXES = {
    "of_each_frame": lambda head, h: head(h).argmax(2),
    "with_its_axis": lambda head, h: head(h).argmax(-1, keepdim=True),
    "of_a_vector": lambda head, h: head(h[:, -1]).argmax(1),
    "after_a_softmax": lambda head, h: F.softmax(head(h[:, -1]), 1).argmax(1),
}


def argmax_model(name, folder):
    """An export gives the indices with no axis of features."""
    judged = after_a_gru(lambda: nn.Linear(6, 5), ARGMAXES[name], folder, OTHER_LENGTHS)
    if name != "with_its_axis":
        return judged
    return replace(judged, framework=lambda x: judged.framework(x)[..., 0])


@pytest.mark.parametrize("name", ARGMAXES)
def test_argmax(name, tmp_path):
    argmax_model(name, tmp_path).assert_read_exactly()


@pytest.mark.parametrize("name", ["of_each_frame", "after_a_softmax"])
def test_exported_argmax_gives_the_index(name, tmp_path):
    judged, folder = argmax_model(name, tmp_path), tmp_path / "export"
    edgernn.export(judged.model, calibration=noise(100, STEPS), out=folder)
    x = noise(100, STEPS + 1)
    (actual,), expected = checks.outputs_of(folder, x), judged.framework(x)
    assert actual.shape == expected.shape and len(np.unique(expected)) > 1
    assert np.isin(actual, range(5)).all()
    assert np.mean(actual == expected) >= 0.95  # rounding may tip a near tie
    assert edgernn.verify(folder, device="host")["passed"]


def test_expected_indices_are_checked_and_a_wrong_one_is_named(tmp_path):
    judged, x = argmax_model("of_a_vector", tmp_path), noise(30, STEPS)
    expected, options = judged.framework(x), {"calibration": x, "out": tmp_path / "export"}
    assert "expected" in edgernn.export(judged.model, expected=expected, **options).checked_against
    wrong = np.where(np.arange(30) == 7, 9, expected)
    with pytest.raises(
        edgernn.InputError, match=rf"another index: at \[7\] it is {expected[7]}, and 9"
    ):
        edgernn.export(judged.model, expected=wrong, **options)


def onnx_model(nodes, weight_shapes):
    """`nodes` take x, of shape (1, steps, 3), to y, in ONNX's text syntax. Weights are random."""
    header = '<ir_version: 8, opset_import: ["" : 18]> net (float[1, steps, 3] x) => (float[] y)'
    model, rng = onnx.parser.parse_model(f"{header} {{ {nodes} }}"), np.random.default_rng(0)
    for name, shape in weight_shapes.items():
        weights = np.float32(rng.uniform(-0.8, 0.8, shape))
        model.graph.initializer.append(onnx.numpy_helper.from_array(weights, name))
    return onnx.shape_inference.infer_shapes(model)


def from_onnx(nodes, weight_shapes, folder, equivalent=None):
    """onnxruntime judges it, by the `equivalent` nodes if there are any."""
    onnx.save(onnx_model(nodes, weight_shapes), folder / "model.onnx")
    judge = onnx_model(equivalent or nodes, weight_shapes)
    session = onnxruntime.InferenceSession(judge.SerializeToString())

    def one_by_one(x):
        return np.concatenate([session.run(None, {"x": sequence[None]})[0] for sequence in x])

    return JudgedModel(folder / "model.onnx", one_by_one, OTHER_LENGTHS)


GATES = {"RNN": 1, "GRU": 3, "LSTM": 4}


def cell_weights(kind, directions=1):
    rows = 4 * GATES[kind]
    return {"W": (directions, rows, 3), "R": (directions, rows, 4), "B": (directions, 2 * rows)}


def time_first_cell(kind, attributes):
    """Nodes that give `steps` and `last` with the batch first, as a cell with layout=1 does."""
    return f"""
        turned = Transpose <perm = [1, 0, 2]> (x)
        Y, Y_h = {kind} <hidden_size = 4, {attributes}> (turned, W, R, B)
        steps = Transpose <perm = [2, 0, 1, 3]> (Y)
        last = Transpose <perm = [1, 0, 2]> (Y_h)
    """


# These put a cell's directions side by side.
ENDINGS = {
    "steps": "shape = Constant <value_ints = [0, 0, -1]> () y = Reshape(steps, shape)",
    "last": "y = Flatten(last)",
}


@pytest.mark.parametrize("ending", ENDINGS)
@pytest.mark.parametrize(
    ("kind", "direction"), [("RNN", "reverse"), ("GRU", "forward"), ("LSTM", "bidirectional")]
)
def test_onnx_cell_with_the_batch_first(kind, direction, ending, tmp_path):
    """onnxruntime cannot run layout=1."""
    attribute = f'direction = "{direction}"'
    nodes = f"steps, last = {kind} <hidden_size = 4, layout = 1, {attribute}> (x, W, R, B) "
    weights = cell_weights(kind, 2 if direction == "bidirectional" else 1)
    equivalent = time_first_cell(kind, attribute) + ENDINGS[ending]
    from_onnx(nodes + ENDINGS[ending], weights, tmp_path, equivalent).assert_read_exactly()


CELLS = {
    "rnn_clip": ("RNN", "clip = 0.7"),
    "gru_clip": ("GRU", "clip = 0.7"),
    "gru_clip_reset_after": ("GRU", "clip = 0.7, linear_before_reset = 1"),
    "lstm_clip": ("LSTM", "clip = 0.7"),
    "lstm_input_forget": ("LSTM", "input_forget = 1"),
    "lstm_clip_and_input_forget": ("LSTM", "clip = 0.7, input_forget = 1"),
    "gru_lower_case": ("GRU", 'activations = ["sigmoid", "relu"]'),
    "lstm_lower_case": ("LSTM", 'activations = ["sigmoid", "tanh", "tanh"]'),
}


def onnx_cell(name, folder):
    kind, attributes = CELLS[name]
    nodes = time_first_cell(kind, attributes) + ENDINGS["steps"]
    return from_onnx(nodes, cell_weights(kind), folder)


@pytest.mark.parametrize("name", CELLS)
def test_onnx_cell_attribute(name, tmp_path):
    onnx_cell(name, tmp_path).assert_read_exactly()


@pytest.mark.parametrize("name", ["gru_clip", "lstm_clip_and_input_forget"])
def test_exported_onnx_cell_attribute(name, tmp_path):
    onnx_cell(name, tmp_path).assert_exported_closely(tmp_path / "export")


# Each takes `a` to `b`, which are (1, 3, steps). K is a kernel of four frames.
WINDOWS = {
    "conv_same_lower": 'Conv <auto_pad = "SAME_LOWER"> (a, K)',
    "conv_same_lower_stride_2": 'Conv <auto_pad = "SAME_LOWER", strides = [2]> (a, K)',
    "max_same_lower": 'MaxPool <auto_pad = "SAME_LOWER", kernel_shape = [2]> (a)',
    "average_same_lower": 'AveragePool <auto_pad = "SAME_LOWER", kernel_shape = [4]> (a)',
    "transposed_valid": 'ConvTranspose <auto_pad = "VALID"> (a, K)',
    "transposed_valid_stride_2": 'ConvTranspose <auto_pad = "VALID", strides = [2]> (a, K)',
    "transposed_same_lower": 'ConvTranspose <auto_pad = "SAME_LOWER", strides = [3]> (a, K)',
}


@pytest.mark.parametrize("name", WINDOWS)
def test_onnx_window(name, tmp_path):
    nodes = f"""
        a = Transpose <perm = [0, 2, 1]> (x)
        b = {WINDOWS[name]}
        y = Transpose <perm = [0, 2, 1]> (b)
    """
    judged = from_onnx(nodes, {"K": (3, 3, 4)}, tmp_path)
    if name in ("conv_same_lower_stride_2", "average_same_lower"):  # these depend on the length
        judged.assert_read_for_one_length()
    else:
        judged.assert_read_exactly()


@pytest.mark.parametrize("operands", ["a", "a, x", "a, x, C"], ids=["one", "two", "three"])
def test_onnx_mean(operands, tmp_path):
    nodes = f"a = MatMul(x, W) y = Mean({operands})"
    from_onnx(nodes, {"W": (3, 3), "C": (3,)}, tmp_path).assert_read_exactly()


@pytest.mark.parametrize(
    ("reduction", "equivalent"),
    [("ReduceSumSquare", "Mul(a, a)"), ("ReduceL2", "Abs(a)"), ("ReduceMean", "Identity(a)")],
    ids=["sum_square", "l2", "mean"],
)
def test_onnx_reduction_over_no_axes_still_applies_its_function(reduction, equivalent, tmp_path):
    nodes = f"a = MatMul(x, W) y = {reduction} <noop_with_empty_axes = 1> (a)"
    judged = from_onnx(nodes, {"W": (3, 3)}, tmp_path, f"a = MatMul(x, W) y = {equivalent}")
    judged.assert_read_exactly()
