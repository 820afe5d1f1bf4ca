"""Put tensors together, or put constants round one."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import reduce
from typing import Literal

import numpy as np

from edgernn.graph.structure import Length
from edgernn.importers.limits import check_size
from edgernn.importers.ops import frames
from edgernn.importers.ops.alignment import aligned, broadcast_together
from edgernn.importers.ops.indexing import slice_along
from edgernn.importers.ops.operands import (
    MIXES_SEQUENCES,
    common_numbers,
    counted_axis,
    example_shape,
    holds_data,
)
from edgernn.importers.ops.shapes import expand_dims
from edgernn.importers.refusals import Unsupported
from edgernn.importers.tensors.ids import OTHER_SEQUENCE, ZERO, ids_of_constants
from edgernn.importers.tensors.moves import Join
from edgernn.importers.tensors.tensor import Operand, Tensor, TimeAxis, ids_of, simplest
from edgernn.importers.tensors.timeline import Size

PadMode = Literal["constant", "reflect", "symmetric", "edge", "wrap"]
Arrangement = Callable[[list[np.ndarray]], np.ndarray]


def concatenate(parts: Sequence[Operand], axis: int) -> Operand:
    if not parts:
        raise Unsupported("has nothing to join")
    parts = [x for x in parts if 0 not in example_shape(x)] or parts[:1]
    axis = counted_axis(axis, parts[0].ndim)
    shapes = list(map(example_shape, parts))
    if len({(len(shape), *shape[:axis], *shape[axis + 1 :]) for shape in shapes}) > 1:
        raise Unsupported(f"joins the shapes {shapes} along the axis {axis}")
    if len(parts) == 1:
        return parts[0]
    check_size([sum(x.ids.size if isinstance(x, Tensor) else x.size for x in parts)])
    if not any(isinstance(x, Tensor) and x.has_time_along(axis) for x in parts):
        joined = _arranged(aligned(parts), lambda arrays: np.concatenate(arrays, axis))
        return frames.with_time_found(joined)
    in_time = _joined_in_time(parts, axis)
    return in_time or rearranged(parts, lambda arrays: np.concatenate(arrays, axis))


def stack(parts: Sequence[Operand], axis: int = 0) -> Operand:
    return concatenate([expand_dims(x, axis) for x in parts], axis)


def select(flags: np.ndarray, chosen: Operand, other: Operand) -> Operand:
    """As numpy's where, for constant flags."""
    flags_of_frame, *parts = broadcast_together([flags, chosen, other])
    assert isinstance(flags_of_frame, np.ndarray)
    return frames.with_time_found(_arranged(parts, lambda xs: np.where(flags_of_frame, *xs)))


def rearranged(parts: Sequence[Operand], arrange: Arrangement) -> Operand:
    """Any operation that only moves elements, as a function of numpy arrays.

    Nothing shows what it would do at another length, so it fixes the length of a sequence.
    """
    return frames.with_time_found(_arranged(list(map(frames.as_vectors, parts)), arrange))


def rearranged_in_frame(parts: Sequence[Operand], arrange: Arrangement) -> Operand:
    """`rearranged`, for a move that leaves the time axis alone, and so treats each frame alike.

    The parts are sequences of one length, and `arrange` gets a frame of each. The result has its
    time axis where the first part has.
    """
    return _arranged(parts, arrange)


def _arranged(parts: Sequence[Operand], arrange: Arrangement) -> Operand:
    """The parts are aligned, and their time axis stays where it is."""
    tensors = [x for x in parts if isinstance(x, Tensor)]
    if not tensors:
        return np.asarray(arrange(list(map(np.asarray, parts))))
    ids = np.asarray(arrange(list(map(ids_of, parts))))
    return simplest(replace(tensors[0], ids=ids, numbers=common_numbers(parts)))


def _joined_in_time(parts: Sequence[Operand], axis: int) -> Tensor | None:
    """None where single steps say it better, as when a model adds to its outputs step by step."""
    sequences = [x for x in parts if isinstance(x, Tensor) and x.time]
    if not all(frames.counts_steps(x, axis) for x in sequences):
        return None
    if all(map(frames.unstacked_again, sequences)):
        return None
    places = [place for place, x in enumerate(parts) if holds_data(x)]
    if not places or len(places) <= places[-1] - places[0]:  # constants lie between the data
        return None
    before, after = parts[: places[0]], parts[places[-1] + 1 :]
    if any((ids_of(x) < ZERO).any() for x in (*before, *after)):  # only zeros can pad
        return None
    data = (x for x in parts if isinstance(x, Tensor) and holds_data(x))
    joined = reduce(_join, (frames.along_time(x, axis) for x in data))
    leading, trailing = (sum(x.shape[axis] for x in side) for side in (before, after))
    return replace(_with_zeros(joined, leading, trailing), numbers=common_numbers(parts))


def _with_zeros(x: Tensor, before: int | Size, after: int | Size) -> Tensor:
    """So many frames of zeros at either end. A number that varies is put in front in reverse."""
    if isinstance(before, Size):
        x = frames.reversed_in_time(_with_zeros(frames.reversed_in_time(x), 0, before))
        return _with_zeros(x, 0, after)
    assert x.time
    added = after.length if isinstance(after, Size) else Length.fixed(after)
    return frames.shifted(x, -before, x.time.length.then(before).plus(added))


def _join(first: Tensor, second: Tensor) -> Tensor:
    assert first.time and second.time
    axis, length = first.time.axis, first.time.length.plus(second.time.length)
    is_other = (first.ids == OTHER_SEQUENCE) | (second.ids == OTHER_SEQUENCE)
    if (is_other & ((first.ids >= 0) | (second.ids >= 0))).any():
        raise Unsupported(MIXES_SEQUENCES)
    operands = first.ids[~is_other], second.ids[~is_other]
    ids = np.full(first.ids.shape, OTHER_SEQUENCE)
    ids[~is_other] = first.graph.add(Join(operands, length))
    return replace(first, ids=ids, time=TimeAxis(axis, length))


def pad(x: Operand, widths: np.ndarray, mode: PadMode = "constant", value: float = 0) -> Operand:
    """`widths` is (axes, 2). Negative ones crop."""
    if np.shape(widths) != (x.ndim, 2):
        raise Unsupported(f"pads {len(widths)} axes of a tensor that has {x.ndim}")
    for axis, (before, after) in enumerate(np.asarray(widths).astype(int).tolist()):
        kept = slice(max(-before, 0), after if after < 0 else None)
        if mode != "constant":  # it copies what is left after the crop
            x, kept = slice_along(x, axis, kept), slice(None)
        if max(before, after) > 0:
            x = _padded(x, axis, max(before, 0), max(after, 0), mode, value)
        x = slice_along(x, axis, kept)
    return x


def _padded(x: Operand, axis: int, before: int, after: int, mode: PadMode, value: float) -> Operand:
    if 0 in example_shape(x) and (isinstance(x, Tensor) or mode != "constant"):
        raise Unsupported(f"pads a tensor that is empty: its shape is {x.shape}")
    widths = [(before, after) if place == axis else (0, 0) for place in range(x.ndim)]
    if isinstance(x, Tensor) and x.has_time_along(axis):
        if mode == "edge" or (mode == "constant" and not value):
            return _padded_in_time(frames.along_time(x, axis), before, after, mode == "edge")
        padded = _padded(frames.whole(x), axis, before, after, mode, value)
        return frames.along_time(padded, axis) if isinstance(padded, Tensor) else padded
    check_size(np.add((x.ids if isinstance(x, Tensor) else x).shape, np.sum(widths, axis=1)))
    if not isinstance(x, Tensor):
        return (
            np.pad(x, widths, constant_values=value)
            if mode == "constant"
            else np.pad(x, widths, mode)
        )
    if mode != "constant":
        return replace(x, ids=np.pad(x.ids, widths, mode))
    return replace(x, ids=padded_ids(x.ids, widths, value))


def padded_ids(ids: np.ndarray, widths: list[tuple[int, int]], value: float = 0) -> np.ndarray:
    """The padding of another sequence belongs to that sequence."""
    is_other = np.pad(ids == OTHER_SEQUENCE, widths, "edge")
    filler = ids_of_constants(value) if value else ZERO
    return np.where(is_other, OTHER_SEQUENCE, np.pad(ids, widths, constant_values=filler))


def _padded_in_time(x: Tensor, before: int, after: int, repeats_edges: bool = False) -> Tensor:
    assert x.time
    return frames.shifted(x, -before, x.time.length.then(before + after), repeats_edges)
