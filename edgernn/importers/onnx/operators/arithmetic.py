"""Arithmetic, comparisons and casts, of data and of shapes alike."""

from functools import partial, reduce

import numpy as np
import onnx

from edgernn.importers import ops
from edgernn.importers.onnx.nodes import OnnxNode
from edgernn.importers.onnx.operators.table import operator
from edgernn.importers.onnx.sizes import are_sizes_as_floats, as_numbers, cast_constant, is_whole
from edgernn.importers.ops import Operand, Tensor


def _computable(operands: list[Operand]) -> tuple[list[Operand], bool]:
    """A length stays open only among integers. Also says whether floats were made those."""
    constants = [x for x in operands if not isinstance(x, Tensor)]
    if len(constants) == len(operands) and are_sizes_as_floats(constants):
        return [cast_constant(x, np.int64) for x in constants], True
    return [x if isinstance(x, Tensor) or is_whole(x) else as_numbers(x) for x in operands], False


def _folded(how: ops.Arithmetic, given: list[Operand]) -> Operand:
    """From the first operand to the last, as in (a - b) - c."""
    operands, were_floats = _computable(given)
    y = reduce(partial(ops.arithmetic, how), operands)
    return cast_constant(np.asarray(y), np.float32) if were_floats else y


def _compared(test: np.ufunc, node: OnnxNode) -> Operand:
    (a, b), _ = _computable(node.operands())
    return ops.compare(test, a, b)


@operator("Add", "Sum", on_constants=True)
def add(node: OnnxNode) -> Operand:
    return _folded("add", node.operands())


@operator("Sub", on_constants=True)
def subtract(node: OnnxNode) -> Operand:
    return _folded("subtract", node.operands())


@operator("Mul", on_constants=True)
def multiply(node: OnnxNode) -> Operand:
    return _folded("multiply", node.operands())


@operator("Div", on_constants=True)
def divide(node: OnnxNode) -> Operand:
    """Integers are rounded towards zero."""
    a, b = node.operands()
    if isinstance(a, Tensor) or isinstance(b, Tensor):
        return ops.arithmetic("divide", a, b)
    if is_whole(a) and b.size == 1 and np.all(a >= 0) and np.all(b > 0):
        return np.asarray(a // b)
    return node.evaluate([a, b])[0]


@operator("Max", on_constants=True)
def maximum(node: OnnxNode) -> Operand:
    return _folded("maximum", node.operands())


@operator("Min", on_constants=True)
def minimum(node: OnnxNode) -> Operand:
    return _folded("minimum", node.operands())


@operator("Mean")
def mean(node: OnnxNode) -> Operand:
    """Mean(a, b, c) -> (a + b + c) / 3"""
    return ops.scale(_folded("add", node.operands()), 1 / len(node.inputs))


@operator("Neg")
def negative(node: OnnxNode) -> Operand:
    return ops.scale(node.x, -1)


@operator("Pow")
def power(node: OnnxNode) -> Operand:
    return ops.function("power", node.x, node.weights(1))


@operator("Sqrt")
def square_root(node: OnnxNode) -> Operand:
    return ops.function("power", node.x, 0.5)


@operator("Reciprocal")
def reciprocal(node: OnnxNode) -> Operand:
    return ops.function("power", node.x, -1)


@operator("Clip", on_constants=True)
def clip(node: OnnxNode) -> Operand:
    """Either bound may be left out. Before operator set 11 they are attributes."""
    y = node.x
    if node.has_input(1) or "min" in node.attributes:
        y = _folded("maximum", [y, node.input(1, node.option("min"))])
    if node.has_input(2) or "max" in node.attributes:
        y = _folded("minimum", [y, node.input(2, node.option("max"))])
    return y


@operator("Equal", on_data=False, on_constants=True)
def equal(node: OnnxNode) -> Operand:
    """Rounding would change which values of the data are equal."""
    return _compared(np.equal, node)


@operator("Greater", on_constants=True)
def greater(node: OnnxNode) -> Operand:
    return _compared(np.greater, node)


@operator("GreaterOrEqual", on_constants=True)
def greater_or_equal(node: OnnxNode) -> Operand:
    return _compared(np.greater_equal, node)


@operator("Less", on_constants=True)
def less(node: OnnxNode) -> Operand:
    return _compared(np.less, node)


@operator("LessOrEqual", on_constants=True)
def less_or_equal(node: OnnxNode) -> Operand:
    return _compared(np.less_equal, node)


@operator("Not", on_constants=True)
def logical_not(node: OnnxNode) -> Operand:
    """Not(x) -> 1 - x, since a tensor holds flags as 1 and 0."""
    x = node.x
    return ops.scale(x, -1, 1) if isinstance(x, Tensor) else np.asarray(np.logical_not(x))


@operator("And", "Or", "Xor", on_data=False, on_constants=True)
def logical(node: OnnxNode) -> Operand:
    return node.evaluate([node.constant(index).astype(bool) for index in (0, 1)])[0]


@operator("Where", moves=True)
def where(node: OnnxNode) -> Operand:
    return ops.where(node.input(0), node.input(1), node.input(2))


def _cast_to(x: Operand, target: np.dtype[np.generic]) -> Operand:
    if isinstance(x, Tensor) and (ops.holds_data(x) or target.kind == "f"):
        return ops.cast(x, target.name)
    frame = ops.constant_frame(x)
    if frame is not None and np.array_equal(frame.astype(target), frame):
        return x
    return cast_constant(np.asarray(ops.as_constant(x)), target)


@operator("Cast", moves=True)
def cast(node: OnnxNode) -> Operand:
    return _cast_to(node.x, onnx.helper.tensor_dtype_to_np_dtype(node.option("to")))


@operator("CastLike", on_constants=True)
def cast_like(node: OnnxNode) -> Operand:
    like = node.input(1)
    if not isinstance(like, Tensor) and like.dtype != object:
        return _cast_to(node.x, like.dtype)
    is_integer = like.numbers != "real" if isinstance(like, Tensor) else is_whole(like)
    return _cast_to(node.x, np.dtype("int64" if is_integer else "float32"))
