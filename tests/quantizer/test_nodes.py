"""Float nodes that become several integer nodes, or whose format hangs on others'."""

import numpy as np
import pytest

from edgernn.graph import floating
from edgernn.graph.curves import CURVES
from edgernn.graph.structure import Delay, join, part, whole
from edgernn.quantizer.distance import distance
from tests.quantizer.graphs import Sketch, assert_engines_agree, both_outputs, quantized


def noise(*shape, seed=0):
    return np.random.default_rng(seed).normal(size=shape)


def curve_graph(function, parameter=1):
    sketch = Sketch(11)
    return sketch.graph(sketch.add(floating.Curve, "curve", 11, [sketch.x], function, parameter))


@pytest.mark.parametrize("spread", [0.05, 1, 4])
@pytest.mark.parametrize(
    ("function", "parameter"),
    [*((name, 1) for name in CURVES), ("power", 2), ("power", 0.5), ("power", -1)],
)
def test_a_curve_is_close_at_any_scale(function, parameter, spread):
    x, graph = spread * noise(4, 60, 11).clip(-3, 3), curve_graph(function, parameter)
    x = np.abs(x) + spread / 10 if function == "log" or parameter < 1 else x
    assert distance(*both_outputs(graph, quantized(graph, x[:3]).model, x[3:])) < 0.005


@pytest.mark.parametrize(("function", "parameter", "decades"), [("log", 1, 3), ("power", 0.3, 3.5)])
def test_a_curve_that_is_steep_at_zero_is_close_there(function, parameter, decades, tmp_path):
    x = 10 ** np.random.default_rng(0).uniform(-decades, 0, (4, 60, 11))
    graph = curve_graph(function, parameter)
    model = quantized(graph, x[:3]).model
    assert distance(*both_outputs(graph, model, x[3:])) < 0.009
    assert_engines_agree(model, x[3:], tmp_path)


@pytest.mark.parametrize("function", ["softplus", "exp"])
def test_a_curve_levels_off_beyond_its_table(function, tmp_path):
    """It gets the sum of two features, which in calibration all but cancel."""
    sketch = Sketch(2)
    total = sketch.add(floating.Dense, "sum", 1, [sketch.x], np.ones((1, 2)), np.zeros(1))
    graph = sketch.graph(sketch.add(floating.Curve, "curve", 1, [total], function))
    opposed = 3 * noise(3, 60, 1) * [1, -1] + noise(3, 60, 2, seed=1).clip(-1, 1) / 2
    model = quantized(graph, opposed).model
    x = np.linspace(0, 4, 400).repeat(2).reshape(1, -1, 2)
    actual = both_outputs(graph, model, x)[0].ravel()
    assert (np.maximum.accumulate(actual) - actual).max() < 0.002 * actual.max()
    assert actual[120] == actual[-1] > actual[90]
    assert_engines_agree(model, x, tmp_path)


def test_a_magnitude_is_within_half_a_percent_at_every_angle(tmp_path):
    sketch = Sketch(18)
    parts = [part(sketch.x, start, 9) for start in (0, 9)]
    graph = sketch.graph(sketch.add(floating.Magnitude, "magnitude", 9, parts))
    angles = np.linspace(0, 2 * np.pi, 900).reshape(1, -1, 9)
    x = 3 * np.concatenate([np.cos(angles), np.sin(angles)], axis=2)
    model = quantized(graph, x).model
    np.testing.assert_allclose(both_outputs(graph, model, x)[0], 3, rtol=0.005)
    assert_engines_agree(model, x, tmp_path)


@pytest.mark.parametrize("operation", ["minimum", "maximum", "add", "multiply"])
@pytest.mark.parametrize("value", [0, 0.3, -1e4, 1e4])
def test_a_constant_may_lie_anywhere_beside_its_operand(operation, value):
    sketch = Sketch(5)
    fixed = sketch.add(floating.Constant, "fixed", 1, [sketch.x], np.array([value]), True)
    graph = sketch.graph(sketch.add(floating.Elementwise, "y", 5, [sketch.x, fixed], operation))
    x = 0.2 + noise(3, 30, 5)
    actual, expected = both_outputs(graph, quantized(graph, x).model, x)
    np.testing.assert_allclose(actual, expected, atol=1e-3 * np.abs(expected).max())


def test_a_state_of_unlike_values_keeps_the_precision_of_each_and_starts_at_zero(tmp_path):
    """It holds the input, which has an offset, and later values a million times apart."""
    sketch, own = Sketch(2), whole("state", 12)
    newest = join([whole("large", 2), sketch.x, whole("small", 2)])
    sketch.add(Delay, "state", 12, [newest + part(own, 2, 4) + part(own, 0, 2)])
    sketch.add(Delay, "idle", 2, [part(whole("idle", 2), 1, 1) + part(whole("idle", 2), 0, 1)])
    gains = {"large": 1e3, "small": 1e-3}
    for name, gain in gains.items():
        sketch.add(floating.Affine, name, 2, [sketch.x], np.full(2, gain), np.zeros(2))
    back = np.repeat([1e-3, 1, 1e3, 1, 1e3, 1e-3], 2)
    pieces = [
        sketch.add(floating.Affine, f"y{i}", 2, [part(own, i, 2)], back[i : i + 2], np.zeros(2))
        for i in range(0, 12, 2)
    ]
    graph, x = sketch.graph(join([*pieces, whole("idle", 2)])), 5 + noise(3, 20, 2)
    model = quantized(graph, x).model
    np.testing.assert_allclose(*both_outputs(graph, model, x), atol=0.01)
    assert_engines_agree(model, x, tmp_path)
