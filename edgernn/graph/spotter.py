"""The numbers that turn a network into a keyword spotter, shared by numpy and the C emitter."""

from dataclasses import dataclass

import numpy as np

FRONT_END = "log-mel-1"  # saved with each model; any change to the numbers below needs a new name
SAMPLE_RATE = 16_000
WINDOW = 512  # samples in a frame: 32 ms
HOP = 320  # samples from one frame to the next: 20 ms
BANDS = 40
LOWEST_HZ, HIGHEST_HZ = 50, 7600
FEATURE_BITS = 8  # fraction bits of an integer feature
FLOOR_BITS = 20  # the energy floor, 2**20, is about that of noise of 2 sample steps RMS

POINTS = WINDOW // 2  # the real FFT is a complex one of half the length

SMOOTHING_FRAMES = 4  # a score is the mean probability over this many frames
SCORE_ONE = 1 << 15
NEVER = 65535  # the threshold of a label that is no keyword
FEATURE_GAIN_BITS = 14


def _mel_triangles() -> tuple[np.ndarray, np.ndarray]:
    """Each bin's segment (the gap between two band centres) and its Q8 height on the rising side.

    A bin in segment s gives `height` to band s and `256 - height` to band s - 1.
    """
    lowest, highest, bins = (
        np.log1p(hertz / 700)
        for hertz in (LOWEST_HZ, HIGHEST_HZ, np.arange(POINTS) * SAMPLE_RATE / WINDOW)
    )
    position = np.floor((bins - lowest) / (highest - lowest) * (BANDS + 1) * 256).astype(np.int64)
    return position >> 8, position & 255


_angles = 2 * np.pi * np.arange(WINDOW) / WINDOW
HANN = np.rint((1 - np.cos(_angles)) * 8192).astype(np.int64)  # Q14
COSINE = np.rint(np.cos(_angles) * 32767).astype(np.int64)  # Q15
SINE = np.rint(np.sin(_angles) * 32767).astype(np.int64)
LOG2_FRACTION = np.rint(np.log2(1 + np.arange(256) / 256) * 256).astype(np.int64)  # Q8
# Where the in-place FFT leaves each bin: its index with the base-4 digits reversed.
BIN_PLACE = np.arange(POINTS).reshape(4, 4, 4, 4).transpose().ravel()
BIN_SEGMENT, BIN_HEIGHT = _mel_triangles()
HALVING = np.rint(2 ** (15 - np.arange(64) / 64)).astype(np.int64)  # 2**-x, from Q6 to Q15


@dataclass(frozen=True, eq=False)
class Spotter:
    """What differs from one keyword model to the next."""

    feature_offset: np.ndarray  # the network's input is (feature - offset) * gain / 2**14
    feature_gain: np.ndarray
    logit_gain: int  # a gap between logits, times gain / 2**shift, is in Q6 halvings
    logit_shift: int
    thresholds: np.ndarray  # a Q15 score for each label
    refractory_frames: int  # nothing fires for this long after a detection
