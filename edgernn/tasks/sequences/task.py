"""How a model that was trained on tables or arrays takes more of the same."""

from pathlib import Path

from edgernn.data.answers import Examination
from edgernn.data.arrays import ArrayData
from edgernn.data.splits import ARRAY_SUFFIXES, Part, part_of
from edgernn.data.tables.sequences import LazyWindows
from edgernn.formats.notes import Notes
from edgernn.tasks.task import Task


class SequenceTask(Task):
    """An imported model counts as one too, but has no recipe, and so takes only arrays."""

    def inputs(self, path: Path, notes: Notes, part: Part, most: int) -> ArrayData:
        if notes.table is None:
            return path
        place = part_of(path, part)
        if place.suffix.lower() in ARRAY_SUFFIXES and not _has_sequences(place, part):
            return place
        from edgernn.data.data_sets import read_later_inputs
        from edgernn.data.reading.windows import model_inputs

        sequences = model_inputs(read_later_inputs(path, part, notes).sequences, notes.table, place)
        return LazyWindows(sequences.thinned(most or len(sequences)))

    def examination(self, path: Path, notes: Notes) -> Examination | None:
        place = part_of(path, "test")
        if notes.table is None or place.suffix.lower() == ".npy":
            return None
        from edgernn.data.data_sets import read_later_data
        from edgernn.data.reading.windows import model_inputs

        return model_inputs(read_later_data(path, notes).sequences, notes.table, place)


def _has_sequences(path: Path, part: Part) -> bool:
    """Whether the arrays are laid out as for training, and are not the model's own inputs."""
    from edgernn.data.files import open_files

    return path.suffix.lower() == ".npz" and "x" in open_files(path, part).arrays
