"""Find the column of labels."""

from collections.abc import Collection
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from edgernn.data.guessing.column_names import (
    ANOMALY_NAME,
    LABEL_NAMES,
    WEAK_LABEL_NAMES,
    is_named,
    names_recordings,
)
from edgernn.data.guessing.doubts import in_doubt, option
from edgernn.data.guessing.slips import MOST_FRACTIONS, MOST_WHOLE_NUMBERS
from edgernn.data.names import plain
from edgernn.data.tables.table import Table
from edgernn.errors import InputError
from edgernn.formats.recipe import Recipe

GIVEN = "as --label says"
FEWEST_EXAMPLES = 3  # of the usual label
FEWER_VALUES = 4  # times, in a column of labels than in one of whole readings


class LabelEnds(NamedTuple):
    """Whether the first column could hold labels, and whether the last could."""

    first: bool
    last: bool


def label_columns(table: Table, taken: Collection[str] = ()) -> tuple[list[str], str]:
    """Those that are named as labels, or else those of words; and the reason."""
    names = [name for name in table.names if name not in taken]
    for kind in (LABEL_NAMES, WEAK_LABEL_NAMES):
        if named := [name for name in names if is_named(name, kind)]:
            # Of `activity_id` and `activity`, the words.
            named.sort(
                key=lambda name: (not plain(name).startswith("label"), name not in table.text)
            )
            return named[:1], "by its name"
    words = [
        name
        for name in names
        if table.holds_words(name) and not names_recordings(name) and table.codes(name).max() > 0
    ]
    return words, "the only column of words"


def guess_label_column(table: Table, taken: Collection[str]) -> tuple[str, str]:
    """Its name, and the reason."""
    found, reason = label_columns(table, taken)
    if not found:
        raise InputError(
            f"Say what to learn from {table.path}: give --label or --forecast one of its columns, "
            f"which are {table.listed()}. Or see --predict and --anomaly."
        )
    if len(found) > 1:
        raise in_doubt(
            f"{table.path} has several columns of words.",
            {option("--label", name): "this one holds the labels" for name in found[:8]},
        )
    return found[0], reason


def anomaly_columns(table: Table) -> list[str]:
    """Those that mark faults, and so are no sensors."""
    return [
        name
        for name in table.names
        if ANOMALY_NAME.fullmatch(plain(name))
        and (not table.holds_numbers(name) or table.codes(name).max() < MOST_FRACTIONS)
    ]


def with_anomaly_column(recipe: Recipe, table: Table) -> Recipe:
    """The one to score an alarm by. `changepoint` marks only the first row of a fault."""
    if recipe.target and table.has(recipe.target):
        return recipe
    inputs = set(map(table.find, recipe.columns))
    found = [n for n in anomaly_columns(table) if n not in inputs and "change" not in plain(n)]
    best = min(found, key=lambda name: "anomal" not in plain(name), default=None)
    return replace(recipe, target=best)


def bare_label_column(table: Table, layout_option: str) -> tuple[str, str]:
    """For a table with no header: the first or the last column, and the reason."""
    first, last, ends = table.names[0], table.names[-1], label_ends(table)
    if not ends.last:
        return first, "it comes first"
    if not ends.first:
        return last, "it comes last, and has few values"
    raise in_doubt(
        f"Both the first and the last column of {table.path} have few values, as labels do.",
        {
            f"{layout_option} --label {first}": "the label comes first",
            f"{layout_option} --label {last}": "the label comes last",
        },
    )


def label_ends(table: Table) -> LabelEnds:
    first, middle, last = (table.names[place] for place in (0, len(table.names) // 2, -1))
    if first == last or not table.holds_numbers(first):
        return LabelEnds(first=True, last=False)
    if not table.holds_numbers(last):
        is_padding = table.cell(last, 0).lower() in ("", "nan")
        return LabelEnds(first=is_padding, last=not is_padding)
    few = min(MOST_WHOLE_NUMBERS, len(table) // FEWEST_EXAMPLES)
    counts = {name: int(table.codes(name).max()) + 1 for name in (first, middle, last)}
    is_whole = np.isfinite(table.column(last)).all() and not (table.column(last) % 1).any()
    has_fractions_inside = (np.nan_to_num(table.column(middle)) % 1).any()
    stands_out = has_fractions_inside or FEWER_VALUES * counts[last] <= counts[middle]
    # The last cell of sequences that are padded with zeros has few values too, but most are rare.
    is_common = is_whole and np.median(np.bincount(table.codes(last))) >= FEWEST_EXAMPLES
    has_labels_last = 2 <= counts[last] <= few and is_common and stands_out
    return LabelEnds(first=counts[first] <= few, last=bool(has_labels_last))
