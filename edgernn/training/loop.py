"""The training loop: AdamW with clipping and a cosine schedule, keeping the best epoch."""

import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any

import keras
import numpy as np

from edgernn.errors import InputError
from edgernn.messages import note, progress

PEAK_LEARNING_RATE = 4e-3
WARMUP_SHARE = 0.03
WEIGHT_DECAY = 0.05
GRADIENT_NORM_LIMIT = 1.0


@dataclass(frozen=True)
class Batch:
    inputs: np.ndarray
    targets: np.ndarray
    reset: np.ndarray  # for each row, whether carried state is cleared first


@dataclass(frozen=True)
class Epoch:
    loss: float
    validation_score: float  # higher is better


def fit(
    model: keras.Model,
    loss: Callable[[Any, Any], Any],
    batches: Iterator[Batch],
    epochs: int,
    steps_per_epoch: int,
    validate: Callable[[], float],
) -> list[Epoch]:
    """Train `model`, and leave it with the weights of the epoch that validated best."""
    steps = epochs * steps_per_epoch
    warmup = max(int(WARMUP_SHARE * steps), 1)
    schedule = keras.optimizers.schedules.CosineDecay(
        0.0, steps - warmup, alpha=0.01, warmup_target=PEAK_LEARNING_RATE, warmup_steps=warmup
    )
    optimizer = keras.optimizers.AdamW(
        schedule, weight_decay=WEIGHT_DECAY, global_clipnorm=GRADIENT_NORM_LIMIT
    )
    optimizer.exclude_from_weight_decay(var_names=["bias", "beta", "gamma"])
    model.compile(optimizer, loss, jit_compile=False)
    states = [
        s for layer in model.layers if getattr(layer, "stateful", False) for s in layer.states
    ]

    history: list[Epoch] = []
    best_weights = model.get_weights()
    started = time.monotonic()
    with ThreadPoolExecutor(1) as background:  # makes the next batch while this one trains
        upcoming = background.submit(next, batches)
        for epoch in range(1, epochs + 1):
            mean_loss = 0.0
            for _ in progress(range(steps_per_epoch), f"Epoch {epoch} of {epochs}"):
                batch, upcoming = upcoming.result(), background.submit(next, batches)
                for state in states:
                    state.assign(state.numpy() * ~batch.reset[:, None])
                model.reset_metrics()
                mean_loss += model.train_on_batch(batch.inputs, batch.targets) / steps_per_epoch
            if not np.isfinite(mean_loss):
                raise InputError("Training diverged. Look for extreme values in the data.")
            score = validate()
            if all(score >= earlier.validation_score for earlier in history):
                best_weights = model.get_weights()
            history.append(Epoch(mean_loss, score))
            left = (time.monotonic() - started) / epoch * (epochs - epoch)
            note(
                f"Epoch {epoch} of {epochs}: loss {mean_loss:.4f}, validation {abs(score):.4f}, "
                f"{left / 60:.1f} min left"
            )
    model.set_weights(best_weights)
    return history
