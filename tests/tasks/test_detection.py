"""The front end against its float twin, and the rules of the detector."""

import numpy as np
import pytest

from edgernn.signal.detector import fire
from edgernn.signal.front_end import features
from edgernn.tasks.keywords.scenes import band_energies
from edgernn.tasks.keywords.trials import Trial


@pytest.mark.parametrize("level", [30, 1000, 20_000])
def test_the_float_twin_is_close_and_an_offset_changes_nothing(level):
    rng = np.random.default_rng(0)
    sound = np.sin(np.cumsum(np.linspace(0.05, 2, 8000))) + rng.normal(0, 0.1, 8000)
    samples = (level * sound).astype(np.int16)
    twin = np.log2(1 + band_energies(samples.astype(np.float32)))
    np.testing.assert_allclose(features(samples), twin, atol=0.05)
    np.testing.assert_equal(features(samples + 3000), features(samples))


def test_the_best_label_over_its_own_threshold_fires_and_then_nothing_for_a_while():
    scores = np.zeros((12, 3))
    scores[1] = 0.5, 0.8, 0.9  # the last label has no threshold
    scores[[2, 4, 5], 0] = 0.6
    scores[10, 1] = 0.69
    assert fire(scores, np.array([0.5, 0.7, np.inf]), refractory=3) == [(1, 1), (5, 0)]


def test_misses_and_false_accepts_are_counted():
    trial = Trial(np.zeros((1000, 1)), clips=np.array([[100, 150], [400, 450], [700, 750]]))
    scores = np.zeros((1000, 1))
    scores[[10, 110, 160, 460, 900]] = 1  # early, right, the same clip again, right, late
    assert trial.errors(scores, np.array([0.5]), 0) == (1, 3)
