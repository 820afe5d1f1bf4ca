"""From a keyword network's logits to detections, in the integers that the device uses."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from edgernn.engines.encoding import stored
from edgernn.engines.reference import Reference
from edgernn.graph.model import IntegerModel
from edgernn.graph.row_spotter import Windows
from edgernn.graph.spotter import (
    FEATURE_BITS,
    FEATURE_GAIN_BITS,
    HALVING,
    HOP,
    NEVER,
    SAMPLE_RATE,
    SCORE_ONE,
    SMOOTHING_FRAMES,
    WINDOW,
    Spotter,
)
from edgernn.signal.front_end import integer_features

REFRACTORY_FRAMES = 30  # longer than training lets a word's label linger


@dataclass(frozen=True)
class Detection:
    milliseconds: int  # at the end of the frame that fired
    label: int
    score: int  # Q15


def make_spotter(model: IntegerModel, thresholds: Sequence[float | None]) -> Spotter:
    """`thresholds` has a probability for each keyword, and None for each other label."""
    features = model.encodings[model.graph.inputs[0].name]
    return Spotter(
        np.rint(features.offset * 2**FEATURE_BITS).astype(np.int32),
        np.rint(2.0 ** (FEATURE_GAIN_BITS - FEATURE_BITS) / features.scale).astype(np.int32),
        *logit_terms(model),
        np.array([NEVER if t is None else max(round(t * SCORE_ONE), 1) for t in thresholds]),
        REFRACTORY_FRAMES,
    )


def logit_terms(model: IntegerModel) -> tuple[int, int]:
    """The gain and the shift that `probabilities` takes."""
    scale = float(model.encodings[model.graph.outputs[0].name].scale[0])
    fraction, exponent = math.frexp(max(scale, 2.0**-22) * math.log2(math.e) * 64)
    return int(fraction * 65536), max(16 - exponent, 0)


def encode_features(model: IntegerModel, features: np.ndarray) -> np.ndarray:
    assert model.spotter
    encoding = model.encodings[model.graph.inputs[0].name]
    scaled = (features.astype(np.int32) - model.spotter.feature_offset) * model.spotter.feature_gain
    rounded = (scaled + (1 << (FEATURE_GAIN_BITS - 1)) + (scaled >> 31)) >> FEATURE_GAIN_BITS
    clamped: np.ndarray = rounded.clip(encoding.low, encoding.high)
    return clamped


def probabilities(spotter: Spotter | Windows, logits: np.ndarray) -> np.ndarray:
    """Softmax into Q15."""
    gaps = logits.max(axis=-1, keepdims=True) - logits.astype(np.int64)
    halvings = (gaps * spotter.logit_gain) >> spotter.logit_shift
    powers = HALVING[halvings & 63] >> np.minimum(halvings >> 6, 16)
    result: np.ndarray = (powers * (2**31 // powers.sum(axis=-1, keepdims=True))) >> 16
    return result


def moving_sums(values: np.ndarray) -> np.ndarray:
    """Sums over the last SMOOTHING_FRAMES frames of (..., frames, labels), from silence."""
    padding = [(0, 0)] * (values.ndim - 2) + [(SMOOTHING_FRAMES, 0), (0, 0)]
    windows = sliding_window_view(np.pad(values, padding), SMOOTHING_FRAMES, axis=-2)
    sums: np.ndarray = windows[..., 1:, :, :].sum(axis=-1)
    return sums


def fire(
    scores: np.ndarray, thresholds: np.ndarray, refractory: int, ready_at: int = 0
) -> list[tuple[int, int]]:
    """The (frame, label) of each detection, from frame `ready_at` on."""
    reached = scores >= thresholds
    events = []
    for frame in np.flatnonzero(reached.any(axis=1)).tolist():
        if frame >= ready_at:
            events.append((frame, int(np.where(reached[frame], scores[frame], -1).argmax())))
            ready_at = frame + refractory + 1
    return events


class ReferenceSpotter:
    """The numpy twin of NAME_spotter_feed. Its memory does not grow with the stream."""

    def __init__(self, model: IntegerModel) -> None:
        assert model.spotter
        self._model, self._spotter = model, model.spotter
        self.network = Reference(model.graph.stages[0])
        self.network.reset(1)
        labels = len(model.spotter.thresholds)
        self._samples = np.zeros(0, np.int16)
        self._recent = np.zeros((SMOOTHING_FRAMES, labels), np.int64)
        self.frames = self._ready_at = 0
        # Of the latest frame.
        self.features = np.zeros(model.graph.inputs[0].width, np.int16)
        self.scores = np.zeros(labels, np.int64)

    def feed(self, samples: np.ndarray) -> list[Detection]:
        first, scores = self.frames, self.score(samples)
        refractory = self._spotter.refractory_frames
        events = fire(scores, self._spotter.thresholds, refractory, self._ready_at - first)
        if events:
            self._ready_at = first + events[-1][0] + refractory + 1
        return [
            Detection(
                (WINDOW + (first + frame) * HOP) * 1000 // SAMPLE_RATE,
                label,
                int(scores[frame, label]),
            )
            for frame, label in events
        ]

    def score(self, samples: np.ndarray) -> np.ndarray:
        """The Q15 scores of each frame that these samples complete."""
        self._samples = np.concatenate([self._samples, samples])
        features = integer_features(self._samples)
        self._samples = self._samples[len(features) * HOP :]
        if not len(features):
            return self._recent[:0]
        frames = encode_features(self._model, features)
        logits = stored(
            self._model, np.vstack([self.network.step(frame[None]) for frame in frames])
        )
        recent = np.vstack([self._recent, probabilities(self._spotter, logits)])
        scores = moving_sums(recent)[SMOOTHING_FRAMES:] // SMOOTHING_FRAMES
        self._recent, self.frames = recent[-SMOOTHING_FRAMES:], self.frames + len(features)
        self.features, self.scores = features[-1], scores[-1]
        return scores
