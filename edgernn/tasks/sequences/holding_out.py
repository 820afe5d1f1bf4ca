"""Choose the validation data: whole groups where there are enough, and else the latest rows."""

from dataclasses import replace

import numpy as np
import pandas as pd

from edgernn.data.splits import VALIDATION_SHARE, hold_out
from edgernn.data.tables.sequences import Sequences
from edgernn.formats.recipe import Recipe

# A forecast for two or three devices must learn them all, so it holds out their latest rows.
FEWEST_FORECAST_GROUPS = 4
FEWEST_RECORDINGS = 5  # of a label with one group, for whole ones to be held out


def split_for_validation(
    recordings: Sequences, groups: list[str], recipe: Recipe
) -> tuple[Sequences, Sequences]:
    """`groups` has each recording's. Those of one group are in time order."""
    classes = _classes(recordings, recipe)
    is_held = np.zeros(len(recordings), bool)
    if not recipe.horizon or (recipe.group and len(set(groups)) >= FEWEST_FORECAST_GROUPS):
        is_held = np.array(hold_out(classes.tolist(), groups))
    if not recipe.horizon:
        is_held |= _single_recordings(classes, is_held, recipe)
    by_time = ~np.isin(classes, classes[is_held]) & (recipe.window is not None)

    # A forecast's windows may look back into the training rows, since only answers can leak.
    window = recipe.window or 0
    overlap = window - 1 if recipe.horizon and not recipe.carry_state else 0
    tails = _tails(recordings.lengths, classes, groups, window - overlap, window + recipe.horizon)
    tails = np.where(is_held, recordings.lengths, np.where(by_time, tails, 0))
    cuts = recordings.lengths - tails
    # The answers to the last training rows lie beyond them.
    earlier = np.where(tails > 0, cuts - max(recipe.horizon - 1, 0), recordings.lengths)
    skipped = np.maximum(cuts - overlap, 0)
    later = replace(
        recordings, starts=recordings.starts + skipped, lengths=recordings.lengths - skipped
    )
    return replace(recordings, lengths=earlier).take(cuts > 0), later.take(tails > 0)


def _classes(recordings: Sequences, recipe: Recipe) -> np.ndarray:
    """Each recording's label, or 0 where a recording has no one label."""
    if recordings.labels and recordings.rule == "whole":
        return recordings.targets[recordings.recordings]
    if recipe.layout == "folders":
        return recordings.targets[recordings.starts]
    return np.zeros(len(recordings), int)


def _single_recordings(classes: np.ndarray, is_held: np.ndarray, recipe: Recipe) -> np.ndarray:
    """For the labels of which no group could be held out."""
    counts = np.bincount(classes)[classes]
    is_enough = (counts >= FEWEST_RECORDINGS) | (recipe.window is None) | bool(recipe.remaining)
    places = np.flatnonzero(~np.isin(classes, classes[is_held]) & is_enough)
    chosen = np.zeros(len(classes), bool)
    chosen[places] = hold_out(classes[places].tolist(), list(map(str, places)))
    return chosen


def _tails(
    lengths: np.ndarray, classes: np.ndarray, groups: list[str], fewest: int, fewest_left: int
) -> np.ndarray:
    """How many of each recording's last rows are among the latest of its group.

    A tail has at least `fewest` rows, and a group keeps `fewest_left` to train on.
    """
    by_group = pd.Series(np.maximum(lengths, 0)).groupby([classes, np.array(groups)])
    totals = by_group.transform("sum").to_numpy()
    later_rows = totals - by_group.cumsum().to_numpy()
    wanted = np.maximum((VALIDATION_SHARE * totals).astype(int), fewest)
    tails = np.clip(wanted - later_rows, 0, np.maximum(lengths, 0))
    return np.where((tails >= fewest) & (totals - wanted >= fewest_left), tails, 0)
