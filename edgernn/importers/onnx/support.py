"""What a glance at the graph shows: which nodes rule it out, and where its inputs go."""

import shlex
from collections import defaultdict
from collections.abc import Collection, Iterator

import onnx

from edgernn.errors import InputError
from edgernn.importers.onnx.cells import GATE_ORDERS, INITIAL_C, INITIAL_H, LENGTHS
from edgernn.importers.onnx.files import STANDARD_DOMAINS, attributes_of, subgraphs_of
from edgernn.importers.onnx.operators import OPERATORS
from edgernn.importers.refusals import refuse

CELL_KINDS = tuple(GATE_ORDERS)


def check_supported(graph: onnx.GraphProto, inputs: Collection[str]) -> None:
    """Names every problem at once. `inputs` are those whose values are not known yet.

    A node that sees none of them, or only their shapes, may be of any standard kind.
    """
    problems = []
    for node, sees_data in _with_dependence(graph, inputs):
        if node.domain not in STANDARD_DOMAINS:
            found = [f"is of a kind that edgernn does not know, from {node.domain}"]
        else:
            found = _problems_on_data(node) if any(sees_data) else []
        problems += [f"layer {node.name!r} ({node.op_type}) {problem}" for problem in found]
    refuse(problems)


def _problems_on_data(node: onnx.NodeProto) -> list[str]:
    if node.op_type == "If":
        return ["chooses its branch by an input. If that is a setting, fix it with --set"]
    operator = OPERATORS.get(node.op_type)
    if operator is None:
        return ["is of a kind that edgernn does not know"]
    if not operator.on_data:
        return ["gets the model's data, but edgernn follows it only on shapes and constants"]
    problems = []
    for name, stored in attributes_of(node).items():
        value = stored.decode(errors="replace") if isinstance(stored, bytes) else stored
        if name in operator.only and value not in operator.only[name]:
            followed = " or ".join(map(str, operator.only[name]))
            problems.append(f"has {name}={value}, and edgernn follows only {followed}")
    return problems


def check_no_lengths(graph: onnx.GraphProto, integer_inputs: Collection[str]) -> None:
    """PyTorch's pack_padded_sequence makes an input of lengths, which an export cannot take."""
    for name in integer_inputs:
        cells = [
            node
            for node, sees_it in _with_dependence(graph, [name])
            if node.op_type in CELL_KINDS and any(sees_it[LENGTHS : LENGTHS + 1])
        ]
        if cells:
            raise InputError(
                f"The input {name!r} gives layer {cells[0].name!r} the length of each sequence, "
                "but an export runs every step that it is given. Fix the input with "
                f"--set {shlex.quote(name)}=STEPS, where STEPS is the length of the calibration "
                "sequences, and leave the padding out of your data. For sequences of other "
                "lengths, export the model without pack_padded_sequence."
            )


def starting_only_cells(graph: onnx.GraphProto, inputs: Collection[str]) -> set[str]:
    """The inputs whose only use, perhaps after some moves, is as the initial state of cells."""
    copied: dict[str, set[str]] = defaultdict(set, {name: {name} for name in inputs})  # by tensor
    starting, otherwise_used = set[str](), set[str]()
    for node in _flattened(graph):
        operator = OPERATORS.get(node.op_type)
        for place, name in enumerate(node.input):
            if operator and operator.moves:
                for output in filter(None, node.output):
                    copied[output] |= copied[name]
            elif node.op_type in CELL_KINDS and place in (INITIAL_H, INITIAL_C):
                starting |= copied[name]
            elif not (operator and operator.measures):
                otherwise_used |= copied[name]
    return starting - otherwise_used


def _with_dependence(
    graph: onnx.GraphProto, inputs: Collection[str]
) -> Iterator[tuple[onnx.NodeProto, list[bool]]]:
    """Each node, and for each of its inputs whether the values of these inputs reach it."""
    dependent = set(inputs)
    for node in _flattened(graph):
        reached = [name in dependent for name in node.input]
        yield node, reached
        operator = OPERATORS.get(node.op_type)
        if any(reached) and not (operator and operator.measures) and not subgraphs_of(node):
            dependent.update(filter(None, node.output))


def _flattened(graph: onnx.GraphProto) -> Iterator[onnx.NodeProto]:
    """Every node that may run, with copies into and out of each branch and body."""
    for node in graph.node:
        yield node
        for inner in subgraphs_of(node):
            skipped = 2 if node.op_type == "Loop" else 0  # its count and its condition
            for outer, given in zip(node.input[skipped:], inner.input[skipped:], strict=False):
                yield onnx.helper.make_node("Identity", [outer], [given.name], node.name)
            yield from _flattened(inner)
            for made, outer in zip(inner.output[::-1], node.output[::-1], strict=False):
                yield onnx.helper.make_node("Identity", [made.name], [outer], node.name)
