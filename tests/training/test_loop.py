import keras
import numpy as np
import pytest
from threadpoolctl import ThreadpoolController

from edgernn import InputError
from edgernn.formats.scores import Scores
from edgernn.training import interrupts
from edgernn.training.loop import Batch, fit


def test_batches_are_made_on_one_blas_thread_and_the_callers_count_returns():
    blas = ThreadpoolController().select(user_api="blas")
    model = keras.Sequential([keras.Input((None, 3)), keras.layers.Dense(2)])
    inputs, seen = np.ones((1, 20, 3), np.float32), set()

    def threads():
        return {library["num_threads"] for library in blas.info()}

    def batches():
        while True:
            seen.update(threads())
            yield Batch(inputs, inputs[..., :2])

    scores = Scores(examples=1, mae=0.0)
    with blas.limit(limits=2):
        fit(model, keras.losses.mean_squared_error, batches(), 1, 2, lambda: (scores, 0.0))
        assert (seen, threads()) == ({1}, {2})


class Run:
    """Epochs of two steps. `events` has, by epoch, a factor for its targets or an error."""

    def __init__(self, merits, events):
        self.model = keras.Sequential([keras.Input((3,)), keras.layers.Dense(2)])
        self.merits, self.events, self.weights = merits, events, []

    def batches(self):
        for step in range(100):
            event = self.events.get(step // 2 + 1, 1) if step % 2 else 1
            if isinstance(event, BaseException):
                raise event
            yield Batch(np.ones((1, 3)), np.full((1, 2), 5.0 * event))

    def validate(self):
        self.weights.append(self.model.get_weights()[0])
        return Scores(examples=1, mae=len(self.weights)), self.merits[len(self.weights) - 1]

    def kept_epoch(self):
        loss, epochs = keras.losses.mean_squared_error, len(self.merits)
        _, scores = fit(self.model, loss, self.batches(), epochs, 2, self.validate)
        np.testing.assert_array_equal(self.model.get_weights()[0], self.weights[scores.mae - 1])
        return scores.mae


@pytest.mark.parametrize(
    ("merits", "events"), [([1, 3, 2, 9], {4: np.nan}), ([1, 3, 2, np.nan], {})]
)
def test_late_divergence_leaves_the_best_epoch(merits, events, capsys):
    assert Run(merits, events).kept_epoch() == 2
    assert "diverged in epoch 4" in capsys.readouterr().err


def test_of_equal_epochs_the_last_is_kept_unless_its_loss_ran_away():
    assert Run([0, 0, 0, 0], {4: 1000}).kept_epoch() == 3


def test_divergence_in_the_first_epoch_is_an_error():
    with pytest.raises(InputError, match="diverged"):
        Run([1, 2], {1: np.nan}).kept_epoch()


@pytest.mark.parametrize("error", [KeyboardInterrupt(), MemoryError()])
def test_a_late_failure_waits_until_the_best_epoch_is_handed_over(error):
    with pytest.raises(type(error)), interrupts.deferring():
        kept = Run([1, 3, 2, 9], {4: error}).kept_epoch()
    assert kept == 2


def test_the_mean_of_the_latest_epochs_is_scored_and_kept_but_not_trained_on():
    def weights_scored(share):
        keras.utils.set_random_seed(0)
        run = Run([0] * 4, {})
        loss = keras.losses.mean_squared_error
        fit(run.model, loss, run.batches(), 4, 2, run.validate, averaged_share=share)
        np.testing.assert_array_equal(run.model.get_weights()[0], run.weights[-1])
        return run.weights

    plain, averaged = weights_scored(0), weights_scored(0.75)
    np.testing.assert_allclose(averaged[-1], np.mean(plain[1:], axis=0), rtol=1e-6)
