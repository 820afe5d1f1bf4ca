"""Find the state of a step model that is a history: the last few frames of some value.

Its elements are then laid out frame by frame, each frame as that value lies. So a convolution
finds them in long runs, and the C can keep them as a ring.
"""

from collections.abc import Iterator

import numpy as np

from edgernn.importers.tensors.ids import places_among

NONE = -1


class Histories:
    """An element of the state is known by its place in `state`.

    A chain is an element that takes new data at each call, the one that takes its value, and so on.
    """

    def __init__(self, state: np.ndarray, following: np.ndarray) -> None:
        """Both are ids: of the state, and of its next values."""
        self._following = following
        takes_from = places_among(following, state)
        self._older = np.full(len(state), NONE)
        self._older[takes_from[takes_from != NONE]] = np.flatnonzero(takes_from != NONE)
        self._newest = np.full(len(state), NONE)  # of each element's chain
        self._lengths = np.zeros(len(state), int)  # of the chain that starts at each element
        newest = elements = np.flatnonzero((takes_from == NONE) & (following >= 0))
        while len(elements):
            self._newest[elements] = newest
            self._lengths[newest] += 1
            goes_on = self._older[elements] != NONE
            newest, elements = newest[goes_on], self._older[elements[goes_on]]

    def take(self, elements: np.ndarray, addresses: np.ndarray) -> Iterator[np.ndarray]:
        """The histories that hold these elements, each with its oldest frame first, and only once.

        `addresses` are by id, and NONE where a value has not been scheduled yet.
        """
        newest = np.setdiff1d(self._newest[elements], [NONE])
        sources, lengths = addresses[self._following[newest]], self._lengths[newest]
        self._lengths[newest] = 0
        is_history = (lengths > 1) | ((lengths == 1) & (sources != NONE))
        for length in np.unique(lengths[is_history]):
            is_chosen = is_history & (lengths == length)
            frames = [newest[is_chosen][sources[is_chosen].argsort(kind="stable")]]
            while len(frames) < length:
                frames.append(self._older[frames[-1]])
            yield np.concatenate(frames[::-1])
