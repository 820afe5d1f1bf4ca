"""Predict each column from its own last rows, and find how far it departs in normal running.

A few hundred rows fit a linear predictor well, and a recurrent network badly. Columns do not
predict each other, so that the one which departs is the one that is named.
"""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from edgernn.formats.notes import Normal
from edgernn.graph.row_spotter import SMOOTHING_BITS

LAGS = (4, 8, 16, 32)  # how many earlier rows a prediction may read
LONGER_IF = 0.8  # more lags must cut some column's validation error to this share
ROWS_FOR_A_LAG = 25  # training rows needed for each weight
RIDGE = 1e-3
# A column drifts, as a temperature does, if the means of its four quarters hold this share of its
# variance and its weights add up to this much. Only its changes are then predicted.
DRIFT_SHARE, DRIFT_WEIGHT = 0.25, 0.7
LEAST_DEPARTURE = 1 / 32  # of a column's deviation; int16 could not show less beside its range
SIZE_CAUTION = 2  # the size of departures has heavier tails than their mean
SIZE_SPREAD_OF_NOISE = 0.6  # the standard deviation of |x|, where x is standard normal
# The threshold is the larger of 5.5 and 1.1 times the normal scores' 99.9th percentile.
LEAST_THRESHOLD, MARGIN, NORMAL_SHARE = 5.5, 1.1, 0.999
RATE = 2.0**-SMOOTHING_BITS  # the newest row's weight in the device's moving averages


def windows_of(recordings: list[np.ndarray], lags: int) -> np.ndarray:
    """(rows, columns, lags + 1), with the row to predict last."""
    long_enough = [rows for rows in recordings if len(rows) > lags]
    return np.concatenate([sliding_window_view(rows, lags + 1, axis=0) for rows in long_enough])


def fitted_taps(recordings: list[np.ndarray], lags: int) -> np.ndarray:
    """(columns, lags + 1), which turn a window of standardized rows into its departures."""
    windows = windows_of(recordings, lags)
    level_taps = _least_squares(windows)
    difference_taps = _least_squares(np.diff(windows))
    # A tap on x[t] - x[t - 1] is that tap on x[t], and its negative on x[t - 1].
    on_later = np.pad(difference_taps, ((0, 0), (1, 0)))
    on_earlier = np.pad(difference_taps, ((0, 0), (0, 1)))
    quarter_means = [part.mean(axis=0) for part in np.array_split(np.concatenate(recordings), 4)]
    weight_sums = 1 - level_taps.sum(axis=1)
    drifts = (np.var(quarter_means, axis=0) > DRIFT_SHARE) & (weight_sums > DRIFT_WEIGHT)
    return np.where(drifts[:, None], on_later - on_earlier, level_taps)


def _least_squares(windows: np.ndarray) -> np.ndarray:
    """Taps that give a window's last value minus its ridge prediction from the others."""
    products = np.einsum("rci,rcj->cij", windows, windows) / len(windows)
    past = products[:, :-1, :-1] + RIDGE * np.eye(windows.shape[2] - 1)
    weights = np.linalg.solve(past, products[:, :-1, -1:])[..., 0]
    return np.pad(-weights, ((0, 0), (0, 1)), constant_values=1)


def departures(windows: np.ndarray, taps: np.ndarray) -> np.ndarray:
    return np.einsum("rci,ci->rc", windows, taps)


def rms(values: np.ndarray) -> np.ndarray:
    """Of each column."""
    return np.sqrt(np.mean(values**2, axis=0))


def best_lags(training: list[np.ndarray], validation: list[np.ndarray]) -> int:
    """The fewest lags that no longer choice clearly beats on the validation rows."""
    training_rows, longest_validation = sum(map(len, training)), max(map(len, validation))
    best, best_errors = LAGS[0], np.array(np.inf)
    for lags in LAGS:
        if lags * ROWS_FOR_A_LAG > training_rows or 2 * lags >= longest_validation:
            break
        errors = rms(departures(windows_of(validation, lags), fitted_taps(training, lags)))
        errors = errors.clip(LEAST_DEPARTURE)
        if np.any(errors < LONGER_IF * best_errors):
            best, best_errors = lags, errors
    return best


def normal_running(values: np.ndarray) -> Normal:
    """How much the device's two moving averages vary, from departures whose RMS is at most 1."""
    usual = np.abs(values).mean(axis=0)
    levels, sizes = _smoothed(values), _smoothed(np.abs(values) - usual)
    # A short recording may happen to vary less than white noise would, so that is the floor.
    smoothed_noise = np.sqrt(RATE / (2 - RATE))
    level_deviations = np.maximum(rms(levels), smoothed_noise)
    size_deviations = SIZE_CAUTION * np.maximum(rms(sizes), SIZE_SPREAD_OF_NOISE * smoothed_noise)
    scores = np.maximum(np.abs(levels) / level_deviations, sizes / size_deviations).max(axis=1)
    return Normal(
        level_deviations=level_deviations.tolist(),
        usual_sizes=usual.tolist(),
        size_deviations=size_deviations.tolist(),
        threshold=max(LEAST_THRESHOLD, MARGIN * float(np.quantile(scores, NORMAL_SHARE))),
    )


def _smoothed(values: np.ndarray) -> np.ndarray:
    """The exponential moving average of each column, cut off where its weights reach 1e-7."""
    weights = RATE * (1 - RATE) ** np.arange(int(16 / RATE))
    return np.column_stack([np.convolve(column, weights)[: len(column)] for column in values.T])
