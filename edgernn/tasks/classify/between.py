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
# Shifts, as shares of a window. A spotter always has a window within an eighth of a gesture.
NEAR = 0.16  # a gesture that is shifted up to this far keeps its label
HALF_OUT = (0.45, 0.55)  # from the first it has none; past the second its neighbour would lead
FARTHEST = 1.4  # shifts past 1 all give pure rest, which is therefore common
AS_RECORDED, SHIFTED, BETWEEN = range(3)  # the kinds of example
SHIFTED_SHARE, BETWEEN_SHARE = 0.35, 0.3
BESIDE_ANOTHER = 0.3  # the share that have gestures on both sides, in place of rest
TREMOR = 0.1  # of rest, in deviations, unless the sensor's own noise is more


def lacks_rest(windows: Sequences, spread: Spread) -> bool:
    """Whether no label stands for rest, by its name or by its windows."""
    sample = windows.thinned(2000)
    x, labels, _ = sample.batch(np.arange(len(sample)), windows.steps)
    movement = (x.std(axis=1) / spread.deviation).mean(axis=1)
    is_still = any(np.median(movement[labels == label]) < STILL for label in np.unique(labels))
    return not is_still and not any(map(is_quiet, windows.labels))


def in_a_stream(batch: Batch, spread: Spread, rng: np.random.Generator) -> Batch:
    """Puts each gesture between rest or other gestures, and takes a shifted window of the three."""
    x = np.asarray(batch.inputs)
    count, steps, _ = x.shape
    kinds = rng.choice(
        3, count, p=[1 - SHIFTED_SHARE - BETWEEN_SHARE, SHIFTED_SHARE, BETWEEN_SHARE]
    )
    has_neighbours = rng.random((count,)) < BESIDE_ANOTHER
    far = rng.uniform(HALF_OUT[0], np.where(has_neighbours, HALF_OUT[1], FARTHEST)).clip(max=1)
    near = rng.uniform(0, NEAR, count)
    shifts = np.choose(kinds, [0, near, far]) * rng.choice([-1, 1], count)

    def side() -> np.ndarray:
        gestures = x[rng.permutation(count)]
        return np.where(has_neighbours[:, None, None], gestures, _rest(x, spread, rng))

    stream = np.concatenate([side(), x, side()], axis=1)
    rows = np.rint((1 + shifts) * steps).astype(int)[:, None] + np.arange(steps)
    inputs = stream[np.arange(count)[:, None], rows].astype(np.float32)
    return replace(batch, inputs=inputs, targets=np.where(kinds == BETWEEN, NONE, batch.targets))


def _rest(x: np.ndarray, spread: Spread, rng: np.random.Generator) -> np.ndarray:
    """A still sensor with some noise. Its pose lies between a gesture's last row and its mean."""
    others = x[rng.permutation(len(x))]
    share, tremor = rng.random((2, len(x), 1, 1))
    pose = share * others[:, -1:] + (1 - share) * others.mean(axis=1, keepdims=True)
    sensor_noise = 1.5 * np.median(np.abs(np.diff(x, axis=1)), axis=(0, 1))
    noise = np.maximum(TREMOR * spread.deviation, sensor_noise)
    return pose + rng.standard_normal(x.shape) * tremor * noise
