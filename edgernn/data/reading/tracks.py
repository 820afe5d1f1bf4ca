"""A table's rows, sorted into one track for each group, in time order, and cut into recordings."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from edgernn.data.names import plain
from edgernn.data.reading import clocks
from edgernn.data.tables.table import Table
from edgernn.errors import InputError
from edgernn.formats.recipe import NEWEST_FIRST, OLDEST_FIRST, Recipe

LONG_RUN = 16  # rows; groups that take shorter turns than this were recorded side by side
AS_WRITTEN, TURNED_ROUND, SORTED = "oldest row first", "newest row first", "sorted"


@dataclass(frozen=True, eq=False)
class Track:
    """The rows of one group in one table."""

    table: Table
    group: str | None  # its value in the group column
    rows: np.ndarray  # their places in the table, oldest first
    times: np.ndarray | None  # their clock readings
    arrangement: str  # AS_WRITTEN, TURNED_ROUND or SORTED

    def __str__(self) -> str:
        path = str(self.table.path)
        return path if self.group is None else f"{self.group} in {path}"

    @property
    def step(self) -> float | None:
        return None if self.times is None else clocks.step_of(self.times)


def tracks_of(table: Table, recipe: Recipe) -> list[Track]:
    """In the order in which the table first names each group."""
    if not recipe.group or not table.has(recipe.group):
        return [_in_time_order(table, None, np.arange(len(table)), recipe)]
    codes = table.codes(recipe.group)
    if (codes < 0).any():
        table.refuse_cell(recipe.group, int(codes.argmin()), "the name of a group")
    by_group = np.split(np.argsort(codes, kind="stable"), np.cumsum(np.bincount(codes))[:-1])
    return [
        _in_time_order(table, plain(table.cell(recipe.group, rows[0])), rows, recipe)
        for rows in by_group
    ]


def _in_time_order(table: Table, group: str | None, rows: np.ndarray, recipe: Recipe) -> Track:
    times = clocks.clock_readings(table, recipe.clock, rows)
    if recipe.order or times is None:
        if recipe.order == NEWEST_FIRST:
            return Track(
                table, group, rows[::-1], None if times is None else times[::-1], TURNED_ROUND
            )
        return Track(table, group, rows, times, AS_WRITTEN)
    arrangement = AS_WRITTEN
    if clocks.runs_backwards(times):
        rows, times, arrangement = rows[::-1], times[::-1], TURNED_ROUND
    if "restarts" in recipe.cuts:  # it is no hour or month, which would come round again
        dates = table.times(recipe.clock[0])
        if clocks.is_sortable(times, are_dates=dates is not None and not dates.period):
            by_time = np.argsort(times, kind="stable")
            rows, times, arrangement = rows[by_time], times[by_time], SORTED
        elif not clocks.is_in_order(times):
            raise order_in_doubt(table, f"{recipe.clock[0]!r} goes back and forth")
    return Track(table, group, rows, times, arrangement)


def order_in_doubt(table: Table, cause: str) -> InputError:
    return InputError(
        f"It is not clear which way time runs in {table.path}: {cause}. Sort it by time, or "
        f"train with --order {OLDEST_FIRST} or --order {NEWEST_FIRST}."
    )


def recordings_in(track: Track, recipe: Recipe) -> list[np.ndarray]:
    """The rows of each."""
    table, rows = track.table, track.rows
    is_cut = np.zeros(len(rows) - 1, bool)  # before each row but the first
    has_clock = track.times is not None and clocks.is_in_order(track.times)
    if track.times is not None and has_clock:
        if "restarts" in recipe.cuts:
            is_cut |= clocks.restarts_in(track.times)
        if "gaps" in recipe.cuts:
            is_cut |= clocks.gaps_in(track.times)
    if track.group is not None and not (has_clock and "restarts" in recipe.cuts):
        is_interrupted = np.abs(np.diff(rows)) > 1
        if LONG_RUN * (is_interrupted.sum() + 1) <= len(rows):
            is_cut |= is_interrupted
    if "empty lines" in recipe.cuts:
        is_cut |= np.abs(np.diff(table.lines[rows])) > 1
    if recipe.recording_rows:
        is_cut |= np.diff(rows // recipe.recording_rows) != 0
    for name in filter(table.has, recipe.trials):
        is_cut |= np.diff(table.codes(name)[rows]) != 0
    edges = [0, *(np.flatnonzero(is_cut) + 1), len(rows)]
    return [rows[start:end] for start, end in pairwise(edges)]
