"""Give each output the shape that the export has: a sequence of frames, or one vector."""

import math
from dataclasses import dataclass, replace

import numpy as np

from edgernn.graph.structure import Length
from edgernn.importers import ops
from edgernn.importers.ops import frames
from edgernn.importers.refusals import Unsupported
from edgernn.importers.tensors.ids import OTHER_SEQUENCE
from edgernn.importers.tensors.in_frame import ArgMax, ByBand, ByElement
from edgernn.importers.tensors.tensor import Tensor, TimeAxis
from edgernn.importers.wiring.layouts import Layout
from edgernn.importers.wiring.program import Program


@dataclass(frozen=True)
class FrameOrder:
    """Where the export's frames lie in an array that the model's runtime gives."""

    before: int  # the array is (before, frames, after) in row-major order
    is_kept: np.ndarray  # for each of the before * after elements of a frame

    @classmethod
    def of(cls, x: Tensor) -> "FrameOrder":
        before = math.prod(x.ids.shape[: x.time.axis]) * x.time.outer if x.time else 1
        return cls(before, x.ids.ravel() != OTHER_SEQUENCE)

    def frames_in(self, array: np.ndarray) -> np.ndarray:
        """As (frames, width). An array of another size stays as it is, and so shows as a gap."""
        if array.size % self.is_kept.size:
            return array
        by_frame = array.reshape(self.before, -1, self.is_kept.size // self.before).swapaxes(0, 1)
        return by_frame.reshape(-1, self.is_kept.size)[:, self.is_kept]


@dataclass(frozen=True)
class OutputShaper:
    """What a reading says of the outputs' shapes."""

    program: Program
    layout: Layout  # of the first input that gets data
    is_step: bool

    def shaped(self, y: Tensor, is_frame_of_stream: bool) -> Tensor:
        """`is_frame_of_stream` says that the model is called for each frame, and answers each."""
        _check_depends_on_input(y)
        is_batch_first, has_steps = self.program.is_batch_first, self.layout.has_steps
        if self.is_step:
            return _as_one_frame(y) if has_steps and not self.layout.is_tokens else y
        if is_batch_first and y.ndim > 2:  # Keras's (sequences, steps, features...)
            return ops.along_time(y, 1)
        # A loop of one turn does not show which axis of its result is time.
        is_one_turn = y.graph.timeline.steps == 1 and has_steps and y.ndim > 2
        if y.frames == 1 and (
            is_frame_of_stream or (is_one_turn and not self.program.shows_states)
        ):
            return _as_one_frame(y)
        if y.time and isinstance(y.graph.maker(y.ids[y.ids >= 0]), ArgMax):
            return y  # it has lost its axis of features, and not that of steps
        return frames.whole(y) if is_batch_first else _by_operations(y, self.layout.axes)


def _check_depends_on_input(y: Tensor) -> None:
    if (y.ids >= 0).any():
        return
    if (y.ids == OTHER_SEQUENCE).any():
        raise Unsupported(ops.MIXES_SEQUENCES)
    raise Unsupported("is an output that does not depend on the input", "Remove that output.")


def _as_one_frame(x: Tensor) -> Tensor:
    """The answer of one call, as a sequence of one frame."""
    if x.time and x.frames == 1:
        return x
    vector = ops.expand_dims(frames.whole(x), 0)
    return frames.stacked(vector, TimeAxis(0, Length()))


def _by_operations(x: Tensor, input_axes: str) -> Tensor:
    """Time is the axis that the model's operations have led it to."""
    x = frames.with_time_found(x)
    extents = _extents(x)
    long_axes = sum(extent > 1 for extent in extents)
    if x.time is None:
        is_like_input = x.ndim == len(input_axes) == 3 and "T" in input_axes and long_axes > 1
        return ops.along_time(x, input_axes.index("T")) if is_like_input and _has_bands(x) else x
    if x.frames == 1:
        vector_axes = 2 if "B" in input_axes else 1
        return frames.whole(x) if x.ndim <= vector_axes else x
    if extents[x.time.axis] == 1:
        return x
    if long_axes > 1:  # its steps have been made more
        return ops.along_time(x, x.time.axis)
    is_frame_by_frame = _extents(replace(x, ids=x.ids.reshape(FrameOrder.of(x).before, -1)))[0] == 1
    return x if is_frame_by_frame else frames.whole(x)  # a flattened sequence keeps its steps


def _extents(x: Tensor) -> list[int]:
    """The size of each axis, for one frame of the one sequence that edgernn runs."""
    return [len(np.unique(places)) for places in np.nonzero(x.ids != OTHER_SEQUENCE)]


def _has_bands(x: Tensor) -> bool:
    """Whether a layer has treated its rows alike, as one along time does with the features."""
    maker = x.graph.makers(x.ids)[-1]
    while isinstance(maker, ByElement):
        maker = x.graph.makers(np.concatenate(maker.operands))[-1]
    return isinstance(maker, ByBand) and len(maker.ids) > 1
