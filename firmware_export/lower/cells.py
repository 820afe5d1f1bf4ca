"""The call for each recurrent cell. runtime/ has a header with each routine."""

from dataclasses import replace
from typing import assert_never

from edgernn.graph.cells import IntegerCell
from edgernn.graph.cells.gru import IntegerGru
from edgernn.graph.cells.lstm import IntegerLstm
from edgernn.graph.cells.simple_rnn import IntegerSimpleRnn
from edgernn.graph.structure import Span, Vector
from firmware_export.kernels.kernel import TILE
from firmware_export.lower.efforts import loop_effort
from firmware_export.lower.matrices import dense_call, with_operands
from firmware_export.lower.memory import Memory
from firmware_export.lower.symbols import activation_struct
from firmware_export.plan import AddressOf, If, Operands, RoutineCall, Slice, Statement, Struct


def lower_cell(memory: Memory, node: IntegerCell) -> list[Statement]:
    _, mask, start, *initial = node.inputs
    states = [memory.store(Span(name, 0, node.size)) for name in node.states]
    statements: list[Statement] = []
    if start:
        loads = (c for pair in zip(states, initial, strict=True) for c in memory.copies(*pair))
        statements.append(If(memory.read(start[0]), tuple(loads)))
    step = _step(memory, node, states)
    return [*statements, If(memory.read(mask[0]), (step,)) if mask else step]


def _step(memory: Memory, node: IntegerCell, states: list[Slice]) -> Operands:
    match node:
        case IntegerSimpleRnn():
            call = dense_call(memory, node.linear, node.activation, states[0])
            return with_operands(memory, call, x=node.inputs[0] + node.output)
        case IntegerLstm():
            return _lstm(memory, node, states)
        case IntegerGru():
            return _gru(memory, node, states)
        case _:
            assert_never(node)


def _lstm(memory: Memory, node: IntegerLstm, states: list[Slice]) -> Operands:
    factors = node.cell_factors if node.cell_shifts else None
    struct = Struct.of(
        "edgernn_lstm_layer",
        matrix=memory.symbols.matrix(node.layer, node.linear),
        gate=activation_struct(node.gate),
        candidate=activation_struct(node.candidate),
        squash=activation_struct(node.squash),
        gate_bits=node.gate.output_bits,
        write_shift=node.write_shift,
        output_shift=node.output_shift,
        cell_factors=memory.symbols.factors(node.layer, factors, "cell_table"),
    )
    activations = [node.gate, node.gate, node.gate, node.candidate, node.squash]
    operations, roundings = (18, 4) if node.cell_shifts else (12, 3)
    effort = loop_effort(node.size, activations, operations, roundings)
    effort = replace(effort, products=node.linear.terms, stack_elements=4 * TILE)
    layer = memory.symbols.struct(node.layer, "cell", struct)
    call = RoutineCall(
        "edgernn_lstm", (layer, AddressOf("x_and_h"), *states), effort, header="lstm"
    )
    return with_operands(memory, call, x_and_h=node.inputs[0] + node.output)


def _gru(memory: Memory, node: IntegerGru, states: list[Slice]) -> Operands:
    struct = Struct.of(
        "edgernn_gru_layer",
        from_x=memory.symbols.matrix(node.layer, node.input_linear, "x_weights"),
        from_h=memory.symbols.matrix(node.layer, node.recurrent_linear, "h_weights"),
        gate=activation_struct(node.gate),
        candidate=activation_struct(node.candidate),
        gate_bits=node.gate.output_bits,
        bounded=int(_is_bounded(node)),
    )
    effort = loop_effort(
        node.size, [node.gate, node.gate, node.candidate], operations=15, roundings=2
    )
    effort = replace(effort, products=node.input_linear.terms + node.recurrent_linear.terms)
    operands: dict[str, Vector | int] = {"x": node.inputs[0], "h": node.output}
    if node.reset_after:
        routine, effort = "edgernn_gru_reset_after", replace(effort, stack_elements=6 * TILE)
    else:
        routine, operands["reset_h"] = "edgernn_gru_reset_before", node.size
        effort = replace(effort, appended=node.size, product_sites=3, stack_elements=4 * TILE)
    layer = memory.symbols.struct(node.layer, "cell", struct)
    call = RoutineCall(routine, (layer, *map(AddressOf, operands), *states), effort, header="gru")
    return with_operands(memory, call, **operands)


def _is_bounded(node: IntegerGru) -> bool:
    """Whether h and the candidate stay within 16383 of zero, so that their mix cannot overflow."""
    has_initial_state = bool(node.inputs[2])
    tanh = node.candidate.function == "tanh" and node.candidate.output_shift >= 0
    return tanh and node.gate.function in ("sigmoid", "hard_sigmoid") and not has_initial_state
