"""From a network's outputs back to samples. runtime/edgernn_synthesis.h is the twin."""

import numpy as np

from edgernn.graph.audio import OVERLAP_BITS, SHARE_BITS, Audio, Synthesis
from edgernn.signal.butterflies import Complex, rotated
from edgernn.signal.spectra import inverses


def decoded(synthesis: Synthesis, outputs: np.ndarray) -> np.ndarray:
    """As gains that fit int16, or as the parts of bins."""
    rescaling = synthesis.decoding
    halves = (outputs.astype(np.int64) * rescaling.gains) >> (rescaling.shifts & 31)
    values = (((halves + 1) >> 1) + rescaling.offsets).astype(np.int32)
    return values.clip(-synthesis.limit, synthesis.limit).astype(np.int64)


def shaped(synthesis: Synthesis, spectrum: Complex, values: np.ndarray) -> Complex:
    """The spectrum that decoded values, (frames, width), make of the front end's."""
    if synthesis.kind == "band mask":
        assert synthesis.lower_bands is not None
        lower, upper = values[:, synthesis.lower_bands], values[:, synthesis.lower_bands + 1]
        values = lower + (((upper - lower) * synthesis.shares) >> SHARE_BITS)
    if synthesis.kind in ("band mask", "mask"):
        return (spectrum * values.T) >> 16
    parts = as_complex(values, synthesis.is_planar)
    if synthesis.kind == "part mask":
        return (spectrum * parts) >> 16
    return parts if synthesis.kind == "spectrum" else rotated(spectrum, parts[0], -parts[1])


def as_complex(values: np.ndarray, is_planar: bool) -> Complex:
    """(frames, 2 * bins) to (2, bins, frames)."""
    if is_planar:
        return values.reshape(len(values), 2, values.shape[1] // 2).transpose(1, 2, 0)
    return values.reshape(len(values), values.shape[1] // 2, 2).T


class RunningSamples:
    """Adds up the frames of several streams, from a reset, and hands their samples out."""

    def __init__(self, audio: Audio, streams: int) -> None:
        assert audio.synthesis
        self._synthesis, self._transform = audio.synthesis, audio.features.transform
        window, hop = self._transform.window, self._transform.hop
        self._overlap = np.zeros((streams, window - hop), np.int64)
        self._ready = np.zeros((streams, window - audio.features.lead), np.int16)

    def add(self, spectrum: Complex) -> None:
        """Its frames are all those of the first stream, then those of the second, and so on."""
        window, hop = self._transform.window, self._transform.hop
        values, shifts = inverses(spectrum, self._transform)
        shifts = (shifts[:, None] + self._synthesis.shift).clip(-30, 31)
        left = (-shifts).clip(0)
        values = values[:, :window].clip(-(1 << 30) >> left, (1 << 30) >> left) << left
        frames = ((values * self._synthesis.taper) >> 16) >> shifts.clip(0)
        frames = frames.reshape(len(self._ready), -1, window)
        done = frames.shape[1] * hop
        sums = np.pad(self._overlap, ((0, 0), (0, done)))
        for index in range(frames.shape[1]):
            sums[:, index * hop :][:, :window] += frames[:, index]
        samples = ((sums[:, :done].astype(np.int32) >> OVERLAP_BITS - 1) + 1) >> 1
        self._overlap = sums[:, done:]
        self._ready = np.hstack([self._ready, samples.clip(-32768, 32767).astype(np.int16)])

    def take(self, count: int) -> np.ndarray:
        """The next samples. There are as many as have gone into the front end."""
        taken, self._ready = self._ready[:, :count], self._ready[:, count:]
        return taken
