"""Whether a row of a table is one moment or a whole sequence, and where the labels are."""

import re
from collections import Counter
from dataclasses import replace

import numpy as np

from edgernn.data.files import Files
from edgernn.data.guessing.classes import guess_classes, paths_give_labels, whole_names_option
from edgernn.data.guessing.column_names import LABEL_NAMES, is_named
from edgernn.data.guessing.doubts import in_doubt, option
from edgernn.data.guessing.goal import LearningGoal
from edgernn.data.guessing.groups import guess_group
from edgernn.data.guessing.labels import MOST_WHOLE_NUMBERS, guess_label_column, label_columns
from edgernn.data.guessing.survey import Motion, Survey
from edgernn.data.names import plain
from edgernn.data.options import NO_GROUP, DataOptions
from edgernn.data.reading.labels import labels_in_paths
from edgernn.data.tables.table import Table
from edgernn.errors import InputError
from edgernn.formats.options import names_in
from edgernn.formats.recipe import Recipe

# What the names of numbered columns may start with. T1 may be a thermometer.
STEP_STEMS = r"(t|(?i:time|step|timestep|sample|day|hour|month))[\W_]?"
CHANNEL_STEMS = r"(?i)(ch|.*chan(nel)?|sensor|electrode|adc|emg|eeg|mic|axis|pin|a|ain|mfcc)[\W_]?"
FEWEST_STEPS = 8  # numbered columns, to be a sequence
MOST_OTHER_COLUMNS = 2  # beside them: a label and a row number
# With more columns than these, and no other sign, a line is a sequence.
MOST_BARE_CHANNELS, MOST_NAMED_CHANNELS = 16, 64
LONG_RUN = 8  # rows; labels of moments come in such runs, and those of sequences only if sorted
ALIKE = 0.5  # a correlation
SAMPLED_LINES, SAMPLED_TABLES = 200, 16
USUAL_CHANNELS = (2, 3, 6, 9)
GIVEN = "as --label says"


def guess_layout(files: Files, options: DataOptions, goal: LearningGoal) -> Recipe:
    """The layout, and for labels the column or the classes."""
    first = files.tables[0]
    layout = options.layout or ("lines" if options.channels else None)
    if not goal.is_labels:
        may_be_lines = goal.is_normal_running and not options.label and not options.group
        is_lines = layout == "lines" or (may_be_lines and not layout and _has_bare_lines(files))
        return Recipe(layout="lines" if is_lines else "rows")

    label = first.find(options.label) if options.label else None
    if label is None and _labels_are_in_paths(files, options):
        is_lines = layout == "lines" or (
            not layout and not options.group and _has_bare_lines(files)
        )
        classes = names_in(options.classes) or guess_classes(files, has_many_in_a_file=is_lines)
        _refuse_unused(classes, files)
        return Recipe(layout="lines" if is_lines else "folders", classes=classes)

    has_group = options.group not in (None, NO_GROUP)
    if label is None and not label_columns(first)[0]:
        _refuse_unlabelled(files, options)
    if layout == "lines" or (not layout and not has_group and _has_labelled_lines(first, label)):
        return _labelled_lines(first, label)
    taken = [first.find(options.group or "")] if has_group else []
    if label:
        reason = GIVEN
    elif first.has_header or label_columns(first, taken)[0]:
        label, reason = guess_label_column(first, taken)
    else:
        label, reason = _bare_label(first, "")
    return Recipe(layout="rows", target=label, reasons={label: reason})


def _refuse_unused(classes: list[str], files: Files) -> None:
    found = set(map(plain, labels_in_paths(files, classes)))
    if unused := [label for label in classes if plain(label) not in found]:
        raise InputError(f"No file in {files.path} gets the label {unused[0]!r}. Mend --classes.")


def _labels_are_in_paths(files: Files, options: DataOptions) -> bool:
    first = files.tables[0]
    columns = label_columns(first)[0]
    if options.classes:
        wanted = {name.casefold() for name in names_in(options.classes)}
        in_columns = (word.casefold() for name in columns for word in first.words(name)[0])
        return files.is_folder and not wanted.intersection(in_columns)
    if not paths_give_labels(files):
        return False
    if not columns or len(columns) > 1:
        return True
    if first.path.parent == files.path:
        return False
    tables = [table for table in files.tables if table.has(columns[0])]
    if is_named(columns[0], LABEL_NAMES) and any(t.codes(columns[0]).max() > 0 for t in tables):
        raise in_doubt(
            f"The labels of {files.path} may be its folders' names, or the column {columns[0]!r}.",
            {
                option("--label", columns[0]): "the column",
                option("--classes", guess_classes(files, False)): "the folders",
            },
        )
    return True


def _refuse_unlabelled(files: Files, options: DataOptions) -> None:
    """For tables in which no name and no column of words shows the labels."""
    first = files.tables[0]
    may_hold_labels = bool(_step_names(first)[0]) and any(_label_places(first))
    if len(files.tables) > 1 and not may_hold_labels:
        raise in_doubt(
            f"Neither the names in {files.path} nor a column shows the labels. Say what to learn: "
            f"give --label, --forecast or --predict one of the columns, {first.listed()}.",
            {
                whole_names_option(files): "each file has a label of its own",
                "--anomaly": "all is normal running",
            },
        )
    if first.has_header or options.layout == "lines":
        return
    group = None
    if options.group and options.group != NO_GROUP:
        group = first.find(options.group)
    elif not options.group and not options.layout:
        group = _counted_group(first)
    if group and not _label_places(first)[1]:
        tells = option("--group", group)
        raise in_doubt(
            f"Column {group} of {first.path} tells {first.codes(group).max() + 1:,} recordings "
            "apart, and no column holds labels. Say what to learn.",
            {
                f"{tells} --remaining 125": "the rows until each recording ends, up to 125",
                f"{tells} --predict {first.names[-1]}": "that column, or another, from the rest",
                f"{tells} --forecast {first.names[-1]}": "the next rows of a column",
                f"{tells} --anomaly": "normal running",
            },
        )


def _counted_group(table: Table) -> str | None:
    """The first column, if the second counts the rows of each of its values."""
    if len(table.names) < 3:
        return None
    names = table.names[:2]
    pair = replace(table, names=names, values=table.values[:2])
    if not Motion.of(table.values[1], np.zeros(len(table), int)).is_ordered:
        return None
    found = guess_group(Survey([pair]), taken=names[1:])
    return found[0] if found else None


def _step_names(table: Table) -> tuple[list[str], str]:
    """The columns that may be the steps of a sequence, and the stem of their names."""
    if not table.has_header:
        return table.names, ""
    stems = {name: re.sub(r"\d+$", "", name) for name in table.names if name[-1].isdigit()}
    stem = Counter(stems.values()).most_common(1)[0][0] if stems else ""
    names = [name for name in stems if stems[name] == stem]
    others = len(table.names) - len(names)
    return (names if len(names) >= FEWEST_STEPS and others <= MOST_OTHER_COLUMNS else []), stem


def _has_labelled_lines(table: Table, label: str | None) -> bool:
    """Whether the cells beside the label are steps in time, and not the channels of a moment."""
    steps, stem = _step_names(table)
    if not steps or (label and not table.has_header and label not in (steps[0], steps[-1])):
        return False
    if table.has_header:
        others = [name for name in table.names if name not in set(steps)]
        column = label or next(iter(label_columns(table)[0] or others[-1:]), table.names[0])
    else:
        is_first, is_last = _label_places(table)
        column = label or (table.names[-1] if is_last and not is_first else table.names[0])
    steps = [name for name in steps if name != column]
    has_runs = LONG_RUN * (1 + np.count_nonzero(np.diff(table.codes(column)))) <= len(table)
    if re.fullmatch(CHANNEL_STEMS, stem) and (has_runs or len(steps) <= MOST_BARE_CHANNELS):
        return False
    if not steps or re.fullmatch(STEP_STEMS, stem) or np.isnan(table.column(steps[-1])).any():
        return not (label and table.has_header and not re.fullmatch(STEP_STEMS, stem))
    if label:  # --label alone is for a label on each row, unless that can hardly be
        return len(steps) > (MOST_NAMED_CHANNELS if has_runs or stem else MOST_BARE_CHANNELS)
    if has_runs and len(steps) <= (MOST_NAMED_CHANNELS if stem else MOST_BARE_CHANNELS):
        raise _rows_or_lines(table, len(steps))
    return True


def _rows_or_lines(table: Table, width: int) -> InputError:
    return in_doubt(
        f"A row of {table.path} may be one moment or a whole sequence.",
        {
            "--layout rows": f"one moment of {width} channels",
            "--layout lines": f"one sequence of {width} values",
        },
    )


def _labelled_lines(table: Table, label: str | None) -> Recipe:
    steps = set(_step_names(table)[0]) if table.has_header else set()
    others = [name for name in table.names if name not in steps] if steps else []
    if label:
        reason = GIVEN
    elif table.has_header and (found := label_columns(table))[0]:
        label, reason = found[0][0], found[1]
    elif others:
        label, reason = others[-1], "the column beside the steps"
    else:
        label, reason = _bare_label(table, "--layout lines ")
    if not table.has_header and label not in (table.names[0], table.names[-1]):
        raise InputError(f"The label of a line must be its first or last cell, not {label!r}.")
    reasons = dict.fromkeys(others, "no step of the sequence") | {label: reason}
    is_last = label == table.names[-1] and len(table.names) > 1
    return Recipe(layout="lines", target=label, reasons=reasons, label_is_last=is_last)


def _bare_label(table: Table, prefix: str) -> tuple[str, str]:
    """The label column of a table with no header, and the reason."""
    first, last = table.names[0], table.names[-1]
    is_first, is_last = _label_places(table)
    if not is_last:
        return first, "it comes first"
    if not is_first:
        return last, "it comes last, and has few values"
    raise in_doubt(
        f"Both the first and the last column of {table.path} have few values, as labels do.",
        {
            f"{prefix}--label {first}": "the label comes first",
            f"{prefix}--label {last}": "the label comes last",
        },
    )


def _label_places(table: Table) -> tuple[bool, bool]:
    """Whether the first column could hold labels, and whether the last could."""
    first, last = table.names[0], table.names[-1]
    if len(table.names) < 2:
        return True, False
    if not table.holds_numbers(first) or (last in table.text and not table.holds_numbers(last)):
        is_padding = table.cell(last, 0).lower() in ("", "nan")
        return not table.holds_numbers(first), table.holds_numbers(first) and not is_padding
    middle = table.names[len(table.names) // 2]
    few = min(MOST_WHOLE_NUMBERS, len(table) // 3)
    counts = {name: table.codes(name).max() + 1 for name in (first, middle, last)}
    is_whole = not (table.column(last) % 1).any() and not np.isnan(table.column(last)).any()
    stands_out = (table.column(middle) % 1).any() or 4 * counts[last] <= counts[middle]
    # The last cell of sequences that are padded with zeros has few values too, but most are rare.
    is_common = is_whole and np.median(np.bincount(table.codes(last))) >= 3
    return counts[first] <= few, bool(2 <= counts[last] <= few and is_common and stands_out)


def _has_bare_lines(files: Files) -> bool:
    """For tables with no labels in them: whether each line is a sequence, as data loggers write."""
    first = files.tables[0]
    steps, stem = _step_names(first)
    if len(steps) < MOST_BARE_CHANNELS or re.fullmatch(CHANNEL_STEMS, stem):
        return False
    if re.fullmatch(STEP_STEMS, stem):
        return True
    samples = [lines for lines in _sampled_lines(files, steps) if len(lines) > 2]
    if not samples:
        return len(steps) > MOST_NAMED_CHANNELS
    # Channels each have a level of their own, and go on from row to row. Steps do neither.
    goes_on = np.median([_likeness(x[1:], x[:-1]) for x in samples]) > ALIKE
    channels = channels_on_lines(samples)
    runs_along = np.median([_likeness(x[:, channels:], x[:, :-channels]) for x in samples]) > ALIKE
    has_levels = np.median([_level_share(x, channels) for x in samples]) > 0.9
    if len(steps) <= MOST_NAMED_CHANNELS:
        if goes_on or not runs_along:
            return False
    elif not goes_on and (runs_along or not has_levels):
        return True
    elif goes_on and not runs_along and has_levels:
        return False
    raise _rows_or_lines(first, len(steps))


def _sampled_lines(files: Files, names: list[str]) -> list[np.ndarray]:
    tables = files.tables[:: len(files.tables) // SAMPLED_TABLES + 1]
    shared = [[name for name in names if table.has(name)] for table in tables]
    blocks = [t.block(found)[:SAMPLED_LINES] for t, found in zip(tables, shared, strict=True)]
    return [np.nan_to_num(block, posinf=0, neginf=0) for block in blocks]


def _likeness(a: np.ndarray, b: np.ndarray) -> float:
    """The mean correlation of each column of `a` with that of `b`."""
    a, b = a - a.mean(axis=0), b - b.mean(axis=0)
    scale = np.sqrt((a**2).sum(axis=0) * (b**2).sum(axis=0))
    return float(np.mean((a * b).sum(axis=0)[scale > 0] / scale[scale > 0])) if scale.any() else 0


def _level_share(lines: np.ndarray, channels: int) -> float:
    """The share of each channel's variance that lies between the columns' means."""
    parts = [lines[:, channel::channels] for channel in range(channels)]
    return float(np.mean([x.mean(axis=0).var() / (x.var() or 1) for x in parts]))


def channels_on_lines(samples: list[np.ndarray]) -> int:
    """How many channels take turns on a line: a value is then most like the one so far back."""

    def roughness(channels: int) -> float:
        return float(np.mean([np.abs(x[:, channels:] - x[:, :-channels]).mean() for x in samples]))

    width, best = min(x.shape[1] for x in samples), 1
    for channels in USUAL_CHANNELS:
        fits = all(x.shape[1] % channels == 0 for x in samples) and width >= FEWEST_STEPS * channels
        if fits and roughness(channels) < 0.5 * roughness(best):
            best = channels
    return best


def guess_channels(files: Files, recipe: Recipe) -> int:
    """Only a logger's lines are looked at. Archives with a label on each line have one channel."""
    if recipe.target:
        return 1
    return channels_on_lines(_sampled_lines(files, _step_names(files.tables[0])[0]))
