"""One text table, whose every cell can be named by file, row and column."""

import csv
import io
import re
import unicodedata
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path
from typing import IO, Any

import numpy as np
import pandas as pd

from edgernn.data.foreign_files import refuse_foreign
from edgernn.data.tables import doubts, edge_impulse
from edgernn.data.tables.dialect import ARRIVAL_TIME, NUMBER, Dialect, sniff
from edgernn.errors import InputError

SUFFIXES = {".csv", ".tsv", ".txt", ".dat", ".data", ".tab"}
LARGEST_FILE = 2 << 30  # bytes
SNIFFED_BYTES, SNIFFED_LINES = 1 << 20, 2000
THOUSANDS_ROWS = 200  # if a column shows its decimal mark in these, it is not read again as text
LARGEST_VALUE = 1e15  # its square still fits float32
# With any grouping of digits, a sign or a currency, but not a date such as 1.2.2024.
MEANT_AS_NUMBER = re.compile(r"(?!\d+\.\d+\.\d+$)\W?[\d.,'\s]+(e.?\d+)?\s?[%€]?", re.IGNORECASE)


def plain(name: str) -> str:
    """A name without what differs from one saving of a file to the next."""
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())


@dataclass(frozen=True)
class Table:
    path: Path
    cells: pd.DataFrame  # indexed by line number; without a header, columns are "1", "2" and so on
    dialect: Dialect
    text_of: doubts.TextReader
    drops_thousands: bool = False  # the user has said which mark is the decimal one
    empty_rows: int = 0  # between rows of data
    has_arrival_times: bool = False  # which have been cut off
    order: str = ""  # how its rows came to be in time order, for the user

    @property
    def names(self) -> list[str]:
        return list(self.cells.columns)

    def find(self, name: str) -> str:
        """The column's name as this file spells it."""
        found = [name] if name in self.names else [n for n in self.names if _alike(n, name)]
        if len(found) != 1:
            listed = ", ".join(map(repr, self.names[:30]))
            count = "several columns" if found else "no column"
            raise InputError(f"{self.path} has {count} {name!r}. Its columns are {listed}.")
        return found[0]

    def parsed(self, name: str) -> np.ndarray:
        """A column as float64, with NaN for each cell that is no number."""
        column = self.cells[name]
        if not pd.api.types.is_numeric_dtype(column):
            text = column.astype(str).str.strip().str.replace("\N{MINUS SIGN}", "-")
            if self.drops_thousands:
                mark = "[.]" if self.dialect.decimal == "," else ","
                is_grouped = text.str.fullmatch(rf"[-+]?\d{{1,3}}({mark}\d{{3}})+([.,]\d+)?")
                text = text.mask(is_grouped, text.str.replace(mark, "", regex=True))
            if self.dialect.decimal == ",":  # beside decimal commas, a point may mark thousands
                text = text.str.replace(".", "?").str.replace(",", ".")
            column = pd.to_numeric(text, errors="coerce")
        return column.to_numpy(np.float64, na_value=np.nan)

    def holds_numbers(self, name: str) -> bool:
        """Whether that is the column's purpose, even if some cells fail it."""
        column = self.cells[name].dropna()
        if pd.api.types.is_numeric_dtype(column):
            return not column.empty
        cells = column.iloc[:1000]
        return 2 * sum(bool(MEANT_AS_NUMBER.fullmatch(str(cell))) for cell in cells) > len(cells)

    def numbers(self, names: list[str], lengths: np.ndarray | None = None) -> np.ndarray:
        """(rows, columns) in float32. With `lengths`, each row's later cells may be empty."""
        values = np.empty((len(self.cells), len(names)), np.float32)
        for place, name in enumerate(map(self.find, names)):
            column = self.parsed(name)
            bad = ~(np.abs(column) < LARGEST_VALUE)
            self.check(name, bad if lengths is None else bad & (place < lengths), "a number")
            values[:, place] = np.where(bad, 0, column)
        return values

    def words(self, name: str) -> tuple[list[str], np.ndarray]:
        """A column's distinct values as text, and which of them each row has.

        1.1, 1.10 and 007 stay as they are. Only whole numbers saved as floats, 1.0e+00, become 1.
        """
        name = self.find(name)
        is_parsed = pd.api.types.is_numeric_dtype(self.cells[name])
        column = self.text_of([name])[name][self.cells.index] if is_parsed else self.cells[name]
        codes, distinct = pd.factorize(column)
        words = [str(value).strip() for value in distinct]
        words = [w.replace(self.dialect.decimal, ".") if NUMBER.fullmatch(w) else w for w in words]
        if all(
            re.fullmatch(r"[^,]*", w) and NUMBER.fullmatch(w) and float(w) % 1 == 0 for w in words
        ):
            words = [word_for(word) if "." in word else word for word in words]
        self.check(name, np.array([not word for word in [*words, ""]])[codes], "a label")
        return words, codes

    def check(self, name: str, bad: np.ndarray, wanted: str) -> None:
        if bad.any():
            line, cell = next(iter(self.cells[name][bad].items()))
            found = "is empty" if pd.isna(cell) or not str(cell).strip() else f"holds {str(cell)!r}"
            has_thousands = re.fullmatch(r"\s*[-+]?\d{1,3}([.,]\d{3})+([.,]\d+)?\s*", str(cell))
            raise InputError(
                f"{self.path}, row {line}, column {name!r} {found}, where {wanted} should be. "
                + (
                    'Say which mark is the decimal one, with --decimal "." or --decimal ",".'
                    if has_thousands
                    else "Write a plain value there, or remove the row."
                )
            )


def _alike(name: str, other: str) -> bool:
    return plain(name).lstrip("# ") == plain(other).lstrip("# ")


def word_for(value: object) -> str:
    text = str(value).strip()
    try:
        return f"{float(text):.15g}"
    except ValueError:
        return text


def read_table(path: Path, decimal: str | None = None) -> Table:
    """`decimal` is the decimal mark, for a file that does not show it."""
    if not path.is_file():
        raise InputError(f"There is no file at {path}.")
    refuse_foreign(path, "tables")
    if path.stat().st_size > LARGEST_FILE:
        raise InputError(f"{path} is larger than {LARGEST_FILE >> 30} GB, the limit.")
    if path.suffix.lower() == ".json":
        cells = edge_impulse.read_cells(path)
        dialect = Dialect(",", ".", list(cells.columns), 1)
        return Table(path, cells, dialect, lambda names: cells[names].astype(str))
    try:
        return _read(path, decimal)
    except UnicodeError as error:
        raise InputError(f"{path} is not UTF-8 text. Save it as CSV UTF-8.") from error
    except (pd.errors.ParserError, csv.Error) as error:
        cause = str(error).strip().removeprefix("Error tokenizing data. C error: ")
        raise InputError(f"{path} is not a regular table: {cause}.") from error


def _read(path: Path, decimal: str | None) -> Table:
    with path.open(encoding="utf-8-sig") as raw:
        filled = [line for line in raw.readlines(SNIFFED_BYTES) if line.strip(" \t\n,;|")]
    if not filled:
        raise InputError(f"{path} is empty.")
    has_arrival_times = 2 * sum(bool(ARRIVAL_TIME.match(line)) for line in filled) > len(filled)

    def opened() -> IO[str]:
        if has_arrival_times:
            return io.StringIO(ARRIVAL_TIME.sub("", path.read_text(encoding="utf-8-sig")))
        return path.open(encoding="utf-8-sig")

    with opened() as file:
        head = file.readlines(SNIFFED_BYTES)[:SNIFFED_LINES]
        if not any(line.strip(" \t\n,;|") for line in head):
            raise InputError(f"{path} has no rows of data.")
        dialect = sniff(head)
        dialect = replace(dialect, decimal=decimal or dialect.decimal)
        file.seek(0)
        # Sequences on lines may differ in length, and have no header to give the longest.
        lines = islice(file, dialect.skipped_lines, len(head) if dialect.header else None)
        widest = max([0, *(len(dialect.fields(line)) for line in lines)])
    if 0 < widest < sum(map(bool, dialect.header)):
        raise InputError(
            f"{path} has {sum(map(bool, dialect.header))} names in its header, in row "
            f"{dialect.skipped_lines}, but {widest} cells in a row. Give each column one name."
        )

    def parsed(**options: Any) -> pd.DataFrame:
        with opened() as file:
            return _parse(file, dialect, max(widest, len(dialect.header)), **options)

    cells = parsed().dropna(how="all")
    if cells.empty:
        raise InputError(f"{path} has no rows of data.")
    places = _places(path, cells, dialect.header)
    cells = cells[list(places.values())].set_axis(list(places), axis=1)

    def text_of(names: list[str]) -> pd.DataFrame:
        wanted = [places[name] for name in names]
        return parsed(dtype=dict.fromkeys(wanted, str))[wanted].set_axis(names, axis=1)

    doubts.check_summaries(path, cells)
    doubts.check_gaps(path, cells)
    if decimal is None:
        rows = map(dialect.fields, head[dialect.skipped_lines :][:THOUSANDS_ROWS])
        first = [[row[p] if p < len(row) else "" for p in places.values()] for row in rows]
        doubts.check_thousands(path, cells, dialect, first, text_of)
    empty_rows = int(cells.index[-1] - cells.index[0]) + 1 - len(cells)
    return Table(path, cells, dialect, text_of, decimal is not None, empty_rows, has_arrival_times)


def _parse(file: IO[str], dialect: Dialect, width: int, **options: Any) -> pd.DataFrame:
    """Indexed by line number."""
    for _ in range(dialect.skipped_lines):
        file.readline()
    cells = pd.read_csv(
        file,
        sep=r"\s+" if dialect.separator == " " else dialect.separator,
        decimal=dialect.decimal,
        names=range(width),
        index_col=False,
        skip_blank_lines=False,
        skipinitialspace=True,
        keep_default_na=False,
        na_values=[""],
        low_memory=False,
        **options,
    )
    cells.index += dialect.skipped_lines + 1
    return cells


def _places(path: Path, cells: pd.DataFrame, header: list[str]) -> dict[str, int]:
    """Each column's name, and its place in a row."""
    header = header + [""] * (cells.shape[1] - len(header))
    used = [place for place, name in enumerate(header) if name or cells[place].notna().any()]
    if not any(header):
        return {str(number + 1): place for number, place in enumerate(used)}
    if not header[used[-1]]:
        line = cells[used[-1]].dropna().index[0]
        raise InputError(f"{path}, row {line} has more cells than the header has names.")
    names = [header[place] or f"Unnamed: {place}" for place in used]
    if repeated := [name for name in names if names.count(name) > 1]:
        raise InputError(f"{path} has several columns {repeated[0]!r}. Give each its own name.")
    return dict(zip(names, used, strict=True))
