"""Read a matrix or a filter back from the order in which a kernel stores it.

No kernel has to say how. Its own packing shows where each weight and each bias goes.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from edgernn.graph.integer import Linear
from firmware_export.kernels.kernel import Kernel
from firmware_export.numbers import MANTISSA, MATRIX_SHIFT, Limits, Packed

WORD = 4  # bytes


def packed_bytes(kernel: Kernel, packed: Packed) -> np.ndarray:
    stream = (
        kernel.stream(packed) if isinstance(packed, Linear) else kernel.depthwise.stream(packed)
    )
    return np.ascontiguousarray(stream).view(np.uint8)


def unpacked(kernel: Kernel, like: Packed, data: np.ndarray) -> Packed:
    """`like` has the shape and the multipliers. Its weights and biases are taken from `data`."""
    blank = replace(like, weights=np.zeros_like(like.weights), bias=np.zeros_like(like.bias))

    def bytes_with(
        weights: np.ndarray = blank.weights, bias: np.ndarray = blank.bias
    ) -> np.ndarray:
        return packed_bytes(kernel, replace(blank, weights=weights, bias=bias))

    # Each bias is in the low byte of a starting sum, as it is. Each weight has a byte elsewhere.
    sums = _places(lambda bias: bytes_with(bias=bias)[::WORD], blank.bias)
    is_elsewhere = np.repeat(bytes_with(bias=blank.bias + 1)[::WORD] == bytes_with()[::WORD], WORD)
    places = _places(lambda weights: bytes_with(weights) * is_elsewhere, blank.weights)
    weights = (data - bytes_with())[places].view(np.int8)

    # A starting sum may also hold 256 times the next one, so each turn gets eight more bits right.
    bias = np.zeros(blank.bias.shape, np.int32)
    for _ in range(WORD):
        bias += (data.view("<i4") - bytes_with(weights, bias).view("<i4"))[sums]
    return replace(like, weights=weights, bias=bias)


def word_limits(kernel: Kernel, packed: Packed) -> dict[int, Limits]:
    """Of each word that is a shift, or that steers the kernel through memory.

    Those are the words that do not depend on the weights, the biases or the mantissas.
    """

    def words(weight: int, mantissa: int, shift: int) -> np.ndarray:
        values = {"weights": weight, "bias": weight, "mantissa": mantissa, "shift": shift}
        fields: dict[str, Any] = {n: np.full_like(getattr(packed, n), v) for n, v in values.items()}
        return packed_bytes(kernel, replace(packed, **fields)).view("<i4")

    shortest, longest = (words(0, MANTISSA[0], shift) for shift in MATRIX_SHIFT)
    is_limited = longest == words(1, MANTISSA[1], MATRIX_SHIFT[1])
    low, high = np.minimum(shortest, longest), np.maximum(shortest, longest)
    return {n: (int(low[n]), int(high[n])) for n in np.flatnonzero(is_limited).tolist()}


def _places(stored: Callable[[np.ndarray], np.ndarray], zeros: np.ndarray) -> np.ndarray:
    """Where `stored` puts each element. The elements' numbers are sent through it bit by bit."""
    numbers = np.arange(1, zeros.size + 1).reshape(zeros.shape)
    unchanged = stored(zeros)
    found = np.zeros(len(unchanged), np.int64)
    for bit in range(zeros.size.bit_length()):
        found |= (stored((numbers >> bit & 1).astype(zeros.dtype)) != unchanged).astype(int) << bit
    places = np.zeros(zeros.size + 1, np.int64)
    places[found] = np.arange(len(found))
    return places[1:].reshape(zeros.shape)
