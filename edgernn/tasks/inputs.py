"""A user's data as a model's inputs, read in the way that the model's training data was."""

import os
from pathlib import Path

from edgernn.data.arrays import ArrayData
from edgernn.data.splits import Part
from edgernn.formats.export_folder import Export
from edgernn.formats.notes import Notes
from edgernn.tasks.choice import task_of
from edgernn.tasks.front_ends.inputs import is_audio, some_inputs


def unlabelled_inputs(
    data: ArrayData, notes: Notes, input_width: int, part: Part = "test", most: int = 0
) -> ArrayData:
    """Arrays pass through. Audio or tables give `most` sequences, evenly spaced, or all."""
    if not isinstance(data, str | os.PathLike):
        return data
    return task_of(notes).for_width(input_width).inputs(Path(data), notes, part, most)


def inputs_to_look_at(export: Export, data: ArrayData, most: int) -> ArrayData:
    """The same, or the start of a few recordings through the export's own front end."""
    if export.model.audio and is_audio(data):
        return some_inputs(export.model, Path(str(data)), most)
    return unlabelled_inputs(data, export.notes, export.input_width, most=most)
