"""What training gives, in types that need no TensorFlow to import."""

from __future__ import annotations

from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Protocol, TypeVar, runtime_checkable

import numpy as np

from edgernn.data.answers import Examination
from edgernn.formats.notes import Notes, add_notes
from edgernn.formats.record import Record
from edgernn.importers.limits import check_weight_count
from edgernn.training.settings import TaskSettings
from edgernn.training.summary import INPUT, summary_of

if TYPE_CHECKING:
    import keras

Chosen = TypeVar("Chosen", bound=TaskSettings, contravariant=True)

SAVED_OUTPUTS = 4  # sequences, whose outputs `export` holds its reading of the file to


class Threshold(Record):
    """A keyword's, with the float model's errors at it on validation data."""

    label: str
    threshold: float
    clips: int
    misses: int
    false_accepts_per_hour: float | None  # None where there is no talk to count them in


@dataclass(frozen=True)
class Trained:
    model: keras.Model
    notes: Notes
    sample: np.ndarray  # sequences of the training data, of which only a summary is saved
    units: int
    thresholds: list[Threshold] | None = None
    # Offsets (steps, features) beyond the sample that the quantized formats must still hold.
    swing: np.ndarray | None = None

    def __post_init__(self) -> None:
        check_weight_count(
            self.model.count_params(), "The network could not be exported: it would have"
        )

    def save(self, path: Path) -> None:
        self.model.save(path)
        summary = summary_of(path, self.sample, self.notes, self.swing)
        outputs = None
        if not self.notes.feedback:  # a decoder's second input is not among the stand-ins
            outputs = np.array(self.model(summary.stand_ins[:SAVED_OUTPUTS].astype(np.float32)))
        notes = replace(self.notes, output_range=summary.output_range)
        add_notes(path, notes, {INPUT: summary.stand_ins}, outputs)


class Trainer(Protocol[Chosen]):
    """A data set that has been read and split, and is ready to train on."""

    def train(self, settings: Chosen) -> Trained: ...


@runtime_checkable
class CellTrainer(Trainer[Chosen], Protocol[Chosen]):
    """One that can train any cell, so that `compare` can try each."""

    @property
    def validation(self) -> Examination: ...

    def untrained(self, settings: Chosen) -> Trained:
        """A model of the right shape, to measure its cost."""
