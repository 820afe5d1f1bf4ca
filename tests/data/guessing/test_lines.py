"""On a line that holds a sequence, the steps are told from what stands beside them."""

import numpy as np
import pandas as pd
import pytest

from tests.data.reading import csv, later, offered, read

RNG = np.random.default_rng(0)
LABELS = np.tile([1, 2], 20)


def waves(channels=1, steps=20):
    """(lines, steps, channels), each channel at a level of its own."""
    phases = RNG.uniform(0, 6, (len(LABELS), 1, channels))
    return np.sin(phases + np.arange(steps)[:, None] / 5) + 5 * np.arange(channels)


def test_a_lines_number_is_no_step(tmp_path):
    steps, numbers = waves()[..., 0], np.arange(len(LABELS))
    numbered = csv(tmp_path / "a.csv", np.column_stack([numbers, steps, LABELS]), header=False)
    bare = csv(tmp_path / "b.csv", np.column_stack([steps, LABELS]), header=False)
    for data in (read(numbered), read(bare)):
        for path in (numbered, bare):
            np.testing.assert_allclose(later(path, data).values.ravel(), steps.ravel(), 1e-6)


def test_the_header_that_pandas_writes_is_no_data(tmp_path):
    pd.DataFrame(waves()[..., 0]).assign(y=LABELS).to_csv(tmp_path / "a.csv")
    data = read(tmp_path / "a.csv")
    assert data.training.labels == ["1", "2"] and data.training.values.shape == (40 * 20, 1)


@pytest.mark.parametrize(("name", "options"), [("subject", {}), ("q", {"group": "q"})])
def test_a_persons_lines_are_held_out_together(tmp_path, name, options):
    table = pd.DataFrame(waves()[..., 0]).add_prefix("t").assign(label=LABELS)
    data = read(csv(tmp_path / "a.csv", table.assign(**{name: np.arange(40) // 4})), **options)
    assert not set(data.training.recordings // 4) & set(data.validation.recordings // 4)


@pytest.mark.parametrize("channels", [4, 5, 8])
def test_channels_in_turn_are_counted(tmp_path, channels):
    for label in ("off", "on"):
        csv(tmp_path / f"{label}.csv", waves(channels).reshape(40, -1), header=False)
    assert read(tmp_path).training.values.shape[1] == channels


def test_named_channels_in_turn_are_asked_about_unless_each_goes_on_from_row_to_row(tmp_path):
    names = [f"{axis}{step}" for step in range(20) for axis in "xyz"]
    table = pd.DataFrame(waves(3).reshape(40, -1), columns=names).assign(label=np.sort(LABELS))
    path = csv(tmp_path / "a.csv", table)
    assert read(path, **offered(path, "one moment or")[1]).training.values.shape == (800, 3)
    table[names] = table[names].cumsum() + np.arange(40)[:, None] ** 2
    assert read(csv(path, table), window=4).recipe.layout == "rows"
