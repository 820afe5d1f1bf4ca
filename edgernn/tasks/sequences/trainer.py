"""Train on windows of tables or arrays."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, Generic, TypeVar

import keras
import numpy as np

from edgernn.data.answers import Answers, Network
from edgernn.data.marks import marks_of
from edgernn.data.tables.sequences import Sequences
from edgernn.formats.notes import Notes
from edgernn.formats.scores import Scores
from edgernn.quantizer.counts import are_counts
from edgernn.tasks.sequences import batches, networks
from edgernn.tasks.sequences.augmentation import Augmenter, Variation
from edgernn.tasks.sequences.batches import BATCH, Spread
from edgernn.tasks.sequences.examples import SequenceData
from edgernn.tasks.sequences.networks import Architecture
from edgernn.tasks.sequences.settings import SequenceSettings, WindowSettings
from edgernn.training.loop import Batch, fit, seeded
from edgernn.training.trained import Trained

Settings = TypeVar("Settings", bound=SequenceSettings)

EPOCHS = 30
STEPS_PER_EPOCH = (25, 100)  # one pass over the windows, within these limits
SAMPLED_ROWS = 200_000  # for means, deviations and the summary that the model keeps
FEWEST_SAMPLED = 48  # sequences
CARRIED_CALIBRATION_WINDOWS = 8  # in a row, so that state builds up as it will in use


@dataclass(frozen=True)
class Built:
    model: keras.Model
    as_deployed: Network  # the same layers, as the device will run them
    feedback: str | None = None  # as in Notes
    averaged_rows: int | None = None  # as in Notes


class SequenceTrainer(ABC, Generic[Settings]):
    """Each task gives it a head, a loss and a score."""

    def __init__(self, data: SequenceData) -> None:
        self._recipe, self.training, self.validation = data.recipe, data.training, data.validation
        windows = data.training
        if data.recipe.carry_state:
            length = min((data.recipe.window or 1) * CARRIED_CALIBRATION_WINDOWS, windows.steps)
            windows = windows.cut(length, data.recipe.window or 1)
            windows = windows.take(windows.lengths == length)
        sample = windows.thinned(max(SAMPLED_ROWS // windows.steps, FEWEST_SAMPLED))
        inputs, targets, real = sample.batch(np.arange(len(sample)), windows.steps)
        self._sample, self._seen = inputs, marks_of(windows.values)
        self.sampled_targets = targets[real] if windows.rule == "every" else targets
        steps = None if data.recipe.carry_state else windows.steps
        self.shape = networks.NetworkShape(windows, steps, Spread.of(inputs[real]))

    @abstractmethod
    def head(self, x: Any) -> Any:
        """The Keras layers from the last cell to the answer."""

    @abstractmethod
    def loss(self, settings: Settings) -> Any: ...

    @abstractmethod
    def judge(self, answers: Answers) -> tuple[Scores, float]:
        """The scores, and the merit by which an epoch is chosen."""

    @abstractmethod
    def architecture(self, settings: Settings) -> Architecture: ...

    def variation(self, settings: Settings) -> Variation:
        return Variation(augment=settings.augment or 0.0)

    def usual_epochs(self) -> int:
        return EPOCHS

    def network(self, settings: Settings) -> Built:
        model = networks.network(self.architecture(settings), self.shape, self.head)
        return Built(model, model.predict_on_batch)

    def taught_network(self, saved: keras.Model, settings: Settings) -> keras.Model:
        """A second model with the same weights, so that the saved one has no optimizer or loss."""
        if self._recipe.carry_state:
            return networks.network(self.architecture(settings), self.shape, self.head, BATCH)
        return keras.Model(saved.input, saved.output)

    def as_taught(self, batch: Batch, settings: Settings, rng: np.random.Generator) -> Batch:
        """The batch in the shapes that the model and its loss take."""
        return batch

    def untrained(self, settings: Settings) -> Trained:
        return self._build(settings)[0]

    def train(self, settings: Settings) -> Trained:
        if self.training.tokens and settings.augment:
            settings.refuse(["augment"], "to tokens")
        variation, columns = self.variation(settings), self._recipe.columns
        augmenter = Augmenter(variation, self.training, columns, self.shape.inputs, settings.seed)
        result, as_deployed = self._build(settings)
        model = self.taught_network(result.model, settings)
        examples = self.training.lengths.sum() if self._recipe.carry_state else len(self.training)

        def validate() -> tuple[Scores, float]:
            result.model.set_weights(model.get_weights())
            return self.judge(self.validation.answers(as_deployed))

        history, scores = fit(
            model,
            self.loss(settings),
            self.batches(settings, augmenter, np.random.default_rng(settings.seed)),
            settings.epochs or self.usual_epochs(),
            int(np.clip(examples // BATCH, *STEPS_PER_EPOCH)),
            validate,
        )
        result.model.set_weights(model.get_weights())
        return replace(result, notes=replace(result.notes, history=history, validation=scores))

    def _build(self, settings: Settings) -> tuple[Trained, Network]:
        seeded(settings.seed)
        built = self.network(settings)
        notes = Notes(
            labels=self.training.labels,
            table=self._recipe,
            feedback=built.feedback,
            averaged_rows=built.averaged_rows,
            seen=self._seen,
            takes_counts=(not self.training.tokens and are_counts(self.training.values)) or None,
        )
        units = self.architecture(settings).units
        return Trained(built.model, notes, self._sample, units), built.as_deployed

    def batches(
        self, settings: Settings, augmenter: Augmenter, rng: np.random.Generator
    ) -> Iterator[Batch]:
        if self._recipe.carry_state:
            supply = batches.carried_batches(self.training, self._recipe.window or 1, rng)
        else:
            supply = batches.window_batches(self.training, rng)
        for batch in supply:
            augmented = replace(batch, inputs=augmenter(np.asarray(batch.inputs), batch.reset))
            yield self.as_taught(augmented, settings, rng)


def window_architecture(
    settings: WindowSettings, training: Sequences, filters: int = 0, average: bool = False
) -> Architecture:
    """`filters` and `average` are the task's choices, for where the user made none."""
    if training.padding is not None:  # Keras's convolutions drop the mask
        filters = 0
        if settings.filters:
            settings.refuse(["filters"], "to sequences of different lengths")
    if training.rule == "every":
        settings.refuse(["average"], "where each step has an output")
    return Architecture(
        settings,
        filters=filters if settings.filters is None else settings.filters,
        average=average if settings.average is None else settings.average,
        bidirectional=settings.bidirectional,
    )
