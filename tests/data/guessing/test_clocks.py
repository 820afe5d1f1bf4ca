"""A clock is known by its values. It is no input, and it orders and cuts the rows."""

import numpy as np
import pandas as pd
import pytest

from edgernn.errors import InputError
from tests.data.reading import csv, later, offered, read, windows

RNG = np.random.default_rng(0)
ROWS = 200
NOISE = {name: RNG.normal(size=ROWS).round(3) for name in "xyz"}
TICKS = 5000 + RNG.integers(9, 12, ROWS).cumsum()
SERIES = RNG.permutation(ROWS) + 0.5  # each value names its row


def forecast(path, **options):
    return read(path, **{"forecast": "load", "window": 4} | options)


@pytest.mark.parametrize("name", ["uptime", "unix", "Zeit", "czas_pracy", "sayaç", "時刻", "a"])
@pytest.mark.parametrize("values", [TICKS, TICKS + 1_700_000_000_000])
@pytest.mark.parametrize("is_first", [True, False])
def test_a_clock_with_jitter_is_no_input_whatever_its_name(tmp_path, name, values, is_first):
    columns = {name: values} | NOISE if is_first else NOISE | {name: values}
    recipe = read(csv(tmp_path / "a.csv", columns), predict="z").recipe
    assert recipe.columns == ["x", "y"] and recipe.clock == [name]


@pytest.mark.parametrize("clock", [TICKS, TICKS / 1000, np.tile(TICKS[:100], 2)])
def test_so_is_one_with_no_header(tmp_path, clock):
    for label in ("run", "walk"):
        csv(tmp_path / label / "a.csv", {"millis": clock} | NOISE, header=False)
    assert read(tmp_path, window=8).recipe.columns == ["2", "3", "4"]


@pytest.mark.parametrize("name", ["Id", "index", "time", "t", "n", "step", "unit", "date"])
def test_a_measurement_is_an_input_whatever_its_name(tmp_path, name):
    path = csv(tmp_path / "a.csv", {name: NOISE["x"], "Iq": NOISE["y"], "torque": NOISE["z"]})
    assert read(path, predict="torque").recipe.columns == [name, "Iq"]


@pytest.mark.parametrize(
    "values",
    [
        (1.5 + np.sin(np.arange(ROWS) / 20)).cumsum(),  # a distance
        (RNG.random(ROWS) < 0.2).cumsum(),  # the rain so far
        np.arange(ROWS) * 7 % 360,  # an angle
        np.arange(ROWS) / 100 + RNG.normal(0, 0.001, ROWS),  # wear
    ],
)
def test_so_is_one_that_rises(tmp_path, values):
    path = csv(tmp_path / "a.csv", {"millis": TICKS, "s1": values} | NOISE)
    assert read(path, predict="z").recipe.columns == ["s1", "x", "y"]


@pytest.mark.parametrize(
    "columns", [{"faza": np.tile(TICKS[:100], 2)} | NOISE, NOISE | {"faza": TICKS / 1000}]
)
def test_a_column_that_may_be_either_is_asked_about(tmp_path, columns):
    path = csv(tmp_path / "a.csv", columns)
    as_clock, as_input = offered(path, "a clock or a measurement", predict="z")
    assert read(path, predict="z", **as_clock).recipe.clock == ["faza"]
    assert "faza" in read(path, predict="z", **as_input).recipe.columns


DAYS = pd.date_range("2022-10-01", periods=ROWS)
GERMAN = [
    "Jan.",
    "Feb.",
    "März",
    "Apr.",
    "Mai",
    "Juni",
    "Juli",
    "Aug.",
    "Sept.",
    "Okt.",
    "Nov.",
    "Dez.",
]
FRENCH = [
    "janv.",
    "févr.",
    "mars",
    "avr.",
    "mai",
    "juin",
    "juil.",
    "août",
    "sept.",
    "oct.",
    "nov.",
    "déc.",
]
SPELLINGS = {
    "month first": [f"{d.month}/{d.day}/{d.year}" for d in DAYS],
    "day first": DAYS.strftime("%d.%m.%Y"),
    "two digits": DAYS.strftime("%d-%m-%y"),
    "German": [f"{d.day}. {GERMAN[d.month - 1]} {d.year}" for d in DAYS],
    "French": [f"mar. {d.day} {FRENCH[d.month - 1]} {d.year}" for d in DAYS],
    "Japanese": [f"{d.year}年{d.month}月{d.day}日" for d in DAYS],
    "ctime": DAYS.strftime("%a %b %d %H:%M:%S %Y"),
    "hours": pd.date_range("2022-12-28", periods=ROWS, freq="h").strftime("%m/%d/%Y %I:%M %p"),
    "months": [f"{m.month}/1/{m.year}" for m in pd.date_range("2001", periods=ROWS, freq="MS")],
}


@pytest.mark.parametrize("spelling", SPELLINGS)
@pytest.mark.parametrize("disorder", ["sorted as text", "shuffled"])
def test_dates_out_of_order_are_sorted(tmp_path, spelling, disorder):
    table = pd.DataFrame({"when": SPELLINGS[spelling], "load": SERIES})
    table = (
        table.sample(frac=1, random_state=0)
        if disorder == "shuffled"
        else table.sort_values("when")
    )
    data = forecast(csv(tmp_path / "a.csv", table))
    assert data.training.values.ravel().tolist() == SERIES.tolist()
    assert len(set(data.training.recordings)) == 1


def test_a_date_and_a_time_in_two_columns_are_one_clock(tmp_path):
    hours = pd.date_range("2022-12-28", periods=ROWS, freq="h")
    columns = {"Date": hours.strftime("%d/%m/%Y"), "Time": hours.strftime("%H:%M"), "load": SERIES}
    data = forecast(csv(tmp_path / "a.csv", pd.DataFrame(columns).sort_values("Date")))
    assert data.training.values.ravel().tolist() == SERIES.tolist()
    assert data.recipe.rate == 1 / 3600


LATE = np.arange(ROWS) >= 120


@pytest.mark.parametrize(
    "clock",
    [
        {"date": DAYS + pd.to_timedelta(90 * LATE, "D")},
        {"millis": TICKS + 60_000 * LATE},
        {"millis": TICKS - TICKS[119] * LATE},
        {"day": np.arange(ROWS) + 90 * LATE},
    ],
)
def test_no_window_crosses_a_gap_or_a_restart(tmp_path, clock):
    path = csv(tmp_path / "a.csv", clock | {"load": 1000 * LATE + SERIES})
    data = forecast(path, horizon=3)
    assert later(path, data).lengths.tolist() == [117, 77]
    for part in (data.training, data.validation):
        inputs, answers = windows(part)
        assert not np.ptp(np.hstack([inputs[..., 0], answers]) // 1000, axis=1).any()
    assert windows(data.validation)[1].min() > 1000  # the latest rows of all


@pytest.mark.parametrize(
    "clock",
    [
        {"date": pd.bdate_range("2022-10-03", periods=ROWS)},
        {"millis": np.arange(ROWS) // 16 * 160 + np.arange(ROWS) % 16 / 100},  # bursts
        {"time": pd.date_range("23:58", periods=ROWS, freq="s").strftime("%H:%M:%S")},
    ],
)
def test_ordinary_pauses_and_midnight_cut_nothing(tmp_path, clock):
    assert (
        len(set(forecast(csv(tmp_path / "a.csv", clock | {"load": SERIES})).training.recordings))
        == 1
    )


def test_times_that_repeat_in_no_order_are_asked_about(tmp_path):
    path = csv(tmp_path / "a.csv", {"date": RNG.choice(DAYS[:50], ROWS), "load": SERIES})
    with pytest.raises(InputError, match="--order oldest-first or --order newest-first"):
        forecast(path)
    assert forecast(path, order="oldest-first").training.values.ravel().tolist() == SERIES.tolist()


@pytest.mark.parametrize(("name", "seconds"), [("Date", 86_400), ("timestamp", 60), ("time", 1)])
def test_a_spreadsheets_dates_count_days(tmp_path, name, seconds):
    path = csv(
        tmp_path / "a.csv", {name: 45_296 + np.arange(ROWS) * seconds / 86_400, "load": SERIES}
    )
    assert forecast(path).recipe.rate == 1 / seconds


@pytest.mark.parametrize(
    ("clock", "rate"),
    [
        ({"time": pd.to_timedelta(20 * np.arange(ROWS), "ms")}, 50),
        ({"uptime [s]": np.arange(ROWS) // 7}, 7),
        ({"licznik": np.arange(ROWS) // 7}, 7),
    ],
)
def test_durations_and_whole_seconds_are_clocks(tmp_path, clock, rate):
    recipe = forecast(csv(tmp_path / "a.csv", clock | {"load": SERIES})).recipe
    assert recipe.columns == ["load"]
    assert recipe.rate == pytest.approx(rate, rel=0.01)


def test_a_ramp_that_is_left_out_neither_turns_the_table_nor_gives_a_rate(tmp_path):
    path = csv(tmp_path / "a.csv", NOISE | {"volts": TICKS / 1000})
    assert read(path, predict="z", columns="x").recipe.rate is None
    with pytest.raises(InputError, match="--order"):
        read(csv(path, NOISE | {"volts": 9 - TICKS / 1000}), predict="z", columns="x")


ROW = np.arange(ROWS)
SECONDS = pd.date_range("2024-01-01 10:59", periods=ROWS, freq="s")
HOURS = pd.date_range("2024-01-01", periods=ROWS - 8, freq="h")
MONTHS = pd.date_range("1960", periods=ROWS, freq="MS")
OPEN_HOURS = pd.bdate_range("2024-01-01 09:00", periods=6, normalize=False).repeat(40)


@pytest.mark.parametrize(
    "clock",
    [
        {"sec": 1_700_000_000 + ROW // 20, "nsec": ROW % 20 * 50_000_000},
        {"time": SECONDS[ROW // 20].strftime("%H:%M:%S"), "ms": ROW % 20 * 50},
        {"minute": ROW // 60, "second": ROW % 60},
        {"time": SECONDS.strftime("%H%M%S")},
        {"time": pd.date_range("2024", periods=ROWS, freq="min").strftime("%H%M")},
        {"week": 201_001 + ROW // 52 * 100 + ROW % 52},
        {"date": MONTHS.strftime("%Y.%m")},
        {"date": MONTHS.strftime("%b-%y")},  # from 1960 to 1976
        {"time": SECONDS.strftime("%M:%S.0")},
        {"Date": HOURS.date, "Time": [f"{hour + 1:02}:00" for hour in HOURS.hour]},
        {"Date": HOURS.date, "Time": [f"{(hour + 1) % 24:02}:00" for hour in HOURS.hour]},
        {"time": SECONDS.where(ROW != 90, pd.Timestamp(0))},
        {"time": (OPEN_HOURS + pd.to_timedelta(np.arange(240) % 40 * 10, "min"))[:-1]},
    ],
)
def test_a_clock_that_only_seems_to_jump_leaves_the_rows_whole_and_in_order(tmp_path, clock):
    load = np.resize(SERIES, len(next(iter(clock.values()))))
    data = forecast(path := csv(tmp_path / "a.csv", clock | {"load": load}))
    assert data.training.values[:, -1].tolist() == load.tolist()
    assert len(later(path, data)) == 1
    assert not data.recipe.rate or data.recipe.rate <= 20


def test_two_rows_that_were_swapped_are_no_strays(tmp_path):
    table = pd.DataFrame({"date": DAYS, "load": SERIES})
    order = np.where(ROW == 20, 90, np.where(ROW == 90, 20, ROW))
    values = forecast(csv(tmp_path / "a.csv", table.iloc[order])).training.values
    assert values.ravel().tolist() == SERIES.tolist()


# A snapshot each day, and whole days of which every other is lost.
@pytest.mark.parametrize(("seconds", "days"), [(1, 1), (2160, 2)])
def test_other_daily_pauses_are_gaps_unless_they_are_to_be_ignored(tmp_path, seconds, days):
    day, row = np.divmod(np.arange(240), 40)
    times = 1_700_000_000 + day * days * 86_400 + row * seconds
    columns = {"time": times, "load": np.resize(SERIES, 240)}
    path = csv(tmp_path / "a.csv", columns)
    with pytest.raises(InputError, match="--gaps ignore"):
        forecast(path, window=50)
    assert len(later(path, forecast(path, window=50, gaps="ignore"))) == 1


def test_shuffled_years_months_and_days_are_asked_about(tmp_path):
    days = pd.DatetimeIndex(RNG.permutation(DAYS))
    columns = {"year": days.year, "month": days.month, "day": days.day, "load": SERIES}
    with pytest.raises(InputError, match="Sort it by time"):
        forecast(csv(tmp_path / "a.csv", columns))


@pytest.mark.parametrize(
    ("name", "values"),
    [
        *((name, RNG.integers(0, 900, ROWS)) for name in ("runtime", "tempo", "activity")),
        ("odometer", RNG.integers(5, 9, ROWS).cumsum()),
        ("Ah", ROW * 0.00055),
        ("valve", np.where(ROW // 7 % 2, "ON", "off")),
    ],
)
@pytest.mark.parametrize("is_first", [True, False])
def test_beside_a_clock_a_duration_a_ramp_and_a_switch_are_inputs(tmp_path, name, values, is_first):
    columns = {name: values, "date": SECONDS} if is_first else {"date": SECONDS, name: values}
    recipe = read(csv(tmp_path / "a.csv", columns | NOISE), predict="z").recipe
    assert recipe.columns == [name, "x", "y"] and recipe.clock == ["date"]


@pytest.mark.parametrize(
    "values", [TICKS + 70, TICKS / 60_000, (ROW + 99) % 256, ROW * 999 % 65_536]
)
def test_a_second_clock_and_a_counter_that_overflows_are_not(tmp_path, values):
    path = csv(tmp_path / "a.csv", {"millis": TICKS} | NOISE | {"q": values})
    assert read(path, predict="z").recipe.columns == ["x", "y"]


@pytest.mark.parametrize(
    "columns",
    [
        {"q": ROW // 5 * 100} | NOISE,
        {"q": np.repeat([0.02, 0.025], ROWS // 2).cumsum()} | NOISE,
        NOISE | {"q": RNG.integers(2, 40, ROWS).cumsum()},
        {"millis": 10 * ROW} | NOISE | {"q": RNG.integers(9, 13, ROWS).cumsum() - ROW // 3},
    ],
)
def test_an_uneven_column_that_never_falls_is_asked_about(tmp_path, columns):
    path = csv(tmp_path / "a.csv", columns)
    assert offered(path, "clock or a", predict="z")[0] == {"columns": "x,y"}


@pytest.mark.parametrize(
    ("clock", "rate"),
    [
        ({"millis": np.tile([1] * 9 + [191], 20).cumsum()}, 50),
        ({"millis": np.tile([0, 0, 1, 39], 50).cumsum()}, 100),
        ({"date": pd.bdate_range("2022-10-03", periods=ROWS)}, 1 / 86_400),
        ({"Zeit in Millisek.": ROW / 10}, 10_000),
        ({"time": 1950 + ROW / 12}, 12 / 365.25 / 86_400),
    ],
)
def test_the_rate_of_bursts_is_their_mean_and_units_are_known(tmp_path, clock, rate):
    recipe = forecast(csv(tmp_path / "a.csv", clock | {"load": SERIES})).recipe
    assert recipe.rate == pytest.approx(rate, rel=0.01)
