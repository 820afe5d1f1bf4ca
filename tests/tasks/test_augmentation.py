"""Varying sensor readings."""

from types import SimpleNamespace

import numpy as np
import pytest

from edgernn import InputError
from edgernn.tasks.sequences.augmentation import TILT, Augmenter, Variation, vector_columns

COLUMNS = ["aX", "aY", "aZ", "gx", "gy", "gz", "heat"]
PADDING = -8


def varied(*frames, columns=COLUMNS, **options):
    """200 versions of the frames, which are followed by padding that must stay."""
    sequences = SimpleNamespace(rule="whole", padding=PADDING)
    x = np.tile(np.float32([*frames, [PADDING] * 7]), (200, 1, 1))
    x = Augmenter(Variation(**options), sequences, columns, None, seed=0)(x)
    assert (x[:, -1] == PADDING).all()
    return x[:, :-1]


def test_vectors_are_found_by_name():
    columns = ["max flux", "ay", "ax", "az", "x_gyro (dps)", "y_gyro (dps)", "z_gyro (dps)", "mx"]
    assert vector_columns(columns).tolist() == [[2, 1, 3], [4, 5, 6]]


def test_vectors_turn_together_about_the_axis():
    x = varied([0, 2, 0, 1, 0, 0, 7], rotate="y")[:, 0]
    along, across = x[:, :3], x[:, 3:6]
    np.testing.assert_allclose(np.linalg.norm(np.cross(along, across), axis=1), 2, rtol=1e-5)
    assert along[:, 1].min() >= 2 * np.cos(TILT) and across[:, 0].min() < -0.9
    assert (x[:, 6] == 7).all()


def test_mirrored_columns_change_sign_together():
    x = varied([1] * 7, mirror=["ax", "GY"])[:, 0]
    assert np.unique(x, axis=0).tolist() == [[-1, 1, 1, 1, -1, 1, 1], [1] * 7]


def test_vigour_changes_the_swing_and_leaves_the_level():
    x = varied([9] * 7, [11] * 7, vigour=0.3)
    np.testing.assert_allclose(x.mean(axis=1), 10, rtol=1e-5)
    assert np.log(x[:, 1, 0] - 10).std() == pytest.approx(0.3, rel=0.2)


@pytest.mark.parametrize("options", [{"rotate": "y"}, {"mirror": ["h"]}])
def test_columns_that_are_not_there_are_named(options):
    with pytest.raises(InputError, match=f"--{next(iter(options))}"):
        varied([1] * 7, columns=list("abcdefg"), **options)
