"""From samples to log-mel features, in integers so that a device can match them bit for bit.

A feature is log2(1 + energy / floor) for one mel band of one frame, so digital silence gives 0,
which is also what a causal convolution pads with.
"""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from edgernn.graph.front_ends import FEATURE_BITS, HOP, LOG_MEL_1, LOG_MEL_2, WINDOW, FrontEnd
from edgernn.graph.spotter import Framing
from edgernn.signal import log_mel_1, log_mel_2

FRAMES_AT_ONCE = 128  # keeps the FFT's arrays in cache
_ARITHMETIC = {LOG_MEL_1: log_mel_1.log_mel, LOG_MEL_2: log_mel_2.log_mel}


def frames_of(samples: np.ndarray) -> np.ndarray:
    """Every whole frame, as a view. Frame i ends at sample WINDOW + i * HOP."""
    if len(samples) < WINDOW:
        return np.empty((0, WINDOW), samples.dtype)
    return sliding_window_view(samples, WINDOW)[::HOP]


def integer_features(samples: np.ndarray, front_end: FrontEnd) -> np.ndarray:
    """int16 samples to (frames, bands) features in Q8: exactly what the device computes."""
    frames = frames_of(samples)
    result = np.empty((len(frames), front_end.bands), np.int16)
    for start in range(0, len(frames), FRAMES_AT_ONCE):
        chunk = slice(start, start + FRAMES_AT_ONCE)
        result[chunk] = _ARITHMETIC[front_end](frames[chunk].astype(np.int64))
    return result


def features(samples: np.ndarray, front_end: FrontEnd) -> np.ndarray:
    """The integer features in the units that a model takes. float32 holds them exactly."""
    return integer_features(samples, front_end).astype(np.float32) / (1 << FEATURE_BITS)


def in_steps(frames: np.ndarray, framing: Framing) -> np.ndarray:
    """(frames, bands) to (steps, width). A last step that is not complete is dropped."""
    return frames[: len(frames) - len(frames) % framing.frames_per_step].reshape(-1, framing.width)


def step_features(samples: np.ndarray, framing: Framing) -> np.ndarray:
    """What a model takes for this audio, from a reset."""
    return in_steps(features(samples, framing.front_end), framing)


class RunningFrontEnd:
    """Takes samples in chunks of any length, from a reset."""

    def __init__(self, framing: Framing) -> None:
        self._framing, self._samples, self._frames = framing, np.zeros(0, np.int16), 0
        # The latest frame in each place of a step.
        self.features = np.zeros(framing.width, np.int16)

    def completed_steps(self, samples: np.ndarray) -> np.ndarray:
        """The Q8 features of each step that these samples complete."""
        self._samples = np.concatenate([self._samples, samples])
        new = integer_features(self._samples, self._framing.front_end)
        self._samples = self._samples[len(new) * HOP :]
        places = self.features.reshape(self._framing.frames_per_step, -1).copy()
        frames = np.vstack([places[: self._frames % len(places)], new])
        for index in range(len(frames))[-len(places) :]:
            places[index % len(places)] = frames[index]
        self.features, self._frames = places.ravel(), self._frames + len(new)
        return in_steps(frames, self._framing)
