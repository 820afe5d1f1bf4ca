"""Round real matrices to int8, losing as little as the calibration data allows."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from edgernn.graph.integer import OPERAND_LIMIT, Linear
from edgernn.quantizer.formats import Format

LARGEST_MULTIPLIER = 0.48  # below 1/2 with room to round up, so that C rescales in one SMMULR
SMALLEST_MULTIPLIER = 2.0**-24  # its shift is 31, the longest that every kernel has
SUM_LIMIT = 2**31 - 2**17
GAIN_SHIFT, LARGEST_GAIN = 11, 8
FEEDBACK_COLUMNS = 512  # error feedback works in blocks of columns, which keeps its cost linear
SPARE_MANTISSAS = 40  # that a matrix of one row tries
DAMPING = 0.02  # how much to distrust the calibration data's covariance


@dataclass(frozen=True)
class Operand:
    """What is known of each column of a matrix's input."""

    format: Format
    seen: np.ndarray  # (rows, columns): its integers in calibration, unrounded; may have no rows
    bounds: np.ndarray  # the largest magnitude that it can have on any input
    emphasis: np.ndarray  # how much each row of `seen` counts, which is 1 on average

    @classmethod
    def of(cls, value_format: Format, samples: np.ndarray) -> Operand:
        bounds = np.full(samples.shape[1], OPERAND_LIMIT + 1)
        seen = ((samples - value_format.offset) / value_format.scale).clip(-bounds, bounds)
        return cls(value_format, seen, bounds, np.ones(len(seen)))

    def __getitem__(self, columns: slice) -> Operand:
        seen, bounds = self.seen[:, columns], self.bounds[columns]
        return Operand(self.format[columns], seen, bounds, self.emphasis)

    @property
    def mean(self) -> np.ndarray:
        total: np.ndarray = np.sum(self.emphasis[:, None] * self.seen, axis=0)
        return total / max(len(self.seen), 1)

    @property
    def centred(self) -> np.ndarray:
        """Rows whose plain covariance is that of `seen` under its emphasis."""
        rows: np.ndarray = (self.seen - self.mean) * np.sqrt(self.emphasis)[:, None]
        return rows

    @property
    def variances(self) -> np.ndarray:
        variances: np.ndarray = np.mean(self.centred**2, axis=0)
        return variances

    def then(self, other: Operand) -> Operand:
        return Operand(
            Format.join([self.format, other.format]),
            np.hstack([self.seen, other.seen]),
            np.hstack([self.bounds, other.bounds]),
            self.emphasis,
        )

    def times(self, gain: np.ndarray) -> Operand:
        """The same real values, after their int16 have been multiplied by `gain`."""
        finer = Format(self.format.scale / gain, self.format.offset)
        bounds = np.minimum(np.ceil(32768 * gain) + 2, OPERAND_LIMIT + 1)
        return replace(self, format=finer, seen=self.seen * gain, bounds=bounds)

    def steps(self, weights: np.ndarray) -> np.ndarray:
        """What one integer step of its column adds to each row, whatever the sign."""
        return np.abs(weights) * self.format.scale


def finest_output_bits(weights: np.ndarray, operand: Operand) -> int:
    """With more output bits than this, the multiplier would be too large."""
    largest = float(operand.steps(weights).max())
    return math.floor(math.log2(LARGEST_MULTIPLIER * 254 / largest)) if largest else 30


def quantize_linear(
    weights: np.ndarray,
    bias: np.ndarray,
    operand: Operand,
    output_bits: Sequence[int],
    row_gains: bool = False,
    has_residual: bool = False,
) -> Linear:
    """`weights` is (gates, rows, columns)."""
    # From here on, inputs and outputs are counted in their least significant bits.
    output_steps = np.ldexp(1.0, np.array(output_bits))[:, None]
    bias = (bias + weights @ operand.format.offset) * output_steps
    weights = weights * operand.format.scale * output_steps[..., None]

    gain = None
    if row_gains:
        gain = _row_gains(weights, bias, operand.seen)
        weights, bias = weights / (gain / 2**GAIN_SHIFT)[..., None], bias / (gain / 2**GAIN_SHIFT)

    linear = _rounded(weights, bias, operand)
    if has_residual:
        multiplier = np.ldexp(linear.mantissa.astype(float), -linear.shift)[:, None]
        lost = weights - 2 * multiplier[..., None] * linear.weights, bias - multiplier * linear.bias
        linear = replace(linear, residual=_rounded(*lost, operand))
    if gain is None:
        return linear
    return replace(linear, gain=gain.astype(np.int16), gain_shift=GAIN_SHIFT)


def stacked(linears: Sequence[Linear]) -> Linear:
    """The gates of them all, as one."""
    first, residuals = linears[0], [linear.residual for linear in linears if linear.residual]
    names = ["weights", "bias", "mantissa", "shift", *([] if first.gain is None else ["gain"])]
    arrays: dict[str, Any] = {
        name: np.concatenate([getattr(linear, name) for linear in linears]) for name in names
    }
    return replace(first, **arrays, residual=stacked(residuals) if residuals else None)


def _rounded(weights: np.ndarray, bias: np.ndarray, operand: Operand) -> Linear:
    mean = operand.mean
    multiplier = np.maximum(
        np.abs(weights).max(axis=(1, 2)) / 254, _worst_sum(weights / 2, bias, operand) / SUM_LIMIT
    ).clip(SMALLEST_MULTIPLIER)
    if weights.shape[:2] == (1, 1):
        multiplier = _best_for_one_row(weights.ravel(), multiplier, operand)
    while True:
        mantissa, shift = _eight_bits(multiplier)
        multiplier = np.ldexp(mantissa, -shift)
        ideal = weights / (2 * multiplier[:, None, None])
        rounded = _round(ideal.reshape(-1, ideal.shape[2]), operand.centred).reshape(ideal.shape)
        # The bias takes up the average rounding error, and becomes the nearest odd number.
        odd_bias = 2 * np.floor(bias / multiplier[:, None] / 2 + (ideal - rounded) @ mean) + 1
        overflows = _worst_sum(rounded, odd_bias, operand) > SUM_LIMIT
        if not overflows.any():
            break
        multiplier = multiplier * np.where(overflows, 1.05, 1)
    assert (shift >= 9).all(), "the caller must stay within finest_output_bits"
    return Linear(
        rounded.astype(np.int8),
        odd_bias.astype(np.int32),
        mantissa.astype(np.int32),
        shift.astype(np.int32),
    )


def _best_for_one_row(weights: np.ndarray, least: np.ndarray, operand: Operand) -> np.ndarray:
    """A row may have so few different weights that a slightly larger multiplier fits them all."""
    mantissa, shift = _eight_bits(least)
    candidates = np.ldexp(np.arange(mantissa[0], min(mantissa[0] + SPARE_MANTISSAS, 256)), -shift)
    candidates = candidates[candidates <= max(LARGEST_MULTIPLIER / 2, candidates[0]), None]
    errors = weights - 2 * candidates * np.rint(weights / (2 * candidates))
    sizes = 1 + (operand.variances if len(operand.seen) else 0)
    best: np.ndarray = candidates[(errors**2 * sizes).sum(axis=1).argmin()]
    return best


def _worst_sum(weights: np.ndarray, bias: np.ndarray, operand: Operand) -> np.ndarray:
    """For each gate, the largest magnitude that any partial sum reaches on any input."""
    return (np.abs(weights) @ (2.0 * operand.bounds) + np.abs(bias)).max(axis=1)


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
    return np.ceil(np.maximum(share * lift, least) * 2**GAIN_SHIFT)


def _round(ideal: np.ndarray, seen: np.ndarray) -> np.ndarray:
    """Round column by column, passing each error on to the later columns that move with it.

    `seen` is centred. The method is that of GPTQ (Frantar and others, 2022).
    """
    if not len(seen):
        return np.rint(ideal)
    columns = ideal.T.copy()
    for start in range(0, len(columns), FEEDBACK_COLUMNS):
        centred = seen[:, start : start + FEEDBACK_COLUMNS]
        order = np.argsort(-np.mean(centred**2, axis=0), kind="stable")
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
