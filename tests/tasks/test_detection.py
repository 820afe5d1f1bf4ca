"""The front ends against their definitions in float, and the rules of the detector."""

import numpy as np
import pytest

from edgernn.graph.front_ends import LOG_MEL_1, LOG_MEL_2
from edgernn.graph.spotter import Framing
from edgernn.signal.detector import fire, smoothed
from edgernn.signal.front_end import features, frames_of, step_features
from edgernn.tasks.keywords.trials import StreamTrial, splice


def float_features(samples, front_end):
    frames = frames_of(samples).astype(float)
    if front_end is LOG_MEL_1:
        frames -= frames.mean(axis=1, keepdims=True)
    spectrum = np.fft.rfft(frames * np.hanning(513)[:-1])[:, : 256 : 256 // front_end.bins]
    mels = np.log1p(np.arange(front_end.bins) * 8000 / front_end.bins / 700)
    edges = np.linspace(np.log1p(50 / 700), np.log1p(7600 / 700), front_end.bands + 2)
    heights = np.stack([np.interp(mels, edges, peak) for peak in np.eye(len(edges))[1:-1]], axis=1)
    np.testing.assert_allclose(front_end.mel_weights, 256 * heights, atol=1)
    floor = 2**18 if front_end is LOG_MEL_1 else 2**17
    return np.log2(1 + np.abs(spectrum) ** 2 @ front_end.mel_weights / floor)


@pytest.mark.parametrize("front_end", [LOG_MEL_1, LOG_MEL_2], ids=lambda own: own.name)
@pytest.mark.parametrize("level", [30, 1000, 20_000])
def test_the_float_twin_is_close_and_an_offset_changes_nothing(front_end, level):
    rng = np.random.default_rng(0)
    sound = np.sin(np.cumsum(np.linspace(0.05, 2, 8000))) + rng.normal(0, 0.1, 8000)
    samples = (level * sound).astype(np.int16)
    found = features(samples, front_end)
    np.testing.assert_allclose(found, float_features(samples, front_end), atol=0.05)
    np.testing.assert_equal(features(samples + 3000, front_end), found)


@pytest.mark.parametrize("decibels", [-60, -30, -10, 6])
def test_faint_bands_keep_their_place_beside_loud_ones(decibels):
    """The spectrum falls by 80 dB. At the last level, the samples clip."""
    spectrum = np.fft.rfft(np.random.default_rng(0).normal(size=16_000))
    sound = np.fft.irfft(spectrum * np.logspace(0, -4, len(spectrum)))
    sound *= 32768 * 10 ** (decibels / 20) / sound.std()
    samples = sound.round().clip(-32768, 32767).astype(np.int16)
    errors = features(samples, LOG_MEL_2) - float_features(samples, LOG_MEL_2)
    assert np.sqrt(np.mean(errors**2, axis=0)).max() < 0.05


@pytest.mark.parametrize(
    ("frames", "smoothing", "refractory"), [(1, 4, 30), (2, 2, 15), (3, 1, 10)]
)
def test_a_step_is_whole_frames_from_the_reset(frames, smoothing, refractory):
    samples = np.random.default_rng(0).integers(-999, 999, 512 + 6 * 320).astype(np.int16)
    framing, each = Framing(LOG_MEL_2, frames), features(samples, LOG_MEL_2)
    steps = step_features(samples, framing)
    assert steps.shape == (7 // frames, 32 * frames) and framing.refractory_steps == refractory
    np.testing.assert_equal(steps[1], each[frames : 2 * frames].ravel())
    scores = smoothed(np.eye(6)[:, :1], framing)[:, 0]
    assert scores.tolist() == [1 / smoothing] * smoothing + [0] * (6 - smoothing)


def test_the_best_label_over_its_own_threshold_fires_and_then_nothing_for_a_while():
    scores = np.zeros((12, 3))
    scores[1] = 0.5, 0.8, 0.9  # the last label has no threshold
    scores[[2, 4, 5], 0] = 0.6
    scores[10, 1] = 0.69
    assert fire(scores, np.array([0.5, 0.7, np.inf]), refractory=3) == [(1, 1), (5, 0)]


def test_misses_and_false_accepts_are_counted():
    clips = np.array([[100, 150], [400, 450], [700, 750]])
    trial = StreamTrial(np.zeros((1000, 1)), clips, Framing(LOG_MEL_2))
    scores = np.zeros((1000, 1))
    scores[[10, 110, 160, 460, 900]] = 1  # early, right, the same clip again, right, late
    assert trial.errors(scores, np.array([0.5]), 0) == (1, 3)


def test_a_stream_is_timed_in_steps():
    second = np.zeros(16_000, np.int16)
    trial = splice(np.tile(second, 4), [second], Framing(LOG_MEL_2, 2))
    assert trial.clips.tolist() == [[50, 75]] and trial.hours * 3600 == pytest.approx(5.5, abs=0.05)
    for step, errors in ((75 + 13, (0, 0)), (75 + 14, (1, 1))):  # half a second late, and later
        scores = np.eye(len(trial.features))[:, step, None]
        assert trial.errors(scores, np.array([0.5]), 0) == errors
