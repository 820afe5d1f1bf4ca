"""The nodes of an integer graph: the one description of the numbers that every engine follows.

Every value is int16. `bits` are fraction bits, so that q stands for q / 2**bits. cells/ has
the recurrent nodes.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Literal, Protocol

import numpy as np

from edgernn.graph.floating import Operation, bands_of_pair
from edgernn.graph.structure import Delay, Node, Recurrent, Select, Step, Value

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
    # What rounding took from the weights, as a matrix with no gains. It is added before the gains.
    residual: Linear | None = None

    @property
    def terms(self) -> tuple[Linear, ...]:
        return (self, self.residual) if self.residual else (self,)

    @property
    def gates(self) -> int:
        return self.weights.shape[0]

    @property
    def rows(self) -> int:
        return self.weights.shape[1]

    @property
    def columns(self) -> int:
        return self.weights.shape[2]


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


class Arithmetic(Step[Value], Protocol):
    """The operations that integer nodes are written in. All saturate.

    numpy carries them out, which gives the reference, and the .tflite writer records them.
    """

    def operand(self, *parts: Value) -> Value:
        """The values end to end, ready for any number of products."""

    def sums(
        self, linear: Linear, operand: Value, bound_for: Sequence[Activation], first_gate: int = 0
    ) -> Iterable[Value]:
        """The products of successive gates, one for each activation that they are to go through."""

    def activate(self, activation: Activation, x: Value) -> Value: ...

    def add(self, a: Value, b: Value) -> Value: ...

    def subtract(self, a: Value, b: Value) -> Value: ...

    def multiply(self, a: Value, b: Value, shift: int) -> Value:
        """a * b / 2**shift"""

    def scale(self, x: Value, factors: np.ndarray, shift: int) -> Value:
        """As multiply, with a positive int16 constant for each element."""

    def maximum(self, a: Value, b: Value) -> Value: ...

    def minimum(self, a: Value, b: Value) -> Value: ...

    def depthwise(self, node: Depthwise) -> Value: ...

    def constant(self, node: Constant) -> Value: ...

    def rows(self, node: Lookup, indices: Value) -> Value: ...


def activated(
    ops: Arithmetic[Value], linear: Linear, operand: Value, activations: Sequence[Activation]
) -> list[Value]:
    """Each gate's product, through its activation."""
    sums = ops.sums(linear, operand, activations)
    return [ops.activate(*pair) for pair in zip(activations, sums, strict=True)]


@dataclass(frozen=True, eq=False)
class Dense(Node):
    """Each band of the input gives a band of the result.

    The gates of its matrix are its groups: each reads the next share of a band.
    """

    saved_as = "integer.Dense"

    linear: Linear
    activation: Activation

    @property
    def bands(self) -> int:
        return self.size // (self.linear.gates * self.linear.rows)

    def compute(self, ops: Arithmetic[Value]) -> list[Value]:
        x, made = ops.in_bands(ops.read(self.inputs[0]), self.bands), []
        for group, share in enumerate(ops.pieces(x, self.linear.gates)):
            (sums,) = ops.sums(self.linear, ops.operand(share), [self.activation], group)
            made.append(ops.activate(self.activation, sums))
        return [ops.whole_again(ops.concatenate(made), self.bands)]


@dataclass(frozen=True, eq=False)
class Depthwise(Node):
    """Its inputs are the taps, each of whole bands. A channel of a band gives the int16

        saturate(floor((weights . taps + bias) * mantissa / 2**shift + 1/2))

    The quantizer proves that the sum fits int32.
    """

    saved_as = "integer.Depthwise"

    weights: np.ndarray  # int8 (taps, channels), within -127..127
    bias: np.ndarray  # int32 (channels,)
    mantissa: np.ndarray  # (channels,), 128..255
    shift: np.ndarray  # (channels,), 9..31
    has_relu: bool

    @property
    def channels(self) -> int:
        return len(self.bias)

    def compute(self, ops: Arithmetic[Value]) -> list[Value]:
        return [ops.depthwise(self)]


@dataclass(frozen=True, eq=False)
class Cell(Recurrent, ABC):
    def compute(self, ops: Arithmetic[Value]) -> list[Value]:
        return self.advance(ops, lambda x, states: self.equations(ops, x, states))

    @abstractmethod
    def equations(self, ops: Arithmetic[Value], x: Value, states: list[Value]) -> list[Value]:
        """The next states."""


@dataclass(frozen=True, eq=False)
class Activate(Node):
    saved_as = "integer.Activate"

    activation: Activation

    def compute(self, ops: Arithmetic[Value]) -> list[Value]:
        return [ops.activate(self.activation, ops.read(self.inputs[0]))]


@dataclass(frozen=True, eq=False)
class Constant(Node):
    saved_as = "integer.Constant"

    elements: np.ndarray

    def compute(self, ops: Arithmetic[Value]) -> list[Value]:
        return [ops.constant(self)]


@dataclass(frozen=True, eq=False)
class Elementwise(Node):
    """A second input that is shorter has one element for each band of the first."""

    saved_as = "integer.Elementwise"

    operation: Operation
    shift: int = 0  # bits that a product drops

    def compute(self, ops: Arithmetic[Value]) -> list[Value]:
        bands = bands_of_pair(self)
        a, b = (ops.in_bands(ops.read(x), bands) for x in self.inputs)
        if self.operation == "multiply":
            return [ops.whole_again(ops.multiply(a, b, self.shift), bands)]
        return [ops.whole_again(getattr(ops, self.operation)(a, b), bands)]


@dataclass(frozen=True, eq=False)
class Lookup(Node):
    """A row of the int8 or int16 table for each element of the input, clamped to the table."""

    saved_as = "integer.Lookup"

    table: np.ndarray

    def compute(self, ops: Arithmetic[Value]) -> list[Value]:
        return [ops.rows(self, ops.read(self.inputs[0]))]


PlainNode = Dense | Depthwise | Activate | Constant | Elementwise | Lookup | Delay | Select
