"""Stop at what would read as numbers without any error, and yet may not be the user's data."""

import re
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd

from edgernn.errors import InputError
from edgernn.tables.dialect import NUMBER, THOUSANDS, Dialect

SUMMARY = r"\s*((grand |sub-? ?)?totals?|sum|mean|average|avg|median|count|min|max|std)\b[^\d]*"
LAST_ROWS = 8  # a spreadsheet's summaries lie within these


def check_thousands(
    path: Path,
    cells: pd.DataFrame,
    dialect: Dialect,
    head: list[list[str]],
    text_of: Callable[[str], pd.Series],
) -> None:
    """1.030 is a thousand and thirty in much of the world. `head` has the first rows' cells."""
    marked = [c for row in head for c in row if dialect.decimal in c and NUMBER.fullmatch(c)]
    plain_decimals = {cell for cell in marked if not THOUSANDS.fullmatch(cell)}
    settled = {place for row in head for place, cell in enumerate(row) if cell in plain_decimals}
    for place, name in enumerate(cells.columns):
        if place in settled or not pd.api.types.is_float_dtype(cells[name]):
            continue
        sizes = cells[name].abs()
        if sizes.max() >= 1000 or sizes.between(0, 1, "neither").any() or not sizes.max() >= 1:
            continue
        text = text_of(name).dropna().str.strip()
        grouped, small = text.str.fullmatch(THOUSANDS), text.str.fullmatch(r"[-+]?\d{1,3}")
        if not grouped.any() or not (grouped | small).all():
            continue
        # Three decimals are written either for every number, or with no zero at the end.
        is_uneven = small.any() and (text[grouped].str.endswith("0").any() or not plain_decimals)
        is_foreign = dialect.separator == ";" and dialect.decimal == "." and not plain_decimals
        if is_uneven or is_foreign:
            line, cell = next(iter(text[grouped].items()))
            other = "," if dialect.decimal == "." else "."
            raise InputError(
                f"{path}, row {line}, column {name!r} holds {cell}, which may have decimals or "
                f'thousands. Give --decimal "{dialect.decimal}" for the first, or --decimal '
                f'"{other}" for the second.'
            )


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
    numeric = cells.select_dtypes("number")
    for name in cells.columns.difference(numeric.columns, sort=False):
        text = cells[name].dropna().astype(str)
        found = text[text.str.fullmatch(SUMMARY, case=False)]
        # Among words, such a word may be a label, but then it does not stand just once at the end.
        if text.iloc[:100].str.contains(r"\d").mean() < 0.9:
            found = found[
                ~found.duplicated(keep=False) & found.index.isin(cells.index[-LAST_ROWS:])
            ]
        if len(found):
            return int(found.index[0])
    if len(cells) <= LAST_ROWS:
        return None
    # In any language: the row lacks the date or number that all rows above it start with.
    *above, last = (str(cell) for cell in cells.iloc[-LAST_ROWS:, 0])
    is_numbered = len(set(above)) == len(above) and all(re.search(r"\d", cell) for cell in above)
    if is_numbered and not re.search(r"\d", last) and cells.shape[1] > 1:
        return int(cells.index[-1])
    totals = numeric.iloc[:-1].sum().to_numpy(float)
    stands_out = np.abs(totals) > 2 * numeric.iloc[:-1].abs().max().to_numpy(float)
    is_total = np.isclose(numeric.iloc[-1].to_numpy(float), totals, rtol=1e-3, atol=0)
    return int(cells.index[-1]) if (stands_out & is_total).any() else None
