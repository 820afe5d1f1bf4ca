"""The numbers that turn a network on rows of sensor values into events, for numpy and the C."""

from dataclasses import dataclass

import numpy as np

ANSWERS_PER_WINDOW = 4  # so a new window begins every quarter of one
AVERAGE_LAYER = "average"  # of a trained classifier: the mean of its cell's outputs so far
SMOOTHING_BITS = 3  # an alarm's averages move an eighth of the way at each row
AVERAGE_BITS = 8  # their fraction bits
DEVIATION_ONE = 256  # an alarm's score of one standard deviation
HIGHEST_SCORE = 65535
# An event goes on while its score is at least this many eighths of the threshold that began it.
LABEL_HOLDS, ALARM_HOLDS = 6, 5


@dataclass(frozen=True, eq=False)
class Windows:
    """A classifier, asked about a window every `stride` rows.

    One that was trained on a carried state has `blocks`, and takes one step a row. Each answer
    ends a block of rows, and restarts the network's average. Its head is linear, so the mean of
    the last `blocks` blocks' logits is what an average over all their rows would give.

    Any other has a lane for each window that is under way, and each lane has a state.
    """

    window: int  # 0 for a model that runs on, and answers at every row
    stride: int
    # An answer stands for the rows from `lead` before its window's end to `lag` before it.
    lead: int
    lag: int
    logit_gain: int  # as in Spotter
    logit_shift: int
    thresholds: np.ndarray  # a Q15 probability for each label, or NEVER
    blocks: int = 0
    restarted: tuple[str, ...] = ()  # the states that make up the average

    @property
    def lanes(self) -> int:
        return 1 if self.blocks else -(-self.window // self.stride) or 1

    @property
    def first_block(self) -> int:
        """Its rows, which are such that a later block ends where the first window does."""
        return (self.window - 1) % self.stride + 1


@dataclass(frozen=True, eq=False)
class Alarm:
    """A network that gives each column's departure from its prediction.

    A column's score is the larger of |mean departure| and (mean |departure| - usual size), each
    times its gain and over 2**shift.
    """

    level_gains: np.ndarray
    size_gains: np.ndarray
    usual_sizes: np.ndarray
    shift: int
    thresholds: np.ndarray  # just one
    warm_up: int  # rows before the first prediction


RowSpotter = Windows | Alarm


def stride_for(window: int) -> int:
    return -(-window // ANSWERS_PER_WINDOW) or 1
