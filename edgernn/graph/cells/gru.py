"""The GRU. Its gates are update, reset and candidate, in that order.

n = tanh(W x + r * (U h)), or without reset_after, tanh(W x + U (r * h))
h = n + z * (h - n)
"""

from dataclasses import dataclass

import numpy as np

from edgernn.graph import floating, integer
from edgernn.graph.floating import FloatStep, apply, product
from edgernn.graph.integer import Activation, Arithmetic, Linear
from edgernn.graph.structure import Value


@dataclass(frozen=True, eq=False)
class FloatGru(floating.Cell):
    saved_as = "floating.Gru"
    kind = "gru"
    gates = 3
    joins_x_and_h = False

    reset_after: bool

    def equations(
        self, step: FloatStep, from_x: np.ndarray, from_h: np.ndarray, states: list[np.ndarray]
    ) -> list[np.ndarray]:
        (h,) = states
        z, r = apply(self.gate_function, from_x[:2] + from_h[:2])
        if self.reset_after:
            candidate = from_x[2] + r * from_h[2]
        else:
            step.observe(self, reset_h=r * h)
            from_h[2] = product(self.recurrent_weights[2], self.recurrent_bias[2], r * h)
            candidate = from_x[2] + from_h[2]
        step.observe(
            self, candidate=candidate, from_x=np.hstack([*from_x]), from_h=np.hstack([*from_h])
        )
        n = apply(self.function, candidate)
        return [n + z * (h - n)]


@dataclass(frozen=True, eq=False)
class IntegerGru(integer.Cell):
    """x and h get a matrix each, because h carries the memory and must keep all its bits."""

    saved_as = "integer.Gru"

    input_linear: Linear
    recurrent_linear: Linear
    gate: Activation
    candidate: Activation  # its output bits are h's
    reset_after: bool

    def equations(self, ops: Arithmetic[Value], x: Value, states: list[Value]) -> list[Value]:
        (h,), gate, gate_bits = states, self.gate, self.gate.output_bits
        x_operand, h_operand = ops.operand(x), ops.operand(h)
        x_z, x_r, x_n = ops.sums(self.input_linear, x_operand, [gate, gate, self.candidate])
        h_z, h_r = ops.sums(self.recurrent_linear, h_operand, [gate, gate])
        z = ops.activate(gate, ops.add(x_z, h_z))
        r = ops.activate(gate, ops.add(x_r, h_r))
        if not self.reset_after:
            h_operand = ops.operand(ops.multiply(r, h, gate_bits))
        (h_n,) = ops.sums(self.recurrent_linear, h_operand, [self.candidate], first_gate=2)
        if self.reset_after:
            h_n = ops.multiply(r, h_n, gate_bits)
        n = ops.activate(self.candidate, ops.add(x_n, h_n))
        return [ops.add(n, ops.multiply(z, ops.subtract(h, n), gate_bits))]
