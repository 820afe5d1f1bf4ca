"""Which way time runs in a table, as far as its columns show that for certain."""

import re
from collections.abc import Collection
from dataclasses import dataclass, replace
from enum import IntEnum
from itertools import pairwise

import numpy as np
import pandas as pd

from edgernn.data.tables.table import Table
from edgernn.errors import InputError

OLDEST_FIRST, NEWEST_FIRST = "oldest-first", "newest-first"
SAMPLED_ROWS = 500
# Shares of a column's changes. A clock may wrap, or start again with each recording.
RISING, FALLING = 2 / 3, 0.8
LEAST_CHANGES = 8  # to call a column unsorted

# Words in a column's name: those that mean time, those that often do, and those that add nothing.
TIMES = {
    *("time", "timestamp", "stamp", "date", "datetime", "epoch", "unix", "unixtime", "utc"),
    *("elapsed", "uptime", "year", "millis", "micros"),
}
PERHAPS_TIMES = {
    *("clock", "tick", "ticks", "ms", "milliseconds", "us", "microseconds", "ns", "nanos", "sec"),
    *("secs", "second", "seconds", "minute", "minutes", "hr", "hour", "hours", "day", "days"),
    *("week", "month", "mnth", "quarter", "yr", "fy", "period", "timestep", "zeit", "tiempo"),
}
QUALIFIERS = {
    *("s", "min", "h", "in", "since", "start", "sample", "log", "system", "device", "sensor"),
    *("local", "gps", "event", "record", "relative", "absolute", "host", "real"),
}
ROW_NUMBERS = {"n", "no", "id", "idx", "index", "row", "unnamed"}  # often added after any sorting
COUNTERS = {"instant", "sample", "frame", "step", "cycle"}
COUNTDOWNS = {"to", "until", "till", "before", "remaining", "left", "rul", "ttf", "life", "ago"}
SHORT_TIME = r"t|ts|TS|[tT][\W_]*(?:s|ms|us|sec)[\])]|[tT]_(?:ms|us|sec)|t_s"  # T alone is heat

MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_MONTH = rf"(?<![a-z])(?:{'|'.join(MONTHS)})[a-z]*"
CLOCK = r"\d+:\d\d(?::\d\d)?(?:[.,:]\d+)? ?(?:[ap]m)?"
DATE = (
    r"(?i)\d+[-/.]\w+[-/.]\d+|\d:\d\d|(?<!\d)(?:19|20)\d\d(?!\d)|^\d\d?/\d\d$|^\d{8}[_t]\d"
    rf"|{_MONTH}\W*\d|\d\W*{_MONTH}|^{_MONTH}$|^q\d\W|^\dq\d\d$"
)


class Kind(IntEnum):
    """How far a column is trusted to tell the time, most trusted first."""

    DATE = 0
    TIME = 1  # numbers under a name that means time and nothing else
    CLOCK = 2  # something that may be time, and that ticks as evenly as time does
    COUNTER = 3  # it may count up from the oldest row, or down to the last
    ROW_NUMBER = 4


@dataclass(frozen=True)
class Evidence:
    kind: Kind
    column: str
    rises: int
    falls: int
    ties: int

    @property
    def order(self) -> str | None:
        share = self.rises / (self.rises + self.falls)
        return OLDEST_FIRST if share > RISING else NEWEST_FIRST if 1 - share >= FALLING else None

    @property
    def is_coarse(self) -> bool:
        return self.ties > self.rises + self.falls


def in_time_order(
    table: Table,
    order: str | None = None,
    data: Collection[str] = (),
    dates_decide: bool = False,
) -> Table:
    """Turns round a table that has its newest row first.

    `order` is what the user said, and `data` are columns that are known to be measurements. With
    `dates_decide`, the user spoke of other files, so this one's own dates count for more.
    """
    found = [evidence for name in table.names if (evidence := _evidence(table, name))]
    found = [e for e in found if e.column not in data or e.kind <= Kind.TIME]
    found.sort(key=lambda evidence: evidence.kind)
    dated = [e for e in found if e.kind == Kind.DATE and e.order and not e.is_coarse]
    if order is None:
        order, why = _verdict(table, found)
    elif dates_decide and len({e.order for e in dated}) == 1:
        order, why = dated[0].order, f"by {dated[0].column!r}"
    else:
        against = [e.column for e in found if e.kind <= Kind.TIME and e.order not in (None, order)]
        why = (
            f"as --order says, although {against[0]!r} disagrees" if against else "as --order says"
        )
    if order == OLDEST_FIRST:
        return replace(table, order=f"oldest row first, {why}")
    turned = f"newest row first, {why}, so read from the bottom up"
    return replace(table, cells=table.cells.iloc[::-1], order=turned)


def _verdict(table: Table, found: list[Evidence]) -> tuple[str, str]:
    def doubt(cause: str) -> InputError:
        return InputError(
            f"It is not clear which way time runs in {table.path}: {cause}. Sort it by time, or "
            f"train with --order {OLDEST_FIRST} or --order {NEWEST_FIRST}."
        )

    sure = [e for e in found if e.order and e.kind <= Kind.TIME]
    for e in [] if sure else found:
        is_main = e.column == table.names[0] or (
            e.kind == Kind.DATE and words_in(e.column) <= TIMES
        )
        is_unsorted = not e.order and not e.is_coarse and e.rises + e.falls >= LEAST_CHANGES
        if e.kind <= Kind.TIME and is_main and is_unsorted:
            raise doubt(f"{e.column!r} goes back and forth")
    ordered = [e for e in found if e.order]
    if not ordered:
        return OLDEST_FIRST, f"as no column tells the time (if not, give --order {NEWEST_FIRST})"
    best = ordered[0]
    for other in (other for other in ordered if other.order != best.order):
        # A finer column has a say about the rows that share a date, and a counter about a guess.
        is_heard = other.kind == best.kind or (best.is_coarse and other.kind <= Kind.CLOCK)
        is_heard |= (
            best.kind == Kind.CLOCK and other.kind == Kind.COUNTER and best.falls > best.rises
        )
        if is_heard and best.kind < Kind.COUNTER:
            raise doubt(f"{best.column!r} and {other.column!r} run opposite ways")
    if best.kind < Kind.COUNTER:
        return str(best.order), f"by {best.column!r}"
    if rising := [e for e in ordered if e.kind == Kind.COUNTER and e.order == OLDEST_FIRST]:
        return OLDEST_FIRST, f"by {rising[0].column!r}"
    if falling := [e for e in ordered if e.order == NEWEST_FIRST]:
        raise doubt(f"{falling[0].column!r} falls, and may be a time or a countdown")
    return OLDEST_FIRST, f"by {best.column!r}"


def words_in(name: str) -> set[str]:
    return set(re.findall("[a-z]+", re.sub("(?<=[a-z])(?=[A-Z])", " ", name).lower()))


def holds_dates(table: Table, name: str) -> bool:
    column = table.cells[name].iloc[:SAMPLED_ROWS]
    is_text = not pd.api.types.is_numeric_dtype(column)
    return is_text and column.astype(str).str.strip().str.contains(DATE).mean() > 0.5


def _evidence(table: Table, name: str) -> Evidence | None:
    """From the first rows or, if the column stands still in those, from rows all through."""
    column = table.cells[[name]].dropna()
    for rows in (column.iloc[:SAMPLED_ROWS], column.iloc[:: len(column) // SAMPLED_ROWS + 1]):
        sample = replace(table, cells=rows)
        if len(rows) < 2:
            return None
        is_numeric = np.isfinite(sample.parsed(name)).mean() > 0.5
        kind, steps = _numbers(sample, name) if is_numeric else _text(sample, name)
        if kind is None:
            return None
        if (np.abs(steps) > 0).any():
            return Evidence(kind, name, *(int(n.sum()) for n in (steps > 0, steps < 0, steps == 0)))
    return None


def _numbers(table: Table, name: str) -> tuple[Kind | None, np.ndarray]:
    words, values = words_in(name), table.parsed(name)
    values = values[np.isfinite(values)]
    steps = np.diff(values)
    if _are_dates_as_digits(values):
        return Kind.DATE, steps
    years = np.round(values % 1 * 1e4, 3)
    if ((values >= 1) & (values < 13) & np.isin(years, range(1900, 2100))).all() and np.ptp(
        values
    ) > 1:
        return Kind.DATE, _changes([f"{value:.4f}" for value in values])  # 08.2021
    is_plain = words <= TIMES | PERHAPS_TIMES | QUALIFIERS
    is_counting = len(steps) > 3 and abs(steps[0]) == 1 and not np.ptp(steps)
    if words & COUNTDOWNS:
        return None, steps
    if is_plain and words & TIMES:
        return Kind.TIME, steps
    if re.fullmatch(SHORT_TIME, name) or (is_plain and words & PERHAPS_TIMES):
        if _ticks_evenly(steps) or _is_unix_time(values):
            return Kind.CLOCK, steps
        return None if words & {"hr", "period", "us", "clock"} else Kind.COUNTER, steps
    if name == "T":  # only a clock ends at nought
        return Kind.COUNTER if _ticks_evenly(steps) and not values[-1] else None, steps
    if words and words <= ROW_NUMBERS and _ticks_evenly(steps):
        return Kind.ROW_NUMBER, steps
    may_be_time = words & TIMES or "time" in name.lower() or _is_unix_time(values)
    is_counter = is_counting or (bool(words) and words <= COUNTERS)
    return Kind.COUNTER if may_be_time or is_counter else None, steps


def _ticks_evenly(steps: np.ndarray) -> bool:
    """Apart from jitter and wraps, its moves are all of one size, and come at one pace."""

    def is_even(series: np.ndarray) -> bool:
        usual = np.median(series) if len(series) else 0
        return not len(series) or bool(np.mean(np.abs(series - usual) <= abs(usual) / 4) >= 0.75)

    return is_even(steps[steps != 0]) and is_even(np.diff(np.flatnonzero(steps)))


def _are_dates_as_digits(values: np.ndarray) -> bool:
    """Such as 201901, 20190131 and 20190131235959."""
    for scale in (1, 1e2, 1e4, 1e6, 1e8):
        months = values // scale
        is_month = (
            (months > 190000) & (months < 210000) & (months % 100 >= 1) & (months % 100 <= 12)
        )
        if (is_month & (values % 1 == 0)).all():
            return True
    return False


def _is_unix_time(values: np.ndarray) -> bool:
    return any(((values > 9e8 * unit) & (values < 4e9 * unit)).all() for unit in (1, 1e3, 1e6, 1e9))


def _text(table: Table, name: str) -> tuple[Kind | None, np.ndarray]:
    text = table.cells[name].astype(str).str.strip().str.lower()
    steps, words = _changes(text.tolist()), words_in(name) | words_in(text.iloc[0])
    if text.str.fullmatch(CLOCK).mean() > 0.5:  # the time of day, or as well a lap's
        is_timer = text.str.count(":").iloc[0] == 1 and not words & (TIMES | PERHAPS_TIMES)
        return Kind.COUNTER if is_timer else Kind.CLOCK, steps
    if holds_dates(table, name):
        return Kind.DATE, steps
    return Kind.CLOCK if words & (TIMES | PERHAPS_TIMES) and not words & COUNTDOWNS else None, steps


def _changes(dates: list[str]) -> np.ndarray:
    """Whether each date is later or earlier than the one before it, in any spelling.

    It does not matter which number is the day. Between most rows, those that change all change the
    same way. Where they do not, as at a month's end, the answer is NaN.
    """
    fields = [
        [
            int(f) if f.isdigit() else MONTHS.index(f[:3])
            for f in re.findall(rf"\d{{1,18}}|{_MONTH}", date)
        ]
        for date in dates
    ]
    steps = []
    for before, after in pairwise(fields):
        signs = {1 if b > a else -1 for a, b in zip(before, after, strict=False) if a != b}
        steps.append(np.nan if len(signs) > 1 or len(before) != len(after) else sum(signs))
    return np.array(steps, float)
