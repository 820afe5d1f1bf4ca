"""The task of --anomaly."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from edgernn.data.answers import Examination
from edgernn.data.splits import ARRAY_SUFFIXES, part_of
from edgernn.errors import InputError
from edgernn.formats.export_folder import Export
from edgernn.formats.notes import Notes
from edgernn.formats.scores import Scores
from edgernn.reports import charts
from edgernn.reports.section import Section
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

    def examination(self, path: Path, notes: Notes) -> Examination:
        from edgernn.data.data_sets import read_later_data
        from edgernn.tasks.anomaly.score import Departures

        if part_of(path, "test").suffix.lower() in ARRAY_SUFFIXES:
            raise InputError(f"An alarm is scored on tables, not on {path}.")
        recordings = read_later_data(path, notes).sequences
        return Departures(np.split(recordings.values, recordings.starts[1:]))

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
        figures = {}
        if isinstance(scores, Evaluation) and (shown := scores.timeline) and shown.scores:
            figures["alarm"], axes = charts.chart("row", "score, as a share of the threshold", 10)
            axes.plot(
                np.linspace(0, shown.rows, len(shown.scores)),
                shown.scores,
                color=charts.INT8,
                linewidth=1,
            )
            axes.axhline(1, color=charts.FLOAT, linewidth=1)
            charts.legend(axes, ["score", "threshold"])
            for start, end, _ in shown.true:
                axes.axvspan(start, end, color="#555", alpha=0.15, linewidth=0)
            for start, end, _ in shown.found:
                axes.axvspan(start, end, 0, 0.03, color=charts.FLOAT, linewidth=0)
        return Section("Alarms", "tasks/anomaly/section.html.jinja", figures)
