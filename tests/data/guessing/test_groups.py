"""Machines, people and devices are told apart, kept apart, and held out whole."""

import numpy as np
import pandas as pd
import pytest

from edgernn.errors import InputError
from tests.data.reading import csv, later, later_inputs, offered, read, windows

RNG = np.random.default_rng(0)
LIVES = RNG.integers(40, 70, 20)
UNIT = np.repeat(np.arange(1, 21), LIVES)
CYCLE = np.concatenate([np.arange(1, life + 1) for life in LIVES])
LEFT = np.repeat(LIVES, LIVES) - CYCLE
# The whole part of s1 is its machine.
SENSORS = {"s1": UNIT + RNG.uniform(0, 0.9, len(UNIT)), "s2": RNG.normal(size=len(UNIT))}


def machines_in(sequences):
    """Those of each sequence, which must be one."""
    found = windows(sequences)[0][..., -2].astype(int)
    assert not np.ptp(found, axis=1).any()
    return set(found[:, 0])


@pytest.mark.parametrize(
    ("unit", "cycle"),
    [("unit", "cycle"), ("Engine No.", "t"), ("silnik", "cykl"), ("机器", "周期")],
)
@pytest.mark.parametrize("ids", [UNIT, 7 * UNIT + 100, [f"M-{n}" for n in UNIT]])
def test_each_machine_is_a_recording_and_is_held_out_whole(tmp_path, unit, cycle, ids):
    path = csv(tmp_path / "a.csv", {unit: ids, cycle: CYCLE} | SENSORS | {"RUL": LEFT})
    data = read(path, predict="RUL")
    assert data.recipe.group == unit and data.recipe.columns == ["s1", "s2"]
    training, validation = machines_in(data.training), machines_in(data.validation)
    assert len(validation) == 3 and training == set(UNIT) - validation
    assert later(path, data).lengths.tolist() == LIVES.tolist()


def test_a_forecast_holds_out_whole_machines_too(tmp_path):
    data = read(csv(tmp_path / "a.csv", {"unit": UNIT} | SENSORS), forecast="s2", window=8)
    assert not machines_in(data.training) & machines_in(data.validation)


def test_a_published_file_of_engines_stops_and_each_option_that_it_names_works(tmp_path):
    path = tmp_path / "train_FD001.txt"
    readings = np.column_stack([RNG.normal(size=(len(UNIT), 22)), *SENSORS.values()])
    np.savetxt(path, np.column_stack([UNIT, CYCLE, readings]), "%g", newline="  \n")
    remaining, predict, forecast, _ = offered(path, "tells 20 recordings apart")
    data = read(path, **remaining | {"remaining": 50})
    assert data.recipe.columns == [str(n) for n in range(2, 27)]  # with the age
    assert later(path, data).targets.ravel().tolist() == np.minimum(LEFT, 50).tolist()
    assert read(path, **predict).recipe.columns == [str(n) for n in range(3, 26)]
    assert len(machines_in(read(path, **forecast, window=8).validation)) == 3


def test_one_failure_is_too_few(tmp_path):
    with pytest.raises(InputError, match="--group"):
        read(csv(tmp_path / "a.csv", SENSORS), remaining=50)


def test_a_pause_is_no_failure(tmp_path):
    path = csv(
        tmp_path / "a.csv", {"unit": UNIT, "cycle": CYCLE + 500 * (CYCLE == 40).cumsum()} | SENSORS
    )
    data = read(path, remaining=100)
    assert len(data.training) + len(set(data.validation.recordings)) == 20


MOMENTS = pd.date_range("2024-01-01", periods=200, freq="min")
TEMPERATURES = np.tile([4, 180], 100) + RNG.uniform(0, 0.9, 200)


@pytest.mark.parametrize("name", ["device", "Gerät", "urządzenie"])
@pytest.mark.parametrize("clock", [{"time": MOMENTS}, {"time": MOMENTS[:100].repeat(2)}, {}])
def test_devices_in_turn_each_have_a_series(tmp_path, name, clock):
    path = csv(tmp_path / "a.csv", clock | {name: ["fridge", "oven"] * 100, "temp": TEMPERATURES})
    data = read(path, forecast="temp", window=8)
    for part in (data.training, data.validation):
        inputs, answers = windows(part)
        assert (inputs[..., 0].astype(int) == answers.astype(int)).all()
        assert set(answers.astype(int).ravel()) == {4, 180}
    assert read(path, forecast="temp", window=8, group="none").recipe.group is None


def test_numbers_in_turn_are_asked_about_unless_they_share_each_time(tmp_path):
    columns = {"sonda": [1, 2] * 100, "temp": TEMPERATURES}
    path = csv(tmp_path / "a.csv", {"time": MOMENTS[:100].repeat(2)} | columns)
    assert read(path, forecast="temp", window=8).recipe.group == "sonda"
    csv(path, {"time": MOMENTS} | columns)
    apart, together = offered(path, "may tell recordings apart", forecast="temp")
    assert read(path, forecast="temp", window=8, **apart).recipe.columns == ["temp"]
    assert read(path, forecast="temp", window=8, **together).recipe.columns == ["sonda", "temp"]


HOURS = pd.date_range("2024-01-01", periods=480, freq="h")


@pytest.mark.parametrize(
    "columns",
    [
        {"date": HOURS.date, "hr": HOURS.hour},
        {"date": pd.date_range("2024", periods=480), "dzień": list("abcdefg" * 70)[:480]},
        {"time": HOURS, "engine": np.arange(480) // 30 % 2},
        {"time": HOURS, "gear": np.arange(480) // 100},
        {"time": HOURS, "Id": RNG.integers(-3, 4, 480)},
    ],
)
def test_an_hour_a_weekday_or_a_setting_is_no_group(tmp_path, columns):
    codes = pd.factorize(np.array([*columns.values()][1]))[0]
    load = 5 * (codes % 7 if len(set(codes)) != 7 or "dzień" in columns else 0) + RNG.normal(
        size=480
    )
    assert (
        read(csv(tmp_path / "a.csv", columns | {"load": load}), forecast="load").recipe.group
        is None
    )


def test_a_persons_trials_are_cut_apart_and_held_out_together(tmp_path):
    columns = {"trial": (CYCLE > 20) + 1, "subject": UNIT} | SENSORS | {"label": CYCLE // 10 % 2}
    data = read(path := csv(tmp_path / "a.csv", columns), window=8)
    assert len(later(path, data)) == 40 and data.recipe.columns == ["s1", "s2"]
    assert not machines_in(data.training) & machines_in(data.validation)


def test_a_later_file_may_have_one_machine_and_no_such_column(tmp_path):
    data = read(csv(tmp_path / "a.csv", {"unit": UNIT} | SENSORS), predict="s2")
    assert len(later_inputs(csv(tmp_path / "b.csv", SENSORS), data)) == 1


def test_a_row_with_no_group_is_named(tmp_path):
    path = csv(
        tmp_path / "a.csv", {"s1": SENSORS["s1"], "m": np.where(CYCLE == 5, None, UNIT), "s2": 1}
    )
    with pytest.raises(InputError, match="row 6, column 'm' is empty"):
        read(path, predict="s1", group="m")


def test_a_slip_in_a_groups_name_is_named_but_its_spelling_makes_no_difference(tmp_path):
    devices = ["Kühler", "Ofen"] * 100
    devices[2:4] = "KU\u0308HLER", " ofen"
    path = csv(tmp_path / "a.csv", {"device": devices, "temp": TEMPERATURES})
    assert len(later(path, read(path, forecast="temp", window=8))) == 2
    devices[5] = "Ofen."
    with pytest.raises(InputError, match=r"row 7 has the group 'Ofen\.'"):
        read(csv(path, {"device": devices, "temp": TEMPERATURES}), forecast="temp")


DAYS = pd.date_range("2024-01-01", periods=100)
LOAD = RNG.normal(size=300)


@pytest.mark.parametrize(
    "columns",
    [
        {"date": DAYS.repeat(3), "sensor_id": [1, 2, 3] * 100, "load": LOAD},
        {"date": DAYS.repeat(3), "what": ["t", "h", "p"] * 100, "load": LOAD + [20, 50, 990] * 100},
        {"date": np.tile(DAYS, 3), "store": np.repeat([4, 9, 12], 100), "load": LOAD},
    ],
)
def test_series_that_share_their_dates_are_groups(tmp_path, columns):
    data = read(csv(tmp_path / "a.csv", columns), forecast="load", window=8)
    assert data.recipe.group == list(columns)[1] and data.recipe.rate == 1 / 86_400


@pytest.mark.parametrize(
    "columns",
    [
        {"date": DAYS.repeat(3), "pokój": [1, 2, 3] * 100},
        {"time": np.arange(300) % 100 / 50, "pokój": np.repeat([0, 10, 25], 100)},
        {"pokój": np.repeat([1, 2, 3], 100)},
    ],
)
def test_numbers_that_may_be_a_setting_are_asked_about(tmp_path, columns):
    path = csv(tmp_path / "a.csv", columns | {"load": LOAD})
    assert offered(path, "apart", forecast="load") == [{"group": "pokój"}, {"group": "none"}]


@pytest.mark.parametrize(
    "columns",
    [
        {"rok": 2000 + np.arange(300) // 12, "miesiąc": np.arange(300) % 12 + 1},
        {"q": 1_700_000_000 + np.arange(300) // 50},
        {"Id": np.arange(300) // 60 * -2},
    ],
)
def test_years_times_and_negative_numbers_name_no_group(tmp_path, columns):
    assert not read(csv(tmp_path / "a.csv", columns | {"load": LOAD}), forecast="load").recipe.group


def test_steady_wear_is_an_input_beside_a_count_of_each_machines_rows(tmp_path):
    wear = CYCLE / 100 + RNG.normal(0, 0.001, len(CYCLE))
    path = csv(tmp_path / "a.csv", {"silnik": UNIT, "cykl": CYCLE, "s1": wear, "RUL": LEFT})
    assert read(path, predict="RUL").recipe.columns == ["s1"]
