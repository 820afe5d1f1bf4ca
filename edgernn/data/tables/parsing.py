"""Parse a file into a table. pandas reads the cells, once the dialect is known."""

import csv
import io
import re
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice
from pathlib import Path
from typing import IO

import numpy as np
import pandas as pd

from edgernn.data.foreign_files import refuse_foreign
from edgernn.data.tables import edge_impulse
from edgernn.data.tables.dialect import (
    ARRIVAL_TIME,
    MISSING,
    NUMBER,
    THOUSANDS,
    Dialect,
    cells_of,
    is_filled,
    sniff,
)
from edgernn.data.tables.summaries import refuse_summaries
from edgernn.data.tables.table import Table, is_meant_as_numbers
from edgernn.data.tables.thousands import refuse_possible_thousands
from edgernn.errors import InputError

LARGEST_FILE = 2 << 30  # bytes
SNIFFED_BYTES, SNIFFED_LINES = 1 << 18, 400
FEWEST_SNIFFED_LINES = 8  # however long they are
# Every row is parsed to the width of the widest, so that may be only so many times the mean.
WIDEST_OVER_MEAN = 16
SMALL_TABLE = 1 << 20  # cells, below which any widths will do
SWITCH = {"true": "1", "false": "0", "on": "1", "off": "0"}


@dataclass(frozen=True)
class GivenDecimal:
    """--decimal. It is for files like those that it was given for, and that show no other mark."""

    mark: str
    separator: str | None = None  # of those files; None stands for any

    def applies_to(self, dialect: Dialect) -> bool:
        is_alike = self.separator in (None, dialect.separator)
        return is_alike and dialect.shown_decimal in (None, self.mark)


def read_table(
    path: Path, decimal: GivenDecimal | None = None, keeps_empty_rows: bool = False
) -> Table:
    """With `keeps_empty_rows`, a row in which every value is missing stays."""
    if not path.is_file():
        raise InputError(f"There is no file at {path}.")
    refuse_foreign(path, "tables")
    if path.stat().st_size > LARGEST_FILE:
        raise InputError(f"{path} is larger than {LARGEST_FILE >> 30} GB, the limit.")
    if path.suffix.lower() == ".json":
        return edge_impulse.read_recording(path)
    try:
        return _read_text(path, decimal, keeps_empty_rows)
    except UnicodeError as error:
        raise InputError(f"{path} is not UTF-8 text. Save it as CSV UTF-8.") from error
    except (pd.errors.ParserError, csv.Error) as error:
        cause = str(error).strip().removeprefix("Error tokenizing data. C error: ")
        raise InputError(f"{path} is not a regular table: {cause}.") from error


def _read_text(path: Path, given: GivenDecimal | None, keeps_empty_rows: bool) -> Table:
    with path.open(encoding="utf-8-sig") as file:
        head = _head(file)
    filled = [line for line in head if is_filled(line)]
    if not filled:
        raise InputError(f"{path} is empty.")
    has_arrival_times = 2 * sum(bool(ARRIVAL_TIME.match(line)) for line in filled) > len(filled)

    def opened() -> IO[str]:
        if has_arrival_times:
            return io.StringIO(ARRIVAL_TIME.sub("", path.read_text(encoding="utf-8-sig")))
        return path.open(encoding="utf-8-sig")

    if has_arrival_times:
        head = [ARRIVAL_TIME.sub("", line) for line in head]
    if not any(map(is_filled, head)):
        raise InputError(f"{path} has no rows of data.")
    dialect = sniff(head)
    given = given if given and given.applies_to(dialect) else None
    decimal = given.mark if given else _decimal_of(dialect)
    width = _width(path, dialect, opened)
    # The table keeps this to parse again, so it must not hold on to the sniffed rows.
    parsed = partial(_parse, path, opened, replace(dialect, first_rows=[]), decimal, width)
    cells = parsed()
    is_cell_filled = cells.notna().to_numpy()
    rows = np.flatnonzero(is_cell_filled.any(axis=1))
    if not len(rows):
        raise InputError(f"{path} has no rows of data.")
    places = _places(path, dialect, is_cell_filled)
    if keeps_empty_rows and len(rows) < len(cells):
        rows = _with_empty_rows(rows, len(places), dialect, opened)
        rows = rows[rows < len(cells)]  # a quoted cell may have spanned lines
    lines = rows + dialect.skipped_lines + 1
    values, text = _values_and_text(cells, rows, places, decimal, drops_thousands=bool(given))

    def as_written(names: list[str]) -> list[pd.Series]:
        again = parsed([places[name] for name in names])
        return [again[places[name]].iloc[rows] for name in names]

    title_lines = dialect.skipped_lines - 1 if dialect.header else dialect.skipped_lines
    left_out = {
        "lines above the data": title_lines,
        "empty rows": int(lines[-1] - lines[0]) + 1 - len(lines),
        "serial monitor times": len(lines) if has_arrival_times else 0,
    }
    has_header = any(dialect.header)
    table = Table(
        path, list(places), values, text, lines, as_written,
        has_header, dialect.separator, decimal, left_out,
    )  # fmt: skip
    refuse_summaries(table)
    _refuse_empty_row_of_one_column(table)
    if not given:
        refuse_possible_thousands(table, dialect, places)
    return table


def _with_empty_rows(
    rows: np.ndarray, columns: int, dialect: Dialect, opened: Callable[[], IO[str]]
) -> np.ndarray:
    """Those such as `,,,`. A blank line is one only amid a single column that is single-spaced."""
    with opened() as file:
        lines = islice(file, dialect.skipped_lines, None)
        kept = np.flatnonzero([bool(line.strip()) for line in lines])
    if columns == 1 and (np.diff(rows) == 1).any():
        kept = np.arange(kept[0], kept[-1] + 1)
    return np.union1d(rows, kept)


def _head(file: IO[str]) -> list[str]:
    lines = list(islice(file, FEWEST_SNIFFED_LINES))
    size = sum(map(len, lines))
    while size < SNIFFED_BYTES and len(lines) < SNIFFED_LINES and (line := file.readline()):
        lines.append(line)
        size += len(line)
    return lines


def _decimal_of(dialect: Dialect) -> str:
    """Beside semicolons, 1,030 most likely has decimals. Any doubt is raised after parsing."""
    if dialect.shown_decimal == ",":
        return ","
    cells = (cell for row in dialect.first_rows for cell in row if "," in cell)
    return "," if dialect.separator == ";" and any(map(THOUSANDS.fullmatch, cells)) else "."


def _width(path: Path, dialect: Dialect, opened: Callable[[], IO[str]]) -> int:
    """The cells in the widest row. Sequences on lines may differ, and have no header to tell."""
    if dialect.header:
        widths = [len(row) for row in dialect.first_rows]
    else:
        with opened() as file:
            lines = islice(file, dialect.skipped_lines, None)
            widths = [_count_cells(line, dialect.separator) for line in lines]
    widest, names = max(widths, default=0), sum(map(bool, dialect.header))
    if 0 < widest < names:
        raise InputError(
            f"{path} has {names} names in its header, in row {dialect.skipped_lines}, but "
            f"{widest} cells in a row. Give each column one name."
        )
    if widest * len(widths) > max(WIDEST_OVER_MEAN * sum(widths), SMALL_TABLE) or (
        dialect.header and widest > WIDEST_OVER_MEAN * len(dialect.header)
    ):
        line = dialect.skipped_lines + 1 + widths.index(widest)
        raise _too_wide(path, line, widest, int(np.median(widths)))
    return max(widest, len(dialect.header), 1)


def _too_wide(path: Path, line: int, cells: int, usual: int) -> InputError:
    return InputError(
        f"{path}, row {line} has {cells:,} cells, where most rows have {usual:,}. Split that row, "
        "or remove it."
    )


def _count_cells(line: str, separator: str) -> int:
    if '"' in line:
        return len(cells_of(line, separator))
    return len(line.split()) if separator == " " else line.count(separator) + 1


def _parse(
    path: Path,
    opened: Callable[[], IO[str]],
    dialect: Dialect,
    decimal: str,
    width: int,
    text_places: Sequence[int] = (),
) -> pd.DataFrame:
    with opened() as file:
        for _ in range(dialect.skipped_lines):
            file.readline()
        try:
            return pd.read_csv(
                file,
                sep=r"\s+" if dialect.separator == " " else dialect.separator,
                decimal=decimal,
                names=range(width),
                dtype=dict.fromkeys(text_places, str) or None,
                index_col=False,
                skip_blank_lines=False,
                skipinitialspace=True,
                keep_default_na=False,
                na_values=[""],
                low_memory=False,
            )
        except pd.errors.ParserError as error:
            if found := re.search(r"in line (\d+), saw (\d+)", str(error)):
                line = dialect.skipped_lines + int(found[1])
                raise _too_wide(path, line, int(found[2]), width) from error
            raise


def _places(path: Path, dialect: Dialect, is_cell_filled: np.ndarray) -> dict[str, int]:
    """Each column's name, and its place in a row."""
    is_used = np.asarray(is_cell_filled.any(axis=0))
    header = dialect.header + [""] * (len(is_used) - len(dialect.header))
    used = [place for place, name in enumerate(header) if name or is_used[place]]
    if not any(header):
        return {str(number): place for number, place in enumerate(used, 1)}
    if not header[used[-1]]:
        line = dialect.skipped_lines + 1 + is_cell_filled[:, used[-1]].argmax()
        raise InputError(f"{path}, row {line} has more cells than the header has names.")
    names = [header[place] or f"Unnamed: {place}" for place in used]
    commonest, count = Counter(names).most_common(1)[0]
    if count > 1:
        raise InputError(f"{path} has several columns {commonest!r}. Give each its own name.")
    return dict(zip(names, used, strict=True))


def _values_and_text(
    cells: pd.DataFrame,
    rows: np.ndarray,
    places: dict[str, int],
    decimal: str,
    drops_thousands: bool,
) -> tuple[np.ndarray, dict[str, pd.Series]]:
    values, text = np.full((len(places), len(rows)), np.nan), {}
    columns = dict(cells.items())
    for number, (name, place) in enumerate(places.items()):
        column = columns[place]
        if pd.api.types.is_numeric_dtype(column):
            values[number] = column.to_numpy()[rows]
            continue
        column = column.iloc[rows]
        text[name] = column.astype(str).where(column.notna())
        first = text[name].iloc[text[name].notna().to_numpy().argmax()].strip()
        is_a_value = NUMBER.fullmatch(first) or MISSING.fullmatch(first) or first.lower() in SWITCH
        if is_a_value or is_meant_as_numbers(text[name]):
            values[number] = _as_numbers(text[name], decimal, drops_thousands)
    return values, text


def _as_numbers(cells: pd.Series, decimal: str, drops_thousands: bool) -> np.ndarray:
    """For a column in which pandas met some cell that is no plain number."""
    cells = cells.str.strip().str.lower().str.replace("\N{MINUS SIGN}", "-")
    cells = cells.replace(SWITCH)
    if drops_thousands:
        mark = "[.]" if decimal == "," else ","
        is_grouped = cells.str.fullmatch(rf"[-+]?\d{{1,3}}({mark}\d{{3}})+([.,]\d+)?", na=False)
        cells = cells.mask(is_grouped, cells.str.replace(mark, "", regex=True))
    if decimal == ",":  # a point that is left may mark thousands, so its cell is no number
        cells = cells.str.replace(".", "?").str.replace(",", ".")
    return pd.to_numeric(cells, errors="coerce").to_numpy(np.float64, na_value=np.nan)


def _refuse_empty_row_of_one_column(table: Table) -> None:
    """In a single column, an empty row is a missing value, unless every other row is empty."""
    steps = np.diff(table.lines)
    if len(table.names) == 1 and len(steps) and np.ptp(steps):
        line = table.lines[np.flatnonzero(steps > steps.min())[0]] + steps.min()
        raise InputError(
            f"{table.path}, row {line} is empty, which in a single column may be a missing value. "
            "Write the value there, or remove the row."
        )
