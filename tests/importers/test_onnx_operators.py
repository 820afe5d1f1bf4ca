"""Each ONNX operator's options, held to onnxruntime at the calibration's length and at others."""

import random

import numpy as np
import pytest
from onnx import TensorProto, numpy_helper
from onnx.reference import ReferenceEvaluator

import edgernn
from edgernn import InputError
from tests.importers import checks
from tests.importers.onnx_graphs import (
    STEPS,
    GraphWriter,
    first_output,
    graph_of,
    in_onnxruntime,
    sequences,
)

FLOAT, INT64, BOOL = TensorProto.FLOAT, TensorProto.INT64, TensorProto.BOOL
END = np.iinfo(np.int64).max
OTHER_LENGTHS = (9, 13, 14, 41)


def on_channels_first(function, folder, **options):
    """`function` takes a writer and (1, channels, steps), and gives that again."""
    g = GraphWriter()
    y = g.Transpose(function(g, g.Transpose("x", perm=[0, 2, 1])), perm=[0, 2, 1])
    return g.save(folder / "m.onnx", [y], **options)


def assert_like_onnxruntime(path, is_open=None):
    """At every length that the reading takes. `is_open` says whether it must take others."""
    graph = graph_of(path)
    assert is_open in (None, not graph.fixed_length)
    others = [] if graph.fixed_length else [n for n in OTHER_LENGTHS if n >= graph.shortest_length]
    for x in map(sequences, [STEPS, *others]):
        checks.assert_equal_to_framework([first_output(graph, x)], [in_onnxruntime(path, x)])
    return graph


def convolved(g, x, taps, **options):
    return g.Conv(x, g.weights(4, 4, taps), g.weights(4), **options)


def transposed(g, x, taps, group=1, **options):
    return g.ConvTranspose(x, g.weights(4, 4 // group, taps), g.weights(4), group=group, **options)


def shape_with(g, steps):
    return g.Concat([1, 4], steps, axis=0)


def through_floats(g, x):
    """As tf2onnx takes a size."""
    shape = g.Cast(g.Shape(x), to=FLOAT)
    return g.Cast(g.Slice(shape, [2], [3]), to=INT64)


def expanded_as_pytorch_does(g, x):
    shape = g.Concat([-1, -1], g.size(x, 2), axis=0)
    ones = g.ConstantOfShape(g.Shape(shape), value=numpy_helper.from_array(np.array([1])))
    wanted = g.Where(g.Equal(shape, g.Mul(ones, -1)), ones, shape)
    return g.Sub(x, g.Expand(g.ReduceMean(x, [2]), wanted))


def group_norm_as_pytorch_has_it(g, x):
    y = g.InstanceNormalization(g.Reshape(x, [0, 2, -1]), np.ones(2), np.zeros(2))
    return g.Mul(g.Reshape(y, g.Shape(x)), g.weights(4, 1))


def resized_by_sizes(g, x):
    return g.Resize(x, "", "", shape_with(g, g.Mul(g.size(x, 2), 3)), mode="linear")


def first_steps_overwritten(g, x):
    """y[:-1] = x[1:], along time."""
    steps = g.Transpose(x, perm=[2, 0, 1])
    numbers = g.Unsqueeze(g.Range(0, g.Sub(g.Gather(g.Shape(x), 2), 1), 1), [1])
    return g.Transpose(g.ScatterND(steps, numbers, g.Slice(steps, [1], [END])), perm=[1, 2, 0])


ANY_LENGTH = {
    "mean": lambda g, x: g.Mean(x, g.Tanh(x), g.weights(4, 1)),
    "same lower": lambda g, x: convolved(g, x, 4, auto_pad="SAME_LOWER"),
    "same lower pool": lambda g, x: g.MaxPool(x, kernel_shape=[2], auto_pad="SAME_LOWER"),
    "strided": lambda g, x: convolved(g, x, 3, strides=[2], pads=[2, 0]),
    "ceil max": lambda g, x: g.MaxPool(x, kernel_shape=[3], strides=[2], ceil_mode=1),
    "transposed valid": lambda g, x: transposed(g, x, 3, strides=[2], auto_pad="VALID"),
    "transposed upper": lambda g, x: transposed(g, x, 5, strides=[2], auto_pad="SAME_UPPER"),
    "transposed lower": lambda g, x: transposed(g, x, 4, 2, strides=[3], auto_pad="SAME_LOWER"),
    "transposed gaps": lambda g, x: transposed(g, x, 2, strides=[3], auto_pad="SAME_UPPER"),
    "transposed dilated": lambda g, x: transposed(g, x, 3, dilations=[2], pads=[1, 4]),
    "transposed pads": lambda g, x: transposed(
        g, x, 3, strides=[2], dilations=[2], pads=[3, 1], output_padding=[1]
    ),
    "instance norm": lambda g, x: g.InstanceNormalization(x, g.weights(4), g.weights(4)),
    "pytorch group norm": group_norm_as_pytorch_has_it,
    "nearest": lambda g, x: g.Resize(x, "", [1.0, 1.0, 2.0]),
    "linear by sizes": resized_by_sizes,
    "running sum": lambda g, x: g.CumSum(x, 2),
    "sum of what follows": lambda g, x: g.CumSum(x, -1, exclusive=1, reverse=1),
    "sum over channels": lambda g, x: g.CumSum(x, 1, exclusive=1),
    "first steps": lambda g, x: g.Slice(x, [0], [30], [2]),
    "last steps": lambda g, x: g.Slice(x, [-30], [END], [2]),
    "every other step": lambda g, x: g.Slice(x, [1], [END], [2], [2]),
    "backwards": lambda g, x: g.Slice(x, [-1], [-END], [2], [-1]),
    "up to a capped size": lambda g, x: g.Slice(x, [0], g.Min(g.size(x, 2), [20]), [2]),
    "up to a clipped size": lambda g, x: g.Slice(x, [0], g.Clip(g.size(x, 2), 1, 20), [2]),
    "all but two": lambda g, x: g.Slice(x, [0], g.Sub(g.size(x, 2), 2), [2]),
    "joined in time": lambda g, x: g.Concat(x, g.Tanh(x), axis=2),
    "padded": lambda g, x: g.Pad(x, [2, 1], "", [2]),
    "split": lambda g, x: g.Concat(*g.Split(x, axis=1, num_outputs=2, results=2)[::-1], axis=1),
    "size through floats": lambda g, x: g.Reshape(x, shape_with(g, through_floats(g, x))),
    "size by a product": lambda g, x: g.Reshape(
        x, shape_with(g, g.Div(g.ReduceProd(g.Shape(x)), 4))
    ),
    "expanded": expanded_as_pytorch_does,
    "tiled": lambda g, x: g.Add(
        x, g.Tile(g.ReduceMax(x, [2]), g.Concat([1, 1], g.size(x, 2), axis=0))
    ),
    "a mask that keeps all": lambda g, x: g.Where(
        g.Cast(g.Not(g.Expand(True, g.Shape(x))), to=BOOL), -np.inf, x
    ),
    "channels gathered": lambda g, x: g.GatherElements(
        x, g.Expand([[2], [0], [0], [1]], g.Shape(x)), axis=1
    ),
    "a channel overwritten": lambda g, x: g.Transpose(
        g.ScatterND(turned := g.Transpose(x, perm=[1, 0, 2]), [[1]], g.Gather(g.Tanh(turned), [2])),
        perm=[1, 0, 2],
    ),
    "zeros like": lambda g, x: g.Max(x, g.ConstantOfShape(g.Shape(x))),
}
ONE_LENGTH = {
    "ceil mean": lambda g, x: g.AveragePool(x, kernel_shape=[3], strides=[3], ceil_mode=1),
    "ceil padded": lambda g, x: g.AveragePool(
        x, kernel_shape=[3], strides=[2], pads=[1, 1], ceil_mode=1, count_include_pad=1
    ),
    "strided same": lambda g, x: convolved(g, x, 3, strides=[2], auto_pad="SAME_LOWER"),
    "output shape": lambda g, x: transposed(g, x, 5, strides=[2], output_shape=[24]),
    "upper output shape": lambda g, x: transposed(
        g, x, 5, strides=[2], output_shape=[24], auto_pad="SAME_UPPER"
    ),
    "longer output shape": lambda g, x: transposed(g, x, 3, strides=[2], output_shape=[26]),
    "resized to a number": lambda g, x: g.Resize(x, "", "", [1, 4, 24]),
    "divided by its length": lambda g, x: g.Div(x, g.Cast(g.size(x, 2), to=FLOAT)),
    "counted": lambda g, x: g.Add(x, g.Sin(g.CumSum(g.Expand(1.0, g.Shape(x)), 2))),
    "gathered": lambda g, x: g.GatherElements(x, np.tile([3, 1, 2], (1, 4, 1)), axis=2),
    "scattered by step numbers": first_steps_overwritten,
    "scattered": lambda g, x: g.ScatterND(x, [[0, 1]], g.Gather(g.Gather(x, 0), [2])),
}


@pytest.mark.parametrize("name", ANY_LENGTH)
def test_a_length_stays_open(name, tmp_path):
    assert_like_onnxruntime(on_channels_first(ANY_LENGTH[name], tmp_path), is_open=True)


@pytest.mark.parametrize("name", ONE_LENGTH)
def test_a_model_that_holds_for_one_length_takes_no_other(name, tmp_path):
    assert_like_onnxruntime(on_channels_first(ONE_LENGTH[name], tmp_path), is_open=False)


@pytest.mark.parametrize("seed", range(40))
def test_a_chain_of_operators_has_the_right_length_and_values(seed, tmp_path):
    names = random.Random(seed).sample(sorted(ANY_LENGTH), 3)

    def chain(g, x):
        for name in names:
            x = ANY_LENGTH[name](g, x)
        return x

    assert_like_onnxruntime(on_channels_first(chain, tmp_path))


def test_the_open_axis_is_time_though_the_data_has_as_many_steps_as_features(tmp_path):
    def model(g, x):
        x = ANY_LENGTH["instance norm"](g, ANY_LENGTH["padded"](g, x))
        steps = g.Transpose(x, perm=[2, 0, 1])
        y = g.GRU(steps, g.weights(1, 9, 4), g.weights(1, 9, 3), hidden_size=3)
        return g.Transpose(g.Squeeze(y, [1]), perm=[1, 2, 0])

    path, x = on_channels_first(model, tmp_path), sequences(4)
    actual = first_output(graph_of(path, steps=4), x)
    checks.assert_equal_to_framework([actual], [in_onnxruntime(path, x)])


TRANSFORMATIONS = ("half_pixel", "half_pixel_symmetric", "asymmetric", "align_corners")
ROUNDINGS = ("round_prefer_floor", "round_prefer_ceil", "floor", "ceil", "linear")


@pytest.mark.parametrize("transformation", TRANSFORMATIONS)
@pytest.mark.parametrize("scale", [2.0, 3.0, 0.5, 1.3])
def test_resize_in_every_mode(transformation, scale, tmp_path):
    for rounding in ROUNDINGS:
        options = {"mode" if rounding == "linear" else "nearest_mode": rounding}
        options["coordinate_transformation_mode"] = transformation
        path = on_channels_first(
            lambda g, x, options=options: g.Resize(x, "", [1.0, 1.0, scale], **options), tmp_path
        )
        assert_like_onnxruntime(path, scale in (2, 3) and transformation != "align_corners")


@pytest.mark.parametrize(("kind", "opset"), [("Upsample", 9), ("Resize", 10)])
@pytest.mark.parametrize("scales", [[1.0, 1.0, 2.0], [1.0, 1.0, 1.5], [1.0, 2.0, 1.0]])
def test_the_older_forms_of_resize(kind, opset, scales, tmp_path):
    path = on_channels_first(lambda g, x: getattr(g, kind)(x, scales), tmp_path, opset=opset)
    assert_like_onnxruntime(path)


@pytest.mark.parametrize("p", [1, 2])
def test_lp_normalization(p, tmp_path):
    path = on_channels_first(lambda g, x: g.LpNormalization(x, p=p), tmp_path)
    assert_like_onnxruntime(path, is_open=False)

    path = on_channels_first(lambda g, x: g.LpNormalization(x, p=p, axis=1), tmp_path)
    graph, x = assert_like_onnxruntime(path, is_open=True), sequences(STEPS)
    x[:, 3] = 0
    checks.assert_equal_to_framework([first_output(graph, x)], [in_onnxruntime(path, x)])
    report = edgernn.export(path, calibration=sequences(STEPS, 100), out=tmp_path / "export")
    assert report["streams"] and report["distance_from_float"] < 0.01


@pytest.mark.parametrize("options", [{}, {"p": 1}, {"p": 2}])
def test_global_lp_pool(options, tmp_path):
    g = GraphWriter()
    y = g.GlobalLpPool(g.Transpose("x", perm=[0, 2, 1]), **options)
    assert_like_onnxruntime(g.save(tmp_path / "m.onnx", [g.Flatten(y)]), is_open=False)


@pytest.mark.parametrize("kind", ["LpNormalization", "GlobalLpPool"])
def test_an_lp_norm_of_another_order_is_refused(kind, tmp_path):
    path = on_channels_first(lambda g, x: getattr(g, kind)(x, p=3), tmp_path)
    with pytest.raises(InputError, match="p=3"):
        graph_of(path)


def test_group_normalization(tmp_path):
    def normalized(g, x):
        return g.GroupNormalization(x, g.weights(4), g.weights(4), num_groups=2)

    assert_like_onnxruntime(on_channels_first(normalized, tmp_path, opset=21), is_open=True)


REDUCTIONS = ("Sum", "Mean", "Max", "Min", "SumSquare", "L1", "L2", "LogSum", "LogSumExp")


@pytest.mark.parametrize("kind", REDUCTIONS)
@pytest.mark.parametrize("axes", [[], [1], [2]])
def test_a_reduction_along_no_axes_still_applies_its_function(kind, axes, tmp_path):
    def reduced(g, x):
        given = g.Sigmoid(x) if kind == "LogSum" else x
        y = getattr(g, f"Reduce{kind}")(given, np.int64(axes), noop_with_empty_axes=1)
        return g.Add(x, y)

    assert_like_onnxruntime(on_channels_first(reduced, tmp_path))


@pytest.mark.parametrize("kind", ["ArgMax", "ArgMin"])
def test_the_place_of_the_largest_is_an_output(kind, tmp_path):
    g = GraphWriter()
    y = getattr(g, kind)(g.MatMul("x", g.weights(4, 5)), axis=2, keepdims=0)
    path = g.save(tmp_path / "m.onnx", [y])
    edgernn.export(path, calibration=sequences(STEPS, 50), out=tmp_path / "export")
    x = sequences(30)
    actual = checks.outputs_of(tmp_path / "export", x, engine="float")
    checks.assert_equal_to_framework(actual, [in_onnxruntime(path, x)])


GATES = {"RNN": 1, "GRU": 3, "LSTM": 4}


def cell_file(folder, kind, direction="forward", layout=0, steps="steps", lengths="", **options):
    """Its output is (1, steps, directions * 3)."""
    g, sides, rows = GraphWriter(), 2 if direction == "bidirectional" else 1, 3 * GATES[kind]
    x = "x" if layout else g.Transpose("x", perm=[1, 0, 2])
    weights = g.weights(sides, rows, 4), g.weights(sides, rows, 3), g.weights(sides, 2 * rows)
    initial = g.weights(1, sides, 3) if layout else g.weights(sides, 1, 3)
    options |= {"hidden_size": 3, "direction": direction, "layout": layout}
    y = getattr(g, kind)(x, *weights, lengths(g) if lengths else "", initial, **options)
    y = y if layout else g.Transpose(y, perm=[2, 0, 1, 3])
    return g.save(folder / "m.onnx", [g.Reshape(y, [0, 0, -1])], steps=steps)


@pytest.mark.parametrize("kind", GATES)
@pytest.mark.parametrize("direction", ["forward", "bidirectional"])
def test_a_cell_with_its_batch_first(kind, direction, tmp_path):
    """onnxruntime lacks layout=1, so it judges the same cell with layout=0."""
    x = sequences(STEPS)
    expected = in_onnxruntime(cell_file(tmp_path, kind, direction), x)
    path = cell_file(tmp_path, kind, direction, layout=1)
    checks.assert_equal_to_framework([first_output(graph_of(path), x)], [expected])
    report = edgernn.export(path, calibration=sequences(STEPS, 20), out=tmp_path / "export")
    assert report["checked_against"] == ["onnxruntime"]


def test_the_final_state_of_a_cell_with_its_batch_first(tmp_path):
    g, x = GraphWriter(), sequences(STEPS)
    weights = g.weights(1, 9, 4), g.weights(1, 9, 3)
    path = g.save(tmp_path / "m.onnx", g.GRU("x", *weights, hidden_size=3, layout=1, results=2)[1:])
    (expected,) = ReferenceEvaluator(str(path)).run(None, {"x": x})
    actual = first_output(graph_of(path), x)
    np.testing.assert_allclose(actual.reshape(expected.shape), expected, atol=1e-4)


@pytest.mark.parametrize(
    ("kind", "options"),
    [
        ("LSTM", {"input_forget": 1}),
        ("LSTM", {"input_forget": 1, "activations": ["hardsigmoid", "tanh", "TANH"]}),
        ("GRU", {"activations": ["sigmoid", "relu"]}),
        ("LSTM", {"clip": 50.0}),
        ("GRU", {"lengths": lambda g: g.Cast(g.size("x", 1), to=TensorProto.INT32)}),
    ],
)
def test_the_options_of_a_cell(kind, options, tmp_path):
    assert_like_onnxruntime(cell_file(tmp_path, kind, **options), is_open=True)


def test_a_plain_rnn_with_its_activation_in_lower_case_is_checked(tmp_path):
    path = cell_file(tmp_path, "RNN", activations=["sigmoid"])
    report = edgernn.export(path, calibration=sequences(STEPS, 20), out=tmp_path / "export")
    assert report["checked_against"] == ["onnxruntime"]


@pytest.mark.parametrize(
    ("kind", "options"),
    [
        ("RNN", {}),
        ("GRU", {"direction": "reverse"}),
        ("GRU", {"linear_before_reset": 1}),
        ("LSTM", {"direction": "bidirectional"}),
    ],
)
def test_a_clip_that_changes_the_gates(kind, options, tmp_path):
    path = cell_file(tmp_path, kind, clip=0.7, **options)
    assert_like_onnxruntime(path, is_open=True)
    x = sequences(STEPS, 20)
    edgernn.export(path, calibration=x, out=tmp_path / "export")
    checks.assert_close(tmp_path / "export", x, [in_onnxruntime(path, x)])


def test_constant_lengths_must_be_the_whole_length(tmp_path):
    path = cell_file(tmp_path, "GRU", lengths=lambda g: np.int32([STEPS]))
    assert_like_onnxruntime(path, is_open=False)
    with pytest.raises(InputError, match=r"gets 20 steps, but the sequence lengths \[12\]"):
        graph_of(path, steps=20)


def rnn_step(g, x, h):
    return g.Tanh(g.Add(g.MatMul(x, g.weights(4, 3)), g.MatMul(h, g.weights(3, 3))))


def loop_file(folder, count, goes_on, changed=lambda g, h: h):
    """A plain RNN. `goes_on` makes the condition for the next turn."""
    inner, g = GraphWriter("inner_"), GraphWriter()
    h = changed(inner, rnn_step(inner, inner.Gather("x", "turn", axis=1), "h"))
    made = [goes_on(inner), inner.Identity(h), inner.Identity(h)]
    body = inner.body(
        [("turn", INT64, []), ("condition", BOOL, []), ("h", FLOAT, [1, 3])],
        [(made[0], BOOL, []), (made[1], FLOAT, [1, 3]), (made[2], FLOAT, [1, 3])],
    )
    _, y = g.Loop(count(g), True, np.zeros((1, 3)), body=body, results=2)
    return g.save(folder / "m.onnx", [g.Transpose(y, perm=[1, 0, 2])])


def length_of(g):
    return g.Gather(g.Shape("x"), 1)


def always(g):
    return g.Identity("condition")


def until_the_end(g):
    return g.Less(g.Add("turn", 1), length_of(g))


def only_at_first(g, h):
    return g.Where(g.Less("turn", 20), h, "h")


@pytest.mark.parametrize(
    ("arguments", "is_open"),
    [
        ((length_of, always), True),
        ((lambda g: END, until_the_end), True),
        ((lambda g: STEPS, always), False),
        ((lambda g: 20, until_the_end), False),
        ((length_of, always, only_at_first), False),
    ],
)
def test_a_loop_is_open_only_if_it_treats_every_length_alike(arguments, is_open, tmp_path):
    assert_like_onnxruntime(loop_file(tmp_path, *arguments), is_open)


@pytest.mark.parametrize(("reads", "writes"), [(0, 0), (0, 1), (1, 0), (1, 1)])
def test_a_scan_in_either_direction(reads, writes, tmp_path):
    inner, g = GraphWriter("inner_"), GraphWriter()
    h = rnn_step(inner, "frame", "h")
    body = inner.body(
        [("h", FLOAT, [1, 3]), ("frame", FLOAT, [1, 4])],
        [(h, FLOAT, [1, 3]), (inner.Identity(h), FLOAT, [1, 3])],
    )
    options = {"scan_input_directions": [reads], "scan_output_directions": [writes]}
    options |= {"scan_input_axes": [1], "scan_output_axes": [1], "num_scan_inputs": 1}
    _, y = g.Scan(np.zeros((1, 3)), "x", body=body, results=2, **options)
    assert_like_onnxruntime(g.save(tmp_path / "m.onnx", [y]), is_open=True)


@pytest.mark.parametrize(
    ("function", "cause"),
    [
        (lambda g, x: g.Resize(x, "", [1.0, 1.0, 2.0], mode="cubic"), "has mode=cubic"),
        (lambda g, x: g.Where(g.Equal(x, 0.0), 1.0, x), r"\(Equal\) gets the model's data"),
        (lambda g, x: g.Pow(g.Sigmoid(x), x), r"\(Pow\) computes its input 2 from an input"),
        (
            lambda g, x: g.Cast(g.MaxPool(x, kernel_shape=[2], results=2)[1], to=FLOAT),
            "the indices of a MaxPool",
        ),
    ],
)
def test_a_refusal_names_its_cause(function, cause, tmp_path):
    with pytest.raises(InputError, match=cause):
        graph_of(on_channels_first(function, tmp_path))
