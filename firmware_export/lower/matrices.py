"""Calls that multiply by a matrix, and the operands that they need."""

from dataclasses import replace

import numpy as np

from edgernn.graph.cells.simple_rnn import IntegerSimpleRnn
from edgernn.graph.integer import Dense
from edgernn.graph.structure import Span, Vector, size_of, split
from firmware_export.kernels.kernel import TILE
from firmware_export.lower.efforts import loop_effort
from firmware_export.lower.memory import Memory
from firmware_export.numbers import is_one_row
from firmware_export.plan import (
    AddressOf,
    Effort,
    Index,
    Local,
    RoutineCall,
    Scope,
    Slice,
    Statement,
    Struct,
)


def lower_dense(memory: Memory, node: Dense, result: Span) -> list[Statement]:
    """One band, group by group."""
    linear = node.linear
    if is_one_row(linear):
        return [_one_row(memory, node, memory.store(result))]
    statements: list[Statement] = []
    groups = zip(split(node.inputs[0], linear.columns), split((result,), linear.rows), strict=True)
    for group, (x, (y,)) in enumerate(groups):
        call = dense_call(memory, node, memory.store(y), group)
        statements.append(with_operands(memory, call, x=x))
    return statements


def with_operands(memory: Memory, call: RoutineCall, **operands: Vector | int) -> Scope:
    """Each is filled from a vector, or else has that many columns for the call itself to fill."""
    variables, appends = [], list[Statement]()
    for name, source in operands.items():
        columns = source if isinstance(source, int) else size_of(source)
        variables.append(Local("OPERAND", name, columns))
        appends += [] if isinstance(source, int) else memory.appends(name, source)
    return Scope(tuple(variables), (*appends, call))


def dense_call(
    memory: Memory, node: Dense | IntegerSimpleRnn, y: Slice, group: int = 0
) -> RoutineCall:
    """y = activation(linear x), for an operand called x."""
    linear, activation = node.linear, node.activation
    struct = Struct.of(
        "edgernn_dense_layer",
        matrix=memory.symbols.matrix(node, linear),
        activation=memory.symbols.activation(node, activation),
        is_aligned=int(y.array.home == "work" and linear.rows % 2 == y.start.start % 2 == 0),
    )
    layer = memory.symbols.struct(memory.layer, "dense", struct)
    effort = loop_effort(linear.rows, [activation], operations=2)
    effort = replace(effort, products=linear.terms, groups=linear.gates, stack_elements=TILE)
    return RoutineCall("edgernn_dense", (layer, Index(group), AddressOf("x"), y), effort, "matrix")


def _one_row(memory: Memory, node: Dense, y: Slice) -> Scope:
    """It reads its input where that lies. A kernel would copy it, and pad the row to a block."""
    linear, calls = node.linear, list[Statement]()
    symbols, doubled = memory.symbols, 2 * linear.weights.ravel().astype(np.int16)
    weights = symbols.table(node.name, node.layer, doubled, "row")
    for start, x in memory.long_slices(node.inputs[0], calls):
        arguments = (AddressOf("sum"), Slice(weights, Index(start), x.size), x, Index(x.size))
        calls.append(RoutineCall("edgernn_dot", arguments, Effort(dotted=x.size), "row"))
    struct = Struct.of(
        "edgernn_row_layer",
        bias=symbols.number(node, "bias", int(linear.bias[0, 0])),
        mantissa=symbols.number(node, "mantissa", int(linear.mantissa[0])),
        shift=symbols.number(node, "shift", int(linear.shift[0])),
        activation=symbols.activation(node, node.activation),
    )
    layer = symbols.struct(node.layer, "dense", struct)
    effort = loop_effort(1, [node.activation], operations=12)
    calls.append(RoutineCall("edgernn_finish_row", (layer, "sum", y), effort, "row"))
    return Scope((Local("SUM", "sum"),), tuple(calls))
