"""Convolution and pooling of (batch, channels, ...), along any number of axes.

Along time, a window is an operation on frames. Along any other axis, it is cut from the frame.
"""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from edgernn.importers.limits import check_size
from edgernn.importers.ops import frames
from edgernn.importers.ops.elementwise import Term, scale
from edgernn.importers.ops.joins import pad, padded_ids
from edgernn.importers.ops.operands import by_band, example_shape
from edgernn.importers.ops.reductions import reduce
from edgernn.importers.ops.shapes import move_axes
from edgernn.importers.refusals import Unsupported
from edgernn.importers.tensors.in_frame import GroupProduct, Product
from edgernn.importers.tensors.in_time import FrameWindows, Pool
from edgernn.importers.tensors.operation import Operation
from edgernn.importers.tensors.tensor import Operand, Tensor
from edgernn.importers.tensors.window import Window


def same_padding(x: Operand, axis: int, window: Window, is_lower: bool = False) -> Window:
    """The window, padded so that there is one for every `stride` places along the axis.

    An odd element of padding goes after the data, or with `is_lower` before it.
    """
    spare = 0
    if window.stride > 1 and window.reach:  # the padding then depends on the size
        spare = (example_shape(x)[axis] - 1) % window.stride
        if isinstance(x, Tensor) and x.time and x.time.axis == axis:
            x.graph.timeline.fix(x.time.length)
    total = max(window.reach - spare, 0)
    before = total - total // 2 if is_lower else total // 2
    return replace(window, before=before, after=total - before)


def convolve(x: Operand, kernel: np.ndarray, bias: Term, along: Sequence[Window]) -> Tensor:
    """`kernel` is (filters, channels in a group, taps for each axis...)."""
    shape = example_shape(x)
    fits = kernel.ndim == len(shape) > 2 and kernel.size and shape[1] % kernel.shape[1] == 0
    groups = shape[1] // kernel.shape[1] if fits else 0
    if not groups or len(kernel) % groups or np.size(bias) not in (1, len(kernel)):
        raise Unsupported(f"has a kernel of shape {kernel.shape} for an input of {shape}")
    cut = _ready(x, along)
    places = cut.ids.size / shape[1] / math.prod(window.stride for window in along)
    check_size([places, max(len(kernel), shape[1] * math.prod(kernel.shape[2:]))])
    axes = _time_first(cut)
    for axis in axes:
        cut = _windows(cut, axis, along[axis - 2])
    cut = move_axes(cut, 1, -1)  # (batch, places..., taps..., channels)
    rows = replace(cut, ids=cut.ids.reshape(*cut.ids.shape[: len(shape) - 1], -1))
    weights = kernel.transpose(0, *axes, 1).reshape(
        groups, len(kernel) // groups, -1, kernel.shape[1]
    )
    biases = np.resize(np.asarray(bias, float), weights.shape[:2])

    def make(bands: np.ndarray) -> Operation:
        if groups == 1:
            return Product((bands,), weights.reshape(len(kernel), -1), biases[0])
        by_group = bands.reshape(len(bands), -1, groups, kernel.shape[1]).swapaxes(1, 2)
        return GroupProduct((by_group,), weights, biases)

    return move_axes(by_band(rows, make, len(kernel)), -1, 1)


def pool(
    x: Operand,
    along: Sequence[Window],
    is_max: bool,
    counts_padding: bool = False,
    rounds_up: bool = False,
) -> Operand:
    """`counts_padding` makes the padding zeros like any other, which lower an average.

    With `rounds_up`, as in `ceil_mode`, there is also a last window that reaches past the end.
    """
    if any(window.dilation > 1 for window in along):
        raise Unsupported("is a dilated pooling", "Use a dilation of 1.")
    given, along = along, list(map(_rounded_up, along)) if rounds_up else along
    y: Operand = _ready(x, along)
    assert isinstance(y, Tensor)
    for axis in _time_first(y):
        window, stated = along[axis - 2], given[axis - 2]
        if counts_padding and not is_max and stated.is_padded:
            widths = np.zeros((y.ndim, 2), int)
            widths[axis] = stated.before, stated.after
            y, window = pad(y, widths), replace(window, before=0, after=window.after - stated.after)
        assert isinstance(y, Tensor)
        if window != Window(1):
            y = (_pooled_in_time if y.has_time_along(axis) else _pooled)(y, axis, window, is_max)
    return y


def _rounded_up(window: Window) -> Window:
    """The last window must still start in the data, or in the padding before it."""
    return replace(
        window, after=max(min(window.after + window.stride - 1, window.reach), window.after)
    )


def _pooled_in_time(x: Tensor, axis: int, window: Window, is_max: bool) -> Operand:
    assert x.time
    ids = frames.through(x, lambda columns: Pool((columns,), window, is_max))
    return Tensor(x.graph, ids, replace(x.time, length=window.length_after(x.time.length)))


def _pooled(x: Tensor, axis: int, window: Window, is_max: bool) -> Operand:
    size = x.ids.shape[axis]
    if is_max:  # repeating the edge leaves a maximum as it is
        cut = np.moveaxis(x.ids.take(window.places(size), axis, mode="clip"), axis + 1, -1)
        return reduce(replace(x, ids=cut), [-1], "max")
    shares = 1 / window.counts(size).reshape(-1, *[1] * (x.ndim - 1 - axis))
    return scale(reduce(_windows(x, axis, window), [-1], "sum"), shares)


def _ready(x: Operand, along: Sequence[Window]) -> Tensor:
    """With time along the batch or one of the windows' axes. Where none is time, the longest is."""
    if not isinstance(x, Tensor):
        raise Unsupported("slides over constants alone")
    if len(along) != x.ndim - 2:
        raise Unsupported(f"has windows along {len(along)} axes for an input of {x.shape}")
    shape = example_shape(x)
    for size, window in zip(shape[2:], along, strict=True):
        window.check(size)
    if x.graph.is_step or (x.has_time_along(0) and x.frames > 1):
        return x
    if x.time and x.time.axis > 1 and x.frames > 1:
        return frames.along_time(x, x.time.axis)
    return _with_likeliest_time(x, along)


def _with_likeliest_time(x: Tensor, along: Sequence[Window]) -> Tensor:
    shape = example_shape(x)
    axes = sorted(range(2, x.ndim), key=lambda axis: -along[axis - 2].taps)
    if x.time and x.frames == 1:
        ones = [axis for axis in axes if shape[axis] == 1]
        return frames.along_time(x, ones[0]) if ones else frames.whole(x)
    if x.time is None and x.graph.timeline.picked:  # it is one step of a loop
        return x
    return frames.along_time(x, max(axes, key=lambda axis: shape[axis]))


def _time_first(x: Tensor) -> list[int]:
    """The windows' axes. A history then holds frames as they came, and not their windows."""
    return sorted(range(2, x.ndim), key=lambda axis: not x.has_time_along(axis))


def _windows(x: Tensor, axis: int, window: Window) -> Tensor:
    """The axis counts windows, and a new last axis their taps."""
    if window == Window(1):
        return replace(x, ids=x.ids[..., None])
    if x.time and x.time.axis == axis:
        is_changed = frames.not_zero(x) if window.is_padded else x.ids >= 0
        ids = frames.through(x, lambda columns: FrameWindows((columns,), window), is_changed)
        taps = np.moveaxis(np.broadcast_to(ids, (window.taps, *x.ids.shape)), 0, -1)
        return replace(x, ids=taps, time=replace(x.time, length=window.length_after(x.time.length)))
    widths = [(window.before, window.after) if a == axis else (0, 0) for a in range(x.ndim)]
    places = window.places(x.ids.shape[axis]) + window.before
    return replace(x, ids=np.moveaxis(padded_ids(x.ids, widths).take(places, axis), axis + 1, -1))
