"""The task of --anomaly."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from edgernn.data.answers import Examination
from edgernn.data.arrays import ArrayData
from edgernn.data.splits import ARRAY_SUFFIXES, Part, part_of
from edgernn.data.tables.sequences import LazyWindows
from edgernn.errors import InputError
from edgernn.formats.export_folder import Export
from edgernn.formats.notes import Notes
from edgernn.formats.scores import Scores
from edgernn.reports.section import Section
from edgernn.tasks.anomaly.section import alarm_section
from edgernn.tasks.anomaly.settings import AnomalySettings
from edgernn.tasks.sequences.task import SequenceTask
from edgernn.tasks.task import BothAnswers, Evaluation
from edgernn.training.trained import Trainer


class Anomaly(SequenceTask):
    settings = AnomalySettings

    def is_asked_for(self, data: Path, given: Mapping[str, Any]) -> bool:
        return "anomaly" in given

    def trainer(self, data: Path, settings: AnomalySettings) -> Trainer[AnomalySettings]:
        from edgernn.tasks.anomaly.trainer import AlarmTrainer

        return AlarmTrainer(data, settings)

    def suits(self, notes: Notes) -> bool:
        return notes.normal is not None

    def inputs(self, path: Path, notes: Notes, part: Part, most: int) -> ArrayData:
        if part_of(path, part).suffix.lower() in ARRAY_SUFFIXES:
            return super().inputs(path, notes, part, most)
        from edgernn.data.reading.recordings import end_to_end
        from edgernn.tasks.anomaly.recordings import later_recordings, network_inputs

        steps = network_inputs(later_recordings(path, notes, part), notes, path)
        lengths, answers = list(map(len, steps)), np.zeros(len(steps))
        sequences = end_to_end(np.concatenate(steps), lengths, [], answers, "whole", [])
        return LazyWindows(sequences.thinned(most or len(sequences)))

    def examination(self, path: Path, notes: Notes) -> Examination:
        from edgernn.tasks.anomaly.recordings import later_recordings, network_inputs
        from edgernn.tasks.anomaly.score import Departures

        if part_of(path, "test").suffix.lower() in ARRAY_SUFFIXES:
            raise InputError(f"An alarm is scored on tables, not on {path}.")
        recordings = later_recordings(path, notes)
        return Departures(network_inputs(recordings, notes, path), recordings.sequences.values)

    def evaluation(self, answers: BothAnswers) -> Evaluation:
        """The error is the mean departure, in units of its RMS in normal running."""
        return Evaluation(
            examples=len(answers.int8.outputs),
            mae=float(np.abs(answers.int8.outputs).mean()),
            float_mae=float(np.abs(answers.original.outputs).mean()),
            distance_from_float=answers.distance,
            clipped=answers.clipped,
        )

    def with_events(self, evaluation: Evaluation, export: Export, path: Path) -> Evaluation:
        from edgernn.tasks.anomaly.score import with_alarms

        return with_alarms(evaluation, export, path)

    def section(self, scores: Scores) -> Section:
        return alarm_section(scores)
