"""What an alarm learns suits the normal running that it is given."""

import numpy as np
import pandas as pd
import pytest

from edgernn import InputError
from edgernn.tasks.anomaly import limits, modes, vibration
from edgernn.tasks.anomaly.compiling import holds_for
from edgernn.tasks.anomaly.fitting import LinearFit
from edgernn.tasks.anomaly.normal import THRESHOLD, normal_running
from edgernn.tasks.anomaly.recordings import read_normal_running
from edgernn.tasks.anomaly.settings import AnomalySettings
from edgernn.tasks.anomaly.trainer import AlarmTrainer
from tests.tasks.machines import hum, wandering

ROWS = 4000
TIME = np.arange(ROWS)


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def fit_of(*columns, lags=None):
    return LinearFit.of_columns([np.column_stack(columns)], lags)


def partners_of(fit):
    reads = fit.kernel[..., 1::2].any(axis=0).T & ~np.eye(fit.kernel.shape[1], dtype=bool)
    return [np.flatnonzero(row).tolist() for row in reads]


def test_plain_noise_gets_the_fewest_lags_unless_firmware_has_shipped_with_more(rng):
    noise = rng.normal(size=ROWS)
    assert (fit_of(noise).predictor.lags, fit_of(noise, lags=16).predictor.lags) == (4, 16)
    with pytest.raises(InputError, match="--lags 32 needs longer recordings"):
        fit_of(noise[:120], lags=32)


def test_a_long_cycle_gets_lags_enough_to_show_a_small_departure(rng):
    fit = fit_of(np.resize(rng.normal(size=14), ROWS) + rng.normal(0, 0.03, ROWS))
    signal = fit.signals[0][:200].copy()
    signal[-1] += 0.5  # half of the cycle's own deviation
    departures = fit.predictor.departures([signal]).ravel() / fit.sizes
    assert departures[-1] > 8 and np.abs(departures[:-1]).max() < 4


def test_surges_make_only_their_own_signal_less_sensitive(rng):
    departures = rng.normal(size=(ROWS, 2))
    departures[1000:1040, 0] *= 12
    normal = normal_running(departures / departures.std(axis=0), *np.zeros((2, 2)), 3)
    (surging, plain), noise = normal.size_deviations, 2 * 0.6 / np.sqrt(15)
    assert surging > 4 * noise and plain == pytest.approx(noise, rel=0.1)


@pytest.mark.parametrize("signals", [128, 1024, 8000])
def test_normal_scores_often_fall_low_enough_to_end_an_event(signals, rng):
    highest = np.abs(rng.normal(size=(100, signals))).max(axis=1)
    assert np.mean(highest < THRESHOLD * holds_for(signals) / 8) > 0.3


def test_partners_are_the_columns_that_explain_a_column_even_with_a_delay(rng):
    a, b, other = (wandering(rng, ROWS, 0.9) for _ in range(3))
    total = a + np.roll(b, 2) + rng.normal(0, 0.1, ROWS)
    partners = partners_of(fit_of(a, b, other, total))
    assert partners[3] == [0, 1] and partners[2] == [] and all(2 not in p for p in partners)


def test_things_that_only_warm_up_together_or_wander_are_not_related(rng):
    warming = [40 * (1 - np.exp(-TIME[:600] / slowness)) for slowness in (300, 400, 2000)]
    walks = np.cumsum(rng.normal(size=(3, 600)), axis=1)
    fit = fit_of(*(np.array(warming) + rng.normal(0, 0.3, (3, 600))), *walks)
    assert partners_of(fit) == [[]] * 6 and fit.predictor.drifts.all()


def test_a_walk_that_happens_to_come_back_still_counts_as_drifting(rng):
    there_and_back = np.abs(TIME[:800] % 200 - 100) + np.cumsum(rng.normal(size=800))
    assert fit_of(there_and_back).predictor.drifts.all()


def test_limits_are_close_once_a_machine_has_finished_warming_up(rng):
    rows = np.column_stack([60 - 40 * np.exp(-TIME / slowness) for slowness in (400, 4000)])
    settled, warming = limits.slow_sensors(
        rows + rng.normal(0, 0.05, rows.shape), np.ones(2, bool), np.ones(2)
    )
    assert 70 < settled.high < 90 and warming.high > 100


def test_a_sensor_is_frozen_only_after_far_longer_than_it_ever_rested(rng):
    columns = [
        (rng.normal(size=ROWS), 16),
        (rng.normal(size=ROWS)[TIME // 50], 300),  # read every 50 rows
        (TIME // 200 % 2, 0),  # a switch
        (np.rint(20 + TIME / 300 + rng.normal(0, 0.3, ROWS)), 0),  # whole degrees, warming up
        (np.full(ROWS, 7), 0),
        (np.resize([0, 50, 55, 100], 40)[TIME // 100], 0),  # a setting, with steps of several sizes
        (np.rint(TIME / 300) + TIME % 2, 16),  # whole degrees too, but it never stops flickering
    ]
    rows = np.column_stack([values for values, _ in columns])
    sensors = limits.slow_sensors(rows, np.isin(range(7), [3, 4, 6]), np.ones(7))
    assert [sensor.frozen_rows for sensor in sensors] == [rows for _, rows in columns]


def test_a_sensor_rests_only_at_0_or_at_an_end_of_its_range(rng):
    is_on, noise = TIME // 100 % 2 == 0, rng.normal(size=ROWS)
    columns = [
        (np.where(is_on, noise, 0), 0),
        (np.where(is_on, 50 + noise, 100), 100),
        (np.where(is_on, 50 + noise, 50), None),  # a driver that stalls
        (np.maximum(noise, 0), None),  # never for long
        (np.maximum(noise[TIME // 40], 0), None),  # not much longer than elsewhere
    ]
    rows = np.column_stack([values for values, _ in columns])
    sensors = limits.slow_sensors(rows, np.zeros(5, bool), np.ones(5))
    assert [sensor.rest for sensor in sensors] == [rest for _, rest in columns]


@pytest.mark.parametrize(
    ("kinds", "rate", "is_fast"),
    [
        ("hum", None, True),
        ("hum", 10, False),
        ("noise", None, False),
        ("noise", 4000, True),
        ("slow", 4000, False),
        ("hum slow slow", None, False),
        ("hum slow slow", 4000, True),
    ],
)
def test_spectra_are_chosen_for_fast_signals_alone(kinds, rate, is_fast, rng):
    made = {
        "hum": hum(rng, ROWS, 12_000),
        "noise": rng.normal(size=ROWS),
        "slow": np.sin(TIME / 300),
    }
    rows = np.column_stack([made[kind] for kind in kinds.split()])
    assert vibration.is_fast(vibration.vibrating([rows], rate), rate) == is_fast


def test_a_frame_lasts_about_as_long_at_any_audio_rate():
    assert [vibration.spectra_at(hz).points for hz in (None, 16_000, 48_000)] == [256, 256, 1024]


def test_rows_that_are_labelled_as_anomalies_are_left_out(rng, tmp_path):
    is_faulty = (TIME[:900] >= 300) & (TIME[:900] < 500)
    table = {"flow": 32 - 20 * is_faulty + rng.normal(size=900), "anomaly": 1 * is_faulty}
    pd.DataFrame(table).to_csv(tmp_path / "log.csv", index=False)
    normal = read_normal_running(tmp_path / "log.csv", AnomalySettings(anomaly=True))
    assert list(map(len, normal.recordings)) == [300, 400] and normal.recipe.ranges[0].low > 28


def test_a_gru_is_kept_only_where_it_does_better_on_held_out_rows(rng, monkeypatch):
    monkeypatch.setattr(modes, "EPOCHS", 1)
    monkeypatch.setattr(modes, "STEPS_PER_EPOCH", 300)
    drive = rng.normal(size=ROWS)
    heat = np.roll(np.abs(drive), 1) + rng.normal(0, 0.1, ROWS)  # in either direction of travel
    fit = fit_of(drive, heat)
    assert modes.tried_correction(fit, fit, is_demanded=False)
    cycle = np.resize(rng.normal(size=14), ROWS) + rng.normal(0, 0.03, ROWS)
    short, rival = (fit_of(drive, heat, cycle, lags=lags) for lags in (4, 16))
    assert not modes.tried_correction(short, rival, is_demanded=False)  # more lags do better


def test_what_needs_more_data_says_how_much(rng, tmp_path):
    pd.DataFrame({"flow": rng.normal(size=300)}).to_csv(table := tmp_path / "a.csv", index=False)
    with pytest.raises(InputError, match="needs 12,928 rows on end"):
        AlarmTrainer(table, AnomalySettings(watch="spectra"))
    settings = AnomalySettings(predictor="gru")
    with pytest.raises(InputError, match="needs 500 steps"):
        AlarmTrainer(table, settings).train(settings)
