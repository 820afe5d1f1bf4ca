"""What a clock's readings say about the rows: their order, their pace, and where they break off."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from edgernn.data.tables.dates import DAY
from edgernn.data.tables.table import Table

MOSTLY = 0.8  # of a clock's changes fall, if the newest row is first
NEAR = 0.55  # a step is like the usual one within this share of it, as 3 ms is like 2 ms
STEADY = 0.7  # of the steps are like the usual one, if the rows have a rate
NEARLY_ALL = 0.85  # of the steps are equal, if the others only show missing rows
FEWEST_STEPS = 4
LARGEST_STEP_ERROR = 0.025  # the standard error of a step that is stated, as a share of it
GAP_STEPS = 10  # a gap is this many times what 97% of the steps stay within
RESTART_STEPS = 3  # a clock that goes back by fewer only has rows that arrived late
MOST_RESTARTS = 1 / 8  # of the changes; with more, the rows are in no order
SHUFFLED = 0.2  # of the changes go back
PAUSE_STEPS = 4  # a pause between bursts is longer than this many steps; a weekend is three days
UNIX_SECONDS = (9e8, 4e9)  # from 1998 to 2096


def clock_readings(table: Table, clock: Sequence[str], rows: np.ndarray) -> np.ndarray | None:
    """The time of each of the rows. None if there is no clock, or it is empty."""
    if not clock:
        return None
    columns = [table.times(name) for name in clock]
    readings = sum(
        (times.values if times else table.column(name))[rows]
        for name, times in zip(clock, columns, strict=True)
    )
    is_known = np.isfinite(readings)
    if not is_known.any():
        return None
    if not is_known.all():
        readings = pd.Series(readings).where(is_known).ffill().bfill().to_numpy()
    if len(clock) == 1 and columns[0] and columns[0].period:
        return np.unwrap(readings, period=columns[0].period)
    return np.asarray(readings)


def unix_unit(values: np.ndarray) -> float | None:
    """The seconds in each, if the values are of the size of Unix times."""
    known = values[np.isfinite(values)]
    low, high = UNIX_SECONDS
    for unit in (1.0, 1e-3, 1e-6, 1e-9):
        if len(known) and low < known[0] * unit < high:
            return unit if low < known.min() * unit and known.max() * unit < high else None
    return None


def without_strays(readings: np.ndarray) -> np.ndarray:
    """Mends single rows that are in their place but have a wrong time, such as one of 1970.

    The rows around a stray leave a place for it. So do those around two rows that were swapped.
    """
    steps = np.diff(readings)
    if not (steps < 0).any() or not is_in_order(readings) or not (steps > 0).any():
        return readings
    step = np.median(steps[steps > 0])
    before, here = readings[:-1], readings[1:]
    after = np.append(readings[2:], before[-1] + 2 * step)
    is_stray = (np.abs(after - before - 2 * step) < step / 2) & ((here < before) | (here > after))
    mended = np.append(readings[0], np.where(is_stray, (before + after) / 2, here))
    were_swapped = (np.abs(np.sort(readings) - mended) < step / 2).all()
    is_mended = is_stray[:-1].any() and (np.diff(mended) >= 0).all() and not were_swapped
    return mended if is_mended else readings


def runs_backwards(readings: np.ndarray) -> bool:
    steps = np.diff(readings)
    return bool((steps < 0).any() and (steps < 0).sum() >= MOSTLY * np.count_nonzero(steps))


def is_in_order(readings: np.ndarray) -> bool:
    """Whether it rises, apart from starting again now and then."""
    steps = np.diff(readings)
    return bool((steps < 0).sum() <= max(MOST_RESTARTS * np.count_nonzero(steps), 1))


def is_sortable(readings: np.ndarray, are_dates: bool) -> bool:
    """Whether these are the rows of one recording, out of order.

    Recordings that lie end to end are not: they repeat a time, or would be dealt into each other.
    A clock other than dates may also have been reset, so it is sorted only if it is shuffled.
    """
    steps = np.diff(readings)
    if not (steps < 0).any() or (not are_dates and is_in_order(readings)):
        return False
    sorted_steps = np.diff(np.sort(readings[np.append(True, steps != 0)]))
    if not sorted_steps.all():
        return False
    is_shuffled = (steps < 0).sum() > SHUFFLED * len(sorted_steps)
    is_steady = are_near_median(sorted_steps).mean() > NEARLY_ALL
    keeps_its_pace = np.median(sorted_steps) > 0.75 * np.median(steps[steps > 0])
    return bool(is_shuffled or is_steady or keeps_its_pace)


def restarts_in(readings: np.ndarray) -> np.ndarray:
    """For each row after the first, whether the clock starts again there."""
    steps = np.diff(readings)
    forward = steps[steps > 0]
    return steps < -RESTART_STEPS * np.median(forward) if len(forward) else steps < 0


def gaps_in(readings: np.ndarray) -> np.ndarray:
    """For each row after the first, whether a long time passed before it."""
    steps = np.diff(readings)
    forward = steps[steps > 0]
    if len(forward) < FEWEST_STEPS:
        return np.zeros(len(steps), bool)
    # Pauses that come all the time, as between the bursts of a sensor's buffer, are no gaps.
    is_long = steps > GAP_STEPS * np.quantile(forward, 0.97, method="lower")
    if _are_nights(readings, is_long):
        return steps > GAP_STEPS * np.median(steps[is_long])
    return is_long


def _are_nights(readings: np.ndarray, is_pause: np.ndarray) -> bool:
    """Whether the rows go on at one time of day, for some hours, as a shop's or a market's do."""
    seconds = readings * (unix_unit(readings) or 1)
    starts, ends = seconds[1:][is_pause], seconds[:-1][is_pause]
    if len(starts) < FEWEST_STEPS or not DAY / 12 < np.median(ends[1:] - starts[:-1]) < 0.9 * DAY:
        return False
    return bool((np.abs((np.diff(starts) + DAY / 2) % DAY - DAY / 2) < 60).mean() > 0.5)


def _burst_starts(readings: np.ndarray) -> np.ndarray:
    """The rows at which the clock moves on, or if it stamps bursts of rows, the first of each."""
    steps = np.diff(readings)
    changes = np.flatnonzero(steps) + 1
    if (steps > 0).sum() < FEWEST_STEPS:
        return changes
    is_pause = steps > PAUSE_STEPS * np.quantile(steps[steps > 0], 0.25, method="lower")
    if is_pause.sum() <= FEWEST_STEPS or _are_nights(readings, is_pause):
        return changes
    starts = np.flatnonzero(is_pause) + 1
    are_regular = are_near_median(np.diff(starts)).mean() >= STEADY
    return starts if are_regular and gaps_in(readings)[is_pause].mean() < 0.5 else changes


def step_of(readings: np.ndarray) -> float | None:
    """The time from one row to the next. None if the rows are too few, or keep no pace.

    A clock may be coarser than the rows, as a date is for hourly values.
    """
    changes = _burst_starts(readings)
    spans, rows = np.diff(readings[changes]), np.diff(changes)
    spans, rows = spans[spans > 0], rows[spans > 0]
    if len(spans) < FEWEST_STEPS:
        return None
    steps = spans / rows
    median = float(np.median(steps))
    if np.isclose(steps, median, rtol=1e-6, atol=0).mean() > NEARLY_ALL:
        return median
    is_usual = are_near_median(steps)
    if is_usual.mean() < STEADY:
        return None
    step = spans[is_usual].sum() / rows[is_usual].sum()
    error = steps[is_usual].std() / np.sqrt(is_usual.sum())
    return float(step) if error <= LARGEST_STEP_ERROR * step else None


def are_near_median(steps: np.ndarray) -> np.ndarray:
    usual = np.median(steps)
    return np.abs(steps - usual) <= NEAR * abs(usual)
