"""What every operation of the tensor graph has, and the two that take no operand."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field, fields
from typing import Any, ClassVar

import numpy as np

from edgernn.graph.structure import Length


@dataclass(eq=False)
class Operation(ABC):
    """Its result is a sequence of frames, or one vector. Each frame has the elements `ids`."""

    # Two of this kind with equal operands and settings are one. Not for kinds with large weights.
    is_shared: ClassVar[bool] = False

    operands: tuple[np.ndarray, ...]  # arrays of ids
    # The graph fills these in.
    ids: np.ndarray = field(init=False)
    length: Length | None = field(init=False)  # None for a vector
    layer: str = field(init=False)  # the user's name for the layer that this is part of
    position: int = field(init=False)  # in the model's order

    @property
    def shape(self) -> tuple[int, ...]:
        """Of one frame of its result."""
        return self.operands[0].shape

    @property
    def settings(self) -> dict[str, Any]:
        """All that it is made from, but for its operands."""
        return {
            f.name: getattr(self, f.name) for f in fields(self) if f.init and f.name != "operands"
        }

    def length_after(self, given: Length | None) -> Length | None:
        """The result's length, where `given` is that of the operands."""
        return given

    @abstractmethod
    def compute(self, values: list[np.ndarray], frames: int) -> np.ndarray:
        """Its meaning in numpy. The result has this many frames.

        Each value has the shape (sequences, frames, ...) + its operand's, and so has the result.
        """


@dataclass(eq=False)
class Given(Operation):
    """Its values come from outside one call of the model."""

    name: str
    frame_shape: tuple[int, ...]

    @property
    def shape(self) -> tuple[int, ...]:
        return self.frame_shape

    def compute(self, values: list[np.ndarray], frames: int) -> np.ndarray:
        raise LookupError(f"{self.name!r} was given no values")


@dataclass(eq=False)
class Data(Given):
    """An input of the export."""

    frames: Length | None
    is_tokens: bool = False  # each frame is one token id

    def length_after(self, given: Length | None) -> Length | None:
        return self.frames


@dataclass(eq=False)
class Delayed(Given):
    """State: a vector that holds what `following` was when the last call ended, and 0 at first."""

    may_be_reset: bool = False  # the model is as often called with this at 0
    following: np.ndarray | None = field(init=False, default=None)  # ids, in the shape of `ids`
