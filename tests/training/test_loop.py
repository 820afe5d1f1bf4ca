import keras
import numpy as np
from threadpoolctl import ThreadpoolController

from edgernn.formats.scores import Scores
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
