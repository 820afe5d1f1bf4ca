"""Machines, people and devices are told apart, kept apart, and held out whole."""

import numpy as np
import pandas as pd
import pytest

from edgernn.data.data_sets import read_later_inputs
from edgernn.errors import InputError
from tests.data.reading import csv, later, later_inputs, notes_of, offered, read, windows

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
        {"date": DAYS.repeat(3), "q": np.arange(300) % 64},
        {"date": DAYS[:15].repeat(20), "sample": np.arange(300) % 20},
        {"period": RNG.integers(900, 990, 300)},
        {"Id": np.arange(300) // 60 * -2},
    ],
)
def test_years_times_counters_and_negative_numbers_name_no_group(tmp_path, columns):
    assert not read(csv(tmp_path / "a.csv", columns | {"load": LOAD}), forecast="load").recipe.group


def test_steady_wear_is_an_input_beside_a_count_of_each_machines_rows(tmp_path):
    wear = CYCLE / 100 + RNG.normal(0, 0.001, len(CYCLE))
    path = csv(tmp_path / "a.csv", {"silnik": UNIT, "cykl": CYCLE, "s1": wear, "RUL": LEFT})
    assert read(path, predict="RUL").recipe.columns == ["s1"]


@pytest.mark.parametrize(
    "ids",
    [[0.5, 1.5], [-1, 0], ["10.0.0.1", "10.0.0.2"], ["AA:01:02:03:04:05", "AA:01:02:03:04:06"]],
)
def test_anything_may_name_series_that_share_their_dates(tmp_path, ids):
    columns = {"date": DAYS.repeat(2), "q": ids * 100, "temp": TEMPERATURES}
    assert read(csv(tmp_path / "a.csv", columns), forecast="temp").recipe.group == "q"


@pytest.mark.parametrize(
    "ids", [np.arange(480) % 12, np.resize(list("abcdefg"), 480), RNG.integers(1, 4, 480)]
)
def test_many_in_turn_and_numbers_at_random_turns_are_asked_about(tmp_path, ids):
    columns = {"q": ids, "load": 20 * pd.factorize(ids)[0] + RNG.normal(size=480)}
    assert offered(csv(tmp_path / "a.csv", columns), "apart", forecast="load")[0] == {"group": "q"}


def six_series(outer, inner, spread):
    """The hundreds of `load` are its series, times `spread`."""
    series = np.arange(600) % 6
    load = 100 * spread * series + RNG.uniform(0, 9, 600)
    return {"date": DAYS.repeat(6), outer: series // 2 + 1, inner: series % 2 + 1, "load": load}


def test_series_with_two_keys_are_kept_apart(tmp_path):
    path = csv(tmp_path / "a.csv", six_series("q", "device", spread=1))
    data = read(path, forecast="load", window=8)
    assert data.recipe.columns == ["load"] and data.recipe.rate == 1 / 86_400
    assert not np.ptp(later_inputs(path, data).values.reshape(6, 100) // 100, axis=1).any()


def test_two_keys_that_only_the_dates_show_are_asked_about(tmp_path):
    path = csv(tmp_path / "a.csv", six_series("p", "q", spread=0))
    both, _ = offered(path, "'p' and 'q'", forecast="load")
    assert later_inputs(path, read(path, forecast="load", **both)).lengths.tolist() == [100] * 6


def test_a_persons_devices_are_kept_apart_but_held_out_together(tmp_path):
    table = pd.DataFrame({"subject": UNIT, "time": CYCLE / 50} | SENSORS | {"label": CYCLE > 20})
    both = pd.concat([table.assign(device=name) for name in ("phone", "watch")])
    path = csv(tmp_path / "a.csv", both.sort_index(kind="stable"))
    data = read(path, window=8)
    assert data.recipe.rate == 50 and len(later(path, data)) == 40
    assert not machines_in(data.training) & machines_in(data.validation)
    assert len(set(read_later_inputs(path, "test", notes_of(data)).series)) == 40


@pytest.mark.parametrize(("name", "values"), [("Id_ref", [0, 5, 10]), ("engine", [0, 1, 1])])
def test_a_setting_with_a_machines_name_is_asked_about(tmp_path, name, values):
    columns = {"time": np.arange(300) / 50, name: np.repeat(values, 100), "load": LOAD}
    _, together = offered(path := csv(tmp_path / "a.csv", columns), "apart", forecast="load")
    assert read(path, forecast="load", **together).recipe.columns == [name, "load"]


@pytest.mark.parametrize("first", ["who", "label"])
def test_numbers_that_go_through_the_labels_are_asked_about(tmp_path, first):
    columns = SENSORS | {"who": UNIT, "label": np.where(CYCLE > 20, "run", "walk")}
    path = csv(tmp_path / "a.csv", pd.DataFrame(columns).sort_values(first, kind="stable"))
    data = read(path, window=8, **offered(path, "apart")[0])
    assert not machines_in(data.training) & machines_in(data.validation)


@pytest.mark.parametrize("clock", ["cycle", "hours"])
def test_shuffled_machines_are_grouped_and_sorted(tmp_path, clock):
    table = pd.DataFrame({"unit": UNIT, "s2": SENSORS["s2"], clock: CYCLE, "RUL": LEFT})
    path = csv(tmp_path / "a.csv", table.sample(frac=1, random_state=0))
    recordings = later(path, read(path, predict="RUL"))
    assert len(recordings) == 20 and (np.diff(recordings.targets.ravel()) == -1).sum() == sum(
        LIVES - 1
    )


def test_a_later_file_may_have_groups_where_training_had_one(tmp_path):
    columns = {"room": "hall", "temp": TEMPERATURES}
    data = read(csv(tmp_path / "a.csv", columns), forecast="temp")
    assert len(later(csv(tmp_path / "b.csv", columns | {"room": ["a", "b"] * 100}), data)) == 2


def test_rows_that_are_marked_for_the_test_do_not_train_unasked(tmp_path):
    path = csv(tmp_path / "a.csv", {"set": np.repeat(["Train", "Test"], 150), "load": LOAD})
    (everything,) = offered(path, "train.csv and test.csv", forecast="load")
    assert len(read(path, forecast="load", **everything).training.values) == 300


def test_a_column_for_each_label_is_no_input(tmp_path):
    label = np.repeat(["walk", "run", "sit"], 100)
    columns = {"load": LOAD, "label": label, "is_run": (label == "run").astype(int)}
    assert read(csv(tmp_path / "a.csv", columns), window=8).recipe.columns == ["load"]


def test_devices_in_turn_that_no_column_names_are_asked_about(tmp_path):
    path = csv(tmp_path / "a.csv", {"date": DAYS.repeat(2), "temp": TEMPERATURES})
    (together,) = offered(path, "2 rows at each time", forecast="temp")
    assert len(later(path, read(path, forecast="temp", **together))) == 1
