"""Train an estimate of the rows left until a failure.

However many rows there are, each machine fails only once, so a network soon learns to know the
training machines by their noise. This trainer varies them more, and stops sooner.
"""

from typing import Any

import numpy as np
from keras import ops

from edgernn.data.answers import Answers
from edgernn.formats.scores import Scores
from edgernn.tasks.predict.score import score
from edgernn.tasks.predict.settings import PredictSettings
from edgernn.tasks.predict.trainer import EstimateTrainer
from edgernn.tasks.sequences.augmentation import Variation

ROWS_FOR_AN_EPOCH = 2000  # of training data
FEWEST_EPOCHS = 10


class RemainingLifeTrainer(EstimateTrainer):
    def loss(self, settings: PredictSettings) -> Any:
        """The squared error. The absolute error would answer the cap until a failure is likely."""
        deviation = self._spread.deviation.astype(np.float32)
        return lambda true, estimated: ops.mean(ops.square((true - estimated) / deviation), axis=-1)

    def judge(self, answers: Answers) -> tuple[Scores, float]:
        scores = score(answers, self._names)
        assert scores.columns
        return scores, -scores.columns[0].rmse

    def variation(self, settings: PredictSettings) -> Variation:
        strength = 1.0 if settings.augment is None else settings.augment
        return Variation(augment=strength, sensor_noise=strength)

    def usual_epochs(self) -> int:
        epochs = int(self.training.lengths.sum()) // ROWS_FOR_AN_EPOCH
        return min(max(epochs, FEWEST_EPOCHS), super().usual_epochs())
