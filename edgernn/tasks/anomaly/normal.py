"""Measure how far each signal's departures go in normal running."""

import numpy as np

from edgernn.formats.alarm_notes import Normal
from edgernn.tasks.anomaly.predictor import rms

THRESHOLD = 5.5  # deviations
# A signal with surges gets larger deviations, so that the threshold is this many times what this
# share of its normal scores stay under. Plain noise is just within that.
MARGIN, NORMAL_SHARE = 1.5, 0.999
SIZE_CAUTION = 2  # the size of departures has heavier tails than their mean
SIZE_SPREAD_OF_NOISE = 0.6  # the standard deviation of |x|, where x is standard normal
# A baseline may move this many times as far as the means of so many parts of the data differ,
# beyond what noise explains. A level that wanders goes further in use than a recording shows.
WANDER_CAUTION, WANDER_PARTS = 8, 8


def normal_running(
    departures: np.ndarray, least: np.ndarray, least_shifts: np.ndarray, smoothing_bits: int
) -> Normal:
    """`departures` is (steps, signals). Each counts as having an RMS of at least `least`, and a
    mean of under `least_shifts` raises no alarm.
    """
    usual, rate = np.abs(departures).mean(axis=0), 2.0**-smoothing_bits
    levels, sizes = np.abs(_smoothed(departures, rate)), _smoothed(np.abs(departures) - usual, rate)
    # A short recording may happen to vary less than white noise would, so that is the floor.
    smoothed_noise = np.maximum(rms(departures), least) * np.sqrt(rate / (2 - rate))
    level_deviations = np.maximum.reduce([rms(levels), smoothed_noise, least_shifts / THRESHOLD])
    size_deviations = SIZE_CAUTION * np.maximum(rms(sizes), SIZE_SPREAD_OF_NOISE * smoothed_noise)
    return Normal(
        level_deviations=np.maximum(level_deviations, _for_surges(levels)).tolist(),
        usual_sizes=usual.tolist(),
        size_deviations=np.maximum(size_deviations, _for_surges(sizes)).tolist(),
        threshold=THRESHOLD,
        wanders=_wanders(departures).tolist(),
    )


def _for_surges(averages: np.ndarray) -> np.ndarray:
    return np.asarray(MARGIN * np.quantile(averages, NORMAL_SHARE, axis=0) / THRESHOLD)


def _wanders(departures: np.ndarray) -> np.ndarray:
    means = [part.mean(axis=0) for part in np.array_split(departures, WANDER_PARTS)]
    by_chance = rms(departures) ** 2 * WANDER_PARTS / len(departures)
    return np.asarray(WANDER_CAUTION * np.sqrt((np.var(means, axis=0, ddof=1) - by_chance).clip(0)))


def _smoothed(values: np.ndarray, rate: float) -> np.ndarray:
    """The exponential moving average of each column, cut off where its weights reach 1e-7."""
    weights = rate * (1 - rate) ** np.arange(int(16 / rate))
    return np.column_stack([np.convolve(column, weights)[: len(column)] for column in values.T])
