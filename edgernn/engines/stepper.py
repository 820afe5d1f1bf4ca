"""What the float engine and the reference share: state, masks, delays and the loop over steps."""

from abc import ABC, abstractmethod

import numpy as np

from edgernn.engines.chain import name_feeds
from edgernn.graph.buffers import Arrays, gather
from edgernn.graph.structure import Delay, Node, Recurrent, Select, Stage


class Stepper(ABC):
    """Runs one stage, for a batch of sequences at a time."""

    dtype: type

    def __init__(self, stage: Stage[Node]) -> None:
        self.stage = stage
        self.states: Arrays = {}

    def reset(self, sequences: int) -> None:
        sizes = self.stage.state_sizes
        self.states = {name: np.zeros((sequences, n), self.dtype) for name, n in sizes.items()}

    def step(self, step_input: np.ndarray) -> np.ndarray:
        return gather(self.advance(step_input), self.stage.output)

    def advance(self, step_input: np.ndarray) -> Arrays:
        """Take one step, and return every value that it computed."""
        values = name_feeds(self.stage.feeds, step_input.astype(self.dtype)) | self.states
        for node in self.stage.nodes:
            if isinstance(node, Delay):
                continue
            inputs = [gather(values, vector) for vector in node.inputs if vector]
            if isinstance(node, Recurrent):
                values |= self._recur(node, values)
            elif isinstance(node, Select):
                values[node.name] = np.where(inputs[0] > 0, inputs[1], inputs[2])
            else:
                values[node.name] = self.compute(node, inputs, len(step_input))
        self.states = {
            name: gather(values, node.inputs[0]) if isinstance(node, Delay) else values[name]
            for node in self.stage.nodes
            for name in node.states
        }
        return values

    def run(self, inputs: np.ndarray) -> np.ndarray:
        self.reset(len(inputs))
        return np.stack([self.step(inputs[:, t]) for t in range(inputs.shape[1])], axis=1)

    def _recur(self, node: Recurrent, values: Arrays) -> Arrays:
        x, mask, start, *initial = node.inputs
        old = [values[name] for name in node.states]
        if start:
            starting = gather(values, start) > 0
            old = [
                np.where(starting, gather(values, i), s) for i, s in zip(initial, old, strict=True)
            ]
        new = self.cell(node, gather(values, x), old)
        if mask:
            new = [np.where(gather(values, mask) > 0, n, o) for n, o in zip(new, old, strict=True)]
        return dict(zip(node.states, new, strict=True))

    @abstractmethod
    def cell(self, node: Recurrent, x: np.ndarray, states: list[np.ndarray]) -> list[np.ndarray]:
        """A recurrent node's next states."""

    @abstractmethod
    def compute(self, node: Node, inputs: list[np.ndarray], sequences: int) -> np.ndarray:
        """Any other node's value."""
