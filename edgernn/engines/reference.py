"""The numpy fixed-point reference: the definition of what every other engine must compute."""

from collections.abc import Callable, Sequence

import numpy as np

from edgernn.engines import fixed_point
from edgernn.engines.stepper import Stepper
from edgernn.graph.integer import Activation, Constant, Linear, Lookup
from edgernn.graph.model import IntegerNode
from edgernn.graph.structure import Vector


class Reference(Stepper[IntegerNode]):
    """The Arithmetic of integer nodes, on arrays of (sequences, elements)."""

    dtype = np.int32

    activate = staticmethod(fixed_point.activate)
    add = staticmethod(fixed_point.add)
    subtract = staticmethod(fixed_point.subtract)
    multiply = scale = staticmethod(fixed_point.multiply)

    def compute(self, node: IntegerNode) -> list[np.ndarray]:
        return node.compute(self)

    def operand(self, *parts: np.ndarray) -> np.ndarray:
        return fixed_point.operand(np.concatenate(parts, axis=1))

    def sums(
        self,
        linear: Linear,
        operand: np.ndarray,
        bound_for: Sequence[Activation],
        first_gate: int = 0,
    ) -> np.ndarray:
        return fixed_point.product(linear, operand, slice(first_gate, first_gate + len(bound_for)))

    def maximum(self, a: np.ndarray, b: np.ndarray) -> np.ndarray:
        return np.maximum(a, b)

    def minimum(self, a: np.ndarray, b: np.ndarray) -> np.ndarray:
        return np.minimum(a, b)

    def each_frame(
        self, vector: Vector, size: int, function: Callable[[np.ndarray], np.ndarray]
    ) -> np.ndarray:
        return function(self.read(vector).reshape(-1, size)).reshape(self._sequences, -1)

    def constant(self, node: Constant) -> np.ndarray:
        return np.broadcast_to(node.elements.astype(np.int32), (self._sequences, node.size))

    def rows(self, node: Lookup, indices: np.ndarray) -> np.ndarray:
        rows = node.table.take(indices, axis=0, mode="clip")
        return rows.reshape(self._sequences, -1).astype(np.int32)
