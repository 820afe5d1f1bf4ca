"""The four ways in which text tables hold recordings. Each reader completes its recipe."""

import re
from dataclasses import replace
from pathlib import Path

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from edgernn.errors import InputError
from edgernn.messages import progress
from edgernn.splits import visible_files
from edgernn.tables import columns
from edgernn.tables.labels import numbered
from edgernn.tables.recipe import Recipe
from edgernn.tables.sequences import Rule, Sequences
from edgernn.tables.table import SUFFIXES, Table, plain, read_table

# The recordings, the group (such as a person) that each belongs to, and the completed recipe.
Reading = tuple[Sequences, list[str], Recipe]


def table_files(path: Path) -> list[Path]:
    """Text files directly beside folders of tables are notes, such as a README.txt."""
    if not path.is_dir():
        return [path]
    files = visible_files(path, SUFFIXES)
    files = [file for file in files if file.parent != path] or files
    files = [file for file in files if file.suffix.lower() == ".csv"] or files
    if not files:
        raise InputError(
            f"{path} holds no audio and no tables. It needs a folder of recordings for each label, "
            "such as yes/alice_1.wav or walking/bob.csv."
        )
    return files


def has_a_sequence_a_line(table: Table) -> bool:
    """No header, or one that only numbers the steps: label, t1, t2 and so on."""
    stems = {re.sub(r"\d+$", "#", name) for name in table.names[1:]}
    return not table.dialect.header or (len(stems) == 1 and len(table.names) > 8)


def read_folders(root: Path, recipe: Recipe, labels: list[str] | None) -> Reading:
    """A folder of recordings for each label."""
    files, parts = table_files(root), []
    if not root.is_dir() or files[0].parent == root:
        raise InputError(f"{root} needs a folder of recordings for each label, as in training.")
    for file in progress(files, "Reading recordings"):
        table = columns.in_time_order(read_table(file))
        recipe = _with_columns(recipe, table)
        parts.append(table.numbers(recipe.columns))
    words = [file.relative_to(root).parts[0] for file in files]
    labels, targets = numbered(words, labels, root)
    # One person's recordings usually share a name, apart from the label itself.
    groups = [plain(f.stem).replace(plain(word), "") for f, word in zip(files, words, strict=True)]
    lengths = [len(part) for part in parts]
    if recipe.carry_state:
        return _joined(parts, lengths, np.repeat(targets, lengths), "every", labels), groups, recipe
    return _joined(parts, lengths, targets, "whole", labels), groups, recipe


def read_lines(path: Path, recipe: Recipe, labels: list[str] | None) -> Reading:
    """One sequence a line, after its label. Empty or NaN cells at a line's end shorten it."""
    table = read_table(path)
    label, *steps = table.names
    if not steps:
        raise InputError(f"{path} has one column. Give --forecast {label!r} to forecast it.")
    words, codes = table.words(label)
    labels, indices = numbered(words, labels, f"The first column of {path}")
    cells = table.cells[steps]
    filled = (cells.notna() & ~cells.isin(["NaN", "nan"])).to_numpy()
    lengths = len(steps) - filled[:, ::-1].argmax(axis=1)
    values = table.numbers(steps, lengths)[np.arange(len(steps)) < lengths[:, None], None]
    sequences = _joined([values], lengths.tolist(), indices[codes], "whole", labels)
    return sequences, [str(line) for line in range(len(lengths))], recipe


def read_rows(path: Path, recipe: Recipe, labels: list[str] | None) -> Reading:
    """Tables with a label on each row, or with a column to forecast."""
    parts, targets, words, lengths, groups = [], [], list[str](), [], []
    for file in progress(table_files(path), "Reading tables"):
        table = columns.in_time_order(read_table(file))
        target = table.find(recipe.target or columns.label_column(table))
        recipe = _with_columns(replace(recipe, target=target), table)
        parts.append(table.numbers(recipe.columns))
        if recipe.layout == "forecast":
            targets.append(table.numbers([target])[:, 0])
        else:
            own_words, codes = table.words(target)
            targets.append(codes + len(words))
            words += own_words
        for group, length in _runs(table, target):
            groups.append(group)
            lengths.append(length)
    by_row = np.concatenate(targets)
    if recipe.layout == "rows":
        labels, indices = numbered(words, labels, f"The column {recipe.target!r} of {path}")
        return _joined(parts, lengths, indices[by_row], "every", labels), groups, recipe

    ahead = sliding_window_view(np.pad(by_row[1:], (0, recipe.horizon)), recipe.horizon)
    sequences = _joined(parts, lengths, ahead, "every" if recipe.carry_state else "last", [])
    # A recording's last rows are answers only.
    return replace(sequences, lengths=sequences.lengths - recipe.horizon), groups, recipe


def read_unlabelled(path: Path, recipe: Recipe) -> Sequences:
    """The features alone, each file being one recording."""
    files = progress(table_files(path), "Reading tables")
    parts = [columns.in_time_order(read_table(file)).numbers(recipe.columns) for file in files]
    return _joined(parts, [len(part) for part in parts], np.zeros(len(parts)), "whole", [])


def _runs(table: Table, target: str) -> list[tuple[str, int]]:
    """The name and length of each recording in a table."""
    name = columns.recording_column(table)
    if name is None or name == target:
        return [(str(table.path.name), len(table.cells))]
    words, codes = table.words(name)
    return [
        (words[run[0]], len(run)) for run in np.split(codes, np.flatnonzero(np.diff(codes)) + 1)
    ]


def _with_columns(recipe: Recipe, table: Table) -> Recipe:
    if recipe.layout == "rows" and recipe.target in [table.find(c) for c in recipe.columns]:
        raise InputError(f"{recipe.target!r} is the label, so it cannot be among --columns.")
    if recipe.columns:
        return recipe
    chosen = columns.feature_columns(table, without=recipe.target)
    if recipe.layout == "forecast":
        chosen = [name for name in table.names if name in (*chosen, recipe.target)]
    if not chosen:
        raise InputError(f"{table.path} has no column of numbers to learn from. Give --columns.")
    return replace(recipe, columns=chosen)


def _joined(
    parts: list[np.ndarray], lengths: list[int], targets: np.ndarray, rule: Rule, labels: list[str]
) -> Sequences:
    starts, recordings = np.cumsum([0, *lengths[:-1]]), np.arange(len(lengths))
    values = np.concatenate(parts)
    return Sequences(values, starts, np.array(lengths), recordings, targets, rule, labels)
