"""Turning sensor readings."""

import numpy as np

from edgernn.training.loop import Batch
from edgernn.training.rotation import TILT, rotated, vector_columns


def test_vectors_are_found_by_name():
    columns = ["max flux", "aY", "aX", "aZ", "x_gyro (dps)", "y_gyro (dps)", "z_gyro (dps)", "mx"]
    assert vector_columns(columns).tolist() == [[2, 1, 3], [4, 5, 6]]
    assert not len(vector_columns(["x", "y", "t"]))


def test_vectors_turn_together_about_the_axis_and_padding_stays():
    frame = np.float32([0, 2, 0, 1, 0, 0, 7])
    batch = Batch(np.tile([frame, np.full(7, -8, "f")], (200, 1, 1)), np.zeros(200))
    x = rotated(batch, np.arange(6).reshape(2, 3), "y", -8, np.random.default_rng(0)).inputs
    along, across = x[:, 0, :3], x[:, 0, 3:6]
    assert (x[:, 1] == -8).all() and (x[:, 0, 6] == 7).all()
    np.testing.assert_allclose(np.linalg.norm(np.cross(along, across), axis=1), 2, rtol=1e-5)
    assert along[:, 1].min() >= 2 * np.cos(TILT) and across[:, 0].min() < -0.9
