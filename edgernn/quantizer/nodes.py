"""What each kind of float node becomes in integers."""

from dataclasses import replace
from typing import assert_never

import numpy as np

from edgernn.graph import floating
from edgernn.graph.integer import OPERAND_LIMIT, TANH_BITS, Activation
from edgernn.graph.model import FloatNode
from edgernn.graph.structure import Delay, Node, Select, size_of, whole
from edgernn.quantizer.cells import quantize_cell
from edgernn.quantizer.curves import quantize_curve
from edgernn.quantizer.delays import quantize_delay
from edgernn.quantizer.dense import activation_of, quantize_dense
from edgernn.quantizer.depthwise import quantize_depthwise
from edgernn.quantizer.formats import ARGUMENT_BITS, INT16_MAX, Format, bits_for
from edgernn.quantizer.magnitude import quantize_magnitude
from edgernn.quantizer.precision import Precision
from edgernn.quantizer.products import quantize_scaled_product
from edgernn.quantizer.stage_builder import SETTLED, StageBuilder
from edgernn.quantizer.standardize import quantize_standardize

SMALL_TABLE = 2048  # entries; up to here, int16 costs too little flash to weigh


def quantize_node(build: StageBuilder, node: FloatNode, is_free: bool) -> None:
    """`is_free` says that only the user reads the result, which may then have any format."""
    match node:
        case floating.Dense():
            quantize_dense(build, node, is_free)
        case floating.Depthwise():
            quantize_depthwise(build, node)
        case floating.Cell():
            quantize_cell(build, node)
        case floating.Standardize():
            quantize_standardize(build, node)
        case floating.Curve():
            quantize_curve(build, node)
        case floating.Magnitude():
            quantize_magnitude(build, node)
        case floating.Constant():
            _constant(build, node)
        case Delay():
            quantize_delay(build, node)
        case Select():
            flag, a, b = node.inputs
            bits = min(build.plain_bits(a), build.plain_bits(b))
            origins = build.origins(a + b)
            a, b = (build.with_bits(x, bits, may_change=len(origins) > 1) for x in (a, b))
            build.add(replace(node, inputs=(flag, a, b)), bits)
            build.set_origins(node.name, origins)
        case floating.Activate():
            bits = build.plain_bits(node.inputs[0])
            output_bits = bits
            if node.function in ARGUMENT_BITS:
                bits, output_bits = min(bits, 20), TANH_BITS
            x = build.with_bits(node.inputs[0], bits)
            build.activate(x, activation_of(node.function, bits, output_bits), node.name)
            is_bounded = node.function in ARGUMENT_BITS
            build.set_origins(node.name, {SETTLED} if is_bounded else build.origins(x))
        case floating.LeakyRelu():
            _leaky_relu(build, node)
        case floating.Affine():
            x = node.inputs[0]
            addend = node.gain * build.format_of(x).offset + node.offset
            peak = build.statistics.peak(node.name)
            # The product, which is the result less the addend, must fit too.
            bits = min(bits_for(peak), bits_for(2 * peak + np.abs(addend).max(), 1, INT16_MAX))
            result = Format.of_bits(build.adjustable(bits), node.size)
            build.affine(x, node.gain, node.offset, result, node.name, is_learnt=True)
        case floating.Elementwise(operation="multiply") if node.name in build.uses:
            quantize_scaled_product(build, node)
        case floating.Elementwise(operation="maximum" | "minimum") if build.settled(
            "scales", _keeps_scales(build, node)
        ):
            stored = Format.of_scales(build.format_of(node.inputs[0]).scale)
            a, b = (build.in_format(x, stored) for x in node.inputs)
            build.elementwise(node.operation, a, b, stored, name=node.name)
        case floating.Elementwise():
            _elementwise(build, node)
        case floating.Lookup():
            _lookup(build, node)
        case floating.Counter():
            _counter(build, node)
        case _:
            assert_never(node)


def is_large_table(node: Node) -> bool:
    return isinstance(node, floating.Lookup) and node.table.size > SMALL_TABLE


def _constant(build: StageBuilder, node: floating.Constant) -> None:
    stored = Format.of_bits(bits_for(np.abs(node.elements).max()), node.size)
    if node.shares_format:
        shared = build.format_of(node.inputs[0]).resized(node.size)
        fits = (np.abs(node.elements - shared.offset) <= OPERAND_LIMIT * shared.scale).all()
        if build.settled("shared format", fits):
            stored = shared
            build.set_origins(node.name, build.origins(node.inputs[0]))
    build.fixed(np.broadcast_to(node.elements, node.size), stored, node.name)


def _leaky_relu(build: StageBuilder, node: floating.LeakyRelu) -> None:
    """It commutes with a scale, so it keeps its input's format where that has room."""
    x, steepest = node.inputs[0], np.abs(node.slopes).max()
    stored = build.format_of(x)
    is_usable = not stored.offset.any() and (stored.is_plain or node.name in build.uses)
    if build.has("a format of its own", steepest > 1 or not is_usable):
        bits = min(build.plain_bits(x), bits_for(build.statistics.peak(node.name)))
        x, stored = build.with_bits(x, bits, may_change=True), Format.of_bits(bits, node.size)
    build.set_origins(node.name, build.origins(x))
    if not build.has("slopes above 1", (node.slopes > 1).any()):
        leak = build.affine(x, node.slopes, 0.0, stored)
        build.elementwise("maximum", x, leak, stored, name=node.name)
    else:
        zero = build.constant(0)
        leak = build.affine(build.elementwise("minimum", x, zero, stored), node.slopes, 0.0, stored)
        positive = build.elementwise("maximum", x, zero, stored)
        build.elementwise("add", positive, leak, stored, name=node.name)


def _keeps_scales(build: StageBuilder, node: floating.Elementwise) -> bool:
    """A constant bound can be had in any format that holds it."""
    x, bound = node.inputs
    if node.name not in build.uses or not build.is_fixed(bound) or size_of(bound) < node.size:
        return False
    stored = build.format_of(x)
    has_room = build.uses[node.name].limit == INT16_MAX or not stored.offset.any()
    return has_room and build.holds(bound, Format.of_scales(stored.scale))


def _elementwise(build: StageBuilder, node: floating.Elementwise) -> None:
    a, b = node.inputs
    a_bits, b_bits = build.plain_bits(a), build.plain_bits(b)
    bits, shift = bits_for(build.statistics.peak(node.name)), 0
    may_change = False
    if node.operation == "multiply":
        shift = min(max(a_bits + b_bits - build.adjustable(bits), 0), 30)
        bits = a_bits + b_bits - shift
    elif node.operation in ("add", "subtract"):
        bits = min(a_bits, b_bits, build.adjustable(bits))
        a, b = build.as_term(a, bits), build.as_term(b, bits)
        build.elementwise(node.operation, a, b, bits, name=node.name)
        return
    elif build.is_fixed(b):  # a bound that is out of reach may saturate
        bits = a_bits = b_bits = min(a_bits, max(b_bits, bits))
        build.set_origins(node.name, build.origins(a))
    else:
        bits = a_bits = b_bits = min(a_bits, b_bits)
        may_change = len(build.origins(a + b)) > 1
        build.set_origins(node.name, build.origins(a + b))
    a, b = build.with_bits(a, a_bits, may_change), build.with_bits(b, b_bits, may_change)
    build.elementwise(node.operation, a, b, bits, shift, node.name)


def _lookup(build: StageBuilder, node: floating.Lookup) -> None:
    peak = float(np.abs(node.table).max())
    if build.precision >= Precision.SCALED or not is_large_table(node):
        bits = build.adjustable(bits_for(peak, 1, OPERAND_LIMIT + 1))
        build.lookup(
            node.inputs[0], np.rint(node.table * 2.0**bits).astype(np.int16), bits, node.name
        )
        return
    scale = (peak or 1) / 127
    rows = build.lookup(node.inputs[0], np.rint(node.table / scale).astype(np.int8), 0)
    # Widened, so that its weights are in balance with those of 16-bit values.
    build.activate(rows, Activation("linear", 0, 7), node.name)
    build.set_format(node.name, Format.of_scales(np.full(node.size, scale / 128)))


def _counter(build: StageBuilder, node: floating.Counter) -> None:
    step = build.constant(1)
    if node.mask:
        step = build.elementwise("minimum", node.mask, step, 0)
    before = build.add(Delay(build.helper_name(), node.layer, 1, (whole(node.name, 1),)), 0)
    for value in (node.name, before[0].value):
        build.set_origins(value, {SETTLED})
    if node.restarts:
        choice = (node.inputs[-1], build.constant(0), before)
        before = build.add(Select(build.helper_name(), node.layer, 1, choice), 0)
    count = build.elementwise("add", before, step, 0)
    build.elementwise("minimum", count, build.constant(node.limit), 0, name=node.name)
