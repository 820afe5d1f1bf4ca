"""GRU, LSTM and RNN."""

import numpy as np

from edgernn.importers import ops
from edgernn.importers.onnx import cells
from edgernn.importers.onnx.nodes import OnnxNode
from edgernn.importers.onnx.operators.table import operator
from edgernn.importers.ops import Operand
from edgernn.importers.refusals import Unsupported


@operator("GRU", "LSTM", "RNN", only={"direction": ("forward", "reverse", "bidirectional")})
def recurrent(node: OnnxNode) -> tuple[Operand, ...]:
    """(steps, batch, features) -> (steps, directions, batch, units), and each final state.

    A state is (directions, batch, units). With layout=1, the batch is the first axis of them all.
    """
    is_batch_first = bool(node.option("layout"))
    if node.x.ndim != 3:
        raise Unsupported(f"needs an input of three axes, but gets the shape {node.x.shape}")
    x = ops.swap_axes(node.x, 0, 1) if is_batch_first else node.x
    cells.check_shapes(node, *ops.example_shape(x)[1:])
    _check_lengths(node, x)
    sides = [_one_direction(node, x, side) for side in range(cells.direction_count(node))]
    outputs, *states = zip(*sides, strict=True)
    y, finals = ops.stack(outputs, 1), [ops.stack(state) for state in states]
    if is_batch_first:
        return ops.move_axes(y, 2, 0), *(ops.swap_axes(state, 0, 1) for state in finals)
    return y, *finals


def _check_lengths(node: OnnxNode, x: Operand) -> None:
    if not node.has_input(cells.LENGTHS):
        return
    lengths, steps = node.constant(cells.LENGTHS).ravel().tolist(), x.shape[0]
    if any(length != steps for length in lengths):
        raise Unsupported(
            f"gets {steps} steps, but the sequence lengths {lengths}",
            "An export runs every step, so give it sequences of just that length, with no padding.",
        )


def _one_direction(node: OnnxNode, x: Operand, side: int) -> list[Operand]:
    """h at every step, and then each final state."""
    cell = cells.cell_of(node, side)
    places = [cells.INITIAL_H, cells.INITIAL_C][: cell.state_count]
    zeros = np.zeros((1, cell.units))
    direction_axis = 1 if node.option("layout") else 0
    initial = [
        ops.take(node.operand(place), side, direction_axis) if node.has_input(place) else zeros
        for place in places
    ]
    backwards = side == 1 or node.option("direction") == "reverse"
    outputs, finals = ops.recur(x, cell, initial, backwards)
    return [outputs, *finals]
