"""The numbers that turn a network on rows of sensor values into events, for numpy and the C."""

from dataclasses import dataclass

import numpy as np

from edgernn.graph.alarm import Alarm

ANSWERS_PER_WINDOW = 4  # so a new window begins every quarter of one
AVERAGE_LAYER = "average"  # of a trained classifier: the mean of its cell's outputs so far
# An event goes on while its score is at least this many eighths of the threshold that began it.
LABEL_HOLDS = 6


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


RowSpotter = Windows | Alarm


def stride_for(window: int) -> int:
    return -(-window // ANSWERS_PER_WINDOW) or 1
