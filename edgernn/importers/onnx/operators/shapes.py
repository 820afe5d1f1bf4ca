"""Operators that measure a tensor, give it other axes, or make one of a given shape."""

import math
from typing import Any

import numpy as np
import onnx

from edgernn.importers import ops
from edgernn.importers.limits import check_size
from edgernn.importers.onnx.nodes import OnnxNode, Value
from edgernn.importers.onnx.operators.table import operator
from edgernn.importers.onnx.sizes import holds_sizes
from edgernn.importers.onnx.step_numbers import STEP_NUMBER
from edgernn.importers.ops import Operand, Tensor
from edgernn.importers.refusals import Unsupported
from edgernn.importers.tensors.timeline import Size


@operator("Constant", on_constants=True)
def constant(node: OnnxNode) -> Operand:
    if "value" in node.attributes:  # by far the commonest node, and the evaluator is slow to start
        return onnx.numpy_helper.to_array(node.option("value"))
    return node.evaluate([])[0]


@operator("Identity", moves=True)
def identity(node: OnnxNode) -> Value:
    return node.inputs[0]


@operator("Shape", measures=True)
def shape(node: OnnxNode) -> Operand:
    return np.array(node.x.shape[node.option("start") : node.option("end")], object)


@operator("Size", measures=True)
def size(node: OnnxNode) -> Operand:
    return np.array(math.prod(node.x.shape), object)


@operator("Reshape", moves=True)
def reshape(node: OnnxNode) -> Operand:
    """A size of 0 keeps that of the input, unless `allowzero` is set."""
    sizes = node.listed("shape", 1)
    if not node.option("allowzero"):
        for axis, given in enumerate(node.x.shape[: len(sizes)]):
            if isinstance(sizes[axis], int) and sizes[axis] == 0:
                sizes[axis] = given
    return ops.reshape(node.x, sizes)


@operator("Flatten", moves=True)
def flatten(node: OnnxNode) -> Operand:
    sizes, axis = node.x.shape, node.option("axis", 1)
    return ops.reshape(node.x, [math.prod(sizes[:axis]), math.prod(sizes[axis:])])


@operator("Transpose", moves=True)
def transpose(node: OnnxNode) -> Operand:
    return ops.transpose(node.x, node.option("perm"))


@operator("Squeeze", moves=True)
def squeeze(node: OnnxNode) -> Operand:
    return ops.squeeze(node.x, node.listed("axes", 1) or None)


@operator("Unsqueeze", moves=True)
def unsqueeze(node: OnnxNode) -> Operand:
    return ops.expand_dims(node.x, node.listed("axes", 1))


def _sizes_for(x: Operand, sizes: list[Any]) -> list[Any]:
    """A sequence of constants holds float32. Values that do not fit that fix its length."""
    if any(ops.example_of(size) < 0 for size in sizes):
        raise Unsupported(f"makes a tensor of the shape {tuple(sizes)}")
    if isinstance(x, Tensor) or x.dtype.kind == "f":
        return sizes
    fits = not holds_sizes(x) and np.array_equal(x.astype(np.float32), x)
    return sizes if fits else list(map(int, sizes))


@operator("Expand", moves=True)
def expand(node: OnnxNode) -> Operand:
    return ops.broadcast(node.x, _sizes_for(node.x, node.listed("shape", 1)))


@operator("Tile", moves=True)
def tile(node: OnnxNode) -> Operand:
    return ops.tile(node.x, _sizes_for(node.x, node.listed("repeats", 1)))


@operator("ConstantOfShape", on_data=False, on_constants=True)
def constant_of_shape(node: OnnxNode) -> Operand:
    stored = node.option("value")
    value = np.zeros(1, np.float32) if stored is None else onnx.numpy_helper.to_array(stored)
    return ops.filled(_sizes_for(value, node.listed("shape", 0)), value)


@operator("Range", on_data=False, on_constants=True)
def number_range(node: OnnxNode) -> Operand:
    if node.only_indexes and (node.number(0), node.number(2)) == (0, 1):
        size = node.constant(1).item()
        if isinstance(size, Size) and size.example > 0:
            return ops.filled([size], np.array(STEP_NUMBER))
    start, stop, step = (node.number(index) for index in range(3))
    if step == 0:
        raise Unsupported("counts in steps of 0")
    check_size([(stop - start) / step])
    return np.arange(start, stop, step).astype(np.int64 if isinstance(start, int) else np.float32)
