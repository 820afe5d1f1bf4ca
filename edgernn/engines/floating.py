"""Runs a float graph: the model as it was trained, without the framework that trained it."""

from collections import defaultdict

import numpy as np

from edgernn.engines.stepper import Stepper
from edgernn.graph.buffers import Arrays
from edgernn.graph.model import FloatNode
from edgernn.graph.structure import Node, Stage


class FloatEngine(Stepper[FloatNode]):
    dtype = np.float64

    def compute(self, node: FloatNode) -> list[np.ndarray]:
        return node.compute(self)

    def observe(self, node: Node, **parts: np.ndarray) -> None:
        pass


class InspectingEngine(FloatEngine):
    """Also keeps what the last block of steps computed inside its nodes."""

    def __init__(self, stage: Stage[FloatNode]) -> None:
        super().__init__(stage)
        self.inner: dict[Node, Arrays] = {}  # each part as (rows, bands, elements)
        self._observed: dict[tuple[Node, str], dict[range, list[np.ndarray]]] = defaultdict(dict)

    def observe(self, node: Node, **parts: np.ndarray) -> None:
        for part, value in parts.items():
            by_band = value.reshape(self.row_count, -1, value.shape[-1])
            self._observed[node, part].setdefault(self.steps, []).append(by_band)

    def advance(self, inputs: np.ndarray) -> Arrays:
        self.inner = defaultdict(dict)
        values = super().advance(inputs)
        while self._observed:
            (node, part), by_steps = self._observed.popitem()
            self.inner[node][part] = np.concatenate(list(map(self.concatenate, by_steps.values())))
        return values
