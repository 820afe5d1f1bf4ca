"""Endless batches: windows in random order, or streams that go on where they stopped."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from edgernn.data.tables.sequences import Sequences
from edgernn.training.loop import Batch

BATCH = 64
JUMP_CHANCE = 1 / 16  # that a stream starts again somewhere else, before each window


@dataclass(frozen=True)
class Spread:
    """Of each feature, or of each value to predict."""

    mean: np.ndarray
    deviation: np.ndarray

    @classmethod
    def of(cls, rows: np.ndarray) -> "Spread":
        mean, deviation = rows.mean(axis=0, dtype=float), rows.std(axis=0, dtype=float)
        # One that never moved may move in use, and must not then swamp the others.
        still = deviation <= 1e-6 * np.abs(mean)
        return cls(mean, np.where(still, np.maximum(np.abs(mean), 1), deviation))


def window_batches(windows: Sequences, rng: np.random.Generator) -> Iterator[Batch]:
    order, steps = np.zeros(0, int), windows.steps
    while True:
        while len(order) < BATCH:
            order = np.append(order, rng.permutation(len(windows)))
        chosen, order = order[:BATCH], order[BATCH:]
        yield _batch(windows, chosen, steps)


def carried_batches(
    recordings: Sequences, window: int, rng: np.random.Generator
) -> Iterator[Batch]:
    """Truncated backpropagation: each row of a batch is the window after its last one."""
    odds = recordings.lengths / recordings.lengths.sum()
    owners, offsets = np.zeros(BATCH, int), np.full(BATCH, recordings.lengths[0])
    while True:
        reset = (offsets + window > recordings.lengths[owners]) | (rng.random(BATCH) < JUMP_CHANCE)
        owners[reset] = rng.choice(len(recordings), reset.sum(), p=odds)
        offsets[reset] = rng.integers(recordings.lengths[owners[reset]] - window + 1)
        streams = recordings.take(owners)
        streams = replace(streams, starts=streams.starts + offsets, lengths=np.full(BATCH, window))
        yield replace(_batch(streams, np.arange(BATCH), window), reset=reset)
        offsets += window


def _batch(sequences: Sequences, chosen: np.ndarray, steps: int) -> Batch:
    inputs, targets, real = sequences.batch(chosen, steps)
    has_idle_steps = sequences.rule == "every" and sequences.padding is not None
    return Batch(inputs, targets, weights=real.astype(np.float32) if has_idle_steps else None)
