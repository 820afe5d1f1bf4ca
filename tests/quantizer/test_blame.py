"""The search for the layer that loses most, in a model of many layers."""

import numpy as np
import pytest

from edgernn.graph import floating
from edgernn.quantizer import blame
from edgernn.quantizer.calibrated import Calibrated
from edgernn.quantizer.precision import FormatChoice
from tests.quantizer.graphs import Sketch, data_of

LAYERS, WIDTH = 70, 4


def chain(faulty=None):
    """Each layer turns its input, so an error keeps its size. That at `faulty` is a tenth off."""
    rng, sketch = np.random.default_rng(0), Sketch(WIDTH)
    y = sketch.x
    for index in range(LAYERS):
        turn = np.linalg.qr(rng.normal(size=(WIDTH, WIDTH)))[0]
        turn *= 1.1 if index == faulty else 1
        y = sketch.add(floating.Dense, f"layer{index}", WIDTH, [y], turn, np.zeros(WIDTH))
    return sketch.graph(y)


@pytest.mark.parametrize("faulty", [0, 34, 35, LAYERS - 1])
def test_the_worst_of_many_layers_is_found_in_few_runs(faulty, monkeypatch):
    x = np.random.default_rng(1).normal(size=(32, 1, WIDTH))
    data = data_of({"x": x})
    model, runs = Calibrated(chain(faulty), data, "int16", 0).model(FormatChoice({})), []
    run_chain = blame.run_chain
    monkeypatch.setattr(blame, "run_chain", lambda *given: runs.append(1) or run_chain(*given))
    assert blame.worst_layer(chain(), model, {"x": x}) == f"layer{faulty}"
    assert len(runs) < LAYERS / 4
