"""Train a classifier of tables or arrays."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import keras
import numpy as np
from keras import layers, losses

from edgernn.data.answers import Answers
from edgernn.data.names import plain
from edgernn.formats.options import names_in
from edgernn.formats.scores import Scores
from edgernn.graph.row_spotter import stride_for
from edgernn.messages import note
from edgernn.tasks.classify import between, score, streams
from edgernn.tasks.classify.carried_network import carried_network, context_rows
from edgernn.tasks.classify.settings import ClassifySettings
from edgernn.tasks.sequences.augmentation import Augmenter, Variation, vector_columns
from edgernn.tasks.sequences.examples import SequenceData
from edgernn.tasks.sequences.networks import Architecture
from edgernn.tasks.sequences.poses import worn_axis
from edgernn.tasks.sequences.trainer import Built, SequenceTrainer, window_architecture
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

    def _is_carried(self, settings: ClassifySettings) -> bool:
        """Whether windows are trained in streams. Lines and arrays come cut, and are no stream."""
        is_stream = self._recipe.layout in ("folders", "rows") and not self.training.tokens
        return is_stream and not (self._recipe.carry_state or settings.bidirectional)

    def _averaged_rows(self, settings: ClassifySettings) -> int:
        if not self.architecture(settings).average:
            return 1
        steps = self.training.steps
        return stride_for(steps) if self._needs_rest else steps

    def network(self, settings: ClassifySettings) -> Built:
        averaged_rows = self._averaged_rows(settings) if self._is_carried(settings) else None
        return replace(super().network(settings), averaged_rows=averaged_rows)

    def taught_network(self, saved: keras.Model, settings: ClassifySettings) -> keras.Model:
        if not self._is_carried(settings):
            return super().taught_network(saved, settings)
        model = carried_network(self.architecture(settings), self.shape)
        model.set_weights(saved.get_weights())
        return model

    def loss(self, settings: ClassifySettings) -> Any:
        if self._is_carried(settings):
            return losses.CategoricalCrossentropy(from_logits=True)
        return losses.sparse_categorical_crossentropy

    def batches(
        self, settings: ClassifySettings, augmenter: Augmenter, rng: np.random.Generator
    ) -> Iterator[Batch]:
        windows = super().batches(settings, augmenter, rng)
        if not self._is_carried(settings):
            return windows
        architecture, labels = self.architecture(settings), len(self.training.labels)
        if self._needs_rest:
            averaged_rows = self._averaged_rows(settings)
            lessons = between.gesture_lessons(
                windows, labels, self.shape.inputs, averaged_rows, rng
            )
        else:
            padding = self.training.padding
            if self._is_whole_measurement and padding is None:
                windows = streams.faded(windows, rng)
            lessons = (
                streams.window_lesson(batch, labels, padding, architecture.average)
                for batch in windows
            )
        return streams.carried(lessons, context_rows(architecture), rng)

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
