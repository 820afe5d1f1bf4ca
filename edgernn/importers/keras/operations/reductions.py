"""Operations whose results each come from many elements: sums, statistics and products."""

from functools import partial
from typing import Any

import numpy as np

from edgernn.importers import ops
from edgernn.importers.keras.operations.table import axes_of, operand, operation, stated_axis
from edgernn.importers.ops import Operand
from edgernn.importers.refusals import Unsupported
from edgernn.importers.tensors.in_frame import Reduction

REDUCTIONS: dict[Reduction, tuple[str, ...]] = {
    "mean": ("mean", "average", "reduce_mean"),
    "sum": ("sum", "reduce_sum"),
    "max": ("max", "amax", "reduce_max"),
    "min": ("min", "amin", "reduce_min"),
}


def _reduction(how: Reduction, x: Operand, axis: Any = None, keepdims: bool = False) -> Operand:
    return ops.reduce(x, axes_of(x, axis), how, keepdims)


for _how, _names in REDUCTIONS.items():
    operation(*_names)(partial(_reduction, _how))


@operation("var", "reduce_variance")
def variance(x: Operand, axis: Any = None, keepdims: bool = False) -> Operand:
    return ops.variance(x, axes_of(x, axis), keepdims)


@operation("std", "reduce_std")
def deviation(x: Operand, axis: Any = None, keepdims: bool = False) -> Operand:
    return ops.function("power", variance(x, axis, keepdims), 0.5)


@operation("moments")
def moments(x: Operand, axis: Any, keepdims: bool = False) -> list[Operand]:
    return [_reduction("mean", x, axis, keepdims), variance(x, axis, keepdims)]


@operation("l2_normalize")
def unit_length(x: Operand, axis: Any = None, epsilon: float = 1e-12) -> Operand:
    return ops.unit_length(x, axes_of(x, axis), epsilon)


@operation("softmax")
def softmax(x: Operand, axis: Any = None) -> Operand:
    return ops.softmax(x, axes_of(x, -1 if axis is None else axis))


@operation("log_softmax")
def log_softmax(x: Operand, axis: Any = None) -> Operand:
    return ops.softmax(x, axes_of(x, -1 if axis is None else axis), is_log=True)


@operation("argmax")
def argmax(x: Operand, axis: Any = None, dtype: Any = None, *, keepdims: bool = False) -> Operand:
    return ops.argmax(x, stated_axis(axis), keepdims)


@operation("cumsum")
def cumulative_sum(
    x: Operand, axis: Any = None, exclusive: bool = False, reverse: bool = False, dtype: Any = None
) -> Operand:
    x = ops.cast(x, dtype) if dtype else x
    return ops.cumulative_sum(x, stated_axis(axis), reverse, exclusive)


@operation("matmul")
def matmul(x: Any, y: Any, transpose_a: bool = False, transpose_b: bool = False) -> Operand:
    a = ops.swap_axes(operand(x), -1, -2) if transpose_a else operand(x)
    b = ops.swap_axes(operand(y), -1, -2) if transpose_b else operand(y)
    return ops.matmul(a, b)


@operation("dot")
def dot(x: Any, y: Any) -> Operand:
    """As numpy's: the last axis of x with the last but one of y."""
    return tensordot(x, y, [-1, -2 if operand(y).ndim > 1 else -1])


@operation("tensordot")
def tensordot(x: Any, y: Any, axis: Any = 2) -> Operand:
    """`axis` lists the axes to sum for each side, or counts the last of x and the first of y."""
    a, b = operand(x), operand(y)
    left, right = list(range(a.ndim)), list(range(a.ndim, a.ndim + b.ndim))
    summed = (range(-axis, 0), range(axis)) if isinstance(axis, int) else map(np.ravel, axis)
    for of_left, of_right in zip(*summed, strict=True):
        if not (-a.ndim <= of_left < a.ndim and -b.ndim <= of_right < b.ndim):
            raise Unsupported(f"sums along axes that the shapes {a.shape} and {b.shape} lack")
        right[of_right] = left[of_left]
    kept = [label for label in left + right if (label in left) != (label in right)]
    return ops.contract(a, left, b, right, kept)


@operation("einsum")
def einsum(x: Any, y: Any, subscripts: str) -> Operand:
    return ops.einsum(subscripts, operand(x), operand(y))
