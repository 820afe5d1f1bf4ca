"""A table's rows, sorted into one track for each group, in time order, and cut into recordings."""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise

import numpy as np
import pandas as pd

from edgernn.data.names import plain
from edgernn.data.reading import clocks
from edgernn.data.tables.table import Table
from edgernn.errors import InputError
from edgernn.formats.recipe import NEWEST_FIRST, OLDEST_FIRST, Recipe

LONG_RUN = 16  # rows; groups that take shorter turns than this were recorded side by side
MOST_PARTS, FEWEST_PART_ROWS = 8, 100  # of a track, in each of which the rate is measured
CHANGE_OF_PACE = 1.5  # times; a logger that is merely busy slows down by less
AS_WRITTEN, TURNED_ROUND, SORTED = "oldest row first", "newest row first", "sorted"


@dataclass(frozen=True, eq=False)
class Track:
    """The rows of one series in one table."""

    table: Table
    keys: tuple[str, ...]  # its values in the recipe's key columns; the first is its group
    rows: np.ndarray  # their places in the table, oldest first
    times: np.ndarray | None  # their clock readings
    arrangement: str  # AS_WRITTEN, TURNED_ROUND or SORTED
    is_a_part: bool = False

    def __str__(self) -> str:
        name = f"{', '.join(self.keys)} in {self.table.path}" if self.keys else str(self.table.path)
        if not self.is_a_part:
            return name
        lines = self.table.lines[self.rows]
        return f"{name} (rows {lines.min():,} to {lines.max():,})"

    @cached_property
    def step(self) -> float | None:
        return None if self.times is None else clocks.step_of(self.times)

    def by_pace(self) -> list["Track"]:
        """Itself, or if its rate changes on the way, those of its parts that keep a pace."""
        count = min(len(self.rows) // FEWEST_PART_ROWS, MOST_PARTS)
        if self.times is None or count < 2:
            return [self]
        pairs = zip(*(np.array_split(x, count) for x in (self.rows, self.times)), strict=True)
        parts = [replace(self, rows=rows, times=times, is_a_part=True) for rows, times in pairs]
        steps = {part: part.step for part in parts if part.step}
        changes = steps and max(steps.values()) > CHANGE_OF_PACE * min(steps.values())
        return list(steps) if changes else [self]


def tracks_of(table: Table, recipe: Recipe) -> list[Track]:
    """In the order in which the table first names each."""
    names, codes = list(filter(table.has, recipe.key_columns)), np.zeros(len(table), int)
    for name in names:
        values = table.codes(name)
        if (values < 0).any():
            table.refuse_cell(name, int(values.argmin()), "the name of a group")
        codes = pd.factorize(codes * (values.max() + 1) + values)[0]
    tracks = []
    for rows in np.split(np.argsort(codes, kind="stable"), np.cumsum(np.bincount(codes))[:-1]):
        keys = tuple(plain(table.cell(name, rows[0])) for name in names)
        tracks.append(_in_time_order(table, keys, rows, recipe))
    return tracks


def _in_time_order(table: Table, keys: tuple[str, ...], rows: np.ndarray, recipe: Recipe) -> Track:
    choices = [recipe.clock, *([name] for name in recipe.other_clocks)]
    clock = next((names for names in choices if all(map(table.has, names))), [])
    times = clocks.clock_readings(table, clock, rows)
    if recipe.order or times is None:
        if recipe.order == NEWEST_FIRST:
            return Track(
                table, keys, rows[::-1], None if times is None else times[::-1], TURNED_ROUND
            )
        return Track(table, keys, rows, times, AS_WRITTEN)
    arrangement = AS_WRITTEN
    if clocks.runs_backwards(times):
        rows, times, arrangement = rows[::-1], times[::-1], TURNED_ROUND
    if "restarts" in recipe.cuts:  # it is no hour or month, which would come round again
        dates, times = table.times(clock[0]), clocks.without_strays(times)
        if clocks.is_sortable(times, are_dates=dates is not None and not dates.period):
            by_time = np.argsort(times, kind="stable")
            rows, times, arrangement = rows[by_time], times[by_time], SORTED
        elif not clocks.is_in_order(times):
            raise order_in_doubt(table, f"{clock[0]!r} goes back and forth")
    return Track(table, keys, rows, times, arrangement)


def order_in_doubt(table: Table, cause: str) -> InputError:
    return InputError(
        f"It is not clear which way time runs in {table.path}: {cause}. Sort it by time, or "
        f"train with --order {OLDEST_FIRST} or --order {NEWEST_FIRST}."
    )


def recordings_in(track: Track, recipe: Recipe) -> list[slice]:
    """Each one's part of the track."""
    table, rows = track.table, track.rows
    is_cut = np.zeros(len(rows) - 1, bool)  # before each row but the first
    has_clock = track.times is not None and clocks.is_in_order(track.times)
    if track.times is not None and has_clock:
        if "restarts" in recipe.cuts:
            is_cut |= clocks.restarts_in(track.times)
        if "gaps" in recipe.cuts:
            is_cut |= clocks.gaps_in(track.times)
    if track.keys and not (has_clock and "restarts" in recipe.cuts):
        is_interrupted = np.abs(np.diff(rows)) > (LONG_RUN if recipe.series else 1)
        if LONG_RUN * (is_interrupted.sum() + 1) <= len(rows):
            is_cut |= is_interrupted
    if "empty lines" in recipe.cuts:
        is_cut |= np.abs(np.diff(table.lines[rows])) > 1
    if recipe.recording_rows:
        is_cut |= np.diff(rows // recipe.recording_rows) != 0
    for name in filter(table.has, recipe.trials):
        is_cut |= np.diff(table.codes(name)[rows]) != 0
    edges = [0, *(np.flatnonzero(is_cut) + 1), len(rows)]
    return [slice(start, end) for start, end in pairwise(edges)]
