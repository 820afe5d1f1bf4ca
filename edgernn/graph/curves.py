"""Smooth functions of one value, which the quantizer turns into tables."""

import math
from collections.abc import Callable

import numpy as np

SELU_SCALE, SELU_ALPHA = 1.0507009873554805, 1.6732632423543772

_erf = np.vectorize(math.erf, otypes=[float])


def _elu(x: np.ndarray, alpha: float) -> np.ndarray:
    return np.where(x > 0, x, alpha * np.expm1(np.minimum(x, 0)))


def _sigmoid(x: np.ndarray) -> np.ndarray:
    return 0.5 + 0.5 * np.tanh(0.5 * x)


# Each takes the values and one parameter, which most ignore. The names are in saved graphs.
CURVES: dict[str, Callable[[np.ndarray, float], np.ndarray]] = {
    "elu": _elu,
    "erf": lambda x, _: _erf(x),
    "exp": lambda x, _: np.exp(x),
    "gelu": lambda x, _: 0.5 * x * (1 + _erf(x / math.sqrt(2))),
    "gelu_tanh": lambda x, _: x * _sigmoid(math.sqrt(8 / math.pi) * (x + 0.044715 * x**3)),
    "hard_swish": lambda x, _: x * np.clip(x / 6 + 0.5, 0, 1),
    "log": lambda x, _: np.log(x),
    "log_of_square": lambda x, floor: np.log(x * x + floor),  # only in saved graphs
    "mish": lambda x, _: x * np.tanh(np.logaddexp(0, x)),
    "power": lambda x, exponent: x**exponent,
    "selu": lambda x, _: SELU_SCALE * _elu(x, SELU_ALPHA),
    "softplus": lambda x, _: np.logaddexp(0, x),
    "softsign": lambda x, _: x / (1 + np.abs(x)),
    "swish": lambda x, _: x * _sigmoid(x),
}
