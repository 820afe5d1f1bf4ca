"""Runs a float graph: the model as it was trained, without the framework that trained it."""

import numpy as np

from edgernn.engines.stepper import Stepper
from edgernn.graph.buffers import Arrays
from edgernn.graph.model import FloatNode
from edgernn.graph.structure import Node, Stage


class FloatEngine(Stepper[FloatNode]):
    dtype = np.float64

    def __init__(self, stage: Stage[FloatNode]) -> None:
        super().__init__(stage)
        self.inner: Arrays = {}  # what the last step computed inside its nodes

    def compute(self, node: FloatNode) -> list[np.ndarray]:
        return node.compute(self)

    def observe(self, node: Node, **parts: np.ndarray) -> None:
        self.inner |= {f"{node.name}:{part}": value for part, value in parts.items()}
