"""An alarm's front end: check each sensor's readings, and make the network's steps of them."""

from dataclasses import dataclass

import numpy as np

from edgernn.graph.alarm import MARGIN_BITS, Alarm, Kind
from edgernn.signal.column_spectra import band_features


@dataclass(frozen=True)
class Steps:
    inputs: np.ndarray  # (steps, the network's inputs)
    faults: np.ndarray  # (steps, columns): the worst Kind of each since the last step, or 0
    ends: np.ndarray  # the rows so far


def steps_of(alarm: Alarm, rows: np.ndarray, missing: int) -> Steps:
    """From a reset. `rows` are encoded, and hold `missing` where there is no reading."""
    held, faults = checked_rows(alarm, rows, missing)
    if not alarm.spectra:
        return Steps(held, faults, np.arange(len(rows)) + 1)
    ends = np.arange(alarm.spectra.points, len(rows) + 1, alarm.spectra.hop)
    starts = np.append(0, ends)[:-1]
    worst = np.maximum.reduceat(faults[: ends.max(initial=0)], starts)
    return Steps(band_features(alarm.spectra, held), worst, ends)


def checked_rows(alarm: Alarm, rows: np.ndarray, missing: int) -> tuple[np.ndarray, np.ndarray]:
    """The rows with no value missing, and the Kind of each value's fault, or 0."""
    held, faults = rows.copy(), np.zeros(rows.shape, np.uint8)
    if alarm.checks_sensors:
        limits = np.array([alarm.lows, alarm.highs, alarm.frozen_rows, alarm.rests]).T.tolist()
        for column, (low, high, frozen_rows, rest) in enumerate(limits):
            is_read = rows[:, column] != missing
            readings = np.append((low + high) >> 1, rows[is_read, column]).astype(np.int32)
            held[:, column] = with_readings_held(rows[:, column], is_read, readings[0])
            faults[:, column] = Kind.MISSING
            faults[is_read, column] = _faults(readings, low, high, frozen_rows, rest)
    return held, faults


def with_readings_held(column: np.ndarray, is_read: np.ndarray, first: float) -> np.ndarray:
    """Each missing value becomes the reading before it, or `first` if there is none."""
    return np.insert(column[is_read], 0, first)[np.cumsum(is_read)]


def _faults(readings: np.ndarray, low: int, high: int, frozen_rows: int, rest: int) -> np.ndarray:
    """For each reading but the first, which is what the device holds after a reset."""
    margin, steps = (high - low) >> MARGIN_BITS, np.diff(readings, prepend=readings[0])
    is_past = (readings < low) | (readings > high)
    is_back = (readings >= low + margin) & (readings <= high - margin)
    is_outside = is_past[_latest(is_past | is_back)]
    crossing = _latest(is_outside & ~np.roll(is_outside, 1))
    faults = is_outside * np.where(np.abs(steps[crossing]) > margin, Kind.RANGE, Kind.DRIFT)
    if frozen_rows:
        is_frozen = np.arange(len(readings)) - _latest(steps != 0) >= frozen_rows
        is_frozen &= readings != rest
        is_frozen &= faults != Kind.DRIFT  # one that drifted may be clipped by now
        faults[is_frozen] = np.where(is_outside[is_frozen], Kind.DEAD, Kind.FROZEN)
    return np.asarray(faults[1:])


def _latest(is_set: np.ndarray) -> np.ndarray:
    """For each place, the last one up to it that is set, or 0."""
    return np.maximum.accumulate(np.arange(len(is_set), dtype=np.int32) * is_set)
