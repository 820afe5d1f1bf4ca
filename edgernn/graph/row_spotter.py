"""The numbers that turn a network on rows of sensor values into events, for numpy and the C."""

from dataclasses import dataclass

import numpy as np

LANES = 4  # windows that are under way at once, each with a state of its own
SMOOTHING_BITS = 3  # an alarm's averages move an eighth of the way at each row
AVERAGE_BITS = 8  # their fraction bits
DEVIATION_ONE = 256  # an alarm's score of one standard deviation
HIGHEST_SCORE = 65535
# An event goes on while its score is at least this many eighths of the threshold that began it.
LABEL_HOLDS, ALARM_HOLDS = 6, 5


@dataclass(frozen=True, eq=False)
class Windows:
    """A classifier, asked about a window every `stride` rows."""

    window: int  # 0 for a model that runs on, and answers at every row
    stride: int
    # An answer stands for the rows from `lead` before its window's end to `lag` before it.
    lead: int
    lag: int
    logit_gain: int  # as in Spotter
    logit_shift: int
    thresholds: np.ndarray  # a Q15 probability for each label, or NEVER

    @property
    def lanes(self) -> int:
        return -(-self.window // self.stride) or 1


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
