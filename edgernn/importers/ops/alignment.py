"""Bring operands to one rank and one time axis, so that an operation can pair their frames."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from edgernn.importers.limits import check_size
from edgernn.importers.ops import frames
from edgernn.importers.ops.operands import example_shape
from edgernn.importers.ops.shapes import with_rank
from edgernn.importers.refusals import Unsupported
from edgernn.importers.tensors.tensor import Operand, Tensor, TimeAxis


def aligned(operands: Sequence[Operand]) -> list[Operand]:
    """The tensors then all have the same time axis, or none. A constant holds one frame.

    Operands that differ along time in a way that frames cannot follow are taken whole.
    """
    ndim = max(x.ndim for x in operands)
    operands = [with_rank(x, ndim) for x in operands]
    sequences = [x for x in operands if isinstance(x, Tensor) and x.time]
    if not sequences:
        return operands
    lead = max(sequences, key=lambda x: x.frames)
    assert lead.time
    if len({x.frames for x in sequences if x.frames > 1}) > 1:  # one has just been upsampled
        operands = [_frame_for_each_step(x, lead.time.axis) for x in operands]
        lead = max((x for x in operands if isinstance(x, Tensor)), key=lambda x: x.frames)
    fitted = [_beside(x, lead) for x in operands]
    if any(x is None for x in fitted):
        return list(map(frames.as_vectors, operands))
    return [x for x in fitted if x is not None]


def broadcast_together(operands: Sequence[Operand]) -> list[Operand]:
    """`aligned`, and with the same shape of a frame."""
    operands = aligned(operands)
    shapes = [x.ids.shape if isinstance(x, Tensor) else x.shape for x in operands]
    if any(len(set(sizes) - {1}) > 1 for sizes in zip(*shapes, strict=True)):
        raise Unsupported(f"combines the shapes {' and '.join(str(x.shape) for x in operands)}")
    shape = np.broadcast_shapes(*shapes)
    check_size(shape)
    return [
        replace(x, ids=np.broadcast_to(x.ids, shape))
        if isinstance(x, Tensor)
        else np.broadcast_to(x, shape)
        for x in operands
    ]


def _frame_for_each_step(x: Operand, axis: int) -> Operand:
    is_sequence = isinstance(x, Tensor) and frames.counts_steps(x, axis)
    return frames.along_time(x, axis) if isinstance(x, Tensor) and is_sequence else x


def _beside(x: Operand, lead: Tensor) -> Operand | None:
    """x with the time axis of `lead`, or None if its frames cannot lie so."""
    assert lead.time
    time, timeline = lead.time, lead.graph.timeline
    size, lead_size = (example_shape(y)[time.axis] for y in (x, lead))
    if isinstance(x, Tensor) and x.time:
        lies_alike = (x.time.axis, x.time.outer, size) == (time.axis, time.outer, lead_size)
        if x.frames == lead.frames and (lies_alike or x.frames == 1):
            if x.time.length != time.length:
                timeline.rely_on(x.time.length, time.length)
            return replace(x, time=time)
        if x.frames > 1:
            return None
        x = frames.whole(x)
    if size == 1 < lead.frames:
        return frames.repeated(x, time) if isinstance(x, Tensor) else x
    if lead.frames == 1:
        return frames.stacked(x, time) if isinstance(x, Tensor) else x
    if size != lead_size:
        return None
    timeline.rely_on(time.length)
    return frames.stacked(x, time) if isinstance(x, Tensor) else _one_frame(x, time, lead.frames)


def _one_frame(constant: np.ndarray, time: TimeAxis, count: int) -> np.ndarray | None:
    """If all of its frames are the same."""
    leading, rest = constant.shape[: time.axis], constant.shape[time.axis + 1 :]
    by_frame = constant.reshape(*leading, time.outer, count, -1)
    first = by_frame[..., :1, :]
    return first.reshape(*leading, -1, *rest) if (by_frame == first).all() else None
