"""A model has one rate and one set of units, and later files are held to both."""

import json

import numpy as np
import pytest

from edgernn.data.data_sets import read_later_inputs
from edgernn.errors import InputError
from edgernn.formats.notes import Normal, Notes
from tests.data.reading import csv, later, later_inputs, offered, read

RNG = np.random.default_rng(0)


def motion(root, hertz=50, clock="millis", unit=1e-3, scale=1.0, labels=("run", "walk")):
    """Four seconds of a wave that is the same at any rate."""
    seconds = np.arange(4 * hertz) / hertz
    for label in labels:
        for take in range(3):
            columns = {clock: (seconds / unit).round(6), "ax": scale * np.sin(5 * seconds)}
            csv(root / label / f"{take}.csv", columns | {"az": scale * (1 + np.cos(seconds) / 9)})
    return root


@pytest.mark.parametrize(
    ("clock", "unit", "rate"),
    [
        ("millis", 1e-3, 50),
        ("Time (s)", 1, 50),
        ("t_us", 1e-6, 50),
        ("Zeit", 1, 50),
        ("timestamp", 1e-3, None),  # its unit is not known, but its step is
    ],
)
def test_the_clock_gives_the_rate_and_another_is_refused(tmp_path, clock, unit, rate):
    data = read(motion(tmp_path / "a", 50, clock, unit))
    assert data.recipe.rate == rate
    assert len(later(motion(tmp_path / "b", 52, clock, unit), data)) == 6
    for reader in (later, later_inputs):
        with pytest.raises(InputError, match=r"(25 Hz.*50 Hz|by 40 .*by 20).*--rate"):
            reader(motion(tmp_path / "c", 25, clock, unit), data)


def test_a_later_clock_may_have_another_name_and_unit(tmp_path):
    data = read(motion(tmp_path / "a"))
    assert len(later(motion(tmp_path / "b", 50, "time [s]", 1), data)) == 6
    with pytest.raises(InputError, match="100 Hz"):
        later(motion(tmp_path / "c", 100, "time [s]", 1), data)


@pytest.mark.parametrize(("clock", "hertz"), [("millis", 25), ("millis", 400), ("timestamp", 80)])
def test_with_a_given_rate_other_rates_are_resampled(tmp_path, clock, hertz):
    data = read(motion(tmp_path / "a", clock=clock), rate=50)
    recordings = later(motion(tmp_path / "b", hertz, clock), data)
    assert abs(recordings.steps - 200) <= 1
    np.testing.assert_allclose(recordings.values[:199], data.training.values[:199], atol=0.03)


def test_resampling_does_not_fold_a_fast_wave_down(tmp_path):
    seconds = np.arange(4000) / 1000
    path = csv(tmp_path / "a.csv", {"time": seconds, "ax": np.sin(2 * np.pi * 201 * seconds)})
    assert read(path, forecast="ax", rate=50).training.values.std() < 0.1


def test_resampling_has_a_limit(tmp_path):
    with pytest.raises(InputError, match="the limit is 16"):
        read(motion(tmp_path), rate=1e6)


def test_training_files_at_two_rates_are_asked_about(tmp_path):
    for label, interval in (("run", 16), ("walk", 10)):
        for take in range(3):
            values = np.sin(np.arange(0, 2000, interval) / 200)[:, None].tolist()
            payload = {"interval_ms": interval, "sensors": [{"name": "ax"}], "values": values}
            (tmp_path / f"{label}.{take}.json").write_text(json.dumps({"payload": payload}))
    readings = offered(tmp_path, "100 Hz, but .* has 62.5 Hz")
    assert readings == [{"rate": 100}, {"rate": 62.5}]
    for options in readings:
        data = read(tmp_path, **options)
        assert data.recipe.rate == options["rate"]
        assert np.abs(later(tmp_path, data).lengths - 2 * options["rate"]).max() <= 1


def test_a_rate_may_be_stated_for_data_with_no_clock(tmp_path):
    np.savez(tmp_path / "a.npz", x=RNG.normal(size=(8, 5)), y=[0, 1] * 4)
    assert read(tmp_path / "a.npz", rate=12.5).recipe.rate == 12.5


@pytest.mark.parametrize("scale", [9.81, 1 / 9.81, 16384, 1 / 16384])
def test_other_units_are_refused_with_both_ranges(tmp_path, scale):
    data = read(motion(tmp_path / "a"))
    with pytest.raises(
        InputError, match=r"other units.*ax has \S+ to \S+, and had -1 to 0.999; az "
    ):
        later(motion(tmp_path / "b", scale=scale), data)


def test_counts_in_g_are_refused_even_with_no_labels(tmp_path):
    counts = {"ax": RNG.integers(-9000, 9000, 200), "az": RNG.integers(9000, 20_000, 200)}
    data = read(csv(tmp_path / "a.csv", counts), forecast="ax")
    with pytest.raises(InputError, match="other units"):
        later_inputs(csv(tmp_path / "b.csv", {k: v / 16384 for k, v in counts.items()}), data)


def test_a_sensor_at_rest_and_a_fault_are_not_refused(tmp_path, capsys):
    data = read(motion(tmp_path / "a"))
    later(motion(tmp_path / "b", scale=0.01, labels=["run"]), data)
    alarm = Normal(level_deviations=[], usual_sizes=[], size_deviations=[], threshold=5)
    faulty = motion(tmp_path / "c", scale=20)
    read_later_inputs(faulty, "test", Notes(table=data.recipe, normal=alarm))
    assert capsys.readouterr().err.count("Check the units") == 2


def test_arrays_are_held_to_their_ranges_too(tmp_path):
    x = RNG.normal(size=(20, 9, 2))
    np.savez(tmp_path / "a.npz", x=x, y=[0, 1] * 10)
    np.savez(tmp_path / "b.npz", x=x * [1, 1000], y=[0, 1] * 10)
    with pytest.raises(InputError, match="training data: channel 1 has"):
        later(tmp_path / "b.npz", read(tmp_path / "a.npz"))


@pytest.mark.parametrize("first", ["-0.565", "1.565"])
def test_a_later_file_has_its_own_decimal_mark(tmp_path, first):
    rows = [f"{x:.3f};{1 + x / 9:.3f};{900 + n % 7}" for n, x in enumerate(RNG.normal(size=200))]
    (tmp_path / "a.csv").write_text("\n".join(["x;y;z", *rows]).replace(".", ","))
    data = read(tmp_path / "a.csv", forecast="z", decimal=",")
    (tmp_path / "b.csv").write_text("x,y,z\n" + f"{first},1.009,950\n" * 3)
    values = later_inputs(tmp_path / "b.csv", data).values
    np.testing.assert_allclose(values, [[float(first), 1.009, 950]] * 3, rtol=1e-6)


def test_the_given_mark_still_settles_files_like_the_first(tmp_path):
    path = csv(
        tmp_path / "a.csv", {"n": [f"1.{n * 7 % 200:03}" for n in range(200)], "x": 1}, sep=";"
    )
    assert later(path, read(path, forecast="n", decimal=",")).values[:, 0].min() == 1000


def test_bare_columns_must_be_as_many_as_in_training(tmp_path):
    values = RNG.normal(size=(200, 4))
    np.savetxt(tmp_path / "a.csv", values[:, 1:], delimiter=",")
    data = read(tmp_path / "a.csv", predict="1")
    np.savetxt(tmp_path / "b.csv", values, delimiter=",")
    with pytest.raises(InputError, match="has 4 columns, but the training data had 3"):
        later_inputs(tmp_path / "b.csv", data)
    np.savetxt(tmp_path / "b.csv", values[:, 2:], delimiter=",")  # without the answer
    np.testing.assert_allclose(later_inputs(tmp_path / "b.csv", data).values, values[:, 2:], 1e-6)


def test_one_column_of_many_may_drift_but_not_by_a_thousand_times(tmp_path, capsys):
    columns = {name: RNG.uniform(1, 2, 200) for name in "abcde"}
    data = read(csv(tmp_path / "a.csv", columns), forecast="a")
    later(csv(tmp_path / "b.csv", columns | {"e": 8 * columns["e"]}), data)
    assert "Check the units" in capsys.readouterr().err
    with pytest.raises(InputError, match="other units"):
        later(csv(tmp_path / "b.csv", columns | {"e": 1000 * columns["e"]}), data)


@pytest.mark.parametrize(
    ("trained", "now"), [("millis", "timestamp"), ("timestamp", "millis"), ("timestamp", "time")]
)
def test_a_clock_with_no_unit_is_held_to_the_rate_under_any_name(tmp_path, trained, now):
    data = read(motion(tmp_path / "a", 50, trained))
    assert len(later(motion(tmp_path / "b", 50, now), data)) == 6
    with pytest.raises(InputError, match="--rate"):
        later(motion(tmp_path / "c", 25, now), data)


def test_a_clock_that_may_count_rows_or_hours_is_not_refused(tmp_path, capsys):
    load = RNG.normal(size=200)
    data = read(csv(tmp_path / "a.csv", {"minutes": 15 * np.arange(200), "x": load}), forecast="x")
    for step in (0.25, 1):
        later(csv(tmp_path / "b.csv", {"time": step * np.arange(200), "x": load}), data)
    assert capsys.readouterr().err.count("cannot be compared") == 1


@pytest.mark.parametrize("unit", [1, 1e-6])
def test_a_clock_with_no_unit_may_count_in_another_in_each_file(tmp_path, unit):
    data = read(motion(tmp_path / "a", clock="time"), rate=50)
    assert later(motion(tmp_path / "b", 25, "time", unit), data).steps == 199
    motion(tmp_path / "a", clock="time", unit=unit, labels=["run"])
    assert later(tmp_path / "a", read(tmp_path / "a")).lengths.tolist() == [200] * 6


def test_a_rate_that_changes_within_a_file_is_asked_about(tmp_path):
    millis = np.repeat([10, 40], 300).cumsum()
    path = csv(tmp_path / "a.csv", {"millis": millis, "ax": np.sin(millis / 900)})
    for options in offered(path, r"rows \d+ to \d+\) has 25 Hz", forecast="ax"):
        values = read(path, forecast="ax", **options).training.values.ravel()
        expected = np.sin(np.arange(10, millis[-1] + 1, 1000 / options["rate"]) / 900)
        np.testing.assert_allclose(values, expected, atol=0.01)


def test_training_files_may_call_their_clock_differently(tmp_path):
    motion(tmp_path, 50, "timestamp", labels=["run"])
    motion(tmp_path, 25, "Zeit", 1, labels=["walk"])
    faster, _ = offered(tmp_path, "50 Hz, but .* has 25 Hz")
    assert later(tmp_path, read(tmp_path, **faster)).lengths.min() == 199


def test_a_sensor_that_only_the_first_file_lacks_is_named(tmp_path):
    csv(motion(tmp_path) / "run" / "0.csv", {"ax": RNG.normal(size=200)})
    (without,) = offered(tmp_path, "readings of 'az', but .*0.csv has none")
    assert read(tmp_path, **without).recipe.rate == 50


def test_training_files_in_other_units_are_named(tmp_path):
    motion(motion(tmp_path), scale=1000, labels=["walk"])
    with pytest.raises(InputError, match=r"walk.* other units than .*run"):
        read(tmp_path)


@pytest.mark.parametrize(("order", "is_turned"), [("newest-first", True), ("oldest-first", False)])
def test_a_later_time_decides_the_order_unless_it_was_overruled(tmp_path, order, is_turned):
    columns = {"time": 60 * np.arange(200), "x": RNG.permutation(200)}
    falling = csv(tmp_path / "a.csv", columns, newest_first=True)
    data = read(falling, forecast="x", order=order)
    assert later_inputs(csv(tmp_path / "b.csv", columns), data).values[0] == columns["x"][0]
    assert later_inputs(falling, data).values[0] == columns["x"][0 if is_turned else -1]


def test_the_ranges_choose_the_mark_of_a_file_that_does_not_show_it(tmp_path):
    columns = {"a": RNG.uniform(4, 6, 200).round(3), "b": RNG.integers(900, 990, 200)}
    style = {"sep": ";", "float_format": "%.3f"}
    data = read(csv(tmp_path / "a.csv", columns, decimal=",", **style), forecast="b", decimal=",")
    values = later_inputs(csv(tmp_path / "b.csv", columns, **style), data).values
    np.testing.assert_array_equal(values, data.training.values)


def test_an_estimates_answers_and_small_inputs_are_checked_too(tmp_path, capsys):
    columns = {name: RNG.normal(size=200) for name in "abc"}
    data = read(csv(tmp_path / "a.csv", columns), predict="c")
    later(csv(tmp_path / "b.csv", columns | {"a": columns["a"] / 57}), data)
    assert "Check the units" in capsys.readouterr().err
    with pytest.raises(InputError, match=r"other units.*c has"):
        later(csv(tmp_path / "b.csv", columns | {"c": 100 * columns["c"]}), data)


def test_one_glitch_does_not_hide_changes_that_float32_loses(tmp_path):
    level = np.append(0, 1e7 + RNG.uniform(0, 0.1, 199))
    with pytest.raises(InputError, match="float32"):
        read(csv(tmp_path / "a.csv", {"p": level, "y": RNG.normal(size=200)}), predict="y")
