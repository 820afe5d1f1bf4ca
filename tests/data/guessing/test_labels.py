"""Labels are found in names, in columns and on lines, or `train` asks."""

import numpy as np
import pytest

from edgernn.errors import InputError
from tests.data.reading import csv, later, offered, read, windows

RNG = np.random.default_rng(0)


def named(root, names):
    for name in names:
        csv(root / f"{name}.csv", {"ax": RNG.normal(size=100)})
    return root


@pytest.mark.parametrize(
    "names",
    [
        ["ann_Walking_RawData2", "bo_JumpingRawData", "bo_WalkingRawData", "cy_Jumping_RawData1"],
        ["ann-walking", "bo-walking", "cy-jumping", "di-jumping"],
        ["Walking ann", "Walking bo", "Jumping ann", "Jumping cy"],
    ],
)
def test_a_person_and_an_activity_are_asked_about(tmp_path, names):
    readings = offered(named(tmp_path, names), "which part is the label")
    found = [[x.lower() for x in read(tmp_path, window=8, **r).training.labels] for r in readings]
    assert ["jumping", "walking"] in found[:2]


@pytest.mark.parametrize(
    "names",
    [
        ["Off_1", "Speed_2", "Speed_3"],
        ["off", "speed2", "speed3"],
        ["off_01", "off_02", "speed_2_01", "speed_2_02", "speed_3_01", "speed_3_02"],
    ],
)
def test_numbers_that_may_be_part_of_a_label_are_asked_about(tmp_path, names):
    with_numbers, without = offered(named(tmp_path, names), "may be part of the labels")
    data = read(tmp_path, window=8, **with_numbers)
    assert [label.lower() for label in data.training.labels] == ["off", "speed_2", "speed_3"]
    assert set(later(tmp_path, data).targets) == {0, 1, 2}
    assert len(read(tmp_path, window=8, **without).training.labels) == 2


def takes(*labels, count=3):
    return [label.format(take) for label in labels for take in range(count)]


@pytest.mark.parametrize(
    ("names", "labels"),
    [
        (takes("subject1/walk_{}", "subject1/run_{}", "subject2/walk_{}"), "run walk"),
        (takes("S{}/session1/walk/a", "S{}/session2/walk/a", "S{}/session1/run/a"), "run walk"),
        (takes("gesture{}/left/a", "gesture{}/right/a"), "gesture0 gesture1 gesture2"),
        (takes("ann/class{}/a", "bo/class{}/a"), "class0 class1 class2"),
        (takes("left_1_up_{}", "right_1_down_{}"), "left_up right_down"),
        (takes("walk_2024-01-1{}T10-11-12", "run_2024-01-1{}T09-11-12"), "run walk"),
        (["walk", "walk (1)", "walk - Copy", "run", "run (1)"], "run walk"),
        (takes("pos_+x_{}", "pos_-x_{}", "pos_+y_{}"), "+x +y -x"),
        (takes("A+_{}", "A-_{}", "A_{}"), "A A+ A-"),
    ],
)
def test_labels_in_paths(tmp_path, names, labels):
    data = read(named(tmp_path, names), window=8)
    assert data.training.labels == labels.split()
    assert set(later(tmp_path, data).targets) == set(range(len(labels.split())))


@pytest.mark.parametrize(
    ("names", "labels"),
    [
        (takes("day{}/ann/walk/a", "day{}/bo/walk/a", "day{}/bo/run/a"), "run walk"),
        (takes("fault1_{}", "fault2_{}", "normal1_{}"), "fault_1 fault_2 normal"),
        (takes("gap_0.5mm_{}", "gap_1.5mm_{}", "none_{}"), "gap_0.5mm gap_1.5mm none"),
        ([*takes("walk_{}", "run_{}"), "walk_2b"], "run walk"),
        (["walk_a3f9", "walk_b7bc", "walk_e01d", "run_c9e2", "run_b4a1", "run_f7f7"], "run walk"),
    ],
)
def test_each_reading_that_is_offered_works_and_one_is_right(tmp_path, names, labels):
    readings = offered(named(tmp_path, names), "settles it")
    assert labels.split() in [read(tmp_path, window=8, **r).training.labels for r in readings]


def test_a_column_of_remarks_does_not_outweigh_the_names(tmp_path):
    for name in takes("walk_{}", "run_{}"):
        csv(tmp_path / f"{name}.csv", {"ax": RNG.normal(size=100), "status": ["ok", "low"] * 50})
    by_column, by_names = offered(tmp_path, "files' names, or the column")
    assert by_column == {"label": "status"}
    assert read(tmp_path, window=8, **by_names).training.labels == ["run", "walk"]


def test_takes_need_no_option(tmp_path):
    data = read(named(tmp_path, ["run_1", "walk_1", "walk_2", "walk_3"]), window=8)
    assert data.training.labels == ["run", "walk"]
    with pytest.raises(InputError, match="gets the label 'jump'"):
        read(tmp_path, classes="run,walk,jump")
    with pytest.raises(InputError, match=r"walk_1.csv names none of the labels"):
        read(tmp_path, classes="run,jump")


def logs(root, channels=1, samples=256):
    """A recording on each line, as ST's NanoEdge loggers write them."""
    for name, pace in (("Off", 0), ("Slow", 0.2), ("Fast", 1.3)):
        phases = RNG.uniform(0, 6, (12, 1, channels)) + pace * np.arange(samples)[:, None]
        waves = 900 * pace * np.sin(phases) + RNG.normal(0, 9, phases.shape)
        values = (waves + 3000 * np.arange(channels)).reshape(12, -1)
        np.savetxt(root / f"{name}.csv", values, "%d", newline="\r\n")
    return root


@pytest.mark.parametrize("channels", [1, 3])
def test_a_loggers_lines_are_recordings(tmp_path, channels):
    data = read(logs(tmp_path, channels))
    assert data.training.labels == ["Fast", "Off", "Slow"]
    assert windows(data.training)[0].shape == (30, 256, channels)
    assert later(tmp_path, data).targets.tolist() == [0] * 12 + [1] * 12 + [2] * 12


def test_options_settle_the_lines_and_their_channels(tmp_path):
    logs(tmp_path, channels=4, samples=3)
    assert windows(read(tmp_path, channels=4).training)[0].shape == (30, 3, 4)
    assert windows(read(tmp_path, layout="lines").training)[0].shape == (30, 12, 1)
    with pytest.raises(InputError, match="no multiple of 5 channels"):
        read(tmp_path, channels=5)


def test_many_channels_of_a_moment_stay_channels(tmp_path):
    for name in ("a", "b"):
        values = RNG.normal(size=(200, 80)).cumsum(axis=0) + 1000 * RNG.permutation(80)
        np.savetxt(tmp_path / f"{name}.csv", values, "%.2f", ",")
    assert windows(read(tmp_path, window=8).training)[0].shape[1:] == (8, 80)


BEATS, KINDS = RNG.random((60, 40)).round(3), np.arange(60) % 3


def test_a_label_may_come_last_on_its_line(tmp_path):
    np.savetxt(path := tmp_path / "a.csv", np.column_stack([BEATS, KINDS]), delimiter=",")
    data = read(path)
    assert later(path, data).targets.tolist() == KINDS.tolist()
    np.testing.assert_allclose(data.training.values.reshape(60, 40), BEATS, rtol=1e-6)


def test_few_values_at_both_ends_are_asked_about(tmp_path):
    beats = np.column_stack([RNG.choice([0, 0.95, 0.98, 1], 60), BEATS, KINDS])
    np.savetxt(path := tmp_path / "a.csv", beats, "%g", ",")
    first, last = offered(path, "Both the first and the last")
    assert read(path, **last).training.labels == ["0", "1", "2"]
    assert read(path, **first).training.labels == ["0", "0.95", "0.98", "1"]


def test_lines_that_pandas_saved_with_an_index(tmp_path):
    columns = {"": range(60)} | {f"t{n}": BEATS[:, n] for n in range(40)} | {"kind": KINDS}
    data = read(csv(tmp_path / "a.csv", columns))
    assert data.training.labels == ["0", "1", "2"] and data.training.steps == 40


@pytest.mark.parametrize(
    "slip", ["walking.", "walking;", "walkng", "walk ing", "<b>walking</b>", "walking at 5"]
)
def test_a_slip_of_the_pen_is_no_label(tmp_path, slip):
    labels = ["walking"] * 100 + ["sitting"] * 100
    labels[40] = slip
    path = csv(tmp_path / "a.csv", {"ax": RNG.normal(size=200), "activity": labels})
    with pytest.raises(InputError, match=f"row 42 has the label '{slip}'.*--classes"):
        read(path)
    assert len(read(path, window=8, classes=["sitting", "walking", slip]).training.labels) == 3
    with pytest.raises(InputError, match=f"has the label '{slip}'"):
        read(path, classes="sitting,walking")


@pytest.mark.parametrize("labels", [("normal", "abnormal"), ("speed_2", "speed_3"), ("1", "-1")])
def test_a_rare_label_is_one(tmp_path, labels):
    columns = {"ax": RNG.normal(size=200), "label": np.repeat(labels, [197, 3])}
    assert len(read(csv(tmp_path / "a.csv", columns), window=8).training.labels) == 2


def test_a_column_that_repeats_the_label_is_no_input(tmp_path):
    for number, label in enumerate(("run", "walk")):
        csv(tmp_path / label / "a.csv", {"ax": RNG.normal(size=100), "rodzaj": number})
    assert read(tmp_path, window=8).recipe.columns == ["ax"]


@pytest.mark.parametrize("name", ["label", "czynność"])
def test_labels_in_both_a_column_and_the_folders_are_asked_about(tmp_path, name):
    for person in ("ann", "bo"):
        labels = np.repeat(["run", "walk"], 50)
        csv(tmp_path / person / "a.csv", {"ax": RNG.normal(size=100), name: labels})
    column, folders = offered(tmp_path, "folders' names, or the column")
    assert read(tmp_path, window=8, **column).training.labels == ["run", "walk"]
    assert read(tmp_path, window=8, **folders).training.labels == ["ann", "bo"]


def test_names_that_differ_only_in_their_numbers_are_asked_about(tmp_path):
    (each_file, _) = offered(named(tmp_path, ["speed_1", "speed_2"]), "Say what to learn")
    assert read(tmp_path, window=8, **each_file).training.labels == ["speed_1", "speed_2"]
    named(tmp_path, ["clog_2", "clog_3"])
    with_numbers, _ = offered(tmp_path, "may be part of the labels")
    assert len(read(tmp_path, window=8, **with_numbers).training.labels) == 4


def test_gestures_with_pauses_between_them_are_cut_apart(tmp_path):
    rows = np.arange(400)
    for label in ("flex", "punch"):
        clock = 10 * rows + 5000 * (rows // 40)
        csv(tmp_path / f"{label}.csv", {"millis": clock, "ax": RNG.normal(size=400)})
    data = read(tmp_path)
    assert (len(data.training), len(data.validation), data.training.steps) == (16, 4, 40)
