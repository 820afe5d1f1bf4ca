"""Show a classifier of gestures the time between them, and teach it to have no answer there.

Each recording is one gesture, but a stream also holds rest. As a keyword model does, the classifier
names a gesture about when it ends. At other times every label is to be equally likely.
"""

import math
from collections.abc import Iterator

import numpy as np

from edgernn.data.tables.sequences import Sequences
from edgernn.signal.row_events import is_quiet
from edgernn.tasks.classify.streams import FROM_RESET, Lesson, window_lesson
from edgernn.tasks.sequences.batches import BATCH, Spread
from edgernn.training.loop import Batch

NONE, EITHER = -1, -2  # the target where no label is to lead, and where any answer will do
STILL = 0.15  # a window that varies less than this share of the data's deviation is at rest
# From a gesture's first row, in windows. The spotter answers every quarter of one, so at least one
# answer names each gesture. One in the middle of the next has none, which parts the two events.
NAMED, MAY_BE_NAMED = (0.8, 1.05), (0.55, 1.27)
WITHOUT_REST = 0.35  # the share of gestures that the next one follows at once
LONGEST_REST = 3  # windows; short rests are the most common
ANSWERS = 8  # that are taught in each window's worth of a stream
# In the loss, beside 1 for NONE: an answer that names a gesture, which is rarer, and each of the
# ANSWERS copies of a window's answer.
NAMED_WEIGHT, WINDOW_WEIGHT = 2, 0.5
TREMOR = 0.1  # of rest, in deviations, unless the sensor's own noise is more


def lacks_rest(windows: Sequences, spread: Spread) -> bool:
    """Whether no label stands for rest, by its name or by its windows."""
    sample = windows.thinned(2000)
    x, labels, _ = sample.batch(np.arange(len(sample)), windows.steps)
    movement = (x.std(axis=1) / spread.deviation).mean(axis=1)
    is_still = any(np.median(movement[labels == label]) < STILL for label in np.unique(labels))
    return not is_still and not any(map(is_quiet, windows.labels))


def gesture_lessons(
    batches: Iterator[Batch],
    labels: int,
    spread: Spread,
    averaged_rows: int,
    rng: np.random.Generator,
) -> Iterator[Lesson]:
    """Streams of gestures and rest. Each answer is the mean over `averaged_rows`."""
    streams = [_Stream(len(spread.mean)) for _ in range(FROM_RESET, BATCH)]
    # The two last rows are for EITHER and NONE.
    targets_by_label = np.vstack([np.eye(labels), np.full((2, labels), 1 / labels)])
    for batch in batches:
        gestures = np.asarray(batch.inputs)
        steps, rests = gestures.shape[1], _rest(gestures, spread, rng)
        for place, stream in enumerate(streams, FROM_RESET):
            if len(stream.rows) < steps:
                has_rest = rng.random() >= WITHOUT_REST
                rest_rows = int(has_rest * rng.random() ** 2 * LONGEST_REST * steps)
                rest = np.resize(rests[place], (rest_rows, gestures.shape[2]))
                stream.add(gestures[place], batch.targets[place], rest)
        rows, wanted = map(np.array, zip(*(stream.take(steps) for stream in streams), strict=True))

        lasts = np.linspace(averaged_rows - 1, steps - 1, ANSWERS).astype(int)
        ago = lasts[:, None] - np.arange(steps)
        shares = ((ago >= 0) & (ago < averaged_rows)) / averaged_rows
        wanted = wanted[:, lasts]
        weights = np.select([wanted == EITHER, wanted == NONE], [0, 1], NAMED_WEIGHT)
        whole = window_lesson(batch, labels, None, is_averaged=averaged_rows > 1)
        assert whole.shares is not None
        yield Lesson(
            _after_windows(gestures, rows),
            _after_windows(whole.shares, np.tile(shares, (len(streams), 1, 1))),
            _after_windows(whole.targets, targets_by_label[wanted]),
            _after_windows(WINDOW_WEIGHT * whole.weights, weights),
        )


def _after_windows(of_windows: np.ndarray, of_streams: np.ndarray) -> np.ndarray:
    """A batch starts with the windows from a reset, each of which repeats its one answer."""
    first = np.broadcast_to(of_windows[:FROM_RESET], (FROM_RESET, *of_streams.shape[1:]))
    return np.concatenate([first, of_streams])


class _Stream:
    """Rows that are yet to be taught, and the target of an answer at each."""

    def __init__(self, features: int) -> None:
        self.rows = np.zeros((0, features), np.float32)
        self._targets = np.zeros(0, int)  # these run on past the rows, as a gesture's answer does

    def add(self, gesture: np.ndarray, label: int, rest: np.ndarray) -> None:
        start, steps = len(self.rows), len(gesture)
        self.rows = np.vstack([self.rows, gesture, rest], dtype=np.float32)
        missing = len(self.rows) + steps - len(self._targets)
        self._targets = np.append(self._targets, np.full(missing, NONE))
        for (first, last), target in ((MAY_BE_NAMED, EITHER), (NAMED, label)):
            self._targets[start + int(first * steps) : start + math.ceil(last * steps)] = target

    def take(self, steps: int) -> tuple[np.ndarray, np.ndarray]:
        taken = self.rows[:steps], self._targets[:steps]
        self.rows, self._targets = self.rows[steps:], self._targets[steps:]
        return taken


def _rest(x: np.ndarray, spread: Spread, rng: np.random.Generator) -> np.ndarray:
    """A still sensor with some noise. Its pose lies between a gesture's last row and its mean."""
    others = x[rng.permutation(len(x))]
    share, tremor = rng.random((2, len(x), 1, 1))
    pose = share * others[:, -1:] + (1 - share) * others.mean(axis=1, keepdims=True)
    sensor_noise = 1.5 * np.median(np.abs(np.diff(x, axis=1)), axis=(0, 1))
    noise = np.maximum(TREMOR * spread.deviation, sensor_noise)
    return pose + rng.standard_normal(x.shape) * tremor * noise
