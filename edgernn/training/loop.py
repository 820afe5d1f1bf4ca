"""The training loop, which keeps the best epoch."""

import time
from collections.abc import Callable, Generator, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass
from typing import Any

import keras
import numpy as np
from threadpoolctl import threadpool_limits

from edgernn.errors import InputError
from edgernn.formats.scores import Epoch, Scores
from edgernn.messages import note, progress, warn
from edgernn.training import interrupts
from edgernn.training.optimizers import scheduled

RUNAWAY = 3  # a loss has run away if it is this many times the first epoch's


@dataclass(frozen=True)
class Batch:
    inputs: np.ndarray | list[np.ndarray]
    targets: np.ndarray
    reset: np.ndarray | None = None  # for each row, whether carried state is cleared first
    weights: np.ndarray | None = None  # of each step's loss


@dataclass(frozen=True)
class _Best:
    epoch: int
    merit: float
    scores: Scores
    weights: list[np.ndarray]


class _Diverged(Exception):
    pass


def seeded(seed: int) -> np.random.Generator:
    """Seeds Keras, and returns a generator for the data."""
    keras.utils.set_random_seed(seed)
    return np.random.default_rng(seed)


def fit(
    model: keras.Model,
    loss: Callable[[Any, Any], Any],
    batches: Iterator[Batch],
    epochs: int,
    steps_per_epoch: int,
    validate: Callable[[], tuple[Scores, float]],
    optimizer: type[keras.optimizers.AdamW] = keras.optimizers.AdamW,
    averaged_share: float = 0,
) -> tuple[list[Epoch], Scores]:
    """Leaves `model` at the epoch that validated best. Returns the history, and that one's scores.

    `validate` scores the network that would be saved now, and gives its merit: higher is better.
    Once an epoch is done, divergence only ends training early. Within `interrupts.deferring`, so
    does an interrupt or a failure.

    The network that is scored and kept is the mean of the latest `averaged_share` of the epochs.
    """
    model.compile(scheduled(optimizer, epochs * steps_per_epoch), loss, jit_compile=False)
    # TensorFlow traces a step twice if the first trace makes variables.
    model.optimizer.build(model.trainable_variables)
    history: list[Epoch] = []
    latest: list[list[np.ndarray]] = []  # the weights after each epoch that is averaged
    best, started = None, time.monotonic()
    try:
        with closing(_epoch_losses(model, batches, epochs, steps_per_epoch)) as losses:
            for epoch, mean_loss in enumerate(losses, 1):
                latest = [*latest, model.get_weights()][-max(int(averaged_share * epoch), 1) :]
                weights = [np.mean(values, axis=0) for values in zip(*latest, strict=True)]
                model.set_weights(weights)
                scores, merit = validate()
                model.set_weights(latest[-1])
                if np.isnan(merit):
                    raise _Diverged
                interrupts.hold()
                if best is None or _is_better(merit, best, mean_loss, history[0].loss):
                    best = _Best(epoch, merit, scores, weights)
                history.append(
                    Epoch(
                        loss=mean_loss,
                        validation_accuracy=scores.accuracy,
                        validation_mae=scores.mae,
                        validation_si_sdr=scores.si_sdr,
                    )
                )
                seconds_left = (time.monotonic() - started) / epoch * (epochs - epoch)
                note(
                    f"Epoch {epoch} of {epochs}: loss {mean_loss:.4f}, validation {scores.metric} "
                    f"{scores.score:.4g}, {seconds_left / 60:.1f} min left"
                )
    except _Diverged:
        advice = "Look for extreme values in the data."
        if best is None:
            raise InputError(f"Training diverged. {advice}") from None
        warn(f"Training diverged in epoch {len(history) + 1}, and ends there. {advice}")
    except BaseException as error:
        if best is None:
            note("Training stopped in its first epoch, too early to keep its weights.")
            raise
        interrupts.defer(error)
    assert best is not None
    if len(history) < epochs:
        note(f"{len(history)} of {epochs} epochs were done. The model is epoch {best.epoch}'s.")
    model.set_weights(best.weights)
    return history, best.scores


def _is_better(merit: float, best: _Best, loss: float, first_loss: float) -> bool:
    """Of two epochs with equal merit the later is kept, unless its loss has run away."""
    return merit > best.merit or (merit == best.merit and loss <= RUNAWAY * first_loss)


def _epoch_losses(
    model: keras.Model, batches: Iterator[Batch], epochs: int, steps_per_epoch: int
) -> Generator[float, None, None]:
    """Trains, and yields the mean loss after each epoch. It ends early at an interrupt."""
    stateful_layers = [layer for layer in model.layers if getattr(layer, "stateful", False)]
    states = [state for layer in stateful_layers for state in layer.states]
    with (
        threadpool_limits(1, "blas"),  # numpy's idle threads spin, and take a core from TensorFlow
        ThreadPoolExecutor(1) as background,  # makes the next batch while this one trains
    ):
        upcoming = background.submit(next, batches)
        for epoch in range(1, epochs + 1):
            mean_loss = 0.0
            for _ in progress(range(steps_per_epoch), f"Epoch {epoch} of {epochs}"):
                if epoch > 1 and interrupts.is_pending():
                    return
                batch = upcoming.result()
                upcoming = background.submit(next, batches)
                if batch.reset is not None:
                    for state in states:
                        state.assign(np.where(batch.reset[:, None], 0, state.numpy()))
                model.reset_metrics()
                step_loss = model.train_on_batch(batch.inputs, batch.targets, batch.weights)
                mean_loss += step_loss / steps_per_epoch
            # The last step's loss does not show what that step did to the weights.
            if not all(np.isfinite(values).all() for values in (mean_loss, *model.get_weights())):
                raise _Diverged
            upcoming.result()  # validation may change what later batches hold
            yield float(mean_loss)
