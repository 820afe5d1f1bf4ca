"""Shape a matrix's input so that every column of weights makes good use of int8.

A column's "step" is the most that one integer step of its input adds to any row. The largest
step sets the whole matrix's scale, so a column with a far smaller one keeps few levels. Making
that column's input coarser wins them back, for the price of a pass over the input.
"""

from dataclasses import replace

import numpy as np

from edgernn.graph import floating
from edgernn.graph.integer import OPERAND_LIMIT
from edgernn.graph.structure import Vector, size_of, split
from edgernn.quantizer.formats import STATE_HEADROOM
from edgernn.quantizer.matrices import SUM_LIMIT, Operand
from edgernn.quantizer.precision import Precision
from edgernn.quantizer.stage_builder import StageBuilder

LEAST_SPREAD = 64  # integer steps; any coarser, and the input adds as much noise as the weights
LARGEST_GAIN = 16  # for a column that stayed near zero, and may not in use
QUIETEST = 0.01  # of a band's mean energy; none gets more emphasis for being quieter still
# How many times smaller the rounding noise must get for the pass to be worth its instructions.
WORTHWHILE, WORTHWHILE_IF_SCALED = 2.0, 1.1
FEW_ROWS = 32


def input_operand(
    build: StageBuilder, node: floating.Dense | floating.Cell, other_step: float = 0
) -> tuple[Vector, Operand]:
    """The vector that the node's matrix reads for x, and a description of each band of it.

    `other_step` is the largest step of any other columns that will share the matrix.
    """
    x = alike_in_every_band(build, node.inputs[0], node.width)
    samples = build.statistics.samples[f"{node.name}:x"]
    operand = Operand.of(build.format_of(x)[: node.width], samples)
    if build.statistics.has_wide_range:
        operand = replace(operand, emphasis=_emphasis(samples))
    if build.precision is Precision.PLAIN:
        return x, operand
    gain = _balancing_gain(build, node, operand, other_step)
    if gain is not None:
        operand = operand.times(gain)
        x = build.affine(x, 1.0, 0.0, operand.format.resized(size_of(x)))
    return x, operand


def alike_in_every_band(build: StageBuilder, x: Vector, width: int) -> Vector:
    """Bands share their weights, so also a format. Padding takes that of the values beside it."""
    given, bands, is_computed = build.format_of(x), size_of(x) // width, ~build.are_fixed(x)
    first = is_computed.reshape(bands, width).argmax(axis=0) * width + np.arange(width)
    shared = given[np.tile(first, bands)]
    is_alike = given[is_computed] == shared[is_computed] and build.holds(x, shared)
    may_differ = build.is_updatable and given.is_plain and _are_alike_by_chance(build, x, width)
    if not build.has("one format for all bands", not is_alike, may_differ):
        return build.in_format(x, shared)
    return build.with_bits(x, build.plain_bits(x))


def _are_alike_by_chance(build: StageBuilder, x: Vector, width: int) -> bool:
    """Whether the bands have their formats from different values."""
    computed = (tuple(s for s in band if not build.is_fixed((s,))) for band in split(x, width))
    return len({frozenset(build.origins(band)) for band in computed if band}) > 1


def _emphasis(samples: np.ndarray) -> np.ndarray:
    """Makes a quiet band's error count as much, for its size, as a loud one's."""
    energy = np.sum(samples**2, axis=1)
    emphasis: np.ndarray = 1 / (energy + QUIETEST * energy.mean() + 1e-300)
    return emphasis / emphasis.mean()


def _balancing_gain(
    build: StageBuilder, node: floating.Dense | floating.Cell, operand: Operand, other_step: float
) -> np.ndarray | None:
    """What to multiply each column's integers by, or None if that is not worth the trouble."""
    scale, offset = operand.format.scale, operand.format.offset
    weights = operand.steps(node.matrix)
    steps = weights.max(axis=0).clip(1e-300)
    low, high = build.statistics.range(f"{node.name}:x")
    reach = np.maximum(high - offset, offset - low) / scale
    spread = np.sqrt(operand.variances)

    most = (OPERAND_LIMIT / STATE_HEADROOM / reach.clip(1)).clip(1, LARGEST_GAIN)
    least = np.minimum(LEAST_SPREAD / spread.clip(1e-9), 1)
    gain = (steps / max((steps / most).max(), other_step)).clip(least, most)
    # The sum must fit int32 on any input, which in a very wide matrix takes bits from one side.
    excess = _excess(weights / gain, other_step)
    if excess > 1.5:
        gain = np.maximum(gain / max(2 * excess * gain.max(), 1), least)

    def noise(gain: np.ndarray) -> float:
        bounds = np.minimum(2 * gain, 1)
        step = max((steps / gain).max(), other_step)
        step *= max(_excess(weights / gain * bounds, step), 1)
        other_columns = node.weights.shape[-2] * (OPERAND_LIMIT / 4) ** 2 if other_step else 0
        return float(step * np.sqrt(np.sum((spread * gain) ** 2) + other_columns))

    gain = np.ceil(gain * 1024) / 1024  # exact as int16 factors
    needed = WORTHWHILE_IF_SCALED if build.precision >= Precision.SCALED else WORTHWHILE
    if size_of(node.inputs[0]) > node.width:  # beside a few rows in each band, the pass is dear
        needed *= 1 + FEW_ROWS / len(weights)
    is_worthwhile = needed * noise(gain) < noise(np.ones_like(gain))
    return gain if build.settled("column gains", is_worthwhile) else None


def _excess(weights: np.ndarray, step: float) -> float:
    """How many times too large the worst sum would be, with int8 fully used."""
    levels = 127 * weights.sum(axis=1).max() / max(weights.max(), step, 1e-300)
    return float(levels * 2 * OPERAND_LIMIT / SUM_LIMIT)
