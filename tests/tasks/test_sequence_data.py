"""Each layout is cut into the right windows, and nothing that validates also trains."""

import tracemalloc

import numpy as np
import pytest

from edgernn.errors import InputError
from edgernn.tasks.choice import settings_for
from edgernn.tasks.sequences.examples import read_sequence_data


def everything(sequences):
    return sequences.batch(np.arange(len(sequences)), sequences.steps)


def read(path, **options):
    return read_sequence_data(path, settings_for(path, options))


def write(path, header, *columns):
    path.parent.mkdir(parents=True, exist_ok=True)
    rows = (",".join(map(str, row)) for row in zip(*columns, strict=True))
    path.write_text("\n".join([header, *rows]))
    return path


def unique_values(count, first=0):
    """Rising unevenly, so that each names its row and the column passes for no counter."""
    return first + np.arange(count) * 10 + np.arange(count) ** 2 % 7


def test_a_forecast_validates_on_later_answers_than_it_trains_on(tmp_path):
    series = unique_values(400)
    path = write(tmp_path / "a.csv", "time,load", range(400), series)
    data = read(path, forecast="LOAD", window=12, horizon=5)
    assert data.recipe.columns == ["load"]
    answers = []
    for part in (data.training, data.validation):
        inputs, targets, _ = everything(part)
        last = np.searchsorted(series, inputs[:, -1, 0])
        np.testing.assert_array_equal(targets, series[last[:, None] + np.arange(1, 6)])
        answers.append(targets)
    assert answers[0].max() < answers[1].min()
    assert answers[1].max() == series[-1]


def test_folders_are_split_by_person(tmp_path):
    for label, offset in (("walk", 0), ("sit", 5000)):
        for person in range(8):
            values = unique_values(300, 10_000 * person + offset)
            write(tmp_path / label / f"{label}_p{person}.csv", ",ax", range(300), values)
    data = read(tmp_path, window=32)
    (train_x, train_y, _), (held_x, held_y, _) = (
        everything(data.training),
        everything(data.validation),
    )
    assert data.training.labels == ["sit", "walk"]
    assert not set((train_x // 10_000).ravel()) & set((held_x // 10_000).ravel())
    assert set(held_y) == {0, 1}
    np.testing.assert_array_equal(train_y, train_x[:, -1, 0] % 10_000 < 5000)


def test_a_label_with_one_recording_is_split_by_time(tmp_path):
    for label, offset in (("a", 0), ("b", 50_000)):
        write(tmp_path / label / "only.csv", "ax", unique_values(500, offset))
    data = read(tmp_path, window=20)
    (train_x, _, _), (held_x, held_y, _) = everything(data.training), everything(data.validation)
    assert set(held_y) == {0, 1}
    assert not set(train_x.ravel()) & set(held_x.ravel())


def test_labelled_rows_keep_their_labels_and_their_subjects_apart(tmp_path):
    values, subjects = unique_values(600), np.arange(600) // 100
    labels = np.where(values % 3 == 0, "On", "off")
    labels[::2] = np.char.lower(labels[::2])
    data = read(
        write(tmp_path / "a.csv", "subject,ax,Activity", subjects, values, labels), window=25
    )
    assert [label.lower() for label in data.training.labels] == ["off", "on"]
    seen = []
    for part in (data.training, data.validation):
        inputs, targets, _ = everything(part)
        np.testing.assert_array_equal(targets, inputs[..., 0] % 3 == 0)
        people = inputs[..., 0] // 1000
        assert (people == people[:, :1]).all()
        seen.append(set(people.ravel()))
    assert not seen[0] & seen[1]


@pytest.mark.parametrize("separator", ["   ", ",", "\t"])
@pytest.mark.parametrize("filler", ["", "NaN"])
def test_lines_of_different_lengths_are_masked_without_losing_real_zeros(
    tmp_path, separator, filler
):
    lines = [[(-1.0) ** n, *range(4 + n % 3), *[filler] * (2 - n % 3)] for n in range(20)]
    (tmp_path / "a.txt").write_text("\n".join(separator.join(map(str, line)) for line in lines))
    data = read(tmp_path / "a.txt")
    inputs, _, real = everything(data.training)
    assert data.training.labels == ["-1", "1"]
    assert set(real.sum(axis=1)) == {4, 5, 6}
    np.testing.assert_array_equal(inputs[real, 0], np.nonzero(real)[1])
    assert (inputs[~real] == data.recipe.padding).all()


@pytest.mark.parametrize(
    ("x", "extra", "padding"),
    [
        ([[1, 2, 3], [2, 1, 0]], {}, 0),
        ([[0, 2, 3], [2, 1, 1]], {}, 0),
        ([[1, 0, 3], [2, 1, 0]], {}, None),
        ([[1, 2, 3], [2, 1, 9]], {"lengths": [3, 2] * 10}, 0),
        ([[1.0, 2, 3], [2, 1, np.nan]], {}, 0),
    ],
)
def test_arrays_show_whether_they_are_padded(tmp_path, x, extra, padding):
    np.savez(tmp_path / "a.npz", X=np.tile(x, (10, 1)), y=["cat", "dog"] * 10, **extra)
    data = read(tmp_path / "a.npz")
    assert data.recipe.padding == padding
    assert data.recipe.tokens == (np.array(x).dtype.kind == "i")
    assert everything(data.validation)[2].all() == (padding is None)


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"x": np.zeros((4, 3, 2))}, "x=x, y=y"),
        ({"x": np.zeros((4, 3, 2)), "y": [0, 1]}, "an entry for each sequence"),
        ({"x": np.ones((4, 3, 2)), "y": [1] * 4}, "1 different labels"),
        ({"x": [[1, 2], [3, 40_000]], "y": [0, 1]}, "token ids"),
        ({"x": [[0, 2], [3, 4]], "y": [0, 1], "lengths": [2, 1]}, "Add 1"),
        ({"x": [[np.inf, 2], [3, 4]], "y": [0, 1]}, "inf at sequence 0, step 0"),
        ({"x": [[1.0, 2], [3, 4]], "y": [0.5, np.nan]}, "nan at sequence 1"),
    ],
)
def test_bad_arrays_are_refused(tmp_path, arrays, message):
    np.savez(tmp_path / "a.npz", **arrays)
    with pytest.raises(InputError, match=message):
        read(tmp_path / "a.npz")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "give --label or --forecast"),
        ({"forecast": "wind"}, "no column 'wind'. Its columns are 'ax', 'ay'"),
        ({"forecast": "ax", "window": 200}, "smaller --window"),
        ({"forecast": "ax", "window": 90, "horizon": 8}, "smaller --window"),
        ({"label": "ay", "horizon": 3}, "--horizon does not apply"),
        ({"label": "ay", "columns": "ax,ay"}, "is the label"),
        ({"label": "ay", "decoder": True}, "--decoder does not apply to classifying.*--forecast"),
    ],
)
def test_options_that_do_not_suit_the_table_are_named(tmp_path, options, message):
    path = write(tmp_path / "a.csv", "ax,ay", unique_values(100), np.arange(100) ** 2 % 3)
    with pytest.raises(InputError, match=message):
        read(path, **options)


def test_memory_does_not_grow_with_the_window(tmp_path):
    path = write(tmp_path / "a.csv", "load", unique_values(40_000))

    def peak(window):
        tracemalloc.start()
        assert len(read(path, forecast="load", window=window, horizon=window).training) > 25_000
        return (tracemalloc.get_traced_memory()[1], tracemalloc.stop())[0]

    assert peak(2000) < 1.5 * peak(10)
