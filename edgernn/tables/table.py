"""One text table, whose every cell can be named by file, row and column."""

import csv
import re
import unicodedata
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import numpy as np
import pandas as pd

from edgernn.errors import InputError
from edgernn.tables.dialect import Dialect, sniff

SUFFIXES = {".csv", ".tsv", ".txt", ".dat", ".data", ".tab"}
LARGEST_FILE = 2 << 30  # bytes
SNIFFED_BYTES, SNIFFED_LINES = 1 << 20, 2000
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

    @property
    def names(self) -> list[str]:
        return list(self.cells.columns)

    def find(self, name: str) -> str:
        """The column's name as this file spells it."""
        found = [name] if name in self.names else [n for n in self.names if plain(n) == plain(name)]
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
        """A column's distinct values as text, 1.0e+00 as 1, and which of them each row has."""
        name = self.find(name)
        codes, distinct = pd.factorize(self.cells[name])
        words = [word_for(value) for value in distinct]
        self.check(name, np.array([not word for word in [*words, ""]])[codes], "a label")
        return words, codes

    def check(self, name: str, bad: np.ndarray, wanted: str) -> None:
        if bad.any():
            line, cell = next(iter(self.cells[name][bad].items()))
            found = "is empty" if pd.isna(cell) or not str(cell).strip() else f"holds {str(cell)!r}"
            raise InputError(
                f"{self.path}, row {line}, column {name!r} {found}, where {wanted} should be. "
                "Write a plain value there, or remove the row."
            )


def word_for(value: object) -> str:
    text = str(value).strip()
    try:
        return f"{float(text):.15g}"
    except ValueError:
        return text


def read_table(path: Path) -> Table:
    if not path.is_file():
        raise InputError(f"There is no file at {path}.")
    if path.stat().st_size > LARGEST_FILE:
        raise InputError(f"{path} is larger than {LARGEST_FILE >> 30} GB, the limit.")
    try:
        return _read(path)
    except UnicodeError as error:
        raise InputError(f"{path} is not UTF-8 text. Save it as CSV UTF-8.") from error
    except (pd.errors.ParserError, csv.Error) as error:
        cause = str(error).strip().removeprefix("Error tokenizing data. C error: ")
        raise InputError(f"{path} is not a regular table: {cause}.") from error


def _read(path: Path) -> Table:
    with path.open(encoding="utf-8-sig") as file:
        head = file.readlines(SNIFFED_BYTES)[:SNIFFED_LINES]
        if not any(line.strip(" \t\n,;|") for line in head):
            raise InputError(f"{path} is empty.")
        dialect = sniff(head)
        file.seek(0)
        # Sequences on lines may differ in length, and have no header to give the longest.
        lines = islice(file, dialect.skipped_lines, len(head) if dialect.header else None)
        width = max([len(dialect.header), *(len(dialect.fields(line)) for line in lines)])
        file.seek(0)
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
        )
    cells.index += dialect.skipped_lines + 1
    cells = cells.dropna(how="all")
    if cells.empty:
        raise InputError(f"{path} has no rows of data.")
    return Table(path, _named(path, cells, dialect.header), dialect)


def _named(path: Path, cells: pd.DataFrame, header: list[str]) -> pd.DataFrame:
    header = header + [""] * (cells.shape[1] - len(header))
    used = [place for place, name in enumerate(header) if name or cells[place].notna().any()]
    if not any(header):
        return cells[used].set_axis([str(number + 1) for number in range(len(used))], axis=1)
    if not header[used[-1]]:
        line = cells[used[-1]].dropna().index[0]
        raise InputError(f"{path}, row {line} has more cells than the header has names.")
    names = [header[place] or f"Unnamed: {place}" for place in used]
    if repeated := [name for name in names if names.count(name) > 1]:
        raise InputError(f"{path} has several columns {repeated[0]!r}. Give each its own name.")
    return cells[used].set_axis(names, axis=1)
