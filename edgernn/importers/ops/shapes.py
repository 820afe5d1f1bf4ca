"""Give a tensor other axes. Within a frame that only rearranges ids, and adds no operation."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, cast

import numpy as np

from edgernn.importers.limits import check_size
from edgernn.importers.ops import frames
from edgernn.importers.ops.operands import counted_axes, counted_axis, example_shape
from edgernn.importers.refusals import Unsupported
from edgernn.importers.tensors.ids import ids_of_constants
from edgernn.importers.tensors.tensor import Moved, Numbers, Operand, Tensor, TimeAxis
from edgernn.importers.tensors.timeline import Size, example_of

Sizes = Sequence[Any]  # whole numbers or Sizes
MOST_MERGED_FRAMES = 8  # that a step takes at once. With more, the sequence is stored whole


def transpose(x: Moved, order: Sequence[int] | None = None) -> Moved:
    axes = list(range(x.ndim))[::-1] if order is None else counted_axes(order, x.ndim)
    if len(axes) != x.ndim:
        raise Unsupported(f"orders {len(axes)} axes of a tensor that has {x.ndim}")
    if not isinstance(x, Tensor):
        return cast(Moved, np.transpose(x, axes))
    time_axis = axes.index(x.time.axis) if x.time else 0
    return cast(Moved, x.with_time_at(time_axis, x.ids.transpose(axes)))


def move_axes(x: Moved, sources: int | Sequence[int], targets: int | Sequence[int]) -> Moved:
    """As numpy's moveaxis."""
    moved, places = (counted_axes(np.ravel(axes).tolist(), x.ndim) for axes in (sources, targets))
    order = [axis for axis in range(x.ndim) if axis not in moved]
    for place, axis in sorted(zip(places, moved, strict=True)):
        order.insert(place, axis)
    return transpose(x, order)


def swap_axes(x: Moved, first: int, second: int) -> Moved:
    first, second = counted_axis(first, x.ndim), counted_axis(second, x.ndim)
    order = list(range(x.ndim))
    order[first], order[second] = second, first
    return transpose(x, order)


def expand_dims(x: Moved, axes: int | Sequence[int]) -> Moved:
    ndim = x.ndim + np.size(axes)
    new = counted_axes(np.ravel(axes).tolist(), ndim)
    if not isinstance(x, Tensor):
        return cast(Moved, np.expand_dims(x, new))
    old = [axis for axis in range(ndim) if axis not in new]
    time_axis = old[x.time.axis] if x.time else 0
    return cast(Moved, x.with_time_at(time_axis, np.expand_dims(x.ids, new)))


def with_rank(x: Moved, ndim: int) -> Moved:
    """With axes of size 1 put in front, as broadcasting does."""
    return expand_dims(x, range(ndim - x.ndim))


def squeeze(x: Moved, axes: int | Sequence[int] | None = None) -> Moved:
    shape = example_shape(x)
    if axes is None:
        axes = [axis for axis, size in enumerate(shape) if size == 1]
    gone = counted_axes(np.ravel(axes).tolist(), x.ndim)
    if any(shape[axis] != 1 for axis in gone):
        raise Unsupported(f"removes the axes {gone} of the shape {shape}")
    if not isinstance(x, Tensor):
        return cast(Moved, np.squeeze(x, tuple(gone)))
    kept = [axis for axis in range(x.ndim) if axis not in gone]
    if x.time and x.time.axis in gone:  # its one frame may lie along another axis
        return reshape(x, [shape[axis] for axis in kept])
    time_axis = kept.index(x.time.axis) if x.time else 0
    return cast(Moved, x.with_time_at(time_axis, x.ids.squeeze(tuple(gone))))


def reshape(x: Moved, shape: Sizes) -> Moved:
    """One size may be -1."""
    sizes = _with_the_rest(list(map(example_of, shape)), example_shape(x))
    if isinstance(x, Tensor) and not x.ids.size:
        x = cast(Moved, frames.whole(x))
    if not isinstance(x, Tensor) or x.time is None:
        for size in shape:
            int(size)  # a Size that shapes anything but a sequence fixes the length
        if isinstance(x, Tensor):
            return cast(Moved, replace(x, ids=x.ids.reshape(sizes)))
        return cast(Moved, np.reshape(x, sizes))
    time = _time_after_reshaping(x, x.time, shape, sizes)
    if time is None and (count := _frames_merged(x, x.time, sizes)):
        return cast(Moved, reshape(frames.merged(x, count), shape))
    if time is None:  # the frames are cut up, or many become one
        vectors = frames.whole(x)
        return cast(Moved, frames.with_time_found(replace(vectors, ids=vectors.ids.reshape(sizes))))
    sizes[time.axis] //= x.frames
    if not _holds_at_any_length(shape, time, sizes[time.axis]):
        x.graph.timeline.rely_on(time.length)
    return cast(Moved, replace(x, ids=x.ids.reshape(sizes), time=time))


def _with_the_rest(sizes: list[int], given: tuple[int, ...]) -> list[int]:
    """With the -1 worked out."""
    known = math.prod(size for size in sizes if size != -1)
    rest = math.prod(given) // max(known, 1)
    filled = [rest if size == -1 else size for size in sizes]
    if sizes.count(-1) > 1 or min(filled, default=0) < 0 or math.prod(filled) != math.prod(given):
        raise Unsupported(f"cannot reshape {given} to {tuple(sizes)}")
    return filled


def _time_after_reshaping(
    x: Tensor, time: TimeAxis, shape: Sizes, sizes: list[int]
) -> TimeAxis | None:
    """The elements lie as (before, frames, after). One new axis must take in all the frames."""
    before = math.prod(x.ids.shape[: time.axis]) * time.outer
    after = x.ids.size // before
    choices = [
        axis
        for axis in range(len(sizes))
        if before % math.prod(sizes[:axis]) == 0 and after % math.prod(sizes[axis + 1 :]) == 0
    ]
    if not choices:
        return None

    def unlikeliness(axis: int) -> tuple[bool, bool, int]:
        """Only a sequence of one frame has several choices."""
        return not isinstance(shape[axis], Size), sizes[axis] > 1, abs(axis - time.axis)

    axis = min(choices, key=unlikeliness)
    return TimeAxis(axis, time.length, outer=before // math.prod(sizes[:axis]))


def _frames_merged(x: Tensor, time: TimeAxis, sizes: list[int]) -> int:
    """2 for (1, 20, 4) to (1, 10, 8), where each two neighbouring frames become one. Or else 0."""
    before = math.prod(x.ids.shape[: time.axis]) * time.outer
    for axis, size in enumerate(sizes[:-1]):
        if math.prod(sizes[:axis]) == before and size > 1 and x.frames % size == 0:
            count = x.frames // size
            return count if count <= MOST_MERGED_FRAMES and not x.graph.is_step else 0
    return 0


def _holds_at_any_length(shape: Sizes, time: TimeAxis, factor: int) -> bool:
    size = shape[time.axis]
    if any(isinstance(other, Size) for axis, other in enumerate(shape) if axis != time.axis):
        return False
    return size.length == time.length.repeated(factor) if isinstance(size, Size) else size == -1


def merge_axes(x: Moved, start: int, stop: int) -> Moved:
    """The axes from `start` up to `stop` as one."""
    shape = x.shape
    return reshape(x, [*shape[:start], math.prod(shape[start:stop]), *shape[stop:]])


def broadcast(x: Operand, shape: Sizes) -> Operand:
    """As ONNX's Expand does: where `shape` has a 1, x keeps its size."""
    ndim = max(x.ndim, len(shape))
    x, shape = with_rank(x, ndim), [*[1] * (ndim - len(shape)), *shape]
    given = example_shape(x)
    if any(1 not in (a, b) and a != b for a, b in zip(given, map(example_of, shape), strict=True)):
        raise Unsupported(f"cannot broadcast {given} to {tuple(shape)}")
    if isinstance(x, Tensor) and x.time:
        wanted, axis = shape[x.time.axis], x.time.axis
        if given[axis] == 1 and example_of(wanted) > 1:
            return broadcast(frames.whole(x), shape)
        if isinstance(wanted, Size) or wanted > 1:
            bool(x.shape[axis] == wanted)  # fixes the length, unless they are always equal
        shape[axis] = 1
    else:
        for axis, size in enumerate(shape):
            if isinstance(size, Size) and given[axis] == 1:
                if not isinstance(x, Tensor):
                    numbers: Numbers = "whole" if x.dtype.kind in "iu" else "real"
                    x = Tensor(size.timeline.graph, ids_of_constants(x), numbers=numbers)
                return broadcast(frames.repeated(x, TimeAxis(axis, size.length)), shape)
    array = x.ids if isinstance(x, Tensor) else x
    sizes = np.broadcast_shapes(array.shape, tuple(map(int, shape)))
    check_size(sizes)
    wide = np.broadcast_to(array, sizes)
    return replace(x, ids=wide) if isinstance(x, Tensor) else wide


def filled(shape: Sizes, value: Operand) -> Operand:
    """A tensor of one value. Its shape may hold a Size."""
    return broadcast(reshape(value, []), shape)


def flip(x: Moved, axes: int | Sequence[int] | None = None) -> Moved:
    flipped = counted_axes(range(x.ndim) if axes is None else np.ravel(axes).tolist(), x.ndim)
    if not isinstance(x, Tensor):
        return cast(Moved, np.flip(np.asarray(x), tuple(flipped)))
    y = replace(x, ids=np.flip(x.ids, tuple(flipped)))
    return cast(Moved, frames.reversed_in_time(y) if any(map(x.has_time_along, flipped)) else y)
