"""Train a classifier of tables or arrays."""

from typing import Any

import keras

from edgernn.data.answers import Answers
from edgernn.formats.scores import Scores
from edgernn.tasks.classify import score
from edgernn.tasks.sequences.trainer import SequenceTrainer
from edgernn.training.settings import Settings

FILTERS = 32


class ClassTrainer(SequenceTrainer):
    def head(self, x: Any) -> Any:
        return keras.layers.Dense(len(self.training.labels), activation="softmax", name="scores")(x)

    def loss(self, settings: Settings) -> Any:
        return keras.losses.sparse_categorical_crossentropy

    def judge(self, answers: Answers) -> tuple[Scores, float]:
        return score.judge(answers)

    def defaults(self) -> dict[str, Any]:
        """Measurements that have one label in all get convolutions, an average and augmentation."""
        if self.training.tokens or self.training.rule != "whole":
            return super().defaults()
        filters = FILTERS if self.training.padding is None else 0
        return {"filters": filters, "average": True, "augment": 1.0}
