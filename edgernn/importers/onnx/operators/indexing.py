"""Operators that take tensors apart, or put them together."""

import numpy as np

from edgernn.importers import ops
from edgernn.importers.onnx.nodes import OnnxNode
from edgernn.importers.onnx.operators.table import operator
from edgernn.importers.ops import Operand, Tensor
from edgernn.importers.refusals import Unsupported


@operator("Slice", moves=True)
def slices(node: OnnxNode) -> Operand:
    starts, stops = node.listed("starts", 1), node.listed("ends", 2)
    axes = node.listed("axes", 3, range(len(starts)))
    steps = node.listed("steps", 4, [1] * len(starts))
    y = node.x
    for axis, start, stop, step in zip(axes, starts, stops, steps, strict=True):
        y = ops.slice_along(y, axis, slice(start, stop, step))
    return y


@operator("Gather", moves=True)
def gather(node: OnnxNode) -> Operand:
    """With the model's data as the indices, it is an embedding."""
    indices, axis = node.input(1), node.option("axis", 0)
    if not isinstance(indices, Tensor):
        return ops.take(node.x, indices, axis)
    if isinstance(node.x, Tensor) or node.x.ndim != 2 or axis not in (0, -2):
        raise Unsupported(
            "picks by the values of an input, which only an embedding may do, from the rows of a "
            "constant table",
            ops.IF_A_SETTING,
        )
    return ops.embed(indices, node.weights(0))


@operator("Concat", moves=True)
def concatenate(node: OnnxNode) -> Operand:
    return ops.concatenate(list(map(node.input, range(len(node.inputs)))), node.option("axis"))


@operator("Split", moves=True)
def split(node: OnnxNode) -> tuple[Operand, ...]:
    """Unless their sizes are given, the parts are equal, but for a shorter last one."""
    axis, count = ops.counted_axis(node.option("axis", 0), node.x.ndim), node.output_count
    sizes = node.listed("split", 1)
    if not sizes:
        part = (node.x.shape[axis] + count - 1) // count
        sizes = [*[part] * (count - 1), -1]
    return tuple(ops.split(node.x, sizes, axis))


@operator("Pad", moves=True)
def pad(node: OnnxNode) -> Operand:
    x, amounts = node.x, node.listed("pads", 1)
    axes = [ops.counted_axis(axis, x.ndim) for axis in node.listed("axes", 3, range(x.ndim))]
    if len(amounts) != 2 * len(axes):
        raise Unsupported(f"has {len(amounts)} amounts of padding for {len(axes)} axes")
    widths = np.zeros((x.ndim, 2), int)
    widths[axes] = np.reshape(list(map(int, amounts)), (2, -1)).T
    value = node.number(2, node.option("value", 0))
    return ops.pad(x, widths, node.option("mode", "constant"), value)
