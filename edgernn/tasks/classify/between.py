"""Show a classifier of gestures the time between them, and teach it to have no answer there.

Each recording is one gesture, but a stream's windows also hold rest, and parts of gestures.
"""

from dataclasses import replace

import numpy as np

from edgernn.data.tables.sequences import Sequences
from edgernn.signal.row_events import is_quiet
from edgernn.tasks.sequences.batches import Spread
from edgernn.training.loop import Batch

NONE = -1  # the target of a window for which every label is to be equally likely
STILL = 0.15  # a window that varies less than this share of the data's deviation is at rest
# As shares of a window. A spotter always has a window within an eighth of a gesture.
NEAR, HALF_OUT = 0.16, (0.45, 0.55)
SHIFTED, BETWEEN, BESIDE_ANOTHER = 0.35, 0.3, 0.3  # shares of the examples
TREMOR = 0.1  # of rest, in deviations, unless the sensor's own noise is more


def lacks_rest(windows: Sequences, spread: Spread) -> bool:
    """Whether no label stands for rest, by its name or by its windows."""
    sample = windows.thinned(2000)
    x, labels, _ = sample.batch(np.arange(len(sample)), windows.steps)
    movement = (x.std(axis=1) / spread.deviation).mean(axis=1)
    is_still = any(np.median(movement[labels == label]) < STILL for label in np.unique(labels))
    return not is_still and not any(map(is_quiet, windows.labels))


def in_a_stream(batch: Batch, spread: Spread, rng: np.random.Generator) -> Batch:
    x = np.asarray(batch.inputs)
    count, steps, _ = x.shape
    kind = rng.choice(3, count, p=[1 - SHIFTED - BETWEEN, SHIFTED, BETWEEN])
    has_neighbours = rng.random((count,)) < BESIDE_ANOTHER
    far = rng.uniform(HALF_OUT[0], np.where(has_neighbours, HALF_OUT[1], 1.4)).clip(max=1)
    shifts = np.choose(kind, [0, rng.uniform(0, NEAR, count), far]) * rng.choice([-1, 1], count)
    sides = [
        np.where(has_neighbours[:, None, None], x[rng.permutation(count)], _rest(x, spread, rng))
        for _ in range(2)
    ]
    rows = np.rint((1 + shifts) * steps).astype(int)[:, None] + np.arange(steps)
    stream = np.concatenate([sides[0], x, sides[1]], axis=1)
    inputs = stream[np.arange(count)[:, None], rows].astype(np.float32)
    return replace(batch, inputs=inputs, targets=np.where(kind == 2, NONE, batch.targets))


def _rest(x: np.ndarray, spread: Spread, rng: np.random.Generator) -> np.ndarray:
    """Still, in a pose between that in which some gesture ends and the mean of its rows."""
    others = x[rng.permutation(len(x))]
    share, tremor = rng.random((2, len(x), 1, 1))
    pose = share * others[:, -1:] + (1 - share) * others.mean(axis=1, keepdims=True)
    noise = np.maximum(
        TREMOR * spread.deviation, 1.5 * np.median(np.abs(np.diff(x, axis=1)), (0, 1))
    )
    return pose + rng.standard_normal(x.shape) * tremor * noise
