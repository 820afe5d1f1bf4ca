"""Files from onnxruntime's own quantizers, held to onnxruntime and to their PyTorch models."""

import numpy as np
import onnx
import onnxruntime
import pytest
import torch
from onnxruntime import quantization
from onnxruntime.quantization import QuantFormat, QuantType
from onnxruntime.quantization.matmul_nbits_quantizer import MatMulNBitsQuantizer
from torch import nn

import edgernn
from edgernn import InputError
from tests.importers import checks

pytestmark = pytest.mark.filterwarnings("ignore")  # the exporter's own

STEPS, FEATURES = 10, 4


class Gru(nn.Module):
    def __init__(self):
        super().__init__()
        self.front, self.head = nn.Linear(FEATURES, 8), nn.Linear(8, 3)
        self.gru = nn.GRU(8, 8, batch_first=True)

    def forward(self, x):
        return torch.softmax(4 * self.head(self.gru(self.front(x).relu())[0][:, -1]), -1)


class Lstm(nn.Module):
    def __init__(self):
        super().__init__()
        self.lstm = nn.LSTM(FEATURES, 6, batch_first=True, bidirectional=True)
        self.head = nn.Linear(12, 3)

    def forward(self, x):
        return self.head(self.lstm(x)[0])


class Convolutions(nn.Module):
    def __init__(self):
        super().__init__()
        self.first, self.gate = nn.Conv1d(FEATURES, 6, 3), nn.Conv1d(6, 6, 1, groups=2)
        self.head = nn.Linear(12, 3)

    def forward(self, x):
        y = self.first(nn.functional.pad(x.transpose(1, 2), (2, 0))).relu()
        y = torch.cat([y * self.gate(y).sigmoid(), nn.functional.leaky_relu(self.gate(y), 0.2)], 1)
        y = nn.functional.avg_pool1d(nn.functional.max_pool1d(y, 2), 2)
        return self.head(nn.functional.adaptive_avg_pool1d(y, 1).flatten(1))


class Tokens(nn.Module):
    def __init__(self):
        super().__init__()
        self.table, self.front = nn.Embedding(20, 6), nn.Linear(6, 6)
        self.lstm = nn.LSTM(6, 6, batch_first=True)

    def forward(self, x):
        return self.lstm(self.front(self.table(x)))[0]


class Step(nn.Module):
    """A convolution with a cache of two frames, and a cell that is written out."""

    state_shapes = ((1, FEATURES, 2), (1, 6))

    def __init__(self):
        super().__init__()
        self.conv, self.cell, self.head = (
            nn.Conv1d(FEATURES, 6, 3),
            nn.GRUCell(6, 6),
            nn.Linear(6, 2),
        )

    def forward(self, x, cache, h):
        frames = torch.cat([cache, x.transpose(1, 2)], 2)
        h = self.cell(self.conv(frames).relu().flatten(1), h)
        return self.head(h), frames[:, :, 1:], h


class Unrolled(nn.Module):
    def __init__(self):
        super().__init__()
        self.cell = nn.GRUCell(FEATURES, 6)

    def forward(self, x):
        h = None
        for frame in x.unbind(1):
            h = self.cell(frame, h)
        return h


class Loop(nn.Module):
    def __init__(self):
        super().__init__()
        self.from_x, self.from_h = nn.Linear(FEATURES, 6, bias=False), nn.Linear(6, 6, bias=False)

    def forward(self, x):
        h = torch.zeros(1, 6)
        for step in range(x.shape[1]):
            h = torch.tanh(self.from_x(x[:, step]) + self.from_h(h))
        return h


class TwoHeads(nn.Module):
    def __init__(self):
        super().__init__()
        self.value, self.gate = nn.Linear(FEATURES, 3), nn.Linear(FEATURES, 3)

    def forward(self, x):
        return self.value(x) * self.gate(x).sigmoid()


class Activated(nn.Module):
    def __init__(self, activation):
        super().__init__()
        self.front, self.activation, self.head = nn.Linear(FEATURES, 8), activation, nn.Linear(8, 3)

    def forward(self, x):
        return self.head(self.activation(self.front(x)))


def dynamic(**options):
    return lambda source, path, calls: quantization.quantize_dynamic(source, path, **options)


def static(form, activations=QuantType.QInt8, weights=QuantType.QInt8, **options):
    def quantize(source, path, calls):
        class Reader(quantization.CalibrationDataReader):
            remaining = iter(calls)

            def get_next(self):
                return next(self.remaining, None)

        quantization.quantize_static(
            source,
            path,
            Reader(),
            form,
            activation_type=activations,
            weight_type=weights,
            **options,
        )

    return quantize


def prepared(quantize):
    def prepare_and_quantize(source, path, calls):
        quantization.quant_pre_process(source, source, skip_symbolic_shape=True)
        quantize(source, path, calls)

    return prepare_and_quantize


def fused(source, path, calls):
    """onnxruntime's optimizer makes DynamicQuantizeMatMul and MatMulIntegerToFloat."""
    quantization.quantize_dynamic(source, source, per_channel=True, reduce_range=True)
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_EXTENDED
    options.optimized_model_filepath = str(path)
    onnxruntime.InferenceSession(source, options, ["CPUExecutionProvider"])


def in_blocks_of_four_bits(source, path, calls):
    quantizer = MatMulNBitsQuantizer(onnx.load(source), block_size=16, is_symmetric=False)
    quantizer.process()
    onnx.save(quantizer.model.model, path)


UNSIGNED = (QuantType.QUInt8, QuantType.QUInt8)
# Without reduce_range, uint8 times int8 overflows in onnxruntime on some x86 processors.
QUANTIZERS = {
    "dynamic": dynamic(weight_type=QuantType.QUInt8),
    "dynamic per channel": prepared(dynamic(per_channel=True, reduce_range=True)),
    "qdq": static(QuantFormat.QDQ),
    "qdq per channel": prepared(static(QuantFormat.QDQ, *UNSIGNED, per_channel=True)),
    "qoperator": static(QuantFormat.QOperator, *UNSIGNED),
    "qoperator per channel": prepared(
        static(QuantFormat.QOperator, QuantType.QUInt8, per_channel=True, reduce_range=True)
    ),
}


def inputs_for(net, seed, count=24):
    rng = np.random.default_rng(seed)
    if isinstance(net, Tokens):
        return rng.integers(20, size=(count, STEPS))
    return rng.normal(size=(count, STEPS, FEATURES)).astype(np.float32)


@torch.no_grad()
def calls_and_outputs(net, x):
    """The inputs of each call by name, and the first output for each sequence."""
    if not isinstance(net, Step):
        return [{"x": sequence[None]} for sequence in x], net(torch.tensor(x)).numpy()
    calls, outputs = [], []
    for sequence in torch.tensor(x):
        cache, h = map(torch.zeros, net.state_shapes)
        for frame in sequence[:, None, None]:
            calls.append({"x": frame.numpy(), "cache": cache.numpy(), "h": h.numpy()})
            y, cache, h = net(frame, cache, h)
            outputs.append(y)
    return calls, torch.cat(outputs).reshape(len(x), STEPS, -1).numpy()


def built(kind, *arguments):
    torch.manual_seed(0)
    return kind(*arguments).eval()


def quantized_file(net, quantize, folder, x, **options):
    calls, _ = calls_and_outputs(net, x)
    source, path = folder / "float.onnx", folder / "quantized.onnx"
    example = tuple(map(torch.tensor, calls[0].values()))
    torch.onnx.export(
        net, example, source, input_names=list(calls[0]), opset_version=17, dynamo=False, **options
    )
    quantize(source, path, calls)
    return path


def kinds_in(path):
    return {node.op_type for node in onnx.load(path).graph.node}


def float_outputs(folder, x):
    return checks.outputs_of(folder, x, engine="float")[0]


def outputs_of_file(net, path, x):
    """The first output for each sequence, as onnxruntime computes it in integers."""
    options = onnxruntime.SessionOptions()
    options.add_session_config_entry("session.x64quantprecision", "1")  # or some CPUs saturate
    session = onnxruntime.InferenceSession(path, options, ["CPUExecutionProvider"])
    if not isinstance(net, Step):
        return np.concatenate([session.run(None, {"x": sequence[None]})[0] for sequence in x])
    outputs = []
    for sequence in x:
        cache, h = (np.zeros(shape, np.float32) for shape in net.state_shapes)
        for frame in sequence[:, None, None]:
            y, cache, h = session.run(None, {"x": frame, "cache": cache, "h": h})
            outputs.append(y)
    return np.reshape(outputs, (len(x), STEPS, -1))


def assert_exports_as_file(net, path, x, limit=0.04):
    """The limit is for the file's own rounding."""
    folder = path.with_name("export")
    report = edgernn.export(path, calibration=x, out=folder)
    assert report["checked_against"] == ["onnxruntime"]
    expected = outputs_of_file(net, path, x)
    assert checks.distance(float_outputs(folder, x).reshape(expected.shape), expected) < limit
    return report


@pytest.mark.parametrize("way", QUANTIZERS)
@pytest.mark.parametrize("kind", [Gru, Lstm, Convolutions, Tokens, Step])
def test_a_quantized_file_exports_as_what_onnxruntime_computes(kind, way, tmp_path):
    net = built(kind)
    x = inputs_for(net, seed=1)
    path = quantized_file(net, QUANTIZERS[way], tmp_path, x)
    assert any("quantize" in operator.lower() for operator in kinds_in(path))
    assert assert_exports_as_file(net, path, x)["streams"] or kind is Lstm


@pytest.mark.parametrize(
    ("kind", "quantize", "operator", "limit"),
    [
        (Gru, fused, "DynamicQuantizeMatMul", 0.03),
        (TwoHeads, fused, "MatMulIntegerToFloat", 0.03),
        (Lstm, in_blocks_of_four_bits, "MatMulNBits", 0.001),
        (Gru, static(QuantFormat.QDQ, QuantType.QInt16, QuantType.QInt16), "QuantizeLinear", 0.001),
        (Gru, static(QuantFormat.QDQ, weights=QuantType.QInt4), "QuantizeLinear", 0.03),
        (Gru, static(QuantFormat.QDQ, extra_options={"AddQDQPairToWeight": True}), "Gemm", 0.03),
    ],
)
def test_fused_operators_and_other_widths(kind, quantize, operator, limit, tmp_path):
    net = built(kind)
    x = inputs_for(net, seed=1)
    path = quantized_file(net, quantize, tmp_path, x)
    assert operator in kinds_in(path)
    assert_exports_as_file(net, path, x, limit)


@pytest.mark.parametrize("way", ["qdq", "qoperator"])
@pytest.mark.parametrize("activation", [nn.ReLU(), nn.ReLU6(), nn.Hardtanh(-4, 4)], ids=str)
def test_a_dropped_activation_comes_back_though_the_data_hardly_needs_it(activation, way, tmp_path):
    net = built(Activated, activation)
    net.front.bias.data += 3
    x = inputs_for(net, seed=1)
    path = quantized_file(net, QUANTIZERS[way], tmp_path, 3 * x)
    assert not kinds_in(path) & {"Relu", "Clip"}
    edgernn.export(path, calibration=x / 2, out=tmp_path / "export")
    _, expected = calls_and_outputs(net, 3 * x)
    assert checks.distance(float_outputs(tmp_path / "export", 3 * x), expected) < 0.03


@pytest.mark.parametrize("way", ["qdq", "qoperator"])
@pytest.mark.parametrize("bounds", [(-0.31416, 0.27183), (-1.2, 100)], ids=["often", "rarely"])
def test_a_clip_at_any_bounds_comes_back_where_the_data_needs_it(bounds, way, tmp_path):
    net = built(Activated, nn.Hardtanh(*bounds))
    x = inputs_for(net, seed=1)
    path = quantized_file(net, QUANTIZERS[way], tmp_path, x)
    assert "Clip" not in kinds_in(path)
    assert_exports_as_file(net, path, x)


def test_data_beyond_the_ranges_of_the_file_saturates_as_in_onnxruntime(tmp_path):
    net = built(Gru)
    x = inputs_for(net, seed=1)
    path = quantized_file(net, QUANTIZERS["qdq"], tmp_path, x / 3)
    assert checks.distance(calls_and_outputs(net, x)[1], outputs_of_file(net, path, x)) > 0.1
    assert_exports_as_file(net, path, x)


@pytest.mark.parametrize("way", ["qdq", "qoperator"])
def test_a_length_that_the_file_leaves_open_stays_open(way, tmp_path):
    """A sequence of another length may well leave the file's ranges, which is no misreading."""
    net = built(Gru)
    x = inputs_for(net, seed=1, count=6)
    path = quantized_file(net, QUANTIZERS[way], tmp_path, x, dynamic_axes={"x": {1: "steps"}})
    assert_exports_as_file(net, path, x)
    longer = np.tile(x, (1, 3, 1))
    _, expected = calls_and_outputs(net, longer)
    assert checks.distance(float_outputs(tmp_path / "export", longer), expected) < 0.03


@pytest.mark.parametrize("way", ["dynamic", "qdq", "qdq per channel"])
def test_the_steps_of_an_unrolled_cell_become_one_cell_again(way, tmp_path):
    net = built(Unrolled)
    x = inputs_for(net, seed=1)
    path = quantized_file(net, QUANTIZERS[way], tmp_path, x)
    other = inputs_for(net, seed=2)  # now and then, it leaves the ranges inside the cell
    assert edgernn.export(path, calibration=other, out=tmp_path / "export")["streams"]
    _, expected = calls_and_outputs(net, other)
    assert checks.distance(float_outputs(tmp_path / "export", other), expected) < 0.03


def test_a_quantized_loop_body_is_followed(tmp_path):
    net = torch.jit.script(built(Loop))
    x = inputs_for(net, seed=1)
    quantize = dynamic(weight_type=QuantType.QUInt8, extra_options={"EnableSubgraph": True})
    path = quantized_file(net, quantize, tmp_path, x)
    assert "MatMulInteger" in onnx.printer.to_text(onnx.load(path))
    assert "MatMulInteger" not in kinds_in(path)
    assert assert_exports_as_file(net, path, x)["streams"]


def test_coarse_scales_are_refused_and_the_expected_outputs_get_past_that(tmp_path):
    net = built(Activated, nn.Tanh())
    x = inputs_for(net, seed=1)
    with_outlier = x.copy()
    with_outlier[0, 0, 0] = 1000
    path = quantized_file(net, QUANTIZERS["qdq"], tmp_path, with_outlier)
    with pytest.raises(InputError, match=r"its scales are too coarse.*Export the float model"):
        edgernn.export(path, calibration=x, out=tmp_path / "export")
    _, expected = calls_and_outputs(net, x)
    report = edgernn.export(path, calibration=x, expected=expected, out=tmp_path / "export")
    assert report["checked_against"] == ["onnxruntime", "expected"]


def with_a_nan_scale(graph, nodes):
    graph.initializer.append(onnx.numpy_helper.from_array(np.array(np.nan, np.float32), "nan"))
    nodes["/head/MatMul_quant"].input[4] = "nan"


def with_another_scale(graph, nodes):
    nodes["/head/MatMul_quant"].input[1] = "x_scale"


def with_an_unknown_operator(graph, nodes):
    nodes["/head/Add_quant"].op_type = "QLinearSub"


def giving_out_integers(graph, nodes):
    integers = nodes["/head/Add_quant"].output[0]
    shape = [1, STEPS, 3]
    graph.output.append(onnx.helper.make_tensor_value_info(integers, onnx.TensorProto.UINT8, shape))


def taking_integers(graph, nodes):
    (integers,) = nodes["x_QuantizeLinear"].output
    graph.node.remove(nodes["x_QuantizeLinear"])
    graph.input[0].name, graph.input[0].type.tensor_type.elem_type = (
        integers,
        onnx.TensorProto.UINT8,
    )


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (with_a_nan_scale, "Layer '/head/MatMul' has a weight that is NaN"),
        (with_another_scale, "'/head/MatMul_quant'.*another scale.*Export the float model"),
        (with_an_unknown_operator, "'/head/Add_quant'.*does not follow.*Export the float model"),
        (giving_out_integers, "'/head/Add_quant'.*gives out.*Export the float model"),
        (taking_integers, "'/front/MatMul_quant'.*from outside.*Export the float model"),
    ],
)
def test_what_is_not_followed_is_refused_by_its_name(edit, message, tmp_path):
    net = built(Activated, nn.ReLU())
    x = inputs_for(net, seed=1)
    path = quantized_file(net, QUANTIZERS["qoperator"], tmp_path, x)
    model = onnx.load(path)
    edit(model.graph, {node.name: node for node in model.graph.node})
    onnx.save(model, path)
    with pytest.raises(InputError, match=message):
        edgernn.export(path, calibration=x, out=tmp_path / "export")
