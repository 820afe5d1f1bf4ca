"""Quantize each recurrent cell: choose the bits of its states and gates, and round its matrices."""

import math
from dataclasses import replace
from typing import Any, assert_never

import numpy as np

from edgernn.graph import floating
from edgernn.graph.cells import FloatCell, IntegerCell
from edgernn.graph.cells.gru import FloatGru, IntegerGru
from edgernn.graph.cells.lstm import LONGEST_CELL_SHIFT, FloatLstm, IntegerLstm
from edgernn.graph.cells.simple_rnn import FloatSimpleRnn, IntegerSimpleRnn
from edgernn.graph.integer import GATE_BITS, OPERAND_LIMIT, TANH_BITS, Activation, Linear
from edgernn.graph.structure import Vector, size_of
from edgernn.quantizer.dense import (
    activation_of,
    argument_bits,
    result_bits,
    stays_straight,
    sum_bits,
)
from edgernn.quantizer.formats import (
    ARGUMENT_BITS,
    FLAT_BEYOND,
    HEADROOM,
    INT16_MAX,
    STATE_HEADROOM,
    Format,
    bits_for,
    element_ranges,
)
from edgernn.quantizer.matrices import Operand, finest_output_bits, quantize_linear
from edgernn.quantizer.operands import LEAST_SPREAD, input_operand
from edgernn.quantizer.precision import Precision
from edgernn.quantizer.stage_builder import SETTLED, StageBuilder

LEAST_STATE_RMS = 256  # integer steps; a state's rounding builds up, so it stays this fine
# For a c with a format for each unit. Its rounding builds up while the forget gate stays open, and
# it saturates only where its squash has long been flat.
CELL_HEADROOM = 1.25
TERM_HEADROOM = 1.25  # for a GRU's terms from x and from h, whose peaks seldom come together
FINER_CELL_BITS = 2  # that a scaled c has beyond what its squash takes


def quantize_cell(build: StageBuilder, node: FloatCell) -> None:
    if stays_straight(build, node):
        node = replace(node, function="linear")
    match node:
        case FloatGru():
            _gru(build, node)
        case FloatLstm():
            _lstm(build, node)
        case FloatSimpleRnn():
            _simple_rnn(build, node)
        case _:
            assert_never(node)


def _simple_rnn(build: StageBuilder, node: FloatSimpleRnn) -> None:
    x, operand, h_bits = _shared_operand(build, node)
    weights = np.concatenate([node.weights, node.recurrent_weights], axis=2)
    finest = finest_output_bits(weights, operand)
    bits = sum_bits(build, node.function, ARGUMENT_BITS.get(node.function, h_bits), finest)
    linear = _linear(build, weights, node.bias, operand, [bits])
    activation = activation_of(node.function, bits, h_bits)
    _add(build, node, IntegerSimpleRnn, x, [Format.of_bits(h_bits, node.units)], linear, activation)


def _lstm(build: StageBuilder, node: FloatLstm) -> None:
    peak = build.statistics.peak
    x, operand, h_bits = _shared_operand(build, node)
    weights = np.concatenate([node.weights, node.recurrent_weights], axis=2)
    finest = finest_output_bits(weights, operand)
    c_peak = max(_unit_peaks(build, node, state=1).max(), 2.0**-10)
    c_bits, shifts = bits_for(c_peak, STATE_HEADROOM, INT16_MAX), np.zeros(node.units, int)
    is_scaled, has_shifts = build.precision >= Precision.SCALED, False
    if node.function in ARGUMENT_BITS:  # finer than the function takes costs a rounding step
        finest_c = ARGUMENT_BITS[node.function] + (FINER_CELL_BITS if is_scaled else 0)
        c_bits = min(c_bits, ARGUMENT_BITS[node.function] if build.is_updatable else finest_c)
        if is_scaled and node.gate_function in ARGUMENT_BITS:
            wanted = _cell_shifts(build, node, finest_c)
            has_shifts = bool(build.settled("cell shifts", wanted.any()))
            if has_shifts or not build.is_updatable:  # else an update's c could not grow
                c_bits, shifts = finest_c, wanted  # the squash is flat beyond what these bits hold

    gate_bits, g_bits = (
        sum_bits(build, function, argument_bits(function, peak(f"{node.name}:{part}")), finest)
        for function, part in ((node.gate_function, "gates"), (node.function, "candidate"))
    )
    gate = _gate(node.gate_function, gate_bits)
    # These limits keep the two shifts that follow from them within 0..30.
    g_result_bits = min(result_bits(node.function, g_bits), c_bits + 15)
    c_bits = min(c_bits, g_result_bits + gate.output_bits)
    squash_bits = result_bits(node.function, c_bits)
    squash_bits = min(max(squash_bits, h_bits - gate.output_bits), h_bits + 15)

    linear = _linear(build, weights, node.bias, operand, [gate_bits, gate_bits, g_bits, gate_bits])
    formats = [Format.of_bits(h_bits, node.units), Format.of_scales(2.0 ** (shifts - c_bits))]
    candidate = activation_of(node.function, g_bits, g_result_bits)
    squash = activation_of(node.function, c_bits, squash_bits)
    cell_shifts = tuple(shifts.tolist()) if has_shifts else ()
    _add(build, node, IntegerLstm, x, formats, linear, gate, candidate, squash, h_bits, cell_shifts)


def _cell_shifts(build: StageBuilder, node: FloatLstm, bits: int) -> np.ndarray:
    """How many fewer than these bits each unit's c can have."""
    peaks = _unit_peaks(build, node, state=1)
    unit_bits = np.array([bits_for(peak, CELL_HEADROOM, INT16_MAX) for peak in peaks])
    return (bits - unit_bits).clip(0, LONGEST_CELL_SHIFT)


def _gru(build: StageBuilder, node: FloatGru) -> None:
    x, x_operand = input_operand(build, node)
    h_bits = _state_bits(build, node)
    h_format = Format.of_bits(h_bits, node.units)
    if node.name in build.uses and node.function in ("linear", "relu"):
        h_format = Format.of_scales(_unit_scales(build, node))
        h_bits = h_format.nominal_bits
    # Such a function commutes with a scale, so the candidate's rows can give each unit one.
    row_gain = np.ones((3, node.units))
    row_gain[2] = 2.0**-h_bits / h_format.scale
    x_weights, h_weights = (w * row_gain[..., None] for w in (node.weights, node.recurrent_weights))

    parts = ["h"] if node.reset_after else ["h", "reset_h"]
    h_samples = np.vstack([build.statistics.samples[f"{node.name}:{part}"] for part in parts])
    h_operand = Operand.of(h_format, h_samples)
    finest = min(finest_output_bits(x_weights, x_operand), finest_output_bits(h_weights, h_operand))
    gate_bits, n_bits = _term_bits(build, node, row_gain)
    gate_bits = sum_bits(build, node.gate_function, gate_bits, finest)
    n_bits = sum_bits(build, node.function, n_bits, finest)
    bits = [gate_bits, gate_bits, n_bits]
    from_x = _linear(build, x_weights, node.bias * row_gain, x_operand, bits)
    from_h = _linear(build, h_weights, node.recurrent_bias * row_gain, h_operand, bits)
    gate = _gate(node.gate_function, gate_bits)
    candidate = activation_of(node.function, n_bits, h_bits)
    _add(build, node, IntegerGru, x, [h_format], from_x, from_h, gate, candidate, node.reset_after)
    if node.function in ARGUMENT_BITS and node.gate_function in ARGUMENT_BITS:
        build.set_origins(node.name, {SETTLED})


def _unit_scales(build: StageBuilder, node: FloatGru) -> np.ndarray:
    """Each holds its unit's h as a matrix's input, and the gap from h to its candidate as int16."""
    h = _unit_peaks(build, node, state=0)
    halved_gap = (h + build.statistics.peaks(f"{node.name}:candidate")) / 2
    ranges = element_ranges(np.maximum(h, halved_gap), build.uses[node.name].is_squashed)
    return ranges / OPERAND_LIMIT


def _term_bits(build: StageBuilder, node: FloatGru, row_gain: np.ndarray) -> list[int]:
    """For a gate's terms from x and from h, and for the candidate's."""
    from_x, from_h = (
        build.statistics.peaks(f"{node.name}:{term}").reshape(3, -1) * row_gain
        for term in ("from_x", "from_h")
    )

    def bits(function: floating.Function, gates: slice, may_swap: bool) -> int:
        x_peak, h_peak = from_x[gates].max(), from_h[gates].max()
        if function not in ARGUMENT_BITS:
            spare_bits = 0 if build.precision >= Precision.SCALED else 1
            return bits_for(h_peak + x_peak, TERM_HEADROOM, INT16_MAX) - spare_bits
        # One term may saturate once nothing from the other can bring it back to the slope.
        other = min(h_peak, HEADROOM * x_peak) if may_swap else h_peak
        return min(ARGUMENT_BITS[function], bits_for(other + FLAT_BEYOND, TERM_HEADROOM, INT16_MAX))

    return [bits(node.gate_function, slice(2), True), bits(node.function, slice(2, 3), False)]


def _gate(function: floating.Function, input_bits: int) -> Activation:
    bits = GATE_BITS if function in ARGUMENT_BITS else min(max(input_bits, 0), GATE_BITS)
    return activation_of(function, input_bits, bits)


def _unit_peaks(build: StageBuilder, node: floating.Cell, state: int) -> np.ndarray:
    """Over all bands, and with the initial values."""
    peaks, initial = build.statistics.peaks(node.values[state]), node.inputs[3 + state]
    if initial:
        peaks = np.concatenate([peaks, build.statistics.peaks(initial)])
    largest: np.ndarray = peaks.reshape(-1, node.units).max(axis=0)
    return largest


def _state_bits(build: StageBuilder, node: floating.Cell) -> int:
    """The finest format for h."""
    initial = build.statistics.peak(node.inputs[3]) if node.inputs[3] else 0.0
    if node.function in ARGUMENT_BITS and node.gate_function in ARGUMENT_BITS:
        return build.settled("state bits", TANH_BITS if initial <= 1 else bits_for(initial))
    return bits_for(max(build.statistics.peak(node.name), initial), STATE_HEADROOM)


def _shared_operand(build: StageBuilder, node: floating.Cell) -> tuple[Vector, Operand, int]:
    """x, the operand of x and h together, and h's bits, chosen so that one matrix suits both."""
    h_bits = _state_bits(build, node)
    h_step = max(float(np.abs(node.recurrent_weights).max()) * 2.0**-h_bits, 1e-300)
    x, x_operand = input_operand(build, node, h_step)
    x_step = float(x_operand.steps(node.weights).max())
    h_samples = build.statistics.samples[f"{node.name}:h"]
    h_rms = np.sqrt(np.mean(h_samples**2)) * 2.0**h_bits
    least_rms = LEAST_SPREAD if build.statistics.has_wide_range else LEAST_STATE_RMS
    h_bits -= math.floor(math.log2(max(min(1.2 * x_step / h_step, h_rms / least_rms), 1)))
    h_bits = build.adjustable(h_bits)
    return x, x_operand.then(Operand.of(Format.of_bits(h_bits, node.units), h_samples)), h_bits


def _linear(
    build: StageBuilder, weights: np.ndarray, bias: np.ndarray, operand: Operand, bits: list[int]
) -> Linear:
    has_gains = build.precision >= Precision.SCALED
    has_residual = build.precision is Precision.RESIDUAL
    return quantize_linear(weights, bias, operand, bits, has_gains, has_residual)


def _add(
    build: StageBuilder,
    node: floating.Cell,
    kind: type[IntegerCell],
    x: Vector,
    formats: list[Format],
    *fields: Any,
) -> None:
    """`formats` are those of each state in one band, and `fields` those of the kind of cell."""
    _, mask, start, *initial = node.inputs
    given = {span.value for vector in initial for span in vector}
    initial = [
        build.in_format(vector, wanted.resized(size_of(vector)), given) if vector else ()
        for vector, wanted in zip(initial, formats, strict=True)
    ]
    common = node.name, node.layer, node.size, (x, mask, start, *initial)
    build.nodes.append(kind(*common, *fields, bands=node.bands, inner_steps=node.inner_steps))
    for value, value_format in zip(node.values, formats, strict=True):
        build.set_format(value, value_format.resized(node.size))
