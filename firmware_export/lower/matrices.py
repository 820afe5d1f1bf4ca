"""Calls that multiply by a matrix, and the operands that they need."""

from dataclasses import replace

import numpy as np

from edgernn.graph.integer import Activation, Dense, Linear
from edgernn.graph.structure import Span, Vector, size_of, split
from firmware_export.kernels.kernel import TILE
from firmware_export.lower.efforts import loop_effort
from firmware_export.lower.memory import Memory
from firmware_export.lower.symbols import activation_struct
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
    if linear.gates == linear.rows == 1 and linear.gain is None and not linear.residual:
        return [_one_row(memory, node, memory.store(result))]
    statements: list[Statement] = []
    groups = zip(split(node.inputs[0], linear.columns), split((result,), linear.rows), strict=True)
    for group, (x, (y,)) in enumerate(groups):
        call = dense_call(memory, linear, node.activation, memory.store(y), group)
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
    memory: Memory, linear: Linear, activation: Activation, y: Slice, group: int = 0
) -> RoutineCall:
    """y = activation(linear x), for an operand called x."""
    struct = Struct.of(
        "edgernn_dense_layer",
        matrix=memory.symbols.matrix(memory.layer, linear),
        activation=activation_struct(activation),
        is_aligned=int(y.array.home == "work" and linear.rows % 2 == y.start.start % 2 == 0),
    )
    layer = memory.symbols.struct(memory.layer, "dense", struct)
    effort = loop_effort(linear.rows, [activation], operations=2)
    effort = replace(effort, products=linear.terms, groups=linear.gates, stack_elements=TILE)
    return RoutineCall("edgernn_dense", (layer, Index(group), AddressOf("x"), y), effort, "matrix")


def _one_row(memory: Memory, node: Dense, y: Slice) -> Scope:
    """It reads its input where that lies. A kernel would copy it, and pad the row to a block."""
    linear, calls = node.linear, list[Statement]()
    weights = memory.symbols.table(node.layer, 2 * linear.weights.ravel().astype(np.int16), "row")
    for start, x in memory.long_slices(node.inputs[0], calls):
        arguments = (AddressOf("sum"), Slice(weights, Index(start), x.size), x, Index(x.size))
        calls.append(RoutineCall("edgernn_dot", arguments, Effort(dotted=x.size), "row"))
    struct = Struct.of(
        "edgernn_row_layer",
        bias=int(linear.bias[0, 0]),
        mantissa=int(linear.mantissa[0]),
        shift=int(linear.shift[0]),
        activation=activation_struct(node.activation),
    )
    layer = memory.symbols.struct(node.layer, "dense", struct)
    effort = loop_effort(1, [node.activation], operations=12)
    calls.append(RoutineCall("edgernn_finish_row", (layer, "sum", y), effort, "row"))
    return Scope((Local("SUM", "sum"),), tuple(calls))
