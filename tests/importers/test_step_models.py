"""Models that take a frame and their state, and give a result and their next state."""

from contextlib import nullcontext

import flatbuffers
import keras
import numpy as np
import onnx
import pytest
import tf_keras
import torch
from ai_edge_litert import schema_py_generated as schema
from torch import nn

import edgernn
from edgernn import InputError
from edgernn.importers.models import open_model
from edgernn.importers.wiring.given_data import GivenData
from edgernn.importers.wiring.program import Wiring
from tests.importers import checks
from tests.importers.conversion import converted

pytestmark = pytest.mark.filterwarnings("ignore")  # the frameworks' own


def noise(*shape, seed=0):
    return np.random.default_rng(seed).normal(size=shape).astype(np.float32)


class Step(nn.Module):
    def __init__(self, function, layers):
        super().__init__()
        self.function, self.layers = function, nn.ModuleList(layers)

    def forward(self, *inputs):
        return self.function(*inputs, *self.layers)


def gru_by_hand(x, h, from_x, from_h):
    (xr, xz, xn), (hr, hz, hn) = from_x(x).chunk(3, 1), from_h(h).chunk(3, 1)
    z, n = torch.sigmoid(xz + hz), torch.tanh(xn + torch.sigmoid(xr + hr) * hn)
    h = n + z * (h - n)
    return 2 * h, h


def gru_fused(x, h, gru):
    y, h = gru(x[None], h[None])
    return 2 * y[0], h[0]


def lstm_cell(x, c, h, cell, head):
    h, c = cell(x, (h, c))
    return h, c, head(h)  # in another order than the inputs, and the result last


def convolution_with_a_cache(x, cache, h, convolution, gru):
    frames = torch.cat([cache, x], 2)
    y, h = gru(convolution(frames).relu().permute(2, 0, 1), h)
    return y.transpose(0, 1), frames[:, :, -2:], h


def spectrum_with_a_cache(x, cache, h, convolution, gru, head):
    frames = torch.cat([cache, x], 2)
    y, h = gru(nn.functional.elu(convolution(frames)).reshape(1, 1, -1), h)
    return head(y).sigmoid().reshape(x.shape) * x, frames[:, :, 1:], h


def a_state_for_each_band(x, h, across, along, up):
    y, h = along(across(x)[0].transpose(0, 1).reshape(1, 3, 4), h)
    return up(y.transpose(1, 2)), h


def mask_of_the_states_shape(x, h, cell):
    h = cell(x, h)
    return x * h.sigmoid(), h


def running_mean(x, mean, h, gru):
    mean = 0.9 * mean + 0.1 * x
    y, h = gru((x - mean)[None], h)
    return y[0] - 1, mean, h


def cell_of_its_own(x, h, gate, candidate):
    f = gate(torch.cat([x, h], 1)).sigmoid()
    h = (1 - f) * h + f * candidate(torch.cat([x, f * h], 1)).tanh()
    return 2 * h, h


# The layers, the shape of each input, and for each state the output that is its next value.
TORCH = {
    gru_by_hand: (lambda: [nn.Linear(16, 96), nn.Linear(32, 96)], [(1, 16), (1, 32)], [1]),
    gru_fused: (lambda: [nn.GRU(16, 32)], [(1, 16), (1, 32)], [1]),
    lstm_cell: (lambda: [nn.LSTMCell(5, 8), nn.Linear(8, 2)], [(1, 5), (1, 8), (1, 8)], [1, 0]),
    convolution_with_a_cache: (
        lambda: [nn.Conv1d(4, 6, 3), nn.GRU(6, 8)],
        [(1, 4, 3), (1, 4, 2), (1, 1, 8)],
        [1, 2],
    ),
    spectrum_with_a_cache: (
        lambda: [nn.Conv2d(1, 3, (2, 3), (1, 2), (0, 1)), nn.GRU(15, 8), nn.Linear(8, 9)],
        [(1, 1, 1, 9), (1, 1, 1, 9), (1, 1, 8)],
        [1, 2],
    ),
    a_state_for_each_band: (
        lambda: [
            nn.GRU(2, 2, bidirectional=True),
            nn.GRU(4, 4),
            nn.ConvTranspose1d(4, 2, 3, 2, 1, groups=2),
        ],
        [(3, 1, 2), (1, 3, 4)],
        [1],
    ),
    mask_of_the_states_shape: (lambda: [nn.GRUCell(6, 6)], [(1, 6), (1, 6)], [1]),
    running_mean: (lambda: [nn.GRU(6, 6)], [(1, 6), (1, 6), (1, 1, 6)], [1, 2]),
    cell_of_its_own: (lambda: [nn.Linear(12, 8), nn.Linear(12, 8)], [(1, 4), (1, 8)], [1]),
}


def exported(function, folder, **options):
    torch.manual_seed(0)
    layers, shapes, _ = TORCH[function]
    net, path = Step(function, layers()).eval(), folder.with_suffix(".onnx")
    names = {"input_names": list("xab")[: len(shapes)], "output_names": list("pqr")[: len(shapes)]}
    torch.onnx.export(net, tuple(map(torch.zeros, shapes)), path, dynamo=False, **names)
    calibration = noise(4, 100, np.prod(shapes[0]))
    return net, edgernn.export(path, calibration=calibration, out=folder, **options)


def called_in_turn(call, frames, states, handed_back):
    results = []
    for frame in frames:
        outputs = call(frame, *states)
        states = [outputs[place] for place in handed_back]
        results += [np.array(y) for place, y in enumerate(outputs) if place not in handed_back]
    return np.ravel(results)


def assert_runs_like(folder, x, expected):
    for engine, limit in (("float", 1e-4), ("reference", 0.03)):
        outputs = checks.outputs_of(folder, x, engine=engine)
        (actual,) = [y.ravel() for y in outputs if y.size == expected.size][:1]
        assert checks.distance(actual, expected) < limit
    checks.assert_engines_agree(folder, [x])


@pytest.mark.parametrize("function", TORCH, ids=lambda function: function.__name__)
def test_a_pytorch_step_model_keeps_its_state_inside(function, tmp_path):
    net, report = exported(function, tmp_path / "export")
    assert report["streams"] and report["checked_against"] == ["onnxruntime"]
    _, (shape, *states), handed_back = TORCH[function]
    x = noise(1, 40, np.prod(shape), seed=1)
    with torch.no_grad():
        frames = torch.tensor(x).reshape(-1, *shape)
        expected = called_in_turn(net, frames, list(map(torch.zeros, states)), handed_back)
    assert_runs_like(tmp_path / "export", x, expected)


def test_a_cell_that_is_spelt_out_costs_what_a_fused_one_does(tmp_path):
    counts = []
    for function in (gru_by_hand, gru_fused):
        exported(function, tmp_path / function.__name__)
        counts.append(edgernn.bench(tmp_path / function.__name__)["instructions_per_step"])
    assert counts[0] < 1.15 * counts[1]


def test_pairs_are_printed_and_can_be_named(tmp_path, capsys):
    exported(running_mean, tmp_path / "found")
    assert "The input 'a' is state, and 'q' its next value" in " ".join(
        capsys.readouterr().err.split()
    )
    net, _ = exported(running_mean, tmp_path / "named", state={"a": "r", "b": "q"})
    x = noise(1, 40, 6, seed=1)
    with torch.no_grad():
        expected = called_in_turn(
            lambda x, a, b: net(x, a.reshape(1, 6), b.reshape(1, 1, 6)),
            torch.tensor(x).transpose(0, 1),
            [torch.zeros(6)] * 2,
            [2, 1],
        )
    assert_runs_like(tmp_path / "named", x, expected)
    for options, message in (
        (
            {"state": {"a": "z"}},
            r"--state names 'z', but the model's outputs are \['p', 'q', 'r'\]",
        ),
        ({"set": {"a": "loud"}}, "--set a=loud does not fit"),
    ):
        with pytest.raises(InputError, match=message):
            exported(running_mean, tmp_path / "refused", **options)


def layer_with_its_state(L, x, h, c):
    y, h, c = L.LSTM(8, return_state=True)(x, initial_state=[h, c])
    return [L.Dense(3)(y), h, c]


def bare_cells(L, x, a, b):
    y, (a,) = L.GRUCell(8)(x[:, 0], [a])
    y, (b,) = L.SimpleRNNCell(8)(y, [b])
    return [L.Dense(3)(y), a, b]


def lstm_of_dense_layers(L, x, h, c):
    both = L.Concatenate()([L.Flatten()(x), h])
    i, f, o = (L.Dense(8, activation="sigmoid")(both) for _ in "ifo")
    c = f * c + i * L.Dense(8, activation="tanh")(both)
    h = o * L.Activation("tanh")(c)
    return [L.Dense(3)(h), h, c]


@pytest.mark.parametrize(
    ("function", "package", "file"),
    [
        (layer_with_its_state, keras, ""),
        (layer_with_its_state, tf_keras, "m.tflite"),
        (bare_cells, keras, "m.keras"),
        (bare_cells, tf_keras, "m.h5"),
        (lstm_of_dense_layers, keras, "m.h5"),
    ],
)
def test_a_keras_step_model_keeps_its_state_inside(function, package, file, tmp_path):
    package.utils.set_random_seed(0)
    inputs = [package.Input(shape, 1) for shape in ((1, 5), (8,), (8,))]
    given = model = package.Model(inputs, function(package.layers, *inputs))
    if file:
        given = tmp_path / file
        converted(model, given) if file.endswith("tflite") else model.save(given)
    report = edgernn.export(given, calibration=noise(4, 100, 5), out=tmp_path / "export")
    x, zeros = noise(1, 20, 5, seed=1), [np.zeros((1, 8), "f")] * 2
    expected = called_in_turn(
        lambda *own: model(list(map(np.array, own))), x[0, :, None, None], zeros, [1, 2]
    )
    assert report["streams"] and report["stateful"]
    assert_runs_like(tmp_path / "export", x, expected)


@pytest.mark.parametrize("names", [("in_9", "in_10"), ("x", "h"), ("sound", "echo")])
def test_data_is_not_taken_for_the_state_of_its_shape(names, tmp_path):
    x, h = (tf_keras.Input((5,), 1, name=name) for name in names)
    y = tf_keras.layers.Dense(5, "tanh")(tf_keras.layers.Concatenate()([x, h]))
    result = tf_keras.layers.Dense(2)(y)
    path = converted(tf_keras.Model([x, h], [result, y]), tmp_path / "m.tflite")
    model, builder = schema.ModelT.InitFromPackedBuf(path.read_bytes()), flatbuffers.Builder()
    graph = model.subgraphs[0]  # whose inputs the converter leaves in any order
    graph.inputs = sorted(graph.inputs, key=lambda n: f"_{names[0]}:" in str(graph.tensors[n].name))
    builder.Finish(model.Pack(builder), b"TFL3")
    path.write_bytes(builder.Output())
    wiring = Wiring(GivenData(noise(1, 9, 5)))
    with pytest.raises(InputError, match="could be for") if "echo" in names else nullcontext():
        assert list(open_model(path)(wiring).input_shapes) == [names[0]]


class Looping(nn.Module):
    def __init__(self):
        super().__init__()
        self.from_x, self.from_h = nn.Linear(3, 6), nn.Linear(6, 6)

    def forward(self, x, is_doubled: bool):
        h, outputs = torch.zeros(1, 6), []
        for step in range(x.size(1)):
            h = torch.tanh(self.from_x(x[:, step]) + self.from_h(h))
            outputs.append(h)
        y = torch.stack(outputs, 1)
        return 2 * y if is_doubled else y.relu()


def test_a_loop_becomes_a_cell_and_a_fixed_input_chooses_a_branch(tmp_path):
    torch.manual_seed(0)
    net, path, x = torch.jit.script(Looping()), tmp_path / "m.onnx", noise(20, 7, 3)
    names = {"input_names": ["x", "doubled"], "dynamic_axes": {"x": [1]}}
    torch.onnx.export(net, (torch.zeros(1, 7, 3), True), path, dynamo=False, **names)
    assert {"If", "Loop"} <= {node.op_type for node in onnx.load(path).graph.node}
    with pytest.raises(InputError, match="--set doubled=VALUE"):
        edgernn.export(path, calibration=x, out=tmp_path / "export")
    for doubled in (0, 1):
        report = edgernn.export(
            path, calibration=x, out=tmp_path / "export", set={"doubled": doubled}
        )
        expected = net(torch.tensor(x[:1]), bool(doubled)).detach().numpy()
        assert report["streams"] and report["checked_against"] == ["onnxruntime"]
        checks.assert_close(tmp_path / "export", x[:1], [expected])


def test_local_functions_are_followed(tmp_path):
    torch.manual_seed(0)
    parts = [nn.Linear(3, 4), nn.GRU(4, 5, batch_first=True)]
    net, x = Step(lambda x, first, gru: gru(first(x))[0], parts).eval(), noise(3, 7, 3)
    options = {"dynamo": False, "export_modules_as_functions": {nn.Linear}, "opset_version": 17}
    torch.onnx.export(net, (torch.tensor(x[:1]),), tmp_path / "m.onnx", **options)
    assert onnx.load(tmp_path / "m.onnx").functions
    expected = net(torch.tensor(x)).detach().numpy()
    checks.assert_equal_to_framework(checks.imported_outputs(tmp_path / "m.onnx", [x]), [expected])
