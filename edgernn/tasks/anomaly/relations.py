"""Find the few columns that explain each column, as an inflow explains an outflow.

A column's remainder is what its partners leave unexplained. It departs when a relation breaks, even
though each column looks normal alone.
"""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

TAPS = 3  # a partner's latest rows that count
MOST_PARTNERS = 4
FOLDS = 4
# A partner must cut the variance on held-out rows to this share, and must lower it in every fold.
USEFUL_SHARE = 0.8
TREND_DEGREE = 3
RIDGE = 1e-4


def signal_kernel(recordings: list[np.ndarray], least: float) -> np.ndarray:
    """(TAPS, columns, signals), as a Conv1D has it: to each standardized column and its remainder.

    A column with no partner is its own remainder. One under `least` gets no further partner.
    """
    windows = np.concatenate(list(map(_windows, recordings)))
    columns, values = windows.shape[1], windows.reshape(len(windows), -1)
    products, by_fold = values.T @ values / len(values), _products_by_fold(values)
    kernel = np.zeros((columns * TAPS, columns, 2))
    for column in range(columns):
        target, inputs = column * TAPS + TAPS - 1, _partner_taps(by_fold, column, least)
        kernel[target, column] = 1
        kernel[inputs, column, 1] = -_weights(products, inputs[None], target)[0]
    return kernel.reshape(columns, TAPS, -1).swapaxes(0, 1)


def signals_of(rows: np.ndarray, kernel: np.ndarray) -> np.ndarray:
    """The first TAPS - 1 rows have none."""
    return np.asarray(np.tensordot(_windows(rows), kernel, ([2, 1], [0, 1])))


def _windows(rows: np.ndarray) -> np.ndarray:
    return sliding_window_view(rows, TAPS, axis=0)


def _products_by_fold(values: np.ndarray) -> np.ndarray:
    """Trends are taken out first. Any two things that warm up seem related while they do."""
    trends = np.polynomial.legendre.legvander(np.linspace(-1, 1, len(values)), TREND_DEGREE)
    values = values - trends @ np.linalg.lstsq(trends, values, rcond=None)[0]
    return np.array([fold.T @ fold / len(fold) for fold in np.array_split(values, FOLDS)])


def _partner_taps(products: np.ndarray, column: int, least: float) -> np.ndarray:
    """The partners are chosen one by one, each for what the earlier ones leave."""
    taps = np.arange(products.shape[1]).reshape(-1, TAPS)
    target, others = taps[column, -1], np.delete(taps, column, axis=0)
    chosen, errors = np.zeros(0, int), products[:, target, target]
    while len(others) and len(chosen) < MOST_PARTNERS * TAPS and errors.mean() > least**2:
        candidates = np.hstack([np.tile(chosen, (len(others), 1)), others])
        tried = _held_out_errors(products, candidates, target)
        totals = np.where((tried < errors).all(axis=1), tried.mean(axis=1), np.inf)
        best = totals.argmin()
        if totals[best] > USEFUL_SHARE * errors.mean():
            break
        chosen, errors, others = candidates[best], tried[best], np.delete(others, best, axis=0)
    return chosen


def _held_out_errors(products: np.ndarray, candidates: np.ndarray, target: int) -> np.ndarray:
    """(candidates, folds): the variance that is left in each fold by a fit to the others."""
    places = np.pad(candidates, ((0, 0), (0, 1)), constant_values=target)
    errors = []
    for fold in products:
        weights = _weights((products.sum(axis=0) - fold) / (FOLDS - 1), candidates, target)
        taps = np.pad(-weights, ((0, 0), (0, 1)), constant_values=1)
        errors.append(
            np.einsum("ni,nij,nj->n", taps, fold[places[..., None], places[:, None]], taps)
        )
    return np.column_stack(errors)


def _weights(products: np.ndarray, candidates: np.ndarray, target: int) -> np.ndarray:
    """The ridge regression of the target on each row of candidates."""
    among = products[candidates[..., None], candidates[:, None]]
    among = among + RIDGE * np.eye(candidates.shape[1])
    return np.linalg.solve(among, products[candidates, target][..., None])[..., 0]
