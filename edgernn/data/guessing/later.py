"""The recipe for files that a trained model is given: the saved one, fitted to them and checked.

The inputs, their ranges and the rate are the model's. How a file tells the time is its own.
"""

from dataclasses import replace

from edgernn.data.files import Files
from edgernn.data.guessing.clocks import Kind, choose_clock, timekeepers
from edgernn.data.guessing.column_names import names_people, names_trials
from edgernn.data.guessing.guess import may_have_seams
from edgernn.data.guessing.rate import held_to_rate
from edgernn.data.guessing.roles import with_clock, with_group
from edgernn.data.guessing.seams import with_seams
from edgernn.data.guessing.survey import Survey
from edgernn.data.options import NO_GROUP
from edgernn.data.reading.tracks import tracks_of
from edgernn.data.tables.table import Table
from edgernn.errors import InputError
from edgernn.formats.recipe import Recipe


def fitted(saved: Recipe, files: Files) -> tuple[Files, Recipe]:
    """The files with their columns named as in training, and the recipe to read them by."""
    if not files.tables or saved.layout == "lines":
        return files, saved
    files = replace(files, tables=[_named_as_in_training(table, saved) for table in files.tables])
    survey = Survey(files.tables)
    first = survey.first
    inputs = list(map(first.find, saved.columns))
    answers = [first.find(name) for name in saved.answer_columns if first.has(name)]

    recipe = replace(saved, recording_rows=None, reasons=dict.fromkeys(answers, ""))
    if saved.group and first.has(saved.group):
        recipe = replace(recipe, group=first.find(saved.group))
    else:  # a column that training met keeps its role
        met = [first.find(name) for name in saved.reasons if first.has(name)]
        given = None if saved.reasons else _group_in_version_1(first)
        recipe = with_group(replace(recipe, group=None), survey, given, [*inputs, *met])

    keepers = [
        keeper
        for keeper in timekeepers(survey, recipe.group, [*answers, *recipe.trials])
        if keeper.name not in inputs or (keeper.is_named and keeper.kind <= Kind.CALENDAR)
    ]
    was_the_clock = [first.find(name) for name in saved.clock if first.has(name)]
    keepers = [k.as_no_input() if k.name in was_the_clock else k for k in keepers]
    clock = choose_clock(survey, keepers, is_order_given=saved.order is not None)
    recipe = with_clock(recipe, clock)
    if clock and clock.is_decisive:  # --order spoke of other files
        recipe = replace(recipe, order=None)
    if saved.carry_state or saved.runs_whole_recordings:
        # The model runs on through a gap, as it would on the device.
        recipe = replace(recipe, cuts=[cut for cut in recipe.cuts if cut != "gaps"])
    tracks = [track for table in files.tables for track in tracks_of(table, recipe)]
    return files, held_to_rate(saved, recipe, clock, tracks)


def with_own_seams(recipe: Recipe, files: Files) -> Recipe:
    """For scoring: files of recordings end to end are cut apart, and the model keeps its window."""
    if not files.tables or not may_have_seams(recipe, files):
        return recipe
    return replace(with_seams(recipe, files.tables), window=recipe.window)


def _group_in_version_1(table: Table) -> str:
    """Such a recipe does not name its group. People and trials were known by their names."""
    named = (name for name in table.names if names_people(name) or names_trials(name))
    return next(named, NO_GROUP)


def _named_as_in_training(table: Table, saved: Recipe) -> Table:
    """With no header, only their number shows that the columns are the same ones."""
    trained = list(saved.reasons)
    if table.has_header or not trained or not all(map(str.isdigit, trained)):
        return table
    if len(table.names) == len(trained):
        return table
    unanswered = [n for n in trained if n not in saved.answer_columns or n in saved.columns]
    if len(table.names) != len(unanswered):
        raise InputError(
            f"{table.path} has {len(table.names)} columns, but the training data had "
            f"{len(trained)}, and neither has a header to say which is which. Give it the same "
            "columns."
        )
    renamed = dict(zip(table.names, unanswered, strict=True))
    return Table(
        table.path,
        unanswered,
        table.values,
        {renamed[name]: cells for name, cells in table.text.items()},
        table.lines,
        lambda names: table.as_written([table.names[unanswered.index(name)] for name in names]),
        has_header=False,
        left_out=table.left_out,
    )
