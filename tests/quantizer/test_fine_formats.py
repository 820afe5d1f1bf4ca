"""Models that one format for each value cannot hold, through the whole search."""

import numpy as np
import pytest

from edgernn.graph import floating
from edgernn.graph.cells.gru import FloatGru
from edgernn.graph.structure import part
from edgernn.quantizer import search
from edgernn.quantizer.distance import distance
from tests.quantizer.graphs import Sketch, assert_engines_agree, both_outputs, quantized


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
def test_layer_normalization_holds_where_one_element_dominates(width, monkeypatch, tmp_path):
    """As a pure tone does in a filter bank. Calibration has it only in a mild form."""
    monkeypatch.setattr(search, "FINE_ABOVE", 0)
    monkeypatch.setattr(search, "FINE_SHARE", np.inf)
    sketch = Sketch(width)
    normal = sketch.add(floating.Standardize, "norm", width, [sketch.x], 1e-3)
    head = noise(4, width) / 16, np.zeros(4)
    graph = sketch.graph(sketch.add(floating.Dense, "head", 4, [normal], *head))
    seen, tone = noise(4, 50, width, seed=1), noise(1, 50, width, seed=2) / 20
    seen[..., 0] *= 4
    tone[..., 0] = np.linspace(2, 12, 50)
    model = quantized(graph, seen).model
    assert distance(*both_outputs(graph, model, tone)) < 0.02
    assert_engines_agree(model, tone, tmp_path)
