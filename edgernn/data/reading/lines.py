"""Read tables in which each line is a whole sequence."""

from collections import Counter

import numpy as np

from edgernn.data.files import Files
from edgernn.data.names import plain
from edgernn.data.reading.labels import labels_in_paths, numbered
from edgernn.data.reading.recordings import Recordings, end_to_end
from edgernn.data.tables.table import Table
from edgernn.errors import InputError
from edgernn.formats.recipe import Recipe

FEWEST_FILES_TO_HOLD_OUT = 4  # of a label; with fewer, single lines are held out


def label_column(table: Table, recipe: Recipe) -> str | None:
    """Files of sequences differ in width, so without a header the label goes by its place."""
    if recipe.target is None:
        return None
    if table.has_header and table.has(recipe.target) and not recipe.target.isdigit():
        return table.find(recipe.target)
    return table.names[-1] if recipe.label_is_last else table.names[0]


def steps_in(table: Table, recipe: Recipe) -> tuple[np.ndarray, np.ndarray]:
    """All lines end to end as (steps, channels), and each one's length.

    Empty or NaN cells at the end of a line shorten it.
    """
    others = {label_column(table, recipe), *(recipe.reasons if table.has_header else ())}
    names = [name for name in table.names if name not in others]
    if recipe.has_line_numbers and not table.has_header:
        names = names[1:]
    if not names:
        raise InputError(
            f"{table.path} has one column. Give --forecast {table.names[0]!r} to forecast it."
        )
    is_filled = ~np.isnan(table.block(names))
    for place, name in enumerate(names):
        if name in table.text:  # a stray word must not pass for the end of its line
            cells = table.text[name].to_numpy(object, na_value="nan")
            is_filled[:, place] = [cell.strip().lower() != "nan" for cell in cells]
    counts = len(names) - is_filled[:, ::-1].argmax(axis=1)
    if (is_uneven := counts % recipe.channels != 0).any():
        row = is_uneven.argmax()
        raise InputError(
            f"{table.path}, row {table.lines[row]} has {counts[row]:,} values, which is no "
            f"multiple of {recipe.channels} channels. Mend the row, or give other --channels."
        )
    is_needed = np.arange(len(names)) < counts[:, None]
    values = table.numbers(names, is_needed)[is_needed]
    return values.reshape(-1, recipe.channels), counts // recipe.channels


def read_line_inputs(files: Files, recipe: Recipe) -> Recordings:
    """Each line is a group of its own, unless a column names the groups."""
    values, lengths = zip(*(steps_in(table, recipe) for table in files.tables), strict=True)
    names = [f"row {line} of {table.path}" for table in files.tables for line in table.lines]
    steps = np.concatenate(values)
    sequences = end_to_end(steps, np.concatenate(lengths), names, np.zeros(len(names)), "whole", [])
    groups = list(map(str, range(len(names))))
    if (key := recipe.group) and all(table.has(key) for table in files.tables):
        groups = [plain(t.cell(key, row)) for t in files.tables for row in range(len(t))]
    return Recordings(sequences, groups, np.arange(len(steps)))


def line_labels(
    files: Files, recipe: Recipe, known: list[str] | None
) -> tuple[list[str], np.ndarray]:
    """The labels, and each line's index among them."""
    if recipe.has_labels_in_paths:
        words = labels_in_paths(files, known or recipe.classes)
        labels, indices = numbered(words, known, files.path)
        return labels, np.repeat(indices, [len(table) for table in files.tables])
    words, codes = [], []
    for table in files.tables:
        distinct, in_table = table.words(label_column(table, recipe) or "")
        codes.append(in_table + len(words))
        words += distinct
    place = "last" if recipe.label_is_last else "first"
    labels, indices = numbered(words, known, f"The {place} column of {files.path}")
    return labels, indices[np.concatenate(codes)]


def line_groups(files: Files, targets: np.ndarray) -> list[str]:
    """Lines of one file are alike, so whole files are held out where a label has enough."""
    firsts = np.cumsum([0, *(len(table) for table in files.tables)])[:-1]
    file_counts = Counter(targets[firsts].tolist())
    groups = []
    for table, first in zip(files.tables, firsts, strict=True):
        if file_counts[targets[first]] >= FEWEST_FILES_TO_HOLD_OUT:
            groups += [str(table.path.relative_to(files.path))] * len(table)
        else:
            groups += map(str, range(first, first + len(table)))
    return groups
