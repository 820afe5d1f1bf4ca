"""What each column is for, in tables whose rows are moments."""

from dataclasses import replace

import numpy as np

from edgernn.data.files import Files
from edgernn.data.guessing.clocks import (
    Clock,
    Kind,
    Timekeeper,
    choose_clock,
    is_overruled,
    timekeepers,
)
from edgernn.data.guessing.column_names import (
    LABEL_NAMES,
    Hint,
    hint_of,
    is_named,
    names_recordings,
)
from edgernn.data.guessing.doubts import in_doubt, option
from edgernn.data.guessing.goal import LearningGoal
from edgernn.data.guessing.groups import given_keys, guess_keys, trial_columns
from edgernn.data.guessing.label_columns import anomaly_columns
from edgernn.data.guessing.slips import MOST_WHOLE_NUMBERS
from edgernn.data.guessing.survey import Survey, SurveyedColumn
from edgernn.data.options import DataOptions
from edgernn.data.reading.labels import labels_in_paths
from edgernn.data.tables.table import Table
from edgernn.errors import InputError
from edgernn.formats.options import names_in
from edgernn.formats.recipe import REMAINING, Cut, Recipe

NAMED_NUMBER = r".*[:=>]\s*[-+]?[\d.]+\D*"  # as "ax:0.12"
NUMBER_WITH_UNIT = r"[-+]?\d+([.,]\d+\s*|\s+)[^\d\s.,:/-]\S{0,5}"  # as "21.5 C"
MOST_WORDS = 16  # in a column of names with numbers in them; more are measurements
MEASUREMENT, CHOSEN, ONE_WORD = "a measurement", "as --columns says", "the same in every row"


def with_roles(
    recipe: Recipe, files: Files, options: DataOptions, goal: LearningGoal
) -> tuple[Recipe, Clock | None]:
    survey = Survey(files.tables)
    recipe = _with_answers(recipe, survey.first, options, goal)
    chosen = [survey.first.find(name) for name in names_in(options.columns)]
    _refuse_answers_as_inputs(recipe, chosen)
    label = recipe.target if goal.is_labels else None
    recipe = with_group(recipe, survey, options.group, chosen, label)

    keepers = timekeepers(survey.within(recipe.key_columns), recipe.reasons)
    # A column that the user calls an input counts for the order only if it is plainly a time.
    trusted = [k for k in keepers if k.name not in chosen or (k.is_named and k.kind <= Kind.TIME)]
    if chosen:
        trusted = [keeper.as_no_input() for keeper in trusted]

    unused = _unused_columns(recipe, survey, files, keepers, goal)
    inputs = chosen or _measurements(recipe, survey, unused, keepers)
    trusted = [k for k in trusted if k.name not in inputs or k.is_named or goal.remaining]
    trusted = [keeper for keeper in trusted if not is_overruled(keeper, options.order)]
    clock = choose_clock(survey, trusted, is_order_given=options.order is not None)
    if not chosen:
        _refuse_columns_that_the_first_lacks(files.tables, inputs)

    reasons = {}
    for name in survey.columns:
        if name in recipe.reasons:
            reasons[name] = recipe.reasons[name]
        elif name in inputs:
            reasons[name] = CHOSEN if chosen else _why_an_input(name, keepers)
        else:
            reasons[name] = unused.get(name, "not in --columns")
    recipe = replace(recipe, columns=inputs, reasons=reasons)
    return with_clock(recipe, clock, files, cuts_at_gaps=options.gaps != "ignore")


def with_clock(
    recipe: Recipe, clock: Clock | None, files: Files, cuts_at_gaps: bool
) -> tuple[Recipe, Clock | None]:
    """`clock` is the first file's. Files that lack it may have one under another name."""
    others: list[str] = []
    for table in files.tables[1:]:
        if (clock and all(map(table.has, clock.columns))) or any(map(table.has, others)):
            continue
        unmet = {name for name in table.names if not files.tables[0].has(name)}
        if not unmet:
            continue
        survey = Survey([table])
        keys = [table.find(name) for name in recipe.key_columns if table.has(name)]
        keepers = timekeepers(survey.within(keys), set(table.names) - unmet)
        times = [k for k in keepers if k.kind <= Kind.TIME and not is_overruled(k, recipe.order)]
        other = choose_clock(survey, times, is_order_given=recipe.order is not None)
        if other and clock and clock.kind <= Kind.TIME:
            others.append(other.columns[0])
            clock = (
                clock if other.unit == clock.unit else replace(clock, unit=None, is_numbers=True)
            )
        elif other:
            clock = other

    cuts: list[Cut] = []
    # An hour or a month comes round again, so it gives a direction but cuts nothing.
    if clock and clock.kind != Kind.CALENDAR:
        is_cut = cuts_at_gaps and not recipe.remaining  # a pause is no failure
        cuts = ["restarts", "gaps"] if is_cut else ["restarts"]
    columns = clock.columns if clock else []
    return replace(recipe, clock=columns, other_clocks=others, cuts=cuts), clock


def with_group(
    recipe: Recipe, survey: Survey, given: str | None, others: list[str], label: str | None = None
) -> Recipe:
    """`given` is --group, and `others` are columns that are known to be no group."""
    taken = [*recipe.reasons, *others]
    if given:
        keys = dict.fromkeys(given_keys(survey.first, given), "as --group says")
    else:
        keys = guess_keys(survey, taken, label)
    if not keys:
        return recipe
    if answers := [name for name in keys if name in recipe.answer_columns]:
        raise InputError(f"{answers[0]!r} is to be learnt, so it cannot be the --group.")
    group, *series = keys
    trials = trial_columns(survey, [*taken, *keys])
    reasons = recipe.reasons | keys | dict.fromkeys(trials, "names the recording")
    return replace(recipe, group=group, series=series, trials=trials, reasons=reasons)


def _refuse_columns_that_the_first_lacks(tables: list[Table], inputs: list[str]) -> None:
    """The first file gives the inputs, so a sensor that only it lacks would be lost for all."""
    first = tables[0]
    filled = {name for name in first.names if name in first.text or first.holds_numbers(name)}
    holders: dict[str, list[Table]] = {}
    for table in tables[1:]:
        for name in table.names:
            if not (first.has(name) and first.find(name) in filled) and table.holds_numbers(name):
                holders.setdefault(name, []).append(table)
    for name, (table, *others) in holders.items():
        if 2 * (1 + len(others)) <= len(tables) or is_named(name, LABEL_NAMES):
            continue
        times = [keeper.name for keeper in timekeepers(Survey([table]), ())]
        if name not in (*times, *anomaly_columns(table)) and not names_recordings(name):
            raise in_doubt(
                f"Most files have readings of {name!r}, but {first.path} has none. Mend or "
                "remove that file, or leave the column out.",
                {option("--columns", inputs): "it is left out"},
            )


def _with_answers(recipe: Recipe, table: Table, options: DataOptions, goal: LearningGoal) -> Recipe:
    if goal.forecast:
        target = table.find(goal.forecast)
        reasons = {target: "as --forecast says"}
        return replace(recipe, target=target, horizon=goal.horizon, reasons=reasons)
    if goal.estimates:
        outputs = list(map(table.find, goal.estimates))
        return replace(recipe, outputs=outputs, reasons=dict.fromkeys(outputs, "as --predict says"))
    if goal.remaining:
        return replace(recipe, outputs=[REMAINING], remaining=goal.remaining)
    if goal.is_normal_running and options.label:
        target = table.find(options.label)
        return replace(recipe, target=target, reasons={target: "as --label says"})
    return recipe


def _refuse_answers_as_inputs(recipe: Recipe, chosen: list[str]) -> None:
    for name in recipe.answer_columns:
        if name in chosen and not recipe.horizon:
            role = "to be estimated" if recipe.outputs else "the label"
            raise InputError(f"{name!r} is {role}, so it cannot be among --columns.")


def _unused_columns(
    recipe: Recipe, survey: Survey, files: Files, keepers: list[Timekeeper], goal: LearningGoal
) -> dict[str, str]:
    """The columns that are no inputs unless the user asks for them, each with the reason."""
    unused = {}
    labels = _label_of_each_row(recipe, survey, files)
    for name, column in survey.columns.items():
        if is_named(name, LABEL_NAMES) and column.codes.max() < MOST_WHOLE_NUMBERS:
            unused[name] = "named as a label"
        elif column.is_text:
            unused[name] = "text" if column.codes.any() else ONE_WORD
        elif not column.is_numbers:
            unused[name] = "mostly empty"
        elif labels is not None and _repeats_labels(column, labels):
            unused[name] = "repeats the label"
    if goal.is_normal_running:
        unused |= dict.fromkeys(anomaly_columns(survey.first), "marks the anomalies")
    for keeper in keepers:
        is_age = goal.remaining and keeper.kind == Kind.COUNTER and not keeper.motion.falls
        if keeper.kind != Kind.CALENDAR and not is_age:
            unused[keeper.name] = keeper.reason
    return unused


def _label_of_each_row(recipe: Recipe, survey: Survey, files: Files) -> np.ndarray | None:
    if recipe.layout == "folders":
        labels = np.unique(labels_in_paths(files, recipe.classes), return_inverse=True)[1]
        return labels[survey.places][survey.recording_of]
    if recipe.target and not recipe.horizon:
        return survey.columns[recipe.target].codes + 1
    return None


def _repeats_labels(column: SurveyedColumn, labels: np.ndarray) -> bool:
    """Whether the label settles its value, as it does for `activity_id` and `is_walking`."""
    if not column.is_whole:
        return False
    codes = column.codes + 1
    count = len(np.unique(labels))
    if not 2 <= codes.max() <= count:
        return False
    return len(np.unique(labels * (count + 1) + codes)) == count


def _measurements(
    recipe: Recipe, survey: Survey, unused: dict[str, str], keepers: list[Timekeeper]
) -> list[str]:
    free = [name for name in survey.columns if name not in recipe.reasons]
    for name in free:
        if survey.columns[name].is_text:
            _refuse_numbers_in_text(survey.first, name)
    forecast = recipe.target if recipe.horizon else None
    inputs = [n for n in survey.columns if n == forecast or (n in free and n not in unused)]
    for keeper in keepers:
        if keeper.kind == Kind.IN_DOUBT and inputs:
            with_it = [name for name in survey.columns if name in (*inputs, keeper.name)]
            raise in_doubt(
                f"The column {keeper.name!r} of {survey.first.path} {keeper.reason}, so it may be "
                "a clock or a measurement.",
                {
                    option("--columns", inputs): "it is a clock",
                    option("--columns", with_it): "it is an input",
                },
            )
    # Where nothing else is left, what only looked like a clock or a label is the measurement.
    named = {keeper.name for keeper in keepers if keeper.is_named}
    inputs = inputs or [
        name
        for name in free
        if survey.columns[name].is_numbers and name not in named and not is_named(name, LABEL_NAMES)
    ]
    if not inputs:
        raise InputError(
            f"{survey.first.path} has no column of numbers to learn from. Give --columns."
        )
    return inputs


def _why_an_input(name: str, keepers: list[Timekeeper]) -> str:
    kinds = [keeper.kind for keeper in keepers if keeper.name == name]
    if Kind.CALENDAR in kinds:
        return "part of a date"
    return "the age, in rows" if Kind.COUNTER in kinds else MEASUREMENT


def _refuse_numbers_in_text(table: Table, name: str) -> None:
    """Such a column would be left out as text, although it is a sensor's."""
    cells = table.text[name].dropna().iloc[:1000].str.strip()
    has_name, has_unit = (
        cells.str.fullmatch(pattern).mean() > 0.9 for pattern in (NAMED_NUMBER, NUMBER_WITH_UNIT)
    )
    is_first = name == table.names[0]
    if is_first and not table.has_header:  # a sketch may print a word before its first reading
        has_name |= cells.str.fullmatch(r"\D+ [-+]?[\d.]+").mean() > 0.9
    most = 1 if has_name and is_first else MOST_WORDS
    is_time = hint_of(name) not in (Hint.NOTHING, Hint.COUNTDOWN)
    if (has_name or has_unit) and cells.nunique() > most and not is_time:
        row = int(table.text[name].notna().to_numpy().argmax())
        raise InputError(
            f"{table.path}, row {table.lines[row]}, column {name!r} holds {cells.iloc[0]!r}: a "
            "number mixed with text. Write plain numbers there, or leave the column out with "
            "--columns."
        )
