"""The way from a path to recordings, for training and for a trained model.

Training data is opened, guessed at and read. Later data is held to the saved recipe instead.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from edgernn.data.files import Files, open_files, open_training_files
from edgernn.data.foreign_files import refuse_foreign
from edgernn.data.guessing.account import tell_later_files, tell_recipe
from edgernn.data.guessing.arrays import are_labels
from edgernn.data.guessing.goal import LearningGoal
from edgernn.data.guessing.guess import guess
from edgernn.data.guessing.label_columns import with_anomaly_column
from edgernn.data.guessing.later import fitted, for_answers
from edgernn.data.guessing.ranges import has_lost_its_decimals, hold_to_ranges, thinned
from edgernn.data.options import DataOptions
from edgernn.data.reading.read import read, read_inputs, read_with_anomalies
from edgernn.data.reading.recordings import Recordings
from edgernn.data.splits import ARRAY_SUFFIXES, Part, part_of
from edgernn.data.tables.parsing import GivenDecimal, read_table
from edgernn.errors import InputError
from edgernn.formats.notes import Notes
from edgernn.formats.recipe import Recipe
from edgernn.messages import note


@dataclass(frozen=True)
class TrainingData:
    recipe: Recipe
    recordings: Recordings
    validation: Recordings | None  # where the data has such a part

    @property
    def everything(self) -> Recordings:
        return self.recordings + self.validation if self.validation else self.recordings


def read_training_data(path: Path, options: DataOptions, goal: LearningGoal) -> TrainingData:
    decimal = GivenDecimal(options.decimal) if options.decimal else None
    files, validation_files = open_training_files(path, decimal)
    recipe = guess(files, options, goal)
    if goal.is_normal_running:
        recordings = read_with_anomalies(files, recipe)
    else:
        has_labels = are_labels(files, options)[0] if files.arrays else goal.is_labels
        recordings = read(files, recipe, None if has_labels else [])
    tell_recipe(files, recipe, recordings)
    if validation_files is None:
        return TrainingData(recipe, recordings, None)
    notes = Notes(table=recipe, labels=recordings.sequences.labels)
    if goal.is_normal_running:
        return TrainingData(recipe, recordings, _read_later(validation_files, notes, _with_marks))
    return TrainingData(recipe, recordings, _with_answers(validation_files, notes))


def read_later_data(path: Path, notes: Notes) -> Recordings:
    """The test part, with its answers."""
    return _with_answers(_open_later(path, "test", notes), notes)


def read_later_inputs(path: Path, part: Part, notes: Notes) -> Recordings:
    """From data that need not have answers."""
    return _read_later(_open_later(path, part, notes), notes, read_inputs)


def _open_later(path: Path, part: Part, notes: Notes) -> Files:
    recipe = notes.table
    assert recipe
    place = part_of(path, part)
    if recipe.layout == "arrays" and place.suffix.lower() not in ARRAY_SUFFIXES:
        refuse_foreign(place, "arrays")
        raise InputError(
            f"The model was not trained on tables, so it needs a .npz file, not {place}."
        )
    decimal = GivenDecimal(recipe.decimal, recipe.separator) if recipe.decimal else None
    may_lack_values = notes.sensors is not None
    # A logger that writes a time or a machine's name still does so when its sensors fail.
    keeps_empty_rows = (
        may_lack_values and recipe.layout == "rows" and not (recipe.clock or recipe.group)
    )
    files = replace(
        open_files(path, part, decimal, keeps_empty_rows), may_lack_values=may_lack_values
    )
    if decimal:
        other = GivenDecimal("." if decimal.mark == "," else ",")
        tables = [
            read_table(table.path, other, keeps_empty_rows)
            if has_lost_its_decimals(table, recipe)
            else table
            for table in files.tables
        ]
        files = replace(files, tables=tables)
    if part == "test" and files.split and "test" not in files.split:
        note(f"{path} has no test part, so this is its validation part, which chose the model.")
    return files


def _with_answers(files: Files, notes: Notes) -> Recordings:
    def with_targets(files: Files, recipe: Recipe) -> Recordings:
        assert notes.table
        return read(files, for_answers(notes.table, recipe, files), notes.labels)

    return _read_later(files, notes, _with_marks if notes.normal else with_targets)


def _with_marks(files: Files, recipe: Recipe) -> Recordings:
    """Normal running seldom has the column that marks anomalies, so later files may bring it."""
    if recipe.layout != "lines":
        recipe = with_anomaly_column(recipe, files.tables[0])
    return read_with_anomalies(files, recipe)


def _read_later(
    files: Files, notes: Notes, reader: Callable[[Files, Recipe], Recordings]
) -> Recordings:
    assert notes.table
    files, recipe = fitted(notes.table, files)
    recordings = reader(files, recipe)
    tell_later_files(files, recipe)
    sequences = replace(recordings.sequences, padding=recipe.padding, tokens=recipe.tokens)
    values = sequences.values
    if files.arrays:
        values = values[sequences.real_rows()]
    if files.may_lack_values:
        values = values[~np.isnan(values).any(axis=1)]
    if values.shape[1] == len(recipe.ranges) and len(values):
        has_every_label = sequences.labels and len(np.unique(sequences.targets)) == len(
            notes.labels
        )
        hold_to_ranges(
            thinned([values]),
            recipe.ranges,
            recipe.input_names,
            files.path,
            is_like_training=bool(has_every_label),
            may_be_faulty=notes.normal is not None,
        )
    if recipe.output_ranges and sequences.rule == "every":
        hold_to_ranges(
            thinned([sequences.targets]),
            recipe.output_ranges,
            recipe.outputs,
            files.path,
            is_like_training=False,
            may_be_faulty=False,
        )
    return replace(recordings, sequences=sequences)
