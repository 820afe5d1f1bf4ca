"""Cut a stream of audio at its pauses, as it arrives."""

from collections import deque

import numpy as np

from edgernn.graph.front_ends import SAMPLE_RATE

FRAME = SAMPLE_RATE // 50
# In frames of 20 ms.
STEP = 5  # between looks at what has come
PAUSE = 25  # ends an utterance; the gaps inside a phrase are shorter
MARGIN = 10  # kept at each end, for weak consonants
SHORTEST = 6  # fewer loud frames are a click
LONGEST = 500  # and it is cut with no pause
KEPT_WHILE_QUIET = 75  # the room's level is not known at first, so these are judged again
ROOM_MEMORY = 500
# In decibels above a power of 1.
QUIETEST_ROOM = 5.0
ABOVE_ROOM, PEAK_ABOVE_ROOM, BELOW_PEAK = 9.0, 15.0, 35.0


class UtteranceCutter:
    """What it cuts does not depend on the sizes of the blocks that it is fed."""

    def __init__(self) -> None:
        self._unread = np.zeros(0, np.int16)
        self._frames: list[np.ndarray] = []
        self._levels: deque[float] = deque(maxlen=ROOM_MEMORY + LONGEST)

    def feed(self, samples: np.ndarray) -> list[np.ndarray]:
        """The utterances that have now ended."""
        self._unread = np.concatenate([self._unread, samples])
        ended = []
        while len(self._unread) >= STEP * FRAME:
            self._read(STEP)
            ended += self._cut(is_last=False)
        return ended

    def finish(self) -> list[np.ndarray]:
        """The utterance that was under way, if any."""
        self._read(len(self._unread) // FRAME)
        return self._cut(is_last=True)

    def _read(self, count: int) -> None:
        frames = self._unread[: count * FRAME].reshape(count, FRAME)
        self._unread = self._unread[count * FRAME :]
        self._levels.extend(10 * np.log10(frames.var(axis=1) + 1))
        self._frames.extend(frames)

    def _cut(self, is_last: bool) -> list[np.ndarray]:
        loud, count = self._loud_frames(), len(self._frames)
        if not len(loud):
            del self._frames[:-KEPT_WHILE_QUIET]
            return []
        before_pauses = np.flatnonzero(np.diff(loud, append=count) > PAUSE)
        if len(before_pauses):
            loud = loud[: before_pauses[0] + 1]
        elif not is_last and count < LONGEST:
            return []
        start, end = max(loud[0] - MARGIN, 0), loud[-1] + 1 + MARGIN
        utterance = np.concatenate(self._frames[start:end])
        del self._frames[:end]
        later = self._cut(is_last)
        return [utterance, *later] if len(loud) >= SHORTEST else later

    def _loud_frames(self) -> np.ndarray:
        if not self._frames:
            return np.zeros(0, int)
        heard = np.array(self._levels)
        levels = heard[-len(self._frames) :]
        room = max(np.percentile(heard[-ROOM_MEMORY:], 10), QUIETEST_ROOM)
        if levels.max() < room + PEAK_ABOVE_ROOM:
            return np.zeros(0, int)
        return np.flatnonzero(levels > max(room + ABOVE_ROOM, levels.max() - BELOW_PEAK))
