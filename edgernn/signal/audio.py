"""From samples to a network's input, in integers. runtime/edgernn_features.h is the twin.

Every array starts with an axis of streams or clips, which go side by side.
"""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from edgernn.graph.audio import ENCODING_SHIFTS, HELD_LOG_BITS, Features
from edgernn.graph.model import IntegerModel
from edgernn.graph.spectra import LOG_BITS
from edgernn.signal.butterflies import Complex
from edgernn.signal.spectra import band_logs, band_sums, spectra

SAMPLES_AT_ONCE = 1 << 19  # in the frames that are transformed together
LARGEST_VALUE = 1 << 30


class RunningFrames:
    """Takes samples in chunks of any length, from a reset, and has no clips."""

    def __init__(self, features: Features, streams: int) -> None:
        self._features = features
        self._samples = np.zeros((streams, features.lead), np.int16)

    def completed(self, samples: np.ndarray) -> np.ndarray:
        """(streams, frames, window): the frames that these samples complete."""
        self._samples = np.concatenate([self._samples, samples], axis=1)
        frames = whole_frames(self._features, self._samples)
        self._samples = self._samples[:, frames.shape[1] * self._features.transform.hop :]
        return frames


def whole_frames(features: Features, samples: np.ndarray) -> np.ndarray:
    window = features.transform.window
    if samples.shape[1] < window:
        return np.zeros((len(samples), 0, window), np.int16)
    return sliding_window_view(samples, window, axis=1)[:, :: features.transform.hop]


def spectra_of(features: Features, frames: np.ndarray) -> Complex:
    """(2, bins, streams * frames)"""
    return spectra(frames.reshape(-1, frames.shape[-1]), features.transform)


def values_of(features: Features, spectrum: Complex) -> np.ndarray:
    """(frames, width), for features that need no clip's peak."""
    return _cepstra(features, _plain_values(features, spectrum))


def clip_values(features: Features, clips: np.ndarray) -> np.ndarray:
    """(clips, samples) to (clips, frames, width), as the library makes them of each whole clip."""
    frames = whole_frames(features, np.pad(clips, ((0, 0), (features.lead, features.lead))))
    at_once = max(SAMPLES_AT_ONCE // (len(frames) * frames.shape[2]), 1)
    parts = []
    for first in range(0, frames.shape[1], at_once):
        part = _plain_values(features, spectra_of(features, frames[:, first : first + at_once]))
        parts.append(part.reshape(len(frames), -1, part.shape[-1]))
    values = np.concatenate(parts, axis=1)
    return _cepstra(features, _by_peak(features, values) if features.needs_peak else values)


def _plain_values(features: Features, spectrum: Complex) -> np.ndarray:
    if features.bands is None:
        by_frame = spectrum.transpose(2, 0, 1) if features.is_planar else spectrum.T
        return by_frame.reshape(len(by_frame), features.width)
    if features.has_logs:
        return band_logs(spectrum, features.bands)
    return band_sums(spectrum, features.bands) >> features.sum_shift


def _by_peak(features: Features, logs: np.ndarray) -> np.ndarray:
    dropped = LOG_BITS - HELD_LOG_BITS
    held = (logs + (1 << dropped - 1)) >> dropped
    peaks = held.max(axis=(1, 2), keepdims=True)
    held = np.maximum(held, peaks - features.depth) if features.depth else held
    return (held - peaks * features.is_relative) << dropped


def _cepstra(features: Features, logs: np.ndarray) -> np.ndarray:
    if features.cosines is None:
        return logs
    return np.stack([((logs * row) >> 16).sum(axis=-1) for row in features.cosines], axis=-1)


def real_values(features: Features, values: np.ndarray) -> np.ndarray:
    """In the units of the library."""
    return (values * (features.units * 2.0**features.sum_shift) + features.zeros).astype(np.float32)


def encoded(model: IntegerModel, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The network's input, and which of its elements had to be clipped."""
    assert model.audio
    rescaling, shift = model.audio.encoding, ENCODING_SHIFTS[model.io]
    limits, shifts = model.encodings[model.graph.inputs[0].name], rescaling.shifts & 31
    centred = (np.minimum(values, LARGEST_VALUE) - rescaling.offsets).astype(np.int32)
    room = LARGEST_VALUE >> shifts
    scaled = ((centred.clip(-room, room) << shifts) * rescaling.gains) >> 16
    steps = (scaled + (1 << shift - 1)) >> shift
    is_clipped = (steps < limits.low) | (steps > limits.high) | (np.abs(centred) > room)
    return steps.clip(limits.low, limits.high), is_clipped


def as_model_input(model: IntegerModel, values: np.ndarray) -> np.ndarray:
    """Real values that NAME_quantize would round just as the front end does."""
    assert model.audio
    steps, is_clipped = encoded(model, values)
    encoding = model.encodings[model.graph.inputs[0].name]
    rounded = (steps * encoding.scale.astype(float) + encoding.offset).astype(np.float32)
    return np.where(is_clipped, real_values(model.audio.features, values), rounded)
