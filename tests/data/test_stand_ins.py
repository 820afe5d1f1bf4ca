"""Stand-ins are like the data in its summaries, and unlike it in every stretch."""

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view

from edgernn.data.stand_ins import stand_ins
from edgernn.graph.structure import Length, Port


def like(x, count=64, **port):
    width = x.shape[2] - ("mask_value" in port)
    return stand_ins((Port("x", width, Length(), **port),), {"x": x}, count)["x"]


def smooth(rng, sequences, steps, features):
    noise = rng.normal(size=(sequences, steps + 7, features))
    return sliding_window_view(noise, 8, axis=1).mean(axis=3)


def correlation(a, b):
    return np.corrcoef(a.ravel(), b.ravel())[0, 1]


def test_they_keep_ranges_and_how_features_move():
    x = smooth(np.random.default_rng(0), 100, 50, 3)
    x[..., 1] = np.exp(3 * x[..., 0]) + x[..., 1] / 10
    x[..., 2] = 7
    made = like(x)
    spans = np.ptp(x, axis=(0, 1))
    for end in (np.min, np.median, np.max):
        assert (np.abs(end(made, axis=(0, 1)) - end(x, axis=(0, 1))) <= spans / 16).all()
    assert (made.max(axis=(0, 1)) >= x.max(axis=(0, 1))).all()
    assert correlation(made[..., 0], np.log(made[..., 1].clip(0.1))) > 0.9
    assert correlation(made[:, 1:, 0], made[:, :-1, 0]) == pytest.approx(7 / 8, abs=0.05)


def test_quiet_and_lively_sequences_stay_apart():
    x = smooth(np.random.default_rng(0), 100, 50, 2) * np.resize([0.01, 1], 100)[:, None, None]
    sizes = like(x).std(axis=(1, 2))
    assert 0.4 < np.mean(sizes < 0.01) < 0.6 and np.mean(sizes > 0.1) > 0.4


@pytest.mark.parametrize(("rows", "features"), [(60, 40), (150, 32), (400, 12)])
def test_no_stretch_of_overlapping_windows_comes_back(rows, features):
    """Each row lies in many windows, so there seem to be frames enough to learn it by heart."""
    rng = np.random.default_rng(rows)
    table, other = rng.normal(size=(2, rows, features))
    made = like(np.tile(sliding_window_view(table, 32, axis=0).swapaxes(1, 2), (4, 1, 1)), 4)

    def likeness(recording):
        ours, theirs = (
            sliding_window_view(x, 4, axis=-2).reshape(-1, 4 * features) for x in (made, recording)
        )
        ours, theirs = (x / np.linalg.norm(x, axis=1, keepdims=True) for x in (ours, theirs))
        return (ours @ theirs.T).max(axis=1).mean()

    assert likeness(table) < likeness(other) + 0.1


def nearest(rows, made):
    """For each row, how near any made one comes in its worst feature, as a share of the range."""
    gaps = np.abs(rows[:, None] - made.reshape(-1, rows.shape[1])) / np.ptp(made, axis=(0, 1))
    return gaps.max(axis=2).min(axis=1)


def test_what_never_changes_in_a_persons_recordings_does_not_come_back():
    rng = np.random.default_rng(0)
    people = rng.uniform([20, 150, 50, 4], [80, 190, 110, 10], (4, 4))
    pulses = smooth(rng, 400, 32, 1) + np.arange(400)[:, None, None] // 100
    x = np.concatenate([people.repeat(100, axis=0)[:, None].repeat(32, axis=1), pulses], axis=2)
    assert nearest(people, like(x)[..., :4]).min() > 0.02


def test_a_few_vectors_that_are_given_again_and_again_do_not_come_back():
    speakers = np.random.default_rng(0).normal(size=(4, 8))
    assert nearest(speakers, like(speakers.repeat(1000, axis=0)[:, None])).min() > 0.05


def test_a_row_that_is_highest_in_every_feature_is_blurred():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(100, 30, 1)) + rng.normal(size=(100, 30, 24)) / 20
    x[7, 3] += 6
    assert nearest(x[7, 3:4], like(x, 4)) > 0.02


def test_tokens_and_padding_are_drawn_anew():
    rng = np.random.default_rng(0)
    ids = rng.integers(1, 50, (200, 30)) * (np.arange(30) < rng.integers(10, 31, (200, 1)))
    made = like(ids[..., None].astype(np.float32), vocabulary=50)[..., 0].astype(int)
    assert made.max() < 50 and (np.diff((made > 0).astype(int)) <= 0).all()
    assert np.mean(made > 0) == pytest.approx(np.mean(ids > 0), abs=0.03)
    runs = {tuple(run) for run in sliding_window_view(ids[:, :10], 6, axis=1).reshape(-1, 6)}
    assert not runs & {tuple(sequence[:6]) for sequence in made}


def test_masked_frames_stay_out_of_the_summary():
    rng = np.random.default_rng(0)
    used = (np.arange(20) < rng.integers(5, 21, (50, 1)))[..., None]
    x = np.concatenate([(1000 + rng.normal(size=(50, 20, 2))) * used, used], axis=2)
    made = like(x, mask_value=0.0)
    is_used = made[..., -1] > 0
    assert made[is_used][:, :2].min() > 990 and not made[~is_used].any() and not is_used.all()


@pytest.mark.parametrize("shape", [(1, 1, 1), (1, 1, 5), (3, 2, 1), (2, 1, 300), (1, 500, 1)])
def test_any_shape_will_do(shape):
    made = like(np.random.default_rng(0).normal(size=shape), 4)
    assert made.shape == (4, *shape[1:]) and np.isfinite(made).all()
