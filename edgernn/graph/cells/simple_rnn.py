"""The plain recurrent cell: h = f(W x + U h)."""

from dataclasses import dataclass

import numpy as np

from edgernn.graph import floating, integer
from edgernn.graph.floating import FloatStep, apply
from edgernn.graph.integer import Activation, Arithmetic, Linear, activated
from edgernn.graph.structure import Value


@dataclass(frozen=True, eq=False)
class FloatSimpleRnn(floating.Cell):
    saved_as = "floating.SimpleRnn"
    kind = "rnn"
    gates = 1

    def equations(
        self, step: FloatStep, from_x: np.ndarray, from_h: np.ndarray, states: list[np.ndarray]
    ) -> list[np.ndarray]:
        (candidate,) = from_x + from_h
        step.observe(self, candidate=candidate)
        return [apply(self.function, candidate)]


@dataclass(frozen=True, eq=False)
class IntegerSimpleRnn(integer.Cell):
    saved_as = "integer.SimpleRnn"

    linear: Linear  # over x and h end to end
    activation: Activation

    def equations(self, ops: Arithmetic[Value], x: Value, states: list[Value]) -> list[Value]:
        return activated(ops, self.linear, ops.operand(x, *states), [self.activation])
