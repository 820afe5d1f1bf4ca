"""Quantize a Depthwise. Each channel has a multiplier, which costs nothing."""

import math

import numpy as np

from edgernn.graph import floating, integer
from edgernn.quantizer.formats import Format, bits_for
from edgernn.quantizer.matrices import LARGEST_MULTIPLIER, Operand, quantize_linear, stacked
from edgernn.quantizer.operands import alike_in_every_band
from edgernn.quantizer.stage_builder import StageBuilder


def quantize_depthwise(build: StageBuilder, node: floating.Depthwise) -> None:
    channels = len(node.bias)
    taps = tuple(alike_in_every_band(build, tap, channels) for tap in node.inputs)
    formats = Format.join([build.format_of(tap)[:channels] for tap in taps])
    operand = Operand.of(formats, build.statistics.samples[f"{node.name}:x"])
    scales = _result_scales(build, node, operand)
    # A channel is rounded as a matrix of one row is, whose input has been doubled.
    weights, bias = (node.weights / scales).T[:, None, None], (node.bias / scales)[:, None, None]
    linear = stacked(
        [quantize_linear(weights[c], bias[c], operand[c::channels], [0]) for c in range(channels)]
    )
    fields = linear.weights[:, 0].T, linear.bias[:, 0] // 2, linear.mantissa, linear.shift - 1
    has_relu = node.function == "relu"
    quantized = integer.Depthwise(node.name, node.layer, node.size, taps, *fields, has_relu)
    build.add(quantized, Format.of_scales(scales).resized(node.size))


def _result_scales(build: StageBuilder, node: floating.Depthwise, operand: Operand) -> np.ndarray:
    steps = operand.steps(node.weights.ravel()).reshape(node.weights.shape).max(axis=0)
    finest = (steps / 127 / LARGEST_MULTIPLIER).clip(1e-30)  # that its multiplier allows
    if node.name in build.uses:
        for_range = build.uses[node.name].finest_scales(build.statistics.peaks(node.name))
        return np.maximum(for_range.reshape(-1, len(steps)).max(axis=0), finest)
    bits = min(bits_for(build.statistics.peak(node.name)), math.floor(-math.log2(finest.max())))
    return Format.of_bits(build.adjustable(bits), len(steps)).scale
