"""Operations that move whole frames and compute nothing. All but Last end a stream."""

from dataclasses import dataclass

import numpy as np

from edgernn.graph.structure import Length
from edgernn.importers.tensors.in_time import frames_at
from edgernn.importers.tensors.operation import Operation


class Move(Operation):
    is_shared = True


class ToVector(Move):
    def length_after(self, given: Length | None) -> None:
        return None


@dataclass(eq=False)
class Last(ToVector):
    def compute(self, values: list[np.ndarray], frames: int) -> np.ndarray:
        return values[0][:, -1:]


@dataclass(eq=False)
class Pick(ToVector):
    """One frame before the last, counted from the first."""

    step: int

    def compute(self, values: list[np.ndarray], frames: int) -> np.ndarray:
        return values[0][:, self.step, None]


def pick_of(frame: np.ndarray, step: int, count: int) -> Last | Pick:
    """One step of a sequence of so many frames."""
    return Last((frame,)) if step == count - 1 else Pick((frame,), step)


@dataclass(eq=False)
class Flatten(ToVector):
    """All the frames as one vector, of the shape (count, width)."""

    count: int

    @property
    def shape(self) -> tuple[int, ...]:
        return self.count, self.operands[0].size

    def compute(self, values: list[np.ndarray], frames: int) -> np.ndarray:
        return values[0][:, None]


@dataclass(eq=False)
class Reverse(Move):
    def compute(self, values: list[np.ndarray], frames: int) -> np.ndarray:
        return values[0][:, ::-1]


@dataclass(eq=False)
class ToLength(Move):
    """Its result has another length than its operand."""

    frames: Length

    def length_after(self, given: Length | None) -> Length:
        return self.frames


@dataclass(eq=False)
class Shift(ToLength):
    """A crop or a padding: frame t is the operand's frame t + first.

    Beyond either end of the operand lie zeros, or else its nearest frame.
    """

    first: int
    repeats_edges: bool = False

    def compute(self, values: list[np.ndarray], frames: int) -> np.ndarray:
        return frames_at(values[0], self.first + np.arange(frames), self.repeats_edges)


@dataclass(eq=False)
class Repeat(ToLength):
    """Every frame is the operand, a vector."""

    def compute(self, values: list[np.ndarray], frames: int) -> np.ndarray:
        return values[0].repeat(frames, axis=1)


@dataclass(eq=False)
class Join(ToLength):
    """The frames of the first operand, and then those of the second."""

    def compute(self, values: list[np.ndarray], frames: int) -> np.ndarray:
        return np.concatenate(values, axis=1)


class FromRows(ToLength):
    """Its operand is (rows, width), and each row becomes a frame."""

    @property
    def shape(self) -> tuple[int, ...]:
        return self.operands[0].shape[1:]

    def compute(self, values: list[np.ndarray], frames: int) -> np.ndarray:
        return values[0].reshape(len(values[0]), frames, -1)


@dataclass(eq=False)
class Stack(FromRows):
    """Of a vector."""


@dataclass(eq=False)
class Regroup(FromRows):
    """Of a sequence, so each of its frames becomes several."""
