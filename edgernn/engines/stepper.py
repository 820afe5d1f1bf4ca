"""What the float engine and the reference share: a step's values, and the loop over steps."""

from abc import ABC, abstractmethod
from typing import Generic, TypeVar

import numpy as np

from edgernn.engines.chain import name_feeds
from edgernn.graph.buffers import Arrays, gather
from edgernn.graph.structure import Node, Stage, Vector

Kind = TypeVar("Kind", bound=Node)


class Stepper(ABC, Generic[Kind]):
    """Runs one stage, for a batch of sequences at a time."""

    dtype: type

    def __init__(self, stage: Stage[Kind]) -> None:
        self.stage = stage
        self.states: Arrays = {}
        self._values: Arrays = {}
        self._sequences = 0

    def reset(self, sequences: int) -> None:
        sizes, self._sequences = self.stage.state_sizes, sequences
        self.states = {name: np.zeros((sequences, n), self.dtype) for name, n in sizes.items()}

    def step(self, step_input: np.ndarray) -> np.ndarray:
        return gather(self.advance(step_input), self.stage.output)

    def advance(self, step_input: np.ndarray) -> Arrays:
        """Take one step, and return every value that it computed."""
        self._values = name_feeds(self.stage.feeds, step_input.astype(self.dtype)) | self.states
        for node in self.stage.nodes:
            self._values.update(zip(node.values, self.compute(node), strict=True))
        self.states = self.stage.next_states(self)
        return self._values

    def run(self, inputs: np.ndarray) -> np.ndarray:
        self.reset(len(inputs))
        return np.stack([self.step(inputs[:, t]) for t in range(inputs.shape[1])], axis=1)

    def read(self, vector: Vector) -> np.ndarray:
        return gather(self._values, vector)

    def select(self, flag: np.ndarray, chosen: np.ndarray, other: np.ndarray) -> np.ndarray:
        return np.where(flag > 0, chosen, other)

    @abstractmethod
    def compute(self, node: Kind) -> list[np.ndarray]: ...
