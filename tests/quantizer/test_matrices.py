"""The rounding of one matrix."""

import numpy as np
import pytest

from edgernn.engines import fixed_point
from edgernn.graph.integer import OPERAND_LIMIT
from edgernn.quantizer.formats import Format
from edgernn.quantizer.matrices import Operand, quantize_linear


def operand_of(samples, bits=10):
    return Operand.of(Format.of_bits(bits, samples.shape[1]), samples)


@pytest.mark.parametrize("columns", [517, 600, 1000, 3000])
@pytest.mark.parametrize("spread", [0, 0.3])
def test_no_input_can_overflow_the_accumulator(columns, spread):
    """Equal weights all round the same way, and so outgrow an estimate made before rounding."""
    rng = np.random.default_rng(0)
    weights = rng.choice([-1, 1], (1, 4, columns)) * (1 + spread * rng.random(columns)) / columns
    operand = operand_of(rng.normal(size=(50, columns)))
    linear = quantize_linear(weights, np.zeros((1, 4)), operand, [8])
    worst = np.abs(linear.weights.astype(int)).sum(axis=2) * 2 * (OPERAND_LIMIT + 1)
    assert 2**30 < (worst + np.abs(linear.bias)).max() < 2**31


def test_rounding_errors_cancel_where_columns_move_together():
    rng = np.random.default_rng(0)
    mixing, weights = rng.normal(size=(4, 64)) / 2, rng.normal(size=(1, 32, 64)) / 16
    seen, unseen = (rng.normal(size=(2000, 4)) @ mixing for _ in range(2))
    linear = quantize_linear(weights, np.zeros((1, 32)), operand_of(seen), [12])
    actual = fixed_point.product(linear, fixed_point.operand(np.rint(unseen * 2**10)))[0] / 2**12

    step = np.abs(weights).max() / 127
    nearest = unseen @ (np.rint(weights[0] / step) * step).T
    exact = unseen @ weights[0].T
    assert (actual - exact).std() < 0.5 * (nearest - exact).std()
