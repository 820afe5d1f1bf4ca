"""Operations within a frame. On a sequence they treat each frame alike, and always stream."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Literal, Self

import numpy as np

from edgernn.graph import floating
from edgernn.importers.tensors.cells import CellWeights
from edgernn.importers.tensors.functions import function_values
from edgernn.importers.tensors.operation import Operation

Reduction = Literal["sum", "mean", "max", "min"]


class InFrame(Operation):
    def part(self, places: np.ndarray) -> Self | None:
        """An operation that computes just these places of the flattened result, in this order."""
        is_all = np.array_equal(places, range(self.ids.size))
        return replace(self) if is_all else None


class ByElement(InFrame):
    """Its operands, its arrays of settings and its result are all vectors of one size."""

    def part(self, places: np.ndarray) -> Self:
        arrays = {n: x[places] for n, x in self.settings.items() if isinstance(x, np.ndarray)}
        return replace(self, operands=tuple(x[places] for x in self.operands), **arrays)


@dataclass(eq=False)
class Scale(ByElement):
    gain: np.ndarray
    offset: np.ndarray

    def compute(self, values: list[np.ndarray], frames: int) -> np.ndarray:
        return values[0] * self.gain + self.offset


@dataclass(eq=False)
class Combine(ByElement):
    """Of two operands. The second of a maximum or a minimum may be constant."""

    how: floating.Operation

    def compute(self, values: list[np.ndarray], frames: int) -> np.ndarray:
        return getattr(np, self.how)(*values)


@dataclass(eq=False)
class Apply(ByElement):
    function: str  # among functions.FUNCTIONS
    parameter: np.ndarray

    def is_power(self, exponent: float) -> bool:
        return self.function == "power" and self.parameter[0] == exponent

    @property
    def has_pole(self) -> bool:
        """Whether it grows without bound towards 0."""
        return self.function == "log" or (self.function == "power" and self.parameter[0] < 0)

    def compute(self, values: list[np.ndarray], frames: int) -> np.ndarray:
        return function_values(self.function, values[0], self.parameter)


@dataclass(eq=False)
class Hypotenuse(ByElement):
    """sqrt(a * a + b * b)."""

    def compute(self, values: list[np.ndarray], frames: int) -> np.ndarray:
        return np.hypot(*values)


@dataclass(eq=False)
class Compare(ByElement):
    """1 or 0. It cannot be scheduled, so a rule must find the activation or mask that it spells."""

    is_shared = True

    test: Callable[[np.ndarray, np.ndarray], np.ndarray]  # such as np.less

    def compute(self, values: list[np.ndarray], frames: int) -> np.ndarray:
        return self.test(*values).astype(float)


@dataclass(eq=False)
class Where(ByElement):
    """The second operand where the first is above 0, and else the third."""

    is_shared = True

    def compute(self, values: list[np.ndarray], frames: int) -> np.ndarray:
        flags, chosen, other = values
        return np.where(flags > 0, chosen, other)


class ByBand(InFrame):
    """Its operand is (bands, channels). Each band of the result comes from that band alone."""

    def part(self, places: np.ndarray) -> Self | None:
        bands = self._whole_bands(places)
        return None if bands is None else replace(self, operands=(self.operands[0][bands],))

    def _whole_bands(self, places: np.ndarray) -> np.ndarray | None:
        width = self.shape[1]
        bands = places[::width] // width
        is_whole = np.array_equal(places, (bands[:, None] * width + np.arange(width)).ravel())
        return bands if is_whole else None


@dataclass(eq=False)
class Product(ByBand):
    weights: np.ndarray  # (rows, channels)
    bias: np.ndarray

    @property
    def shape(self) -> tuple[int, ...]:
        return len(self.operands[0]), len(self.bias)

    def part(self, places: np.ndarray) -> Product | None:
        bands, rows = np.divmod(places, len(self.bias))
        if (bands != bands[0]).any():
            return super().part(places)
        return Product((self.operands[0][bands[:1]],), self.weights[rows], self.bias[rows])

    def compute(self, values: list[np.ndarray], frames: int) -> np.ndarray:
        return values[0] @ self.weights.T + self.bias


@dataclass(eq=False)
class Reduce(ByBand):
    how: Reduction

    @property
    def shape(self) -> tuple[int, ...]:
        return len(self.operands[0]), 1

    def compute(self, values: list[np.ndarray], frames: int) -> np.ndarray:
        return getattr(np, self.how)(values[0], axis=-1, keepdims=True)


@dataclass(eq=False)
class ArgMax(ByBand):
    """The place of the first largest channel. Only an output may be one."""

    @property
    def shape(self) -> tuple[int, ...]:
        return len(self.operands[0]), 1

    def compute(self, values: list[np.ndarray], frames: int) -> np.ndarray:
        return values[0].argmax(axis=-1, keepdims=True).astype(float)


@dataclass(eq=False)
class Softmax(ByBand):
    is_log: bool = False

    def compute(self, values: list[np.ndarray], frames: int) -> np.ndarray:
        logarithms = values[0] - np.logaddexp.reduce(values[0], axis=-1, keepdims=True)
        return logarithms if self.is_log else np.exp(logarithms)


@dataclass(eq=False)
class Normalize(ByBand):
    """(x - mean) / sqrt(variance + epsilon)."""

    epsilon: float

    def compute(self, values: list[np.ndarray], frames: int) -> np.ndarray:
        centred = values[0] - values[0].mean(axis=-1, keepdims=True)
        return centred / np.sqrt(centred.var(axis=-1, keepdims=True) + self.epsilon)


@dataclass(eq=False)
class GroupProduct(InFrame):
    """A grouped or depthwise convolution. Its operand is (bands, groups, taps, channels)."""

    weights: np.ndarray  # (groups, rows, taps, channels)
    bias: np.ndarray  # (groups, rows)

    @property
    def shape(self) -> tuple[int, ...]:
        return len(self.operands[0]), *self.bias.shape

    def compute(self, values: list[np.ndarray], frames: int) -> np.ndarray:
        return np.einsum("...gtc,grtc->...gr", values[0], self.weights) + self.bias


@dataclass(eq=False)
class Embed(InFrame):
    """The row of the table for the frame's token id."""

    table: np.ndarray

    @property
    def shape(self) -> tuple[int, ...]:
        return self.table.shape[1:]

    def compute(self, values: list[np.ndarray], frames: int) -> np.ndarray:
        return self.table.take(values[0][..., 0].astype(int), axis=0, mode="clip")


@dataclass(eq=False)
class TokenMask(InFrame):
    """A mask that keeps the frames whose token id is not 0.

    A mask is one element for each frame. Above 0, the frame is data; at 0, it is padding.
    """

    is_shared = True

    def compute(self, values: list[np.ndarray], frames: int) -> np.ndarray:
        return (values[0] > 0).astype(float)


@dataclass(eq=False)
class Masking(InFrame):
    """An input's frame and then its mask. A frame that holds just `value` is masked and zeroed."""

    is_shared = True

    value: float

    @property
    def shape(self) -> tuple[int, ...]:
        return (self.operands[0].size + 1,)

    def compute(self, values: list[np.ndarray], frames: int) -> np.ndarray:
        is_data = (np.float32(values[0]) != np.float32(self.value)).any(axis=-1, keepdims=True)
        return np.concatenate([values[0] * is_data, is_data], axis=-1)


@dataclass(eq=False)
class CellSteps(InFrame):
    """A cell that takes its steps within one frame, as in a step model or along frequency.

    Its operands are x as (bands, steps, features), and the first states as (bands, states, units).
    Its result is the states after each step: (bands, steps, states, units).
    """

    cell: CellWeights
    is_carried: bool = False  # each call starts where the last one ended, so no state is given

    @property
    def shape(self) -> tuple[int, ...]:
        return *self.operands[0].shape[:2], self.cell.state_count, self.cell.units

    def compute(self, values: list[np.ndarray], frames: int) -> np.ndarray:
        x, states = values
        states = np.broadcast_to(states, (*x.shape[:3], *states.shape[3:]))
        after_each = []
        for step in range(x.shape[3]):
            states = self.cell.next_states(x[:, :, :, step], states)
            after_each.append(states)
        return np.stack(after_each, axis=3)
