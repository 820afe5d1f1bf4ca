"""Repeat a tensor's elements, or the whole of it, along an axis."""

from typing import Any

from edgernn.importers.ops.joins import concatenate
from edgernn.importers.ops.operands import counted_axis
from edgernn.importers.ops.shapes import Sizes, broadcast, expand_dims, merge_axes, with_rank
from edgernn.importers.refusals import Unsupported
from edgernn.importers.tensors.tensor import Operand, Tensor
from edgernn.importers.tensors.timeline import Size, example_of

MOST_JOINED_COPIES = 4  # of a sequence, each of which takes a stage. More fix the length


def repeat(x: Operand, times: Any, axis: int) -> Operand:
    """Each element along the axis so many times in a row."""
    axis = counted_axis(axis, x.ndim)
    return _repeated_beside(x, times, axis, new_axis=axis + 1)


def tile(x: Operand, times: Sizes) -> Operand:
    """As numpy's."""
    x = with_rank(x, max(x.ndim, len(times)))
    for axis, count in enumerate(times, x.ndim - len(times)):
        is_sequence = isinstance(x, Tensor) and x.has_only_time_along(axis) and x.frames > 1
        if is_sequence and 1 <= count <= MOST_JOINED_COPIES:
            x = concatenate([x] * int(count), axis)
        elif isinstance(count, Size) or count != 1:
            x = _repeated_beside(x, count, axis, new_axis=axis)
    return x


def _repeated_beside(x: Operand, times: Any, axis: int, new_axis: int) -> Operand:
    if example_of(times) < 1:
        raise Unsupported(f"repeats its input {times} times")
    shape = [times if place == new_axis else 1 for place in range(x.ndim + 1)]
    return merge_axes(broadcast(expand_dims(x, new_axis), shape), axis, axis + 2)
