"""What each task provides. Its modules load TensorFlow and pandas only once they are needed."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar

from edgernn.data.answers import Answers, Examination
from edgernn.data.arrays import ArrayData
from edgernn.data.splits import Part
from edgernn.formats.export_folder import Export
from edgernn.formats.notes import Notes
from edgernn.formats.record import Record, optional
from edgernn.formats.scores import BackgroundEvents, Scores
from edgernn.reports.section import Section
from edgernn.training.settings import TaskSettings
from edgernn.training.trained import Trainer


class EventScore(Record):
    """An event is found if one of its label overlaps it, and false if it overlaps no true one."""

    label: str
    events: int
    missed: int
    false_events: int


class EventTimeline(Record):
    """Part of a stream, for plots. A span is a first row, one past the last, and a label."""

    rows: int
    true: list[list[int]]
    found: list[list[int]]
    scores: list[float] | None = optional()  # evenly spaced, as shares of an alarm's threshold


class Evaluation(Scores):
    """The int8 model's scores, and those of its float original."""

    float_accuracy: float | None = optional()
    float_mae: float | None = optional()
    agreement: float | None = optional()  # the share of examples with the same top class in both
    distance_from_float: float | None  # None for the weights of an update
    clipped: int
    saturated_layers: list[str] | None = optional()
    seen_in_training: bool | None = optional()
    events: list[EventScore] | None = optional()
    timeline: EventTimeline | None = optional()
    background: BackgroundEvents | None = optional()
    # Of an alarm, by rows.
    f1: float | None = optional()
    false_alarm_rate: float | None = optional()
    missed_alarm_rate: float | None = optional()

    @property
    def float_score(self) -> float:
        return float(getattr(self, f"float_{self.metric}"))


@dataclass(frozen=True)
class BothAnswers:
    int8: Answers
    original: Answers
    distance: float
    clipped: int  # input values
    notes: Notes


class Task(ABC):
    settings: ClassVar[type[TaskSettings]]

    @abstractmethod
    def is_asked_for(self, data: Path, given: Mapping[str, Any]) -> bool:
        """Whether the data, and the options that were given, ask for this job."""

    @abstractmethod
    def trainer(self, data: Path, settings: Any) -> Trainer[Any]:
        """`settings` are of this task's class.

        It reads the data before TensorFlow loads, so that a mistake in that is named at once.
        """

    @abstractmethod
    def suits(self, notes: Notes) -> bool:
        """Whether a model with these notes does this job."""

    def for_width(self, input_width: int) -> Task:
        """Ready to read data for a model with such an input, where the notes do not say enough."""
        return self

    @abstractmethod
    def inputs(self, path: Path, notes: Notes, part: Part, most: int) -> ArrayData:
        """Data laid out as for training, as `most` of the model's sequences, or with 0 as all."""

    @abstractmethod
    def examination(self, path: Path, notes: Notes) -> Examination | None:
        """The same with its answers, or None to take the file as plain arrays."""

    @abstractmethod
    def evaluation(self, answers: BothAnswers) -> Evaluation: ...

    def with_events(self, evaluation: Evaluation, export: Export, path: Path) -> Evaluation:
        """With the scores of the export's row spotter on the same data."""
        return evaluation

    @abstractmethod
    def section(self, scores: Scores) -> Section:
        """Its part of the report page."""
