"""The LSTM. Its gates are input, forget, candidate and output, in that order.

c = f * c + i * g
h = o * tanh(c)
"""

from dataclasses import dataclass

import numpy as np

from edgernn.graph import floating, integer
from edgernn.graph.floating import FloatStep, apply
from edgernn.graph.integer import Activation, Arithmetic, Linear, activated
from edgernn.graph.structure import Value


@dataclass(frozen=True, eq=False)
class FloatLstm(floating.Cell):
    saved_as = "floating.Lstm"
    kind = "lstm"
    gates = 4
    state_count = 2

    def equations(
        self, step: FloatStep, from_x: np.ndarray, from_h: np.ndarray, states: list[np.ndarray]
    ) -> list[np.ndarray]:
        i, f, g, o = from_x + from_h
        step.observe(self, gates=np.hstack([i, f, o]), candidate=g)
        i, f, o = (apply(self.gate_function, gate) for gate in (i, f, o))
        c = f * states[1] + i * apply(self.function, g)
        return [o * apply(self.function, c), c]


@dataclass(frozen=True, eq=False)
class IntegerLstm(integer.Cell):
    saved_as = "integer.Lstm"
    state_count = 2

    linear: Linear  # over x and h end to end
    gate: Activation
    candidate: Activation
    squash: Activation  # of c, so its input bits are c's
    bits: int  # of h

    @property
    def write_shift(self) -> int:
        return self.gate.output_bits + self.candidate.output_bits - self.squash.input_bits

    @property
    def output_shift(self) -> int:
        return self.gate.output_bits + self.squash.output_bits - self.bits

    def equations(self, ops: Arithmetic[Value], x: Value, states: list[Value]) -> list[Value]:
        h, c = states
        activations = [self.gate, self.gate, self.candidate, self.gate]
        i, f, g, o = activated(ops, self.linear, ops.operand(x, h), activations)
        c = ops.add(ops.multiply(f, c, self.gate.output_bits), ops.multiply(i, g, self.write_shift))
        return [ops.multiply(o, ops.activate(self.squash, c), self.output_shift), c]
