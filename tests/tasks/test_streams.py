"""The streams that a classifier is trained on, against the network that is saved."""

import numpy as np
import pytest

from edgernn.data.tables.sequences import Sequences
from edgernn.tasks.classify import streams
from edgernn.tasks.classify.streams import FROM_RESET
from edgernn.tasks.sequences.batches import BATCH, Spread
from edgernn.training.loop import Batch
from edgernn.training.settings import NetworkSettings

pytestmark = pytest.mark.filterwarnings("ignore")  # Keras's own

STEPS = 20


def test_some_windows_grow_out_of_the_one_before():
    levels = [Batch(np.full((BATCH, STEPS, 1), level), np.zeros(BATCH)) for level in (0.0, 1.0)]
    _, second = streams.faded(iter(levels), np.random.default_rng(0))
    rows = second.inputs[..., 0]
    assert (rows[:FROM_RESET] == 1).all() and (rows[:, STEPS // 2 :] == 1).all()
    assert 0.2 < np.mean(rows[FROM_RESET:, 0] < 1) < 0.7 and (np.diff(rows) >= 0).all()


@pytest.mark.parametrize(
    ("is_averaged", "shares"), [(True, [0.5, 0.5, 0]), (False, [0, 1, 0])], ids=["mean", "last"]
)
def test_padding_has_no_share_in_an_answer(is_averaged, shares):
    batch = Batch(np.array([[[1], [2], [-8]]]), np.array([1]))
    assert streams.window_lesson(batch, 2, -8, is_averaged).shares.tolist() == [[shares]]


def test_batches_on_end_are_one_run_of_the_saved_network_from_each_reset():
    from keras import layers

    from edgernn.tasks.classify.carried_network import carried_network, context_rows
    from edgernn.tasks.sequences.networks import Architecture, NetworkShape, network

    rng, one = np.random.default_rng(0), np.zeros(1, int)
    x = rng.normal(3, 2, (BATCH, 3 * STEPS, 2)).astype(np.float32)
    sequences = Sequences(x[0], one, one + STEPS, one, one, "every", ["a", "b"])
    architecture = Architecture(NetworkSettings(units=4), filters=3)
    shape = NetworkShape(sequences, None, Spread.of(x[0]))
    saved, taught = (
        network(architecture, shape, layers.Dense(2)),
        carried_network(architecture, shape),
    )
    saved.set_weights([rng.normal(0, 0.4, weights.shape) for weights in saved.get_weights()])
    taught.set_weights(saved.get_weights())

    windows = (Batch(part, np.zeros((BATCH, STEPS), int)) for part in np.split(x, 3, axis=1))
    lessons = (streams.window_lesson(batch, 2, None, False) for batch in windows)
    starts, (state,) = np.zeros(BATCH, int), taught.get_layer("gru_1").states
    for place, batch in enumerate(streams.carried(lessons, context_rows(architecture), rng)):
        state.assign(np.where(batch.reset[:, None], 0, state.numpy()))
        starts[batch.reset] = place * STEPS
        logits = np.array(taught(batch.inputs))
    assert (starts[:FROM_RESET] == 2 * STEPS).all() and len(set(starts)) == 3
    for start in set(starts):
        expected = np.array(saved(x[starts == start, start:]))[:, -STEPS:]
        np.testing.assert_allclose(logits[starts == start], expected, atol=1e-4)
