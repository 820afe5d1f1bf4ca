"""The recipe for files that a trained model is given: the saved one, fitted to them and checked.

The inputs, their ranges and the rate are the model's. How a file tells the time is its own.
"""

import re
from dataclasses import replace

from edgernn.data.files import Files
from edgernn.data.guessing.clocks import Kind, choose_clock, timekeepers
from edgernn.data.guessing.guess import may_have_seams
from edgernn.data.guessing.lines import has_line_numbers
from edgernn.data.guessing.rate import held_to_rate
from edgernn.data.guessing.roles import ONE_WORD, with_clock, with_group
from edgernn.data.guessing.seams import with_seams
from edgernn.data.guessing.survey import Survey
from edgernn.data.names import plain
from edgernn.data.reading.tracks import tracks_of
from edgernn.data.tables.table import Table
from edgernn.errors import InputError
from edgernn.formats.recipe import Recipe

# A recipe of version 1 ends a recording where the first column of such a name changes.
VERSION_1_TRIALS = re.compile(
    r"(subject|user|person|participant|recording|session|trial)([ _-]?id)?"
)


def fitted(saved: Recipe, files: Files) -> tuple[Files, Recipe]:
    """The files with their columns named as in training, and the recipe to read them by."""
    if not files.tables or (saved.layout == "lines" and saved.is_version_1):
        return files, saved
    if saved.layout == "lines":
        return files, replace(saved, has_line_numbers=has_line_numbers(files, saved))
    files = replace(files, tables=[_named_as_in_training(table, saved) for table in files.tables])
    survey = Survey(files.tables)
    first = survey.first
    inputs = list(map(first.find, saved.columns))
    answers = [first.find(name) for name in saved.answer_columns if first.has(name)]

    recipe = replace(saved, recording_rows=None, reasons=dict.fromkeys(answers, ""))
    met = {first.find(name): why for name, why in saved.reasons.items() if first.has(name)}
    if keys := [first.find(name) for name in saved.key_columns if first.has(name)]:
        recipe = replace(recipe, group=keys[0], series=keys[1:])
    elif not saved.is_version_1:  # a column keeps its role, unless training saw one word in it
        settled = [name for name, why in met.items() if why != ONE_WORD]
        recipe = with_group(replace(recipe, group=None, series=[]), survey, None, settled)

    others = [*answers, *recipe.key_columns, *recipe.trials]
    keepers = [
        keeper
        for keeper in timekeepers(survey.within(recipe.key_columns), others)
        if keeper.name not in inputs or (keeper.is_named and keeper.kind <= Kind.CALENDAR)
    ]
    was_the_clock = [first.find(name) for name in saved.clock if first.has(name)]
    keepers = [k.as_no_input() if k.name in was_the_clock else k for k in keepers]
    clock = choose_clock(survey, keepers, is_order_given=saved.order is not None)
    if clock and clock.is_decisive:  # --order spoke of other files, or overruled this column
        name = clock.columns[0]
        was_overruled = saved.is_version_1 or (name in met and name not in was_the_clock)
        if clock.kind == Kind.DATE or not was_overruled:
            recipe = replace(recipe, order=None)
    # A model that carries its state runs on through a gap, as it would on the device.
    runs_on = saved.carry_state or saved.runs_whole_recordings
    ignored_gaps = "restarts" in saved.cuts and "gaps" not in saved.cuts
    recipe, clock = with_clock(recipe, clock, files, cuts_at_gaps=not runs_on and not ignored_gaps)
    if saved.is_version_1:  # its clock only turned a table round
        recipe = replace(recipe, cuts=[])
    tracks = [track for table in files.tables for track in tracks_of(table, recipe)]
    return files, held_to_rate(saved, recipe, clock, tracks)


def for_answers(saved: Recipe, recipe: Recipe, files: Files) -> Recipe:
    """For scoring: recordings that lie end to end are cut apart, and the model keeps its window."""
    if files.tables and may_have_seams(recipe, files):
        return replace(with_seams(recipe, files.tables), window=recipe.window)
    if files.tables and saved.is_version_1 and saved.layout == "rows":
        named = [n for n in files.tables[0].names if VERSION_1_TRIALS.fullmatch(plain(n))]
        return replace(recipe, trials=named[:1])
    return recipe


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
