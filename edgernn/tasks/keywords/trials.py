"""Streams of speech with a keyword's clips spliced in, and what a detector makes of them."""

from dataclasses import dataclass

import numpy as np

from edgernn.graph.front_ends import HOP, SAMPLE_RATE
from edgernn.graph.spotter import Framing
from edgernn.signal.detector import fire
from edgernn.signal.front_end import step_features

LATE_FRAMES = 25  # a detection may come this long after its clip ends
# Even steps in log odds, which is how a softmax spreads its scores: from 0.12 to 0.9996.
THRESHOLDS = 1 / (1 + np.exp(-np.arange(-2, 7.8, 0.25)))


@dataclass(frozen=True)
class StreamTrial:
    features: np.ndarray  # (steps, width)
    clips: np.ndarray  # the first and last step of each
    framing: Framing

    curve_thresholds = THRESHOLDS

    @property
    def hours(self) -> float:
        return len(self.features) * self.framing.samples_per_step / SAMPLE_RATE / 3600

    def events(self, scores: np.ndarray, thresholds: np.ndarray) -> list[tuple[int, int]]:
        return fire(scores, thresholds, self.framing.refractory_steps)

    def errors(self, scores: np.ndarray, thresholds: np.ndarray, label: int) -> tuple[int, int]:
        """Misses and false accepts of one label. A second detection in a clip is a false one."""
        events = self.events(scores[: len(self.features)], thresholds)
        steps = np.array([step for step, fired in events if fired == label], int)
        # The last clip that began before each event. Where none did it is -1, whose end is -1 too.
        clip = np.searchsorted(self.clips[:, 0], steps, side="right") - 1
        ends = np.append(self.clips[:, 1] + self.framing.steps_for(LATE_FRAMES), -1)
        hits = len(set(clip[steps <= ends[clip]]))
        return len(self.clips) - hits, len(steps) - hits

    def curve(self, scores: np.ndarray, thresholds: np.ndarray, label: int) -> np.ndarray:
        """The errors with this label's threshold at each of `curve_thresholds`."""
        is_label = np.arange(len(thresholds)) == label
        varied = (np.where(is_label, threshold, thresholds) for threshold in self.curve_thresholds)
        return np.array([self.errors(scores, each, label) for each in varied])


def splice(speech: np.ndarray, clips: list[np.ndarray], framing: Framing) -> StreamTrial:
    """Clips cut in at even intervals, whether or not the speaker pauses there."""
    *gaps, tail = np.array_split(speech, len(clips) + 1)
    pieces = [part for pair in zip(gaps, clips, strict=True) for part in pair]
    edges = np.cumsum([len(piece) for piece in pieces], dtype=int).reshape(-1, 2)
    samples = np.concatenate([*pieces, tail, np.zeros(LATE_FRAMES * HOP, np.int16)])
    spans = edges // framing.samples_per_step
    return StreamTrial(step_features(samples, framing), spans, framing)
