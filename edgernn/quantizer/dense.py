"""Quantize a Dense, and choose the bits around a function, as the cells do too."""

from dataclasses import replace

import numpy as np

from edgernn.graph import floating, integer
from edgernn.graph.integer import TANH_BITS, Activation, Linear
from edgernn.graph.structure import Vector
from edgernn.quantizer.formats import ARGUMENT_BITS, HEADROOM, Format, Refinement, bits_for
from edgernn.quantizer.matrices import Operand, finest_output_bits, quantize_linear
from edgernn.quantizer.operands import input_operand
from edgernn.quantizer.row_scales import row_scales
from edgernn.quantizer.stage_builder import StageBuilder

STRAIGHT_WITHIN = {"tanh": 0.2, "sigmoid": 0.4}  # here each is 1.3% from its tangent at 0
LARGEST_SPREAD = 256  # an output that moves this much less than the largest gets its own scale


def activation_of(function: floating.Function, input_bits: int, output_bits: int) -> Activation:
    if function == "hard_sigmoid" or function == "hard_sigmoid_5":
        slope = round(floating.HARD_SIGMOID_SLOPES[function] * 2**integer.HARD_SIGMOID_SLOPE_BITS)
        return Activation("hard_sigmoid", max(input_bits, -2), output_bits, slope)
    return Activation(function, input_bits, output_bits)


def quantize_dense(build: StageBuilder, node: floating.Dense, is_output: bool) -> None:
    rows, statistics = len(node.bias), build.statistics
    if stays_straight(build, node):
        slope, level = (1 / 4, 1 / 2) if node.function == "sigmoid" else (1, 0)
        weights, bias = slope * node.weights, slope * node.bias + level
        node = replace(node, weights=weights, bias=bias, function="linear")
    x, operand = input_operand(build, node)
    if _has_row_scales(build, node, is_output):
        _with_row_scales(build, node, x, operand)
        return

    # The sums are (real - centre) / unit, which leaves them alone unless outputs differ widely.
    centre, unit = np.zeros(rows), np.ones(rows)
    peak = statistics.peak(node.name)  # of the result: what relu discards may saturate
    least_spread = statistics.samples[node.name].std(axis=0).min()
    is_free = is_output and node.function == "linear" and node.size == rows
    if is_free and peak > LARGEST_SPREAD * least_spread:
        low, high = statistics.range(node.name)
        centre = (low + high) / 2
        # An output that never moved may, as far as one weight's worth of its input would take it.
        nudge = np.abs(operand.widened(node.weights) * operand.format.scale).max(axis=1) * 256
        unit, peak = np.maximum.reduce([high - centre, nudge, 1e-6 * np.abs(centre) + 1e-30]), 2
    weights, bias = node.weights / unit[:, None], (node.bias - centre) / unit
    bits = min(argument_bits(node.function, peak), finest_output_bits(weights, operand))
    linear = linear_of(build, weights[None], bias[None], operand, [bits])
    activation = activation_of(node.function, bits, result_bits(node.function, bits))
    result = Format(unit * 2.0**-activation.output_bits, centre).tiled(node.size // rows)
    build.add(integer.Dense(node.name, node.layer, node.size, (x,), linear, activation), result)


def _has_row_scales(build: StageBuilder, node: floating.Dense, is_output: bool) -> bool:
    """Outputs in unlike units need an offset each as well."""
    low, high = build.statistics.range(node.name)
    has_units = build.statistics.peak(node.name) > LARGEST_SPREAD * (high - low).min() / 2
    if node.function == "linear" and is_output and has_units:
        return False
    return node.name in build.uses and node.function in ("linear", "relu")


def _with_row_scales(
    build: StageBuilder, node: floating.Dense, x: Vector, operand: Operand
) -> None:
    scales = row_scales(build, node, operand)
    weights, bias = node.weights / scales[:, None], node.bias / scales
    linear = quantize_linear(weights[None], bias[None], operand, [0])
    result = Format.of_scales(scales).resized(node.size)
    activation = activation_of(node.function, result.nominal_bits, result.nominal_bits)
    build.add(integer.Dense(node.name, node.layer, node.size, (x,), linear, activation), result)


def stays_straight(build: StageBuilder, node: floating.Dense | floating.Cell) -> bool:
    """Whether the function's argument is so faint that a line is closer than the table's steps."""
    arguments = [f"{node.name}:candidate", *node.states[1:]]  # a cell state goes through it too
    limit = STRAIGHT_WITHIN.get(node.function, 0) if build.refinement else 0
    is_gated_sigmoid = node.function == "sigmoid" and isinstance(node, floating.Cell)
    return max(map(build.statistics.peak, arguments)) < limit and not is_gated_sigmoid


def linear_of(
    build: StageBuilder,
    weights: np.ndarray,
    bias: np.ndarray,
    operand: Operand,
    bits: list[int],
    has_residual: bool = False,
) -> Linear:
    has_gains = build.refinement >= Refinement.GAINS
    return quantize_linear(weights, bias, operand, bits, has_gains, has_residual)


def argument_bits(function: floating.Function, peak: float) -> int:
    return ARGUMENT_BITS.get(function, bits_for(peak, HEADROOM))


def result_bits(function: floating.Function, argument_bits: int) -> int:
    return TANH_BITS if function in ARGUMENT_BITS else argument_bits
