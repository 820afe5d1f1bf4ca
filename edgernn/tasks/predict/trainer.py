"""Train a network that carries its state along a recording, and may be started at any row."""

from typing import Any

import numpy as np
from keras import layers, ops

from edgernn.data.answers import Answers
from edgernn.formats.scores import Scores
from edgernn.tasks.predict.score import score
from edgernn.tasks.predict.settings import PredictSettings
from edgernn.tasks.sequences.batches import Spread
from edgernn.tasks.sequences.examples import SequenceData
from edgernn.tasks.sequences.networks import Architecture, normalization
from edgernn.tasks.sequences.trainer import SequenceTrainer

HEAD_UNITS = 32


class EstimateTrainer(SequenceTrainer[PredictSettings]):
    def __init__(self, data: SequenceData) -> None:
        super().__init__(data)
        self._names, self._spread = data.recipe.outputs, Spread.of(self.sampled_targets)

    def architecture(self, settings: PredictSettings) -> Architecture:
        return Architecture(settings, dropout=0)  # its noise would be as large as the error

    def head(self, x: Any) -> Any:
        x = layers.Dense(HEAD_UNITS, activation="relu", name="mix")(x)
        x = layers.Dense(len(self._names), name="head")(x)
        return normalization(self._spread, "values", invert=True)(x)

    def loss(self, settings: PredictSettings) -> Any:
        deviation = self._spread.deviation.astype(np.float32)
        return lambda true, estimated: ops.mean(ops.abs(true - estimated) / deviation, axis=-1)

    def judge(self, answers: Answers) -> tuple[Scores, float]:
        scores = score(answers, self._names)
        errors = [column.mae for column in scores.columns or []]
        return scores, -float(np.mean(errors / self._spread.deviation))
