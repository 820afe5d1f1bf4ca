"""Find the outputs of an ONNX step model that the caller hands back as its state inputs.

Each element of a state input gets a number, which follows it through any slicing to the cell that
it starts. An output is that input's next value if it holds, place for place, those cells' states.
"""

from dataclasses import dataclass

import numpy as np

from edgernn.graph.structure import Recurrent
from edgernn.importers.builder import Unsupported
from edgernn.importers.onnx_elements import Elements, Traced

NOT_STATE = -1  # the number of a constant that lies among a state's elements

Home = tuple[str, int]  # a cell's state value, and a unit


@dataclass(frozen=True)
class Pair:
    state_input: str
    output: str
    values: set[str]  # the cells' states in it
    is_bundle: bool  # it mixes h with c, and so is of no use except as state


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
        found = [self._pair(elements, name, outputs) for name in self._inputs]
        pairs = [pair for pair in found if pair]
        # The first output is the model's result, whatever its shape.
        spare = [name for name in list(outputs)[1:] if name not in {p.output for p in pairs}]
        for name, pair in zip(self._inputs, found, strict=True):
            alike = [
                other for other in spare if outputs[other].ids.shape == self.numbers[name].shape
            ]
            if alike and not pair:
                elements.build.layer = alike[0]
                raise Unsupported(
                    f"has the shape of the state input {name!r}, but is not the cells' next state "
                    "in the same order. edgernn can carry only that"
                )
        return pairs

    def _pair(self, elements: Elements, name: str, outputs: dict[str, Traced]) -> Pair | None:
        numbers = self.numbers[name].ravel()
        places = np.flatnonzero(np.isin(numbers, list(self._homes)))
        wanted = [home for number in numbers[places] for home in self._homes[int(number)]]
        # A GRU's output for one step is its state too, so the last such output is the one.
        for output, traced in reversed(outputs.items()):
            if traced.ids.size != numbers.size or not wanted:
                continue
            if elements.final_values(traced.ids.ravel()[places]) == wanted:
                values = {value for value, _ in wanted}
                cells = [node for node in elements.build.nodes if isinstance(node, Recurrent)]
                kinds = {
                    i for cell in cells for i, state in enumerate(cell.states) if state in values
                }
                return Pair(name, output, values, len(kinds) > 1)
        return None
