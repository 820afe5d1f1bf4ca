"""Models with bands, groups and depthwise layers: right, and with one copy of weights and code."""

import keras
import numpy as np
import pytest
import torch
from torch import nn

import edgernn
from edgernn.formats.export_folder import open_export
from edgernn.graph import floating
from edgernn.graph.structure import Recurrent
from edgernn.pipeline.stimuli import stored_vectors
from tests.importers import checks
from tests.importers.conversion import converted, graph_of
from tests.importers.onnx_graphs import CHANNELS, GraphWriter, sequences

pytestmark = pytest.mark.filterwarnings("ignore")  # the frameworks' own

WIDTH, PAST = 8, 4  # channels, and frames in the cache


def noise(*shape, seed=0):
    return np.random.default_rng(seed).normal(size=shape).astype(np.float32)


class Denoiser(nn.Module):
    """One frame of a dual-path model. Its tensors are (1, channels, time, bands)."""

    def __init__(self):
        super().__init__()
        self.down = nn.Conv2d(2, WIDTH, (1, 3), (1, 2), (0, 1), groups=2)
        self.slope = nn.PReLU(WIDTH)
        self.depthwise = nn.Conv2d(WIDTH, WIDTH, 3, 1, (0, 1), (2, 1), groups=WIDTH)
        self.along_bands = nn.GRU(WIDTH, WIDTH // 2, batch_first=True, bidirectional=True)
        self.norm = nn.LayerNorm(WIDTH)
        self.along_time = nn.GRU(WIDTH, WIDTH)
        self.up = nn.ConvTranspose2d(WIDTH, 2, (1, 3), (1, 2), (0, 1))
        self.batch_norm = nn.BatchNorm2d(2)
        nn.init.uniform_(self.batch_norm.running_var, 0.5, 2)

    def forward(self, x, cache, h):
        frames = torch.cat([cache, self.slope(self.down(x.transpose(1, 2)[:, :, None]))], 2)
        y = self.depthwise(frames)
        y = y * torch.sigmoid((y * y).mean(-1, keepdim=True))
        y = y[:, :, 0].transpose(1, 2)
        y, h = self.along_time(y + self.norm(self.along_bands(y)[0]), h)
        mask = torch.tanh(self.batch_norm(self.up(y.transpose(1, 2)[:, :, None])))
        return x * mask[:, :, 0].transpose(1, 2), frames[:, :, 1:], h


def exported_denoiser(folder, bins):
    """The export, inputs that it has not seen, and PyTorch's outputs for them."""
    torch.manual_seed(0)
    net, bands = Denoiser().eval(), (bins + 1) // 2
    states = [torch.zeros(1, WIDTH, PAST, bands), torch.zeros(1, bands, WIDTH)]
    names = {"input_names": ["x", "cache", "h"], "output_names": ["y", "cache_out", "h_out"]}
    path = folder / "model.onnx"
    torch.onnx.export(net, (torch.zeros(1, bins, 2), *states), path, dynamo=False, **names)
    edgernn.export(path, calibration=noise(1, 150, 2 * bins), out=folder / "net")
    x, outputs = noise(1, 12, 2 * bins, seed=1), []
    with torch.no_grad():
        for frame in torch.from_numpy(x).reshape(-1, 1, bins, 2):
            y, *states = net(frame, *states)
            outputs.append(y.numpy().ravel())
    return folder / "net", x, np.array([outputs])


@pytest.fixture(scope="module")
def denoisers(tmp_path_factory):
    return [exported_denoiser(tmp_path_factory.mktemp("bands"), bins) for bins in (17, 65)]


def test_a_dual_path_model_is_right_on_every_engine(denoisers):
    export, x, expected = denoisers[0]
    checks.assert_equal_to_framework(checks.outputs_of(export, x, engine="float"), [expected])
    checks.assert_close(export, x, [expected])
    assert edgernn.verify(export, inputs=x)["passed"]


def test_weights_and_code_do_not_grow_with_the_bands(denoisers):
    few, many = (open_export(export).manifest for export, *_ in denoisers)
    assert many.flash_bytes < 1.15 * few.flash_bytes


def test_each_layer_is_one_node(denoisers):
    nodes = open_export(denoisers[1][0]).float_graph.nodes
    cells = [(n.bands, n.inner_steps) for n in nodes if isinstance(n, Recurrent)]
    assert cells == [(1, 33), (1, 33), (33, 0)]
    assert [n.bands for n in nodes if isinstance(n, floating.Standardize)] == [33]
    # The convolution, and the mean over the bands.
    assert [len(n.inputs) for n in nodes if isinstance(n, floating.Depthwise)] == [9, 33]
    # The batch normalization is folded in, although its input was cropped.
    assert nodes[-2].function == "tanh" and isinstance(nodes[-2], floating.Dense)


def test_verify_sends_fewer_steps_of_a_large_state(denoisers, monkeypatch):
    monkeypatch.setattr("edgernn.pipeline.stimuli.STATE_VALUES_A_SEQUENCE", 20_000)
    few, many = (stored_vectors(open_export(export))["x"].shape[1] for export, *_ in denoisers)
    assert few > 2 * many and many == 16


def test_the_cache_is_one_ring(denoisers):
    assert list(open_export(denoisers[1][0]).code.ring_widths.values()) == [33 * WIDTH]


def test_a_transposed_convolution_gives_each_new_band_in_one_piece():
    layers = [keras.layers.Conv2DTranspose(8, (1, 2), (1, 2)), keras.layers.Conv2D(3, (1, 2))]
    model = keras.Sequential([keras.Input((None, 10, 4)), *layers])
    last = graph_of(model, noise(2, 5, 40)).nodes[-1]
    assert {span.size % 8 for span in last.inputs[0]} == {0}


@pytest.mark.parametrize(
    "product",
    [
        lambda g, x, w: g.Einsum(x, w, equation="btgi,gih->btgh"),
        lambda g, x, w: g.MatMul(g.Unsqueeze(x, [3]), w),
        lambda g, x, w: g.MatMul(w.swapaxes(1, 2).copy(), g.Unsqueeze(x, [4])),
    ],
)
def test_a_grouped_linear_layer_is_one_matrix_with_groups(product, tmp_path):
    g = GraphWriter()
    weights = g.weights(2, CHANNELS // 2, 8)
    grouped = product(g, g.Reshape("x", [0, 0, 2, -1]), weights)
    path, x = g.save(tmp_path / "model.onnx", [g.Reshape(grouped, [0, 0, 16])]), sequences(9, 20)
    edgernn.export(path, calibration=x, out=tmp_path / "net")
    expected = np.einsum("btgi,gih->btgh", x.reshape(20, 9, 2, -1), weights).reshape(20, 9, 16)
    checks.assert_close(tmp_path / "net", x, [expected], limit=0.01)
    assert [node.groups for node in open_export(tmp_path / "net").float_graph.nodes] == [2]


def test_a_filter_banks_zeros_are_left_out():
    model = keras.Sequential([keras.Input((None, 256)), keras.layers.Dense(64, use_bias=False)])
    bank = np.maximum(1 - np.abs(np.arange(256)[:, None] - 4 * np.arange(64)) / 4, 0)
    model.set_weights([bank])
    x = noise(2, 5, 256)
    assert sum(node.weights.size for node in graph_of(model, x).nodes) < bank.size / 6
    checks.assert_equal_to_framework(checks.imported_outputs(model, x), [x @ bank])


@pytest.mark.parametrize("kind", ["keras", "tflite"])
def test_separable_convolutions_on_a_few_channels_keep_their_units(kind, tmp_path):
    keras.utils.set_random_seed(0)
    units = np.float32([1, 300, 0.01])
    model = keras.Sequential(
        [
            keras.Input((16, 3), batch_size=1),
            keras.layers.DepthwiseConv1D(5, depth_multiplier=2, activation="relu"),
            keras.layers.SeparableConv1D(12, 3, strides=2),
            keras.layers.PReLU(keras.initializers.RandomUniform(-1.5, 1.5), shared_axes=[1]),
        ]
    )
    kernel, bias = model.layers[0].get_weights()
    model.layers[0].set_weights([kernel / units[:, None], bias])
    seen, later = (units * (2 + noise(count, 16, 3, seed=count)) for count in (100, 8))
    source = model if kind == "keras" else tmp_path / "model.tflite"
    if kind == "tflite":
        converted(model, source)
    edgernn.export(source, calibration=seen, out=tmp_path / "net")
    expected = np.concatenate([model(x[None]) for x in later])
    checks.assert_close(tmp_path / "net", [later], [expected], limit=0.02)
    checks.assert_engines_agree(tmp_path / "net", [later])
