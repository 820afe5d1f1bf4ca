"""The state that a model carries from one call to the next."""

from dataclasses import dataclass

import numpy as np

from edgernn.graph.buffers import Arrays
from edgernn.importers.lowering.ids import OTHER_SEQUENCE, ZERO
from edgernn.importers.tracing.entries import Recur
from edgernn.importers.tracing.tape import Tape


@dataclass(frozen=True)
class Pair:
    outputs: tuple[str, ...]
    places: np.ndarray  # for each element of the input, in those outputs flattened end to end

    def taken(self, outputs: Arrays) -> np.ndarray:
        return np.concatenate([outputs[name].ravel() for name in self.outputs])[self.places]


class Carry:
    """The ids of all the state that lasts from call to call, and those of its next values."""

    def __init__(self, tape: Tape, inputs: Arrays, pairs: dict[str, Pair]) -> None:
        links = [(inputs[name], pair.taken(tape.outputs)) for name, pair in pairs.items()]
        links += [*tape.variables, (np.zeros(0, int), np.zeros(0, int))]
        old, new = (np.concatenate([link[side].ravel() for link in links]) for side in (0, 1))
        self.states, self.following = np.sort(old), new[old.argsort()]

    def next_of(self, ids: np.ndarray) -> np.ndarray | None:
        if not np.isin(ids, self.states).all():
            return None
        return self.following[np.searchsorted(self.states, ids)]

    def before(self, ids: np.ndarray) -> np.ndarray | None:
        """The state whose next values these are."""
        if not np.isin(ids, self.following).all():
            return None
        order = self.following.argsort(kind="stable")
        return self.states[order[np.searchsorted(self.following, ids, sorter=order)]]

    def is_own_state(self, cell: Recur) -> bool:
        """Whether the cell starts each call exactly where it ended the one before."""
        return all(
            (ids := self.next_of(state)) is not None and cell.is_final(number, row, ids)
            for number, states in enumerate(cell.inputs[1:])
            for row, state in enumerate(states)
            if not row or (cell.ids[0, row] >= 0).any()
        )


def repacked(tape: Tape, state: np.ndarray) -> Pair | None:
    """For cells' state that goes in as one tensor and comes back as several, or the reverse."""
    wanted = np.full(state.size, ZERO)
    for cell in (entry for entry in tape.entries if isinstance(entry, Recur)):
        for start, final in zip(cell.inputs[1:], cell.ids[cell.steps :], strict=True):
            is_own = np.isin(start, state)
            wanted[start[is_own] - state.flat[0]] = final[is_own]
    names = [name for name, ids in tape.outputs.items() if np.isin(ids[ids >= 0], wanted).any()]
    held = np.concatenate([[OTHER_SEQUENCE], *(tape.outputs[name].ravel() for name in names)])[1:]
    if not names or not np.isin(wanted, held).all():
        return None
    order = held.argsort(kind="stable")
    places = order[np.searchsorted(held, wanted, sorter=order)]
    return Pair(tuple(names), places.reshape(state.shape))


def only_starts_cells(tape: Tape, state: np.ndarray) -> bool:
    return not any(
        np.isin(x, state).any()
        for entry in tape.live()
        for x in (entry.inputs[:1] if isinstance(entry, Recur) else entry.inputs)
    ) and not any(np.isin(ids, state).any() for ids in tape.outputs.values())
