"""Train a classifier of tables or arrays."""

from typing import Any

import numpy as np
from keras import layers, losses, ops

from edgernn.data.answers import Answers
from edgernn.formats.scores import Scores
from edgernn.tasks.classify import between, score
from edgernn.tasks.sequences.examples import SequenceData
from edgernn.tasks.sequences.poses import worn_axis
from edgernn.tasks.sequences.trainer import SequenceTrainer
from edgernn.training.loop import Batch
from edgernn.training.settings import Settings

FILTERS = 32
VIGOUR = 0.3  # of people who wear a sensor


class ClassTrainer(SequenceTrainer):
    def __init__(self, data: SequenceData) -> None:
        super().__init__(data)
        self._needs_rest = data.has_gestures and between.lacks_rest(
            self.training, self.shape.inputs
        )
        is_activity = data.recipe.layout == "folders" and not data.has_gestures
        self._axis = worn_axis(self.training, data.recipe.columns) if is_activity else None

    def head(self, x: Any) -> Any:
        return layers.Dense(len(self.training.labels), activation="softmax", name="scores")(x)

    def loss(self, settings: Settings) -> Any:
        if not self._needs_rest:
            return losses.sparse_categorical_crossentropy

        def loss(true: Any, scores: Any) -> Any:
            named = losses.sparse_categorical_crossentropy(ops.maximum(true, 0), scores)
            even = -ops.mean(ops.log(ops.maximum(scores, 1e-7)), axis=-1)
            return ops.where(ops.reshape(true, (-1,)) == between.NONE, even, named)

        return loss

    def as_taught(self, batch: Batch, settings: Settings, rng: np.random.Generator) -> Batch:
        return between.in_a_stream(batch, self.shape.inputs, rng) if self._needs_rest else batch

    def judge(self, answers: Answers) -> tuple[Scores, float]:
        return score.judge(answers)

    def defaults(self) -> dict[str, Any]:
        """Measurements that have one label in all get convolutions, an average and augmentation."""
        if self.training.tokens or self.training.rule != "whole":
            return super().defaults()
        filters = FILTERS if self.training.padding is None else 0
        worn = {"rotate": self._axis, "vigour": VIGOUR} if self._axis else {}
        return {"filters": filters, "average": True, "augment": 1.0, **worn}
