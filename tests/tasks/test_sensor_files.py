"""Sensor data as it comes: labels in names, recordings end to end, Edge Impulse, and units."""

import json

import numpy as np
import pytest

from edgernn import InputError
from edgernn.data.tables.parsing import read_table
from edgernn.tasks.choice import settings_for
from edgernn.tasks.sequences.examples import read_sequence_data
from edgernn.tasks.sequences.poses import worn_axis

RNG = np.random.default_rng(0)


def write(path, *recordings, gap="", header="ax,ay,az"):
    path.parent.mkdir(parents=True, exist_ok=True)
    parts = ["".join(",".join(f"{v:.4f}" for v in row) + "\n" for row in own) for own in recordings]
    path.write_text(f"{header}\n{gap.join(parts)}")
    return path


def gesture(rows=40):
    """It starts with a jolt, and dies away."""
    return np.exp(-np.arange(rows) / 9)[:, None] * RNG.uniform(1, 2, 3) + RNG.normal(
        0, 0.01, (rows, 3)
    )


def read(path, **options):
    return read_sequence_data(path, settings_for(path, options))


@pytest.mark.parametrize("pattern", ["{}_{}.csv", "{1}-{0}.txt", "{}.x{}k.csv", "imu {}{} log.csv"])
def test_labels_are_found_in_file_names(pattern, tmp_path):
    for label in ("Walk", "go_up"):
        for number in range(4):
            write(tmp_path / pattern.format(label, number), gesture())
    assert read(tmp_path).training.labels == ["go_up", "Walk"]


def test_names_with_two_parts_that_vary_are_refused(tmp_path):
    for name in ("ann_walk", "ann_run", "bob_walk", "bob_run"):
        write(tmp_path / f"{name}.csv", gesture())
    with pytest.raises(InputError, match="do not show which part is the label"):
        read(tmp_path)


@pytest.mark.parametrize(("gap", "lengths"), [("", [40] * 10), ("\n", [40] * 9 + [43])])
def test_recordings_that_lie_end_to_end_are_cut_apart(gap, lengths, tmp_path):
    write(tmp_path / "flex.csv", *map(gesture, lengths), gap=gap)
    write(tmp_path / "punch.csv", *map(gesture, [40] * 15), gap=gap)
    data = read(tmp_path)
    assert data.recipe.window == 40 and data.has_gestures
    assert len({*data.training.recordings, *data.validation.recordings}) == 25


def test_a_long_recording_for_each_label_is_not_cut(tmp_path):
    for label in ("fan", "pump"):
        write(tmp_path / f"{label}.csv", RNG.normal(size=(800, 3)).cumsum(axis=0))
    data = read(tmp_path)
    assert data.recipe.window == 64 and not data.has_gestures


def test_an_edge_impulse_export_keeps_its_split_and_its_stated_labels(tmp_path, capsys):
    for part, count in (("training", 8), ("testing", 2)):
        (tmp_path / part).mkdir()
        names = [f"old.{n}abc.json" for n in range(count)]
        for name in names:
            payload = {
                "sensors": [{"name": f"acc{a}"} for a in "XYZ"],
                "values": gesture().tolist(),
            }
            (tmp_path / part / name).write_text(json.dumps({"payload": payload}))
        files = [
            {"path": name, "label": {"type": "label", "label": "ab"[n % 2]}}
            for n, name in enumerate(names)
        ]
        (tmp_path / part / "info.labels").write_text(json.dumps({"files": files}))
    data = read(tmp_path / "training")
    assert data.training.labels == ["a", "b"] and data.recipe.columns == ["accX", "accY", "accZ"]
    assert (
        len(data.training) + len(data.validation) == 8 and "Left out" not in capsys.readouterr().err
    )
    (tmp_path / "training" / "old.0abc.json").write_text('{"payload": {"values": [[1]]}}')
    with pytest.raises(InputError, match="not an Edge Impulse recording"):
        read(tmp_path / "training")


@pytest.mark.parametrize("units", ["s,V,-", "[s],[m/s^2],", "\n(s),%,1"])
def test_a_row_of_units_makes_no_difference(units, tmp_path):
    values = gesture()
    clean = read_table(write(tmp_path / "a.csv", values))
    other = read_table(write(tmp_path / "b.csv", values, header=f"ax,ay,az\n{units}"))
    np.testing.assert_equal(other.numbers(other.names), clean.numbers(clean.names))


def test_a_first_row_of_missing_values_is_not_taken_for_units(tmp_path):
    table = read_table(write(tmp_path / "a.csv", gesture(), header="ax,ay,az\nNaN,NaN,NaN"))
    with pytest.raises(InputError, match="row 2"):
        table.numbers(table.names)


@pytest.mark.parametrize(("turn", "axis"), [(0.1, None), (2, "y")])
def test_a_sensor_is_turned_in_training_only_if_it_was_worn_at_different_angles(
    turn, axis, tmp_path
):
    for label in ("sit", "walk"):
        for person in range(6):
            pose = [0.6 * np.cos(turn * person), 0.8, 0.6 * np.sin(turn * person)]
            write(tmp_path / label / f"{person}.csv", pose + RNG.normal(0, 0.1, (300, 3)))
    data = read(tmp_path)
    assert worn_axis(data.training, data.recipe.columns) == axis


def test_a_recording_named_info_is_data_like_any_other(tmp_path):
    for label in ("flex", "punch"):
        for name in ("info", "second", "third"):
            write(tmp_path / label / f"{name}.csv", gesture())
    data = read(tmp_path)
    assert len(data.training) + len(data.validation) == 6
