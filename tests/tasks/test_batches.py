"""Batches for a network that carries its state."""

from itertools import islice, pairwise

import numpy as np

from edgernn.data.tables.sequences import Sequences
from edgernn.tasks.sequences.batches import carried_batches

LENGTHS, WINDOW = np.array([37, 90, 1000]), 10


def batches(count):
    """Each row's input and answer are its own number."""
    rows = np.arange(LENGTHS.sum(), dtype=np.float32)[:, None]
    starts = np.cumsum(LENGTHS) - LENGTHS
    recordings = Sequences(rows, starts, LENGTHS, np.arange(3), rows, "every", [])
    return list(islice(carried_batches(recordings, WINDOW, np.random.default_rng(0)), count))


def test_the_first_and_last_rows_of_a_recording_train_as_often_as_any():
    trained = np.concatenate([batch.targets[batch.weights == 1, 0] for batch in batches(2000)])
    counts = np.bincount(trained.astype(int), minlength=LENGTHS.sum())
    np.testing.assert_allclose(counts, counts.mean(), rtol=0.15)


def test_state_is_carried_only_to_the_next_row_of_the_same_recording():
    for before, after in pairwise(batches(100)):
        last, first = before.inputs[~after.reset, -1, 0], after.inputs[~after.reset, 0, 0]
        assert len(first) and (first == last + 1).all()
        assert not np.isin(first, np.cumsum(LENGTHS)).any()
