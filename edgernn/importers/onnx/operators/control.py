"""Branches and loops. A branch is chosen as the model is read, and a loop is unrolled."""

from typing import Any

import numpy as np

from edgernn.importers import ops
from edgernn.importers.onnx.nodes import OnnxNode, Value
from edgernn.importers.onnx.operators.table import operator
from edgernn.importers.ops import Operand
from edgernn.importers.refusals import Unsupported


def _known(value: Any) -> Any:
    """The one element of a condition or a count. It may be a Size."""
    array = ops.as_constant(value)
    if array is None:
        raise Unsupported(ops.CHOOSES, ops.IF_A_SETTING)
    if array.size != 1:
        raise Unsupported(f"has a condition or a count of the shape {array.shape}")
    return array.item()


def _stacked(turns: list[list[Any]], place: int, axis: int = 0) -> Operand:
    """What the body gave at this place in each turn."""
    return ops.stack([made[place] for made in turns], axis) if turns else np.zeros(0, np.float32)


@operator("If", on_data=False, on_constants=True)
def branch(node: OnnxNode) -> tuple[Value, ...]:
    chosen = "then_branch" if _known(node.x) else "else_branch"
    return tuple(node.read_inner(node.option(chosen), []))


@operator("Loop", on_constants=True)
def loop(node: OnnxNode) -> tuple[Value, ...]:
    """Loop(count, condition, carried...) -> the last carried values, then the stacked results.

    Its body takes (turn, condition, carried...), and gives (condition, carried..., results...).
    """
    count = _known(node.input(0, np.iinfo(np.int64).max))
    carried, turns = node.inputs[2:], []

    def goes_on(turn: int, values: list[Any]) -> bool:
        return turn < count and (not node.has_input(1) or bool(_known(values[0])))

    def body(turn: int, values: list[Any]) -> list[Any]:
        made = node.read_inner(node.option("body"), [np.array(turn), *values])
        turns.append(made[len(values) :])
        return made[: len(values)]

    _, *last = ops.loop(node.graph, [node.input(1, True), *carried], goes_on, body)
    timeline = node.graph.timeline
    if isinstance(count, int) and count < ops.ENDLESS and len(turns) in timeline.looped:
        timeline.rely_on(timeline.looped[len(turns)])  # a longer sequence would be cut short
    return *last, *(_stacked(turns, place) for place in range(node.output_count - len(last)))


@operator("Scan", on_constants=True)
def scan(node: OnnxNode) -> tuple[Value, ...]:
    """Scan(carried..., sequences...) -> the last carried values, then the stacked results.

    Its body takes (carried..., a step of each sequence), and gives (carried..., results...).
    """
    sequence_count = node.option("num_scan_inputs")
    carried_count = len(node.inputs) - sequence_count
    sequences, turns = [], []
    for place, (axis, is_reversed) in enumerate(_courses(node, "input", sequence_count)):
        x = ops.move_axes(node.input(carried_count + place), axis, 0)
        sequences.append(ops.flip(x, 0) if is_reversed else x)

    def body(turn: int, values: list[Any]) -> list[Any]:
        steps = [ops.take(x, turn, 0) for x in sequences]
        made = node.read_inner(node.option("body"), [*values, *steps])
        turns.append(made[carried_count:])
        return made[:carried_count]

    length = sequences[0].shape[0]
    outputs = ops.loop(node.graph, node.inputs[:carried_count], lambda turn, _: turn < length, body)
    result_count = node.output_count - carried_count
    for place, (axis, is_reversed) in enumerate(_courses(node, "output", result_count)):
        y = _stacked(turns, place, axis)
        outputs.append(ops.flip(y, axis) if is_reversed else y)
    return tuple(outputs)


def _courses(node: OnnxNode, side: str, count: int) -> list[tuple[int, int]]:
    """For each sequence that a Scan takes or gives: its axis, and 1 if it runs backwards."""
    axes = node.option(f"scan_{side}_axes", [0] * count)
    return list(zip(axes, node.option(f"scan_{side}_directions", [0] * count), strict=True))
