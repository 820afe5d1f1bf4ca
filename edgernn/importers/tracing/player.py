"""Lower the entries of a tape that an output needs."""

import numpy as np

from edgernn.importers.lowering.builder import Unsupported
from edgernn.importers.lowering.elements import Elements
from edgernn.importers.tracing.entries import Entry, Recur
from edgernn.importers.tracing.states import Carry
from edgernn.importers.tracing.tape import Tape

MOST_STAGES = 64
UNPLAYED = np.iinfo(np.int64).max


class Player:
    """It turns the ids of a tape into those of `elements`."""

    def __init__(self, tape: Tape, carry: Carry, elements: Elements) -> None:
        self._tape, self._carry, self._elements = tape, carry, elements
        self._table = np.full(tape.size, UNPLAYED)
        self._played: set[Entry] = set()

    def bind(self, ids: np.ndarray, own: np.ndarray) -> None:
        self._table[ids[ids >= 0]] = own[ids >= 0]

    def ids(self, *arrays: np.ndarray) -> list[np.ndarray]:
        for entry in self._tape.in_working_order(self._tape.needed_for(arrays)):
            if entry.inputs and entry not in self._played:
                self._play(entry)
        return list(map(self._own, arrays))

    def _play(self, entry: Entry) -> None:
        build, inputs = self._elements.build, entry.inputs
        build.layer = entry.layer
        if isinstance(entry, Recur) and self._carry.is_own_state(entry):
            inputs = inputs if self._elements.is_step and entry.steps > 1 else inputs[:1]
        if (entry.ids >= 0).any():
            made = entry.play(self._elements, *map(self._own, inputs))
            self.bind(entry.ids, made.reshape(entry.ids.shape))
        self._played.add(entry)
        if build.stage_count > MOST_STAGES:
            raise Unsupported(
                "treats each step apart, in a way that is not a GRU, an LSTM or a plain RNN"
            )

    def _own(self, ids: np.ndarray) -> np.ndarray:
        own = np.where(ids < 0, ids, self._table[ids.clip(0)])
        if (own == UNPLAYED).any():
            raise Unsupported("reads state that is not a cell's own, so a call must be one frame")
        return own
