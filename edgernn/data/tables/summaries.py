"""Stop at the totals, means and deviations that a spreadsheet has under its data."""

import re
from collections.abc import Iterator

import numpy as np
import pandas as pd

from edgernn.data.tables.table import Table
from edgernn.errors import InputError

SUMMARY_WORD = r"(grand |sub-? ?)?totals?|sum|mean|average|avg|median|count|min|max|std(ev)?|sd"
LAST_ROWS = 8  # the summaries lie within these
MOST_COLUMNS = 32  # that are compared with their statistics
MOST_DECIMALS = 12
CHANCE = 1e-6  # rows are summaries if data would match the statistics less often than this
CHANCE_OF_ONE_CELL = 1e-8  # which some file among thousands may match
OUTSIDE_THE_DATA = 1e-3  # how much less likely a row is to match a figure beyond the data's range


def refuse_summaries(table: Table) -> None:
    found = [_row_with_a_word(table)]
    if len(table) > 2 * LAST_ROWS:
        with np.errstate(over="ignore", invalid="ignore"):  # a bad cell is named when it is read
            found += [_row_unlike_the_rest(table), _row_of_statistics(table)]
    if rows := [row for row in found if row is not None]:
        row = min(rows)
        shown = ", ".join(filter(None, (table.cell(name, row) for name in table.names[:4])))
        raise InputError(
            f"{table.path}, row {table.lines[row]} ({shown}) looks like a summary, not data. "
            "Remove it."
        )


def _row_with_a_word(table: Table) -> int | None:
    """Such a word may be a label, but then it does not stand just once, at the table's end."""
    found = None
    for name in {table.names[0], table.names[-1]} & table.text.keys():
        cells = table.text[name]
        # In a column of remarks, "max load" is no summary.
        pattern = rf"({SUMMARY_WORD})\b.*" if name == table.names[0] else rf"({SUMMARY_WORD})\W*"
        for row in reversed(range(max(len(table) - LAST_ROWS, 0), len(table))):
            is_word = re.fullmatch(pattern, table.cell(name, row), re.IGNORECASE)
            if not is_word or (cells == cells.iloc[row]).sum() > 1:
                break
            found = row
    return found


def _row_unlike_the_rest(table: Table) -> int | None:
    """In any language: where rows start with dates or numbers, one that starts otherwise."""
    name = table.names[0]
    if len(table.names) == 1:
        return None
    keys = table.text[name] if name in table.text else pd.Series(table.column(name))
    is_blank = keys.isna().to_numpy()
    is_blank_at_end = is_blank[-1] and not is_blank[:-LAST_ROWS].any()
    if name not in table.text and not is_blank_at_end:
        return None
    middle = keys.iloc[1:-LAST_ROWS].iloc[:200].dropna().astype(str)
    if 2 * middle.nunique() < len(middle) or not middle.str.contains(r"\d").mean() > 0.9:
        return None
    # A stray word among measurements gets its own message, which names the column.
    if name in table.text and middle.str.fullmatch(r"\s*[-+]?\d*[.,]\d+\s*").any():
        return None
    for row in [0, *range(len(table) - LAST_ROWS, len(table))]:
        key = table.cell(name, row)
        is_word = key and (not re.search(r"\d", key) or re.match(SUMMARY_WORD, key, re.IGNORECASE))
        if is_word or (is_blank_at_end and not key):
            return row
    return None


def _row_of_statistics(table: Table) -> int | None:
    """The first of the last rows, if they hold statistics of those above, such as their means."""
    columns = table.values[:MOST_COLUMNS]
    body = columns[:, :-LAST_ROWS]
    is_moving = np.isfinite(body).all(axis=1) & (body != body[:, :1]).any(axis=1)
    if not is_moving.any():
        return None
    body, tail = body[is_moving], columns[is_moving, -LAST_ROWS:]
    rounding = _rounding(tail)
    for first, figures in enumerate(_statistics(body, tail)):
        cells, room = tail[:, first:], rounding[:, first:]
        # (figures, columns, rows)
        matches = np.abs(figures[..., None] - cells) <= room + 1e-9 * np.abs(figures[..., None])
        is_summary = 2 * matches.sum(axis=1) > np.isfinite(cells).sum(axis=0)
        # One row may well reach an extreme again.
        is_summary[-2:] &= is_summary[-2:].any(axis=1).all()
        if not is_summary[:, 0].any():
            continue
        # Data may repeat a row, so only the first to match each figure counts.
        rows = {
            int(found.argmax()): figure for figure, found in enumerate(is_summary) if found.any()
        }
        chances = [
            _chance(body[column], cells[column, row], room[column, row])
            for row, figure in rows.items()
            for column in np.flatnonzero(matches[figure, :, row])
        ]
        if np.prod(chances) < (CHANCE if len(chances) > 1 else CHANCE_OF_ONE_CELL):
            return len(table) - LAST_ROWS + first
    return None


def _statistics(body: np.ndarray, tail: np.ndarray) -> Iterator[np.ndarray]:
    """For each row of the tail, (figures, columns) of all the rows above it.

    The last two figures are the least and the greatest value.
    """
    # The body is summed once, and about its mean, which keeps the precision.
    centre, body_squares = body.mean(axis=1), body.var(axis=1) * body.shape[1]
    extremes = np.column_stack([body.min(axis=1), body.max(axis=1)])
    for row in range(tail.shape[1]):
        above, count = tail[:, :row] - centre[:, None], body.shape[1] + row
        shift = above.sum(axis=1) / count
        variance = np.maximum((body_squares + (above**2).sum(axis=1)) / count - shift**2, 0)
        mean, sample_variance = centre + shift, variance * count / (count - 1)
        spreads = np.array([variance, sample_variance])
        ends = np.column_stack([extremes, tail[:, :row]])
        sums = [mean, mean * count, np.full_like(mean, count)]
        yield np.array([*sums, *spreads, *np.sqrt(spreads), ends.min(axis=1), ends.max(axis=1)])


def _chance(column: np.ndarray, value: float, room: float) -> float:
    """That one more row of the column would lie within `room` of the value."""
    share_so_near = np.mean(np.abs(column - value) <= room)
    chance = min(max(share_so_near, 2 * room / column.std()), 1)
    is_far_outside = abs(value - column.mean()) > 3 * np.ptp(column)
    return float(chance * OUTSIDE_THE_DATA if is_far_outside else chance)


def _rounding(values: np.ndarray) -> np.ndarray:
    """Half a unit of the last decimal that each value has."""
    rounding = np.full(values.shape, 0.5 * 10.0**-MOST_DECIMALS)
    for decimals in reversed(range(MOST_DECIMALS)):
        is_round = np.abs(np.round(values, decimals) - values) <= 1e-14 * np.abs(values)
        rounding[is_round] = 0.5 * 10.0**-decimals
    return rounding
