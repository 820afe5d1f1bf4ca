"""The nodes of a float graph, which is what an importer makes. Matrices are (rows, columns)."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from edgernn.graph.structure import Delay, Graph, Node, Recurrent, Vector, cell_state

FloatGraph = Graph[Node]

# hard_sigmoid is clip(x / 6 + 1/2, 0, 1), and hard_sigmoid_5 has the slope 1/5 of Keras 2.
Function = Literal["linear", "relu", "tanh", "sigmoid", "hard_sigmoid", "hard_sigmoid_5"]
HARD_SIGMOID_SLOPES: dict[Function, float] = {"hard_sigmoid": 1 / 6, "hard_sigmoid_5": 1 / 5}

Operation = Literal["add", "subtract", "multiply", "maximum", "minimum"]


@dataclass(frozen=True, eq=False)
class Dense(Node):
    """An input that is several times as long as a row is several frames, each treated alike."""

    weights: np.ndarray
    bias: np.ndarray
    function: Function = "linear"


@dataclass(frozen=True, eq=False)
class Cell(Recurrent):
    weights: np.ndarray  # (gates, units, inputs)
    recurrent_weights: np.ndarray  # (gates, units, units)
    bias: np.ndarray  # (gates, units)
    recurrent_bias: np.ndarray  # zero except in a GRU that resets after the product
    function: Function
    gate_function: Function


@dataclass(frozen=True, eq=False)
class SimpleRnn(Cell):
    pass


@dataclass(frozen=True, eq=False)
class Lstm(Cell):
    """The gates are input, forget, candidate and output."""

    @property
    def states(self) -> tuple[str, ...]:
        return (self.name, cell_state(self.name))


@dataclass(frozen=True, eq=False)
class Gru(Cell):
    """The gates are update, reset and candidate."""

    reset_after: bool


@dataclass(frozen=True, eq=False)
class Feedback(Delay):
    """The model's own output, in its own units, as a decoder's next input."""


@dataclass(frozen=True, eq=False)
class Activate(Node):
    function: Function


@dataclass(frozen=True, eq=False)
class Affine(Node):
    """x * gain + offset, element by element."""

    gain: np.ndarray
    offset: np.ndarray


@dataclass(frozen=True, eq=False)
class Elementwise(Node):
    """A second input of one element applies to every element of the first."""

    operation: Operation


@dataclass(frozen=True, eq=False)
class Lookup(Node):
    """A row of the table for each element of the input: a token id or a Counter."""

    table: np.ndarray


@dataclass(frozen=True, eq=False)
class Counter(Node):
    """Steps so far, this one included, up to `limit`. A mask of 0, if it has one, skips a step."""

    limit: int
    restarts: bool = False  # its last input is a flag; above 0, the count so far is dropped

    @property
    def mask(self) -> Vector:
        return self.inputs[0] if len(self.inputs) > self.restarts else ()

    @property
    def states(self) -> tuple[str, ...]:
        return (self.name,)


@dataclass(frozen=True, eq=False)
class Standardize(Node):
    """(x - mean) / sqrt(variance + epsilon) over the elements: the heart of layer normalization."""

    epsilon: float
