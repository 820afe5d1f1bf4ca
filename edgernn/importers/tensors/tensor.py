"""A tensor of the model, as a reader holds it: a view of the graph's ids, with the model's axes."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Literal, TypeVar

import numpy as np

from edgernn.graph.structure import Length
from edgernn.importers.tensors.graph import TensorGraph
from edgernn.importers.tensors.ids import are_constants, constants_of, ids_of_constants
from edgernn.importers.tensors.timeline import Size

# Real numbers that were cast to integers are "truncated". Only as token ids are they unchanged.
Numbers = Literal["real", "whole", "truncated"]


@dataclass(frozen=True)
class TimeAxis:
    """Where the frames lie in a tensor.

    A reshape may merge time with its neighbours, as (batch, steps, 8) into (batch * steps, 8). The
    axis then counts (outer, frames, inner) in row-major order. Otherwise both of those are 1.
    """

    axis: int
    length: Length
    outer: int = 1


@dataclass(frozen=True, eq=False)
class Tensor:
    """One that depends on the model's input, or on its length."""

    graph: TensorGraph
    ids: np.ndarray  # of one frame, so along the time axis it has only outer * inner places
    time: TimeAxis | None = None  # None if it has no frames, and its ids are those of vectors
    numbers: Numbers = "real"

    @property
    def ndim(self) -> int:
        return self.ids.ndim

    @property
    def shape(self) -> tuple[int | Size, ...]:
        """As the model sees it."""
        sizes: list[int | Size] = list(self.ids.shape)
        if self.time:
            axis = self.time.axis
            sizes[axis] = self.graph.timeline.size(self.time.length, self.ids.shape[axis])
        return tuple(sizes)

    @property
    def frames(self) -> int:
        """Their number in this reading."""
        return self.graph.timeline.count(self.time.length if self.time else None)

    def has_time_along(self, axis: int) -> bool:
        return self.time is not None and self.time.axis == axis

    def has_only_time_along(self, axis: int) -> bool:
        return self.has_time_along(axis) and self.ids.shape[axis] == 1

    def holding(self, ids: np.ndarray) -> Tensor:
        """The result of an operation within the frame."""
        return Tensor(self.graph, ids, self.time)

    def with_time_at(self, axis: int, ids: np.ndarray) -> Tensor:
        """For ids that were moved so that the time axis, if there is one, is now this one."""
        return replace(self, ids=ids, time=self.time and replace(self.time, axis=axis))


# An array is a constant. One that a model has worked out from shapes may hold Sizes.
Operand = Tensor | np.ndarray
Moved = TypeVar("Moved", bound=Operand)  # a tensor stays a tensor, and a constant a constant


def ids_of(x: Operand) -> np.ndarray:
    return x.ids if isinstance(x, Tensor) else ids_of_constants(x)


def simplest(x: Tensor) -> Operand:
    """An array, if the tensor is all constants and its shape is known."""
    return constants_of(x.ids) if x.time is None and are_constants(x.ids) else x
