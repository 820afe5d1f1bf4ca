"""Stop at what would read as numbers without any error, and yet may not be the user's data."""

import re
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from edgernn.data.tables.dialect import NUMBER, THOUSANDS, Dialect
from edgernn.errors import InputError

SUMMARY = r"\s*((grand |sub-? ?)?totals?|sum|mean|average|avg|median|count|min|max|std)\b.*"
LAST_ROWS = 8  # a spreadsheet's summaries lie within these
TEXT_CELLS = 1 << 21  # held as text at a time

TextReader = Callable[
    [list[str]], pd.DataFrame
]  # these columns as written; it parses the file again


def check_thousands(
    path: Path,
    cells: pd.DataFrame,
    dialect: Dialect,
    head: list[list[str]],
    text_of: TextReader,
) -> None:
    """1.030 is a thousand and thirty in much of the world. `head` has the first rows' cells."""
    marked = [c for row in head for c in row if dialect.decimal in c and NUMBER.fullmatch(c)]
    plain_decimals = {cell for cell in marked if not THOUSANDS.fullmatch(cell)}
    settled = {place for row in head for place, cell in enumerate(row) if cell in plain_decimals}
    unsettled = [name for place, name in enumerate(cells.columns) if place not in settled]
    doubtful = [name for name in unsettled if _may_hold_thousands(cells[name])]
    for name, text in _as_written(doubtful, len(cells), text_of):
        sizes = cells[name].abs()
        grouped, small = text.str.fullmatch(THOUSANDS), text.str.fullmatch(r"[-+]?[1-9]\d{0,2}")
        if not grouped.any() or not (grouped | small | (text == "0")).all():
            continue
        # Three decimals are written either for every number, or with no zero at the end.
        is_padded = text[grouped].str.endswith("0").any()
        is_apart = sizes[text.index[small]].min() > sizes[text.index[grouped]].max()
        is_uneven = small.any() and (is_padded or is_apart or not plain_decimals)
        is_foreign = dialect.separator == ";" and dialect.decimal == "." and not plain_decimals
        if is_uneven or is_foreign:
            line, cell = next(iter(text[grouped].items()))
            other = "," if dialect.decimal == "." else "."
            raise InputError(
                f"{path}, row {line}, column {name!r} holds {cell}, which may have decimals or "
                f'thousands. Give --decimal "{dialect.decimal}" for the first, or --decimal '
                f'"{other}" for the second.'
            )


def _may_hold_thousands(column: pd.Series) -> bool:
    if not pd.api.types.is_float_dtype(column):
        return False
    sizes = column.abs()
    return bool(1 <= sizes.max() < 1000 and not sizes.between(0, 1, "neither").any())


def _as_written(
    names: list[str], rows: int, text_of: TextReader
) -> Iterator[tuple[str, pd.Series]]:
    """As many columns from each parse of the file as memory allows."""
    count = max(TEXT_CELLS // rows, 1)
    for first in range(0, len(names), count):
        for name, text in text_of(names[first : first + count]).items():
            yield str(name), text.dropna().str.strip()


def check_gaps(path: Path, cells: pd.DataFrame) -> None:
    """In a single column, an empty row is a missing value, unless every other row is empty."""
    steps = np.diff(cells.index)
    if cells.shape[1] == 1 and len(steps) and np.ptp(steps):
        line = cells.index[np.flatnonzero(steps > steps.min())[0]] + steps.min()
        raise InputError(
            f"{path}, row {line} is empty, which in a single column may be a missing value. "
            "Write the value there, or remove the row."
        )


def check_summaries(path: Path, cells: pd.DataFrame) -> None:
    if (line := _summary_line(cells)) is not None:
        shown = ", ".join(str(cell) for cell in cells.loc[line].dropna().iloc[:4])
        raise InputError(f"{path}, row {line} ({shown}) looks like a summary, not data. Remove it.")


def _summary_line(cells: pd.DataFrame) -> int | None:
    if len(cells) <= 2 * LAST_ROWS:
        return _line_with_a_word(cells.iloc[:, 0], len(cells))
    keys = cells.iloc[:, 0]
    if cells.shape[1] > 1 and (line := _line_unlike_the_rest(keys)) is not None:
        return line
    if (line := _line_with_a_word(keys, LAST_ROWS)) is not None:
        return line
    numbers = cells.select_dtypes("number").to_numpy(float)
    for row in range(len(cells) - LAST_ROWS, len(cells)):  # one with no name, that holds a sum
        totals, peaks = np.nansum(numbers[:row], 0), np.nan_to_num(np.abs(numbers[:row])).max(0)
        if (np.isclose(numbers[row], totals, 1e-3, 0) & (np.abs(totals) > 8 * peaks)).any():
            return int(cells.index[row])
    return None


def _line_unlike_the_rest(keys: pd.Series) -> int | None:
    """In any language: where rows start with dates or numbers, one that starts with other words."""
    middle = keys.iloc[1:-LAST_ROWS].iloc[:200].dropna().astype(str)
    if middle.nunique() < 0.5 * len(middle) or middle.str.contains(r"\d").mean() < 0.9:
        return None
    is_blank_at_end = keys.iloc[-1:].isna().any() and keys.iloc[:-LAST_ROWS].notna().all()
    if pd.api.types.is_numeric_dtype(keys):
        return int(keys.index[keys.isna()][0]) if is_blank_at_end else None
    text = (keys.fillna("") if is_blank_at_end else keys.dropna()).astype(str)
    is_odd = text.str.fullmatch(SUMMARY, case=False)
    is_odd |= ~text.str.contains(r"\d") & text.index.isin([text.index[0], *text.index[-LAST_ROWS:]])
    # A stray word among measurements gets its own message, which names the column.
    is_measured = middle.str.fullmatch(r"\s*[-+]?\d*[.,]\d+\s*").any()
    return int(text.index[is_odd][0]) if is_odd.any() and not is_measured else None


def _line_with_a_word(keys: pd.Series, most: int) -> int | None:
    """Such a word may be a label, but then it does not stand just once, at the table's end."""
    found = None
    for line, key in keys.iloc[::-1].iloc[:most].items():
        if not re.fullmatch(SUMMARY, str(key), re.IGNORECASE) or (keys == key).sum() > 1:
            break
        found = int(str(line))
    return found
