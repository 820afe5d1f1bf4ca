"""The columns of a data set, taken over its files, and how their values move from row to row."""

from copy import copy
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from edgernn.data.reading.clocks import RESTART_STEPS, STEADY, are_near_median
from edgernn.data.tables.table import Table, text_codes

MOST_TABLES = 64  # evenly spaced; they stand for all
ORDERED = 2 / 3  # of the changes go one way; a clock may wrap, or start again
SMOOTH = 0.5  # the correlation of each step with the next


class Survey:
    def __init__(self, tables: list[Table]) -> None:
        chosen = np.linspace(0, len(tables) - 1, min(len(tables), MOST_TABLES)).astype(int)
        self.places, self.tables = chosen, [tables[place] for place in chosen]
        self.first = tables[0]
        self.columns = {name: SurveyedColumn(name, self.tables) for name in self.first.names}
        # For each row. A recording is a table, or after `within` a group's rows in one.
        self.recording_of = np.repeat(np.arange(len(chosen)), [len(t) for t in self.tables])

    def __len__(self) -> int:
        return len(self.recording_of)

    @property
    def recordings(self) -> int:
        return int(self.recording_of[-1]) + 1

    def motion(self, name: str) -> "Motion":
        return Motion.of(self.columns[name].values, self.recording_of)

    def codes(self, names: list[str]) -> np.ndarray:
        """Numbers the rows by their recording and by their values in these columns."""
        codes = self.recording_of
        for name in names:
            values = self.columns[name].codes + 1
            codes = pd.factorize(codes * (values.max() + 1) + values)[0]
        return codes

    def within(self, names: list[str]) -> "Survey":
        """With the rows that agree in these columns brought together, as one recording."""
        if not names:
            return self
        codes, grouped = self.codes(names), copy(self)
        order = np.argsort(codes, kind="stable")
        grouped.recording_of = codes[order]
        grouped.columns = {name: column.in_order(order) for name, column in self.columns.items()}
        return grouped

    def counts_when_sorted(self, name: str) -> bool:
        """Whether a column's values are evenly spaced in each recording, in whatever order."""
        values = self.columns[name].values
        order = np.lexsort([values, self.recording_of])
        steps = np.diff(values[order])[np.diff(self.recording_of) == 0]
        return bool(len(steps) and np.median(steps) > 0 and are_near_median(steps).mean() > 0.9)


class SurveyedColumn:
    """One column of several tables, end to end."""

    def __init__(self, name: str, tables: list[Table]) -> None:
        self.name, self._tables = name, tables
        self.times = tables[0].times(name)
        has_words = tables[0].holds_words(name)
        is_a_switch = has_words and bool(np.isfinite(tables[0].column(name)).all())  # ON and OFF
        self.is_numbers = is_a_switch or (self.times is None and tables[0].holds_numbers(name))
        self.is_text = has_words and not is_a_switch
        self._order: np.ndarray | None = None

    def in_order(self, order: np.ndarray) -> "SurveyedColumn":
        ordered = copy(self)
        ordered._order = order if self._order is None else self._order[order]
        return ordered

    def _ordered(self, rows: np.ndarray) -> np.ndarray:
        return rows if self._order is None else rows[self._order]

    @property
    def values(self) -> np.ndarray:
        """Its numbers or times. They are not kept, since all columns together may be large."""
        return self._ordered(np.concatenate([self._values_in(table) for table in self._tables]))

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
        return self._ordered(text_codes(pd.concat(cells)))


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
    def pace(self) -> float:
        """How far it goes forward in a row, on average."""
        return float(self.forward.sum() / max((self.steps >= 0).sum(), 1))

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
