"""The task of any table or arrays whose answers are labels."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from edgernn.formats.export_folder import Export
from edgernn.formats.notes import Notes
from edgernn.formats.scores import Scores
from edgernn.reports import charts
from edgernn.reports.section import Section
from edgernn.tasks.classify import score
from edgernn.tasks.classify.settings import ClassifySettings
from edgernn.tasks.sequences.task import SequenceTask
from edgernn.tasks.task import BothAnswers, Evaluation
from edgernn.training.trained import Trainer

CONFUSION = Section("Confusion matrix", "tasks/classify/section.html.jinja")


class Classify(SequenceTask):
    settings = ClassifySettings

    def is_asked_for(self, data: Path, given: Mapping[str, Any]) -> bool:
        return True  # of whatever no other task takes

    def trainer(self, data: Path, settings: ClassifySettings) -> Trainer[ClassifySettings]:
        from edgernn.tasks.sequences.examples import read_sequence_data

        sequences = read_sequence_data(data, settings)
        from edgernn.tasks.classify.trainer import ClassTrainer

        return ClassTrainer(sequences)

    def suits(self, notes: Notes) -> bool:
        return bool(notes.labels)

    def evaluation(self, answers: BothAnswers) -> Evaluation:
        return score.evaluation(answers)

    def with_events(self, evaluation: Evaluation, export: Export, path: Path) -> Evaluation:
        from edgernn.tasks.classify.events import with_events

        return with_events(evaluation, export, path)

    def section(self, scores: Scores) -> Section:
        if not (isinstance(scores, Evaluation) and scores.timeline and scores.labels):
            return CONFUSION
        shown = scores.timeline
        figure = charts.events(shown.rows, shown.true, shown.found, scores.labels)
        return replace(CONFUSION, charts={"events": figure})
