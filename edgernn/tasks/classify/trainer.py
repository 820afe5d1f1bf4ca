"""Train a classifier of tables or arrays."""

from typing import Any

import numpy as np
from keras import layers, losses, ops

from edgernn.data.answers import Answers
from edgernn.data.names import plain
from edgernn.formats.options import names_in
from edgernn.formats.scores import Scores
from edgernn.messages import note
from edgernn.tasks.classify import between, score
from edgernn.tasks.classify.settings import ClassifySettings
from edgernn.tasks.sequences.augmentation import Variation, vector_columns
from edgernn.tasks.sequences.examples import SequenceData
from edgernn.tasks.sequences.networks import Architecture
from edgernn.tasks.sequences.poses import worn_axis
from edgernn.tasks.sequences.trainer import SequenceTrainer, window_architecture
from edgernn.training.loop import Batch

FILTERS = 32
VIGOUR = 0.3  # about how much people differ in the size and pace of a movement


class ClassTrainer(SequenceTrainer[ClassifySettings]):
    def __init__(self, data: SequenceData) -> None:
        super().__init__(data)
        self._needs_rest = data.has_gestures and between.lacks_rest(
            self.training, self.shape.inputs
        )
        is_activity = data.recipe.layout == "folders" and not data.has_gestures
        self._axis = worn_axis(self.training, data.recipe.columns) if is_activity else None
        self._has_vectors = len(vector_columns(list(map(plain, data.recipe.columns)))) > 0
        # Such sequences get convolutions, an average and augmentation, unless the user says not.
        self._is_whole_measurement = self.training.rule == "whole" and not self.training.tokens

    def head(self, x: Any) -> Any:
        return layers.Dense(len(self.training.labels), activation="softmax", name="scores")(x)

    def loss(self, settings: ClassifySettings) -> Any:
        if not self._needs_rest:
            return losses.sparse_categorical_crossentropy

        def loss(true: Any, scores: Any) -> Any:
            """A window with no gesture is to give every label the same probability."""
            labelled = losses.sparse_categorical_crossentropy(ops.maximum(true, 0), scores)
            uniform = -ops.mean(ops.log(ops.maximum(scores, 1e-7)), axis=-1)
            return ops.where(ops.reshape(true, (-1,)) == between.NONE, uniform, labelled)

        return loss

    def as_taught(
        self, batch: Batch, settings: ClassifySettings, rng: np.random.Generator
    ) -> Batch:
        return between.in_a_stream(batch, self.shape.inputs, rng) if self._needs_rest else batch

    def judge(self, answers: Answers) -> tuple[Scores, float]:
        scores, merit = score.judge(answers)
        if self._needs_rest:  # it must also learn to be unsure, so confidence does not count
            merit = scores.score
        return scores, merit

    def architecture(self, settings: ClassifySettings) -> Architecture:
        if self._is_whole_measurement:
            return window_architecture(settings, self.training, FILTERS, average=True)
        return window_architecture(settings, self.training)

    def variation(self, settings: ClassifySettings) -> Variation:
        if self.training.tokens and settings.vigour:
            settings.refuse(["vigour"], "to tokens")
        augment, rotate, vigour = settings.augment, settings.rotate, settings.vigour
        if augment is None:
            augment = 1.0 if self._is_whole_measurement else 0.0
        if augment and self._axis:
            if rotate is None:
                rotate = self._axis
                note(
                    f"The sensor was worn at different angles, so training turns it about {rotate}."
                )
            if vigour is None:
                vigour = VIGOUR
        if augment and self._has_vectors and rotate is None and not settings.carry_state:
            note("If the x, y, z sensor may be worn at other angles, --rotate should help.")
        return Variation(
            augment=augment,
            rotate=None if rotate == "none" else rotate,
            mirror=names_in(settings.mirror),
            vigour=vigour or 0.0,
        )
