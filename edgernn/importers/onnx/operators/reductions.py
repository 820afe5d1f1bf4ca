"""Operators whose results each come from all that lies along some axes."""

import numpy as np

from edgernn.importers import ops
from edgernn.importers.onnx.nodes import OnnxNode
from edgernn.importers.onnx.operators.table import operator
from edgernn.importers.ops import Operand


def _axes(node: OnnxNode) -> list[int]:
    """No axes means all of them, or with `noop_with_empty_axes` none."""
    axes = node.listed("axes", 1)
    return axes if axes or node.option("noop_with_empty_axes") else list(range(node.x.ndim))


def _keeps_axes(node: OnnxNode) -> bool:
    return bool(node.option("keepdims", 1))


def _summed(x: Operand, node: OnnxNode) -> Operand:
    return ops.reduce(x, _axes(node), "sum", _keeps_axes(node))


@operator("ReduceSum")
def reduce_sum(node: OnnxNode) -> Operand:
    return _summed(node.x, node)


@operator("ReduceMean")
def reduce_mean(node: OnnxNode) -> Operand:
    return ops.reduce(node.x, _axes(node), "mean", _keeps_axes(node))


@operator("ReduceMax")
def reduce_max(node: OnnxNode) -> Operand:
    return ops.reduce(node.x, _axes(node), "max", _keeps_axes(node))


@operator("ReduceMin")
def reduce_min(node: OnnxNode) -> Operand:
    return ops.reduce(node.x, _axes(node), "min", _keeps_axes(node))


@operator("ReduceSumSquare")
def reduce_sum_square(node: OnnxNode) -> Operand:
    return _summed(ops.function("power", node.x, 2), node)


@operator("ReduceL1")
def reduce_l1(node: OnnxNode) -> Operand:
    return _summed(ops.function("abs", node.x), node)


@operator("ReduceL2")
def reduce_l2(node: OnnxNode) -> Operand:
    if not _axes(node):
        return ops.function("abs", node.x)
    return ops.function("power", reduce_sum_square(node), 0.5)


@operator("ReduceLogSum")
def reduce_log_sum(node: OnnxNode) -> Operand:
    return ops.function("log", _summed(node.x, node))


@operator("ReduceLogSumExp")
def reduce_log_sum_exp(node: OnnxNode) -> Operand:
    """-> log(sum(exp(x - m))) + m, where m is the maximum, so that no exp is above 1."""
    axes = _axes(node)
    if not axes:
        return node.x
    largest = ops.reduce(node.x, axes, "max", keeps_axes=True)
    shares = ops.function("exp", ops.arithmetic("subtract", node.x, largest))
    total = ops.reduce(shares, axes, "sum", keeps_axes=True)
    y = ops.arithmetic("add", ops.function("log", total), largest)
    return y if _keeps_axes(node) else ops.squeeze(y, axes)


@operator("ReduceProd", on_data=False, on_constants=True)
def reduce_product(node: OnnxNode) -> Operand:
    """Of a shape, it is the number of elements."""
    x = node.constant(0)
    axes = tuple(ops.counted_axis(axis, x.ndim) for axis in _axes(node))
    return np.asarray(np.prod(x, axes, keepdims=_keeps_axes(node)), x.dtype)


@operator("GlobalAveragePool")
def global_average_pool(node: OnnxNode) -> Operand:
    return ops.reduce(node.x, range(2, node.x.ndim), "mean", keeps_axes=True)


@operator("GlobalMaxPool")
def global_max_pool(node: OnnxNode) -> Operand:
    return ops.reduce(node.x, range(2, node.x.ndim), "max", keeps_axes=True)


@operator("GlobalLpPool", only={"p": (1, 2)})
def global_lp_pool(node: OnnxNode) -> Operand:
    """-> sum(|x| ** p) ** (1 / p), for each channel"""
    p = node.option("p", 2)
    powers = ops.function("abs", node.x) if p == 1 else ops.function("power", node.x, 2)
    total = ops.reduce(powers, range(2, node.x.ndim), "sum", keeps_axes=True)
    return ops.function("power", total, 1 / p)


@operator("ArgMax", only={"select_last_index": (0,)})
def argmax(node: OnnxNode) -> Operand:
    return ops.argmax(node.x, node.option("axis", 0), _keeps_axes(node))


@operator("ArgMin", only={"select_last_index": (0,)})
def argmin(node: OnnxNode) -> Operand:
    return ops.argmax(ops.scale(node.x, -1), node.option("axis", 0), _keeps_axes(node))


@operator("CumSum")
def cumulative_sum(node: OnnxNode) -> Operand:
    is_reversed, is_exclusive = bool(node.option("reverse")), bool(node.option("exclusive"))
    return ops.cumulative_sum(node.x, node.number(1), is_reversed, is_exclusive)
