"""The task of --denoise, and of any imported model whose result goes back to samples."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from edgernn.data.answers import Examination
from edgernn.data.arrays import ArrayData
from edgernn.data.audio.pairs import LAYOUT
from edgernn.data.splits import Part
from edgernn.errors import InputError
from edgernn.formats.notes import Notes
from edgernn.formats.scores import Scores
from edgernn.reports.section import Section
from edgernn.tasks.denoise.material import read_material
from edgernn.tasks.denoise.section import SCORES
from edgernn.tasks.denoise.settings import DenoiseSettings
from edgernn.tasks.task import BothAnswers, Evaluation, Task
from edgernn.training.trained import Trainer

NEEDS_PAIRS = f"A denoiser is scored on audio. {LAYOUT}"


class Denoise(Task):
    """Audio goes through the export's own front end, so only arrays of features come here."""

    settings = DenoiseSettings

    def is_asked_for(self, data: Path, given: Mapping[str, Any]) -> bool:
        return "denoise" in given

    def trainer(self, data: Path | None, settings: DenoiseSettings) -> Trainer[DenoiseSettings]:
        material = read_material(data, Path(settings.background) if settings.background else None)
        from edgernn.tasks.denoise.trainer import DenoiseTrainer

        return DenoiseTrainer(*material)

    def suits(self, notes: Notes) -> bool:
        return bool(notes.audio and notes.audio.gives)

    def inputs(self, path: Path, notes: Notes, part: Part, most: int) -> ArrayData:
        return path

    def examination(self, path: Path, notes: Notes) -> Examination | None:
        raise InputError(NEEDS_PAIRS)

    def evaluation(self, answers: BothAnswers) -> Evaluation:
        raise InputError(NEEDS_PAIRS)

    def section(self, scores: Scores) -> Section:
        return SCORES
