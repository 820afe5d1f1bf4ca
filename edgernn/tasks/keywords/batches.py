"""Cut endless streams of scenes into batches, for backpropagation with carried state."""

from collections.abc import Iterator

import numpy as np

from edgernn.tasks.keywords.scenes import Composer
from edgernn.training.loop import Batch

STREAMS = 32
CHUNK_FRAMES = 100
# The chance that a stream's state is reset before a chunk. Some streams are short, to teach what
# follows a reset, and some run for minutes, to teach a state that never sees one.
RESET_CHANCES = np.geomspace(0.9, 0.005, STREAMS)


class _Stream:
    def __init__(self, composer: Composer, context: int) -> None:
        self._composer = composer
        self._context = context
        self._features, self._right = composer.scene()
        self._history = np.zeros((context, self._features.shape[1]), np.float32)

    def restart(self) -> None:
        """Forget the past, and skip the rest of any word that it cut in two."""
        self._history = np.zeros_like(self._history)
        quiet = np.flatnonzero(self._right[:, :-1].sum(axis=1) == 0)
        self._take(quiet[0] if len(quiet) else len(self._right))

    def chunk(self) -> tuple[np.ndarray, np.ndarray]:
        features, right = self._take(CHUNK_FRAMES)
        features = np.concatenate([self._history, features])
        self._history = features[CHUNK_FRAMES:]
        return features, right

    def _take(self, frames: int) -> tuple[np.ndarray, np.ndarray]:
        features, right = self._features, self._right
        while len(features) < frames:
            more_features, more_right = self._composer.scene()
            features = np.concatenate([features, more_features])
            right = np.concatenate([right, more_right])
        self._features, self._right = features[frames:], right[frames:]
        return features[:frames], right[:frames]


def stream_batches(composer: Composer, context: int, rng: np.random.Generator) -> Iterator[Batch]:
    """Each row goes on where it stopped, led by the `context` frames that convolutions need."""
    streams = [_Stream(composer, context) for _ in range(STREAMS)]
    while True:
        reset = rng.random(STREAMS) < RESET_CHANCES
        for index in np.flatnonzero(reset):
            streams[index].restart()
        features, right = zip(*(stream.chunk() for stream in streams), strict=True)
        yield Batch(np.stack(features), np.stack(right), reset)
