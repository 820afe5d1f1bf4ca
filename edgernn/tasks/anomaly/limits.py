"""What a sound sensor may read, and for how long it may repeat a value."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from edgernn.formats.alarm_notes import Sensor
from edgernn.tasks.sequences.batches import Spread

# A column's limits lie this many times its normal range beyond that range.
STEADY_RANGES, VIBRATING_RANGES = 3, 16
# For one that drifts, it is so many times the range of the data's last quarter, within these
# multiples of the whole range. A machine that has finished warming up thus gets close limits.
RECENT_RANGES, DRIFTING_RANGES = 24, (0.5, 8)
# A column that drifts may also move by this share of its level. A few minutes of a temperature that
# has settled say nothing of the day's.
DRIFTING_SHARE_OF_LEVEL = 0.1
MOST_DEPARTURES = 1000  # beyond the normal range; int16 could not show the noise beside more
# A sensor is frozen once it repeats a value this many times as long as it ever did.
FROZEN_CAUTION, FEWEST_FROZEN_ROWS, MOST_FROZEN_ROWS = 6, 16, 65535
LEVELS = 4096  # from the middle to a limit, that an export is sure to tell apart
# A coarse sensor may come to rest if its value changes in under this share of the rows. One that
# drifts flickers less once it settles in the middle of a step.
RESTING_SHARE, RESTING_SHARE_IN_DRIFT = 0.1, 0.5
COARSE_STEPS = 1.5  # a coarse sensor's median change is within so many of its smallest
MOST_SETTINGS = 8  # a column with no more values than this is a switch or a setting, and so coarse
# A reading of a machine that is off, or of a valve that is wide open, may stay for ever. It has
# lasted so many rows, and so many times as long as any other.
FEWEST_RESTING_ROWS, RESTING_TIMES = 32, 10


@dataclass(frozen=True)
class Habit:
    """How a column's readings change from row to row."""

    changing_share: float
    is_coarse: bool  # its steps are as large as its noise, as a switch's or a cheap converter's are

    @classmethod
    def of(cls, readings: np.ndarray) -> Self:
        steps = np.abs(np.diff(readings))
        changes = steps[steps > 0]
        is_fine = (
            len(np.unique(readings)) > MOST_SETTINGS
            and np.median(changes) > COARSE_STEPS * changes.min()
        )
        return cls(len(changes) / len(steps), not is_fine)

    def may_rest(self, drifts: bool = False) -> bool:
        """Whether it may stay on any one step for long, with nothing wrong."""
        share = RESTING_SHARE_IN_DRIFT if drifts else RESTING_SHARE
        return self.is_coarse and self.changing_share < share


def slow_sensors(rows: np.ndarray, drifts: np.ndarray, sizes: np.ndarray) -> list[Sensor]:
    """`sizes` are the usual departures, in the columns' units."""
    room = np.where(drifts, _room_to_drift(rows), STEADY_RANGES * _spans(rows))
    return _sensors(rows, np.minimum(room, MOST_DEPARTURES * sizes), drifts, FEWEST_FROZEN_ROWS)


def fast_sensors(rows: np.ndarray, vibrates: np.ndarray, frame_rows: int) -> list[Sensor]:
    """Vibration that grows louder is left to its spectrum, which says more about it."""
    room = np.where(vibrates, VIBRATING_RANGES * _spans(rows), _room_to_drift(rows))
    return _sensors(rows, room, ~vibrates, frame_rows)


def _room_to_drift(rows: np.ndarray) -> np.ndarray:
    recent = np.ptp(rows[-len(rows) // 4 :], axis=0)
    room = np.clip(RECENT_RANGES * recent, *np.outer(DRIFTING_RANGES, _spans(rows)))
    return np.maximum(room, DRIFTING_SHARE_OF_LEVEL * np.abs(rows.mean(axis=0)))


def _spans(rows: np.ndarray) -> np.ndarray:
    """A column that never changes gets a guess."""
    return np.maximum(np.ptp(rows, axis=0), Spread.of(rows).deviation)


def _sensors(rows: np.ndarray, rooms: np.ndarray, drifts: np.ndarray, fewest: int) -> list[Sensor]:
    sensors = []
    for readings, room, may_drift in zip(rows.T, rooms, drifts, strict=True):
        low, high, habit = readings.min() - room, readings.max() + room, Habit.of(readings)
        levels = np.rint(readings / (high - low) * 2 * LEVELS)
        rest, longest_run = _rest_and_longest_run(readings, levels)
        frozen_rows = max(FROZEN_CAUTION * longest_run, fewest)
        if habit.may_rest(may_drift) or frozen_rows > MOST_FROZEN_ROWS:
            frozen_rows, rest = 0, None
        decimals = 2 - int(np.log10(room))  # so that no reading can be worked out from a limit
        low, high = (round(float(limit), decimals) for limit in (low, high))
        sensors.append(Sensor(low=low, high=high, frozen_rows=frozen_rows, rest=rest))
    return sensors


def _rest_and_longest_run(readings: np.ndarray, levels: np.ndarray) -> tuple[float | None, int]:
    """A rest is at 0 or at an end of the range. The run is the longest of any other level."""
    edges = np.flatnonzero(np.diff(levels, prepend=np.nan, append=np.nan))
    runs = np.diff(edges)
    first, longest = edges[runs.argmax()], int(runs.max())
    rest = float(np.median(readings[first : first + longest]))
    other = int(runs[levels[edges[:-1]] != levels[first]].max(initial=1))
    is_long = longest >= max(FEWEST_RESTING_ROWS, RESTING_TIMES * other)
    if is_long and rest in (0, readings.min(), readings.max()):
        return rest, other
    return None, longest
