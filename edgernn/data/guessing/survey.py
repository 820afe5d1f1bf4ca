"""The columns of a data set, taken over its files, and how their values move from row to row."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from edgernn.data.reading.clocks import RESTART_STEPS, STEADY, are_near_median
from edgernn.data.tables.table import Table, text_codes

MOST_TABLES = 64  # evenly spaced; they stand for all
ORDERED = 2 / 3  # of the changes go one way; a clock may wrap, or start again
UNIX_SECONDS = (9e8, 4e9)  # from 1998 to 2096
SMOOTH = 0.5  # the correlation of each step with the next


class Survey:
    def __init__(self, tables: list[Table]) -> None:
        chosen = np.linspace(0, len(tables) - 1, min(len(tables), MOST_TABLES)).astype(int)
        self.places, self.tables = chosen, [tables[place] for place in chosen]
        self.first = tables[0]
        self.columns = {name: SurveyedColumn(name, self.tables) for name in self.first.names}
        # For each row, which of the tables it is in.
        self.table_of = np.repeat(np.arange(len(chosen)), [len(table) for table in self.tables])

    def __len__(self) -> int:
        return len(self.table_of)

    def motion(self, name: str) -> "Motion":
        """Of a column, with each table as one recording."""
        return Motion.of(self.columns[name].values, self.table_of)


class SurveyedColumn:
    """One column of several tables, end to end."""

    def __init__(self, name: str, tables: list[Table]) -> None:
        self.name, self._tables = name, tables
        self.times = tables[0].times(name)
        self.is_numbers = self.times is None and tables[0].holds_numbers(name)
        self.is_text = tables[0].holds_words(name)

    @property
    def values(self) -> np.ndarray:
        """Its numbers or times. They are not kept, since all columns together may be large."""
        return np.concatenate([self._values_in(table) for table in self._tables])

    def _values_in(self, table: Table) -> np.ndarray:
        if not table.has(self.name):
            return np.full(len(table), np.nan)
        times = table.times(self.name) if self.times else None
        return times.values if times else table.column(self.name)

    @cached_property
    def is_whole(self) -> bool:
        if not self.is_numbers:
            return False
        with np.errstate(invalid="ignore"):
            return not any((self._values_in(table) % 1 > 0).any() for table in self._tables)

    @property
    def codes(self) -> np.ndarray:
        """Numbers its distinct values. An empty cell gets -1."""
        if not self.is_text:
            return pd.factorize(self.values)[0]
        cells = [
            table.text[table.find(self.name)]
            if table.has(self.name) and table.find(self.name) in table.text
            else pd.Series([None] * len(table), dtype=object)
            for table in self._tables
        ]
        return text_codes(pd.concat(cells))


def unix_unit(values: np.ndarray) -> float | None:
    """The seconds in each, if the values are of the size of Unix times."""
    known = values[np.isfinite(values)]
    low, high = UNIX_SECONDS
    for unit in (1.0, 1e-3, 1e-6, 1e-9):
        if len(known) and low < known[0] * unit < high:
            return unit if low < known.min() * unit and known.max() * unit < high else None
    return None


@dataclass(frozen=True)
class Motion:
    """How a column moves within its recordings, each of which may run either way."""

    steps: np.ndarray  # from row to row, with the sign that makes most of them positive
    falls: bool  # in some recording

    @classmethod
    def of(cls, values: np.ndarray, recording_of: np.ndarray) -> "Motion":
        """`recording_of` numbers the rows, and those of one recording are together."""
        is_known = np.isfinite(values)
        values, recording_of = values[is_known], recording_of[is_known]
        is_within = np.diff(recording_of) == 0
        steps, owners = np.diff(values)[is_within], recording_of[1:][is_within]
        is_falling = np.bincount(owners, np.sign(steps)) < 0
        return cls(np.where(is_falling[owners], -steps, steps), bool(is_falling.any()))

    @cached_property
    def forward(self) -> np.ndarray:
        return self.steps[self.steps > 0]

    @cached_property
    def changes(self) -> int:
        return int(np.count_nonzero(self.steps))

    @property
    def forward_share(self) -> float:
        return len(self.forward) / max(self.changes, 1)

    @property
    def is_ordered(self) -> bool:
        return self.forward_share > ORDERED

    @property
    def is_coarse(self) -> bool:
        """Whether most rows have the same value as the one before."""
        return 2 * self.changes < len(self.steps)

    @property
    def ties(self) -> float:
        """The share of rows that have the same value as the one before."""
        return 1 - self.changes / max(len(self.steps), 1)

    @property
    def restarts(self) -> int:
        return int((self.steps < -RESTART_STEPS * np.median(self.forward)).sum())

    @property
    def slips(self) -> int:
        """Small steps back, as noise makes."""
        return self.changes - len(self.forward) - self.restarts

    @property
    def is_even(self) -> bool:
        """Whether all steps forward are the same."""
        return bool(np.ptp(self.forward) <= 1e-3 * self.forward[0])

    @property
    def counts(self) -> bool:
        """Whether it goes up or down by one, apart from a few missing rows."""
        return bool((self.forward == 1).mean() > 0.98)

    @property
    def is_steady(self) -> bool:
        """Whether its steps are of about one size, and come at about one pace."""
        pauses = np.diff(np.flatnonzero(self.steps))
        series = (self.forward, pauses) if len(pauses) else (self.forward,)
        return all(are_near_median(steps).mean() >= STEADY for steps in series)

    @property
    def is_smooth(self) -> bool:
        """Whether large steps follow each other, as in a measurement but not in jitter."""
        sizes = np.minimum(self.forward, 2 * np.median(self.forward))
        sizes = sizes - sizes.mean()
        return bool(sizes[1:] @ sizes[:-1] > SMOOTH * (sizes @ sizes)) and not self.is_even
