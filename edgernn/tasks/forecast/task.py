"""The task of --forecast, and of arrays whose answers are not labels."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from edgernn.data.options import DataOptions
from edgernn.data.splits import ARRAY_SUFFIXES
from edgernn.formats.notes import Notes
from edgernn.formats.scores import Scores
from edgernn.reports import charts
from edgernn.reports.section import Section
from edgernn.tasks.forecast.score import score
from edgernn.tasks.forecast.settings import ForecastSettings
from edgernn.tasks.sequences.task import SequenceTask
from edgernn.tasks.task import BothAnswers, Evaluation
from edgernn.training.trained import Trainer


class Forecast(SequenceTask):
    settings = ForecastSettings

    def is_asked_for(self, data: Path, given: Mapping[str, Any]) -> bool:
        if "forecast" in given or data.suffix.lower() not in ARRAY_SUFFIXES:
            return "forecast" in given
        from edgernn.data.files import open_files
        from edgernn.data.guessing.arrays import are_labels

        return not are_labels(open_files(data, "train"), DataOptions.from_given(given))[0]

    def trainer(self, data: Path, settings: ForecastSettings) -> Trainer[ForecastSettings]:
        from edgernn.tasks.sequences.examples import read_sequence_data

        sequences = read_sequence_data(data, settings)
        from edgernn.tasks.forecast.trainer import ValueTrainer

        return ValueTrainer(sequences)

    def suits(self, notes: Notes) -> bool:
        return not notes.labels

    def evaluation(self, answers: BothAnswers) -> Evaluation:
        return Evaluation(
            **score(answers.int8),
            float_mae=score(answers.original).mae,
            distance_from_float=answers.distance,
            clipped=answers.clipped,
        )

    def section(self, scores: Scores) -> Section:
        if not scores.series:
            return Section("Forecast", "tasks/forecast/section.html.jinja", {})
        figure, axes = charts.chart("example", "value", width=10)
        axes.plot(scores.series.true, color="#555", linewidth=1)
        axes.plot(scores.series.predicted, color=charts.INT8)
        charts.legend(axes, ["true", "predicted"])
        return Section("Forecast", "tasks/forecast/section.html.jinja", {"series": figure})
