"""An alarm's predictor and threshold suit the normal running that it is given."""

import numpy as np
import pytest

from edgernn import InputError
from edgernn.tasks.anomaly.settings import AnomalySettings
from edgernn.tasks.anomaly.trainer import AlarmTrainer

ROWS = 4000


def trained_on(values, folder, lags=None):
    np.savetxt(folder / "normal.csv", values, "%.4f", header="flow", comments="")
    settings = AnomalySettings(anomaly=True, lags=lags)
    return AlarmTrainer(folder / "normal.csv", settings).train(settings)


def lags_of(trained):
    return trained.model.get_layer("departure").kernel_size[0] - 1


def test_plain_noise_gets_the_fewest_lags_and_the_least_threshold(tmp_path):
    trained = trained_on(np.random.default_rng(0).normal(size=ROWS), tmp_path)
    assert (lags_of(trained), trained.notes.normal.threshold) == (4, 5.5)


def test_the_lags_can_be_those_of_firmware_that_has_shipped(tmp_path):
    values = np.random.default_rng(0).normal(size=ROWS)
    assert lags_of(trained_on(values, tmp_path, lags=16)) == 16
    with pytest.raises(InputError, match="--lags 32 needs longer recordings"):
        trained_on(values[:120], tmp_path, lags=32)


def test_a_long_cycle_gets_lags_enough_to_show_a_small_departure(tmp_path):
    rng = np.random.default_rng(0)
    values = np.resize(rng.normal(size=14), ROWS) + rng.normal(0, 0.03, ROWS)
    trained = trained_on(values, tmp_path)
    assert lags_of(trained) >= 16
    values[199] += 0.5  # half of the cycle's own deviation
    departures = trained.model.predict_on_batch(values[None, :200, None]).ravel()
    assert departures[-1] > 8 and np.abs(departures[:-1]).max() < 4


def test_normal_running_that_has_surges_raises_the_threshold(tmp_path):
    values = np.random.default_rng(0).normal(size=ROWS)
    values[1000:1040] *= 12
    assert trained_on(values, tmp_path).notes.normal.threshold > 7
