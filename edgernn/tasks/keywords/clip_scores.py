"""The one rule by which a clip gets its label, in training and in `evaluate` alike.

The clip runs from a reset, followed by 0.2 s of zeros. The label whose smoothed probability peaks
highest wins, and silence wins only if no other label reaches 0.1.
"""

from dataclasses import dataclass

import numpy as np

from edgernn.data.answers import Answers, Network
from edgernn.graph.front_ends import SAMPLE_RATE
from edgernn.graph.spotter import Framing
from edgernn.messages import progress
from edgernn.signal.detector import smoothed
from edgernn.signal.front_end import step_features

TAIL_SAMPLES = SAMPLE_RATE // 5  # a word that fills its clip is named just after it ends
LEAST_PEAK = 0.1
STEPS_AT_ONCE = 30_000


def clip_features(clips: list[np.ndarray], framing: Framing) -> list[np.ndarray]:
    """(steps, width) for each clip."""
    return [
        step_features(np.pad(clip, (0, TAIL_SAMPLES)), framing)
        for clip in progress(clips, "Computing features")
    ]


def padded(sequences: list[np.ndarray]) -> np.ndarray:
    """One array, with digital silence after the shorter sequences."""
    longest = max(map(len, sequences))
    return np.stack([np.pad(frames, ((0, longest - len(frames)), (0, 0))) for frames in sequences])


@dataclass(frozen=True)
class ClipExamination:
    sequences: list[np.ndarray]  # from clip_features
    truth: np.ndarray
    labels: list[str]  # silence is last
    framing: Framing

    @property
    def rows(self) -> np.ndarray:
        return np.concatenate(self.sequences)

    def answers(self, network: Network) -> Answers:
        count = max(STEPS_AT_ONCE // max(map(len, self.sequences)), 1)
        peaks = []
        for start in progress(range(0, len(self.sequences), count), "Scoring clips"):
            batch = self.sequences[start : start + count]
            scores = smoothed(network(padded(batch)), self.framing)
            for clip_scores, features in zip(scores, batch, strict=True):
                peaks.append(clip_scores[: len(features)].max(axis=0))  # not of the padding
        outputs = np.array(peaks)
        outputs[:, -1] = LEAST_PEAK
        return Answers(outputs, self.truth, self.labels)
