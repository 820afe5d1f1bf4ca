"""Operators that work out shapes and indices. They are computed while the file is read."""

from typing import Any

import numpy as np

from edgernn.importers import ops
from edgernn.importers.limits import check_size
from edgernn.importers.ops import Operand
from edgernn.importers.refusals import Unsupported
from edgernn.importers.tensors.timeline import Size
from edgernn.importers.tflite.operators.table import OperatorCall, reads


@reads("SHAPE")
def shape(call: OperatorCall) -> np.ndarray:
    x = call.x
    sizes = call.reader.open_shapes.get(x, x.shape) if isinstance(x, ops.Tensor) else x.shape
    return _vector_of(list(sizes))


def _vector_of(sizes: list[Any]) -> np.ndarray:
    is_open = any(isinstance(size, Size) for size in sizes)
    return np.array(sizes, object if is_open else int)


@reads("RANK")
def rank(call: OperatorCall) -> np.ndarray:
    return np.array(call.x.ndim)


@reads("BROADCAST_ARGS")
def broadcast_shape(call: OperatorCall) -> np.ndarray:
    """[8, 1] and [3] give [8, 3]."""
    shapes = [call.sizes(0), call.sizes(1)]
    ndim = max(map(len, shapes))
    first, second = ([1] * (ndim - len(sizes)) + sizes for sizes in shapes)
    return _vector_of([_broadcast_size(a, b) for a, b in zip(first, second, strict=True)])


def _broadcast_size(a: Any, b: Any) -> Any:
    if not isinstance(a, Size) and a == 1:
        return b
    if (not isinstance(b, Size) and b == 1) or a == b:
        return a
    if 1 not in (a, b):
        raise Unsupported(f"combines axes of the sizes {a} and {b}")
    return max(a, b)


@reads("RANGE")
def count(call: OperatorCall) -> np.ndarray:
    start, stop, step = (float(call.constant(place).item()) for place in range(3))
    check_size([(stop - start) / step])
    return np.arange(start, stop, step).astype(call.result.dtype)


@reads("FILL")
def fill(call: OperatorCall) -> Operand:
    return ops.filled(call.sizes(0), call.inputs[1])


@reads("ZEROS_LIKE")
def zeros_like(call: OperatorCall) -> Operand:
    return ops.filled(call.x.shape, np.zeros((), call.result.dtype))


@reads("FLOOR")
def floor(call: OperatorCall) -> np.ndarray:
    return np.asarray(np.floor(call.constant(0)))


@reads("FLOOR_DIV")
def floor_divide(call: OperatorCall) -> np.ndarray:
    return np.asarray(call.constant(0) // call.constant(1))


@reads("FLOOR_MOD")
def remainder(call: OperatorCall) -> np.ndarray:
    return np.asarray(call.constant(0) % call.constant(1))


@reads("REDUCE_PROD")
def product_of_sizes(call: OperatorCall) -> np.ndarray:
    axes, keeps_axes = tuple(call.integers(1)), bool(call.option("keepDims"))
    return np.asarray(np.prod(call.constant(0), axes, keepdims=keeps_axes))
