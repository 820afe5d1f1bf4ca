"""Find the names of a board's columns in an earlier recording of the same board.

A board prints its header only as it starts, so only the first of several recordings may have it.
"""

import csv
import math
import re
from itertools import islice, pairwise
from pathlib import Path
from statistics import fmean, pstdev
from typing import NamedTuple

from edgernn.data.board_output.cells import NUMBER
from edgernn.data.board_output.headers import COLUMN_NAME

COMPARED_ROWS = 1000
DRIFT = 0.25  # of a column's level, between two recordings of one sensor
LIKE_SPREAD = 5  # times the other's deviation, beyond which a column was at rest in one recording


class _ColumnSummary(NamedTuple):
    deviation: float
    level: float
    is_whole: bool  # printed with no decimal point, as raw counts are
    is_noise: bool  # each value tells little of the next, unlike in a motion


def earlier_names(recording: Path, port: str) -> tuple[Path, list[str]] | None:
    """The newest recording with a header whose values are like this one's, column by column.

    It must also have the same label, or have been made since the port's board was plugged in.
    """
    device = Path(port)
    plugged_in = device.stat().st_ctime if device.is_char_device() else float("inf")
    columns = _columns(_first_rows(recording))
    others = [path for path in recording.parents[1].glob("*/*.csv") if path.is_file()]
    for path in sorted(others, key=lambda path: -path.stat().st_mtime):
        if path.parent != recording.parent and path.stat().st_mtime < plugged_in:
            continue
        names, *rows = _first_rows(path) or [[]]
        has_header = len(names) == len(columns) and all(map(COLUMN_NAME.fullmatch, names))
        if has_header and "nan" not in names and _are_alike(columns, _columns(rows)):
            return path, names
    return None


def _first_rows(path: Path) -> list[list[str]]:
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        lines = [line for line in islice(file, COMPARED_ROWS) if len(line) < csv.field_size_limit()]
    return [row for line in lines for row in csv.reader([line]) if row]


def _columns(rows: list[list[str]]) -> list[list[str]]:
    """The numbers in each column."""
    return [
        [cell for cell in column if re.fullmatch(NUMBER, cell) and math.isfinite(float(cell))]
        for column in zip(*rows, strict=False)
    ]


def _are_alike(columns: list[list[str]], others: list[list[str]]) -> bool:
    if list(map(bool, columns)) != list(map(bool, others)):
        return False
    pairs = [pair for pair in zip(columns, others, strict=True) if all(pair)]
    if len(pairs) > 1 and all(map(_is_clock, pairs[0])):
        pairs = pairs[1:]
    summaries = [sorted(map(_summary, pair)) for pair in pairs]
    if not summaries or not all(_levels_meet(calm, lively) for calm, lively in summaries):
        return False
    # Any steady value may lie within a wide swing. A sensor at rest shows itself by a level that
    # it shares with its motion, as gravity is shared, or else by noise about zero.
    at_rest = [
        calm for calm, lively in summaries if lively.deviation > LIKE_SPREAD * calm.deviation
    ]
    shares_level = any(
        _have_one_level(calm, lively) and LIKE_SPREAD * abs(calm.level) > lively.deviation
        for calm, lively in summaries
    )
    return shares_level or all(
        calm.is_noise and abs(calm.level) < LIKE_SPREAD * calm.deviation for calm in at_rest
    )


def _is_clock(cells: list[str]) -> bool:
    values = list(map(float, cells))
    return len(values) > 1 and values == sorted(set(values))


def _summary(cells: list[str]) -> _ColumnSummary:
    values = list(map(float, cells))
    deviation = pstdev(values)
    steps = [later - value for value, later in pairwise(values)]
    return _ColumnSummary(
        deviation=deviation,
        level=fmean(values),
        is_whole=not any("." in cell for cell in cells),
        is_noise=pstdev(steps or [0.0]) > deviation,
    )


def _levels_meet(calm: _ColumnSummary, lively: _ColumnSummary) -> bool:
    is_within_swing = abs(calm.level - lively.level) <= lively.deviation + calm.deviation
    return calm.is_whole == lively.is_whole and (is_within_swing or _have_one_level(calm, lively))


def _have_one_level(calm: _ColumnSummary, lively: _ColumnSummary) -> bool:
    return abs(calm.level - lively.level) < DRIFT * max(abs(calm.level), abs(lively.level))
