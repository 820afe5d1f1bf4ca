"""The nodes of a float graph, which is what an importer makes. cells/ has the recurrent ones.

Matrices are (rows, columns), and a value is an array of (sequences, elements).
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar, Literal, Protocol

import numpy as np

from edgernn.graph.curves import CURVES
from edgernn.graph.structure import Delay, Node, Recurrent, Select, Step, Vector

# hard_sigmoid is clip(x / 6 + 1/2, 0, 1), and hard_sigmoid_5 has the slope 1/5 of Keras 2.
Function = Literal["linear", "relu", "tanh", "sigmoid", "hard_sigmoid", "hard_sigmoid_5"]
HARD_SIGMOID_SLOPES: dict[Function, float] = {"hard_sigmoid": 1 / 6, "hard_sigmoid_5": 1 / 5}

Operation = Literal["add", "subtract", "multiply", "maximum", "minimum"]


class FloatStep(Step[np.ndarray], Protocol):
    def observe(self, node: Node, **parts: np.ndarray) -> None:
        """Shows calibration what lies inside a node, which it then knows as "node:part"."""


def apply(function: Function, x: np.ndarray) -> np.ndarray:
    match function:
        case "linear":
            return x
        case "relu":
            return np.maximum(x, 0)
        case "tanh":
            return np.tanh(x)
        case "sigmoid":
            return 0.5 + 0.5 * np.tanh(0.5 * x)
        case "hard_sigmoid" | "hard_sigmoid_5":
            return np.clip(x * HARD_SIGMOID_SLOPES[function] + 0.5, 0, 1)


def product(weights: np.ndarray, bias: np.ndarray, x: np.ndarray) -> np.ndarray:
    """Weights with an axis of gates give (gates, sequences, rows)."""
    return x @ weights.swapaxes(-1, -2) + bias[..., None, :]


@dataclass(frozen=True, eq=False)
class Dense(Node):
    """An input that is several times as long as a row is several frames, each treated alike."""

    saved_as = "floating.Dense"

    weights: np.ndarray
    bias: np.ndarray
    function: Function = "linear"

    def compute(self, step: FloatStep) -> list[np.ndarray]:
        frames = step.read(self.inputs[0]).reshape(-1, self.weights.shape[1])
        sums = product(self.weights, self.bias, frames)
        step.observe(self, x=frames, candidate=sums)
        return [apply(self.function, sums).reshape(-1, self.size)]


@dataclass(frozen=True, eq=False)
class Cell(Recurrent, ABC):
    kind: ClassVar[str]  # as importers and --cell name it
    gates: ClassVar[int]
    joins_x_and_h: ClassVar[bool] = True  # its integer form has one matrix over both

    weights: np.ndarray  # (gates, units, inputs)
    recurrent_weights: np.ndarray  # (gates, units, units)
    bias: np.ndarray  # (gates, units)
    recurrent_bias: np.ndarray  # zero except in a GRU that resets after the product
    function: Function
    gate_function: Function

    def compute(self, step: FloatStep) -> list[np.ndarray]:
        def observed(x: np.ndarray, states: list[np.ndarray]) -> list[np.ndarray]:
            step.observe(self, x=x, h=states[0])
            from_x = product(self.weights, self.bias, x)
            from_h = product(self.recurrent_weights, self.recurrent_bias, states[0])
            return self.equations(step, from_x, from_h, states)

        return self.advance(step, observed)

    @abstractmethod
    def equations(
        self, step: FloatStep, from_x: np.ndarray, from_h: np.ndarray, states: list[np.ndarray]
    ) -> list[np.ndarray]:
        """The next states, given each gate's product with x and with h.

        They must observe `candidate`, which is the argument of `function`.
        """


@dataclass(frozen=True, eq=False)
class Feedback(Delay):
    """The model's own output, in its own units, as a decoder's next input."""

    saved_as = "floating.Feedback"


@dataclass(frozen=True, eq=False)
class Activate(Node):
    saved_as = "floating.Activate"

    function: Function

    def compute(self, step: FloatStep) -> list[np.ndarray]:
        return [apply(self.function, step.read(self.inputs[0]))]


@dataclass(frozen=True, eq=False)
class Affine(Node):
    saved_as = "floating.Affine"

    gain: np.ndarray  # for each element
    offset: np.ndarray

    def compute(self, step: FloatStep) -> list[np.ndarray]:
        return [step.read(self.inputs[0]) * self.gain + self.offset]


@dataclass(frozen=True, eq=False)
class Elementwise(Node):
    """A second input of one element applies to every element of the first."""

    saved_as = "floating.Elementwise"

    operation: Operation

    def compute(self, step: FloatStep) -> list[np.ndarray]:
        return [getattr(np, self.operation)(*map(step.read, self.inputs))]


@dataclass(frozen=True, eq=False)
class Lookup(Node):
    """A row of the table for each element of the input: a token id or a Counter."""

    saved_as = "floating.Lookup"

    table: np.ndarray

    def compute(self, step: FloatStep) -> list[np.ndarray]:
        rows = self.table.take(step.read(self.inputs[0]).astype(np.intp), axis=0, mode="clip")
        return [rows.reshape(-1, self.size).astype(np.float64)]


@dataclass(frozen=True, eq=False)
class Counter(Node):
    """Steps so far, this one included, up to `limit`. A mask of 0, if it has one, skips a step."""

    saved_as = "floating.Counter"

    limit: int
    restarts: bool = False  # its last input is a flag; above 0, the count so far is dropped

    @property
    def mask(self) -> Vector:
        masks = self.inputs[:-1] if self.restarts else self.inputs
        return masks[0] if masks else ()

    @property
    def states(self) -> tuple[str, ...]:
        return (self.name,)

    def compute(self, step: FloatStep) -> list[np.ndarray]:
        so_far = step.read(self.output)
        if self.restarts:
            so_far = np.where(step.read(self.inputs[-1]) > 0, 0, so_far)
        counts = step.read(self.mask) > 0 if self.mask else 1
        return [np.minimum(so_far + counts, self.limit)]


@dataclass(frozen=True, eq=False)
class Standardize(Node):
    """(x - mean) / sqrt(variance + epsilon) over the elements: the heart of layer normalization."""

    saved_as = "floating.Standardize"

    epsilon: float

    def compute(self, step: FloatStep) -> list[np.ndarray]:
        x = step.read(self.inputs[0])
        centred = x - x.mean(axis=1, keepdims=True)
        step.observe(self, centred=centred)
        return [centred / np.sqrt(centred.var(axis=1, keepdims=True) + self.epsilon)]


@dataclass(frozen=True, eq=False)
class Constant(Node):
    """Fixed values. Its input only tells how many sequences there are, unless `shares_format`."""

    saved_as = "floating.Constant"

    elements: np.ndarray
    shares_format: bool  # it is stored as its input is, so that it can pad or bound that

    def compute(self, step: FloatStep) -> list[np.ndarray]:
        return [np.broadcast_to(self.elements, (len(step.read(self.inputs[0])), self.size))]


@dataclass(frozen=True, eq=False)
class Curve(Node):
    saved_as = "floating.Curve"

    function: str  # a key of CURVES
    parameter: float = 1

    def of(self, x: np.ndarray) -> np.ndarray:
        with np.errstate(all="ignore"):  # calibration names a layer that gives no finite number
            return CURVES[self.function](x, self.parameter)

    def compute(self, step: FloatStep) -> list[np.ndarray]:
        return [self.of(step.read(self.inputs[0]))]


@dataclass(frozen=True, eq=False)
class Magnitude(Node):
    """Of the complex numbers whose real and imaginary parts are its two inputs."""

    saved_as = "floating.Magnitude"

    def compute(self, step: FloatStep) -> list[np.ndarray]:
        return [np.hypot(*map(step.read, self.inputs))]


PlainNode = (
    Dense
    | Constant
    | Curve
    | Magnitude
    | Activate
    | Affine
    | Elementwise
    | Lookup
    | Counter
    | Standardize
    | Feedback
    | Delay
    | Select
)
