"""The functions that apply to each element by itself."""

from typing import cast, get_args

import numpy as np

from edgernn.graph import floating
from edgernn.graph.curves import CURVES

CELL_FUNCTIONS: tuple[str, ...] = get_args(floating.Function)  # those that a cell may have
FUNCTIONS = (*CELL_FUNCTIONS, *CURVES, "leaky_relu", "abs", "relu6")


def function_values(name: str, x: np.ndarray, parameter: np.ndarray | float = 1) -> np.ndarray:
    """`parameter` is a leak's slope, an exponent, or ELU's alpha. Only a slope may be an array."""
    if name in CURVES:
        return CURVES[name](x, float(np.ravel(parameter)[0]))
    if name == "leaky_relu":
        return np.where(x > 0, x, x * parameter)
    if name == "abs":
        return np.abs(x)
    if name == "relu6":
        return x.clip(0, 6)
    return floating.apply(cast(floating.Function, name), x)


def hard_sigmoid_named(slope: float, offset: float) -> floating.Function | None:
    """The function that is clip(slope * x + offset, 0, 1), if there is one."""
    for name, known_slope in floating.HARD_SIGMOID_SLOPES.items():
        if np.allclose([slope, offset], [known_slope, 0.5]):
            return name
    return None
