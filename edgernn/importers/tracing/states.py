"""Find which output the caller of a step model hands back as each state input.

Outputs of the right shape are taken in order, unless the tape shows better: an output that is few
operations from an input is its next value, and so is one that a convolution reads beside it.
"""

from dataclasses import dataclass

import numpy as np

from edgernn.errors import InputError
from edgernn.graph.buffers import Arrays
from edgernn.importers.lowering.ids import OTHER_SEQUENCE, ZERO
from edgernn.importers.tracing.entries import ByElement, Combine, Recur, Scale
from edgernn.importers.tracing.tape import Tape

# Distances, in operations that work element by element.
MIXING = 3  # any other operation
READ_TOGETHER = 5
UNRELATED = 1000
OUT_OF_ORDER = 0.01  # for each place, so that it only settles ties
MOST_TRIED = 2000  # partial pairings


@dataclass(frozen=True)
class Pair:
    outputs: tuple[str, ...]
    places: np.ndarray  # for each element of the input, in those outputs flattened end to end
    distance: float = 0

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


def find_pairs(tape: Tape, inputs: Arrays, named: dict[str, str]) -> dict[str, Pair]:
    """`inputs` are the ids of those that get no data. Some may stay without a pair."""
    outputs, pairs = tape.outputs, {}
    for name, output in named.items():
        if inputs[name].size != outputs[output].size:
            raise InputError(
                f"--state {name}={output} pairs the shapes {inputs[name].shape} and "
                f"{outputs[output].shape}, which differ."
            )
        pairs[name] = _whole(output, inputs[name], 0)
    distances = {name: _distances(tape, ids) for name, ids in inputs.items() if name not in named}
    for shape in dict.fromkeys(inputs[name].squeeze().shape for name in distances):
        takers = [name for name in distances if inputs[name].squeeze().shape == shape]
        givers = [
            name
            for name, ids in outputs.items()
            if ids.squeeze().shape == shape and name not in named.values()
        ]
        table = np.array([[distances[taker][giver] for giver in givers] for taker in takers])
        for taker, giver in _cheapest(table):
            name = takers[taker]
            pairs[name] = _whole(givers[giver], inputs[name], table[taker, giver])
    if len({o for pair in pairs.values() for o in pair.outputs}) == len(outputs):
        # It then has no other result, so this may as well be one that just has the shape.
        pairs = {n: pair for n, pair in pairs.items() if pair.distance < MIXING + READ_TOGETHER}
    for name in inputs.keys() - pairs.keys():
        pairs |= {name: pair} if (pair := _repacked(tape, inputs[name])) else {}
    return {name: pairs[name] for name in inputs if name in pairs}


def _whole(output: str, ids: np.ndarray, distance: float) -> Pair:
    return Pair((output,), np.arange(ids.size).reshape(ids.shape), distance)


def _distances(tape: Tape, state: np.ndarray) -> dict[str, float]:
    """From a state input to each output."""
    table, beside = np.full(tape.size + 1, np.inf, np.float32), np.zeros(tape.size + 1, bool)
    table[state] = 0
    for entry in tape.entries:
        near = [table[x.clip(-1)] for x in entry.inputs]
        nearest = min((own.min(initial=np.inf) for own in near), default=np.inf)
        if nearest == np.inf:
            continue
        made = table[entry.first :][: entry.ids.size].reshape(entry.ids.shape)
        made[...] = np.min(near, axis=0) + 1 if isinstance(entry, ByElement) else nearest + MIXING
        if isinstance(entry, Recur):
            made[entry.steps :] = np.minimum(made[entry.steps :], np.add(near[1:], 1))
            made[entry.steps - 1] = np.minimum(made[entry.steps - 1], near[1] + 1.5)
        elif nearest == 0:
            for x in entry.inputs:
                beside[x[x >= 0]] = True

    stays_zero = _zero_with(tape, state)

    def distance(ids: np.ndarray) -> float:
        own = ids[ids >= 0]
        nearest = float(table[own].min(initial=UNRELATED))
        if stays_zero[own].all():  # as a masked input does: such state would never leave zero
            return UNRELATED
        if nearest == UNRELATED and beside[own].all():
            return READ_TOGETHER if any(maker.inputs for maker in tape.makers(own)) else 0
        return nearest

    return {name: distance(ids) for name, ids in tape.outputs.items()}


def _zero_with(tape: Tape, state: np.ndarray) -> np.ndarray:
    """For each id, whether it is the state or a multiple of it."""
    is_zero = np.zeros(tape.size + 1, bool)
    is_zero[state] = True
    for entry in tape.entries:
        is_product = isinstance(entry, Combine) and entry.operation == "multiply"
        if is_product or (isinstance(entry, Scale) and not entry.offset.any()):
            factors = [is_zero[x.clip(-1)].ravel() for x in entry.inputs]
            is_zero[entry.first :][: entry.ids.size] = np.any(factors, axis=0)
    return is_zero


def _cheapest(table: np.ndarray) -> list[tuple[int, int]]:
    """As many (row, column) as there can be, none used twice, with the least sum."""
    rows, columns = table.shape
    if rows > columns:
        return [(row, column) for column, row in _cheapest(table.T)]
    best: dict[frozenset[int], tuple[float, tuple[int, ...]]] = {frozenset(): (0, ())}
    for row in range(rows):
        expected = columns - rows + row  # results come first, and state last
        longer = sorted(
            (cost + table[row, new] + OUT_OF_ORDER * (new - expected) ** 2 / columns, (*taken, new))
            for cost, taken in best.values()
            for new in range(columns)
            if new not in taken
        )
        best = {frozenset(taken): (cost, taken) for cost, taken in longer[:MOST_TRIED][::-1]}
    return list(enumerate(min(best.values())[1]))


def _repacked(tape: Tape, state: np.ndarray) -> Pair | None:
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
