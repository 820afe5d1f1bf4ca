"""The nodes of a float graph, which is what an importer makes. cells/ has the recurrent ones.

Matrices are (rows, columns), and a value is an array of (sequences, elements).
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from typing import ClassVar, Literal, Protocol, Self

import numpy as np

from edgernn.graph.curves import CURVES
from edgernn.graph.structure import Delay, Node, Recurrent, Select, Step, Vector, size_of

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
    """Each band of the input gives a band of the result.

    With several `groups`, the first share of the rows reads the first share of a band, and so on.
    """

    saved_as = "floating.Dense"

    weights: np.ndarray  # (rows, columns in a group)
    bias: np.ndarray
    function: Function = "linear"
    groups: int = 1

    @property
    def matrix(self) -> np.ndarray:
        """(rows, elements in a band of the input), with zeros between the groups."""
        if self.groups == 1:
            return self.weights
        blocks = self.weights.reshape(self.groups, -1, 1, self.weights.shape[1])
        return (blocks * np.eye(self.groups)[:, None, :, None]).reshape(len(self.bias), -1)

    @property
    def width(self) -> int:
        """Of a band of the input."""
        return self.groups * self.weights.shape[1]

    def with_input_scaled(self, gain: np.ndarray, offset: np.ndarray) -> Self:
        """What this gives for x * gain + offset, as a node that reads x."""
        by_row = gain.reshape(self.groups, -1).repeat(len(self.bias) // self.groups, axis=0)
        return replace(self, weights=self.weights * by_row, bias=self.bias + self.matrix @ offset)

    def with_result_scaled(self, gain: np.ndarray, offset: np.ndarray | float = 0) -> Self:
        """Before its function. There is a gain for each row."""
        return replace(self, weights=self.weights * gain[:, None], bias=self.bias * gain + offset)

    def compute(self, step: FloatStep) -> list[np.ndarray]:
        bands = step.read(self.inputs[0]).reshape(-1, self.width)
        by_group = zip(
            step.pieces(bands, self.groups),
            self.weights.reshape(self.groups, -1, self.weights.shape[1]),
            strict=True,
        )
        sums = step.concatenate([x @ weights.T for x, weights in by_group]) + self.bias
        step.observe(self, x=bands, candidate=sums)
        return [apply(self.function, sums).reshape(-1, self.size)]


@dataclass(frozen=True, eq=False)
class Depthwise(Node):
    """A weighted sum of its inputs, the taps. A channel has the same weights in every band."""

    saved_as = "floating.Depthwise"

    weights: np.ndarray  # (taps, channels)
    bias: np.ndarray
    function: Literal["linear", "relu"] = "linear"

    def with_result_scaled(self, gain: np.ndarray, offset: np.ndarray | float = 0) -> Self:
        """Before its function. There is a gain for each channel."""
        return replace(self, weights=self.weights * gain, bias=self.bias * gain + offset)

    def compute(self, step: FloatStep) -> list[np.ndarray]:
        taps = np.stack([step.read(tap).reshape(-1, len(self.bias)) for tap in self.inputs], axis=1)
        step.observe(self, x=taps.reshape(len(taps), -1))
        sums = np.einsum("btc,tc->bc", taps, self.weights) + self.bias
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

    @property
    def matrix(self) -> np.ndarray:
        """Over a band of x, with the rows of all the gates."""
        return self.weights.reshape(-1, self.width)

    @property
    def width(self) -> int:
        """Of a band of x."""
        return int(self.weights.shape[2])

    def with_input_scaled(self, gain: np.ndarray, offset: np.ndarray) -> Self:
        """What this gives for x * gain + offset, as a node that reads x."""
        return replace(self, weights=self.weights * gain, bias=self.bias + self.weights @ offset)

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
class LeakyRelu(Node):
    saved_as = "floating.LeakyRelu"

    slopes: np.ndarray  # below 0, for each element

    def compute(self, step: FloatStep) -> list[np.ndarray]:
        x = step.read(self.inputs[0])
        return [np.maximum(x, 0) + self.slopes * np.minimum(x, 0)]


@dataclass(frozen=True, eq=False)
class Affine(Node):
    saved_as = "floating.Affine"

    gain: np.ndarray  # for each element
    offset: np.ndarray

    def compute(self, step: FloatStep) -> list[np.ndarray]:
        return [step.read(self.inputs[0]) * self.gain + self.offset]


@dataclass(frozen=True, eq=False)
class Elementwise(Node):
    """A second input that is shorter has one element for each band of the first."""

    saved_as = "floating.Elementwise"

    operation: Operation

    def compute(self, step: FloatStep) -> list[np.ndarray]:
        bands = bands_of_pair(self)
        a, b = (step.in_bands(step.read(x), bands) for x in self.inputs)
        return [step.whole_again(getattr(np, self.operation)(a, b), bands)]


def bands_of_pair(elementwise: Node) -> int:
    second = size_of(elementwise.inputs[1])
    return second if second < elementwise.size else 1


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
    """(x - mean) / sqrt(variance + epsilon) over each band: the heart of layer normalization."""

    saved_as = "floating.Standardize"

    epsilon: float
    bands: int = 1

    @property
    def width(self) -> int:
        return self.size // self.bands

    def compute(self, step: FloatStep) -> list[np.ndarray]:
        x = step.in_bands(step.read(self.inputs[0]), self.bands)
        centred = x - x.mean(axis=1, keepdims=True)
        step.observe(self, x=x, centred=centred)
        result = centred / np.sqrt(centred.var(axis=1, keepdims=True) + self.epsilon)
        return [step.whole_again(result, self.bands)]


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

    @property
    def is_steep(self) -> bool:
        """Near 0, so that faint values matter as much as loud ones."""
        return self.function == "log" or (self.function == "power" and self.parameter < 1)

    def of(self, x: np.ndarray) -> np.ndarray:
        with np.errstate(all="ignore"):  # calibration names a layer that gives no finite number
            return CURVES[self.function](x, self.parameter)

    def compute(self, step: FloatStep) -> list[np.ndarray]:
        x = step.read(self.inputs[0])
        step.observe(self, x=x)
        return [self.of(x)]


@dataclass(frozen=True, eq=False)
class Magnitude(Node):
    """Of the complex numbers whose real and imaginary parts are its two inputs."""

    saved_as = "floating.Magnitude"

    def compute(self, step: FloatStep) -> list[np.ndarray]:
        return [np.hypot(*map(step.read, self.inputs))]


PlainNode = (
    Dense
    | Depthwise
    | Constant
    | Curve
    | Magnitude
    | Activate
    | LeakyRelu
    | Affine
    | Elementwise
    | Lookup
    | Counter
    | Standardize
    | Feedback
    | Delay
    | Select
)
