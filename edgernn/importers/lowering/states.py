"""Find the outputs of a step model that the caller hands back as its state inputs.

Each element of a state input gets a number, which follows it through any slicing to the cell that
it starts. The input is carried if the outputs hold those cells' states, however they are packed.
"""

from dataclasses import dataclass

import numpy as np

from edgernn.graph.structure import Recurrent
from edgernn.importers.lowering.builder import Unsupported
from edgernn.importers.lowering.elements import Elements, Traced

NOT_STATE = -1  # the number of a constant that lies among a state's elements

Home = tuple[str, int]  # a cell's state value, and a unit


@dataclass(frozen=True)
class Pair:
    state_input: str
    places: np.ndarray  # in the flattened input,
    sources: list[tuple[str, int]]  # and for each, the output and the place in it to take from
    values: set[str]  # the cells' states in it

    @property
    def outputs(self) -> list[str]:
        return list(dict.fromkeys(output for output, _ in self.sources))


class StateTracker:
    def __init__(self, shapes: dict[str, tuple[int, ...]]) -> None:
        self.numbers: dict[str, np.ndarray] = {}  # by tensor, for each that is made of state
        self._inputs, count = list(shapes), 0
        for name, shape in shapes.items():
            self.numbers[name] = count + np.arange(np.prod(shape, dtype=int)).reshape(shape)
            count += self.numbers[name].size
        self._homes: dict[int, list[Home]] = {}

    def note_cell(self, elements: Elements, initial: list[str], finals: list[Traced]) -> None:
        """`initial` names the tensors that h and c start from. All are (sides, batch, units)."""
        for name, final in zip(initial, finals, strict=False):
            if name in self.numbers:
                homes = elements.final_values(final.ids[:, 0].ravel())
                for number, home in zip(self.numbers[name][:, 0].flat, homes, strict=True):
                    self._homes.setdefault(int(number), []).extend([home] if home else [])

    def pairs(self, elements: Elements, outputs: dict[str, Traced]) -> list[Pair]:
        most = sum(self.numbers[name].size for name in self._inputs)
        small = {name: traced.ids for name, traced in outputs.items() if traced.ids.size <= most}
        held = {name: elements.final_values(ids.ravel()) for name, ids in small.items()}
        found = [self._pair(name, held) for name in self._inputs]
        pairs = [pair for pair in found if pair]
        spare = small.keys() - {output for pair in pairs for output in pair.outputs}
        for name, pair in zip(self._inputs, found, strict=True):
            alike = [o for o in outputs if o in spare and small[o].size == self.numbers[name].size]
            if alike and not pair and len(outputs) > 1:
                elements.build.layer = alike[-1]
                raise Unsupported(
                    f"has the size of the state input {name!r}, but is not the cells' next state "
                    "in the same order. edgernn can carry only that"
                )
        return pairs

    def _pair(self, name: str, held: dict[str, list[Home | None]]) -> Pair | None:
        numbers = self.numbers[name].ravel()
        places = np.flatnonzero(np.isin(numbers, list(self._homes)))
        wanted = [home for number in numbers[places] for home in self._homes[int(number)]]
        if not wanted or len(wanted) != len(places):
            return None
        values = {value for value, _ in wanted}
        # A GRU's output for one step is its state too, so the last such output is the one.
        for output, homes in reversed(held.items()):
            if len(homes) == numbers.size and set(homes) >= set(wanted):
                is_in_order = [homes[place] for place in places] == wanted  # as it is handed back
                sources = [(output, int(place)) for place in places]
                return Pair(name, places, sources, values) if is_in_order else None
        anywhere = {home: (o, at) for o, homes in held.items() for at, home in enumerate(homes)}
        if not anywhere.keys() >= set(wanted):
            return None
        return Pair(name, places, [anywhere[home] for home in wanted], values)


def is_bundle(elements: Elements, output: Traced) -> bool:
    """Whether an output mixes h with c, and so is of no use except as the next state."""
    values = {home[0] for home in elements.final_values(output.ids.ravel()) if home}
    cells = [node for node in elements.build.nodes if isinstance(node, Recurrent)]
    return len({i for cell in cells for i, state in enumerate(cell.states) if state in values}) > 1
