"""Train a network that gives values in their own units: all at once, or through a decoder."""

import math
from dataclasses import replace
from typing import Any

import numpy as np
from keras import layers, ops

from edgernn.data.answers import Answers
from edgernn.formats.scores import Scores
from edgernn.tasks.forecast import decoder
from edgernn.tasks.forecast.score import score
from edgernn.tasks.forecast.settings import ForecastSettings
from edgernn.tasks.sequences.batches import BATCH, Spread
from edgernn.tasks.sequences.examples import SequenceData
from edgernn.tasks.sequences.networks import Architecture, normalization
from edgernn.tasks.sequences.trainer import Built, SequenceTrainer, window_architecture
from edgernn.training.loop import Batch


class ValueTrainer(SequenceTrainer[ForecastSettings]):
    def __init__(self, data: SequenceData) -> None:
        super().__init__(data)
        targets = self.sampled_targets
        self._answer = targets.shape[1:]
        self._spread = Spread.of(targets.reshape(len(targets), -1))
        # A decoder gives every step with the same layers, so all share one scaling.
        self._step_spread = Spread.of(targets.reshape(-1, math.prod(self._answer[1:])))

    def head(self, x: Any) -> Any:
        x = layers.Dense(math.prod(self._answer), name="head")(x)
        return normalization(self._spread, "values", invert=True)(x)

    def loss(self, settings: ForecastSettings) -> Any:
        spread = self._step_spread if settings.decoder else self._spread
        deviation = spread.deviation.astype(np.float32)
        return lambda true, predicted: ops.mean(ops.abs(true - predicted) / deviation, axis=-1)

    def judge(self, answers: Answers) -> tuple[Scores, float]:
        scores = score(answers)
        return scores, -scores.score

    def architecture(self, settings: ForecastSettings) -> Architecture:
        if settings.decoder:
            settings.refuse(["average"], "with --decoder, which starts from the last state")
        return window_architecture(settings, self.training)

    def network(self, settings: ForecastSettings) -> Built:
        if not settings.decoder:
            return super().network(settings)
        model, free_running = decoder.encoder_decoder(
            self.architecture(settings), self.shape, self._answer, self._step_spread
        )
        return Built(model, free_running, decoder.FEEDBACK)

    def as_taught(
        self, batch: Batch, settings: ForecastSettings, rng: np.random.Generator
    ) -> Batch:
        if settings.decoder:
            return decoder.teacher_forced(batch, self._step_spread, rng)
        if self.training.rule == "every":
            return batch
        return replace(batch, targets=batch.targets.reshape(BATCH, -1))
