"""The integer operations, exactly as the TFLite runtimes and the C kernels compute them.

Arrays are int32 holding int16 values. docs/arithmetic.md gives the reason for each rounding.
"""

from collections.abc import Iterable
from functools import lru_cache

import numpy as np

from edgernn.graph.integer import OPERAND_LIMIT, Activation, Depthwise, Linear
from edgernn.graph.sigmoid_table import HALF_LENGTH, SEGMENT_BITS, SIGMOID_TABLE

HALF = 1 << 14  # in Q15
# numpy clips several times faster between limits of the array's type than between plain integers.
INT16_LIMITS = np.int32(-32768), np.int32(32767)
OPERAND_LIMITS = np.int32(-OPERAND_LIMIT - 1), np.int32(OPERAND_LIMIT)


def saturate(x: np.ndarray) -> np.ndarray:
    return x.clip(*INT16_LIMITS)


def add(a: np.ndarray, b: np.ndarray | int) -> np.ndarray:
    return saturate(a + b)


def subtract(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    return saturate(a - b)


def multiply(a: np.ndarray, b: np.ndarray | int, shift: int) -> np.ndarray:
    return rescale(a * b, shift)


def rescale(x: np.ndarray, shift: int) -> np.ndarray:
    """x / 2**shift. TFLite rounds twice: one bit upward, and the rest away from zero."""
    if shift <= 0:
        return saturate(x << -shift)
    if shift == 1:
        return saturate((x + 1) >> 1)
    return saturate((x + ((1 << (shift - 1)) + 1) + 2 * (x >> 31)) >> shift)


def centred_sigmoid(x: np.ndarray) -> np.ndarray:
    """sigmoid(x) - 1/2, from Q9 to Q15. That is also tanh, from Q10 to Q14."""
    argument = 3 * x
    segment = (argument >> SEGMENT_BITS).clip(-HALF_LENGTH, HALF_LENGTH - 1) + HALF_LENGTH
    left, right = SIGMOID_TABLE[segment], SIGMOID_TABLE[segment + 1]
    along = argument & ((1 << SEGMENT_BITS) - 1)
    interpolated = (left << SEGMENT_BITS) + along * (right - left)
    result: np.ndarray = (interpolated + (argument >> 31)) >> (SEGMENT_BITS + 1)
    return result


def activate(activation: Activation, x: np.ndarray) -> np.ndarray:
    return _every_result(activation).take(x + 32768)


@lru_cache(maxsize=128)
def _every_result(activation: Activation) -> np.ndarray:
    x = np.arange(-32768, 32768, dtype=np.int32)
    x = rescale(x, activation.input_shift)
    match activation.function:
        case "relu":
            x = np.maximum(x, 0)
        case "tanh":
            x = centred_sigmoid(x)
        case "sigmoid":
            x = centred_sigmoid(x) + HALF
        case "hard_sigmoid":
            x = np.maximum(add(multiply(x, activation.slope, activation.slope_shift), HALF), 0)
    return rescale(x, activation.output_shift)


def operand(x: np.ndarray) -> np.ndarray:
    return x.clip(*OPERAND_LIMITS).astype(np.float64)


def product(linear: Linear, x: np.ndarray, gates: slice = slice(None)) -> np.ndarray:
    """An operand of (sequences, columns) to (gates, sequences, rows)."""
    weights, bias = _scaled(linear)
    scaled = x @ weights[gates]
    scaled += bias[gates]
    result = saturate(np.floor(scaled, out=scaled).astype(np.int32))
    if linear.residual:
        result = add(result, product(linear.residual, x, gates))
    if linear.gain is None:
        return result
    return multiply(result, linear.gain[gates, None].astype(np.int32), linear.gain_shift)


def depthwise(node: Depthwise, taps: Iterable[np.ndarray]) -> np.ndarray:
    """Each tap is (bands, channels). As in a matrix, float64 is exact."""
    sums = sum(map(np.multiply, taps, node.weights.astype(np.int32)), start=node.bias)
    scaled = sums * np.ldexp(node.mantissa.astype(np.float64), -node.shift) + 0.5
    result = saturate(np.floor(scaled, out=scaled).astype(np.int32))
    return np.maximum(result, 0) if node.has_relu else result


@lru_cache(maxsize=1024)
def _scaled(linear: Linear) -> tuple[np.ndarray, np.ndarray]:
    """2 * weights and bias + 1/2, each times the multiplier.

    Every partial sum is an integer below 2**40 times a power of two, so float64 is exact here,
    and far faster than numpy's integer product.
    """
    multiplier = np.ldexp(linear.mantissa.astype(np.float64), -linear.shift)[:, None, None]
    weights = np.ascontiguousarray(linear.weights.swapaxes(1, 2) * (2 * multiplier))
    return weights, linear.bias[:, None] * multiplier + 0.5
