"""The numpy fixed-point reference: the definition of what every other engine must compute."""

from collections.abc import Sequence

import numpy as np

from edgernn.engines import fixed_point
from edgernn.engines.stepper import Stepper
from edgernn.graph.integer import Activation, Constant, Depthwise, Linear, Lookup
from edgernn.graph.model import IntegerNode


class Reference(Stepper[IntegerNode]):
    """The Arithmetic of integer nodes, on arrays of (rows, elements)."""

    dtype = np.int32

    activate = staticmethod(fixed_point.activate)
    add = staticmethod(fixed_point.add)
    subtract = staticmethod(fixed_point.subtract)
    multiply = scale = staticmethod(fixed_point.multiply)

    def compute(self, node: IntegerNode) -> list[np.ndarray]:
        return node.compute(self)

    def operand(self, *parts: np.ndarray) -> np.ndarray:
        return fixed_point.operand(self.concatenate(list(parts)))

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

    def depthwise(self, node: Depthwise) -> np.ndarray:
        taps = (self.read(tap).reshape(-1, node.channels) for tap in node.inputs)
        return fixed_point.depthwise(node, taps).reshape(-1, node.size)

    def constant(self, node: Constant) -> np.ndarray:
        return np.broadcast_to(node.elements.astype(np.int32), (self.row_count, node.size))

    def rows(self, node: Lookup, indices: np.ndarray) -> np.ndarray:
        rows = node.table.take(indices, axis=0, mode="clip")
        return rows.reshape(self.row_count, -1).astype(np.int32)
