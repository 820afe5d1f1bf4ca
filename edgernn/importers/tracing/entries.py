"""What a tape can hold. Each entry reads arrays of ids, and makes an array of new ones."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field, fields
from functools import partial
from typing import Literal

import numpy as np

from edgernn.graph import floating
from edgernn.graph.curves import CURVES
from edgernn.importers.lowering import arrays, frames
from edgernn.importers.lowering.attention import attend
from edgernn.importers.lowering.builder import GraphBuilder, Tensor, Unsupported
from edgernn.importers.lowering.elements import Elements
from edgernn.importers.lowering.ids import Traced, operand_of
from edgernn.importers.lowering.recurrent import CellWeights

Values = Callable[[np.ndarray], np.ndarray]  # of some ids, with a new first axis of samples


@dataclass(eq=False)
class Entry:
    """By itself, an input of the model."""

    inputs: tuple[np.ndarray, ...]
    # The tape fills these in. Ids run on from `first`, but for those of other sequences.
    ids: np.ndarray = field(init=False)
    first: int = field(init=False)
    layer: str = field(init=False)
    position: int = field(init=False)  # in the model's own order

    def play(self, elements: Elements, *inputs: np.ndarray) -> np.ndarray:
        """Lower it. The inputs and the result are the ids that `elements` gives."""
        raise LookupError("an input has no value")

    def values(self, ids: np.ndarray, of: Values) -> np.ndarray:
        """Some of its results, or NaN from a kind that no idiom is made of."""
        return np.full((1, len(ids)), np.nan)


@dataclass(eq=False)
class ByElement(Entry, ABC):
    """Its arrays all have the shape of its result."""

    @property
    def terms(self) -> list[np.ndarray]:
        """Its constants."""
        return [
            getattr(self, own.name) for own in fields(self) if own.type is np.ndarray and own.init
        ]

    def operands(self, ids: np.ndarray) -> list[np.ndarray]:
        return [self.at(x, ids) for x in self.inputs]

    def at(self, array: np.ndarray, ids: np.ndarray) -> np.ndarray:
        return array.flat[ids - self.first]

    @abstractmethod
    def values(self, ids: np.ndarray, of: Values) -> np.ndarray: ...


@dataclass(eq=False)
class Scale(ByElement):
    gain: np.ndarray
    offset: np.ndarray

    def play(self, elements: Elements, *inputs: np.ndarray) -> np.ndarray:
        terms = Traced(inputs[0]), self.gain, self.offset
        return arrays.by_element(elements, terms, frames.affine)

    def values(self, ids: np.ndarray, of: Values) -> np.ndarray:
        return of(*self.operands(ids)) * self.at(self.gain, ids) + self.at(self.offset, ids)


@dataclass(eq=False)
class Combine(ByElement):
    """The second input of a maximum or a minimum may be constant."""

    operation: frames.Operation

    def play(self, elements: Elements, *inputs: np.ndarray) -> np.ndarray:
        def lower(build: GraphBuilder, a: Tensor, b: Tensor | np.ndarray) -> Tensor:
            if isinstance(b, Tensor):
                return frames.merge(build, [a, b], self.operation)
            return frames.bound(build, a, self.operation, b)

        return arrays.by_element(elements, list(map(operand_of, inputs)), lower)

    def values(self, ids: np.ndarray, of: Values) -> np.ndarray:
        return getattr(np, self.operation)(*map(of, self.operands(ids)))


@dataclass(eq=False)
class Function(ByElement):
    name: str  # among frames.FUNCTIONS
    parameter: np.ndarray  # only a leak may differ from element to element

    def play(self, elements: Elements, *inputs: np.ndarray) -> np.ndarray:
        def lower(build: GraphBuilder, x: Tensor, own: np.ndarray) -> Tensor:
            return frames.apply(build, x, self.name, own if np.ptp(own) else own[0])

        return arrays.by_element(elements, [Traced(inputs[0]), self.parameter], lower)

    def is_power(self, exponent: float) -> bool:
        return self.name == "power" and self.parameter.flat[0] == exponent

    def values(self, ids: np.ndarray, of: Values) -> np.ndarray:
        return function_values(self.name, of(*self.operands(ids)), self.at(self.parameter, ids))


def function_values(name: str, x: np.ndarray, parameter: np.ndarray | float = 1) -> np.ndarray:
    if name in CURVES:
        return CURVES[name](x, float(np.ravel(parameter)[0]))
    if name in ("leaky_relu", "abs"):
        return np.where(x > 0, x, x * (-1 if name == "abs" else parameter))
    return x.clip(0, 6) if name == "relu6" else floating.apply(name, x)  # type: ignore[arg-type]


@dataclass(eq=False)
class Choice(ByElement):
    """A comparison or a selection. Converters spell some activations with them."""

    compute: Callable[..., np.ndarray]

    def play(self, elements: Elements, *inputs: np.ndarray) -> np.ndarray:
        raise Unsupported("chooses by the values of its input, and is not part of an activation")

    def values(self, ids: np.ndarray, of: Values) -> np.ndarray:
        operands = np.array(list(map(of, self.operands(ids))))
        return np.where(np.isnan(operands).any(axis=0), np.nan, self.compute(*operands))


@dataclass(eq=False)
class Magnitude(Entry):
    def play(self, elements: Elements, *inputs: np.ndarray) -> np.ndarray:
        return arrays.by_element(elements, list(map(Traced, inputs)), frames.magnitude)


@dataclass(eq=False)
class Dense(Entry):
    """Along the last axis."""

    weights: np.ndarray  # (rows, columns)
    bias: np.ndarray

    def play(self, elements: Elements, *inputs: np.ndarray) -> np.ndarray:
        return arrays.dense(elements, inputs[0], self.weights, self.bias)

    def terms(self, ids: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray] | None:
        """The input, weights and bias of some results, if they are all of one product."""
        products, rows = np.divmod(ids - self.first, len(self.bias))
        x = self.inputs[0][np.unravel_index(products[0], self.inputs[0].shape[:-1])]
        return None if np.ptp(products) else (x, self.weights[rows], self.bias[rows])

    def values(self, ids: np.ndarray, of: Values) -> np.ndarray:
        if terms := self.terms(ids):
            return of(terms[0]) @ terms[1].T + terms[2]
        return super().values(ids, of)


@dataclass(eq=False)
class Reduce(Entry):
    """The axes stay, with a size of 1."""

    axes: tuple[int, ...]
    how: frames.Reduction

    def play(self, elements: Elements, *inputs: np.ndarray) -> np.ndarray:
        return arrays.reduce(elements, inputs[0], self.axes, self.how)

    def sources(self, ids: np.ndarray) -> np.ndarray:
        """Along a new last axis, what each of some results is made from."""
        rows = np.moveaxis(self.inputs[0], self.axes, range(-len(self.axes), 0))
        return rows.reshape(self.ids.size, -1)[ids - self.first]

    def values(self, ids: np.ndarray, of: Values) -> np.ndarray:
        return getattr(np, self.how)(of(self.sources(ids)), axis=-1)


@dataclass(eq=False)
class AcrossRow(Entry):
    """Along the last axis."""

    name: Literal["softmax", "log_softmax", "standardize"]
    epsilon: float = 0

    def play(self, elements: Elements, *inputs: np.ndarray) -> np.ndarray:
        lowerings: dict[str, arrays.Lower] = {
            "softmax": lambda _, x: frames.softmax(x),
            "log_softmax": frames.log_softmax,
            "standardize": partial(frames.standardize, epsilon=self.epsilon),
        }
        return arrays.by_row(elements, inputs[0], lowerings[self.name])


@dataclass(eq=False)
class Attend(Entry):
    """From scores (steps,) and values (steps, features) to (features,)."""

    def play(self, elements: Elements, *inputs: np.ndarray) -> np.ndarray:
        scores, values = (elements.tensor(x.reshape(len(x), -1), sequence=True) for x in inputs)
        return elements.ids_of(attend(elements.build, scores, values))[0]


@dataclass(eq=False)
class Recur(Entry):
    """Its inputs are (steps, batch, features), and each first state as (batch, units). Its result
    is the output at every step, and after those each final state.
    """

    cell: CellWeights
    backwards: bool = False

    @property
    def steps(self) -> int:
        return len(self.inputs[0])

    def play(self, elements: Elements, *inputs: np.ndarray) -> np.ndarray:
        """Given no states, the cell carries its own."""
        x, *initial = inputs
        return arrays.recurrent(elements, x, self.cell, initial or None, self.backwards)

    def is_final(self, state: int, row: int, ids: np.ndarray) -> bool:
        """Whether these are that sequence's h or c at the end. Its last output is h too."""
        places = [self.steps + state, *([] if state else [0 if self.backwards else self.steps - 1])]
        return any(np.array_equal(self.ids[place, row], ids) for place in places)


@dataclass(eq=False)
class Other(Entry):
    """An operation that no idiom looks into."""

    lower: Callable[..., np.ndarray]

    def play(self, elements: Elements, *inputs: np.ndarray) -> np.ndarray:
        return self.lower(elements, *inputs)
