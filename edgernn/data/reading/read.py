"""Read files by a recipe."""

from dataclasses import replace

import numpy as np

from edgernn.data.files import Files
from edgernn.data.reading.arrays import read_array_inputs, read_arrays_with_answers
from edgernn.data.reading.lines import line_groups, line_labels, read_line_inputs
from edgernn.data.reading.recordings import Recordings
from edgernn.data.reading.rows import RowReader
from edgernn.formats.recipe import Recipe


def read(files: Files, recipe: Recipe, labels: list[str] | None = None) -> Recordings:
    """The recordings with their answers.

    `labels` are a model's, and [] if it gives values. None takes the labels from the data.
    """
    if not files.tables:
        return read_arrays_with_answers(files, recipe, labels)
    if recipe.layout != "lines":
        return RowReader(files, recipe).with_answers(labels)
    recordings = read_line_inputs(files, recipe)
    labels, targets = line_labels(files, recipe, labels)
    is_by_file = recipe.has_labels_in_paths and not recipe.group
    groups = line_groups(files, targets) if is_by_file else recordings.groups
    sequences = replace(recordings.sequences, targets=targets, labels=labels)
    return replace(recordings, sequences=sequences, groups=groups)


def read_inputs(files: Files, recipe: Recipe) -> Recordings:
    """The recordings alone, from files that need not have answers."""
    if not files.tables:
        return read_array_inputs(files, recipe)
    if recipe.layout == "lines":
        return read_line_inputs(files, recipe)
    return RowReader(files, recipe).without_answers()


def read_with_anomalies(files: Files, recipe: Recipe) -> Recordings:
    """A row's answer is 1 in an anomaly, 0 where it is normal, and NaN if no column says."""
    if recipe.layout != "lines":
        return RowReader(files, recipe).with_anomalies()
    recordings = read_line_inputs(files, recipe)
    unmarked = np.full(len(recordings.sequences.values), np.nan)
    sequences = replace(recordings.sequences, targets=unmarked, rule="every")
    return replace(recordings, sequences=sequences)
