"""Endless batches: windows in random order, or streams that go on where they stopped."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from edgernn.data.tables.sequences import Sequences
from edgernn.training.loop import Batch

BATCH = 64
WINDOWS_IN_A_RUN = 16  # on average, before a stream starts again somewhere else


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
        inputs, targets, real = windows.batch(chosen, steps)
        has_idle_steps = windows.rule == "every" and windows.padding is not None
        yield Batch(inputs, targets, weights=real.astype(np.float32) if has_idle_steps else None)


def carried_batches(
    recordings: Sequences, window: int, rng: np.random.Generator
) -> Iterator[Batch]:
    """Truncated backpropagation: each row of a batch is the window after its last one.

    Every row of a recording is trained on about equally often. Later rows are reached by streams
    that began earlier, so the first row gets the starts that would lie up to one run before it.
    A stream goes on to the very last row, and the steps past that weigh nothing.
    """
    lengths, run = recordings.lengths, WINDOWS_IN_A_RUN * window
    odds = (lengths + run) / (lengths + run).sum()
    current = np.zeros(BATCH, int)  # each stream's recording
    offsets = np.full(BATCH, lengths[0])  # at its end, so that all begin with a reset
    while True:
        jumps = rng.random(BATCH) < 1 / WINDOWS_IN_A_RUN
        reset = jumps | (offsets >= lengths[current])
        current[reset] = rng.choice(len(recordings), reset.sum(), p=odds)
        offsets[reset] = np.maximum(rng.integers(-run, lengths[current[reset]]), 0)
        streams = recordings.take(current)
        windows = replace(
            streams,
            starts=streams.starts + offsets,
            lengths=np.minimum(streams.lengths - offsets, window),
        )
        inputs, targets, real = windows.batch(np.arange(BATCH), window)
        yield Batch(inputs, targets, reset, real.astype(np.float32))
        offsets += window
