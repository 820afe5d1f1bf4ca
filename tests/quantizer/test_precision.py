"""Models that one format for each value cannot hold, through the whole search."""

import numpy as np
import pytest

from edgernn.graph import floating
from edgernn.graph.cells.gru import FloatGru
from edgernn.graph.structure import part, split
from edgernn.quantizer import calibration
from edgernn.quantizer.calibrated import Calibrated
from edgernn.quantizer.distance import distance
from edgernn.quantizer.precision import FormatChoice, Precision
from tests.quantizer.graphs import Sketch, assert_engines_agree, both_outputs, data_of, quantized


def noise(*shape, seed=0):
    return np.random.default_rng(seed).normal(size=shape)


def test_faint_bins_of_a_spectrum_keep_their_bits_on_input_quieter_than_calibration():
    """Its rows are a hundredfold apart, and the next layer weighs the faint ones up again."""
    sketch, levels = Sketch(16), np.geomspace(1, 0.01, 24)
    weights = noise(48, 16) * np.tile(levels, 2)[:, None]
    parts = sketch.add(floating.Dense, "parts", 48, [sketch.x], weights, np.zeros(48))
    bins = sketch.add(floating.Magnitude, "bins", 24, [part(parts, 0, 24), part(parts, 24, 24)])
    head = noise(4, 24, seed=1) / levels / 10, np.zeros(4), "tanh"
    graph = sketch.graph(sketch.add(floating.Dense, "head", 4, [bins], *head))
    model = quantized(graph, noise(8, 50, 16, seed=2) / 2).model
    assert distance(*both_outputs(graph, model, noise(4, 50, 16, seed=3) / 20)) < 0.02


def runaway_gru():
    """A linear GRU whose state grows, and holds the output at 0, while its first input is on."""
    sketch, units = Sketch(4), 8
    weights, recurrent = noise(3, units, 4) / 2, noise(3, units, units, seed=1) / 10
    weights[:, :, 0] = np.c_[[-8, 16, 5]]
    recurrent[:2] /= 1000
    recurrent[2] = np.abs(recurrent[2]) / 4 + 0.95 * np.eye(units)
    bias = np.c_[[0, -1, 0]] * np.ones(units)
    cell = weights, recurrent, bias, 0 * bias, "linear", "sigmoid", False
    h = sketch.add(FloatGru, "memory", units, [sketch.x, (), (), ()], *cell)
    head = -np.abs(noise(1, units, seed=2)), np.zeros(1), "sigmoid"
    return sketch.graph(sketch.add(floating.Dense, "head", 1, [h], *head))


def test_a_state_that_runs_away_on_a_few_inputs_costs_the_rest_little():
    graph, x = runaway_gru(), noise(64, 30, 4, seed=3)
    x[:, :, 0] = np.arange(64)[:, None] % 32 == 0
    result = quantized(graph, x[:32])
    assert result.choice.narrowing > 1
    assert distance(*both_outputs(graph, result.model, x[32:])) < 0.02


@pytest.mark.parametrize("width", [6, 256])
def test_layer_normalization_holds_where_one_element_dominates(width, tmp_path):
    """As a pure tone does in a filter bank. Calibration has it only in a mild form."""
    sketch = Sketch(width)
    normal = sketch.add(floating.Standardize, "norm", width, [sketch.x], 1e-3)
    head = noise(4, width) / 16, np.zeros(4)
    graph = sketch.graph(sketch.add(floating.Dense, "head", 4, [normal], *head))
    seen, tone = noise(4, 50, width, seed=1), noise(1, 50, width, seed=2) / 20
    seen[..., 0] *= 4
    tone[..., 0] = np.linspace(2, 12, 50)
    model = model_at(graph, seen, Precision.SCALED)
    assert distance(*both_outputs(graph, model, tone)) < 0.02
    assert_engines_agree(model, tone, tmp_path)


def model_at(graph, x, precision):
    data = {"x": x.astype(np.float32)}
    choice = FormatChoice({node.layer: precision for node in graph.nodes})
    return Calibrated(graph, data_of(data), "int16", 0).model(choice)


def test_a_second_matrix_holds_what_rounding_took_from_a_grus_recurrent_weights():
    """One large weight leaves the others in its row few levels."""
    sketch, units = Sketch(4), 16
    recurrent = noise(3, units, units, seed=1) / 5
    recurrent[2, :, 0] = 30
    weights, bias = noise(3, units, 4) / 2, np.zeros((3, units))
    weights[2, 0] = recurrent[2, 0] = 0  # so the unit that those weights read stays at 0
    cell = weights, recurrent, bias, bias, "tanh", "sigmoid", True
    graph = sketch.graph(sketch.add(FloatGru, "memory", units, [sketch.x, (), (), ()], *cell))
    model = model_at(graph, noise(16, 30, 4, seed=2), Precision.RESIDUAL)
    assert distance(*both_outputs(graph, model, noise(8, 30, 4, seed=3))) < 0.005


def test_with_a_wide_range_rounding_serves_quiet_frames_as_well_as_loud_ones(monkeypatch):
    """Each kind of frame moves in a few directions of its own, where rounding errors can cancel."""
    monkeypatch.setattr(calibration, "LARGE_STATE", -1)
    sketch, directions = Sketch(48), noise(2, 4, 48)
    head = noise(16, 48, seed=1), np.zeros(16)
    graph = sketch.graph(sketch.add(floating.Dense, "head", 16, [sketch.x], *head))
    loud, quiet = (
        noise(2, 20, 100, 4, seed=2) @ directions[:, None] * np.c_[[1, 0.1]][..., None, None]
    )
    model = model_at(graph, np.concatenate([loud, quiet]), Precision.SCALED)
    assert distance(*both_outputs(graph, model, quiet)) < 0.0037  # 0.0044 if all frames count alike


def test_a_mask_that_is_faint_in_some_bins_keeps_their_bits():
    """The bins are alike in size and the mask is not, so one shift cannot suit every product."""
    sketch, levels = Sketch(8), np.geomspace(1, 1 / 60, 8)
    gate = noise(8, 8) / 4, np.log(levels / 2), "sigmoid"
    mask = sketch.add(floating.Dense, "mask", 8, [sketch.x], *gate)
    bins = sketch.add(floating.Dense, "bins", 8, [sketch.x], np.eye(8), np.zeros(8))
    masked = sketch.add(floating.Elementwise, "masked", 8, [bins, mask], "multiply")
    head = np.diag(1 / levels) / 4, np.zeros(8), "tanh"
    graph = sketch.graph(sketch.add(floating.Dense, "head", 8, [masked], *head))
    model = model_at(graph, noise(8, 50, 8, seed=1), Precision.SCALED)
    assert distance(*both_outputs(graph, model, noise(4, 50, 8, seed=2) / 4)) < 0.016


def test_room_for_a_tone_is_not_handed_on_through_squares():
    sketch = Sketch(400)
    normal = sketch.add(floating.Standardize, "norm", 400, [sketch.x], 1e-3)
    near = sketch.add(floating.Dense, "near", 8, [part(normal, 0, 8)], np.eye(8), np.zeros(8))
    square = sketch.add(floating.Elementwise, "square", 8, [near, near], "multiply")
    graph = sketch.graph(sketch.add(floating.Elementwise, "y", 8, [square, square], "multiply"))
    model = model_at(graph, noise(8, 50, 400), Precision.BALANCED)
    assert distance(*both_outputs(graph, model, noise(4, 50, 400, seed=1) / 2)) < 0.025


def test_a_leaky_relu_hands_on_the_scales_of_its_rows():
    sketch, levels = Sketch(8), np.geomspace(1, 1 / 60, 8)
    rows = sketch.add(
        floating.Dense, "rows", 8, [sketch.x], noise(8, 8) * levels[:, None], 0 * levels
    )
    bent = sketch.add(floating.LeakyRelu, "bent", 8, [rows], np.full(8, 0.1))
    head = noise(4, 8, seed=1) / levels / 10, np.zeros(4), "tanh"
    graph = sketch.graph(sketch.add(floating.Dense, "head", 4, [bent], *head))
    model = model_at(graph, noise(8, 50, 8, seed=2), Precision.SCALED)
    assert np.ptp(np.log2(model.scales["bent"])) > 4
    assert distance(*both_outputs(graph, model, noise(4, 50, 8, seed=3))) < 0.01


def test_a_mean_by_weights_has_no_error_of_gain():
    sketch, x = Sketch(33), np.abs(noise(4, 50, 1)) * np.ones(33)
    taps, mean = split(sketch.x, 1), (np.full((33, 1), 1 / 33), np.zeros(1))
    graph = sketch.graph(sketch.add(floating.Depthwise, "mean", 1, taps, *mean))
    actual, expected = both_outputs(graph, model_at(graph, x, Precision.BALANCED), x)
    assert actual.sum() == pytest.approx(expected.sum(), rel=5e-4)


def test_a_spiky_feature_has_room_for_a_higher_spike():
    sketch, x = Sketch(2), noise(10, 100, 2) * [100, 1]
    x[0, 0, 1] = 30
    graph = sketch.graph(sketch.add(floating.Activate, "y", 2, [sketch.x], "relu"))
    encoding = model_at(graph, x, Precision.BALANCED).encodings["x"]
    assert encoding.high * encoding.scale[1] > 4 * 30
