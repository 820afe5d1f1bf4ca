"""Round real matrices to int8, losing as little as the calibration data allows."""

import math
from collections.abc import Sequence

import numpy as np

from edgernn.graph.integer import OPERAND_LIMIT, Linear
from edgernn.quantizer.formats import Format

LARGEST_MULTIPLIER = 0.48  # below 1/2 with room to round up, so that C rescales in one SMMULR
SMALLEST_MULTIPLIER = 2.0**-24  # its shift is 31, the longest that every kernel has
SUM_LIMIT = 2**31 - 2**17
GAIN_SHIFT, LARGEST_GAIN = 11, 8
FEEDBACK_COLUMNS = 256  # error feedback works in blocks of columns, which keeps its cost linear
DAMPING = 0.02  # how much to distrust the calibration data's covariance


def finest_output_bits(weights: np.ndarray, operand: Format) -> int:
    """With more output bits than this, the multiplier would be too large."""
    largest = float(np.abs(weights * operand.scale).max())
    return math.floor(math.log2(LARGEST_MULTIPLIER * 254 / largest)) if largest else 30


def quantize_linear(
    weights: np.ndarray,
    bias: np.ndarray,
    operand: Format,
    samples: np.ndarray | None,
    output_bits: Sequence[int],
    row_gains: bool = False,
) -> Linear:
    """`weights` is (gates, rows, columns), and `samples` are real inputs, if any are known."""
    # From here on, inputs and outputs are counted in their least significant bits.
    output_steps = np.ldexp(1.0, np.array(output_bits))[:, None]
    bias = (bias + weights @ operand.offset) * output_steps
    weights = weights * operand.scale * output_steps[..., None]
    seen = None if samples is None else (samples - operand.offset) / operand.scale

    gain = None
    if row_gains and seen is not None:
        gain = _row_gains(weights, bias, seen)
        weights, bias = weights / (gain / 2**GAIN_SHIFT)[..., None], bias / (gain / 2**GAIN_SHIFT)

    mean = np.zeros(weights.shape[2]) if seen is None else seen.mean(axis=0)
    multiplier = np.maximum.reduce(
        [
            np.abs(weights).max(axis=(1, 2)) / 254,
            _worst_sum(weights / 2, bias) / SUM_LIMIT,
            np.full(len(weights), SMALLEST_MULTIPLIER),
        ]
    )
    while True:
        mantissa, shift = _eight_bits(multiplier)
        multiplier = np.ldexp(mantissa, -shift)
        ideal = weights / (2 * multiplier[:, None, None])
        rounded = _round(ideal.reshape(-1, ideal.shape[2]), seen).reshape(ideal.shape)
        # The bias takes up the average rounding error, and becomes the nearest odd number.
        odd_bias = 2 * np.floor(bias / multiplier[:, None] / 2 + (ideal - rounded) @ mean) + 1
        overflows = _worst_sum(rounded, odd_bias) > SUM_LIMIT
        if not overflows.any():
            break
        multiplier = multiplier * np.where(overflows, 1.05, 1)
    assert (shift >= 9).all(), "the caller must stay within finest_output_bits"
    return Linear(
        rounded.astype(np.int8),
        odd_bias.astype(np.int32),
        mantissa.astype(np.int32),
        shift.astype(np.int32),
        None if gain is None else gain.astype(np.int16),
        0 if gain is None else GAIN_SHIFT,
    )


def _worst_sum(weights: np.ndarray, bias: np.ndarray) -> np.ndarray:
    """For each gate, the largest magnitude that any partial sum reaches on any input."""
    rows = np.abs(weights).sum(axis=2) * 2 * (OPERAND_LIMIT + 1) + np.abs(bias)
    worst: np.ndarray = rows.max(axis=1)
    return worst


def _eight_bits(multiplier: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Round up to mantissa / 2**shift, with the mantissa in 128..255."""
    fraction, exponent = np.frexp(multiplier)
    fraction, carry = np.frexp(np.ceil(fraction * 256) / 256)
    return fraction * 256, 8 - exponent - carry


def _row_gains(weights: np.ndarray, bias: np.ndarray, seen: np.ndarray) -> np.ndarray:
    """Gains that let each row use all of int8, as far as the product before the gain fits int16."""
    largest = np.maximum(np.abs(weights).max(axis=2), 1e-30)
    share = largest / largest.max(axis=1, keepdims=True)
    reach = 3 * np.abs(weights @ seen.T + bias[..., None]).max(axis=2)
    least = reach.clip(4096, 32767) / 32767
    lift = (least / share).max(axis=1, keepdims=True).clip(1, LARGEST_GAIN)
    gains: np.ndarray = np.ceil(np.maximum(share * lift, least) * 2**GAIN_SHIFT)
    return gains


def _round(ideal: np.ndarray, seen: np.ndarray | None) -> np.ndarray:
    """Round column by column, passing each error on to the later columns that move with it.

    The method is that of GPTQ (Frantar and others, 2022).
    """
    if seen is None:
        return np.rint(ideal)
    columns = ideal.T.copy()
    for start in range(0, len(columns), FEEDBACK_COLUMNS):
        centred = seen[:, start : start + FEEDBACK_COLUMNS]
        centred = centred - centred.mean(axis=0)
        order = np.argsort(-centred.var(axis=0), kind="stable")
        covariance = centred[:, order].T @ centred[:, order] / len(seen)
        variance = np.diag(covariance)
        distrust = DAMPING + len(order) / len(seen)
        covariance += np.diag(distrust * (variance + variance.mean()) + 1)
        feedback = np.linalg.cholesky(np.linalg.inv(covariance))
        block = columns[start + order]
        errors = np.zeros_like(block)
        for i in range(len(block)):
            wanted = block[i] - feedback[i, :i] @ errors[:i]
            block[i] = np.rint(wanted).clip(-127, 127)
            errors[i] = (wanted - block[i]) / feedback[i, i]
        columns[start + order] = block
    return columns.T
