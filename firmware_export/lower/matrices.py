"""Calls that multiply by a matrix, and the operands that they need."""

from dataclasses import replace

from edgernn.graph.integer import Activation, Linear
from edgernn.graph.structure import Vector, size_of
from firmware_export.kernels.kernel import TILE
from firmware_export.lower.efforts import loop_effort
from firmware_export.lower.memory import Memory
from firmware_export.lower.symbols import activation_struct
from firmware_export.plan import AddressOf, Operands, RoutineCall, Slice, Statement, Struct


def with_operands(memory: Memory, call: RoutineCall, **operands: Vector | int) -> Operands:
    """Each is filled from a vector, or else has that many columns for the call itself to fill."""
    columns, appends = [], list[Statement]()
    for name, source in operands.items():
        columns.append((name, source if isinstance(source, int) else size_of(source)))
        appends += [] if isinstance(source, int) else memory.appends(name, source)
    return Operands(tuple(columns), (*appends, call))


def dense_call(memory: Memory, linear: Linear, activation: Activation, y: Slice) -> RoutineCall:
    """y = activation(linear x), for an operand called x."""
    struct = Struct.of(
        "edgernn_dense_layer",
        matrix=memory.symbols.matrix(memory.layer, linear),
        activation=activation_struct(activation),
    )
    arguments = (memory.symbols.struct(memory.layer, "dense", struct), AddressOf("x"), y)
    effort = loop_effort(linear.rows, [activation], operations=2)
    effort = replace(effort, products=linear.terms, stack_elements=TILE)
    return RoutineCall("edgernn_dense", arguments, effort, header="matrix")
