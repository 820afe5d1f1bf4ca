"""Train on tables or arrays: classify, label every step, or forecast."""

from collections.abc import Iterator
from dataclasses import asdict, replace
from typing import Any

import keras
import numpy as np
from keras import ops

from edgernn.data.answers import Network
from edgernn.formats.notes import Notes
from edgernn.tasks.sequences import batches as batches
from edgernn.tasks.sequences import networks as networks
from edgernn.tasks.sequences.augmentation import Augmenter
from edgernn.tasks.sequences.batches import BATCH, Spread
from edgernn.tasks.sequences.examples import SequenceData
from edgernn.training.loop import Batch, fit, seeded
from edgernn.training.settings import Settings
from edgernn.training.task import Trained

EPOCHS = 30
STEPS_PER_EPOCH = (25, 100)  # one pass over the windows, within these limits
FILTERS = 32
SAMPLED_ROWS = 200_000  # for means and deviations
CALIBRATION_SEQUENCES = 48
CARRIED_CALIBRATION_WINDOWS = 8  # in a row, so that state builds up as it will in use


class SequenceTask:
    def __init__(self, data: SequenceData) -> None:
        self._recipe, self._training, self.validation = data.recipe, data.training, data.validation
        self._windows = windows = data.training
        if data.recipe.carry_state:
            length = min((data.recipe.window or 1) * CARRIED_CALIBRATION_WINDOWS, windows.steps)
            windows = windows.cut(length, data.recipe.window or 1)
            self._windows = windows = windows.take(windows.lengths == length)
        sample = windows.thinned(max(SAMPLED_ROWS // windows.steps, CALIBRATION_SEQUENCES))
        inputs, targets, real = self._sample = sample.batch(np.arange(len(sample)), windows.steps)
        targets = targets[real] if windows.rule == "every" else targets
        steps = None if data.recipe.carry_state else windows.steps
        outputs = None if windows.labels else Spread.of(targets.reshape(len(targets), -1))
        self._shape = networks.Shape(
            windows, steps, Spread.of(inputs[real]), outputs, targets.shape[1:]
        )
        self._targets = targets

    def untrained(self, settings: Settings) -> Trained:
        return self._build(self._completed(settings))[0]

    def train(self, settings: Settings) -> Trained:
        settings = self._completed(settings)
        result, network = self._build(settings)
        # The same layers, in a model of its own so that the saved one has no optimizer or loss.
        model = keras.Model(result.model.input, result.model.output)
        if settings.carry_state:
            model = networks.network(settings, self._shape, streams=BATCH)

        def as_saved() -> Network:
            result.model.set_weights(model.get_weights())
            return network

        windows = self._training.lengths.sum() if settings.carry_state else len(self._training)
        steps = int(np.clip(windows // BATCH, *STEPS_PER_EPOCH))
        supply, loss = self._batches(settings), self._loss(settings)
        history, scores = fit(
            model, loss, supply, settings.epochs or EPOCHS, steps, self.validation, as_saved
        )
        as_saved()
        return replace(result, notes=replace(result.notes, history=history, validation=scores))

    def _completed(self, settings: Settings) -> Settings:
        """Measurements that have one label in all get convolutions, an average and augmentation."""
        sequences = self._training
        if sequences.padding is not None:  # Keras's convolutions drop the mask
            settings.refuse(["filters"], "to sequences of different lengths")
        if sequences.rule == "every" or settings.decoder:
            settings.refuse(["average"], "where each step has an output")
        if sequences.tokens:
            settings.refuse(["augment", "vigour"], "to tokens")
        measured = bool(sequences.labels) and not sequences.tokens
        one_label = measured and sequences.rule == "whole"
        defaults: dict[str, Any] = {
            "filters": FILTERS * (one_label and sequences.padding is None),
            "average": one_label,
            "augment": float(one_label),
        }
        return replace(
            settings, **{k: v for k, v in defaults.items() if getattr(settings, k) is None}
        )

    def _build(self, settings: Settings) -> tuple[Trained, Network]:
        seeded(settings.seed)
        if settings.decoder:
            model, network = networks.encoder_decoder(settings, self._decoder_shape())
        else:
            model = networks.network(settings, self._shape)
            network = model.predict_on_batch
        feedback = networks.FEEDBACK if settings.decoder else None
        notes = Notes(self._training.labels, table=asdict(self._recipe), feedback=feedback)
        return Trained(
            model, notes, {"input": self._calibration()}, settings.units or networks.UNITS
        ), network

    def _decoder_shape(self) -> networks.Shape:
        """A decoder gives every step with the same layers, so all share one scaling."""
        by_step = self._targets.reshape(self._targets.shape[0] * self._targets.shape[1], -1)
        return replace(self._shape, outputs=Spread.of(by_step))

    def _calibration(self) -> np.ndarray:
        """Evenly spaced sequences, and those with the extremes, which set the input's range."""
        inputs, _, real = self._sample
        chosen = set(np.linspace(0, len(inputs) - 1, CALIBRATION_SEQUENCES).astype(int))
        if not self._training.tokens:
            reach = (np.abs(inputs - self._shape.inputs.mean) * real[..., None]).max(axis=1)
            chosen |= set(reach.argmax(axis=0)[:CALIBRATION_SEQUENCES])
        return inputs[sorted(chosen)]

    def _batches(self, settings: Settings) -> Iterator[Batch]:
        rng, training = np.random.default_rng(settings.seed), self._training
        augment = Augmenter(settings, training, self._recipe.columns, self._shape.inputs)
        supply = batches.window_batches(training, rng)
        if settings.carry_state:
            supply = batches.carried_batches(training, self._recipe.window or 1, rng)
        teacher = self._decoder_shape().outputs if settings.decoder else None
        for batch in supply:
            batch = replace(batch, inputs=augment(np.asarray(batch.inputs)))
            if teacher:
                batch = batches.teacher_forced(batch, teacher, rng)
            elif training.rule != "every" and not training.labels:
                batch = replace(batch, targets=batch.targets.reshape(BATCH, -1))
            yield batch

    def _loss(self, settings: Settings) -> Any:
        spread = (self._decoder_shape() if settings.decoder else self._shape).outputs
        if spread is None:
            return keras.losses.sparse_categorical_crossentropy
        deviation = spread.deviation.astype(np.float32)
        return lambda true, predicted: ops.mean(ops.abs(true - predicted) / deviation, axis=-1)
