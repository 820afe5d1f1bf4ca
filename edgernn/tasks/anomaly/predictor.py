"""Predict each signal from its own last values. A signal is a column, a remainder or a band.

A few hundred rows fit a linear predictor well, and a recurrent network badly.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

# How many earlier values a prediction may read. With more, eight columns outgrow 2 KB of RAM.
LAGS = (4, 8, 16, 24)
LONGER_IF = 0.8  # more lags must cut some signal's validation error to this share
ROWS_FOR_A_LAG = 25  # training rows needed for each weight
RIDGE = 1e-3
# A signal drifts, as a temperature does, if the means of its four quarters hold this share of its
# variance and its weights add up to this much.
DRIFT_SHARE, DRIFT_WEIGHT = 0.25, 0.7
# It also does if the data spans fewer than this many of the times that it takes to return to its
# mean. Chance brings a random walk back about that often.
FEWEST_RETURNS = 20


@dataclass(frozen=True)
class Predictor:
    """Of a signal that drifts, only the changes are predicted, so a new level is no departure."""

    drifts: np.ndarray  # for each signal
    taps: np.ndarray  # (signals, lags + 1), from a window of values or changes to a departure

    @classmethod
    def fitted(cls, recordings: list[np.ndarray], lags: int, drifts: np.ndarray) -> Self:
        return cls(drifts, _least_squares(_windows([changes(x, drifts) for x in recordings], lags)))

    @property
    def lags(self) -> int:
        return int(self.taps.shape[1] - 1)

    def departures(self, recordings: list[np.ndarray]) -> np.ndarray:
        """End to end. The first lags + 1 rows of each recording have none."""
        windows = _windows([changes(x, self.drifts) for x in recordings], self.lags)
        return np.concatenate([np.einsum("rci,ci->rc", part, self.taps) for part in windows])


def drifting(recordings: list[np.ndarray]) -> np.ndarray:
    """Whether each signal's level is still on its way, so that the data shows no usual one."""
    rows = np.concatenate(recordings)
    mean, deviation = rows.mean(axis=0), rows.std(axis=0).clip(1e-9)
    standard = [(recording - mean) / deviation for recording in recordings]
    pull = _least_squares(_windows(standard, LAGS[0])).sum(axis=1)  # towards the mean, in a row
    quarter_means = [part.mean(axis=0) for part in np.array_split(np.concatenate(standard), 4)]
    has_moved = (np.var(quarter_means, axis=0) > DRIFT_SHARE) & (1 - pull > DRIFT_WEIGHT)
    return np.asarray(has_moved | (pull * len(rows) < FEWEST_RETURNS))


def best_lags(
    training: list[np.ndarray], validation: list[np.ndarray], drifts: np.ndarray, least: np.ndarray
) -> int:
    """The fewest lags that no longer choice clearly beats. Errors under `least` count as equal."""
    training_rows, longest_validation = sum(map(len, training)), max(map(len, validation))
    best, best_errors = LAGS[0], np.array(np.inf)
    for lags in LAGS:
        if lags * ROWS_FOR_A_LAG > training_rows or 2 * lags >= longest_validation:
            break
        errors = rms(Predictor.fitted(training, lags, drifts).departures(validation)).clip(least)
        if np.any(errors < LONGER_IF * best_errors):
            best, best_errors = lags, errors
    return best


def rms(values: np.ndarray) -> np.ndarray:
    """Of each column."""
    return np.sqrt(np.mean(values**2, axis=0))


def changes(signals: np.ndarray, drifts: np.ndarray) -> np.ndarray:
    """From the second row on: the change of each signal that drifts, and the value of any other."""
    return np.asarray(signals[1:] - drifts * signals[:-1])


def _windows(recordings: list[np.ndarray], lags: int) -> list[np.ndarray]:
    """Views of (rows, signals, lags + 1), with the value to predict last."""
    return [sliding_window_view(rows, lags + 1, axis=0) for rows in recordings if len(rows) > lags]


def _least_squares(windows: list[np.ndarray]) -> np.ndarray:
    """Taps that give a window's last value minus its ridge prediction from the others."""
    products = np.sum([np.einsum("rci,rcj->cij", part, part) for part in windows], axis=0)
    products /= sum(map(len, windows))
    ridge = RIDGE * products[:, -1:, -1:] + 1e-12
    past = products[:, :-1, :-1] + ridge * np.eye(products.shape[2] - 1)
    weights = np.linalg.solve(past, products[:, :-1, -1:])[..., 0]
    return np.pad(-weights, ((0, 0), (0, 1)), constant_values=1)
