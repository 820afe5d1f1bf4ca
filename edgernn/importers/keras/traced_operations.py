"""What each of keras.ops, and each TensorFlow function in a Keras 2 model, means on a tape."""

from collections.abc import Callable
from functools import partial, reduce
from typing import Any

import numpy as np

from edgernn.importers.lowering.builder import Unsupported
from edgernn.importers.lowering.ids import Operand, Traced
from edgernn.importers.tracing import operations as ops
from edgernn.importers.tracing.contractions import contract, einsum
from edgernn.importers.tracing.tape import Tape, check_size

# Each takes the tape and then its arguments, under the names that arguments.py gives them.
Operation = Callable[..., Operand | list[Operand]]


def _operand(x: Any) -> Operand:
    """A list may have tensors among its numbers, as a shape does."""
    return x if isinstance(x, Traced) else np.asarray(x)


def _arithmetic(operation: ops.Arithmetic) -> Operation:
    return lambda tape, x, y: ops.arithmetic(tape, operation, _operand(x), _operand(y))


def _choice(compare: np.ufunc) -> Operation:
    return lambda tape, x, y: ops.choose(tape, compare, _operand(x), _operand(y))


def _function(name: str, parameter: float = 1) -> Operation:
    return lambda tape, x: ops.function(tape, name, x, parameter)


def _moving(move: Callable[..., np.ndarray]) -> Operation:
    """For numpy's function, where its first option is an axis."""
    return lambda tape, x, axis=None: ops.moved(x, lambda own: move(own, _tuple(axis)))


def _tuple(axis: Any) -> tuple[int, ...] | None:
    return None if axis is None else tuple(np.ravel(axis).astype(int).tolist())


def _axes(x: Operand, axis: Any) -> tuple[int, ...]:
    return _tuple(range(len(ops.shape_of(x))) if axis is None else axis) or ()


def _reduction(how: Any) -> Operation:
    return lambda tape, x, axis=None, keepdims=False: ops.reduce(
        tape, x, _axes(x, axis), how, keepdims
    )


def _moments(tape: Tape, x: Operand, axis: Any, keepdims: bool = False) -> list[Operand]:
    return [
        ops.reduce(tape, x, _axes(x, axis), "mean", keepdims),
        _variance(tape, x, axis, keepdims),
    ]


def _variance(tape: Tape, x: Operand, axis: Any = None, keepdims: bool = False) -> Operand:
    mean: Any = _reduction("mean")
    return mean(tape, _squared_difference(tape, x, mean(tape, x, axis, True)), axis, keepdims)


def _deviation(tape: Tape, x: Operand, axis: Any = None, keepdims: bool = False) -> Operand:
    return ops.function(tape, "power", _variance(tape, x, axis, keepdims), 0.5)


def _squared_difference(tape: Tape, x: Operand, y: Any) -> Operand:
    return ops.function(tape, "power", ops.arithmetic(tape, "subtract", x, _operand(y)), 2)


def _rectifier(
    tape: Tape, x: Operand, alpha: float = 0, high: Any = None, threshold: float = 0
) -> Operand:
    if threshold:
        raise Unsupported(f"has threshold={threshold}")
    return _clip(tape, ops.function(tape, "leaky_relu" if alpha else "relu", x, alpha), None, high)


def _clip(tape: Tape, x: Operand, low: Any = None, high: Any = None) -> Operand:
    return ops.clip(tape, x, -np.inf if low is None else low, np.inf if high is None else high)


def _power(tape: Tape, x: Any, y: Any) -> Operand:
    if isinstance(y, Traced):
        raise Unsupported("must get a constant as its exponent")
    return ops.function(tape, "power", x, np.float64(y))


def _swish(tape: Tape, x: Operand, beta: float = 1) -> Operand:
    return ops.scale(tape, ops.function(tape, "swish", ops.scale(tape, x, beta, 0)), 1 / beta, 0)


def _gelu(tape: Tape, x: Operand, approximate: bool = False) -> Operand:
    """The default is TensorFlow's. Keras 3 always saves the option."""
    return ops.function(tape, "gelu_tanh" if approximate else "gelu", x)


def _log_sigmoid(tape: Tape, x: Operand) -> Operand:
    return ops.scale(tape, ops.function(tape, "softplus", ops.scale(tape, x, -1, 0)), -1, 0)


def _logarithm(base: float) -> Operation:
    return lambda tape, x: ops.scale(tape, ops.function(tape, "log", x), 1 / np.log(base), 0)


def _softmax(name: Any) -> Operation:
    return lambda tape, x, axis=-1: ops.across(tape, name, x, _tuple(axis) or [-1])


def _product(
    tape: Tape, x: Any, y: Any, transpose_a: bool = False, transpose_b: bool = False
) -> Operand:
    a, b = (
        ops.moved(_operand(own), lambda own: own.swapaxes(-1, -2)) if turned else _operand(own)
        for own, turned in ((x, transpose_a), (y, transpose_b))
    )
    return ops.product(tape, a, b)


def _tensor_product(tape: Tape, x: Any, y: Any, axis: Any = 2) -> Operand:
    a, b = _operand(x), _operand(y)
    left = list(range(len(ops.shape_of(a))))
    right = [len(left) + place for place in range(len(ops.shape_of(b)))]
    summed = (range(-axis, 0), range(axis)) if isinstance(axis, int) else map(np.ravel, axis)
    for of_left, of_right in zip(*summed, strict=True):
        right[of_right] = left[of_left]
    kept = [label for label in left + right if (label in left) != (label in right)]
    return contract(tape, a, left, b, right, kept)


def _take(tape: Tape, x: Operand, indices: Any, axis: Any = None, batch_dims: int = 0) -> Operand:
    if isinstance(indices, Traced) or batch_dims or axis is None:
        raise Unsupported("must take the same places of each sequence, along a stated axis")
    check_size([np.size(indices), *np.delete(ops.shape_of(x), axis)])
    return ops.moved(x, lambda own: own.take(indices, axis))


def _slice(tape: Tape, x: Operand, begin: Any, shape: Any) -> Operand:
    return _index(tape, x, ops.sized_index(begin, shape))


def _pad(
    tape: Tape, x: Operand, widths: Any, mode: Any = "constant", constant_values: Any = 0
) -> Operand:
    every = np.broadcast_to(widths, (len(ops.shape_of(x)), 2))
    return ops.pad(tape, x, every, mode.lower(), float(constant_values or 0))


def _joining(join: Callable[..., np.ndarray]) -> Operation:
    return lambda tape, x, axis=0: ops.joined(list(map(_operand, x)), partial(join, axis=int(axis)))


def _split_by_sizes(
    tape: Tape, x: Operand, num_or_size_splits: Any, axis: int = 0
) -> list[Operand]:
    sizes = np.array(num_or_size_splits)
    sizes[sizes < 0] = ops.shape_of(x)[axis] - sizes.clip(0).sum()
    return ops.split(x, sizes.cumsum()[:-1].tolist() if sizes.ndim else int(sizes), axis)


def _split(
    tape: Tape,
    x: Operand,
    indices_or_sections: Any = None,
    axis: int = 0,
    num_or_size_splits: Any = None,
) -> list[Operand]:
    if indices_or_sections is None:
        return _split_by_sizes(tape, x, num_or_size_splits, axis)
    tape.note_counts(ops.shape_of(x)[axis], *np.ravel(indices_or_sections))
    return ops.split(x, indices_or_sections, axis)


def _index(tape: Tape, x: Operand, key: Any) -> Operand:
    return ops.indexed(tape, x, tuple(key) if isinstance(key, list) else key)


def _strided_slice(
    tape: Tape,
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
    return _index(tape, x, ops.strided_index(begin, end, strides, *masks))


def _zeros(tape: Tape, x: Any, dtype: Any = None) -> Operand:
    check_size(x)
    return np.zeros(x)


def _cast(tape: Tape, x: Operand, dtype: str) -> Operand:
    return ops.cast(x, dtype) if isinstance(x, Traced) else np.asarray(x, dtype)


_BY_NAMES: dict[str, Any] = {
    "add addv2 biasadd": _arithmetic("add"),
    "subtract sub": _arithmetic("subtract"),
    "multiply mul": _arithmetic("multiply"),
    "divide truedivide truediv realdiv": _arithmetic("divide"),
    "maximum": _arithmetic("maximum"),
    "minimum": _arithmetic("minimum"),
    "negative neg": lambda tape, x: ops.scale(tape, x, -1, 0),
    "power pow": _power,
    "square": _function("power", 2),
    "sqrt": _function("power", 0.5),
    "rsqrt": _function("power", -0.5),
    "reciprocal": _function("power", -1),
    "squareddifference": _squared_difference,
    "abs absolute": _function("abs"),
    "log1p": lambda tape, x: ops.function(tape, "log", ops.scale(tape, x, 1, 1)),
    "hardsigmoid": _function("hard_sigmoid"),
    "hardsilu": _function("hard_swish"),
    "relu": _rectifier,
    "leakyrelu": lambda tape, x, alpha=0.2: _rectifier(tape, x, alpha),
    "elu": lambda tape, x, alpha=1: ops.function(tape, "elu", x, alpha),
    "greater": _choice(np.greater),
    "greaterequal": _choice(np.greater_equal),
    "less": _choice(np.less),
    "lessequal": _choice(np.less_equal),
    "where": lambda tape, condition, x, y: ops.choose(
        tape, np.where, *map(_operand, (condition, x, y))
    ),
    "gelu": _gelu,
    "hardtanh": lambda tape, x: _clip(tape, x, -1, 1),
    "logsigmoid": _log_sigmoid,
    "log10": _logarithm(10),
    "log2": _logarithm(2),
    "expm1": lambda tape, x: ops.scale(tape, ops.function(tape, "exp", x), 1, -1),
    "addn": lambda tape, x: reduce(partial(_arithmetic("add"), tape), x),
    "l2normalize": lambda tape, x, axis=None, epsilon=1e-12: ops.unit_length(
        tape, x, _axes(x, axis), epsilon
    ),
    "moments": _moments,
    "dot": lambda tape, x, y: _tensor_product(tape, x, y, [-1, -min(len(ops.shape_of(y)), 2)]),
    "tensordot": _tensor_product,
    "einsum": lambda tape, x, y, subscripts: einsum(tape, subscripts, _operand(x), _operand(y)),
    "take gather": _take,
    "slice": _slice,
    "oneslike": lambda tape, x, dtype=None: np.ones(ops.shape_of(x)),
    "silu swish": _swish,
    "clip clipbyvalue": _clip,
    "softmax": _softmax("softmax"),
    "logsoftmax": _softmax("log_softmax"),
    "mean average reducemean": _reduction("mean"),
    "sum reducesum": _reduction("sum"),
    "max amax reducemax": _reduction("max"),
    "min amin reducemin": _reduction("min"),
    "var reducevariance": _variance,
    "std reducestd": _deviation,
    "matmul": _product,
    "concatenate concat": _joining(np.concatenate),
    "stack": _joining(np.stack),
    "concatv2": lambda tape, *given: _joining(np.concatenate)(tape, given[:-1], given[-1]),
    "pack": lambda tape, *given, axis=0: _joining(np.stack)(tape, given, axis),
    "unstack unpack": lambda tape, x, num=None, axis=0: ops.unstacked(x, axis),
    "split": _split,
    "getitem": _index,
    "stridedslice": _strided_slice,
    "squeeze": _moving(lambda x, axes: x.squeeze(axes or None)),
    "expanddims": _moving(np.expand_dims),
    "transpose": _moving(np.transpose),
    "flip reverse reversev2": _moving(np.flip),
    "swapaxes": lambda tape, x, axis1, axis2: ops.moved(x, lambda own: own.swapaxes(axis1, axis2)),
    "moveaxis": lambda tape, x, source, destination: ops.moved(
        x, lambda own: np.moveaxis(own, source, destination)
    ),
    "reshape": lambda tape, x, shape: ops.moved(x, lambda own: own.reshape(_tuple(shape) or ())),
    "batchflatten": lambda tape, x: ops.moved(x, lambda own: own.reshape(len(own), -1)),
    "broadcastto": lambda tape, x, shape: ops.broadcast(x, _tuple(shape) or ()),
    "pad": _pad,
    "tile": lambda tape, x, repeats: ops.tile(x, _tuple(repeats) or ()),
    "repeat": lambda tape, x, repeats, axis: ops.repeat(x, repeats, axis),
    "cast": _cast,
    "converttotensor": lambda tape, x, dtype=None: _cast(tape, x, dtype) if dtype else x,
    "identity stopgradient": lambda tape, x: x,
    "shape": lambda tape, x, dtype=None: np.array(ops.shape_of(x)),
    "zeros": _zeros,
    "zeroslike": lambda tape, x, dtype=None: np.zeros(ops.shape_of(x)),
}
_PLAIN = ("erf", "exp", "log", "mish", "relu6", "selu", "sigmoid", "softplus", "softsign", "tanh")
_OPERATIONS = {name: own for names, own in _BY_NAMES.items() for name in names.split()}
_OPERATIONS |= {name: _function(name) for name in _PLAIN}


def plain_name(name: str) -> str:
    """Its last part, in lower case and without underscores."""
    return name.rpartition(".")[2].replace("_", "").lower()


def operation_named(name: str) -> Operation | None:
    return _OPERATIONS.get(plain_name(name))
