"""Quantize a Dense, and choose the bits around a function, as the cells do too."""

from dataclasses import replace

import numpy as np

from edgernn.graph import floating, integer
from edgernn.graph.integer import TANH_BITS, Activation, Linear
from edgernn.quantizer.decisions import Misfit
from edgernn.quantizer.formats import ARGUMENT_BITS, HEADROOM, Format, bits_for
from edgernn.quantizer.matrices import Operand, finest_output_bits, quantize_linear, stacked
from edgernn.quantizer.operands import input_operand
from edgernn.quantizer.precision import Precision
from edgernn.quantizer.row_scales import row_scales
from edgernn.quantizer.stage_builder import SETTLED, StageBuilder

STRAIGHT_WITHIN = {"tanh": 0.2, "sigmoid": 0.4}  # here each is 1.3% from its tangent at 0
LARGEST_SPREAD = 256  # an output that moves this much less than the largest gets a separate scale


def activation_of(function: floating.Function, input_bits: int, output_bits: int) -> Activation:
    if function == "hard_sigmoid" or function == "hard_sigmoid_5":
        slope = round(floating.HARD_SIGMOID_SLOPES[function] * 2**integer.HARD_SIGMOID_SLOPE_BITS)
        return Activation("hard_sigmoid", max(input_bits, -2), output_bits, slope)
    return Activation(function, input_bits, output_bits)


def quantize_dense(build: StageBuilder, node: floating.Dense, is_output: bool) -> None:
    rows = len(node.bias)
    if stays_straight(build, node):
        slope, level = (1 / 4, 1 / 2) if node.function == "sigmoid" else (1, 0)
        node = replace(node.with_result_scaled(np.full(rows, slope), level), function="linear")
    x, operand = input_operand(build, node)
    if build.settled("row scales", _has_row_scales(build, node, is_output)):
        scales = row_scales(build, node, operand)
        linear = _linear_in_groups(build, node.with_result_scaled(1 / scales), operand, 0, False)
        result = Format.of_scales(scales)
        activation = activation_of(node.function, result.nominal_bits, result.nominal_bits)
    else:
        centre, unit, peak = _units(build, node, operand, is_output)
        in_units = node.with_result_scaled(1 / unit, -centre / unit)
        finest = finest_output_bits(in_units.matrix, operand)
        bits = sum_bits(build, node.function, argument_bits(node.function, peak), finest)
        if node.function not in ARGUMENT_BITS:
            bits = build.adjustable(bits)
        has_gains = build.precision >= Precision.SCALED and rows > node.groups
        linear = _linear_in_groups(build, in_units, operand, bits, has_gains)
        activation = activation_of(node.function, bits, result_bits(node.function, bits))
        result = Format(unit * 2.0**-activation.output_bits, centre)
    dense = integer.Dense(node.name, node.layer, node.size, (x,), linear, activation)
    build.add(dense, result.resized(node.size))
    if node.function in ARGUMENT_BITS:
        build.set_origins(node.name, {SETTLED})


def _units(
    build: StageBuilder, node: floating.Dense, operand: Operand, is_output: bool
) -> tuple[np.ndarray, np.ndarray, float]:
    """A centre and a unit for each row, and the peak of (real - centre) / unit.

    They leave the sums alone, unless those are outputs that differ widely in size.
    """
    rows, statistics = len(node.bias), build.statistics
    peak = statistics.peak(node.name)  # of the result: what relu discards may saturate
    least_spread = statistics.samples[f"{node.name}:candidate"].std(axis=0).min()
    is_free = is_output and node.function == "linear" and node.size == rows
    if not is_free or peak <= LARGEST_SPREAD * least_spread:
        return np.zeros(rows), np.ones(rows), peak
    low, high = statistics.range(node.name)
    centre = (low + high) / 2
    # An output that never moved may, as far as one weight's worth of its input would take it.
    nudge = operand.steps(node.matrix).max(axis=1) * 256
    return centre, np.maximum.reduce([high - centre, nudge, 1e-6 * np.abs(centre) + 1e-30]), 2


def _linear_in_groups(
    build: StageBuilder, node: floating.Dense, operand: Operand, bits: int, has_gains: bool
) -> Linear:
    columns, has_residual = node.weights.shape[1], build.precision is Precision.RESIDUAL
    groups = zip(
        node.weights.reshape(node.groups, 1, -1, columns),
        node.bias.reshape(node.groups, 1, -1),
        (operand[first : first + columns] for first in range(0, node.width, columns)),
        strict=True,
    )
    return stacked([quantize_linear(*group, [bits], has_gains, has_residual) for group in groups])


def _has_row_scales(build: StageBuilder, node: floating.Dense, is_output: bool) -> bool:
    """Outputs in unlike units need an offset each as well."""
    low, high = build.statistics.range(node.name)
    has_units = build.statistics.peak(node.name) > LARGEST_SPREAD * (high - low).min() / 2
    if node.function == "linear" and is_output and has_units:
        return False
    return node.name in build.uses and node.function in ("linear", "relu")


def stays_straight(build: StageBuilder, node: floating.Dense | floating.Cell) -> bool:
    """Whether the function's argument is so faint that a line is closer than the table's steps."""
    if build.is_updatable:  # the next model's may not be
        return False
    arguments = [f"{node.name}:candidate", *node.values[1:]]  # a cell state goes through it too
    limit = STRAIGHT_WITHIN.get(node.function, 0) if build.precision >= Precision.SCALED else 0
    is_gated_sigmoid = node.function == "sigmoid" and isinstance(node, floating.Cell)
    return max(map(build.statistics.peak, arguments)) < limit and not is_gated_sigmoid


def sum_bits(build: StageBuilder, function: floating.Function, wanted: int, finest: int) -> int:
    """For a matrix's sums. Before a bounded function they fix a shift in the C's inner loop."""
    if function not in ARGUMENT_BITS:
        return min(wanted, finest)
    bits = build.settled("argument bits", min(wanted, finest))
    if bits > finest:
        raise Misfit(build.source.layer, f"{2 ** (bits - finest)} times the range for its sums")
    return bits


def argument_bits(function: floating.Function, peak: float) -> int:
    return ARGUMENT_BITS.get(function, bits_for(peak, HEADROOM))


def result_bits(function: floating.Function, argument_bits: int) -> int:
    return TANH_BITS if function in ARGUMENT_BITS else argument_bits
