"""What each column of a table is for: a feature, the label, the recording, or just the time."""

import re

import numpy as np

from edgernn.data.tables.table import Table, plain
from edgernn.data.tables.times import holds_dates, words_in
from edgernn.errors import InputError
from edgernn.formats.recipe import Recipe

LABEL_NAMES = ("label", "class", "activity", "target", "category", "state")
ANOMALY_NAMES = (
    r"(is[ _]?)?(anomal(y|ous|ies)|change[ _]?point|fault|failure|attack|outlier|label|class)s?"
)
NORMAL_WORDS = ("0", "normal", "false", "no", "ok", "good", "healthy", "none")
RECORDING_NAME = re.compile(r"(subject|user|person|participant|recording|session|trial)([ _-]?id)?")
ALWAYS_TIME = re.compile(r"unnamed: \d+|index|id|time|date|date[ _]?time|time[ _]?stamp")
# With one of these words in its name, a column that only ever rises is time too.
TIME_WORDS = {
    *("t", "ts", "time", "timestamp", "date", "epoch", "elapsed", "tick", "ticks"),
    *("s", "sec", "seconds", "ms", "millis", "us", "micros", "ns"),
    *("n", "no", "id", "idx", "index", "instant", "row", "sample", "frame", "step"),
}
NAMED_NUMBER = r".*[:=>]\s*[-+]?[\d.]+\D*"  # as "ax:0.12"
NUMBER_WITH_UNIT = r"[-+]?\d+([.,]\d+\s*|\s+)[^\d\s.,:/-]\S{0,5}"  # as "21.5 C"
MOST_WORDS = 16  # in a column of names with numbers in them; more are measurements


def feature_columns(table: Table, without: str | None = None) -> list[str]:
    names = [name for name in table.names if name != without]
    for name in names:
        if unused_because(table, name) == "text":
            _check_holds_no_measurements(table, name)
    return [name for name in names if not unused_because(table, name)]


def unused_because(table: Table, name: str) -> str:
    """Why a column is no feature unless the user asks for it; nothing if it is one."""
    if RECORDING_NAME.fullmatch(plain(name)):
        return "names the recording"
    if plain(name) in LABEL_NAMES[:3]:
        return "a label"
    if not table.holds_numbers(name):
        return (
            "time" if holds_dates(table, name) else "text" if table.cells[name].count() else "empty"
        )
    return "time or a counter" if _is_counter(table, name) else ""


def _check_holds_no_measurements(table: Table, name: str) -> None:
    text = table.cells[name].dropna().iloc[:1000].astype(str).str.strip()
    is_named, has_unit = (
        text.str.fullmatch(p).mean() > 0.9 for p in (NAMED_NUMBER, NUMBER_WITH_UNIT)
    )
    # A sketch may print a word before its first reading, however few values that takes.
    is_bare_start = name == "1" and not table.dialect.header
    is_named |= is_bare_start and text.str.fullmatch(r"\D+ [-+]?[\d.]+").mean() > 0.9
    most = 1 if is_named and name == table.names[0] else MOST_WORDS
    if (is_named or has_unit) and text.nunique() > most and not TIME_WORDS & words_in(name):
        raise InputError(
            f"{table.path}, row {text.index[0]}, column {name!r} holds {text.iloc[0]!r}: a number "
            "mixed with text. Write plain numbers there, or leave the column out with --columns."
        )


def label_columns(table: Table) -> list[str]:
    """By their names, or else the only column of words."""
    named = [
        name
        for known in LABEL_NAMES
        for name in table.names
        if plain(name).removesuffix("s") == known.removesuffix("s")
    ]
    words = [
        name
        for name in table.names
        if not table.holds_numbers(name) and not holds_dates(table, name)
        if name != recording_column(table) and table.cells[name].nunique() > 1
    ]
    return named or words * (len(words) == 1)


def label_column(table: Table) -> str:
    if not (found := label_columns(table)):
        raise InputError(
            f"Say what to learn from {table.path}: give --label or --forecast one of its columns, "
            f"which are {', '.join(map(repr, table.names[:30]))}. Or see --predict and --anomaly."
        )
    return found[0]


def marks_anomalies(table: Table, name: str) -> bool:
    is_named = re.fullmatch(ANOMALY_NAMES, plain(name)) is not None
    return is_named and (not table.holds_numbers(name) or table.cells[name].nunique() <= MOST_WORDS)


def anomaly_marks(table: Table, recipe: Recipe) -> np.ndarray:
    """For each row: 0 where it is normal, 1 in an anomaly, or NaN if no column says."""
    found = [name for name in table.names if plain(name) == plain(recipe.target or "")]
    found = found or [
        name
        for name in table.names
        if marks_anomalies(table, name)
        and name not in recipe.columns
        and "change" not in plain(name)
    ]
    if not found:
        return np.full(len(table.cells), np.nan)
    name = min(found, key=lambda own: "anomal" not in plain(own))
    words, codes = table.words(name)
    is_normal = np.array([plain(word) in NORMAL_WORDS for word in words])
    if not is_normal.any() and len(words) > 1:
        raise InputError(
            f"The column {name!r} of {table.path} holds {', '.join(words[:5])}. Write 0 or normal "
            "in the rows that are normal."
        )
    return 1.0 - is_normal[codes]


def recording_column(table: Table) -> str | None:
    return next((name for name in table.names if RECORDING_NAME.fullmatch(plain(name))), None)


def _is_counter(table: Table, name: str) -> bool:
    steps = np.diff(table.parsed(name))
    if ALWAYS_TIME.fullmatch(plain(name)) or len(steps) < 4:
        return bool(ALWAYS_TIME.fullmatch(plain(name)))
    even = steps[0] != 0 and np.allclose(steps, steps[0], rtol=1e-3, atol=0)
    rising = np.mean(steps < 0) < 0.02 < np.mean(steps > 0)  # it may start again with a recording
    return bool(even or (rising and TIME_WORDS & words_in(name)))
