"""Make the recipe for training data."""

from dataclasses import replace

import numpy as np

from edgernn.data.files import Files
from edgernn.data.guessing.arrays import guess_arrays
from edgernn.data.guessing.doubts import in_doubt, option
from edgernn.data.guessing.goal import LearningGoal
from edgernn.data.guessing.groups import refuse_nameless_turns
from edgernn.data.guessing.label_columns import with_anomaly_column
from edgernn.data.guessing.layout import guess_layout
from edgernn.data.guessing.lines import guess_channels, with_other_columns
from edgernn.data.guessing.ranges import FAR_OFF, refuse_lost_changes, thinned, usual_ranges
from edgernn.data.guessing.rate import with_rate
from edgernn.data.guessing.roles import with_roles
from edgernn.data.guessing.seams import with_seams
from edgernn.data.guessing.slips import check_group_names, check_label_column
from edgernn.data.names import plain, without_accents
from edgernn.data.options import FOR_ARRAYS, FOR_TABLES, NO_GROUP, DataOptions
from edgernn.data.reading.labels import numbered
from edgernn.data.reading.lines import label_column, steps_in
from edgernn.data.reading.tracks import tracks_of
from edgernn.data.splits import PART_WORDS
from edgernn.data.tables.table import LARGEST_VALUE, Table
from edgernn.errors import InputError
from edgernn.formats.options import names_in
from edgernn.formats.recipe import Recipe


def guess(files: Files, options: DataOptions, goal: LearningGoal) -> Recipe:
    """Whatever the options leave open is judged by the values, and then by the names.

    Where two readings would give different models, it stops and names the option for each.
    """
    if not files.tables:
        options.refuse(FOR_TABLES, "to arrays")
        recipe = replace(guess_arrays(files, options), rate=options.rate)
        return replace(recipe, split=list(files.split))

    options.refuse(FOR_ARRAYS, "to tables")
    if not options.group:
        _refuse_column_of_parts(files.tables[0], options.label)
    recipe = replace(
        guess_layout(files, options, goal),
        split=list(files.split),
        carry_state=goal.carry_state,
        order=options.order,
        decimal=options.decimal,
        separator=files.tables[0].separator if options.decimal else None,
    )
    if recipe.layout == "lines":
        recipe = _for_lines(recipe, files, options)
    else:
        recipe = _for_rows(recipe, files, options, goal)
    if goal.is_labels and recipe.target:
        _check_labels(recipe, files, names_in(options.classes))
    return recipe


def _for_lines(recipe: Recipe, files: Files, options: DataOptions) -> Recipe:
    options.refuse(["columns", "order", "gaps"], "to a file with one sequence a line")
    recipe = with_other_columns(recipe, files, options.group)
    recipe = replace(recipe, channels=options.channels or guess_channels(files, recipe))
    values = thinned([steps_in(table, recipe)[0] for table in files.tables])
    return replace(recipe, ranges=usual_ranges(values), rate=options.rate)


def _for_rows(recipe: Recipe, files: Files, options: DataOptions, goal: LearningGoal) -> Recipe:
    options.refuse(["channels"], "to a table with one moment in each row")
    if options.layout == "lines":
        raise InputError("With --anomaly, --label does not apply to --layout lines.")
    _refuse_unlike_bare_tables(files)
    recipe, clock = with_roles(recipe, files, options, goal)
    if goal.is_normal_running:
        recipe = with_anomaly_column(recipe, files.tables[0])
    for name in recipe.key_columns:
        check_group_names(files.tables, name)
    tracks = [track for table in files.tables for track in tracks_of(table, recipe)]
    if not options.group:
        refuse_nameless_turns(tracks, recipe)
    recipe = with_rate(recipe, clock, tracks, options.rate)

    names = [*recipe.columns, *(() if recipe.remaining else recipe.outputs)]
    values = thinned([table.block(names) for table in files.tables])
    if not (np.abs(values) < LARGEST_VALUE).all():
        for table in files.tables:
            table.numbers(names)  # names the cell
    refuse_lost_changes(values, (f"The column {name!r}" for name in names), files.path)
    _refuse_files_in_other_units(recipe, files)
    ranges, inputs = usual_ranges(values), len(recipe.columns)
    recipe = replace(recipe, ranges=ranges[:inputs], output_ranges=ranges[inputs:])
    return with_seams(recipe, files.tables) if may_have_seams(recipe, files) else recipe


def may_have_seams(recipe: Recipe, files: Files) -> bool:
    """Only a file that stands for a whole label is likely to hold several recordings."""
    is_flat = files.tables[0].path.parent in (files.path, files.path.parent)
    return recipe.layout == "folders" and is_flat and not recipe.carry_state and not recipe.group


def _refuse_files_in_other_units(recipe: Recipe, files: Files) -> None:
    """As mg beside g. A steady level, such as gravity, shows that it is not just a quiet file."""
    if len(files.tables) < 2 or len(recipe.columns) < 2:
        return
    sizes = np.array([np.abs(t.block(recipe.columns)).mean(axis=0) for t in files.tables])
    is_level = sizes > 3 * np.array([t.block(recipe.columns).std(axis=0) for t in files.tables])
    small, large = np.argsort(sizes.sum(axis=1))[[0, -1]]
    is_far_larger = (sizes[large] > FAR_OFF * sizes[small]) & (sizes[small] > 0)
    if is_far_larger.all() and (both := is_level[small] & is_level[large]).any():
        place = both.argmax()
        raise InputError(
            f"{files.tables[large].path} seems to be in other units than "
            f"{files.tables[small].path}: {recipe.columns[place]!r} is about "
            f"{sizes[large, place]:.4g} there, against {sizes[small, place]:.4g}, and the other "
            "inputs are as much larger. Convert the files to one unit."
        )


def _refuse_column_of_parts(table: Table, label: str | None) -> None:
    """Rows that are marked `test` must not train unnoticed."""
    for name in table.text:
        is_the_label = label and table.find(label) == name
        if is_the_label or table.times(name) or not 1 <= table.codes(name).max() < len(PART_WORDS):
            continue
        words = {without_accents(plain(cell)) for cell in table.text[name].dropna().unique()}
        parts = [part for part, known in PART_WORDS.items() if words & known]
        if len(parts) == len(words):
            raise in_doubt(
                f"The column {name!r} of {table.path} marks rows for {' and '.join(parts)}. To "
                "keep those parts, save each as a file, such as train.csv and test.csv, in one "
                "folder.",
                {option("--group", NO_GROUP): "all rows are to learn from"},
            )


def _refuse_unlike_bare_tables(files: Files) -> None:
    bare = [table for table in files.tables if not table.has_header]
    for table in bare:
        if len(table.names) != len(bare[0].names):
            raise InputError(
                f"{table.path} has {len(table.names)} columns, where the files before it have "
                f"{len(bare[0].names)}, and no header to say which they are. Give them headers."
            )


def _check_labels(recipe: Recipe, files: Files, classes: list[str]) -> None:
    assert recipe.target
    is_lines = recipe.layout == "lines"
    columns = [
        (label_column(t, recipe) if is_lines else None) or recipe.target for t in files.tables
    ]
    if not classes:
        check_label_column(files.tables, columns, are_moments=not is_lines)
        return
    for table, column in zip(files.tables, columns, strict=True):
        numbered(table.words(column)[0], classes, f"With these --classes, {table.path}")
