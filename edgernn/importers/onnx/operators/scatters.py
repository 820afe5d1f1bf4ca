"""Moves by an array of indices, which ONNX's evaluator makes for edgernn.

In each, input 0 is the tensor and input 1 the indices. A scatter's input 2 has the new elements.
A length stays open only where the indices leave the time axis alone.
"""

import numpy as np

from edgernn.importers import ops
from edgernn.importers.onnx.nodes import OnnxNode
from edgernn.importers.onnx.operators.table import operator
from edgernn.importers.onnx.step_numbers import STEP_NUMBER
from edgernn.importers.ops import Operand, Tensor


def _parts(node: OnnxNode) -> list[Operand]:
    """The inputs whose elements are moved."""
    return [node.x, node.input(2)] if node.has_input(2) else [node.x]


def _moved(node: OnnxNode, indices: np.ndarray, is_in_frame: bool = False) -> Operand:
    def arrange(parts: list[np.ndarray]) -> np.ndarray:
        return node.evaluate([parts[0], indices, *parts[1:]])[0]

    return (ops.rearranged_in_frame if is_in_frame else ops.rearranged)(_parts(node), arrange)


def _share_time_axis(operands: list[Operand], axis: int) -> bool:
    """Whether they are all sequences of one rank and length, with time along this axis."""
    first = operands[0]
    return all(
        isinstance(x, Tensor)
        and x.ndim == first.ndim
        and x.has_only_time_along(axis)
        and x.shape[axis] == first.shape[axis]
        for x in operands
    )


@operator("GatherElements", "ScatterElements", moves=True, only={"reduction": ("none",)})
def along_one_axis(node: OnnxNode) -> Operand:
    """Each index gives a place along `axis`. The other coordinates are where the index lies."""
    x, axis = node.x, ops.counted_axis(node.option("axis", 0), node.x.ndim)
    frame = ops.constant_frame(node.input(1))
    operands = [*_parts(node), node.input(1)]
    other_axes = [other for other in range(x.ndim) if other != axis]
    if frame is not None and any(_share_time_axis(operands, other) for other in other_axes):
        return _moved(node, frame.astype(np.int64), is_in_frame=True)
    y = _moved(node, node.constant(1))
    moves_steps = isinstance(x, Tensor) and x.has_only_time_along(axis)
    return ops.along_time(y, axis) if moves_steps and isinstance(y, Tensor) else y


@operator("GatherND", moves=True)
def gather_by_coordinates(node: OnnxNode) -> Operand:
    """The last axis of the indices holds coordinates along the tensor's first axes."""
    indices = node.constant(1)
    if indices.shape[-1:] == (1,) and not node.option("batch_dims"):
        return ops.take(node.x, indices[..., 0], 0)
    return _moved(node, indices)


@operator("ScatterND", moves=True, only={"reduction": ("none",)})
def scatter_by_coordinates(node: OnnxNode) -> Operand:
    """The last axis of the indices holds coordinates along the tensor's first axes."""
    given = node.input(1)
    frame = ops.constant_frame(given)
    if frame is not None and _keeps_each_step(node, frame):
        return _moved(node, np.where(frame == STEP_NUMBER, 0, frame).astype(int), is_in_frame=True)
    indices = node.constant(1)
    if isinstance(given, Tensor) and given.time:
        places, axis = np.indices(indices.shape, sparse=True), given.time.axis
        inner = indices.shape[axis] // (given.time.outer * given.frames)
        indices = np.where(indices == STEP_NUMBER, places[axis] // inner % given.frames, indices)
    later_axes = range(indices.shape[-1], node.x.ndim)
    return _moved(node, indices, any(_share_time_axis(_parts(node), axis) for axis in later_axes))


def _keeps_each_step(node: OnnxNode, frame: np.ndarray) -> bool:
    """Whether step t of the new elements goes to step t. `frame` is one frame of the indices."""
    x, indices, new = node.x, node.input(1), node.input(2)
    if not (isinstance(x, Tensor) and x.time and isinstance(indices, Tensor) and indices.time):
        return False
    is_time = np.arange(frame.shape[-1]) == x.time.axis
    return (
        bool(is_time.any() and ((frame == STEP_NUMBER) == is_time).all())
        and x.has_only_time_along(x.time.axis)
        and isinstance(new, Tensor)
        and new.has_only_time_along(indices.time.axis)
        and new.shape[indices.time.axis] == x.shape[x.time.axis]
    )


@operator("ReverseSequence", moves=True)
def reverse_sequence(node: OnnxNode) -> Operand:
    """It reverses so many steps of each sequence. tf2onnx reverses a whole axis with it."""
    axis, lengths = ops.counted_axis(node.option("time_axis", 0), node.x.ndim), node.constant(1)
    if all(length == node.x.shape[axis] for length in lengths.ravel().tolist()):
        return ops.flip(node.x, axis)
    return _moved(node, lengths)
