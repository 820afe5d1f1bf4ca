"""Gather a transcript's readings into the rows of a table, as they come."""

import sys
from collections import Counter
from dataclasses import dataclass, field

from edgernn.data.board_output.cells import MISSING, split_log_prefix
from edgernn.data.board_output.transcript import Column, Form, Line
from edgernn.data.board_output.turns import Turns, TurnTaker


@dataclass(frozen=True, kw_only=True)
class RowLayout:
    form: Form | None  # None where lines name their own values
    columns: tuple[Column, ...]
    titles: tuple[str, ...]  # empty if the board gave no names
    unheaded: tuple[Column, ...] = ()  # of bare values with no header above them, if they count
    regular: frozenset[Column] = frozenset()  # the named columns that most rows have
    opener: Column | None = None  # the one that begins each row, where their order is steady
    start: int = 0  # the first line that may be a reading
    keeps_empty: bool = False
    turns: Turns = field(default_factory=Turns)


class Rows:
    """Gives lines of CSV. A value that did not come is marked, so that no gap closes."""

    def __init__(self, layout: RowLayout, most: int | None = None) -> None:
        self.layout, self.count = layout, 0
        self.left_out: list[Line] = []
        self.gaps = Counter[Column]()  # rows that lack each column
        self.first_time = self.last_time = 0.0
        self.lines_before = 0  # how many of `left_out` came before the first row
        self._most, self._known = most or sys.maxsize, frozenset(layout.columns)
        self._seen = 0
        self._turn_taker = TurnTaker(layout.turns)
        self._latest_columns: tuple[Column, ...] = ()
        self._row: dict[Column, str] = {}
        self._row_lines: list[Line] = []
        self._is_after_empty = False
        self._ready: list[str] = []

    def catch_up(self, lines: list[Line], is_last: bool = False) -> list[str]:
        """The rows that have become whole since the last call, which was given fewer lines."""
        while self._seen < len(lines) and self.count < self._most:
            self._add(lines[self._seen])
            self._seen += 1
        if is_last and self.count < self._most:
            self._close(is_at_edge=True)
        ready, self._ready = self._ready, []
        return ready

    @property
    def is_waiting_for_rare_names(self) -> bool:
        """Whether the row under way is whole, unless a name that few rows have is yet to come."""
        return bool(self._row) and self.layout.regular <= self._row.keys()

    def _add(self, line: Line) -> None:
        if not line.text:
            if self.is_waiting_for_rare_names:
                self._close()
            self._is_after_empty = True
            return
        is_started = self._seen >= self.layout.start
        values = self._values(self._turn_taker.apply(line)) if is_started else None
        if not values:
            if split_log_prefix(line.text)[1] not in self.layout.turns.all_titles:
                self.left_out.append(line)
            return
        if self._starts_row(values):
            self._close(is_at_edge=not self.count)
        self._row |= values
        self._row_lines.append(line)
        if self.layout.form or len(self._row) == len(self._known):
            self._close()

    def _values(self, line: Line) -> dict[Column, str] | None:
        if line.shape is None:
            return dict.fromkeys(self._known, MISSING) if self._has_empty_end(line) else None
        values, (columns, form) = line.values.split("\t"), line.shape
        if form and self.layout.form and form != self.layout.form and self._has_empty_end(line):
            values += [MISSING] * (self.layout.form.width - form.width)
            form, columns = self.layout.form, self._latest_columns
        if form == self.layout.form:
            columns = columns or self.layout.unheaded
            if columns and self._known.issuperset(columns):
                self._latest_columns = columns
                return dict(zip(columns, values, strict=True))
        # A reading that failed may be printed without its names, its units or its width.
        if form and not line.has_numbers and "nan" in line.text.lower() and self.count:
            return dict.fromkeys(self._known, MISSING)
        return None

    def _has_empty_end(self, line: Line) -> bool:
        """Whether it is a row of bare values whose last cells are empty, as "1,2," or ",,"."""
        form = self.layout.form
        if not (self.count and form and form.separator.strip()):
            return False
        cells = line.text.split(form.separator)
        filled = len(line.values.split("\t")) if line.shape else 0
        return len(cells) == form.width > filled and not "".join(cells[filled:]).strip()

    def _starts_row(self, values: dict[Column, str]) -> bool:
        shared = self._row.keys() & values.keys()
        if not shared:
            return self.layout.opener in values and not self.layout.regular.isdisjoint(self._row)
        # Lines of different names may each give the row's time.
        is_same_moment = all(self._row[column] == values[column] for column in shared)
        return not (is_same_moment and len(shared) < min(len(self._row), len(values)))

    def _close(self, is_at_edge: bool = False) -> None:
        """The start or the end of the recording may cut a row, which is then no gap."""
        row, lines = self._row, self._row_lines
        self._row, self._row_lines = {}, []
        if not row or self.count >= self._most:
            return
        if is_at_edge and not self.layout.regular <= row.keys():
            self.left_out += lines
            return
        if not self.count:
            self.first_time, self.lines_before = lines[-1].time, len(self.left_out)
        elif self._is_after_empty and self.layout.keeps_empty:
            self._ready.append("")
        values = [row.get(column, MISSING) for column in self.layout.columns]
        self.gaps.update(c for c in self.layout.columns if row.get(c, MISSING) == MISSING)
        self._ready.append(",".join(values))
        self.count, self.last_time, self._is_after_empty = self.count + 1, lines[-1].time, False
