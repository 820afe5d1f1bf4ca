"""Saved recipes read tables as they did when they were saved."""

import zipfile
from pathlib import Path

import numpy as np
import pytest

import edgernn
from edgernn.data.data_sets import read_later_data, read_later_inputs
from edgernn.data.reading.windows import model_inputs
from edgernn.formats.notes import Notes
from tests.data.reading import csv

FOLDER = Path(__file__).parent
VALUES = np.random.default_rng(0).normal(size=(40, 2)).astype(np.float32)


def unpacked(name, folder):
    with zipfile.ZipFile(FOLDER / name) as archive:
        archive.extractall(folder)
    return folder / "export", np.load(folder / "expected.npz")


def test_an_alarm_of_version_1_gives_its_bits_for_a_table(tmp_path):
    export, expected = unpacked("version_1_alarm.zip", tmp_path)
    rows = expected["x"][0].astype(float)
    columns = dict(zip(["ax", "wave", "temperature", "flow"], rows.T, strict=True))
    table = csv(
        tmp_path / "a.csv", {"millis": 7 * np.arange(len(rows))} | columns, newest_first=True
    )
    np.testing.assert_equal(edgernn.run(export, table, raw=True).outputs, expected["y"][:1])


def test_a_recipe_of_version_2_keeps_its_group_rate_and_ranges(tmp_path):
    export, expected = unpacked("version_2_recipe.zip", tmp_path)
    count, steps, _ = expected["x"].shape
    power = expected["x"].ravel().astype(float)
    columns = {
        "unit": np.arange(count).repeat(steps),
        "millis": np.tile(np.arange(steps), count) * 20,
    }
    table = csv(tmp_path / "a.csv", columns | {"power": power})
    np.testing.assert_equal(edgernn.run(export, table, raw=True).outputs, expected["y"])
    for change, message in (
        ({"millis": 2 * columns["millis"]}, "25 Hz"),
        ({"power": 1e3 * power}, "units"),
    ):
        with pytest.raises(edgernn.InputError, match=message):
            edgernn.run(export, csv(table, columns | {"power": power} | change))


@pytest.mark.parametrize(
    ("saved", "shape"),
    [
        ({"layout": "forecast", "target": "b", "window": 4, "horizon": 2}, (2 * 15, 4, 1)),
        ({"layout": "predict", "outputs": ["b"], "window": 4, "carry_state": True}, (2, 20, 1)),
    ],
)
def test_version_1_had_the_task_as_its_layout_and_knew_people_by_name(tmp_path, saved, shape):
    notes = Notes.of({"table": saved | {"columns": ["a"]}})
    columns = {"subject": np.arange(40) // 20, "a": VALUES[:, 0], "b": VALUES[:, 1]}
    path = csv(tmp_path / "a.csv", columns)
    sequences = model_inputs(read_later_data(path, notes).sequences, notes.table, path)
    assert notes.table.layout == "rows" and dict(notes.table)["layout"] == saved["layout"]
    assert sequences.batch(slice(None), sequences.steps)[0].shape == shape


def test_version_1_had_the_label_first_on_a_line(tmp_path):
    notes = Notes.of({"labels": ["0", "1"], "table": {"layout": "lines"}})
    np.savetxt(tmp_path / "a.txt", np.column_stack([[1, 0], VALUES.T]))
    sequences = read_later_data(tmp_path / "a.txt", notes).sequences
    assert sequences.targets.tolist() == [1, 0] and sequences.lengths.tolist() == [40, 40]


def test_version_1_neither_cuts_nor_sorts_by_a_clock_and_runs_a_file_whole(tmp_path):
    saved = {"layout": "predict", "columns": ["a"], "outputs": ["b"], "carry_state": True}
    notes = Notes.of({"table": saved})
    columns = {"time": np.arange(40) % 10, "session": np.repeat([1, 1, 2, 1], 10)}
    path = csv(tmp_path / "a.csv", columns | {"a": VALUES[:, 0], "b": VALUES[:, 1]})
    scored = read_later_data(path, notes).sequences
    assert scored.lengths.tolist() == [20, 10, 10] and (scored.values == VALUES[:, :1]).all()
    assert read_later_inputs(path, "test", notes).sequences.lengths.tolist() == [40]
