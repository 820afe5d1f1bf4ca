"""What a .npz holds is judged by its values, and asked about where they leave it open."""

import numpy as np
import pytest

from edgernn.errors import InputError
from tests.data.reading import csv, offered, read

RNG = np.random.default_rng(0)
LABELS = np.arange(200) % 2


def saved(tmp_path, **arrays):
    np.savez(tmp_path / "a.npz", **arrays)
    return tmp_path / "a.npz"


@pytest.mark.parametrize(
    ("starts", "extra"), [((3, 30), {}), ((0, 45), {}), ((0, 0), {"lengths": [50] * 200})]
)
def test_zeros_around_a_pulse_are_data(tmp_path, starts, extra):
    first = np.array(starts)[LABELS, None]
    x = ((np.arange(50) >= first) & (np.arange(50) < first + 5)).astype(float)
    assert read(saved(tmp_path, x=x, y=LABELS, **extra)).recipe.padding is None


def test_zeros_before_a_step_are_data(tmp_path):
    x = (np.arange(50) > RNG.integers(5, 45, (200, 1))).astype(float)
    assert read(saved(tmp_path, x=x, y=LABELS)).recipe.padding is None


def test_words_whose_low_ids_are_commonest_are_tokens(tmp_path):
    assert read(saved(tmp_path, x=RNG.zipf(1.3, (200, 50)) % 2000, y=LABELS)).recipe.tokens


def test_groups_are_held_out_whole(tmp_path):
    groups = np.arange(200) // 20
    data = read(saved(tmp_path, x=RNG.normal(size=(200, 9)), y=LABELS, groups=groups))
    assert not set(groups[data.training.recordings]) & set(groups[data.validation.recordings])


def test_zeros_that_are_taken_for_padding_are_announced(tmp_path, capsys):
    x = RNG.normal(size=(200, 50)) * (np.arange(50) < RNG.integers(9, 50, (200, 1)))
    assert read(saved(tmp_path, x=x, y=LABELS)).recipe.padding == 0
    assert "are padding" in capsys.readouterr().err


WAVES = np.sin(np.arange(50) / 4 + RNG.uniform(0, 6, (200, 1)))


@pytest.mark.parametrize(
    "x",
    [
        RNG.integers(0, 1024, (200, 50), np.int16),
        RNG.normal(512, 200, (200, 50)).clip(0, 1023).astype(int),
        RNG.normal(512, 40, (200, 50)).astype(int),
        (100 + 100 * WAVES).astype(int),
    ],
)
def test_integers_that_may_be_readings_are_asked_about(tmp_path, x):
    readings, tokens = offered(path := saved(tmp_path, x=x, y=LABELS), "holds integers")
    assert not read(path, **readings).recipe.tokens and read(path, **tokens).recipe.tokens


def test_plain_cases_need_no_option(tmp_path):
    assert not read(saved(tmp_path, x=(900 * WAVES).astype(np.int16), y=LABELS)).recipe.tokens
    assert read(saved(tmp_path, x=RNG.integers(1, 5000, (200, 50)), y=LABELS)).recipe.tokens
    assert len(read(saved(tmp_path, x=WAVES, y=np.arange(200) % 35)).training.labels) == 35


@pytest.mark.parametrize("y", [RNG.integers(0, 126, 200), np.arange(200) % 40 * 5])
def test_integers_that_may_be_amounts_are_asked_about(tmp_path, y):
    amounts, classes = offered(path := saved(tmp_path, x=WAVES, y=y), "different integers")
    assert read(path, **amounts).training.targets.ravel().tolist() == y.tolist()
    assert len(read(path, **classes).training.labels) == len(set(y))


def test_options_for_the_other_kind_of_data_are_refused(tmp_path):
    with pytest.raises(InputError, match="--group does not apply to arrays"):
        read(saved(tmp_path, x=WAVES, y=LABELS), group="a")
    with pytest.raises(InputError, match="--answers does not apply to tables"):
        read(csv(tmp_path / "a.csv", {"x": WAVES[:, 0], "label": LABELS}), answers="labels")


@pytest.mark.parametrize("swing", [0.1, 3])
def test_changes_that_float32_would_lose_are_named(tmp_path, swing):
    hertz = 1e7 + swing * WAVES
    with pytest.raises(InputError, match=r"Feature 0 .* Subtract (10,000,000|9,999,999)"):
        read(saved(tmp_path, x=hertz, y=LABELS))
    path = csv(tmp_path / "a.csv", {"x": WAVES[:, 1], "f": hertz[:, 0], "still": 1e7})
    for options in ({"forecast": "x"}, {"predict": "f"}):
        with pytest.raises(InputError, match=r"column 'f' .* Subtract (10,000,000|9,999,999)"):
            read(path, **options)
    assert read(path, forecast="x", columns="x,still").recipe.columns == ["x", "still"]
