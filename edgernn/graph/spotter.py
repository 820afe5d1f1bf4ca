"""The numbers that turn a network into a keyword spotter, shared by numpy and the C emitter."""

from dataclasses import dataclass

import numpy as np

from edgernn.graph.front_ends import FRONT_ENDS, HOP, LOG_MEL_1, FrontEnd
from edgernn.graph.words import Templates

MOST_FRAMES_PER_STEP = 4
SMOOTHING_FRAMES = 4  # a score is the mean probability over the steps that fit in these
REFRACTORY_FRAMES = 30  # longer than training lets a word's label linger
SCORE_ONE = 1 << 15
NEVER = 65535  # the threshold of a label that is no keyword
FEATURE_GAIN_BITS = 14
HALVING = np.rint(2 ** (15 - np.arange(64) / 64)).astype(np.int64)  # 2**-x, from Q6 to Q15


@dataclass(frozen=True)
class Framing:
    """How audio reaches a network. A step's input is its frames end to end, the oldest first."""

    front_end: FrontEnd
    frames_per_step: int = 1

    @classmethod
    def of(cls, front_end: str, width: int) -> "Framing":
        """That of a network whose input has this many elements."""
        return cls(FRONT_ENDS[front_end], width // FRONT_ENDS[front_end].bands)

    @property
    def width(self) -> int:
        return self.frames_per_step * self.front_end.bands

    @property
    def samples_per_step(self) -> int:
        return self.frames_per_step * HOP

    @property
    def smoothing_steps(self) -> int:
        return max(SMOOTHING_FRAMES // self.frames_per_step, 1)

    @property
    def refractory_steps(self) -> int:
        return self.steps_for(REFRACTORY_FRAMES)

    def steps_for(self, frames: int) -> int:
        """The fewest steps that last as long."""
        return -(-frames // self.frames_per_step)


@dataclass(frozen=True)
class Gate:
    """Rests the network while no group of bands stands above its own floor of noise.

    A group's level follows the sum of its eight Q8 features, so 2048 is 3 dB.
    """

    margin: int = 2048
    rise: int = 40  # the most that a floor rises in a frame: 3 dB a second
    lead_frames: int = 8  # from before it opens, which the network then catches up on
    hold_frames: int = 20  # it stays open this long after a sound


GATE_GROUP_BANDS = 8
GATE_FLOOR_SHIFT = 5  # at each frame, a floor goes 1/32 of the way to its level


@dataclass(frozen=True, eq=False)
class Spotter:
    """What differs from one keyword model to the next."""

    feature_offset: np.ndarray  # the network's input is (feature - offset) * gain / 2**14
    feature_gain: np.ndarray
    logit_gain: int  # a gap between logits, times gain / 2**shift, is in Q6 halvings
    logit_shift: int
    thresholds: np.ndarray  # a Q15 score for each label
    refractory_frames: int  # nothing fires for this long after a detection
    front_end: str = LOG_MEL_1.name  # that of a saved spotter which names none
    gate: Gate | None = None
    templates: Templates | None = None  # of enrolled words; the network then gives no logits

    @property
    def framing(self) -> Framing:
        return Framing.of(self.front_end, len(self.feature_offset))

    @property
    def refractory_steps(self) -> int:
        return self.framing.steps_for(self.refractory_frames)

    @property
    def lead_steps(self) -> int:
        return self.framing.steps_for(self.gate.lead_frames) if self.gate else 0
