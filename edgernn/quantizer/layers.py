"""Quantize the nodes that have matrices: Dense and the three recurrent cells."""

import math
from dataclasses import replace

import numpy as np

from edgernn.graph import floating, integer
from edgernn.graph.integer import GATE_BITS, TANH_BITS, Activation, Linear
from edgernn.graph.structure import Vector, cell_state, join
from edgernn.quantizer.formats import HEADROOM, STATE_HEADROOM, Format, Refinement, bits_for
from edgernn.quantizer.matrices import Operand, finest_output_bits, quantize_linear
from edgernn.quantizer.operands import input_operand, state_operand
from edgernn.quantizer.stage_builder import StageBuilder

# The bits that suit each bounded function's argument. All are flat beyond FLAT_BEYOND.
ARGUMENT_BITS = {"sigmoid": 9, "tanh": 10, "hard_sigmoid": 10, "hard_sigmoid_5": 10}
FLAT_BEYOND = 11
STRAIGHT_WITHIN = {"tanh": 0.2, "sigmoid": 0.4}  # here each is 1.3% from its tangent at 0
LEAST_STATE_RMS = 256  # integer steps; a state's rounding builds up, so it stays this fine
LARGEST_SPREAD = 256  # an output that moves this much less than the largest gets its own scale


def activation_of(function: floating.Function, input_bits: int, output_bits: int) -> Activation:
    if function == "hard_sigmoid" or function == "hard_sigmoid_5":
        slope = round(floating.HARD_SIGMOID_SLOPES[function] * 2**integer.HARD_SIGMOID_SLOPE_BITS)
        return Activation("hard_sigmoid", max(input_bits, -2), output_bits, slope)
    return Activation(function, input_bits, output_bits)


def quantize_dense(build: StageBuilder, node: floating.Dense, is_output: bool) -> None:
    rows, statistics = len(node.bias), build.statistics
    if _stays_straight(build, node):
        slope, level = (1 / 4, 1 / 2) if node.function == "sigmoid" else (1, 0)
        weights, bias = slope * node.weights, slope * node.bias + level
        node = replace(node, weights=weights, bias=bias, function="linear")
    x, operand = input_operand(build, node)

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
    bits = min(_argument_bits(node.function, peak), finest_output_bits(weights, operand))
    linear = _linear(build, weights[None], bias[None], operand, [bits])
    activation = activation_of(node.function, bits, _result_bits(node.function, bits))
    result = Format(unit * 2.0**-activation.output_bits, centre).tiled(node.size // rows)
    build.add(integer.Dense(node.name, node.layer, node.size, (x,), linear, activation), result)


def quantize_cell(build: StageBuilder, node: floating.Cell) -> None:
    if _stays_straight(build, node):
        node = replace(node, function="linear")
    match node:
        case floating.Gru():
            _gru(build, node)
        case floating.Lstm():
            _lstm(build, node)
        case _:
            _simple_rnn(build, node)


def _simple_rnn(build: StageBuilder, node: floating.Cell) -> None:
    x, operand, h_bits = _shared_operand(build, node)
    weights = np.concatenate([node.weights, node.recurrent_weights], axis=2)
    bits = min(ARGUMENT_BITS.get(node.function, h_bits), finest_output_bits(weights, operand))
    linear = _linear(build, weights, node.bias, operand, [bits])
    inputs = _cell_inputs(build, node, x, [h_bits])
    activation = activation_of(node.function, bits, h_bits)
    rnn = integer.SimpleRnn(node.name, node.layer, node.size, inputs, linear, activation)
    build.add(rnn, h_bits)


def _lstm(build: StageBuilder, node: floating.Lstm) -> None:
    peak = build.statistics.peak
    x, operand, h_bits = _shared_operand(build, node)
    weights = np.concatenate([node.weights, node.recurrent_weights], axis=2)
    finest = finest_output_bits(weights, operand)
    c_peak = max(peak(cell_state(node.name)), _initial_peak(build, node, 1), 2.0**-10)
    c_bits = bits_for(c_peak, STATE_HEADROOM, 32767)
    if node.function in ARGUMENT_BITS:  # finer than the function takes costs a rounding step
        c_bits = min(c_bits, ARGUMENT_BITS[node.function] + 2 * bool(build.refinement))

    gate_bits = min(_argument_bits(node.gate_function, peak(f"{node.name}:gates")), finest)
    g_bits = min(_argument_bits(node.function, peak(f"{node.name}:candidate")), finest)
    gate = _gate(node.gate_function, gate_bits)
    # These limits keep the two shifts that follow from them within 0..30.
    g_result_bits = min(_result_bits(node.function, g_bits), c_bits + 15)
    c_bits = min(c_bits, g_result_bits + gate.output_bits)
    squash_bits = _result_bits(node.function, c_bits)
    squash_bits = min(max(squash_bits, h_bits - gate.output_bits), h_bits + 15)

    linear = _linear(build, weights, node.bias, operand, [gate_bits, gate_bits, g_bits, gate_bits])
    inputs = _cell_inputs(build, node, x, [h_bits, c_bits])
    candidate = activation_of(node.function, g_bits, g_result_bits)
    squash = activation_of(node.function, c_bits, squash_bits)
    lstm = integer.Lstm(
        node.name, node.layer, node.size, inputs, linear, gate, candidate, squash, h_bits
    )
    build.add(lstm, h_bits)
    build.formats[cell_state(node.name)] = Format.of_bits(c_bits, node.size)


def _gru(build: StageBuilder, node: floating.Gru) -> None:
    """x and h get a matrix each, because h carries the memory and must keep all its bits."""
    peak, samples = build.statistics.peak, build.statistics.samples
    x, x_operand = input_operand(build, node)
    h_bits = _state_bits(build, node)
    parts = ["h"] if node.reset_after else ["h", "reset_h"]
    h_samples = np.vstack([samples[f"{node.name}:{part}"] for part in parts])
    h_operand = Operand.of(Format.of_bits(h_bits, node.size), h_samples)
    finest = min(
        finest_output_bits(node.weights, x_operand),
        finest_output_bits(node.recurrent_weights, h_operand),
    )

    def term_bits(function: floating.Function) -> int:
        # The term from x may saturate once nothing from h can bring it back to the slope.
        rest = FLAT_BEYOND if function in ARGUMENT_BITS else peak(f"{node.name}:from_x")
        fitting = bits_for(peak(f"{node.name}:from_h") + rest, 1.25, 32767)
        return min(ARGUMENT_BITS.get(function, fitting - 1), fitting, finest)

    gate_bits, n_bits = term_bits(node.gate_function), term_bits(node.function)
    bits = [gate_bits, gate_bits, n_bits]
    from_x = _linear(build, node.weights, node.bias, x_operand, bits)
    from_h = _linear(build, node.recurrent_weights, node.recurrent_bias, h_operand, bits)
    inputs = _cell_inputs(build, node, x, [h_bits])
    gate = _gate(node.gate_function, gate_bits)
    candidate = activation_of(node.function, n_bits, h_bits)
    gru = integer.Gru(
        node.name, node.layer, node.size, inputs, from_x, from_h, gate, candidate, node.reset_after
    )
    build.add(gru, h_bits)


def _stays_straight(build: StageBuilder, node: floating.Dense | floating.Cell) -> bool:
    """Whether the function's argument is so faint that a line is closer than the table's steps."""
    arguments = [f"{node.name}:candidate"]
    arguments += [cell_state(node.name)] * isinstance(node, floating.Lstm)
    limit = STRAIGHT_WITHIN.get(node.function, 0) if build.refinement else 0
    is_gated_sigmoid = node.function == "sigmoid" and isinstance(node, floating.Cell)
    return max(map(build.statistics.peak, arguments)) < limit and not is_gated_sigmoid


def _linear(
    build: StageBuilder, weights: np.ndarray, bias: np.ndarray, operand: Operand, bits: list[int]
) -> Linear:
    return quantize_linear(weights, bias, operand, bits, build.refinement >= Refinement.GAINS)


def _argument_bits(function: floating.Function, peak: float) -> int:
    return ARGUMENT_BITS.get(function, bits_for(peak, HEADROOM))


def _result_bits(function: floating.Function, argument_bits: int) -> int:
    return TANH_BITS if function in ARGUMENT_BITS else argument_bits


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
    h_bits -= math.floor(math.log2(max(min(1.2 * x_step / h_step, h_rms / LEAST_STATE_RMS), 1)))
    echo, h_operand = state_operand(build, node, h_bits)
    return join([x, echo]), x_operand.then(h_operand), h_bits


def _cell_inputs(
    build: StageBuilder, node: floating.Cell, x: Vector, state_bits: list[int]
) -> tuple[Vector, ...]:
    _, mask, start, *initial = node.inputs
    initial = [build.with_bits(v, bits) for v, bits in zip(initial, state_bits, strict=True)]
    return (x, mask, start, *initial)
