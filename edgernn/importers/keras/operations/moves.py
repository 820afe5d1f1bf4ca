"""Operations that move, take or add elements, and those that work with shapes."""

from itertools import pairwise
from typing import Any

import numpy as np

from edgernn.importers import ops
from edgernn.importers.keras.operations.table import (
    axes_of,
    constant,
    operand,
    operation,
    sizes,
    stated_axis,
)
from edgernn.importers.limits import check_size
from edgernn.importers.ops import Operand, Tensor
from edgernn.importers.refusals import Unsupported


@operation("shape")
def shape_of(x: Operand, dtype: Any = None) -> Operand:
    return np.array(x.shape)


@operation("zeros")
def zeros(x: Any, dtype: Any = None) -> Operand:
    """x is the shape."""
    return ops.filled(sizes(x), np.zeros(()))


@operation("zeros_like")
def zeros_like(x: Operand, dtype: Any = None) -> Operand:
    return ops.filled(x.shape, np.zeros(()))


@operation("ones_like")
def ones_like(x: Operand, dtype: Any = None) -> Operand:
    return ops.filled(x.shape, np.ones(()))


@operation("reshape")
def reshape(x: Operand, shape: Any) -> Operand:
    return ops.reshape(x, sizes(shape))


@operation("batch_flatten")
def batch_flatten(x: Operand) -> Operand:
    return ops.merge_axes(x, 1, x.ndim)


@operation("squeeze")
def squeeze(x: Operand, axis: Any = None) -> Operand:
    """A node of TensorFlow's graph has an empty list for all axes of size 1."""
    return ops.squeeze(x, None if axis is None else axes_of(x, axis) or None)


@operation("expand_dims")
def expand_dims(x: Operand, axis: Any) -> Operand:
    return ops.expand_dims(x, axes_of(x, axis))


@operation("transpose")
def transpose(x: Operand, axis: Any = None) -> Operand:
    return ops.transpose(x, None if axis is None else axes_of(x, axis))


@operation("swapaxes")
def swap_axes(x: Operand, axis1: int, axis2: int) -> Operand:
    return ops.swap_axes(x, axis1, axis2)


@operation("moveaxis")
def move_axes(x: Operand, source: Any, destination: Any) -> Operand:
    return ops.move_axes(x, source, destination)


@operation("flip", "reverse", "ReverseV2")
def flip(x: Operand, axis: Any = None) -> Operand:
    return ops.flip(x, axes_of(x, axis))


@operation("broadcast_to")
def broadcast(x: Any, shape: Any) -> Operand:
    return ops.broadcast(operand(x), sizes(shape))


@operation("tile")
def tile(x: Any, repeats: Any) -> Operand:
    return ops.tile(operand(x), sizes(repeats))


@operation("repeat")
def repeat(x: Any, repeats: Any, axis: Any) -> Operand:
    """`repeats` is one count for all places along the axis, or one for each."""
    counts = sizes(repeats)
    if len(counts) == 1:
        return ops.repeat(operand(x), counts[0], stated_axis(axis))
    check_size([sum(map(int, counts))])
    return take(x, np.arange(len(counts)).repeat(list(map(int, counts))), axis)


@operation("pad")
def pad(x: Operand, widths: Any, mode: Any = "constant", constant_values: Any = 0) -> Operand:
    given = np.array(constant(widths), int)
    if given.size in (1, 2):  # for every axis alike
        given = np.broadcast_to(given, (x.ndim, 2))
    return ops.pad(x, given, mode.lower(), float(constant(constant_values) or 0))


@operation("concatenate", "concat")
def concatenate(x: list[Any], axis: Any = 0) -> Operand:
    return ops.concatenate(list(map(operand, x)), stated_axis(axis))


@operation("ConcatV2")
def concatenate_node(*given: Any) -> Operand:
    """Its last input is the axis."""
    return concatenate(list(given[:-1]), given[-1])


@operation("stack")
def stack(x: list[Any], axis: Any = 0) -> Operand:
    return ops.stack(list(map(operand, x)), stated_axis(axis))


@operation("Pack")
def stack_node(*given: Any, axis: int = 0) -> Operand:
    return stack(list(given), axis)


@operation("unstack", "Unpack")
def unstack(x: Operand, num: Any = None, axis: int = 0) -> list[Operand]:
    """The model has a tensor for each place, so it takes no other number of them."""
    parts = ops.unstack(x, axis)
    int(x.shape[axis])  # fixes the length, if this axis is time
    return parts


@operation("split")
def split(
    x: Operand, indices_or_sections: Any = None, axis: int = 0, num_or_size_splits: Any = None
) -> list[Operand]:
    """Either is a number of equal parts. As a list, Keras's has places and TensorFlow's sizes."""
    if indices_or_sections is None:
        return ops.split(x, constant(num_or_size_splits), axis)
    places = constant(indices_or_sections)
    if isinstance(places, int):
        return ops.split(x, places, axis)
    return [ops.slice_along(x, axis, slice(*ends)) for ends in pairwise([None, *places, None])]


@operation("take", "gather")
def take(x: Any, indices: Any, axis: Any = None, batch_dims: int = 0) -> Operand:
    if isinstance(indices, Tensor) or batch_dims or axis is None:
        raise Unsupported("must take the same places of each sequence, along a stated axis")
    return ops.take(operand(x), constant(indices), stated_axis(axis))


@operation("getitem")
def index(x: Operand, key: Any) -> Operand:
    parts = constant(key if isinstance(key, list) else [key])
    if len([part for part in parts if isinstance(part, list)]) > 1:
        raise Unsupported("indexes with several lists at once", "Use a take for each axis.")
    return ops.index(x, tuple(parts))


@operation("slice")
def sized_slice(x: Operand, begin: Any, shape: Any) -> Operand:
    return ops.index(x, ops.sized_key(sizes(begin), sizes(shape)))


@operation("StridedSlice")
def strided_slice(
    x: Operand,
    begin: Any,
    end: Any,
    strides: Any,
    begin_mask: int = 0,
    end_mask: int = 0,
    ellipsis_mask: int = 0,
    new_axis_mask: int = 0,
    shrink_axis_mask: int = 0,
) -> Operand:
    masks = begin_mask, end_mask, ellipsis_mask, new_axis_mask, shrink_axis_mask
    return ops.index(x, ops.strided_key(sizes(begin), sizes(end), constant(strides), *masks))
