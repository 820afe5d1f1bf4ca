"""From the network's outputs to detections of enrolled words. runtime/edgernn_words.h is its twin.

A template is matched by dynamic time warping. Each of its frames is paired with one heard frame,
in order, so that the word may be said at half to twice the template's speed. A score is the mean
likeness of the best such pairs that end now.
"""

from dataclasses import dataclass

import numpy as np

from edgernn.engines.encoding import stored
from edgernn.engines.reference import Reference
from edgernn.graph.front_ends import SAMPLE_RATE
from edgernn.graph.model import IntegerModel
from edgernn.graph.spotter import SCORE_ONE
from edgernn.graph.words import LIKENESS_BITS, UNIT_BITS, WAIT_STEPS
from edgernn.signal.detector import Detection, encode_features

LATE_SAMPLES = 2 * SAMPLE_RATE // 5  # a word has fired by so long after its end


def unit_frames(vectors: np.ndarray) -> np.ndarray:
    """Vectors of int16 elements as frames: only their directions are kept."""
    vectors = vectors.astype(np.int64)
    bits = np.frexp(np.abs(vectors).max(axis=-1, keepdims=True))[1]
    scaled = (vectors << 16) >> (bits + 4)  # the largest element now has 12 bits
    lengths = np.sqrt((scaled**2).sum(axis=-1, keepdims=True)).astype(np.int64)
    gains = (1 << UNIT_BITS + 16) // np.maximum(lengths, 1)
    frames: np.ndarray = ((scaled * gains + 32768) >> 16).clip(-127, 127).astype(np.int8)
    return frames


def likeness(template: np.ndarray, heard: np.ndarray) -> np.ndarray:
    """(template frames, heard frames) cosines, or 0 where they are negative."""
    products = template.astype(np.float32) @ heard.astype(np.float32).T  # exact, and quick
    cosines: np.ndarray = products.clip(0).astype(np.int32) >> (2 * UNIT_BITS - LIKENESS_BITS)
    return cosines


def warped(cosines: np.ndarray, before: np.ndarray | None = None) -> np.ndarray:
    """[i, t + 2] is the best sum for template frames 0 to i, of which the last is heard at step t.

    The first two columns are `before`: the last two of the steps that came earlier.
    """
    sums = np.zeros((len(cosines), cosines.shape[1] + 2), np.int32)
    sums[:, :2] = 0 if before is None else before
    sums[:1, 2:] = cosines[:1]
    for i in range(1, len(cosines)):
        sums[i, 2:] = cosines[i] + np.maximum.reduce(ways_to(i, cosines, sums))
    return sums


def ways_to(i: int, cosines: np.ndarray, sums: np.ndarray) -> list[np.ndarray]:
    """The sums if template frame i - 1 was heard one step earlier, two steps, or the same step."""
    return [
        sums[i - 1, 1:-1],
        sums[i - 1, :-2],
        cosines[i - 1] + (sums[i - 2, 1:-1] if i > 1 else 0),
    ]


def scores_of(sums: np.ndarray) -> np.ndarray:
    """Q15, for each step. All 0 for a template of no frames."""
    if not len(sums):
        return np.zeros(sums.shape[1] - 2, np.int32)
    return np.minimum(sums[-1, 2:] * (SCORE_ONE >> LIKENESS_BITS) // len(sums), SCORE_ONE)


def word_scores(model: IntegerModel, outputs: np.ndarray) -> np.ndarray:
    """(steps, labels), for the network's outputs from a reset."""
    assert model.spotter and model.spotter.templates
    heard, templates = unit_frames(outputs), model.spotter.templates.by_label
    return np.stack([scores_of(warped(likeness(each, heard))) for each in templates], axis=1)


@dataclass(frozen=True)
class Match:
    step: int  # at which it fires, unless a better one comes first
    label: int
    score: int
    margin: float  # over its threshold


class Chooser:
    """Fires the word that most exceeds its threshold, once no better match has come for a while.

    It then rests, until every word has been under its threshold for `refractory` steps.
    """

    def __init__(self, thresholds: np.ndarray, refractory: int) -> None:
        self._thresholds, self._refractory = thresholds, refractory
        self._steps = self._ready_at = 0
        self._best: Match | None = None

    def feed(self, scores: np.ndarray) -> list[Match]:
        fired, margins = [], scores - self._thresholds
        for index in np.flatnonzero((margins >= 0).any(axis=1)).tolist():
            step, label = self._steps + index, int(margins[index].argmax())
            fired += self._due_before(step)
            if step < self._ready_at:
                self._ready_at = step + self._refractory + 1
            elif not self._best or margins[index, label] > self._best.margin:
                score, margin = int(scores[index, label]), margins[index, label]
                self._best = Match(step + WAIT_STEPS, label, score, margin)
        self._steps += len(scores)
        return fired + self._due_before(self._steps)

    def _due_before(self, step: int) -> list[Match]:
        if not (best := self._best) or best.step >= step:
            return []
        self._best, self._ready_at = None, best.step + self._refractory + 1
        return [best]


class RunningMatcher:
    """From steps of Q8 features to detections. Its memory does not grow with the stream."""

    def __init__(self, model: IntegerModel, network: Reference) -> None:
        assert model.spotter and model.spotter.templates
        self._model, self._network = model, network
        network.reset(1)
        self._templates = model.spotter.templates.by_label
        self._sums = [np.zeros((len(template), 2), np.int32) for template in self._templates]
        self._chooser = Chooser(model.spotter.thresholds, model.spotter.refractory_steps)
        self._framing = model.spotter.framing
        self.scores = np.zeros(len(self._templates), np.int32)  # the latest step's

    def detect(self, steps: np.ndarray) -> list[Detection]:
        if not len(steps):
            return []
        outputs = self._network.go_on(encode_features(self._model, steps)[None])[0]
        heard = unit_frames(stored(self._model, outputs))
        self._sums = [
            warped(likeness(template, heard), sums[:, -2:])
            for template, sums in zip(self._templates, self._sums, strict=True)
        ]
        scores = np.stack([scores_of(sums) for sums in self._sums], axis=1)
        self.scores = scores[-1]
        return [
            Detection.at_step(self._framing, match.step, match.label, match.score)
            for match in self._chooser.feed(scores)
        ]
