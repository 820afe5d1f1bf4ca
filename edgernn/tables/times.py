"""Which way time runs in a table, as far as its columns show that for certain."""

import re
import warnings
from collections.abc import Collection
from dataclasses import dataclass, replace
from enum import IntEnum

import numpy as np
import pandas as pd

from edgernn.errors import InputError
from edgernn.tables.table import Table

OLDEST_FIRST, NEWEST_FIRST = "oldest-first", "newest-first"
SAMPLED_ROWS = 500
# Shares of a column's changes. A clock may wrap, or start again with each recording.
RISING, FALLING = 2 / 3, 0.9
LEAST_CHANGES = 8  # to call a column unsorted

# Words in a column's name.
TIMES = {
    *("t", "ts", "time", "timestamp", "stamp", "date", "datetime", "epoch", "unix", "unixtime"),
    *("utc", "elapsed", "uptime", "clock", "tick", "ticks", "year", "yr", "sec", "secs", "seconds"),
    *("ms", "millis", "milliseconds", "us", "micros", "microseconds", "ns", "nanos", "minutes"),
}
QUALIFIERS = {
    *("s", "min", "h", "hours", "in", "since", "start", "sample", "log", "system", "device"),
    *("sensor", "local", "gps", "event", "record", "relative", "absolute", "host", "real"),
}
CALENDAR = {"quarter", "month", "mnth", "week", "day", "hour", "hr", "minute", "second", "period"}
COUNTERS = {"n", "no", "id", "idx", "index", "instant", "row", "sample", "frame", "step", "unnamed"}
COUNTDOWNS = {"to", "until", "till", "remaining", "left", "rul", "ttf", "countdown", "life", "ago"}

_MONTH = "(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
_PERIOD = r"^(?P<year>\d{4})\W?[qwhm](?P<n>\d\d?)$|^[qwh](?P<n2>\d\d?)\W+(?P<year2>\d{2,4})$"
_CLOCK = r"^(\d+):(\d\d)(?::(\d\d))?(?:[.,:](\d+))?$"
DATE_OR_CLOCK = (
    r"(?i)\d+[-/.]\w+[-/.]\d+|\d:\d\d|\d{4}[-/ ]?[qwhm]?\d\d?\b|\b\d{4}$|^q\d\W"
    rf"|\b{_MONTH}\W*\d|\d\W*{_MONTH}\b"
)
DATE_FORMATS = ("ISO8601", "%b-%y", "%b %y", "%y-%b", "%b", "%B")


class Kind(IntEnum):
    """How far a column is trusted to tell the time, most trusted first."""

    DATE = 0
    TIME = 1  # numbers under a name that means time and nothing else
    CYCLE = 2  # the time of day, or the month
    COUNTER = 3  # it may count up from the oldest row or down to the last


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


def in_time_order(table: Table, order: str | None = None, data: Collection[str] = ()) -> Table:
    """Turns round a table that has its newest row first.

    `order` is what the user said, and `data` are columns that the user named as measurements.
    """
    found = [evidence for name in table.names if (evidence := _evidence(table, name, name in data))]
    if order is None:
        order, why = _verdict(table, sorted(found, key=lambda evidence: evidence.kind))
    else:
        against = [e.column for e in found if e.kind <= Kind.TIME and e.order not in (None, order)]
        why = "as --order says" + (
            f", although {against[0]!r} runs the other way" if against else ""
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

    sure = [e for e in found if e.order and e.kind < Kind.COUNTER]
    unsorted = [e for e in found if not e.order and e.kind <= Kind.TIME]
    unsorted = [e for e in unsorted if e.rises + e.falls >= LEAST_CHANGES]
    if unsorted and (not sure or sure[0].kind > Kind.TIME):
        raise doubt(f"{unsorted[0].column!r} goes back and forth")
    if sure:
        best, is_coarse = sure[0], sure[0].ties > sure[0].rises + sure[0].falls
        for other in sure:  # a finer column has a say about the rows that share a date
            if other.order != best.order and (other.kind == best.kind or is_coarse):
                raise doubt(f"{best.column!r} and {other.column!r} run opposite ways")
        return str(best.order), f"by {best.column!r}"
    counters = [e for e in found if e.kind == Kind.COUNTER]
    if falling := [e for e in counters if e.order == NEWEST_FIRST]:
        raise doubt(f"{falling[0].column!r} falls, and may be a time or a countdown")
    if rising := [e for e in counters if e.order]:
        return OLDEST_FIRST, f"by {rising[0].column!r}"
    return OLDEST_FIRST, f"as no column tells the time (if not, give --order {NEWEST_FIRST})"


def words_in(name: str) -> set[str]:
    return set(re.findall("[a-z]+", re.sub("(?<=[a-z])(?=[A-Z])", " ", name).lower()))


def holds_dates(table: Table, name: str) -> bool:
    column = table.cells[name].iloc[:SAMPLED_ROWS]
    if pd.api.types.is_numeric_dtype(column):
        return False
    text = column.astype(str).str.strip()
    return bool(
        (text.str.contains(DATE_OR_CLOCK) | text.str.fullmatch(_MONTH, case=False)).mean() > 0.5
    )


def _evidence(table: Table, name: str, is_data: bool) -> Evidence | None:
    """From the first rows or, if the column stands still in those, from rows all through."""
    if words_in(name) & COUNTDOWNS:
        return None
    column = table.cells[[name]]
    for rows in (column.iloc[:SAMPLED_ROWS], column.iloc[:: len(column) // SAMPLED_ROWS + 1]):
        sample = replace(table, cells=rows)
        kind, readings = _dates(rows[name]) if holds_dates(sample, name) else _numbers(sample, name)
        if kind is None or (is_data and kind > Kind.DATE):
            return None
        steps = [np.diff(reading[np.isfinite(reading)]) for reading in readings]
        # 03/04 is a day or a month: the reading that parses most, and most steadily, is the one.
        best = max(steps, key=lambda s: (len(s), abs(np.sign(s).sum())))
        if best.any():
            return Evidence(kind, name, *(int(n.sum()) for n in (best > 0, best < 0, best == 0)))
    return None


def _numbers(table: Table, name: str) -> tuple[Kind | None, list[np.ndarray]]:
    words, values = words_in(name), table.parsed(name)
    steps = np.diff(values)
    is_temperature = re.match(r"T(?![a-zA-Z])", name) and not words & (TIMES | QUALIFIERS) - {"t"}
    is_even = len(steps) > 3 and steps[0] != 0 and np.allclose(steps, steps[0], 1e-3, 0)
    kind = None
    if _are_dates_as_digits(values):
        kind = Kind.DATE
    elif is_temperature:
        kind = None
    elif words & TIMES and words <= TIMES | QUALIFIERS | CALENDAR:
        # "ms" may as well be a delay, so only a clock that runs one way is taken for one.
        is_steady = max(np.mean(steps >= 0), np.mean(steps <= 0)) > RISING if len(steps) else False
        kind = Kind.TIME if is_steady or words & {"timestamp", "date", "datetime", "time"} else None
    elif words and words <= CALENDAR:
        kind = Kind.CYCLE
    elif (
        words & (TIMES - {"t"})
        or (words and words <= COUNTERS)
        or _is_unix_time(values)
        or (is_even and steps[0] == -1)
    ):
        kind = Kind.COUNTER
    return kind, [values]


def _are_dates_as_digits(values: np.ndarray) -> bool:
    """Such as 201901 and 20190131."""
    with np.errstate(invalid="ignore"):
        months = values // 100 if (values >= 1e7).all() else values
        in_range = (months >= 190001) & (months < 210000) & (values % 1 == 0)
        return bool((in_range & (months % 100 >= 1) & (months % 100 <= 12)).all())


def _is_unix_time(values: np.ndarray) -> bool:
    return any(((values > 9e8 * unit) & (values < 4e9 * unit)).all() for unit in (1, 1e3, 1e6, 1e9))


def _dates(column: pd.Series) -> tuple[Kind, list[np.ndarray]]:
    """Each way of reading the text, as numbers that rise with time."""
    text = column.astype(str).str.strip()
    periods, clocks = (
        text.str.extract(_PERIOD, re.IGNORECASE).astype(float),
        text.str.extract(_CLOCK),
    )
    by_period = periods.year.fillna(periods.year2) * 100 + periods.n.fillna(periods.n2)
    if by_period.notna().mean() > 0.5:
        return Kind.DATE, [by_period.to_numpy()]
    if clocks[0].notna().mean() > 0.5:
        whole = clocks[[0, 1, 2]].astype(float).fillna({2: 0}) @ np.array([3600, 60, 1])
        return Kind.CYCLE, [(whole + ("0." + clocks[3].fillna("0")).astype(float)).to_numpy()]

    def seconds(**how: object) -> np.ndarray:
        with warnings.catch_warnings(action="ignore"):  # about formats, where a failure is harmless
            dates = pd.to_datetime(text, errors="coerce", utc=True, **how)  # type: ignore[call-overload]
        return (dates - pd.Timestamp(0, unit="s", tz="UTC")).dt.total_seconds().to_numpy()

    for spelling in DATE_FORMATS:
        if np.isfinite(reading := seconds(format=spelling)).all():
            return Kind.DATE, [reading]
    years = text.str.extract(r"\b((?:19|20)\d\d)\b")[0].astype(float)  # of dates in any language
    return Kind.DATE, [seconds(dayfirst=False), seconds(dayfirst=True), years.to_numpy()]
