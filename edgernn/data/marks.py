"""A few hashes by which data can be known again, but from which it cannot be had back.

A mark is the hash of a run of rows. Only the smallest are kept, so data that shares a stretch with
the marked data most often shares a mark too.
"""

import math

import numpy as np

# A run has too many values to guess, even from a sensor of few levels.
RUN_VALUES, FEWEST_RUN_ROWS = 128, 4
MOST_MARKS = 32
MARK_BITS = 48
_MIXER = np.uint64(0x9E3779B97F4A7C15)  # odd, so that multiplying by it loses nothing


def marks_of(rows: np.ndarray) -> list[str]:
    """`rows` is (rows, features)."""
    return [f"{mark:x}" for mark in np.unique(_candidates(rows))[:MOST_MARKS].tolist()]


def share_marked(rows: np.ndarray, marks: list[str]) -> float:
    """About how much of the marked data these rows hold, from 0 to 1."""
    wanted = np.array([int(mark, 16) for mark in marks], np.uint64)
    return float(np.isin(wanted, _candidates(rows)).mean()) if marks else 0


def _candidates(rows: np.ndarray) -> np.ndarray:
    length = max(2 ** math.ceil(math.log2(RUN_VALUES / rows.shape[1])), FEWEST_RUN_ROWS)
    return run_hashes(rows, length)


def run_hashes(rows: np.ndarray, length: int) -> np.ndarray:
    """A hash for each run of so many rows, a power of two, along the last axis but one.

    A run of one row over and over, as of silence, is left out, since any data may have it.
    """
    hashes = np.zeros(rows.shape[:-1], np.uint64)
    for feature in np.moveaxis(np.asarray(rows, np.float32), -1, 0):
        hashes = _mixed(hashes, feature.view(np.uint32))
    is_still, size = np.ones(hashes.shape, bool), 1
    while size < length:
        earlier, later = hashes[..., :-size], hashes[..., size:]
        is_still = is_still[..., size:] & (earlier == later)
        hashes, size = _mixed(earlier, later), 2 * size
    return hashes[~is_still | (length == 1)] >> np.uint64(64 - MARK_BITS)


def _mixed(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    mixed = (a * _MIXER + b + np.uint64(1)) * _MIXER
    return mixed ^ (mixed >> np.uint64(29))
