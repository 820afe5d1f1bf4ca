"""Stop at labels and names of groups that cannot be what was meant."""

import re
from collections import Counter
from collections.abc import Mapping
from difflib import SequenceMatcher

import numpy as np

from edgernn.data.guessing.doubts import option
from edgernn.data.names import plain
from edgernn.data.reading.labels import distinct_labels, size_of
from edgernn.data.tables.table import Table
from edgernn.errors import InputError

# More different numbers than these are measurements, unless whole ones behave as labels do.
MOST_FRACTIONS, MOST_WHOLE_NUMBERS = 16, 64
MOST_COMPARED = 256  # labels, each with each
RARE_VARIANT, RARE_TYPO = 4, 20  # how many times rarer than the label that it resembles
MOST_STRAY_ROWS = 2  # of a label or a group that is only a slip of the pen


def check_label_column(tables: list[Table], columns: list[str], are_moments: bool) -> None:
    """`columns` has the label column of each table."""
    counts, runs = Counter[str](), 0
    first_seen: dict[str, tuple[str, str]] = {}  # each label as it is spelt, and where
    for table, column in zip(tables, columns, strict=True):
        words, codes = table.words(column)
        runs += 1 + int(np.count_nonzero(np.diff(codes)))
        firsts = np.unique(codes, return_index=True)[1]
        for word, count, row in zip(words, np.bincount(codes), firsts, strict=True):
            counts[plain(word)] += int(count)
            first_seen.setdefault(plain(word), (word, f"{table.path}, row {table.lines[row]}"))
    labels = distinct_labels([word for word, _ in first_seen.values()])
    source = f"The column {columns[0]!r} of {tables[0].path}"
    flickers = are_moments and 4 * runs > counts.total()
    _refuse_measurements(labels, counts.total(), source, flickers)
    if slip := misspelt_label(counts):
        (rare, place), (usual, _) = first_seen[slip[0]], first_seen[slip[1]]
        raise InputError(
            f"{place} has the label {rare!r}, which may be a slip for {usual!r}. Correct it, or "
            f"if it is a label of its own, give {option('--classes', labels)}."
        )


def check_group_names(tables: list[Table], column: str) -> None:
    """One row of `fridge.` among those of `fridge` would be missing from its series."""
    for table in tables:
        if not table.has(column) or table.find(column) not in table.text:
            continue
        _, firsts, counts = np.unique(table.codes(column), return_index=True, return_counts=True)
        rows = {plain(table.cell(column, row)): row for row in firsts.tolist()}
        by_name = dict(zip(rows, counts.tolist(), strict=True))
        slip = misspelt_label(by_name) if counts.min() <= MOST_STRAY_ROWS else None
        if slip and by_name[slip[0]] <= MOST_STRAY_ROWS:
            rare, usual = (table.cell(column, rows[name]) for name in slip)
            raise InputError(
                f"{table.path}, row {table.lines[rows[slip[0]]]} has the group {rare!r}, which "
                f"may be a slip for {usual!r}. Correct it, or remove the row."
            )


def _refuse_measurements(labels: list[str], rows: int, source: str, flickers: bool) -> None:
    """`flickers` says that the rows are moments, and that the label seldom lasts for several."""
    sizes = np.array([size_of(label) for label in labels if plain(label) != "nan"])
    if not np.isfinite(sizes).all():
        return
    has_many_fractions = (sizes % 1).any() and len(labels) > MOST_FRACTIONS
    is_sparse = flickers or rows < 3 * len(labels) or len(labels) > 8 * MOST_WHOLE_NUMBERS
    if has_many_fractions or (is_sparse and len(labels) > MOST_WHOLE_NUMBERS):
        raise InputError(
            f"{source} holds {len(labels):,} different numbers ({', '.join(labels[:4])}), which "
            "look like measurements, not labels. To predict them, give --forecast; if they are "
            "labels, put a letter before each."
        )


def misspelt_label(counts: Mapping[str, int]) -> tuple[str, str] | None:
    """A rare label that is nearly a common one, as `walking.` is `walking`; and that one."""
    words = [word for word in counts if size_of(word) == np.inf][:MOST_COMPARED]
    letters = {word: re.sub(r"[\W_]", "", word) for word in words}
    for rare in words:
        for usual in words:
            if RARE_VARIANT * counts[rare] > counts[usual]:
                continue
            if letters[rare] == letters[usual]:
                return rare, usual
            is_wrapped = usual in rare and re.search(r"[^\w -]", rare)  # as <b>walking</b> is
            has_a_remark = rare.startswith(f"{usual} ") and counts[rare] <= MOST_STRAY_ROWS
            is_alike = is_wrapped or has_a_remark or _is_typo(rare, usual)
            if RARE_TYPO * counts[rare] <= counts[usual] and is_alike:
                return rare, usual
    return None


def _is_typo(word: str, other: str) -> bool:
    """`abnormal` is no slip for `normal`, nor `speed_2` for `speed_3`."""
    has_same_numbers = re.findall(r"\d+", word) == re.findall(r"\d+", other)
    is_as_long = abs(len(word) - len(other)) <= 1 and len(other) > 4
    return has_same_numbers and is_as_long and SequenceMatcher(None, word, other).ratio() > 0.84
