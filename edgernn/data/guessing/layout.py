"""Choose the layout: whether a row is a moment or a sequence, and where the labels are."""

from dataclasses import replace

from edgernn.data.files import Files
from edgernn.data.guessing import lines
from edgernn.data.guessing.classes import (
    guess_classes,
    names_repeat,
    paths_give_labels,
    whole_names_option,
)
from edgernn.data.guessing.column_names import LABEL_NAMES, is_named
from edgernn.data.guessing.doubts import in_doubt, option
from edgernn.data.guessing.goal import LearningGoal
from edgernn.data.guessing.groups import given_keys, guess_keys
from edgernn.data.guessing.label_columns import (
    GIVEN,
    bare_label_column,
    guess_label_column,
    label_columns,
    label_ends,
)
from edgernn.data.guessing.survey import Survey
from edgernn.data.names import plain
from edgernn.data.options import DataOptions
from edgernn.data.reading.labels import labels_in_paths
from edgernn.data.tables.table import Table
from edgernn.errors import InputError
from edgernn.formats.options import names_in
from edgernn.formats.recipe import Recipe

USUAL_CAP = 125  # rows; the one that is published for NASA's engines


def guess_layout(files: Files, options: DataOptions, goal: LearningGoal) -> Recipe:
    """The layout, and for labels the column or the classes."""
    if goal.is_normal_running and not options.label:
        return Recipe(layout="lines" if _has_unlabelled_lines(files, options) else "rows")
    if not goal.is_labels:
        return Recipe(layout="rows")
    if options.label or not _labels_are_in_paths(files, options):
        return _with_label_column(files, options)
    has_lines = _has_unlabelled_lines(files, options)
    classes = names_in(options.classes) or guess_classes(files, has_many_in_a_file=has_lines)
    found = set(map(plain, labels_in_paths(files, classes)))
    if unused := [label for label in classes if plain(label) not in found]:
        raise InputError(f"No file in {files.path} gets the label {unused[0]!r}. Mend --classes.")
    return Recipe(layout="lines" if has_lines else "folders", classes=classes)


def _given_layout(options: DataOptions, table: Table) -> str | None:
    """--channels is only for lines. --group is for rows, unless columns are named as steps."""
    if options.layout:
        return options.layout
    if options.channels:
        return "lines"
    return "rows" if options.group and not lines.step_columns(table).are_named_as_steps else None


def _has_unlabelled_lines(files: Files, options: DataOptions) -> bool:
    given = _given_layout(options, files.tables[0])
    return given == "lines" if given else lines.has_unlabelled_lines(files)


def _labels_are_in_paths(files: Files, options: DataOptions) -> bool:
    first = files.tables[0]
    columns = label_columns(first)[0]
    if options.classes:
        classes = set(map(plain, names_in(options.classes)))
        in_columns = {plain(first.cell(name, 0)) for name in columns}
        return files.is_folder and not classes & in_columns
    if not paths_give_labels(files):
        return False
    if len(columns) != 1:
        return True
    is_flat = not files.folders[first]
    if is_flat and (is_named(columns[0], LABEL_NAMES) or not names_repeat(files)):
        return False
    if is_flat or _varies_within_a_folder(files, columns[0]):
        holders = "files" if is_flat else "folders"
        raise in_doubt(
            f"The labels of {files.path} may be its {holders}' names, "
            f"or the column {columns[0]!r}.",
            {
                option("--label", columns[0]): "the column",
                option("--classes", guess_classes(files, has_many_in_a_file=False)): "the names",
            },
        )
    return True


def _varies_within_a_folder(files: Files, column: str) -> bool:
    """For a column that is plainly of labels: it is named so, or has a word in every row."""
    first = files.tables[0]
    is_words = column in first.text and first.codes(column).min() >= 0
    if not is_named(column, LABEL_NAMES) and not is_words:
        return False
    tables = [table for table in files.tables if table.has(column)]
    neighbours = [table for table in tables if table.path.parent == first.path.parent]
    first_cells = {plain(table.cell(column, 0)) for table in neighbours}
    return len(first_cells) > 1 or any(table.codes(column).max() > 0 for table in tables)


def _with_label_column(files: Files, options: DataOptions) -> Recipe:
    first, given = files.tables[0], _given_layout(options, files.tables[0])
    label = first.find(options.label) if options.label else None
    keys = given_keys(first, options.group)
    group = keys[0] if keys else None
    has_candidates = bool(label or label_columns(first)[0])
    if not has_candidates:
        _refuse_unlabelled_files(files)
        if not first.has_header and given != "lines":
            _refuse_unlabelled_groups(first, group if given else _leading_group(first))

    if given == "lines" or (not given and lines.has_labelled_lines(first, label)):
        return lines.labelled_lines(first, label)
    if label:
        reason = GIVEN
    elif has_candidates or first.has_header:
        label, reason = guess_label_column(first, taken=keys)
    else:
        label, reason = bare_label_column(first, "--layout rows")
    return Recipe(layout="rows", target=label, reasons={label: reason})


def _refuse_unlabelled_files(files: Files) -> None:
    first = files.tables[0]
    if len(files.tables) == 1 or (lines.step_columns(first).names and any(label_ends(first))):
        return
    raise in_doubt(
        f"Neither the names in {files.path} nor a column shows the labels. Say what to learn: "
        f"give --label, --forecast or --predict one of the columns, {first.listed()}.",
        {
            whole_names_option(files): "each file has a label of its own",
            "--anomaly": "all is normal running",
        },
    )


def _leading_group(table: Table) -> str | None:
    """The first column, if the second counts the rows of each of its values."""
    if len(table.names) < 3:
        return None
    names = table.names[:2]
    survey = Survey([replace(table, names=names, values=table.values[:2])])
    if not survey.motion(names[1]).is_ordered:
        return None
    return next(iter(guess_keys(survey, taken=names[1:])), None)


def _refuse_unlabelled_groups(table: Table, group: str | None) -> None:
    """With no header, the first column would otherwise be taken for the labels."""
    if group is None or label_ends(table).last:
        return
    given, last = option("--group", group), table.names[-1]
    raise in_doubt(
        f"Column {group} of {table.path} tells {table.codes(group).max() + 1:,} recordings apart, "
        "and no column holds labels. Say what to learn.",
        {
            f"{given} --remaining {USUAL_CAP}": "the rows until each recording ends",
            f"{given} --predict {last}": "that column, or another, from the rest",
            f"{given} --forecast {last}": "the next rows of a column",
            f"{given} --anomaly": "normal running",
        },
    )
