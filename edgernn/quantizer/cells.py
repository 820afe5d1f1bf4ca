"""Quantize each recurrent cell: choose the bits of its states and gates, and round its matrices."""

import math
from dataclasses import replace
from typing import assert_never

import numpy as np

from edgernn.graph import floating
from edgernn.graph.cells import FloatCell
from edgernn.graph.cells.gru import FloatGru, IntegerGru
from edgernn.graph.cells.lstm import LONGEST_CELL_SHIFT, FloatLstm, IntegerLstm
from edgernn.graph.cells.simple_rnn import FloatSimpleRnn, IntegerSimpleRnn
from edgernn.graph.integer import GATE_BITS, OPERAND_LIMIT, TANH_BITS, Activation
from edgernn.graph.structure import Vector, cell_state, join
from edgernn.quantizer.dense import (
    activation_of,
    argument_bits,
    linear_of,
    result_bits,
    stays_straight,
)
from edgernn.quantizer.formats import (
    ARGUMENT_BITS,
    FLAT_BEYOND,
    HEADROOM,
    STATE_HEADROOM,
    Format,
    Refinement,
    bits_for,
    own_reach,
)
from edgernn.quantizer.matrices import Operand, finest_output_bits
from edgernn.quantizer.operands import LEAST_SPREAD, input_operand, state_operand
from edgernn.quantizer.stage_builder import StageBuilder

LEAST_STATE_RMS = 256  # integer steps; a state's rounding builds up, so it stays this fine
# For a c with a format of its own. Its rounding builds up while the forget gate stays open, and
# it saturates only where its squash has long been flat.
CELL_HEADROOM = 1.25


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
    bits = min(ARGUMENT_BITS.get(node.function, h_bits), finest_output_bits(weights, operand))
    linear = linear_of(build, weights, node.bias, operand, [bits])
    inputs = _cell_inputs(build, node, x, [Format.of_bits(h_bits, node.size)])
    activation = activation_of(node.function, bits, h_bits)
    rnn = IntegerSimpleRnn(node.name, node.layer, node.size, inputs, linear, activation)
    build.add(rnn, h_bits)


def _lstm(build: StageBuilder, node: FloatLstm) -> None:
    peak = build.statistics.peak
    x, operand, h_bits = _shared_operand(build, node)
    weights = np.concatenate([node.weights, node.recurrent_weights], axis=2)
    finest = finest_output_bits(weights, operand)
    c_peak = max(peak(cell_state(node.name)), _initial_peak(build, node, 1), 2.0**-10)
    c_bits = bits_for(c_peak, STATE_HEADROOM, 32767)
    if node.function in ARGUMENT_BITS:  # finer than the function takes costs a rounding step
        c_bits = min(c_bits, ARGUMENT_BITS[node.function] + 2 * bool(build.refinement))
    shifts = np.zeros(node.size, int)
    if build.is_fine and {node.function, node.gate_function} <= ARGUMENT_BITS.keys():
        c_bits = ARGUMENT_BITS[node.function] + 2  # the squash is flat beyond what these hold
        shifts = _cell_shifts(build, node, c_bits)

    gate_bits = min(argument_bits(node.gate_function, peak(f"{node.name}:gates")), finest)
    g_bits = min(argument_bits(node.function, peak(f"{node.name}:candidate")), finest)
    gate = _gate(node.gate_function, gate_bits)
    # These limits keep the two shifts that follow from them within 0..30.
    g_result_bits = min(result_bits(node.function, g_bits), c_bits + 15)
    c_bits = min(c_bits, g_result_bits + gate.output_bits)
    squash_bits = result_bits(node.function, c_bits)
    squash_bits = min(max(squash_bits, h_bits - gate.output_bits), h_bits + 15)

    linear = linear_of(
        build, weights, node.bias, operand, [gate_bits, gate_bits, g_bits, gate_bits]
    )
    c_format = Format.of_scales(2.0 ** (shifts - c_bits))
    inputs = _cell_inputs(build, node, x, [Format.of_bits(h_bits, node.size), c_format])
    candidate = activation_of(node.function, g_bits, g_result_bits)
    squash = activation_of(node.function, c_bits, squash_bits)
    lstm = IntegerLstm(
        node.name, node.layer, node.size, inputs, linear, gate, candidate, squash, h_bits
    )
    build.add(replace(lstm, cell_shifts=tuple(shifts.tolist())) if shifts.any() else lstm, h_bits)
    build.formats[cell_state(node.name)] = c_format


def _cell_shifts(build: StageBuilder, node: FloatLstm, bits: int) -> np.ndarray:
    """How many fewer than these bits each unit's c can have."""
    peaks, initial = build.statistics.peaks(cell_state(node.name)), node.inputs[4]
    peaks = np.maximum(peaks, build.statistics.peaks(initial)) if initial else peaks
    own_bits = np.array([bits_for(peak, CELL_HEADROOM, 32767) for peak in peaks])
    return (bits - own_bits).clip(0, LONGEST_CELL_SHIFT)


def _gru(build: StageBuilder, node: FloatGru) -> None:
    x, x_operand = input_operand(build, node)
    h_bits = _state_bits(build, node)
    h_format = Format.of_bits(h_bits, node.size)
    if node.name in build.uses and node.function in ("linear", "relu"):
        h_format = Format.of_scales(_unit_scales(build, node))
        h_bits = h_format.nominal_bits
    # Such a function commutes with a scale, so the candidate's rows can bring each unit to its own.
    row_gain = np.ones((3, node.size))
    row_gain[2] = 2.0**-h_bits / h_format.scale
    x_weights, h_weights = (w * row_gain[..., None] for w in (node.weights, node.recurrent_weights))

    parts = ["h"] if node.reset_after else ["h", "reset_h"]
    h_samples = np.vstack([build.statistics.samples[f"{node.name}:{part}"] for part in parts])
    h_operand = Operand.of(h_format, h_samples)
    finest = min(finest_output_bits(x_weights, x_operand), finest_output_bits(h_weights, h_operand))
    gate_bits, n_bits = (min(bits, finest) for bits in _term_bits(build, node, row_gain))
    bits = [gate_bits, gate_bits, n_bits]
    from_x = linear_of(build, x_weights, node.bias * row_gain, x_operand, bits)
    has_residual = build.is_fine and build.refinement is Refinement.ECHO
    from_h = linear_of(
        build, h_weights, node.recurrent_bias * row_gain, h_operand, bits, has_residual
    )
    inputs = _cell_inputs(build, node, x, [h_format])
    gate = _gate(node.gate_function, gate_bits)
    candidate = activation_of(node.function, n_bits, h_bits)
    gru = IntegerGru(
        node.name, node.layer, node.size, inputs, from_x, from_h, gate, candidate, node.reset_after
    )
    build.add(gru, h_format)


def _unit_scales(build: StageBuilder, node: FloatGru) -> np.ndarray:
    """Each holds its unit's h as a matrix's input, and the gap from h to its candidate as int16."""
    peaks, initial = build.statistics.peaks, node.inputs[3]
    h = np.maximum(peaks(node.name), peaks(initial)) if initial else peaks(node.name)
    halved_gap = (h + peaks(f"{node.name}:candidate")) / 2
    reach = own_reach(np.maximum(h, halved_gap), build.uses[node.name].is_squashed)
    return reach / OPERAND_LIMIT


def _term_bits(build: StageBuilder, node: FloatGru, row_gain: np.ndarray) -> list[int]:
    """For a gate's terms from x and from h, and for the candidate's."""
    from_x, from_h = (
        build.statistics.peaks(f"{node.name}:{term}").reshape(3, -1) * row_gain
        for term in ("from_x", "from_h")
    )

    def bits(function: floating.Function, gates: slice, may_swap: bool) -> int:
        x_peak, h_peak = from_x[gates].max(), from_h[gates].max()
        if function not in ARGUMENT_BITS:
            return bits_for(h_peak + x_peak, 1.25, 32767) - (not build.is_fine)
        # One term may saturate once nothing from the other can bring it back to the slope.
        other = min(h_peak, HEADROOM * x_peak) if may_swap else h_peak
        return min(ARGUMENT_BITS[function], bits_for(other + FLAT_BEYOND, 1.25, 32767))

    gates, candidate = (slice(2), slice(2, 3)) if build.is_fine else (slice(3), slice(3))
    return [bits(node.gate_function, gates, build.is_fine), bits(node.function, candidate, False)]


def _gate(function: floating.Function, input_bits: int) -> Activation:
    bits = GATE_BITS if function in ARGUMENT_BITS else min(max(input_bits, 0), GATE_BITS)
    return activation_of(function, input_bits, bits)


def _initial_peak(build: StageBuilder, node: floating.Cell, state: int) -> float:
    initial = node.inputs[3 + state]
    return build.statistics.peak(initial) if initial else 0.0


def _state_bits(build: StageBuilder, node: floating.Cell) -> int:
    """The finest format for h."""
    initial = _initial_peak(build, node, 0)
    if node.function in ARGUMENT_BITS and node.gate_function in ARGUMENT_BITS:
        return TANH_BITS if initial <= 1 else bits_for(initial)
    return bits_for(max(build.statistics.peak(node.name), initial), STATE_HEADROOM)


def _shared_operand(build: StageBuilder, node: floating.Cell) -> tuple[Vector, Operand, int]:
    """x, the operand of x and h together, and h's bits, chosen so that one matrix suits both."""
    h_bits = _state_bits(build, node)
    h_step = max(float(np.abs(node.recurrent_weights).max()) * 2.0**-h_bits, 1e-300)
    x, x_operand = input_operand(build, node, h_step)
    x_step = float(np.abs(x_operand.widened(node.weights) * x_operand.format.scale).max())
    h_rms = np.sqrt(np.mean(build.statistics.samples[node.name] ** 2)) * 2.0**h_bits
    least_rms = LEAST_SPREAD if build.is_fine else LEAST_STATE_RMS
    h_bits -= math.floor(math.log2(max(min(1.2 * x_step / h_step, h_rms / least_rms), 1)))
    echo, h_operand = state_operand(build, node, h_bits)
    return join([x, echo]), x_operand.then(h_operand), h_bits


def _cell_inputs(
    build: StageBuilder, node: floating.Cell, x: Vector, formats: list[Format]
) -> tuple[Vector, ...]:
    _, mask, start, *initial = node.inputs
    initial = [build.in_format(*pair) for pair in zip(initial, formats, strict=True)]
    return (x, mask, start, *initial)
