"""Lists of tensors, which ONNX calls sequences. PyTorch's loops read and write them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from edgernn.importers import ops
from edgernn.importers.onnx.nodes import OnnxNode, Value
from edgernn.importers.onnx.operators.table import operator
from edgernn.importers.ops import Operand
from edgernn.importers.refusals import Unsupported


@dataclass(frozen=True)
class SliceList(Sequence[Operand]):
    """A tensor's slices along an axis. Each is taken when it is read, so a length can stay open."""

    x: Operand
    axis: int
    keeps_axis: bool

    @property
    def size(self) -> Any:
        return self.x.shape[self.axis]

    def __len__(self) -> int:
        return int(self.size)

    def __getitem__(self, place: Any) -> Any:
        part = ops.take(self.x, place, self.axis)
        return ops.expand_dims(part, self.axis) if self.keeps_axis else part

    def __iter__(self) -> Iterator[Operand]:
        return (self[place] for place in range(len(self)))


def _list_of(node: OnnxNode) -> Sequence[Operand]:
    if not isinstance(node.inputs[0], Sequence):
        raise Unsupported(f"({node.kind}) needs a list of tensors as its first input")
    return node.inputs[0]


@operator("SequenceEmpty", "SequenceConstruct", moves=True)
def construct(node: OnnxNode) -> Value:
    return list(map(node.input, range(len(node.inputs))))


@operator("SplitToSequence", moves=True)
def split_to_list(node: OnnxNode) -> Value:
    """PyTorch's unbind gives a size of 1 with keepdims=0. onnxruntime then drops the axis."""
    x, sizes = node.x, node.constant(1, 1)
    axis = ops.counted_axis(node.option("axis", 0), x.ndim)
    if sizes.ndim:
        return ops.split(x, sizes.tolist(), axis)
    part = node.number(1, 1)
    if part < 1:
        raise Unsupported(f"splits into parts of {part}")
    if part == 1:
        return SliceList(x, axis, bool(node.option("keepdims", 1)))
    starts = range(0, int(x.shape[axis]), part)
    return [ops.slice_along(x, axis, slice(start, start + part)) for start in starts]


@operator("SequenceLength", measures=True)
def length(node: OnnxNode) -> Operand:
    parts, timeline = _list_of(node), node.graph.timeline
    if isinstance(parts, SliceList):
        return np.array(parts.size, object)
    timeline.rely_on(timeline.length_of_stack(len(parts)))  # a loop may have added one each step
    return np.array(len(parts))


@operator("SequenceAt", moves=True)
def element(node: OnnxNode) -> Operand:
    parts = _list_of(node)
    if isinstance(parts, SliceList):
        return parts[node.constant(1).reshape(())]
    place = node.number(1)
    if not -len(parts) <= place < len(parts):
        raise Unsupported(f"takes the element {place} of a list of {len(parts)}")
    return parts[place]


@operator("SequenceInsert", moves=True)
def insert(node: OnnxNode) -> Value:
    parts = list(_list_of(node))
    parts.insert(node.number(2, len(parts)), node.input(1))
    return parts


@operator("ConcatFromSequence", moves=True)
def concatenate(node: OnnxNode) -> Operand:
    parts, axis = list(_list_of(node)), node.option("axis")
    if not parts:
        raise Unsupported("joins a list that is empty")
    return ops.stack(parts, axis) if node.option("new_axis") else ops.concatenate(parts, axis)
