"""What each column of a table is for: a feature, the label, the recording, or just the time."""

import re
import warnings
from dataclasses import replace

import numpy as np
import pandas as pd

from edgernn.errors import InputError
from edgernn.messages import note
from edgernn.tables.table import Table, plain

LABEL_NAMES = ("label", "class", "activity", "target", "category", "state")
RECORDING_NAME = re.compile(r"(subject|user|person|participant|recording|session|trial)([ _-]?id)?")
ALWAYS_TIME = re.compile(r"unnamed: \d+|index|id|time|date|date[ _]?time|time[ _]?stamp")
# With one of these words in its name, a column that only ever goes one way is time too.
TIME_WORDS = {
    *("t", "ts", "time", "timestamp", "date", "epoch", "elapsed", "tick", "ticks"),
    *("s", "sec", "seconds", "ms", "millis", "us", "micros", "ns"),
    *("n", "no", "id", "idx", "index", "instant", "row", "sample", "frame", "step"),
}
DATE_OR_CLOCK = r"\d+[-/.]\w+[-/.]\d+|\d:\d\d|\d{4}-\d\d|\b\d{4}$"
SAMPLED_ROWS = 500


def feature_columns(table: Table, without: str | None = None) -> list[str]:
    names = [name for name in table.names if name != without]
    features = [
        name
        for name in names
        if table.holds_numbers(name) and not _is_counter(table, name)
        if plain(name) not in LABEL_NAMES[:3] and not RECORDING_NAME.fullmatch(plain(name))
    ]
    if others := [name for name in names if name not in features]:
        note(f"Not features: {', '.join(others)}. To choose for yourself, give --columns.")
    return features


def label_column(table: Table) -> str:
    """By its name, or else the only column of words."""
    named = [
        name
        for known in LABEL_NAMES
        for name in table.names
        if plain(name).removesuffix("s") == known.removesuffix("s")
    ]
    words = [
        name
        for name in table.names
        if not table.holds_numbers(name) and not _holds_dates(table, name)
        if name != recording_column(table) and table.cells[name].nunique() > 1
    ]
    if not named and len(words) != 1:
        raise InputError(
            f"Say what to learn from {table.path}: give --label or --forecast one of its columns, "
            f"which are {', '.join(map(repr, table.names[:30]))}."
        )
    return (named or words)[0]


def recording_column(table: Table) -> str | None:
    return next((name for name in table.names if RECORDING_NAME.fullmatch(plain(name))), None)


def in_time_order(table: Table) -> Table:
    """Turns round a table that has its newest row first."""
    top = replace(table, cells=table.cells.iloc[:SAMPLED_ROWS])
    readings = []
    for name in top.names:
        if _holds_dates(top, name):
            readings += [_dates(top.cells[name], day_first) for day_first in (False, True)]
        elif _has_time_word(name) and (
            plain(name).startswith(("t", "date")) or "time" in plain(name)
        ):
            readings.append(pd.Series(top.parsed(name)))
    moving = [times for times in readings if times.nunique() > 1]
    if any(t.is_monotonic_increasing for t in moving) or not any(
        t.is_monotonic_decreasing for t in moving
    ):
        return table
    note(f"{table.path} has its newest row first, so it is read from the bottom up.")
    return replace(table, cells=table.cells.iloc[::-1])


def _has_time_word(name: str) -> bool:
    words = re.findall("[a-z]+", re.sub("(?<=[a-z])(?=[A-Z])", " ", name).lower())
    return bool(TIME_WORDS.intersection(words))


def _is_counter(table: Table, name: str) -> bool:
    steps = np.diff(table.parsed(name))
    if ALWAYS_TIME.fullmatch(plain(name)) or len(steps) < 4:
        return bool(ALWAYS_TIME.fullmatch(plain(name)))
    even = steps[0] != 0 and np.allclose(steps, steps[0], rtol=1e-3, atol=0)
    rising = np.mean(steps < 0) < 0.02 < np.mean(steps > 0)  # it may start again with a recording
    return bool(even or (rising and _has_time_word(name)))


def _holds_dates(table: Table, name: str) -> bool:
    column = table.cells[name].iloc[:SAMPLED_ROWS]
    is_text = not pd.api.types.is_numeric_dtype(column)
    return is_text and column.astype(str).str.contains(DATE_OR_CLOCK).mean() > 0.5


def _dates(column: pd.Series, day_first: bool) -> pd.Series:
    with warnings.catch_warnings(action="ignore"):  # about formats, where a failure is harmless
        return pd.to_datetime(column, dayfirst=day_first, errors="coerce", utc=True)
