"""Operations whose results each come from all that lies along some axes."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from edgernn.importers.ops import frames
from edgernn.importers.ops.elementwise import arithmetic, function, scale
from edgernn.importers.ops.masks import mask_ids
from edgernn.importers.ops.operands import (
    by_band,
    counted_axes,
    counted_axis,
    example_shape,
    holds_data,
)
from edgernn.importers.ops.shapes import flip, squeeze, swap_axes
from edgernn.importers.refusals import Unsupported
from edgernn.importers.tensors.ids import NO_IDS, OTHER_SEQUENCE
from edgernn.importers.tensors.in_frame import (
    ArgMax,
    Normalize,
    Product,
    Reduce,
    Reduction,
    Softmax,
)
from edgernn.importers.tensors.in_time import Accumulate, PoolAll, SoftmaxInTime
from edgernn.importers.tensors.operation import Operation
from edgernn.importers.tensors.tensor import Operand, Tensor, simplest


def _in_frame(
    x: Tensor, axes: list[int], make: Callable[[np.ndarray], Operation], reduces: bool
) -> Tensor:
    """A band is what one frame has along the axes. If it `reduces`, they keep a size of 1."""
    last = range(-len(axes), 0)
    turned = np.moveaxis(x.ids, axes, last)
    rows = turned.reshape(*turned.shape[: -len(axes)], -1)
    made = by_band(replace(x, ids=rows), make, 1 if reduces else rows.shape[-1]).ids
    shape = (*rows.shape[:-1], *[1] * len(axes)) if reduces else turned.shape
    y = x.holding(np.moveaxis(made.reshape(shape), last, axes))
    if y.time and reduces and y.time.axis in axes:
        return replace(y, time=replace(y.time, outer=1))
    return y


def reduce(
    x: Operand,
    axes: Sequence[int],
    how: Reduction,
    keeps_axes: bool = False,
    mask: Tensor | None = None,
) -> Operand:
    """A mean along time may have a mask, and then takes in only the frames that it keeps."""
    axes = sorted(counted_axes(axes, x.ndim))
    if how != "sum" and any(example_shape(x)[axis] == 0 for axis in axes):
        raise Unsupported(f"gets a tensor that is empty: its shape is {x.shape}")
    if isinstance(x, Tensor) and not holds_data(x) and mask is None:
        x = simplest(frames.whole_along(x, axes))
    if not isinstance(x, Tensor):
        return np.asarray(getattr(np, how)(x, tuple(axes), keepdims=keeps_axes))
    y = x
    if any(x.ids.shape[axis] > 1 for axis in axes):
        y = _in_frame(x, axes, lambda bands: Reduce((bands,), how), reduces=True)
    if y.time and y.time.axis in axes and _is_one_frame(y) and mask is None:
        y.graph.timeline.fix(y.time.length)
        y = frames.frame_at(y, 0)
    elif any(map(y.has_time_along, axes)):
        flags = NO_IDS if mask is None else mask_ids(mask, y)
        is_changed = y.ids != OTHER_SEQUENCE if how == "sum" else None
        ids = frames.through(y, lambda columns: PoolAll((columns, flags), how), is_changed)
        y = Tensor(x.graph, ids)
    return simplest(y if keeps_axes else squeeze(y, axes))


def _is_one_frame(x: Tensor) -> bool:
    """As in a step model, where that frame may lie along any axis of size 1."""
    return x.graph.timeline.steps == x.frames == 1 and x.graph.timeline.is_declared


def variance(x: Operand, axes: Sequence[int], keeps_axes: bool = False) -> Operand:
    centred = arithmetic("subtract", x, reduce(x, axes, "mean", keeps_axes=True))
    return reduce(function("power", centred, 2), axes, "mean", keeps_axes)


def unit_length(x: Operand, axes: Sequence[int], least_square: float) -> Operand:
    """x / sqrt(max(sum(x * x), least_square))."""
    squares = reduce(function("power", x, 2), axes, "sum", keeps_axes=True)
    bounded = arithmetic("maximum", squares, np.array(least_square))
    return arithmetic("multiply", x, function("power", bounded, -0.5))


def normalize(x: Operand, axes: Sequence[int], epsilon: float) -> Operand:
    """(x - mean) / sqrt(variance + epsilon), as in layer and group normalization."""
    axes = sorted(counted_axes(axes, x.ndim))
    if isinstance(x, Tensor) and not (x.frames > 1 and any(map(x.has_time_along, axes))):
        x = _at_this_length(x, axes)
        return _in_frame(x, axes, lambda bands: Normalize((bands,), epsilon), reduces=False)
    centred = arithmetic("subtract", x, reduce(x, axes, "mean", keeps_axes=True))
    spread = scale(reduce(function("power", centred, 2), axes, "mean", keeps_axes=True), 1, epsilon)
    return arithmetic("multiply", centred, function("power", spread, -0.5))


def _at_this_length(x: Tensor, axes: list[int]) -> Tensor:
    """For an operation within the frame, where time may be among its axes with just one frame."""
    if x.time and x.time.axis in axes:
        x.graph.timeline.rely_on(x.time.length)
    return x


def softmax(x: Operand, axes: Sequence[int], is_log: bool = False) -> Operand:
    axes = sorted(counted_axes(axes, x.ndim))
    if not isinstance(x, Tensor):
        logarithms = x - np.log(np.exp(x).sum(tuple(axes), keepdims=True))
        return logarithms if is_log else np.exp(logarithms)

    def make(bands: np.ndarray) -> Softmax:
        return Softmax((bands,), is_log)

    if not x.time or x.time.axis not in axes or x.frames == 1:
        return _in_frame(_at_this_length(x, axes), axes, make, reduces=False)
    if not is_log and all(x.ids.shape[axis] == 1 for axis in axes):
        is_first = x.ids != OTHER_SEQUENCE
        return x.holding(frames.through(x, lambda columns: SoftmaxInTime((columns,)), is_first))
    return frames.stacked(_in_frame(frames.whole(x), axes, make, reduces=False), x.time)


def argmax(x: Operand, axis: int, keeps_axis: bool = False) -> Operand:
    """The place of the first largest element. Only an output of the model may be this."""
    axis = counted_axis(axis, x.ndim)
    if not isinstance(x, Tensor):
        return np.asarray(np.argmax(x, axis, keepdims=keeps_axis))
    x = frames.whole_along(x, [axis])
    y = _in_frame(x, [axis], lambda bands: ArgMax((bands,)), reduces=True)
    return replace(y if keeps_axis else squeeze(y, axis), numbers="whole")


def cumulative_sum(
    x: Operand, axis: int, is_reversed: bool = False, is_exclusive: bool = False
) -> Operand:
    """A reversed sum starts at the end. An exclusive one leaves out the element itself."""
    sums = flip(_running_sum(flip(x, axis), axis), axis) if is_reversed else _running_sum(x, axis)
    return arithmetic("subtract", sums, x) if is_exclusive else sums


def _running_sum(x: Operand, axis: int) -> Operand:
    axis = counted_axis(axis, x.ndim)
    if not isinstance(x, Tensor):
        return np.cumsum(x, axis)
    if x.has_time_along(axis):
        x = frames.along_time(x, axis)
        return x.holding(frames.through(x, lambda c: Accumulate((c,)), frames.not_zero(x)))
    size = x.ids.shape[axis]
    triangle = np.tri(size)
    turned = swap_axes(x, axis, -1)
    summed = by_band(turned, lambda bands: Product((bands,), triangle, np.zeros(size)), size)
    return swap_axes(summed, axis, -1)
