"""Varying sensor readings."""

from types import SimpleNamespace

import numpy as np
import pytest

from edgernn import InputError
from edgernn.data.tables.sequences import Sequences
from edgernn.tasks.sequences.augmentation import TILT, Augmenter, Variation, vector_columns
from edgernn.tasks.sequences.batches import Spread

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


def recording_of(values):
    spans = np.array([0]), np.array([len(values)]), np.array([0])
    return Sequences(np.float32(values), *spans, np.zeros((len(values), 1)), "every", [])


def test_a_stream_keeps_its_calibration_until_it_is_reset():
    x, spread = np.full((200, 400, 1), 1.0), Spread(np.zeros(1), np.ones(1))
    augmenter = Augmenter(Variation(augment=1), recording_of(x[0]), ["a"], spread, seed=0)
    reset = np.arange(200) < 100
    first = augmenter(x, np.ones(200, bool)).mean(axis=(1, 2))
    changes = augmenter(x, reset).mean(axis=(1, 2)) - first
    assert changes[reset].std() > 0.2 and changes[~reset].std() < 0.02


def test_each_column_gets_as_much_noise_again_as_it_has():
    rng, time = np.random.default_rng(0), np.arange(5000)
    noisy_trend, counter, steps = time + rng.normal(0, 3, 5000), time, time // 100
    recording = recording_of(np.column_stack([noisy_trend, counter, steps]))
    variation, spread = Variation(sensor_noise=1), Spread.of(recording.values)
    added = Augmenter(variation, recording, list("abc"), spread, seed=0)(np.zeros((1, 5000, 3)))
    np.testing.assert_allclose(added[0].std(axis=0), [3, 0, 0], rtol=0.1)
