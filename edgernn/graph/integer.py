"""The nodes of an integer graph: the one description of the numbers that every engine follows.

Every value is int16. `bits` are fraction bits, so that q stands for q / 2**bits.
"""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from edgernn.graph.floating import Operation
from edgernn.graph.spotter import Spotter
from edgernn.graph.structure import Graph, Node, Recurrent, cell_state

GATE_BITS = 15  # of what sigmoid and hard_sigmoid give
TANH_BITS = 14  # tanh is a sigmoid less one half, read with one bit fewer
SIGMOID_INPUT_BITS, TANH_INPUT_BITS = 9, 10
HARD_SIGMOID_SLOPE_BITS = 17
OPERAND_LIMIT = 16383  # a matrix sees its input clamped to -16384..16383, then doubled


@dataclass(frozen=True, eq=False)
class Linear:
    """One matrix for each gate, all over the same input. A row gives the int16

        saturate(round((weights . 2x + bias) * mantissa / 2**shift))

    and then, where there are gains, multiply(that, gain, gain_shift). The quantizer proves that
    the sum fits int32. It is odd, so the rounding never meets a tie.
    """

    weights: np.ndarray  # int8 (gates, rows, columns), within -127..127
    bias: np.ndarray  # int32 (gates, rows), odd
    mantissa: np.ndarray  # (gates,), 128..255
    shift: np.ndarray  # (gates,), 9..31
    gain: np.ndarray | None = None  # int16 (gates, rows)
    gain_shift: int = 0


def _within_reach(shift: int) -> int:
    """Longer shifts would overflow int32, and only values that are all zero call for them."""
    return max(-14, min(shift, 30))


@dataclass(frozen=True)
class Activation:
    """Apply a function, rounding before and after where its own formats differ from these."""

    function: Literal["linear", "relu", "tanh", "sigmoid", "hard_sigmoid"]
    input_bits: int
    output_bits: int
    slope: int = 0  # of hard_sigmoid, in Q17

    @property
    def input_shift(self) -> int:
        """Bits to drop before the function."""
        taken = {"sigmoid": SIGMOID_INPUT_BITS, "tanh": TANH_INPUT_BITS}
        return _within_reach(self.input_bits - taken.get(self.function, self.input_bits))

    @property
    def output_shift(self) -> int:
        given = {"sigmoid": GATE_BITS, "hard_sigmoid": GATE_BITS, "tanh": TANH_BITS}
        return _within_reach(given.get(self.function, self.input_bits) - self.output_bits)

    @property
    def slope_shift(self) -> int:
        return self.input_bits + HARD_SIGMOID_SLOPE_BITS - GATE_BITS


@dataclass(frozen=True, eq=False)
class Dense(Node):
    """An input that is several times as long as a row is several frames, each treated alike."""

    linear: Linear
    activation: Activation


@dataclass(frozen=True, eq=False)
class SimpleRnn(Recurrent):
    linear: Linear  # over x and h end to end
    activation: Activation


@dataclass(frozen=True, eq=False)
class Lstm(Recurrent):
    linear: Linear  # input, forget, candidate and output, over x and h end to end
    gate: Activation
    candidate: Activation
    squash: Activation  # of c, so its input bits are c's
    bits: int  # of h

    @property
    def states(self) -> tuple[str, ...]:
        return (self.name, cell_state(self.name))

    @property
    def write_shift(self) -> int:
        return self.gate.output_bits + self.candidate.output_bits - self.squash.input_bits

    @property
    def output_shift(self) -> int:
        return self.gate.output_bits + self.squash.output_bits - self.bits


@dataclass(frozen=True, eq=False)
class Gru(Recurrent):
    input_linear: Linear  # update, reset and candidate
    recurrent_linear: Linear
    gate: Activation
    candidate: Activation  # its output bits are h's
    reset_after: bool


@dataclass(frozen=True, eq=False)
class Activate(Node):
    activation: Activation


@dataclass(frozen=True, eq=False)
class Constant(Node):
    elements: np.ndarray


@dataclass(frozen=True, eq=False)
class Elementwise(Node):
    """Saturating. A second input of one element applies to every element of the first."""

    operation: Operation
    shift: int = 0  # bits that a product drops


@dataclass(frozen=True, eq=False)
class Lookup(Node):
    """A row of the int8 or int16 table for each element of the input, clamped to the table."""

    table: np.ndarray


@dataclass(frozen=True, eq=False)
class Encoding:
    """How a port's integers stand for the model's own units: q * scale + offset."""

    scale: np.ndarray  # float32, one for each element of a frame
    offset: np.ndarray
    low: int
    high: int


@dataclass(frozen=True, eq=False)
class IntegerModel:
    graph: Graph[Node]
    encodings: dict[str, Encoding]  # by port
    bits: dict[str, int]  # by value; nominal where the scale differs by element
    io: Literal["int16", "int8"]  # how inputs and outputs are stored
    spotter: Spotter | None = None
