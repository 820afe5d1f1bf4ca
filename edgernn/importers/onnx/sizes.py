"""Constants that a model has worked out from shapes, and that may hold its open length.

Those are arrays of objects. A Size in one stays a symbol until its number is needed.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from edgernn.importers.tensors.timeline import Size


@dataclass(frozen=True)
class SizeAsFloat:
    """tf2onnx casts a shape to floats for operators that took no integers in early versions."""

    size: Size

    def __float__(self) -> float:
        return float(self.size)


def holds_sizes(value: Any) -> bool:
    return isinstance(value, np.ndarray) and value.dtype == object


def is_whole(array: np.ndarray) -> bool:
    """Whether its type in the model is one of integers."""
    if holds_sizes(array):
        return all(isinstance(element, Integral | Size) for element in array.flat)
    return array.dtype.kind in "iu"


def are_sizes_as_floats(arrays: Sequence[np.ndarray]) -> bool:
    """Whether some element is a SizeAsFloat, and all the others are whole numbers too."""
    if all(map(is_whole, filter(holds_sizes, arrays))):
        return False
    elements = (element for array in arrays for element in array.flat)
    return all(isinstance(x, SizeAsFloat) or float(x).is_integer() for x in elements)


def as_numbers(array: np.ndarray) -> np.ndarray:
    """With a number in the place of each Size, which fixes the model's length."""
    if not holds_sizes(array):
        return array
    return array.astype(np.int64 if is_whole(array) else np.float32)


def plain_if_possible(array: np.ndarray) -> np.ndarray:
    """An array of numbers, unless a Size is among its elements."""
    if holds_sizes(array) and any(isinstance(x, Size | SizeAsFloat) for x in array.flat):
        return array
    return as_numbers(array)


def cast_constant(array: np.ndarray, target: DTypeLike) -> np.ndarray:
    target = np.dtype(target)
    if not holds_sizes(array) or target.name not in ("int32", "int64", "float32", "float64"):
        return as_numbers(array).astype(target)
    convert = _to_float if target.kind == "f" else _to_integer
    return np.array([convert(x) for x in array.flat], object).reshape(array.shape)


def _to_float(element: Any) -> SizeAsFloat | float:
    if isinstance(element, Size):
        return SizeAsFloat(element)
    return element if isinstance(element, SizeAsFloat) else float(element)


def _to_integer(element: Any) -> Size | int:
    if isinstance(element, SizeAsFloat):
        return element.size
    return element if isinstance(element, Size) else int(element)
