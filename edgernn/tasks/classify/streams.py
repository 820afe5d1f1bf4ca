"""Join windows into streams, so that a classifier learns to answer on one carried state.

Each row of a batch goes on from the same row of the batch before. Some rows are single windows
from a reset instead, so that the model also classifies those, as `evaluate` and `run` ask it to.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from edgernn.tasks.sequences.batches import BATCH, WINDOWS_IN_A_RUN
from edgernn.training.loop import Batch

FROM_RESET = BATCH // 4  # the first rows of each batch
FADED_SHARE, LONGEST_FADE = 0.5, 0.4  # of the joins; of a window


@dataclass(frozen=True)
class Lesson:
    """A window's worth of rows for each stream, and the answers that are wanted in them."""

    rows: np.ndarray  # (streams, steps, features)
    # (streams, answers, steps): each answer is this mean of logits. None for one at each step.
    shares: np.ndarray | None
    targets: np.ndarray  # (streams, answers, labels): probabilities
    weights: np.ndarray  # (streams, answers)


def window_lesson(batch: Batch, labels: int, padding: float | None, is_averaged: bool) -> Lesson:
    """The answers that separate windows have."""
    rows, targets = np.asarray(batch.inputs), np.eye(labels)[batch.targets]
    is_real = np.ones(rows.shape[:2], bool) if padding is None else (rows != padding).any(axis=2)
    if targets.ndim == 3:  # a label for each row
        return Lesson(rows, None, targets, is_real)
    counts = is_real.sum(axis=1, keepdims=True)
    chosen = is_real if is_averaged else is_real & (is_real.cumsum(axis=1) == counts)
    shares = chosen / chosen.sum(axis=1, keepdims=True).clip(1)
    return Lesson(rows, shares[:, None], targets[:, None], np.ones((len(rows), 1)))


def faded(batches: Iterator[Batch], rng: np.random.Generator) -> Iterator[Batch]:
    """Some windows grow out of the one before, as one activity does out of another.

    If every change were abrupt, the model could hold its answer until the next jolt.
    """
    before = None
    for batch in batches:
        rows = np.asarray(batch.inputs)
        if before is not None:
            lengths = rng.uniform(0, LONGEST_FADE * rows.shape[1], BATCH)
            lengths *= (rng.random(BATCH) < FADED_SHARE) & (np.arange(BATCH) >= FROM_RESET)
            share = (np.arange(1, rows.shape[1] + 1) / lengths.clip(1)[:, None]).clip(max=1)
            # Played backwards, the window before goes on with no jump.
            rows = before[:, ::-1] + share[..., None] * (rows - before[:, ::-1])
        yield Batch(rows, batch.targets)
        before = rows


def carried(lessons: Iterator[Lesson], context: int, rng: np.random.Generator) -> Iterator[Batch]:
    """Batches for `carried_network`. Its convolutions are shown `context` earlier rows."""
    rows = is_heard = None
    for lesson in lessons:
        _, steps, features = lesson.rows.shape
        if rows is None or is_heard is None:
            rows, is_heard = np.zeros((BATCH, context, features)), np.zeros((BATCH, context, 1))
        reset = (np.arange(BATCH) < FROM_RESET) | (rng.random(BATCH) < 1 / WINDOWS_IN_A_RUN)
        kept = slice(rows.shape[1] - context, None)
        rows = np.hstack([rows[:, kept], lesson.rows])
        is_heard = np.hstack(
            [is_heard[:, kept] * ~reset[:, None, None], np.ones((BATCH, steps, 1))]
        )
        inputs = [rows, is_heard, *([] if lesson.shares is None else [lesson.shares])]
        yield Batch(
            [x.astype(np.float32) for x in inputs],
            lesson.targets.astype(np.float32),
            reset,
            lesson.weights.astype(np.float32),
        )
