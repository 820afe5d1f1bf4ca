"""The LSTM. Its gates are input, forget, candidate and output, in that order.

c = f * c + i * g
h = o * tanh(c)
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from edgernn.graph import floating, integer
from edgernn.graph.floating import FloatStep, apply
from edgernn.graph.integer import Activation, Arithmetic, Linear, activated
from edgernn.graph.structure import Value

LONGEST_CELL_SHIFT = 14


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
    # If given, each unit's c has this many bits fewer, so that one that counts far costs the
    # others nothing. The squash must be flat where c no longer fits its input bits.
    cell_shifts: tuple[int, ...] = ()

    @cached_property
    def cell_factors(self) -> np.ndarray:
        """(2, units): into each unit's format, in Q14, and back out of it, in Q0."""
        shifts = np.array(self.cell_shifts, np.int16)
        return np.int16(1) << np.stack([LONGEST_CELL_SHIFT - shifts, shifts])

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
        kept = ops.multiply(f, c, self.gate.output_bits)
        written = ops.multiply(i, g, self.write_shift)
        if self.cell_shifts:
            inward, outward = self.cell_factors
            c = ops.add(kept, ops.scale(written, inward, LONGEST_CELL_SHIFT))
            shown = ops.scale(c, outward, 0)
        else:
            shown = c = ops.add(kept, written)
        return [ops.multiply(o, ops.activate(self.squash, shown), self.output_shift), c]
