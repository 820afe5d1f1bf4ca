"""The calls for each kind of integer node."""

from typing import assert_never

import numpy as np

from edgernn.graph import integer
from edgernn.graph.model import IntegerNode
from edgernn.graph.structure import Delay, Select, Span, split
from firmware_export.lower.cells import lower_cell
from firmware_export.lower.depthwise import lower_depthwise
from firmware_export.lower.efforts import loop_effort
from firmware_export.lower.matrices import lower_dense
from firmware_export.lower.memory import Memory
from firmware_export.plan import Effort, If, Index, RoutineCall, Slice, Statement


def lower_node(memory: Memory, node: IntegerNode, start: int = 0) -> list[Statement]:
    """A node that has been cut into pieces makes the elements of its value from `start` on."""
    memory.node = node.name
    result, calls = Span(node.name, start, node.size), list[Statement]()
    match node:
        case integer.Constant() | Delay():  # these are only ever read
            pass
        case integer.Cell():
            calls += lower_cell(memory, node)
        case integer.Dense():
            calls += lower_dense(memory, node, result)
        case integer.Depthwise():
            calls += lower_depthwise(memory, node)
        case integer.Activate():
            x = memory.gathered(node.inputs[0], calls)
            calls.append(_activation(memory, node, x, memory.store(result)))
        case integer.Elementwise():
            a, b = map(memory.gathered, node.inputs, (calls, calls), ("first", "second"))
            calls.append(_elementwise(memory, node, a, b, memory.store(result)))
        case integer.Lookup():
            calls += _lookups(memory, node)
        case Select():
            (flag,), chosen, other = node.inputs
            branches = (tuple(memory.copies(memory.write(result), v)) for v in (chosen, other))
            calls.append(If(memory.read(flag), *branches))
        case _:
            assert_never(node)
    return calls


def _activation(memory: Memory, node: integer.Activate, x: Slice, y: Slice) -> RoutineCall:
    struct = memory.symbols.activation(node, node.activation)
    arguments = (memory.symbols.struct(node.layer, "activation", struct), x, y, node.size)
    effort = loop_effort(node.size, [node.activation], operations=2)
    return RoutineCall("edgernn_activate_all", arguments, effort, sweeps=True)


def _elementwise(
    memory: Memory, node: integer.Elementwise, a: Slice, b: Slice, y: Slice
) -> RoutineCall:
    operation, one_b = f"EDGERNN_{node.operation.upper()}", int(b.size == 1)
    saturates = node.operation not in ("maximum", "minimum")
    effort = loop_effort(node.size, [], operations=4 + saturates, roundings=int(node.shift > 0))
    shift = memory.symbols.number(node, "shift", node.shift)
    arguments = (operation, shift, a, b, one_b, y, node.size)
    return RoutineCall("edgernn_elementwise", arguments, effort, sweeps=True)


def _lookups(memory: Memory, node: integer.Lookup) -> list[Statement]:
    rows, width = node.table.shape
    table = Slice(
        memory.symbols.table(node.name, node.layer, node.table), Index(0), node.table.size
    )
    if width == 1 and node.size > 1 and node.table.dtype == np.int16:
        calls: list[Statement] = []
        indices = memory.gathered(node.inputs[0], calls)
        arguments = (memory.store(node.output[0]), table, rows, indices, node.size)
        effort = loop_effort(node.size, [], operations=9)
        return [*calls, RoutineCall("edgernn_look_up_each", arguments, effort, sweeps=True)]
    routine = "edgernn_look_up_int8" if node.table.dtype == np.int8 else "edgernn_look_up"
    return [
        RoutineCall(
            routine,
            (memory.write(row), table, rows, width, memory.read(index)),
            Effort(copied=width),
        )
        for (row,), (index,) in zip(
            split(node.output, width), split(node.inputs[0], 1), strict=True
        )
    ]
