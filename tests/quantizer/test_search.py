"""The search for the cheapest refinements, in a model of many layers."""

import numpy as np

from edgernn.graph import floating
from edgernn.quantizer import search
from edgernn.quantizer.calibrated import Calibrated
from tests.quantizer.graphs import Sketch, quantized

LAYERS, WIDTH = 64, 4


def test_a_deep_model_gives_refinements_back_in_few_trials(monkeypatch):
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
