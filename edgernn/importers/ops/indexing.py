"""Take part of a tensor."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise
from typing import Any

import numpy as np

from edgernn.importers.limits import check_size
from edgernn.importers.ops import frames
from edgernn.importers.ops.operands import counted_axis, example_shape
from edgernn.importers.ops.shapes import expand_dims, squeeze
from edgernn.importers.ops.time_slices import frame_of, slice_of_frames
from edgernn.importers.refusals import Unsupported
from edgernn.importers.tensors.tensor import Operand, Tensor, simplest
from edgernn.importers.tensors.timeline import Size, example_of


def index(x: Operand, key: Any) -> Operand:
    """As numpy's x[key], with slices, numbers, None, an ellipsis, and lists that act by themselves.

    A number or a slice's bound may be a Size.
    """
    parts = list(key) if isinstance(key, tuple) else [key]
    spare = x.ndim - sum(part is not None and part is not ... for part in parts)
    if spare < 0:
        raise Unsupported(f"has more indices than its input has axes, which is {x.ndim}")
    axis = 0
    for part in parts:
        if part is ...:
            axis += spare
        elif part is None:
            x, axis = expand_dims(x, axis), axis + 1
        elif isinstance(part, slice):
            x, axis = slice_along(x, axis, part), axis + 1
        else:
            x, axis = take(x, part, axis), axis + np.ndim(part)
    return x


def slice_along(x: Operand, axis: int, span: slice) -> Operand:
    """As in Python, a bound beyond the axis means its end."""
    axis = counted_axis(axis, x.ndim)
    if span.step is not None and example_of(span.step) == 0:
        raise Unsupported("slices with a step of 0")
    key = (*[slice(None)] * axis, span)
    if not isinstance(x, Tensor):
        return x[key]
    if not x.has_time_along(axis):
        return simplest(replace(x, ids=x.ids[key]))
    if span.start in (None, 0) and span.stop is None and span.step in (None, 1):
        return x
    if frames.counts_steps(x, axis):
        sliced = slice_of_frames(frames.along_time(x, axis), span)
        if sliced:
            return simplest(sliced)
    return frames.with_time_found(slice_along(frames.whole(x), axis, span))


def take(x: Operand, indices: Any, axis: int) -> Operand:
    """As numpy's. The indices are constants."""
    axis, indices = counted_axis(axis, x.ndim), np.asarray(indices)
    shape = example_shape(x)
    check_size([indices.size, *shape[:axis], *shape[axis + 1 :]])
    if any(not -shape[axis] <= example_of(place) < shape[axis] for place in indices.flat):
        raise Unsupported(f"takes an element beyond the {shape[axis]} that its input has there")
    if not isinstance(x, Tensor):
        return np.asarray(x.take(indices.astype(int), axis))
    if not x.has_time_along(axis):
        ids = np.asarray(x.ids.take(indices.astype(int), axis))
        is_later = x.time is not None and x.time.axis > axis
        time_axis = x.time.axis + (indices.ndim - 1 if is_later else 0) if x.time else 0
        return simplest(x.with_time_at(time_axis, ids))
    if frames.counts_steps(x, axis):
        x = frames.along_time(x, axis)
    if x.has_only_time_along(axis) and indices.size == 1:
        frame = squeeze(frame_of(x, indices.item()), axis)
        return simplest(expand_dims(frame, range(axis, axis + indices.ndim)))
    taken = take(frames.whole(x), indices, axis)
    if x.has_only_time_along(axis) and indices.ndim == 1 and isinstance(taken, Tensor):
        return frames.along_time(taken, axis)
    return frames.with_time_found(taken)


def unstack(x: Operand, axis: int) -> list[Operand]:
    """A tensor for each place along the axis. Steps that a loop goes on to read fix no length."""
    axis = counted_axis(axis, x.ndim)
    if isinstance(x, Tensor) and x.has_time_along(axis):
        x = frames.step_by_step(x)
    return [take(x, place, axis) for place in range(example_shape(x)[axis])]


def split(x: Operand, sizes: int | Sequence[Any], axis: int) -> list[Operand]:
    """Into so many equal parts, or into parts of these sizes, of which one may be -1."""
    total = x.shape[counted_axis(axis, x.ndim)]
    if isinstance(sizes, int):
        sizes = [int(total) // sizes] * sizes
    known = sum(size for size in sizes if isinstance(size, Size) or size >= 0)
    sizes = [size if isinstance(size, Size) or size >= 0 else total - known for size in sizes]
    if sum(sizes) != total:
        raise Unsupported(f"splits an axis of {total} into parts of {sizes}")
    edges = [sum(sizes[:count]) for count in range(len(sizes) + 1)]
    return [slice_along(x, axis, slice(start, stop)) for start, stop in pairwise(edges)]


def sized_key(starts: Sequence[Any], sizes: Sequence[Any]) -> tuple[slice, ...]:
    """TensorFlow's slice as a key for `index`. A size of -1 takes the rest."""
    spans = zip(starts, sizes, strict=True)
    return tuple(slice(start, None if size < 0 else start + size) for start, size in spans)


def strided_key(
    starts: Sequence[Any], stops: Sequence[Any], strides: Sequence[int], *masks: int
) -> tuple[Any, ...]:
    """TensorFlow's strided slice as a key for `index`. The masks come in TensorFlow's order."""
    key: list[Any] = []
    for place, (start, stop, stride) in enumerate(zip(starts, stops, strides, strict=True)):
        no_start, no_stop, is_ellipsis, is_new, shrinks = (mask >> place & 1 for mask in masks)
        if is_ellipsis:
            key.append(...)
        elif is_new:
            key.append(None)
        elif shrinks:
            key.append(start)
        else:
            key.append(slice(None if no_start else start, None if no_stop else stop, stride))
    return tuple(key)
