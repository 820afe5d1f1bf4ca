"""Operations that compute across frames, and that can do so as the frames arrive."""

from dataclasses import dataclass

import numpy as np

from edgernn.graph.structure import Length
from edgernn.importers.tensors.cells import CellWeights
from edgernn.importers.tensors.in_frame import Reduction
from edgernn.importers.tensors.operation import Operation
from edgernn.importers.tensors.window import Window


@dataclass(eq=False)
class Scan(Operation):
    """A cell that runs along time. Each frame of its result is its states: (bands, states, units).

    Its operands are x as (bands, features), a mask or no ids, and the first states, which are a
    vector. A masked frame leaves the states as they are.
    """

    cell: CellWeights
    is_carried: bool = False  # each call starts where the last one ended, so no state is given

    @property
    def shape(self) -> tuple[int, ...]:
        return len(self.operands[0]), self.cell.state_count, self.cell.units

    def compute(self, values: list[np.ndarray], frames: int) -> np.ndarray:
        x, mask, first = values
        states, after_each = first[:, 0], []
        for step in range(frames):
            stepped = self.cell.next_states(x[:, step], states)
            if mask.size:
                stepped = np.where(mask[:, step, None, None] > 0, stepped, states)
            states = stepped
            after_each.append(states)
        return np.stack(after_each, axis=1)


@dataclass(eq=False)
class FrameWindows(Operation):
    """Each frame is a window of the operand's frames, as (taps, width). Padding is zeros.

    A convolution along time is this and a product.
    """

    is_shared = True

    window: Window

    @property
    def shape(self) -> tuple[int, ...]:
        return self.window.taps, self.operands[0].size

    def length_after(self, given: Length | None) -> Length | None:
        return given and self.window.length_after(given)

    def compute(self, values: list[np.ndarray], frames: int) -> np.ndarray:
        return frames_at(values[0], self.window.places(values[0].shape[1]))


@dataclass(eq=False)
class Pool(Operation):
    """The maximum or the mean of each window of frames. Padding counts towards neither."""

    window: Window
    is_max: bool

    def length_after(self, given: Length | None) -> Length | None:
        return given and self.window.length_after(given)

    def compute(self, values: list[np.ndarray], frames: int) -> np.ndarray:
        count = values[0].shape[1]
        windows = frames_at(values[0], self.window.places(count), repeats_edges=self.is_max)
        if self.is_max:
            return windows.max(axis=2)
        return windows.sum(axis=2) / self.window.counts(count)[:, None]


@dataclass(eq=False)
class PoolAll(Operation):
    """A vector, from all the frames. The second operand is no ids, or for a mean a mask."""

    how: Reduction

    def length_after(self, given: Length | None) -> None:
        return None

    def compute(self, values: list[np.ndarray], frames: int) -> np.ndarray:
        x, mask = values
        if not mask.size:
            return getattr(np, self.how)(x, axis=1, keepdims=True)
        is_data = mask > 0
        return (x * is_data).sum(axis=1, keepdims=True) / is_data.sum(axis=1, keepdims=True).clip(1)


@dataclass(eq=False)
class Accumulate(Operation):
    """The sum of the frames so far."""

    def compute(self, values: list[np.ndarray], frames: int) -> np.ndarray:
        return values[0].cumsum(axis=1)


@dataclass(eq=False)
class Hold(Operation):
    """The latest frame that the second operand, a mask, keeps. Zeros until there is one."""

    def compute(self, values: list[np.ndarray], frames: int) -> np.ndarray:
        x, mask = values
        latest = np.maximum.accumulate(np.where(mask > 0, np.arange(frames)[:, None], -1), axis=1)
        return np.where(latest >= 0, np.take_along_axis(x, latest.clip(0), axis=1), 0)


@dataclass(eq=False)
class SoftmaxInTime(Operation):
    """For each element, the softmax over all the frames. Rules leave none to be scheduled."""

    def compute(self, values: list[np.ndarray], frames: int) -> np.ndarray:
        return softmax_over_frames(values[0])


@dataclass(eq=False)
class Attend(Operation):
    """A vector: the sum over time of the first operand, weighted by the softmax of the second.

    The second is one score for each frame.
    """

    def length_after(self, given: Length | None) -> None:
        return None

    def compute(self, values: list[np.ndarray], frames: int) -> np.ndarray:
        x, scores = values
        return (x * softmax_over_frames(scores)).sum(axis=1, keepdims=True)


def softmax_over_frames(x: np.ndarray) -> np.ndarray:
    return np.exp(x - np.logaddexp.reduce(x, axis=1, keepdims=True))


def frames_at(x: np.ndarray, steps: np.ndarray, repeats_edges: bool = False) -> np.ndarray:
    """Of (sequences, frames, width). Beyond either end lie zeros, or else the nearest frame."""
    nearest = steps.clip(0, x.shape[1] - 1)
    return (
        x[:, nearest]
        if repeats_edges
        else np.where((steps == nearest)[..., None], x[:, nearest], 0)
    )
