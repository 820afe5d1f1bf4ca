"""Loops, branches and variables."""

from typing import Any

import numpy as np

from edgernn.importers import ops
from edgernn.importers.ops import Operand
from edgernn.importers.refusals import Unsupported
from edgernn.importers.tflite.contents import Subgraph
from edgernn.importers.tflite.operators.elementwise import COMPARISONS
from edgernn.importers.tflite.operators.table import OperatorCall, reads
from edgernn.importers.tflite.variables import variable_name


@reads("WHILE")
def loop(call: OperatorCall) -> tuple[Any, ...]:
    reader, condition = call.reader, call.option("condSubgraphIndex")
    has_limit = _has_constant_limit(reader.model.subgraphs[condition])

    def goes_on(turn: int, values: list[Any]) -> bool:
        if turn == 0:
            pairs = zip(values, call.inputs, strict=True)
            reader.open_shapes |= {
                x: given.shape for x, given in pairs if isinstance(x, ops.Tensor)
            }
        is_true = _is_true(*reader.read(condition, values))
        if has_limit:  # a longer sequence would come to it
            reader.graph.timeline.rely_on(*reader.graph.timeline.loop_bounds)
        return is_true

    def body(turn: int, values: list[Any]) -> list[Any]:
        return reader.read(call.option("bodySubgraphIndex"), values)

    return tuple(ops.loop(reader.graph, call.inputs, goes_on, body))


def _has_constant_limit(condition: Subgraph) -> bool:
    """As `maximum_iterations` gives a loop over an open length."""
    comparisons = (operator for operator in condition.operators if operator.kind in COMPARISONS)
    compared = (tensor for operator in comparisons for tensor in operator.inputs)
    return any(t and t.is_constant and (t.value < ops.ENDLESS).any() for t in compared)


@reads("IF")
def branch(call: OperatorCall) -> tuple[Any, ...]:
    option = "thenSubgraphIndex" if _is_true(call.x) else "elseSubgraphIndex"
    return tuple(call.reader.read(call.option(option), call.inputs[1:]))


def _is_true(flag: Operand) -> bool:
    if isinstance(flag, ops.Tensor):
        raise Unsupported(ops.CHOOSES, ops.IF_A_SETTING)
    return bool(np.asarray(flag).item())


@reads("CALL_ONCE")
def initialize_variables(call: OperatorCall) -> tuple[()]:
    """Its subgraph gives the variables their first values."""
    number = call.option("initSubgraphIndex")
    call.reader.read(number, [])
    call.reader.variables.end_initialization(number)
    return ()


@reads("VAR_HANDLE")
def variable(call: OperatorCall) -> str:
    return variable_name(call.operator)


@reads("READ_VARIABLE")
def read_variable(call: OperatorCall) -> Operand:
    return call.reader.variables.read(call.inputs[0])


@reads("ASSIGN_VARIABLE")
def assign_variable(call: OperatorCall) -> tuple[()]:
    call.reader.variables.assign(*call.inputs)
    return ()
