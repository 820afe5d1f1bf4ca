"""The task of --predict and --remaining."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from edgernn.formats.notes import Notes
from edgernn.formats.scores import Scores
from edgernn.reports import charts
from edgernn.reports.section import Section
from edgernn.tasks.predict.score import score
from edgernn.tasks.predict.settings import PredictSettings
from edgernn.tasks.sequences.task import SequenceTask
from edgernn.tasks.task import BothAnswers, Evaluation
from edgernn.training.trained import Trainer

MOST_CHARTS = 8


class Predict(SequenceTask):
    settings = PredictSettings

    def is_asked_for(self, data: Path, given: Mapping[str, Any]) -> bool:
        return "predict" in given or "remaining" in given

    def trainer(self, data: Path, settings: PredictSettings) -> Trainer[PredictSettings]:
        from edgernn.tasks.sequences.examples import read_sequence_data

        sequences = read_sequence_data(data, settings)
        from edgernn.tasks.predict.remaining_life import RemainingLifeTrainer
        from edgernn.tasks.predict.trainer import EstimateTrainer

        return RemainingLifeTrainer(sequences) if settings.remaining else EstimateTrainer(sequences)

    def suits(self, notes: Notes) -> bool:
        return bool(notes.table and notes.table.outputs)

    def evaluation(self, answers: BothAnswers) -> Evaluation:
        assert answers.notes.table
        names = answers.notes.table.outputs
        return Evaluation(
            **score(answers.int8, names),
            float_mae=score(answers.original, names).mae,
            distance_from_float=answers.distance,
            clipped=answers.clipped,
        )

    def section(self, scores: Scores) -> Section:
        figures = {}
        for place, column in enumerate((scores.columns or [])[:MOST_CHARTS]):
            if not column.series:  # an export keeps none of the validation data
                continue
            figures[f"column_{place}"], axes = charts.chart("rows, end to end", "value", width=10)
            rows = np.linspace(0, scores.examples, len(column.series.true), endpoint=False)
            axes.plot(rows, column.series.true, color="#555", linewidth=1)
            axes.plot(rows, column.series.predicted, color=charts.INT8)
            charts.legend(axes, [column.name, "estimated"])
        return Section("Estimates", "tasks/predict/section.html.jinja", figures)
