"""How a model that was trained on tables or arrays takes more of the same."""

from pathlib import Path

from edgernn.data.answers import Examination
from edgernn.data.arrays import ArrayData
from edgernn.data.splits import Part, part_of
from edgernn.formats.notes import Notes
from edgernn.tasks.task import Task


class SequenceTask(Task):
    """An imported model counts as one too, but has no recipe, and so takes only arrays."""

    def inputs(self, path: Path, notes: Notes, part: Part, most: int) -> ArrayData:
        if notes.table is None:
            return path
        path = part_of(path, part)
        if path.suffix.lower() == ".npy":
            return path
        from edgernn.data.tables.reading import read_inputs

        return read_inputs(path, part, notes.table, notes.labels, most)

    def examination(self, path: Path, notes: Notes) -> Examination | None:
        if notes.table is None or path.suffix.lower() == ".npy":
            return None
        from edgernn.data.tables.reading import read_for_scoring

        return read_for_scoring(path, notes.table, notes.labels)
