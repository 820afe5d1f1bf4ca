"""Quantize the nodes that have matrices: Dense and the three recurrent cells.

`refined` buys accuracy with instructions: a gain for each row, and a finer LSTM cell state.
"""

import math

import numpy as np

from edgernn.graph import floating, integer
from edgernn.graph.integer import GATE_BITS, TANH_BITS, Activation
from edgernn.graph.structure import Vector, cell_state, join, size_of
from edgernn.quantizer.formats import HEADROOM, STATE_HEADROOM, Format, bits_for
from edgernn.quantizer.matrices import finest_output_bits, quantize_linear
from edgernn.quantizer.stage_builder import StageBuilder

# The bits that suit each bounded function's argument. All are flat beyond FLAT_BEYOND.
ARGUMENT_BITS = {"sigmoid": 9, "tanh": 10, "hard_sigmoid": 10, "hard_sigmoid_5": 10}
FLAT_BEYOND = 11
LEAST_RMS = 256  # steps; a value made coarser than this would add noise worth noticing
LARGEST_SPREAD = 64  # outputs whose sizes differ by more than this get a scale each


def activation_of(function: floating.Function, input_bits: int, output_bits: int) -> Activation:
    if function in ("hard_sigmoid", "hard_sigmoid_5"):
        slope = round(floating.HARD_SIGMOID_SLOPES[function] * 2**integer.HARD_SIGMOID_SLOPE_BITS)
        return Activation("hard_sigmoid", max(input_bits, -2), output_bits, slope)
    return Activation(function, input_bits, output_bits)  # type: ignore[arg-type]


def _argument_bits(function: floating.Function, peak: float, headroom: float) -> int:
    return ARGUMENT_BITS.get(function, bits_for(peak, headroom))


def _result_bits(function: floating.Function, argument_bits: int) -> int:
    return TANH_BITS if function in ARGUMENT_BITS else argument_bits


def quantize_dense(
    build: StageBuilder, node: floating.Dense, refined: bool, is_output: bool
) -> None:
    statistics = build.statistics
    rows, columns = node.weights.shape
    x = node.inputs[0]
    if size_of(x) == columns:
        x = _balanced(build, x, node.weights)
    operand = build.format_of(x)[:columns]
    if not np.array_equal(operand.tiled(size_of(x) // columns).scale, build.format_of(x).scale):
        x = build.with_bits(x, build.plain_bits(x))  # frames share the matrix, so also a format
        operand = build.format_of(x)[:columns]

    # The sums are (real - centre) / unit, which leaves them alone unless outputs differ widely.
    sums = statistics.samples[f"{node.name}:candidate"]
    centre, unit = np.zeros(rows), np.ones(rows)
    # What relu discards may saturate.
    peak = statistics.peak(node.name)
    if (
        is_output
        and node.function == "linear"
        and peak > LARGEST_SPREAD * 4 * sums.std(axis=0).min()
    ):
        centre = sums.mean(axis=0)
        unit = np.maximum(np.abs(sums - centre).max(axis=0), 1e-6 * np.abs(centre) + 1e-30)
        peak = HEADROOM  # the samples may have missed the extremes
    weights, bias = node.weights / unit[:, None], (node.bias - centre) / unit
    bits = min(_argument_bits(node.function, peak, HEADROOM), finest_output_bits(weights, operand))
    samples = statistics.samples[f"{node.name}:x"]
    linear = quantize_linear(weights[None], bias[None], operand, samples, [bits], refined)
    activation = activation_of(node.function, bits, _result_bits(node.function, bits))
    result = Format(unit * 2.0**-activation.output_bits, centre).tiled(node.size // rows)
    build.add(integer.Dense(node.name, node.layer, node.size, (x,), linear, activation), result)


def quantize_cell(build: StageBuilder, node: floating.Cell, refined: bool) -> None:
    match node:
        case floating.Gru():
            _gru(build, node, refined)
        case floating.Lstm():
            _lstm(build, node, refined)
        case _:
            _simple_rnn(build, node, refined)


def _simple_rnn(build: StageBuilder, node: floating.Cell, refined: bool) -> None:
    x, operand, h_bits = _shared_operand(build, node)
    weights = np.concatenate([node.weights, node.recurrent_weights], axis=2)
    bits = min(ARGUMENT_BITS.get(node.function, h_bits), finest_output_bits(weights, operand))
    linear = quantize_linear(weights, node.bias, operand, _x_and_h(build, node), [bits], refined)
    inputs = _cell_inputs(build, node, x, [h_bits])
    activation = activation_of(node.function, bits, h_bits)
    build.add(
        integer.SimpleRnn(node.name, node.layer, node.size, inputs, linear, activation), h_bits
    )


def _lstm(build: StageBuilder, node: floating.Lstm, refined: bool) -> None:
    peak = build.statistics.peak
    x, operand, h_bits = _shared_operand(build, node)
    weights = np.concatenate([node.weights, node.recurrent_weights], axis=2)
    finest = finest_output_bits(weights, operand)
    c_peak = max(peak(cell_state(node.name)), _initial_peak(build, node), 2.0**-10)
    c_bits = bits_for(c_peak, STATE_HEADROOM, 32767)
    if node.function in ARGUMENT_BITS:  # finer than the function takes costs a rounding step
        c_bits = min(c_bits, ARGUMENT_BITS[node.function] + 2 * refined)

    gate_bits = min(
        _argument_bits(node.gate_function, peak(f"{node.name}:gates"), HEADROOM), finest
    )
    g_bits = min(_argument_bits(node.function, peak(f"{node.name}:candidate"), HEADROOM), finest)
    gate = _gate(node.gate_function, gate_bits)
    # These limits keep the two shifts that follow from them within 0..30.
    g_result_bits = min(_result_bits(node.function, g_bits), c_bits + 15)
    c_bits = min(c_bits, g_result_bits + gate.output_bits)
    squash_bits = _result_bits(node.function, c_bits)
    squash_bits = min(max(squash_bits, h_bits - gate.output_bits), h_bits + 15)

    output_bits = [gate_bits, gate_bits, g_bits, gate_bits]
    linear = quantize_linear(
        weights, node.bias, operand, _x_and_h(build, node), output_bits, refined
    )
    inputs = _cell_inputs(build, node, x, [h_bits, c_bits])
    candidate = activation_of(node.function, g_bits, g_result_bits)
    squash = activation_of(node.function, c_bits, squash_bits)
    lstm = integer.Lstm(
        node.name, node.layer, node.size, inputs, linear, gate, candidate, squash, h_bits
    )
    build.add(lstm, h_bits)
    build.formats[cell_state(node.name)] = Format.of_bits(c_bits, node.size)


def _gru(build: StageBuilder, node: floating.Gru, refined: bool) -> None:
    """x and h get a matrix each, because h carries the memory and must keep all its bits."""
    peak, samples = build.statistics.peak, build.statistics.samples
    x = _balanced(build, node.inputs[0], node.weights)
    h_bits = _state_bits(build, node)
    x_format, h_format = build.format_of(x), Format.of_bits(h_bits, node.size)
    finest = min(
        finest_output_bits(node.weights, x_format),
        finest_output_bits(node.recurrent_weights, h_format),
    )

    def term_bits(function: floating.Function) -> int:
        # The term from x may saturate once nothing from h can bring it back to the slope.
        rest = FLAT_BEYOND if function in ARGUMENT_BITS else peak(f"{node.name}:from_x")
        fitting = bits_for(peak(f"{node.name}:from_h") + rest, 1.25, 32767)
        return min(ARGUMENT_BITS.get(function, fitting - 1), fitting, finest)

    gate_bits, n_bits = term_bits(node.gate_function), term_bits(node.function)
    bits = [gate_bits, gate_bits, n_bits]
    from_x = quantize_linear(
        node.weights, node.bias, x_format, samples[f"{node.name}:x"], bits, refined
    )
    h_samples = samples[f"{node.name}:h"]
    if not node.reset_after:
        h_samples = np.vstack([h_samples, samples[f"{node.name}:reset_h"]])
    from_h = quantize_linear(
        node.recurrent_weights, node.recurrent_bias, h_format, h_samples, bits, refined
    )
    inputs = _cell_inputs(build, node, x, [h_bits])
    gate, candidate = (
        _gate(node.gate_function, gate_bits),
        activation_of(node.function, n_bits, h_bits),
    )
    gru = integer.Gru(
        node.name, node.layer, node.size, inputs, from_x, from_h, gate, candidate, node.reset_after
    )
    build.add(gru, h_bits)


def _gate(function: floating.Function, input_bits: int) -> Activation:
    bits = GATE_BITS if function in ARGUMENT_BITS else min(max(input_bits, 0), GATE_BITS)
    return activation_of(function, input_bits, bits)


def _initial_peak(build: StageBuilder, node: floating.Cell, state: int = -1) -> float:
    initial = node.inputs[3:][state]
    return build.statistics.peak(initial) if initial else 0.0


def _state_bits(build: StageBuilder, node: floating.Cell) -> int:
    """The finest format for h."""
    initial = _initial_peak(build, node, 0)
    if node.function in ARGUMENT_BITS and node.gate_function in ARGUMENT_BITS:
        return TANH_BITS if initial <= 1 else bits_for(initial)
    return bits_for(max(build.statistics.peak(node.name), initial), STATE_HEADROOM)


def _shared_operand(build: StageBuilder, node: floating.Cell) -> tuple[Vector, Format, int]:
    """x, the format of x and h together, and h's bits, chosen so that one matrix suits both."""
    h_bits = _state_bits(build, node)
    h_step = float(np.abs(node.recurrent_weights).max()) * 2.0**-h_bits
    x = _balanced(build, node.inputs[0], node.weights, h_step)
    x_step = float(np.abs(node.weights * build.format_of(x).scale).max())
    h_rms = np.sqrt(np.mean(build.statistics.samples[node.name] ** 2)) * 2.0**h_bits
    h_bits -= _bits_to_drop(h_step, x_step, h_rms)
    return x, Format.join([build.format_of(x), Format.of_bits(h_bits, node.size)]), h_bits


def _balanced(build: StageBuilder, x: Vector, weights: np.ndarray, other_step: float = 0) -> Vector:
    """Make coarser any part of x whose weights would otherwise use a sliver of int8.

    A "step" here is the most that one integer step of an input adds to any row.
    """
    largest = np.abs(weights * build.format_of(x).scale).reshape(-1, size_of(x)).max(axis=0)
    steps = np.split(largest, np.cumsum([span.size for span in x])[:-1])
    parts = []
    for span, span_steps in zip(x, steps, strict=True):
        piece: Vector = (span,)
        current = build.format_of(piece)
        if current.is_plain:
            rms = np.sqrt(np.mean(build.samples(piece) ** 2)) * 2.0**current.nominal_bits
            drop = _bits_to_drop(span_steps.max(), max(largest.max(), other_step), rms)
            if drop >= 2:  # one bit is not worth a pass over the values
                piece = build.with_bits(piece, current.nominal_bits - drop)
        parts.append(piece)
    return join(parts)


def _bits_to_drop(step: float, largest_step: float, rms: float) -> int:
    room = min(1.2 * largest_step / max(step, 1e-300), rms / LEAST_RMS)
    return math.floor(math.log2(room)) if room >= 2 else 0


def _x_and_h(build: StageBuilder, node: floating.Cell) -> np.ndarray:
    return np.hstack([build.statistics.samples[f"{node.name}:{part}"] for part in "xh"])


def _cell_inputs(
    build: StageBuilder, node: floating.Cell, x: Vector, state_bits: list[int]
) -> tuple[Vector, ...]:
    _, mask, start, *initial = node.inputs
    return (
        x,
        mask,
        start,
        *(build.with_bits(v, b) for v, b in zip(initial, state_bits, strict=True)),
    )
