"""What the float engine and the reference share: a stage's values, and the loop over steps.

numpy is slow for each call and quick for each element. So a node computes many steps in one call,
as further rows, and only the nodes that wait for the step before go one step at a time.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Generic, TypeVar

import numpy as np

from edgernn.engines.chain import name_feeds
from edgernn.graph.buffers import Arrays, gather
from edgernn.graph.structure import Node, Stage, Vector
from edgernn.messages import progress

Kind = TypeVar("Kind", bound=Node)

MOST_ROWS = 256  # in a block of steps; more would leave the processor's cache
MOST_ELEMENTS = 1 << 24  # of all values in a block


@dataclass(frozen=True)
class _Run(Generic[Kind]):
    """Consecutive nodes. If they have states, they must take their steps together."""

    nodes: Sequence[Kind]
    next_states: dict[str, Vector]
    reads: set[str]  # the values of earlier runs and of feeds


def _runs(nodes: Sequence[Kind]) -> Iterator[_Run[Kind]]:
    """A run goes on until it holds every node that its nodes read the last step's value of."""
    places = {value: place for place, node in enumerate(nodes) for value in node.values}
    first, last, reads = 0, 0, set[str]()
    for place, node in enumerate(nodes):
        read = {span.value for vector in node.inputs for span in vector}
        last = max(last, place, *(places.get(value, 0) for value in read))
        reads |= {value for value in read if places.get(value, -1) < first}
        if place == last:
            run = nodes[first : last + 1]
            yield _Run(run, {s: v for each in run for s, v in each.next_states.items()}, reads)
            first, reads = last + 1, set()


class Stepper(ABC, Generic[Kind]):
    """Runs one stage, for a batch of sequences at a time.

    A value has a row for each sequence at the first step of a block, then at the second, and so on.
    """

    dtype: type

    def __init__(self, stage: Stage[Kind]) -> None:
        self.stage = stage
        self.states: Arrays = {}
        self.sequences = 0
        self.steps = range(0)  # since the reset: those that a node is now computing
        self._values: Arrays = {}
        self._output, self._runs = stage.output, list(_runs(stage.nodes))
        self._next_states = {s: v for run in self._runs for s, v in run.next_states.items()}
        elements = stage.input_size + sum(node.size for node in stage.nodes)
        self._most_rows = min(MOST_ROWS, MOST_ELEMENTS // elements)

    @property
    def row_count(self) -> int:
        return len(self.steps) * self.sequences

    def reset(self, sequences: int) -> None:
        sizes, self.sequences, self.steps = self.stage.state_sizes, sequences, range(0)
        self.states = {name: np.zeros((sequences, n), self.dtype) for name, n in sizes.items()}

    def run(self, inputs: np.ndarray) -> np.ndarray:
        self.reset(len(inputs))
        return self.go_on(inputs)

    def step(self, step_input: np.ndarray) -> np.ndarray:
        return gather(self.advance(step_input[:, None]), self._output)

    def go_on(self, inputs: np.ndarray) -> np.ndarray:
        """(sequences, steps, input size) to (sequences, steps, output size), with no reset."""
        outputs = [gather(values, self._output) for values in self.blocks(inputs)]
        return self.by_sequence(np.concatenate(outputs))

    def blocks(self, inputs: np.ndarray) -> Iterator[Arrays]:
        """Take all the steps, and give every value for a block of them at a time."""
        length = max(self._most_rows // self.sequences, 1)
        for first in progress(range(0, inputs.shape[1], length), "Running steps"):
            yield self.advance(inputs[:, first : first + length])

    def by_sequence(self, rows: np.ndarray) -> np.ndarray:
        """(sequences, steps, elements)."""
        return rows.reshape(-1, self.sequences, rows.shape[-1]).swapaxes(0, 1)

    def advance(self, inputs: np.ndarray) -> Arrays:
        """Take one block of steps, (sequences, steps, input size), and return every value."""
        block = self.steps = range(self.steps.stop, self.steps.stop + inputs.shape[1])
        rows: np.ndarray = inputs.swapaxes(0, 1).astype(self.dtype, order="C")
        values = self._values = name_feeds(self.stage.feeds, rows.reshape(self.row_count, -1))
        if len(block) == 1:
            self._take_step(self.stage.nodes, self._next_states)
            return values
        for run in self._runs:
            if run.next_states:
                values |= self._step_by_step(run, values, block)
                self._values, self.steps = values, block
            else:
                self._compute_all(run.nodes)
        return values

    def _step_by_step(self, run: _Run[Kind], block_values: Arrays, block: range) -> Arrays:
        each_step = []
        for index, step in enumerate(block):
            rows = slice(index * self.sequences, (index + 1) * self.sequences)
            self._values = {name: block_values[name][rows] for name in run.reads}
            self.steps = range(step, step + 1)
            self._take_step(run.nodes, run.next_states)
            each_step.append(self._values)
        names = [name for node in run.nodes for name in node.values]
        return {name: np.concatenate([values[name] for values in each_step]) for name in names}

    def _take_step(self, nodes: Sequence[Kind], next_states: dict[str, Vector]) -> None:
        self._values |= {name: self.states[name] for name in next_states}
        self._compute_all(nodes)
        self.states.update({name: self.read(vector) for name, vector in next_states.items()})

    def _compute_all(self, nodes: Sequence[Kind]) -> None:
        for node in nodes:
            self._values.update(zip(node.values, self.compute(node), strict=True))

    def read(self, vector: Vector) -> np.ndarray:
        return gather(self._values, vector)

    def select(self, flag: np.ndarray, chosen: np.ndarray, other: np.ndarray) -> np.ndarray:
        return np.where(flag > 0, chosen, other)

    def in_bands(self, x: np.ndarray, bands: int) -> np.ndarray:
        return x if bands == 1 else x.reshape(len(x) * bands, -1)

    def whole_again(self, x: np.ndarray, bands: int) -> np.ndarray:
        return x if bands == 1 else x.reshape(len(x) // bands, -1)

    def pieces(self, x: np.ndarray, count: int) -> list[np.ndarray]:
        return [x] if count == 1 else list(x.reshape(len(x), count, -1).swapaxes(0, 1))

    def concatenate(self, parts: list[np.ndarray]) -> np.ndarray:
        return parts[0] if len(parts) == 1 else np.concatenate(parts, axis=1)

    @abstractmethod
    def compute(self, node: Kind) -> list[np.ndarray]: ...
