"""A small GRU that learns what the linear predictor misses, as in a machine with several modes.

It reads every signal up to one step, and gives the linear predictor's departures at the next.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import keras
import numpy as np
from keras import layers

from edgernn.formats.scores import Epoch, Scores
from edgernn.messages import note
from edgernn.tasks.anomaly.fitting import LinearFit, earlier_and_later
from edgernn.tasks.anomaly.predictor import changes, rms
from edgernn.training.loop import Batch, fit, seeded

# The units are for every eight columns. With more units or lags, eight outgrow 8 KB of flash.
UNITS, SIGNALS_OF_EIGHT_COLUMNS, MOST_UNITS, LAGS = 4, 16, 16, 4
# The GRU's activations need no table. A hard sigmoid rises in a straight line from -3 to 3.
ACTIVATION, RAMP = "hard_sigmoid", 6
BATCH, WINDOW, EPOCHS, STEPS_PER_EPOCH = 64, 32, 8, 120
SETTLING_STEPS = 8  # at a window's start, in which the mode cannot be known yet
# It must cut some signal's held-out departures to the first share, and raise none to the second.
BETTER_IF, WORSE_IF = 0.8, 1.1
MOST_JUDGED_STEPS = 50_000  # of each recording


@dataclass(frozen=True)
class Example:
    """One recording. Each row of `departures` is for the step after that row of `changes`."""

    changes: np.ndarray
    departures: np.ndarray

    def __getitem__(self, steps: slice) -> "Example":
        return Example(self.changes[steps], self.departures[steps])


@dataclass(frozen=True)
class Correction:
    fit: LinearFit  # that it corrects
    model: keras.Model
    history: list[Epoch]
    # What it leaves, as in LinearFit.
    departures: np.ndarray
    held_out_departures: np.ndarray


def tried_correction(fit: LinearFit, rival: LinearFit, is_demanded: bool) -> Correction | None:
    """None if `rival`, which may have more lags than `fit`, does about as well alone."""
    note("Trying a small GRU, which may follow several modes of running.")
    earlier, later = (_examples(fit, part) for part in earlier_and_later(fit.signals))
    model, history = _fitted(earlier, later)
    unseen, least = _corrected(model, later), fit.least_departures
    linear = _corrected(None, _examples(rival, earlier_and_later(rival.signals)[1]))
    shares = rms(unseen).clip(least) / (rms(linear) * rival.sizes / fit.sizes).clip(least)
    is_kept = is_demanded or (shares.min() < BETTER_IF and shares.max() < WORSE_IF)
    note(
        f"On held-out data, the GRU leaves {shares.min():.0%} to {shares.max():.0%} of each "
        f"departure. It is {'kept' if is_kept else 'dropped'}."
    )
    if not is_kept:
        return None
    note("It takes about 3 KB of flash. To do without it, give --predictor linear.")
    return Correction(fit, model, history, _corrected(model, _examples(fit, fit.signals)), unseen)


def _examples(fit: LinearFit, signals: list[np.ndarray]) -> list[Example]:
    """In usual departures, as the network has them."""
    predictor = fit.predictor
    return [
        Example(
            changes(recording, predictor.drifts)[predictor.lags - 1 : -1] / fit.sizes,
            predictor.departures([recording]) / fit.sizes,
        )
        for recording in signals
        if len(recording) > predictor.lags + 1
    ]


def _fitted(training: list[Example], validation: list[Example]) -> tuple[keras.Model, list[Epoch]]:
    rng, signals = seeded(0), training[0].changes.shape[1]
    spread = rms(np.concatenate([example.changes for example in training])).clip(1)
    given = keras.Input((None, signals))
    x = layers.Rescaling((1 / spread).tolist(), name="scale_modes")(given)
    units = min(UNITS * math.ceil(signals / SIGNALS_OF_EIGHT_COLUMNS), MOST_UNITS)
    gru = layers.GRU(units, ACTIVATION, ACTIVATION, return_sequences=True, name="modes")
    x = layers.Rescaling(RAMP, name="scale_states")(gru(x))
    # Each unit starts at the ramp's foot, and so learns as well as a ReLU. A true ReLU has no top,
    # so a large fault could shut its gate for good.
    *kernels, biases = gru.get_weights()
    biases[0, -units:] = -RAMP / 2
    gru.set_weights([*kernels, biases])
    model = keras.Model(
        given, layers.Dense(signals, kernel_initializer="zeros", name="expected")(x)
    )

    def validate() -> tuple[Scores, float]:
        errors = _corrected(model, validation)
        scores = Scores(examples=len(errors), mae=float(np.abs(errors).mean()))
        return scores, -float(np.mean(errors**2))

    batches = _batches(training, rng)
    history, _ = fit(model, keras.losses.Huber(2.0), batches, EPOCHS, STEPS_PER_EPOCH, validate)
    return model, history


def _corrected(model: keras.Model | None, examples: list[Example]) -> np.ndarray:
    """The departures that are left, end to end. Each recording starts from a reset."""
    parts = [example[:MOST_JUDGED_STEPS] for example in examples]
    if model is None:
        return np.concatenate([part.departures for part in parts])
    return np.concatenate(
        [part.departures - model.predict_on_batch(part.changes[None])[0] for part in parts]
    )


def _batches(examples: list[Example], rng: np.random.Generator) -> Iterator[Batch]:
    starts = np.array([max(len(example.changes) - WINDOW + 1, 0) for example in examples])
    weights = np.tile(np.arange(WINDOW) >= SETTLING_STEPS, (BATCH, 1)).astype(np.float32)
    while True:
        chosen = rng.choice(len(examples), BATCH, p=starts / starts.sum())
        pairs = zip(chosen, rng.integers(starts[chosen]), strict=True)
        windows = [examples[place][first : first + WINDOW] for place, first in pairs]
        inputs = np.array([window.changes for window in windows], np.float32)
        targets = np.array([window.departures for window in windows], np.float32)
        yield Batch(inputs, targets, weights=weights)
