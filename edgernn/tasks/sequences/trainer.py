"""Train on windows of tables or arrays."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import keras
import numpy as np

from edgernn.data.answers import Answers, Network
from edgernn.data.marks import marks_of
from edgernn.formats.notes import Notes
from edgernn.formats.scores import Scores
from edgernn.messages import note
from edgernn.tasks.sequences import batches, networks
from edgernn.tasks.sequences.augmentation import Augmenter
from edgernn.tasks.sequences.batches import BATCH, Spread
from edgernn.tasks.sequences.examples import SequenceData
from edgernn.training.loop import Batch, fit, seeded
from edgernn.training.settings import FOR_MOVEMENT, Settings
from edgernn.training.trained import Trained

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


class SequenceTrainer(ABC):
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

    def defaults(self) -> dict[str, Any]:
        """For the settings that the user left open."""
        return {"filters": 0, "average": False, "augment": 0.0}

    def network(self, settings: Settings) -> Built:
        model = networks.network(settings, self.shape, self.head)
        return Built(model, model.predict_on_batch)

    def as_taught(self, batch: Batch, settings: Settings, rng: np.random.Generator) -> Batch:
        """The batch in the shapes that the model and its loss take."""
        return batch

    def untrained(self, settings: Settings) -> Trained:
        return self._build(self._completed(settings))[0]

    def train(self, settings: Settings) -> Trained:
        settings = self._completed(settings)
        result, network = self._build(settings)
        # The same layers, in a model of its own so that the saved one has no optimizer or loss.
        model = keras.Model(result.model.input, result.model.output)
        if settings.carry_state:
            model = networks.network(settings, self.shape, self.head, streams=BATCH)

        def validate() -> tuple[Scores, float]:
            result.model.set_weights(model.get_weights())
            return self.judge(self.validation.answers(network))

        windows = self.training.lengths.sum() if settings.carry_state else len(self.training)
        steps = int(np.clip(windows // BATCH, *STEPS_PER_EPOCH))
        supply, epochs = self._batches(settings), settings.epochs or EPOCHS
        history, scores = fit(model, self.loss(settings), supply, epochs, steps, validate)
        result.model.set_weights(model.get_weights())
        return replace(result, notes=replace(result.notes, history=history, validation=scores))

    def _completed(self, settings: Settings) -> Settings:
        if self.training.padding is not None:  # Keras's convolutions drop the mask
            settings.refuse(["filters"], "to sequences of different lengths")
        if self.training.rule == "every" or settings.decoder:
            settings.refuse(["average"], "where each step has an output")
        if self.training.tokens:
            settings.refuse(["augment", "vigour"], "to tokens")
        left_open = {k: v for k, v in self.defaults().items() if getattr(settings, k) is None}
        if settings.augment == 0:
            left_open = {k: v for k, v in left_open.items() if k not in FOR_MOVEMENT}
        if axis := left_open.get("rotate"):
            note(f"The sensor was worn at different angles, so training turns it about {axis}.")
        return replace(settings, carry_state=self._recipe.carry_state, **left_open)

    def _build(self, settings: Settings) -> tuple[Trained, Network]:
        seeded(settings.seed)
        built = self.network(settings)
        notes = Notes(
            labels=self.training.labels,
            table=self._recipe,
            feedback=built.feedback,
            seen=self._seen,
        )
        units = settings.units or networks.UNITS
        return Trained(built.model, notes, self._sample, units), built.as_deployed

    def _batches(self, settings: Settings) -> Iterator[Batch]:
        rng, training = np.random.default_rng(settings.seed), self.training
        augment = Augmenter(settings, training, self._recipe.columns, self.shape.inputs)
        supply = batches.window_batches(training, rng)
        if settings.carry_state:
            supply = batches.carried_batches(training, self._recipe.window or 1, rng)
        for batch in supply:
            augmented = replace(batch, inputs=augment(np.asarray(batch.inputs)))
            yield self.as_taught(augmented, settings, rng)
