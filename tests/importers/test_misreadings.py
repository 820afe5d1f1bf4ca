"""Models that are easily read as something else, and the checks that would catch it."""

import json
import zipfile
from contextlib import nullcontext
from dataclasses import replace

import h5py
import keras
import numpy as np
import onnx
import pytest
import tf_keras
import torch
from keras import layers, ops
from onnx import TensorProto, helper, numpy_helper
from torch import nn

import edgernn
from edgernn import InputError
from edgernn.importers.keras.layers import LAYERS
from edgernn.importers.onnx import cells as onnx_cells
from edgernn.importers.onnx.operators import OPERATORS
from tests.importers import checks, torch_zoo

pytestmark = pytest.mark.filterwarnings("ignore")  # the frameworks' own
X = np.random.default_rng(0).normal(size=(24, 6, 3)).astype(np.float32)


@pytest.fixture(autouse=True)
def seeded():
    """A layer draws its initializers' seeds when it is made, which is before its model is."""
    keras.utils.set_random_seed(0)


def after_a_gru(function, package=keras):
    package.utils.set_random_seed(0)
    given = package.Input(X.shape[1:])
    h = package.layers.GRU(4, return_sequences=True, name="memory")(given)
    return package.Model(given, function(h))


def saved(model, path):
    model.save(path)
    return path


def refusal(model, tmp_path, **options):
    with pytest.raises(InputError) as raised:
        edgernn.export(model, **{"calibration": X, "out": tmp_path / "export"} | options)
    assert not (tmp_path / "export").exists()
    return str(raised.value)


@pytest.mark.parametrize("name", ["m.keras", "m.h5"])
@pytest.mark.parametrize(
    "function",
    [
        lambda h: layers.Dense(2)(ops.average(h, axis=1)),
        lambda h: layers.Dense(2)(ops.reshape(h, (-1, 24))),
        lambda h: ops.average(ops.add(h, x2=2.0), axis=2, weights=None)[..., None],
        lambda h: layers.GRU(2)(ops.reshape(h, (-1, 3, 8))),
        lambda h: ops.dot(ops.einsum("...f,gf->...g", h, np.tri(3, 4)), np.tri(3, 2)),
        lambda h: ops.concatenate([h * h, keras.activations.relu(h)], axis=-1),
    ],
)
def test_an_operation_is_not_the_layer_of_its_name(function, name, tmp_path):
    model = after_a_gru(function)
    actual = checks.imported_outputs(saved(model, tmp_path / name), [X])
    checks.assert_equal_to_framework(actual, [np.array(model(X))])


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda h: h / 2 - ops.mean(h, axis=0), "mixes the sequences"),
        (lambda h: ops.softmax(h, axis=None), "whole batch"),
        (lambda h: keras.activations.relu(h, threshold=0.1), "threshold"),
        (lambda h: ops.cumprod(h, axis=1), "calls Cumprod"),
        (lambda h: layers.Attention()([h, h]), "transformer"),
        (lambda h: ops.average(h, axis=1, weights=np.arange(6.0)), "weights"),
        (lambda h: ops.reshape(h, (-1, 4)), "axis of sequences"),
        (lambda h: ops.concatenate([h, h]), "axis of sequences"),
        (lambda h: layers.Dropout(0.5)(h, training=True), "training=True"),
    ],
)
def test_an_operation_that_cannot_be_followed_is_refused(function, message, tmp_path):
    with pytest.raises(InputError, match=message):
        checks.imported_outputs(saved(after_a_gru(function), tmp_path / "m.keras"), [X])


@pytest.mark.parametrize("is_registered", [False, True])
def test_a_class_of_the_users_is_not_keras_class_of_that_name(is_registered, tmp_path):
    class Dense(layers.Dense):
        def call(self, x):
            return 2 * super().call(x)

    with keras.saving.custom_object_scope({}):
        if is_registered:
            keras.saving.register_keras_serializable("mine")(Dense)
        path = saved(after_a_gru(Dense(2, name="twice")), tmp_path / "m.keras")
    assert "'twice' (Dense) is a custom class" in refusal(path, tmp_path)


def with_setting(tmp_path, **settings):
    path = saved(after_a_gru(layers.Dense(2)), tmp_path / "m.h5")
    with h5py.File(path, "r+") as file:
        config = json.loads(file.attrs["model_config"])
        config["config"]["layers"][1]["config"] |= settings
        file.attrs["model_config"] = json.dumps(config)
    return path


def test_an_unknown_setting_is_refused_unless_it_is_off(tmp_path):
    assert "'memory' (GRU) has zoneout=0.5" in refusal(
        with_setting(tmp_path, zoneout=0.5), tmp_path
    )
    assert "'int8_from" in refusal(with_setting(tmp_path, dtype="int8_from_float32"), tmp_path)
    assert checks.imported_outputs(with_setting(tmp_path, zoneout=None, peepholes=False), [X])


def test_other_weights_under_a_known_class_name_are_refused(tmp_path):
    class LayerNormalization(tf_keras.layers.Layer):
        def build(self, shape):
            self.a, self.b = (self.add_weight(name, shape[-1:]) for name in "ba")

        def call(self, x):
            return self.a * x + self.b

    path = saved(after_a_gru(LayerNormalization(), tf_keras), tmp_path / "m.h5")
    assert "seems to be a custom class" in refusal(path, tmp_path)


@pytest.mark.parametrize("package", [tf_keras, keras])
@pytest.mark.parametrize("side", ["forward_layer", "backward_layer"])
def test_a_frozen_half_of_a_bidirectional_keeps_its_weights(package, side, tmp_path):
    both_ways = package.layers.Bidirectional(package.layers.LSTM(3), name="forward_and_back")
    model = after_a_gru(both_ways, package)
    getattr(both_ways, side).trainable = False
    actual = checks.imported_outputs(saved(model, tmp_path / "m.h5"), [X])
    checks.assert_equal_to_framework(actual, [np.array(model(X))])


@pytest.mark.parametrize("package", [tf_keras, keras])
def test_a_live_model_is_held_to_keras_and_the_first_layer_that_differs_is_named(package, tmp_path):
    odd, L = package.layers.Dense(3, name="odd"), package.layers
    model = after_a_gru(lambda h: L.Dense(2, name="head")(L.LSTM(3)(odd(h))), package)
    assert edgernn.export(model, calibration=X, out=tmp_path / "a")["checked_against"] == ["keras"]
    own_call = odd.call
    odd.call = lambda x, **_: 1.1 * own_call(x)
    assert "Layer 'odd' is the first whose result in keras differs" in refusal(model, tmp_path)


def test_a_mask_is_checked_though_the_calibration_has_no_padding(tmp_path):
    model = keras.Sequential([keras.Input(X.shape[1:]), layers.Masking(), layers.GRU(3)])
    call = model.layers[1].call
    model.layers[1].call = lambda sequences, **_: call(sequences)
    assert "whose result in keras differs" in refusal(model, tmp_path)


def test_a_file_is_held_to_expected_outputs_and_the_report_says_so(tmp_path, cli):
    model = after_a_gru(layers.Dense(2, name="head"))
    y, path = np.array(model(X)), saved(model, tmp_path / "m.keras")
    np.save(tmp_path / "x.npy", X)
    np.save(tmp_path / "y.npy", y)
    command = ("export", path, "--calibration", tmp_path / "x.npy", "--out", tmp_path / "a")
    assert "Keras and the expected" in cli(*command, "--expected", tmp_path / "y.npy").stdout

    assert "has the shape (23, 6, 2)" in refusal(path, tmp_path, expected=y[1:])
    assert "% off" in refusal(path, tmp_path, expected=1.02 * y)
    y[23, 5, 1] += y.std() / 10
    assert "at [23, 5, 1]" in refusal(path, tmp_path, expected=y)
    y[23, 5, 1] = np.nan
    assert "nan was expected" in refusal(path, tmp_path, expected=y)


def onnx_file(function, parts, path, **options):
    torch.manual_seed(0)
    net = torch_zoo.Net(function, None, parts).eval()
    torch.onnx.export(net, (torch.tensor(X[:1]),), path, **{"dynamo": False} | options)
    return net


def test_onnx_is_held_to_onnxruntime_and_the_first_node_that_differs_is_named(
    tmp_path, monkeypatch
):
    parts = [nn.GRU(3, 4, batch_first=True), nn.Linear(4, 2)]
    onnx_file(lambda x, gru, head: head(gru(x)[0].relu()).tanh(), parts, tmp_path / "m.onnx")
    report = edgernn.export(tmp_path / "m.onnx", calibration=X, out=tmp_path / "a")
    assert report["checked_against"] == ["onnxruntime"]
    monkeypatch.setitem(OPERATORS, "Relu", OPERATORS["Identity"])
    assert "Layer '/Relu' is the first" in refusal(tmp_path / "m.onnx", tmp_path)


def test_an_lstm_with_a_projection_is_refused_by_its_shapes(tmp_path, monkeypatch):
    parts = [nn.LSTM(3, 16, proj_size=8, batch_first=True)]
    onnx_file(lambda x, lstm: lstm(x)[0], parts, tmp_path / "m.onnx", dynamo=True, verbose=False)
    assert "initial_c of shape (1, 1, 16), but 8 units" in refusal(tmp_path / "m.onnx", tmp_path)
    monkeypatch.setattr(onnx_cells, "check_shapes", lambda *_: None)
    monkeypatch.setattr(onnx_cells, "INITIAL_C", onnx_cells.INITIAL_H)
    assert "onnxruntime rejects the model" in refusal(tmp_path / "m.onnx", tmp_path)


@pytest.mark.parametrize("kind", [torch.int32, torch.int8, torch.bool])
def test_a_cast_that_changes_the_numbers_is_refused(kind, tmp_path):
    parts = [nn.GRU(3, 4, batch_first=True)]
    onnx_file(lambda x, gru: gru((999 * x).to(kind).float())[0], parts, tmp_path / "m.onnx")
    assert "cast" in refusal(tmp_path / "m.onnx", tmp_path)


OF_EVERY_STEP = {
    "flattened channel by channel": lambda h: h.transpose(1, 2).flatten(1),
    "beside itself reversed": lambda h: torch.cat([h, h.flip(1)], 2).tanh(),
    "beside its last step": lambda h: torch.cat([h, h[:, -1:].expand(-1, 6, -1)], 2),
    "both ends": lambda h: torch.cat([h[:, -1], h[:, 0]], 1),
    "a product along time": lambda h: (h.transpose(1, 2) @ torch.ones(6, 3).tril()).transpose(1, 2),
    "einsum": lambda h: torch.einsum("bt,btf->bf", h[..., 0].softmax(1), h),
    "softplus as dynamo has it": lambda h: torch.where(h > 10, h, nn.functional.softplus(h, 2)),
    "lerp": lambda h: torch.lerp(h.tanh(), nn.functional.celu(h, 0.5), h.sigmoid()),
}


@pytest.mark.parametrize("name", OF_EVERY_STEP)
def test_an_output_has_the_shape_and_the_order_that_pytorch_gives(name, tmp_path):
    parts = [nn.GRU(3, 4, batch_first=True)]
    net = onnx_file(lambda x, gru: OF_EVERY_STEP[name](gru(x)[0]), parts, tmp_path / "m.onnx")
    actual = checks.imported_outputs(tmp_path / "m.onnx", [X])
    checks.assert_equal_to_framework(actual, [net(torch.tensor(X)).detach().numpy()])


@pytest.mark.parametrize("counted", [0, 1])
def test_average_pooling_with_same_padding_follows_the_specification(counted, tmp_path):
    pooling = {"kernel_shape": [4], "auto_pad": "SAME_UPPER", "count_include_pad": counted}
    nodes = [
        helper.make_node("Transpose", ["x"], ["a"], perm=[0, 2, 1]),
        helper.make_node("AveragePool", ["a"], ["b"], **pooling),
        helper.make_node("Transpose", ["b"], ["c"], perm=[2, 0, 1]),
        helper.make_node("RNN", ["c", "W", "R"], ["", "y"], hidden_size=3),
    ]
    ends = [
        [helper.make_tensor_value_info(name, TensorProto.FLOAT, shape)]
        for name, shape in (("x", [1, 6, 3]), ("y", [1, 1, 3]))
    ]
    weights = [numpy_helper.from_array(np.eye(3, dtype="f")[None] / 2, name) for name in "WR"]
    graph = helper.make_graph(nodes, "g", *ends, weights)
    onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)]), tmp_path / "m")
    report = edgernn.export(tmp_path / "m", calibration=X, out=tmp_path / "export")
    assert report["checked_against"] == ["onnxruntime"]


def test_what_is_no_model_file_is_told_apart_from_damage(tmp_path):
    model = after_a_gru(layers.Dense(2))
    edgernn.export(saved(model, tmp_path / "m.keras"), calibration=X, out=tmp_path / "net")
    (tmp_path / "m.json").write_text(model.to_json())
    zipfile.ZipFile(tmp_path / "m.keras").extractall(tmp_path / "unzipped.keras")
    (tmp_path / "saved").mkdir()
    (tmp_path / "saved" / "saved_model.pb").write_bytes(b"\x08\x01")
    torch.save(nn.GRU(3, 4).state_dict(), tmp_path / "m.pt")
    model.layers[-1].enable_lora(2)
    model.save(tmp_path / "lora.h5")
    kinds = {
        "net/net.tflite": "written by edgernn",
        "net": "an export already",
        "m.json": "JSON, which holds no weights",
        "unzipped.keras": "an unzipped .keras file",
        "saved": "SavedModel",
        "saved/saved_model.pb": "SavedModel",
        "m.pt": "PyTorch",
        "lora.h5": "LoRA weights",
    }
    for name, kind in kinds.items():
        message = refusal(tmp_path / name, tmp_path)
        assert kind in message and "damaged" not in message
    report = edgernn.export(model, calibration=X, out=tmp_path / "net")  # LoRA, by way of .keras
    assert report["checked_against"] == ["keras"]


def test_a_fault_in_the_importer_is_not_called_damage(tmp_path, monkeypatch):
    broken = replace(LAYERS["Dense"], read=lambda *_: [][0])
    monkeypatch.setitem(LAYERS, "Dense", broken)
    path = saved(after_a_gru(layers.Dense(2, name="head")), tmp_path / "m.keras")
    message = refusal(path, tmp_path)
    assert "edgernn failed on layer 'head'" in message and "damaged" not in message


@pytest.mark.parametrize("package", [tf_keras, keras])
def test_dicts_in_and_out_of_a_nested_model_keep_their_keys(package, tmp_path):
    L, z, a = package.layers, package.Input((6, 4)), package.Input((6, 4))
    inner = package.Model(
        {"z": z, "a": a}, {"z": L.Dense(2)(z), "a": L.GRU(2, return_sequences=True)(a)}
    )

    def difference(h):
        outputs = inner({"a": h, "z": L.Dense(4)(h)})
        return L.Subtract()([outputs["z"], outputs["a"]])

    model = after_a_gru(difference, package)
    actual = checks.imported_outputs(saved(model, tmp_path / "m.keras"), [X])
    checks.assert_equal_to_framework(actual, [np.array(model(X))])


def test_keras_2_drops_a_mask_that_is_set_to_none(tmp_path):
    given, L = tf_keras.Input(X.shape[1:]), tf_keras.layers
    model = tf_keras.Model(
        given, L.GRU(3)(L.Dense(3, bias_initializer="ones")(L.Masking()(given)), mask=None)
    )
    x = X * (np.arange(6) < 4)[:, None]
    actual = checks.imported_outputs(saved(model, tmp_path / "m.h5"), [x])
    checks.assert_equal_to_framework(actual, [np.array(model(x))])


def test_an_open_time_axis_beside_a_batch_of_one_is_not_taken_for_the_batch(tmp_path):
    net, path = (
        torch_zoo.Net(lambda x, gru: gru(x)[0].mean(0), None, [nn.GRU(3, 5)]),
        tmp_path / "m.onnx",
    )
    names = {"input_names": ["x"], "dynamic_axes": {"x": {0: "t"}}}
    torch.onnx.export(net, (torch.zeros(6, 1, 3),), path, dynamo=False, **names)
    expected = net(torch.tensor(X).transpose(0, 1)).detach().numpy()
    checks.assert_equal_to_framework(checks.imported_outputs(path, [X]), [expected])


@pytest.mark.parametrize(
    ("ending", "is_fixed"),
    [
        (lambda y: y[:, -1], False),
        (lambda y: y[:, 5], True),
        (lambda y: y[:, :6], True),
        (lambda y: y / y.shape[1], True),
    ],
)
def test_an_export_that_holds_for_one_length_takes_no_other(ending, is_fixed, tmp_path):
    names = {"input_names": ["x"], "dynamic_axes": {"x": {1: "t"}}}
    parts, path = [nn.GRU(3, 4, batch_first=True)], tmp_path / "m.onnx"
    onnx_file(lambda x, gru: ending(gru(x)[0]), parts, path, **names)
    edgernn.export(path, calibration=X, out=tmp_path / "e")
    with pytest.raises(InputError, match="needs 6 steps") if is_fixed else nullcontext():
        edgernn.run(tmp_path / "e", X.reshape(12, 12, 3))
