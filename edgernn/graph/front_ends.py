"""The tables of each audio front end, shared by numpy and the C emitter.

A model is saved with its front end's name, so any change to that one's numbers needs a new name.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from edgernn.graph.spectra import rotations

SAMPLE_RATE = 16_000
WINDOW = 512  # samples in a frame: 32 ms
HOP = 320  # samples from one frame to the next: 20 ms
LOWEST_HZ, HIGHEST_HZ = 50, 7600
FEATURE_BITS = 8  # fraction bits of an integer feature


@dataclass(frozen=True)
class FrontEnd:
    name: str
    bands: int
    bins: int  # from 0 Hz to just under half the sample rate
    # A feature is log2(1 + power @ mel_weights / 2**floor_bits), where `power` is that of a plain
    # DFT of the windowed samples. The floor is about the energy of noise of 2 sample steps RMS.
    floor_bits: int

    @cached_property
    def _positions(self) -> np.ndarray:
        """Where each bin lies on the mel scale, in Q8 bands."""
        hertz = LOWEST_HZ, HIGHEST_HZ, np.arange(self.bins) * SAMPLE_RATE / 2 / self.bins
        lowest, highest, bins = (np.log1p(each / 700) for each in hertz)
        positions = (bins - lowest) / (highest - lowest) * (self.bands + 1) * 256
        return np.asarray(np.floor(positions), np.int64)

    @property
    def bin_heights(self) -> np.ndarray:
        """A bin in segment s gives its Q8 height to band s, and the rest of 256 to band s - 1."""
        return self._positions & 255

    @property
    def segment_starts(self) -> np.ndarray:
        """The first bin of each gap between two band centres, and the first beyond them all."""
        return np.searchsorted(self._positions >> 8, np.arange(self.bands + 2))

    @cached_property
    def mel_weights(self) -> np.ndarray:
        """(bins, bands), in Q8."""
        centres = 256 * (1 + np.arange(self.bands))
        weights: np.ndarray = np.maximum(256 - np.abs(self._positions[:, None] - centres), 0)
        return weights


LOG_MEL_1 = FrontEnd("log-mel-1", bands=40, bins=256, floor_bits=18)
LOG_MEL_2 = FrontEnd("log-mel-2", bands=32, bins=128, floor_bits=17)
FRONT_ENDS = {front_end.name: front_end for front_end in (LOG_MEL_1, LOG_MEL_2)}

_angles = 2 * np.pi * np.arange(WINDOW) / WINDOW
HANN = np.rint((1 - np.cos(_angles)) * 8192).astype(np.int64)  # Q14

# Of log-mel-1, whose real FFT is a complex one of half the length.
POINTS = WINDOW // 2
COSINE = np.rint(np.cos(_angles) * 32767).astype(np.int64)  # Q15
SINE = np.rint(np.sin(_angles) * 32767).astype(np.int64)
LOG2_FRACTION = np.rint(np.log2(1 + np.arange(256) / 256) * 256).astype(np.int64)  # Q8
# Where the in-place FFT leaves each bin: its index with the base-4 digits reversed.
BIN_PLACE = np.arange(POINTS).reshape(4, 4, 4, 4).transpose().ravel()
FIRST_PASS_ANGLES = np.outer(np.arange(POINTS // 4), [2, 4, 6])

# Of log-mel-2, which folds the frame in half and deals it into rows of four samples.
ROWS = WINDOW // 8


def twiddles(span: int, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Q14 cosines and sines, (count, 3), for joining four spectra of `span` points each."""
    return rotations(np.outer(np.arange(count), [1, 2, 3]) / (4 * span))
