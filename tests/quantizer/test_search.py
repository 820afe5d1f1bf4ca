"""The search for the cheapest precisions, in a model of many layers."""

from dataclasses import replace

import numpy as np

from edgernn.graph import floating
from edgernn.quantizer import search, trials
from edgernn.quantizer.calibrated import Calibrated
from tests.quantizer.graphs import Sketch, quantized

LAYERS, WIDTH = 64, 4


def test_a_deep_model_lowers_its_precisions_in_few_trials(monkeypatch):
    rng, sketch = np.random.default_rng(0), Sketch(WIDTH)
    y = sketch.x
    for index in range(LAYERS):
        turn = np.linalg.qr(rng.normal(size=(WIDTH, WIDTH)))[0]
        y = sketch.add(floating.Dense, f"layer{index}", WIDTH, [y], turn, np.zeros(WIDTH))
    model, choices = Calibrated.model, []
    monkeypatch.setattr(Calibrated, "model", lambda *given: choices.append(1) or model(*given))
    found = quantized(sketch.graph(y), rng.normal(size=(32, 1, WIDTH)))
    assert 0 < len(found.refined_layers) < LAYERS
    assert len(choices) <= 2 * search.MOST_GROUPS + 8


def test_a_long_stream_is_tried_in_stretches_and_then_measured_whole(monkeypatch):
    monkeypatch.setattr(trials, "TRIAL_WORK", 600 * 2 * WIDTH)
    sketch, runs = Sketch(WIDTH), []
    y = sketch.add(floating.Dense, "layer", WIDTH, [sketch.x], np.eye(WIDTH), np.zeros(WIDTH))
    graph, run = replace(sketch.graph(y), stateful=True), search.reference_outputs
    monkeypatch.setattr(
        search, "reference_outputs", lambda m, x: runs.append(x["x"].shape[:2]) or run(m, x)
    )
    quantized(graph, np.random.default_rng(0).normal(size=(1, 2048, 1, WIDTH)))
    assert runs == [(4, 128), (1, 2048)]


def test_only_the_start_of_a_long_stream_is_traced():
    graph = Sketch(WIDTH).graph(Sketch(WIDTH).x)
    traced = trials.part_to_trace(graph, {"x": np.zeros((1, 100_000, WIDTH))})
    assert traced["x"].shape == (1, trials.TRACED_STEPS, WIDTH)
