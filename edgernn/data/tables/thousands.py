"""Stop at a column in which 1.030 may be a thousand and thirty, as it is in much of the world."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from edgernn.data.tables.dialect import THOUSANDS, Dialect
from edgernn.data.tables.table import Table
from edgernn.errors import InputError

TEXT_CELLS = 1 << 21  # held as text at a time


def refuse_possible_thousands(table: Table, dialect: Dialect, places: dict[str, int]) -> None:
    """`places` has each column's place in the dialect's rows."""
    doubtful = [
        name
        for name in table.names
        if name not in table.text
        and _may_hold_thousands(table.column(name))
        and not _shows_decimals(dialect.first_rows, places[name], table.decimal)
    ]
    for name, cells in _as_written(table, doubtful):
        is_grouped = cells.str.fullmatch(THOUSANDS, na=False).to_numpy(bool)
        is_small = cells.str.fullmatch(r"[-+]?[1-9]\d{0,2}", na=False).to_numpy(bool)
        is_nothing = (cells.isna() | (cells == "0")).to_numpy(bool)
        if not is_grouped.any() or not (is_grouped | is_small | is_nothing).all():
            continue
        is_unshown = dialect.shown_decimal != table.decimal
        # Spreadsheets that write semicolons have decimal commas.
        is_doubtful = is_unshown and dialect.separator == ";" and table.decimal == "."
        if is_small.any():
            # Three decimals are written either for every number, or with no zero at the end.
            is_padded = cells[is_grouped].str.endswith("0").any()
            sizes = np.abs(table.column(name))
            is_apart = sizes[is_small].min() > sizes[is_grouped].max()
            is_doubtful = bool(is_unshown or is_padded or is_apart)
        if is_doubtful:
            _refuse(table, name, int(is_grouped.argmax()), cells)


def _refuse(table: Table, name: str, row: int, cells: pd.Series) -> None:
    other = "," if table.decimal == "." else "."
    raise InputError(
        f"{table.path}, row {table.lines[row]}, column {name!r} holds {cells.iloc[row]}, which "
        f'may have decimals or thousands. Give --decimal "{table.decimal}" for the first, or '
        f'--decimal "{other}" for the second.'
    )


def _may_hold_thousands(values: np.ndarray) -> bool:
    sizes = np.abs(values[values != 0])
    return not ((sizes < 1) | (sizes >= 1000)).any() and bool((sizes % 1 > 0).any())


def _shows_decimals(rows: list[list[str]], place: int, decimal: str) -> bool:
    cells = (row[place] for row in rows if place < len(row))
    return any(decimal in cell and not THOUSANDS.fullmatch(cell) for cell in cells)


def _as_written(table: Table, names: list[str]) -> Iterator[tuple[str, pd.Series]]:
    """As many columns from each parse of the file as memory allows."""
    count = max(TEXT_CELLS // len(table), 1)
    for first in range(0, len(names), count):
        some = names[first : first + count]
        for name, cells in zip(some, table.as_written(some), strict=True):
            yield name, cells.str.strip()
