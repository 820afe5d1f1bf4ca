"""The call for each recurrent cell. runtime/ has a header with each routine."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import assert_never

from edgernn.graph.cells import IntegerCell
from edgernn.graph.cells.gru import IntegerGru
from edgernn.graph.cells.lstm import IntegerLstm
from edgernn.graph.cells.simple_rnn import IntegerSimpleRnn
from edgernn.graph.integer import OPERAND_LIMIT
from edgernn.graph.structure import Span, Vector, size_of, split
from firmware_export.kernels.kernel import TILE
from firmware_export.lower.efforts import loop_effort
from firmware_export.lower.matrices import dense_call, with_operands
from firmware_export.lower.memory import Memory
from firmware_export.plan import VECTOR, AddressOf, If, RoutineCall, Scope, Statement, Struct


def lower_cell(memory: Memory, node: IntegerCell) -> list[Statement]:
    _, mask, start, *initial = node.inputs
    if node.inner_steps > 1:
        return _inner_steps(memory, node)
    statements: list[Statement] = []
    if start or node.inner_steps:
        loads = _copies(memory, [Span(name, 0, node.size) for name in node.values], initial)
        statements += [If(memory.read(start[0]), tuple(loads))] if start else loads
    steps = _in_each_band(memory, node)
    return [*statements, If(memory.read(mask[0]), tuple(steps))] if mask else statements + steps


def _in_each_band(memory: Memory, node: IntegerCell) -> list[Statement]:
    """A routine stores whole vectors. Where that would reach the next band, it works on a copy."""
    if node.bands == 1 or node.units % VECTOR == 0:
        return [_step(memory, node, x, states) for x, states in _repeats(node)]
    copies, statements = _working_states(memory, node), []
    for x, states in _repeats(node):
        statements += _copies(memory, copies, [(state,) for state in states])
        statements.append(_step(memory, node, x, copies))
        statements += _copies(memory, states, [(copy,) for copy in copies])
    return statements


def _inner_steps(memory: Memory, node: IntegerCell) -> list[Statement]:
    states, statements = _working_states(memory, node), []
    initial = zip(*(split(vector, node.units) for vector in node.inputs[3:]), strict=True)
    for index, (x, results) in enumerate(_repeats(node)):
        if index % node.inner_steps == 0:
            statements += _copies(memory, states, next(initial))
        statements.append(_step(memory, node, x, states))
        statements += _copies(memory, results, [(state,) for state in states])
    return statements


def _repeats(node: IntegerCell) -> Iterator[tuple[Vector, list[Span]]]:
    """For each band and inner step: its x, and its part of each value."""
    for index, x in enumerate(split(node.inputs[0], size_of(node.inputs[0]) // node.repeats)):
        yield x, [Span(name, index * node.units, node.units) for name in node.values]


def _working_states(memory: Memory, node: IntegerCell) -> list[Span]:
    states = [Span(f"{name}.band", 0, node.units) for name in node.values]
    for state in states:
        memory.place(state.value, memory.work_array())
    return states


def _copies(memory: Memory, targets: list[Span], sources: Sequence[Vector]) -> list[Statement]:
    pairs = zip(targets, sources, strict=True)
    return [call for to, source in pairs for call in memory.copies(memory.write(to), source)]


def _step(memory: Memory, node: IntegerCell, x: Vector, states: list[Span]) -> Scope:
    """It changes the states in place."""
    match node:
        case IntegerSimpleRnn():
            call = dense_call(memory, node, memory.store(states[0]))
            return with_operands(memory, call, x=(*x, states[0]))
        case IntegerLstm():
            return _lstm(memory, node, x, *states)
        case IntegerGru():
            return _gru(memory, node, x, *states)
        case _:
            assert_never(node)


def _lstm(memory: Memory, node: IntegerLstm, x: Vector, h: Span, c: Span) -> Scope:
    symbols, factors = memory.symbols, node.cell_factors if node.cell_shifts else None
    struct = Struct.of(
        "edgernn_lstm_layer",
        matrix=symbols.matrix(node, node.linear),
        gate=symbols.activation(node, node.gate, "gate"),
        candidate=symbols.activation(node, node.candidate, "candidate"),
        squash=symbols.activation(node, node.squash, "squash"),
        gate_bits=node.gate.output_bits,
        write_shift=symbols.number(node, "write_shift", node.write_shift),
        output_shift=symbols.number(node, "output_shift", node.output_shift),
        cell_factors=symbols.factors(node, factors, "cell_table"),
    )
    activations = [node.gate, node.gate, node.gate, node.candidate, node.squash]
    operations, roundings = (18, 4) if node.cell_shifts else (12, 3)
    effort = loop_effort(node.units, activations, operations, roundings)
    effort = replace(effort, products=node.linear.terms, stack_elements=4 * TILE)
    layer = memory.symbols.struct(node.layer, "cell", struct)
    arguments = (layer, AddressOf("x_and_h"), memory.store(h), memory.store(c))
    call = RoutineCall("edgernn_lstm", arguments, effort, header="lstm")
    return with_operands(memory, call, x_and_h=(*x, h))


def _gru(memory: Memory, node: IntegerGru, x: Vector, h: Span) -> Scope:
    struct = Struct.of(
        "edgernn_gru_layer",
        from_x=memory.symbols.matrix(node, node.input_linear, "x_weights"),
        from_h=memory.symbols.matrix(node, node.recurrent_linear, "h_weights"),
        gate=memory.symbols.activation(node, node.gate, "gate"),
        candidate=memory.symbols.activation(node, node.candidate, "candidate"),
        gate_bits=node.gate.output_bits,
        bounded=int(_is_bounded(memory, node)),
    )
    effort = loop_effort(
        node.units, [node.gate, node.gate, node.candidate], operations=15, roundings=2
    )
    effort = replace(effort, products=node.input_linear.terms + node.recurrent_linear.terms)
    operands: dict[str, Vector | int] = {"x": x, "h": (h,)}
    if node.reset_after:
        routine, effort = "edgernn_gru_reset_after", replace(effort, stack_elements=6 * TILE)
    else:
        routine, operands["reset_h"] = "edgernn_gru_reset_before", node.units
        effort = replace(effort, appended=node.units, product_sites=3, stack_elements=4 * TILE)
    layer = memory.symbols.struct(node.layer, "cell", struct)
    call = RoutineCall(routine, (layer, *map(AddressOf, operands), memory.store(h)), effort, "gru")
    return with_operands(memory, call, **operands)


def _is_bounded(memory: Memory, node: IntegerGru) -> bool:
    """Whether h and the candidate stay within 16383 of zero, so that their mix cannot overflow."""
    known = {} if memory.is_updatable else memory.constants
    initial = [known.get(span.value) for span in node.inputs[3]]
    starts_small = all(h is not None and abs(h.astype(int)).max() <= OPERAND_LIMIT for h in initial)
    tanh = node.candidate.function == "tanh" and node.candidate.output_shift >= 0
    return tanh and node.gate.function in ("sigmoid", "hard_sigmoid") and starts_small
