"""From a keyword network's logits to detections, in the integers that the device uses."""

import math
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from edgernn.engines.encoding import stored
from edgernn.engines.reference import Reference
from edgernn.graph.front_ends import FEATURE_BITS, HOP, SAMPLE_RATE, WINDOW
from edgernn.graph.model import IntegerModel
from edgernn.graph.row_spotter import Windows
from edgernn.graph.spotter import (
    FEATURE_GAIN_BITS,
    HALVING,
    NEVER,
    REFRACTORY_FRAMES,
    SCORE_ONE,
    Framing,
    Gate,
    Spotter,
)
from edgernn.signal.gate import RunningGate


@dataclass(frozen=True)
class Detection:
    milliseconds: int  # at the end of the frame that fired
    label: int
    score: int  # Q15

    @classmethod
    def at_step(cls, framing: Framing, step: int, label: int, score: int) -> Self:
        """Steps count from 0 at a reset."""
        samples = WINDOW - HOP + (step + 1) * framing.samples_per_step
        return cls(samples * 1000 // SAMPLE_RATE, label, score)


def make_spotter(
    model: IntegerModel, front_end: str, thresholds: Sequence[float | None], gate: Gate | None
) -> Spotter:
    """`thresholds` has a probability for each keyword, and None for each other label."""
    features = model.encodings[model.graph.inputs[0].name]
    return Spotter(
        np.rint(features.offset * 2**FEATURE_BITS).astype(np.int32),
        np.rint(2.0 ** (FEATURE_GAIN_BITS - FEATURE_BITS) / features.scale).astype(np.int32),
        *logit_terms(model),
        np.array([NEVER if t is None else max(round(t * SCORE_ONE), 1) for t in thresholds]),
        REFRACTORY_FRAMES,
        front_end,
        gate,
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


def moving_sums(values: np.ndarray, steps: int) -> np.ndarray:
    """Sums over that many of the latest steps of (..., steps, labels), from silence."""
    padding = [(0, 0)] * (values.ndim - 2) + [(steps, 0), (0, 0)]
    windows = sliding_window_view(np.pad(values, padding), steps, axis=-2)
    sums: np.ndarray = windows[..., 1:, :, :].sum(axis=-1)
    return sums


def smoothed(heard: np.ndarray, framing: Framing) -> np.ndarray:
    """The scores that a float model's probabilities (..., steps, labels) give."""
    return moving_sums(heard, framing.smoothing_steps) / framing.smoothing_steps


def fire(
    scores: np.ndarray, thresholds: np.ndarray, refractory: int, ready_at: int = 0
) -> list[tuple[int, int]]:
    """The (step, label) of each detection, from step `ready_at` on. `refractory` is in steps."""
    reached = scores >= thresholds
    events = []
    for step in np.flatnonzero(reached.any(axis=1)).tolist():
        if step >= ready_at:
            events.append((step, int(np.where(reached[step], scores[step], -1).argmax())))
            ready_at = step + refractory + 1
    return events


class RunningDetector:
    """From steps of Q8 features to detections. Its memory does not grow with the stream."""

    def __init__(self, model: IntegerModel, network: Reference) -> None:
        assert model.spotter
        self._model, self._spotter, self._framing = model, model.spotter, model.spotter.framing
        self._network = network
        network.reset(1)
        labels, bands = len(model.spotter.thresholds), self._framing.front_end.bands
        self._gate = model.spotter.gate and RunningGate(model.spotter.gate, bands)
        self._waiting: deque[np.ndarray] = deque(maxlen=model.spotter.lead_steps)
        self._recent = np.zeros((self._framing.smoothing_steps, labels), np.int64)
        self._steps = self._ready_at = 0
        self.scores = np.zeros(labels, np.int64)  # the latest step's

    def detect(self, steps: np.ndarray) -> list[Detection]:
        first, scores = self._steps, self.score(steps)
        refractory = self._spotter.refractory_steps
        events = fire(scores, self._spotter.thresholds, refractory, self._ready_at - first)
        if events:
            self._ready_at = first + events[-1][0] + refractory + 1
        return [
            Detection.at_step(self._framing, first + step, label, int(scores[step, label]))
            for step, label in events
        ]

    def score(self, steps: np.ndarray) -> np.ndarray:
        """The Q15 scores of each step."""
        if not len(steps):
            return self._recent[:0]
        smoothing = self._framing.smoothing_steps
        recent = np.vstack([self._recent, self._probabilities(steps)])
        scores = moving_sums(recent, smoothing)[smoothing:] // smoothing
        self._recent, self.scores = recent[-smoothing:], scores[-1]
        self._steps += len(steps)
        return scores

    def _probabilities(self, steps: np.ndarray) -> np.ndarray:
        """All 0 for a step at which the gate is shut."""
        is_open = self._gate.is_open(steps) if self._gate else np.ones(len(steps), bool)
        logits = np.zeros((len(steps), len(self.scores)), np.int32)
        rows, answers = list[np.ndarray](), []  # that the network takes, and which of them count
        for index, row in enumerate(encode_features(self._model, steps)):
            if is_open[index]:
                rows += [*self._waiting, row]
                answers.append(len(rows) - 1)
                self._waiting.clear()
            else:
                self._waiting.append(row)
        if rows:
            logits[is_open] = self._network.go_on(np.array([rows]))[0, answers]
        heard: np.ndarray = probabilities(self._spotter, stored(self._model, logits))
        return heard * is_open[:, None]
