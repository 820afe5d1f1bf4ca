"""Layer normalization from products and tables, since no runtime's RSQRT or DIV is exact.

The variance spans too many octaves for one table. So a first table, indexed by the mean of the
positive deviations, scales the deviations to a variance near 1, and a second finishes the job.
"""

import numpy as np

from edgernn.graph import floating, integer
from edgernn.graph.integer import Activation
from edgernn.graph.structure import Vector
from edgernn.quantizer.formats import HEADROOM, bits_for
from edgernn.quantizer.matrices import Operand, quantize_linear
from edgernn.quantizer.precision import Precision
from edgernn.quantizer.stage_builder import StageBuilder

COARSE_ENTRIES = 256
SIGMA_PER_MEAN = 2.5  # a normal distribution's deviation over the mean of its positive part
SCALED_BITS = 11  # of values whose variance is about 1
VARIANCE_BITS, FINE_ENTRIES = 6, 512  # so the second table reaches a variance of 8
ROUGH_BITS, DAMPING_BITS = 1, 14  # of a first variance, and of the factor that it calls for
WIDEST_UNDAMPED = 40  # elements; among more, a lone spike is scaled beyond what SCALED_BITS hold


def quantize_standardize(build: StageBuilder, node: floating.Standardize) -> None:
    peak = build.statistics.peak
    centred_name = f"{node.name}:centred"
    bits = min(build.plain_bits(node.inputs[0]), bits_for(peak(centred_name)))
    is_wide = node.width > WIDEST_UNDAMPED
    if build.precision >= Precision.SCALED or is_wide:  # it magnifies a quiet band's rounding
        finest = bits_for(max(peak(centred_name), peak(node.inputs[0])), HEADROOM, 32767)
        is_finer = build.settled("finer input", finest > build.plain_bits(node.inputs[0]))
        bits = finest if is_finer else min(finest, build.plain_bits(node.inputs[0]))
    x = build.with_bits(node.inputs[0], bits, may_change=True)
    mean = _mean(build, node, x, bits, build.statistics.samples[f"{node.name}:x"])
    centred = build.elementwise("subtract", x, mean, bits)

    largest_mean = np.maximum(build.statistics.samples[centred_name], 0).mean(axis=1).max()
    index_bits = min(bits_for(largest_mean, 2, COARSE_ENTRIES - 1), bits + 4)
    index = _mean(build, node, build.activate(centred, Activation("relu", bits, bits)), index_bits)
    sigma = SIGMA_PER_MEAN * 2.0**-index_bits * np.hypot(np.arange(COARSE_ENTRIES), 0.7)
    coarse = 1 / np.sqrt(sigma**2 + node.epsilon)
    coarse_bits = min(bits_for(coarse.max(), 1, 32767), 30 + SCALED_BITS - bits)
    coarse = np.rint(coarse * 2.0**coarse_bits) / 2.0**coarse_bits
    gain = build.lookup(index, _table(coarse, coarse_bits), coarse_bits)
    damping: Vector = ()
    if is_wide:
        damping = _damping(build, node, centred, gain, bits + coarse_bits)
        gain = build.elementwise("multiply", gain, damping, coarse_bits, DAMPING_BITS)
    scaled = build.elementwise(
        "multiply", centred, gain, SCALED_BITS, bits + coarse_bits - SCALED_BITS
    )

    shift = 2 * SCALED_BITS - VARIANCE_BITS
    squares = build.elementwise("multiply", scaled, scaled, VARIANCE_BITS, shift)
    build.with_fixed_shift(squares)
    epsilon = build.lookup(index, _table(node.epsilon * coarse**2, VARIANCE_BITS), VARIANCE_BITS)
    for _ in range(2 if damping else 0):
        epsilon = build.elementwise("multiply", epsilon, damping, VARIANCE_BITS, DAMPING_BITS)
    variance = build.elementwise(
        "add", _mean(build, node, squares, VARIANCE_BITS), epsilon, VARIANCE_BITS
    )
    fine = (np.maximum(np.arange(FINE_ENTRIES), 0.5) / 2**VARIANCE_BITS) ** -0.5
    gain = build.lookup(variance, _table(fine, SCALED_BITS), SCALED_BITS)
    output_bits = build.adjustable(min(bits_for(peak(node.name)), 2 * SCALED_BITS))
    build.elementwise(
        "multiply", scaled, gain, output_bits, 2 * SCALED_BITS - output_bits, node.name
    )


def _damping(
    build: StageBuilder,
    node: floating.Standardize,
    centred: Vector,
    gain: Vector,
    product_bits: int,
) -> Vector:
    """A factor of at most 1 for the gain, which is too large where a few elements dominate."""
    count = node.width
    largest = max(count / SIGMA_PER_MEAN, 4)  # what a lone spike is scaled to
    bits = min(bits_for(largest, 1, 32767), product_bits)
    bits, square_bits = max(bits, product_bits - 30), bits_for(largest**2, 1)
    square_bits = min(square_bits, 2 * bits)
    scaled = build.elementwise("multiply", centred, gain, bits, product_bits - bits)
    squares = build.elementwise("multiply", scaled, scaled, square_bits, 2 * bits - square_bits)
    variances = np.arange(2 + largest**2 / count * 2**ROUGH_BITS) / 2**ROUGH_BITS
    factors = _table(np.maximum(variances, 1) ** -0.5, DAMPING_BITS)
    return build.lookup(_mean(build, node, squares, ROUGH_BITS), factors, DAMPING_BITS)


def _table(entries: np.ndarray, bits: int) -> np.ndarray:
    return np.rint(entries * 2.0**bits).astype(np.int16)[:, None]


def _mean(
    build: StageBuilder,
    node: floating.Standardize,
    x: Vector,
    bits: int,
    samples: np.ndarray | None = None,
) -> Vector:
    """Of each band."""
    weights = np.full((1, 1, node.width), 1 / node.width)
    seen = np.empty((0, node.width)) if samples is None else samples
    operand = Operand.of(build.format_of(x)[: node.width], seen)
    linear = quantize_linear(weights, np.zeros((1, 1)), operand, [bits])
    identity = Activation("linear", bits, bits)
    mean = integer.Dense(build.helper_name(), node.layer, node.bands, (x,), linear, identity)
    return build.add(mean, bits)
