"""Operations that treat each element by itself."""

from functools import partial, reduce
from typing import Any

import numpy as np

from edgernn.importers import ops
from edgernn.importers.keras.operations.table import operand, operation
from edgernn.importers.ops import Operand, Tensor
from edgernn.importers.refusals import Unsupported

# Each is a function of `ops.function`, with its parameter.
FUNCTIONS = {
    **{name: (name, 1.0) for name in ("abs", "erf", "exp", "log", "mish", "relu6", "selu")},
    **{name: (name, 1.0) for name in ("hard_sigmoid", "sigmoid", "softplus", "softsign", "tanh")},
    "absolute": ("abs", 1.0),
    "hard_silu": ("hard_swish", 1.0),
    "reciprocal": ("power", -1.0),
    "rsqrt": ("power", -0.5),
    "sqrt": ("power", 0.5),
    "square": ("power", 2.0),
}
ARITHMETIC: dict[ops.Arithmetic, tuple[str, ...]] = {
    "add": ("add", "AddV2", "bias_add"),
    "subtract": ("subtract", "Sub"),
    "multiply": ("multiply", "Mul"),
    "divide": ("divide", "true_divide", "truediv", "RealDiv"),
    "maximum": ("maximum",),
    "minimum": ("minimum",),
}
COMPARISONS = (np.greater, np.greater_equal, np.less, np.less_equal)


def _function(name: str, parameter: float, x: Operand) -> Operand:
    return ops.function(name, x, parameter)


def _arithmetic(how: ops.Arithmetic, x: Any, y: Any) -> Operand:
    return ops.arithmetic(how, operand(x), operand(y))


def _comparison(test: np.ufunc, x: Any, y: Any) -> Operand:
    return ops.compare(test, operand(x), operand(y))


for _name, _meaning in FUNCTIONS.items():
    operation(_name)(partial(_function, *_meaning))
for _how, _names in ARITHMETIC.items():
    operation(*_names)(partial(_arithmetic, _how))
for _test in COMPARISONS:
    operation(_test.__name__)(partial(_comparison, _test))


@operation("identity", "stop_gradient")
def identity(x: Operand) -> Operand:
    return x


@operation("cast", "convert_to_tensor")
def cast(x: Any, dtype: str | None = None) -> Operand:
    return ops.cast(operand(x), dtype) if dtype else operand(x)


@operation("negative", "Neg")
def negative(x: Operand) -> Operand:
    return ops.scale(x, -1)


@operation("add_n")
def add_all(x: list[Any]) -> Operand:
    return reduce(partial(_arithmetic, "add"), x)


@operation("power", "pow")
def power(x: Any, y: Any) -> Operand:
    if isinstance(y, Tensor):
        raise Unsupported("must get a constant as its exponent")
    return ops.function("power", operand(x), np.asarray(y, float))


@operation("squared_difference")
def squared_difference(x: Any, y: Any) -> Operand:
    return ops.function("power", _arithmetic("subtract", x, y), 2)


@operation("log1p")
def log1p(x: Operand) -> Operand:
    return ops.function("log", ops.scale(x, 1, 1))


@operation("log2")
def log2(x: Operand) -> Operand:
    return ops.scale(ops.function("log", x), 1 / np.log(2))


@operation("log10")
def log10(x: Operand) -> Operand:
    return ops.scale(ops.function("log", x), 1 / np.log(10))


@operation("expm1")
def expm1(x: Operand) -> Operand:
    return ops.scale(ops.function("exp", x), 1, -1)


@operation("clip", "clip_by_value")
def clip(x: Operand, low: Any = None, high: Any = None) -> Operand:
    if low is not None:
        x = _arithmetic("maximum", x, low)
    return x if high is None else _arithmetic("minimum", x, high)


@operation("hard_tanh")
def hard_tanh(x: Operand) -> Operand:
    return ops.clip(x, -1, 1)


@operation("relu")
def relu(x: Operand, alpha: float = 0, high: Any = None, threshold: float = 0) -> Operand:
    if threshold:
        raise Unsupported(f"has threshold={threshold}")
    return clip(leaky_relu(x, alpha), None, high)


@operation("leaky_relu")
def leaky_relu(x: Operand, alpha: float = 0.2) -> Operand:
    return ops.function("leaky_relu", x, alpha)


@operation("elu")
def elu(x: Operand, alpha: float = 1) -> Operand:
    return ops.function("elu", x, alpha)


@operation("gelu")
def gelu(x: Operand, approximate: bool = False) -> Operand:
    """The default is TensorFlow's. Keras 3 always saves the option."""
    return ops.function("gelu_tanh" if approximate else "gelu", x)


@operation("silu", "swish")
def swish(x: Operand, beta: float = 1) -> Operand:
    """x * sigmoid(beta * x), which is swish(beta * x) / beta."""
    return ops.scale(ops.function("swish", ops.scale(x, beta)), 1 / beta)


@operation("log_sigmoid")
def log_sigmoid(x: Operand) -> Operand:
    return negative(ops.function("softplus", negative(x)))


@operation("where")
def where(condition: Any, x: Any, y: Any) -> Operand:
    return ops.where(operand(condition), operand(x), operand(y))
