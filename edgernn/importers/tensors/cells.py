"""The weights and settings of a recurrent cell, whichever format they came from."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Protocol, Self, TypeVar

import numpy as np

from edgernn.graph import floating
from edgernn.graph.cells import CELLS, FloatCell
from edgernn.graph.cells.gru import FloatGru
from edgernn.graph.structure import Vector, size_of

GATES = {kind: cell.gates for kind, cell in CELLS.items()}
STATE_COUNTS = {kind: cell.state_count for kind, cell in CELLS.items()}

Value = TypeVar("Value")


class CellArithmetic(Protocol[Value]):
    """What a cell's equations are made of. The values are arrays, or streams in a stage."""

    def dense(self, x: Value, weights: np.ndarray, bias: np.ndarray) -> Value: ...

    def combine(self, a: Value, how: floating.Operation, b: Value) -> Value: ...

    def apply(self, function: floating.Function, x: Value) -> Value: ...

    def clip(self, x: Value, limit: float) -> Value: ...


class _OnArrays:
    def dense(self, x: np.ndarray, weights: np.ndarray, bias: np.ndarray) -> np.ndarray:
        return x @ weights.T + bias

    def combine(self, a: np.ndarray, how: floating.Operation, b: np.ndarray) -> np.ndarray:
        return getattr(np, how)(a, b)

    def apply(self, function: floating.Function, x: np.ndarray) -> np.ndarray:
        return floating.apply(function, x)

    def clip(self, x: np.ndarray, limit: float) -> np.ndarray:
        return x.clip(-limit, limit)


@dataclass(frozen=True, eq=False)
class CellWeights:
    """The gates are in Keras's order."""

    kind: str  # a key of graph.cells.CELLS
    weights: np.ndarray  # (gates, units, features)
    recurrent_weights: np.ndarray  # (gates, units, units)
    biases: np.ndarray  # (2, gates, units): for the product with x, and for that with h
    function: floating.Function
    gate_function: floating.Function
    reset_after: bool = False
    # Of an LSTM's c, or 0 for none. h is computed before it, so `function` must be flat there.
    clip: float = 0
    gate_limit: float = 0  # each gate's sum is clipped to it before its function; 0 for none

    @property
    def units(self) -> int:
        return self.weights.shape[1]

    @property
    def state_count(self) -> int:
        return STATE_COUNTS[self.kind]

    def node(
        self, name: str, layer: str, inputs: Sequence[Vector], inner_steps: int = 0
    ) -> FloatCell:
        """As a node of the float graph, which has neither a clip nor a limit."""
        bias, recurrent_bias = self.biases
        if not self.reset_after:
            bias, recurrent_bias = bias + recurrent_bias, np.zeros_like(recurrent_bias)
        fields: list[Any] = [self.weights, self.recurrent_weights, bias, recurrent_bias]
        fields += [self.function, self.gate_function]
        if CELLS[self.kind] is FloatGru:
            fields.append(self.reset_after)
        repeats = size_of(inputs[0]) // self.weights.shape[2]
        size, bands = repeats * self.units, repeats // max(inner_steps, 1)
        return CELLS[self.kind](
            name, layer, size, tuple(inputs), *fields, bands=bands, inner_steps=inner_steps
        )

    def next_states(self, x: np.ndarray, states: np.ndarray) -> np.ndarray:
        """From (..., features) and (..., states, units) to the shape of the second."""
        after = self.spelt_out(_OnArrays(), x, list(np.moveaxis(states, -2, 0)))
        if self.clip:
            after[1] = after[1].clip(-self.clip, self.clip)
        return np.stack(after, axis=-2)

    def spelt_out(
        self, on: CellArithmetic[Value], x: Value, states: Sequence[Value]
    ) -> list[Value]:
        """The states after one step, before any clip of c."""
        h = states[0]

        def from_state(gate: int, state: Value = h) -> Value:
            return on.dense(state, self.recurrent_weights[gate], self.biases[1, gate])

        def activated(function: floating.Function, gate: int, recurrent: Value) -> Value:
            from_x = on.dense(x, self.weights[gate], self.biases[0, gate])
            total = on.combine(from_x, "add", recurrent)
            return on.apply(function, on.clip(total, self.gate_limit) if self.gate_limit else total)

        def gated(gate: int, value: Value) -> Value:
            opening = activated(self.gate_function, gate, from_state(gate))
            return on.combine(opening, "multiply", value)

        if self.kind == "rnn":
            return [activated(self.function, 0, from_state(0))]
        if self.kind == "gru":  # its gates are update, reset and candidate
            reset = gated(1, from_state(2)) if self.reset_after else from_state(2, gated(1, h))
            candidate = activated(self.function, 2, reset)
            return [on.combine(candidate, "add", gated(0, on.combine(h, "subtract", candidate)))]
        # An LSTM's are input, forget, candidate and output.
        candidate = activated(self.function, 2, from_state(2))
        c = on.combine(gated(1, states[1]), "add", gated(0, candidate))
        return [gated(3, on.apply(self.function, c)), c]

    def equals(self, other: Self, rounding: float) -> bool:
        """`rounding` is how far two weights may differ, as a share of the largest in the array."""
        for ours, theirs in zip(vars(self).values(), vars(other).values(), strict=True):
            if not isinstance(ours, np.ndarray):
                is_same = ours == theirs
            else:
                allowed = rounding * np.abs(ours).max()
                is_same = ours.shape == theirs.shape and np.abs(ours - theirs).max() <= allowed
            if not is_same:
                return False
        return True
