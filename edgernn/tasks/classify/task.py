"""The task of any table or arrays whose answers are labels."""

from pathlib import Path

from edgernn.formats.notes import Notes
from edgernn.formats.scores import Scores
from edgernn.reports.section import Section
from edgernn.tasks.classify import score
from edgernn.tasks.sequences.task import SequenceTask
from edgernn.tasks.task import BothAnswers, Evaluation
from edgernn.training.settings import Settings
from edgernn.training.trained import Trainer

CONFUSION = Section("Confusion matrix", "tasks/classify/section.html.jinja")


class Classify(SequenceTask):
    def trainer(self, data: Path, settings: Settings) -> Trainer:
        from edgernn.tasks.sequences.examples import read_sequence_data

        sequences = read_sequence_data(data, settings)
        from edgernn.tasks.classify.trainer import ClassTrainer

        return ClassTrainer(sequences)

    def suits(self, notes: Notes) -> bool:
        return bool(notes.labels)

    def evaluation(self, answers: BothAnswers) -> Evaluation:
        return score.evaluation(answers)

    def section(self, scores: Scores) -> Section:
        return CONFUSION
