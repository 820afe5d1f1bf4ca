"""Stop at the totals, means and deviations that a spreadsheet has under its data."""

import re

import numpy as np
import pandas as pd

from edgernn.data.tables.table import Table
from edgernn.errors import InputError

SUMMARY_WORD = r"(grand |sub-? ?)?totals?|sum|mean|average|avg|median|count|min|max|std(ev)?|sd"
LAST_ROWS = 8  # the summaries lie within these
MOST_COLUMNS = 32  # that are compared with their statistics
MOST_DECIMALS = 12
CHANCE = 1e-6  # rows are summaries if data would match the statistics less often than this
OUTSIDE_THE_DATA = 1e-3  # how much less likely a row is to match a figure beyond the data's range


def refuse_summaries(table: Table) -> None:
    found = [_row_with_a_word(table)]
    if len(table) > 2 * LAST_ROWS:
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
    """The first of the last rows, if they hold the sums, means or deviations of those above."""
    columns = table.values[:MOST_COLUMNS]
    body = columns[:, :-LAST_ROWS]
    is_moving = np.isfinite(body).all(axis=1) & (body != body[:, :1]).any(axis=1)
    if not is_moving.any():
        return None
    body, tail = body[is_moving], columns[is_moving, -LAST_ROWS:]
    # Sums over the body are made once, and about its mean, which keeps their precision.
    centre = body.mean(axis=1)
    body_squares = body.var(axis=1) * body.shape[1]
    lowest, highest = body.min(axis=1), body.max(axis=1)
    rounding = _rounding(tail)
    for first in range(LAST_ROWS):
        above, count = tail[:, :first] - centre[:, None], body.shape[1] + first
        shift = above.sum(axis=1) / count
        variance = (body_squares + (above**2).sum(axis=1)) / count - shift**2
        mean, deviation = centre + shift, np.sqrt(np.maximum(variance, 0))
        figures = np.array(
            [mean, mean * count, deviation, deviation * (1 + 1 / (count - 1)) ** 0.5]
        )
        # (figures, columns, rows)
        errors = np.abs(figures[..., None] - tail[:, first:])
        matches = errors <= rounding[:, first:] + 1e-9 * np.abs(figures[..., None])
        is_summary = 2 * matches.sum(axis=1) > np.isfinite(tail[:, first:]).sum(axis=0)
        if not is_summary[:, 0].any():
            continue
        chance, seen = 1.0, set()
        for figure, row in zip(*np.nonzero(is_summary), strict=True):
            if figure in seen or ("row", row) in seen:
                continue
            seen |= {figure, ("row", row)}
            for column in np.flatnonzero(matches[figure, :, row]):
                value, room = tail[column, first + row], rounding[column, first + row]
                share = np.mean(np.abs(body[column] - value) <= room)
                chance *= min(max(share, 2 * room / deviation[column]), 1)
                spread = highest[column] - lowest[column]
                if not lowest[column] - 2 * spread <= value <= highest[column] + 2 * spread:
                    chance *= OUTSIDE_THE_DATA
        if chance < CHANCE:
            return len(table) - LAST_ROWS + first
    return None


def _rounding(values: np.ndarray) -> np.ndarray:
    """Half a unit of the last decimal that each value has."""
    rounding = np.full(values.shape, 0.5 * 10.0**-MOST_DECIMALS)
    with np.errstate(invalid="ignore", over="ignore"):
        for decimals in reversed(range(MOST_DECIMALS)):
            is_round = np.abs(np.round(values, decimals) - values) <= 1e-14 * np.abs(values)
            rounding[is_round] = 0.5 * 10.0**-decimals
    return rounding
