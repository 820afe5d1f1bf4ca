"""Predict each column from its own last rows, and find how far it departs in normal running.

A few hundred rows fit a linear predictor well, and a recurrent network badly. Columns do not
predict each other, so that the one which departs is the one that is named.
"""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from edgernn.formats.notes import Normal
from edgernn.graph.row_spotter import SMOOTHING_BITS

LAGS = (4, 8, 16, 32)  # rows that a prediction may read
LONGER_IF = 0.8  # more lags must cut some column's validation error to this share
ROWS_FOR_A_LAG = 25
RIDGE = 1e-3
# A column drifts, as a temperature does, if the means of its four quarters hold this share of its
# variance and its weights add up to this much. Only its changes are then predicted.
DRIFT_SHARE, DRIFT_WEIGHT = 0.25, 0.7
LEAST_DEPARTURE = 1 / 32  # of a column's own deviation; int16 could not show less beside its range
SIZE_CAUTION = 2  # the size of departures has heavier tails than their mean
LEAST_THRESHOLD, NORMAL_SHARE, MARGIN = 5.5, 0.999, 1.1
RATE = 2.0**-SMOOTHING_BITS


def windows_of(recordings: list[np.ndarray], lags: int) -> np.ndarray:
    """(rows, columns, lags + 1), with the row to predict last."""
    long = (rows for rows in recordings if len(rows) > lags)
    return np.concatenate([sliding_window_view(rows, lags + 1, axis=0) for rows in long])


def fitted_taps(recordings: list[np.ndarray], lags: int) -> np.ndarray:
    """(columns, lags + 1), which turn a window of standardized rows into its departures."""
    windows = windows_of(recordings, lags)
    by_level, by_change = _least_squares(windows), _least_squares(np.diff(windows))
    from_changes = np.pad(by_change, ((0, 0), (1, 0))) - np.pad(by_change, ((0, 0), (0, 1)))
    means = [part.mean(axis=0) for part in np.array_split(np.concatenate(recordings), 4)]
    drifts = (np.var(means, axis=0) > DRIFT_SHARE) & (1 - by_level.sum(axis=1) > DRIFT_WEIGHT)
    return np.where(drifts[:, None], from_changes, by_level)


def _least_squares(windows: np.ndarray) -> np.ndarray:
    products = np.einsum("rci,rcj->cij", windows, windows) / len(windows)
    past = products[:, :-1, :-1] + RIDGE * np.eye(windows.shape[2] - 1)
    weights = np.linalg.solve(past, products[:, :-1, -1:])[..., 0]
    return np.pad(-weights, ((0, 0), (0, 1)), constant_values=1)


def departures(windows: np.ndarray, taps: np.ndarray) -> np.ndarray:
    return np.einsum("rci,ci->rc", windows, taps)


def sizes_of(values: np.ndarray) -> np.ndarray:
    """Each column's RMS."""
    return np.sqrt(np.mean(values**2, axis=0))


def best_lags(training: list[np.ndarray], validation: list[np.ndarray]) -> int:
    rows, longest = sum(map(len, training)), max(map(len, validation))
    best, least = LAGS[0], np.array(np.inf)
    for lags in (n for n in LAGS if n * ROWS_FOR_A_LAG <= rows and 2 * n < longest):
        errors = sizes_of(departures(windows_of(validation, lags), fitted_taps(training, lags)))
        errors = errors.clip(LEAST_DEPARTURE)
        if np.any(errors < LONGER_IF * least):
            best, least = lags, errors
    return best


def normal_running(values: np.ndarray) -> Normal:
    """From departures whose RMS is at most 1."""
    usual, of_noise = np.abs(values).mean(axis=0), np.sqrt(RATE / (2 - RATE))
    levels, sizes = _smoothed(values), _smoothed(np.abs(values) - usual)
    level_deviations = np.maximum(sizes_of(levels), of_noise)
    size_deviations = SIZE_CAUTION * np.maximum(
        sizes_of(sizes), 0.6 * of_noise
    )  # |noise| varies so
    scores = np.maximum(np.abs(levels) / level_deviations, sizes / size_deviations).max(axis=1)
    return Normal(
        level_deviations=level_deviations.tolist(),
        usual_sizes=usual.tolist(),
        size_deviations=size_deviations.tolist(),
        threshold=max(LEAST_THRESHOLD, MARGIN * float(np.quantile(scores, NORMAL_SHARE))),
    )


def _smoothed(values: np.ndarray) -> np.ndarray:
    weights = RATE * (1 - RATE) ** np.arange(int(16 / RATE))
    return np.column_stack([np.convolve(column, weights)[: len(column)] for column in values.T])
