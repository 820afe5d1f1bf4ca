"""One table, whose every cell can be named by file, row and column."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import NoReturn

import numpy as np
import pandas as pd

from edgernn.data.names import plain
from edgernn.data.tables.dates import Times, times_in_numbers, times_in_text
from edgernn.data.tables.dialect import MISSING, NUMBER
from edgernn.errors import InputError

LARGEST_VALUE = 1e15  # its square still fits float32
GROUPED_DIGITS = r"\s*[-+]?\d{1,3}([.,]\d{3})+([.,]\d+)?\s*"


@dataclass(frozen=True, eq=False)
class Table:
    path: Path
    names: list[str]  # without a header, "1", "2" and so on
    values: np.ndarray  # float64 (columns, rows), with NaN for each cell that is no number
    text: dict[str, pd.Series]  # the cells of each column that holds more than numbers
    lines: np.ndarray  # each row's number in an editor
    as_written: Callable[[list[str]], list[pd.Series]]  # any columns as text; it parses again
    has_header: bool = True
    separator: str = ","
    decimal: str = "."
    left_out: dict[str, int] = field(default_factory=dict)  # a count of each thing that is no data
    # What has been worked out for a column so far.
    _times: dict[str, Times | None] = field(default_factory=dict)
    _codes: dict[str, np.ndarray] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.lines)

    @cached_property
    def _places(self) -> dict[str, int]:
        return {name: place for place, name in enumerate(self.names)}

    @cached_property
    def _spellings(self) -> dict[str, list[str]]:
        spellings: dict[str, list[str]] = {}
        for name in self.names:
            spellings.setdefault(_key(name), []).append(name)
        return spellings

    def has(self, name: str) -> bool:
        return name in self._places or len(self._spellings.get(_key(name), [])) == 1

    def find(self, name: str) -> str:
        """The column's name as this file spells it."""
        if name in self._places:
            return name
        found = self._spellings.get(_key(name), [])
        if len(found) != 1:
            count = "several columns" if found else "no column"
            raise InputError(f"{self.path} has {count} {name!r}. Its columns are {self.listed()}.")
        return found[0]

    def listed(self) -> str:
        return ", ".join(map(repr, self.names[:30]))

    def column(self, name: str) -> np.ndarray:
        return self.values[self._places[self.find(name)]]

    def block(self, names: Sequence[str]) -> np.ndarray:
        """(rows, columns), unchecked."""
        return self.values[[self._places[self.find(name)] for name in names]].T

    def holds_numbers(self, name: str) -> bool:
        """Whether that is the column's purpose, even if some cells fail it."""
        name = self.find(name)
        if name in self.text:
            return is_meant_as_numbers(self.text[name])
        return not np.isnan(self.column(name)).all()

    def holds_words(self, name: str) -> bool:
        """Not dates, and not a reading that is `nan` in most rows."""
        name = self.find(name)
        if name not in self.text or self.holds_numbers(name) or self.times(name):
            return False
        cells = self.text[name].dropna().unique()[:200]
        return not all(MISSING.fullmatch(cell) or NUMBER.fullmatch(cell) for cell in cells)

    def times(self, name: str) -> Times | None:
        """A column of dates or times of day. None for any other."""
        name = self.find(name)
        if name not in self._times:
            if name in self.text and not self.holds_numbers(name):
                self._times[name] = times_in_text(self.text[name])
            else:
                self._times[name] = times_in_numbers(self.column(name))
        return self._times[name]

    def numbers(self, names: Sequence[str], needed: np.ndarray | None = None) -> np.ndarray:
        """(rows, columns) in float32. Cells that are not `needed` may hold anything, and give 0."""
        block = self.block(names)
        is_number = np.abs(block) < LARGEST_VALUE
        is_bad = ~is_number if needed is None else ~is_number & needed
        if is_bad.any():
            row, place = np.unravel_index(is_bad.argmax(), is_bad.shape)
            self.refuse_cell(names[place], int(row), "a number")
        block[~is_number] = 0
        return block.astype(np.float32, order="C")

    def readings(self, names: Sequence[str]) -> np.ndarray:
        """As `numbers`, but a cell that is empty, or says such as nan or error, gives NaN."""
        is_missing = ~np.isfinite(self.block(names))
        for place, name in enumerate(map(self.find, names)):
            if name in self.text:  # any other text is a mistake in the file
                cells = self.text[name][is_missing[:, place]].fillna("").str.strip()
                says_so = {cell: not cell or bool(MISSING.fullmatch(cell)) for cell in set(cells)}
                is_missing[is_missing[:, place], place] = cells.map(says_so).to_numpy(bool)
        return np.where(is_missing, np.float32(np.nan), self.numbers(names, ~is_missing))

    def words(self, name: str) -> tuple[list[str], np.ndarray]:
        """A column's distinct values as text, and which of them each row has.

        1.1, 1.10 and 007 stay as they are. Only whole numbers saved as floats, 1.0e+00, become 1.
        """
        name = self.find(name)
        cells = self.text[name] if name in self.text else self.as_written([name])[0]
        codes, distinct = pd.factorize(cells.str.strip().replace("", None))
        if (codes < 0).any():
            self.refuse_cell(name, int(codes.argmin()), "a label")
        words = [w.replace(self.decimal, ".") if NUMBER.fullmatch(w) else w for w in distinct]
        if all(NUMBER.fullmatch(w) and "," not in w and float(w) % 1 == 0 for w in words):
            words = [word_for(word) if "." in word else word for word in words]
        return words, codes

    def codes(self, name: str) -> np.ndarray:
        """Numbers a column's distinct values as they first come. An empty cell gets -1."""
        name = self.find(name)
        if name not in self._codes:
            is_text = name in self.text
            codes = text_codes(self.text[name]) if is_text else pd.factorize(self.column(name))[0]
            self._codes[name] = codes
        return self._codes[name]

    def cell(self, name: str, row: int) -> str:
        """For a message; "" if it is empty."""
        name = self.find(name)
        value = self.text[name].iloc[row] if name in self.text else self.column(name)[row]
        if pd.isna(value):
            return ""
        return value.strip() if isinstance(value, str) else word_for(value)

    def refuse_cell(self, name: str, row: int, wanted: str) -> NoReturn:
        cell = self.cell(name, row)
        found = f"holds {cell!r}" if cell else "is empty"
        cure = "Write a plain value there, or remove the row."
        if re.fullmatch(GROUPED_DIGITS, cell):
            cure = 'Say which mark is the decimal one, with --decimal "." or --decimal ",".'
        raise InputError(
            f"{self.path}, row {self.lines[row]}, column {self.find(name)!r} {found}, where "
            f"{wanted} should be. {cure}"
        )


def text_codes(cells: pd.Series) -> np.ndarray:
    """As `Table.codes`. Letter case and spacing make no difference."""
    codes, distinct = pd.factorize(cells)
    merged = pd.factorize(np.array(list(map(plain, distinct)), object))[0]
    return np.append(merged, -1)[codes]


def _key(name: str) -> str:
    return plain(name).lstrip("# ")


# With any grouping of digits, a sign, brackets or a currency, but not 1.2.2024 or 10.0.0.1.
MEANT_AS_NUMBER = re.compile(
    r"(?!(?=.*\.\d\d?(\.|$))\d+(\.\d+){2,3}$)\W?[\d.,'\s]+(e.?\d+)?\s?[%€]?[-)]?"
    r"|true|false",
    re.IGNORECASE,
)


def is_meant_as_numbers(cells: pd.Series) -> bool:
    first = [cell for cell in cells.iloc[:200].tolist() if isinstance(cell, str)]
    first = first or cells.dropna().iloc[:200].tolist()
    return 2 * sum(bool(MEANT_AS_NUMBER.fullmatch(cell.strip())) for cell in first) > len(first)


def word_for(value: object) -> str:
    text = str(value).strip()
    try:
        return f"{float(text):.15g}"
    except ValueError:
        return text
