"""The ways in which text tables hold recordings. Each reader completes its recipe."""

import re
from dataclasses import replace
from pathlib import Path

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from edgernn.data.tables import columns
from edgernn.data.tables.file_labels import labels_of
from edgernn.data.tables.labels import check_not_measurements, numbered
from edgernn.data.tables.seams import recording_lengths
from edgernn.data.tables.sequences import Rule, Sequences
from edgernn.data.tables.table import Table, plain
from edgernn.data.tables.table_files import Account
from edgernn.errors import InputError
from edgernn.formats.recipe import Recipe
from edgernn.messages import note, warn

# The recordings, the group (such as a person) that each belongs to, and the completed recipe.
Reading = tuple[Sequences, list[str], Recipe]

# What the names of numbered columns may start with. T1 may be a thermometer.
STEP_STEMS = r"(t|(?i:time|step|timestep|sample|day|hour|month))[\W_]?"
CHANNEL_STEMS = r"(?i)(ch|.*chan(nel)?|sensor|electrode|adc|emg|eeg|mic|axis|pin|a|ain|mfcc)[\W_]?"
# With more columns than these, and no other sign, a line is a sequence.
MOST_BARE_CHANNELS, MOST_NAMED_CHANNELS = 16, 64
LONG_RUN = 8  # rows; labels of moments come in such runs, and those of sequences only if sorted


def has_a_sequence_a_line(table: Table) -> bool:
    """Whether the cells after the first are steps in time, rather than the channels of a moment."""
    stems, width = {re.sub(r"\d+$", "#", name) for name in table.names[1:]}, len(table.names) - 1
    if table.dialect.header and (len(stems) != 1 or width < 8):
        return False
    stem, first = next(iter(stems), "").removesuffix("#"), table.cells.iloc[:, 0]
    has_runs = LONG_RUN * (first != first.shift()).sum() <= len(first)
    if re.fullmatch(CHANNEL_STEMS, stem) and (has_runs or width <= MOST_BARE_CHANNELS):
        return False
    if re.fullmatch(STEP_STEMS, stem) or table.cells.iloc[:, -1].isna().any():
        return True
    if has_runs and 0 < width <= (MOST_NAMED_CHANNELS if stem else MOST_BARE_CHANNELS):
        raise InputError(
            f"A row of {table.path} may be one moment of {width} channels, or one sequence of as "
            "many steps. Give --layout rows for the first, or --layout lines."
        )
    return True


def read_folders(root: Path, recipe: Recipe, labels: list[str] | None) -> Reading:
    """A folder of recordings for each label, or files that have the label in their names."""
    account, parts, lines = Account(root, recipe, is_new := labels is None), [], []
    files = account.files
    words = labels_of(root, files, labels)
    for table in account.tables():
        recipe = _with_columns(recipe, table)
        parts.append(table.numbers(recipe.columns))
        lines.append(table.cells.index.to_numpy())
    account.tell(recipe)
    labels, targets = numbered(words, labels, root)
    lengths = [[len(part)] for part in parts]
    if not recipe.carry_state and files[0].parent in (root, root.parent):
        lengths = recording_lengths(parts, lines)
    counts = list(map(len, lengths))
    if sum(counts) > len(files):
        usual = int(np.median(np.concatenate(lengths)))
        note(f"  The files hold {sum(counts):,} recordings of {usual:,} rows, end to end.")
        recipe = replace(recipe, window=usual) if is_new else recipe
    named, groups = [], []
    for file, word, own in zip(files, words, lengths, strict=True):
        suffixes = [f", recording {n + 1}" * (len(own) > 1) for n in range(len(own))]
        named += [(f"{file}{suffix}", rows) for suffix, rows in zip(suffixes, own, strict=True)]
        # One person's recordings usually share a name, apart from the label itself.
        groups += [plain(file.stem).replace(plain(word), "") + suffix for suffix in suffixes]
    targets = np.repeat(targets, [len(part) for part in parts] if recipe.carry_state else counts)
    rule: Rule = "every" if recipe.carry_state else "whole"
    return _joined(parts, named, targets, rule, labels), groups, recipe


def read_lines(path: Path, recipe: Recipe, labels: list[str] | None) -> Reading:
    """One sequence a line, after its label. Empty or NaN cells at a line's end shorten it."""
    account = Account(path, recipe, is_new := labels is None)
    if path.is_dir():
        raise InputError(f"{path} is a folder. Give one file, with a sequence on each line.")
    (table,) = account.tables()
    label, *steps = table.names
    if not steps:
        raise InputError(f"{path} has one column. Give --forecast {label!r} to forecast it.")
    words, codes = table.words(label)
    labels, indices = numbered(words, labels, f"The first column of {path}")
    if is_new:
        check_not_measurements(labels, len(codes), f"The first column of {path}")
    cells = table.cells[steps]
    filled = (cells.notna() & ~cells.isin(["NaN", "nan"])).to_numpy()
    lengths = len(steps) - filled[:, ::-1].argmax(axis=1)
    values = table.numbers(steps, lengths)[np.arange(len(steps)) < lengths[:, None], None]
    account.tell(recipe)
    named = [(f"row {line}", int(n)) for line, n in zip(table.cells.index, lengths, strict=True)]
    sequences = _joined([values], named, indices[codes], "whole", labels)
    return sequences, [str(line) for line in range(len(lengths))], recipe


def read_rows(path: Path, recipe: Recipe, labels: list[str] | None) -> Reading:
    """Tables with a label on each row, or with a column to forecast."""
    account = Account(path, recipe, is_new := labels is None)
    parts, targets, words, lengths, groups = [], [], list[str](), [], []
    for table in account.tables():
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
            is_whole = length == len(table.cells)
            lengths.append((str(table.path) if is_whole else f"{group} in {table.path}", length))
    account.tell(recipe)
    by_row = np.concatenate(targets)
    if recipe.layout == "rows":
        source = f"The column {recipe.target!r} of {path}"
        labels, indices = numbered(words, labels, source)
        if is_new:
            runs = 1 + int(np.count_nonzero(np.diff(indices[by_row])))
            check_not_measurements(labels, len(by_row), source, flickers=4 * runs > len(by_row))
        return _joined(parts, lengths, indices[by_row], "every", labels), groups, recipe

    ahead = sliding_window_view(np.pad(by_row[1:], (0, recipe.horizon)), recipe.horizon)
    sequences = _joined(parts, lengths, ahead, "every" if recipe.carry_state else "last", [])
    # A recording's last rows are answers only.
    return replace(sequences, lengths=sequences.lengths - recipe.horizon), groups, recipe


def read_estimated(path: Path, recipe: Recipe, labels: list[str] | None) -> Reading:
    """Tables with columns to estimate at every row."""
    account, parts, targets, lengths, groups = Account(path, recipe, labels is None), [], [], [], []
    for table in account.tables():
        recipe = _with_columns(
            replace(recipe, outputs=list(map(table.find, recipe.outputs))), table
        )
        parts.append(table.numbers(recipe.columns))
        targets.append(table.numbers(recipe.outputs))
        for group, length in _runs(table, ""):
            groups.append(group)
            lengths.append((f"{group} in {table.path}", length))
    account.tell(recipe)
    return _joined(parts, lengths, np.concatenate(targets), "every", []), groups, recipe


def read_watched(path: Path, recipe: Recipe, labels: list[str] | None) -> Reading:
    """Tables of a machine's running. A row's target is 1 in an anomaly, and NaN if none says."""
    account, parts, targets, lengths = Account(path, recipe, labels is None), [], [], []
    for table in account.tables():
        recipe = _with_columns(recipe, table)
        parts.append(table.numbers(recipe.columns))
        targets.append(columns.anomaly_marks(table, recipe))
        lengths.append((str(table.path), len(table.cells)))
    account.tell(recipe)
    marks = np.concatenate(targets)
    if labels is None and (marked := np.count_nonzero(marks == 1)):
        warn(f"{marked:,} rows of {path} are labelled as anomalies, but all is learnt as normal.")
    return _joined(parts, lengths, marks, "every", []), [name for name, _ in lengths], recipe


def read_unlabelled(path: Path, recipe: Recipe) -> Sequences:
    """The features alone, each file being one recording."""
    account = Account(path, recipe)
    parts = [table.numbers(recipe.columns) for table in account.tables()]
    account.tell(recipe)
    lengths = [(str(file), len(part)) for file, part in zip(account.files, parts, strict=True)]
    return _joined(parts, lengths, np.zeros(len(parts)), "whole", [])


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
    if both := [name for name in map(table.find, recipe.columns) if name in recipe.outputs]:
        raise InputError(f"{both[0]!r} is to be estimated, so it cannot be among --columns.")
    if recipe.columns:
        return recipe
    chosen = columns.feature_columns(table, without=recipe.target)
    if recipe.layout == "forecast":
        chosen = [name for name in table.names if name in (*chosen, recipe.target)]
    if recipe.layout == "anomaly":
        chosen = [name for name in chosen if not columns.marks_anomalies(table, name)]
    chosen = [name for name in chosen if name not in recipe.outputs]
    if not chosen:
        raise InputError(f"{table.path} has no column of numbers to learn from. Give --columns.")
    return replace(recipe, columns=chosen)


def _joined(
    parts: list[np.ndarray],
    recordings: list[tuple[str, int]],
    targets: np.ndarray,
    rule: Rule,
    labels: list[str],
) -> Sequences:
    """`recordings` has the name and the length of each."""
    names, lengths = zip(*recordings, strict=True)
    spans = np.cumsum([0, *lengths[:-1]]), np.array(lengths), np.arange(len(lengths))
    return Sequences(np.concatenate(parts), *spans, targets, rule, labels, names=names)
