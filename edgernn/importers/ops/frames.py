"""Go between a tensor that has a time axis and one that holds each step apart."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import cast

import numpy as np

from edgernn.graph.structure import Length
from edgernn.importers.limits import check_size
from edgernn.importers.ops.operands import MIXES_SEQUENCES, example_shape, holds_data
from edgernn.importers.refusals import Unsupported
from edgernn.importers.tensors.graph import TensorGraph, places_in
from edgernn.importers.tensors.ids import OTHER_SEQUENCE, ZERO, constants_of, runs_of
from edgernn.importers.tensors.in_time import FrameWindows
from edgernn.importers.tensors.moves import Last, Pick, Regroup, Repeat, Reverse, Shift, Stack
from edgernn.importers.tensors.operation import Operation
from edgernn.importers.tensors.tensor import Moved, Operand, Tensor, TimeAxis, simplest
from edgernn.importers.tensors.window import Window

FEWEST_STEPS = 3  # two vectors side by side are more often a first and a last than a sequence


def through(
    x: Tensor, make: Callable[[np.ndarray], Operation], is_changed: np.ndarray | None = None
) -> np.ndarray:
    """The ids of x after an operation that treats each element of a frame apart.

    `make` gets each changed id once. By default those are the ids of data, and constants stay.
    Axes that the operation adds come first.
    """
    is_changed = x.ids >= 0 if is_changed is None else is_changed
    columns, places = np.unique(x.ids[is_changed], return_inverse=True)
    if not (columns >= 0).any():
        if columns.size:
            raise Unsupported("works along time on constants alone")
        return x.ids
    made = x.graph.add(make(columns))
    ids = np.broadcast_to(x.ids, (*made.shape[:-1], *x.ids.shape)).copy()
    ids[..., is_changed] = made[..., places]
    return ids


def not_zero(x: Tensor) -> np.ndarray:
    """The elements that a padding with zeros changes."""
    return (x.ids != OTHER_SEQUENCE) & (x.ids != ZERO)


def frame_ids(x: Tensor, step: int) -> np.ndarray:
    """The ids of a vector that holds this frame."""
    assert x.time
    if step == x.frames - 1:
        return through(x, lambda columns: Last((columns,)))
    x.graph.timeline.picked[x.frames] = x.time.length
    return through(x, lambda columns: Pick((columns,), step))


def frame_at(x: Tensor, step: int) -> Tensor:
    """The time axis stays, with a size of 1."""
    return replace(x, ids=frame_ids(x, step), time=None)


def step_by_step(x: Tensor) -> Tensor:
    """`unrolled`, for a loop that will count the places along its time axis."""
    return unrolled(along_time(x, x.time.axis) if x.time and counts_steps(x, x.time.axis) else x)


def unrolled(x: Tensor) -> Tensor:
    """With no time axis, but a vector for each step. It fixes no length; `whole` does."""
    if x.time is None:
        return x
    check_size(example_shape(x))
    return _with_frames(x, (frame_ids(x, step) for step in range(x.frames)))


def _with_frames(x: Tensor, frames: Iterable[np.ndarray]) -> Tensor:
    assert x.time
    before = int(np.prod(x.ids.shape[: x.time.axis])) * x.time.outer
    ids = np.stack([frame.reshape(max(before, 1), -1) for frame in frames], axis=1)
    return replace(x, ids=ids.reshape(example_shape(x)), time=None)


def whole(x: Tensor) -> Tensor:
    """For an operation that edgernn cannot follow along time. The length is then fixed."""
    if x.time:
        x.graph.timeline.rely_on(x.time.length)
    return unstacked_again(x) or unrolled(x)


def unstacked_again(x: Tensor) -> Tensor | None:
    """If x was only just put together from vectors, those."""
    stack = x.graph.maker(x.ids[x.ids >= 0])
    if x.time is None or not isinstance(stack, Stack):
        return None
    places = places_in(stack, x.ids).clip(0)
    return _with_frames(x, (np.where(x.ids >= 0, row[places], x.ids) for row in stack.operands[0]))


def whole_along(x: Tensor, axes: Iterable[int]) -> Tensor:
    """Ready for an operation that takes these axes for features."""
    return whole(x) if any(map(x.has_time_along, axes)) else x


def stacked(x: Tensor, time: TimeAxis) -> Tensor:
    """Make a sequence of a tensor that has no time axis."""
    if not x.ids.size:
        raise Unsupported(f"gets a tensor that is empty: its shape is {x.shape}")
    count = x.graph.timeline.count(time.length)
    shape = list(x.ids.shape)
    before = int(np.prod(shape[: time.axis])) * time.outer
    rows = x.ids.reshape(before, count, -1).swapaxes(0, 1).reshape(count, -1)
    shape[time.axis] //= count
    ids = _from_rows(x.graph, rows, lambda varying: Stack((varying,), time.length))
    return replace(x, ids=ids.reshape(shape), time=time)


def _from_rows(
    graph: TensorGraph, rows: np.ndarray, make: Callable[[np.ndarray], Operation]
) -> np.ndarray:
    """A column that is one constant throughout needs no operation."""
    is_other = rows == OTHER_SEQUENCE
    if (is_other.any(axis=0) & (rows >= 0).any(axis=0)).any():
        raise Unsupported(MIXES_SEQUENCES)
    ids = np.where(is_other.any(axis=0), OTHER_SEQUENCE, rows[0])
    varies = (ids != OTHER_SEQUENCE) & ((rows >= 0) | (rows != rows[0])).any(axis=0)
    if varies.any():
        ids[varies] = graph.add(make(rows[:, varies]))
    return ids


def counts_steps(x: Tensor, axis: int) -> bool:
    """Whether the axis is time, perhaps upsampled, and not all of a flattened sequence."""
    if x.time is None or x.time.axis != axis:
        return False
    return x.ids.shape[axis] == 1 or (x.ndim > 2 and x.frames > 1 and x.time.outer == 1)


def along_time(x: Tensor, axis: int) -> Tensor:
    """The same tensor, with a frame for each place along this axis."""
    if x.has_only_time_along(axis):
        return x
    size = x.ids.shape[axis]
    if x.time and x.frames == 1 and size == 1:  # one frame lies along any axis of size 1
        return replace(x, time=TimeAxis(axis, x.time.length))
    if x.time and x.time.axis == axis and x.time.outer == 1:
        length, rows = x.time.length.repeated(size), np.moveaxis(x.ids, axis, 0)
        flat = _from_rows(x.graph, rows.reshape(size, -1), lambda r: Regroup((r,), length))
        ids = np.expand_dims(flat.reshape(rows.shape[1:]), axis)
        return replace(x, ids=ids, time=TimeAxis(axis, length))
    x = whole(x)
    return stacked(x, TimeAxis(axis, x.graph.timeline.length_of_stack(x.ids.shape[axis])))


def with_time_found(x: Moved) -> Moved:
    """A sequence, if the steps that the vectors in x come from count along one of its axes.

    That is so where a model has joined the results of its steps. Inside a loop, it has not yet.
    """
    if not isinstance(x, Tensor) or x.time or x.graph.timeline.loop_depth or not x.ids.size:
        return x
    timeline, steps = x.graph.timeline, x.graph.steps_of(x.ids)
    for axis in sorted(range(x.ndim), key=lambda axis: -x.ids.shape[axis]):
        if (x.ids.take(-1, axis) == OTHER_SEQUENCE).all():  # this axis is the batch
            continue
        latest = np.moveaxis(steps, axis, 0).reshape(x.ids.shape[axis], -1).max(axis=1)
        runs = runs_of(latest, step=0)
        firsts = np.array([run.start for run in runs])
        is_even = len({run.stop - run.start for run in runs}) == 1
        is_counting = len(set(np.diff(latest[firsts]))) == 1
        is_whole_pair = len(runs) == len(latest) and len(runs) in timeline.picked
        if is_even and is_counting and (len(runs) >= FEWEST_STEPS or is_whole_pair):
            return cast(Moved, stacked(x, TimeAxis(axis, timeline.length_of_stack(len(runs)))))
    return x


def repeated(x: Tensor, time: TimeAxis) -> Tensor:
    """A sequence whose every frame is x, which has no time axis."""
    return replace(x, ids=through(x, lambda columns: Repeat((columns,), time.length)), time=time)


def reversed_in_time(x: Tensor) -> Tensor:
    return replace(x, ids=through(x, lambda columns: Reverse((columns,))))


def shifted(x: Tensor, first: int, length: Length, repeats_edges: bool = False) -> Tensor:
    """So many frames of x, from the frame `first` on. See Shift."""
    assert x.time
    if first == 0 and length == x.time.length:
        return x
    pads = first < 0 or first + x.graph.timeline.count(length) > x.frames
    is_changed = not_zero(x) if pads and not repeats_edges else None
    ids = through(x, lambda columns: Shift((columns,), length, first, repeats_edges), is_changed)
    return replace(x, ids=ids, time=replace(x.time, length=length))


def merged(x: Tensor, count: int) -> Tensor:
    """Each so many frames as one. It keeps the order of the elements, but not the axes."""
    assert x.time
    window = Window(count, stride=count)
    taps = through(x, lambda columns: FrameWindows((columns,), window))
    before = int(np.prod(x.ids.shape[: x.time.axis])) * x.time.outer
    by_tap = np.broadcast_to(taps, (count, *x.ids.shape)).reshape(count, before, -1)
    ids = by_tap.swapaxes(0, 1).reshape(before, 1, -1)
    return replace(x, ids=ids, time=TimeAxis(1, window.length_after(x.time.length)))


def as_vectors(x: Operand) -> Operand:
    """`whole`, for any operand."""
    return simplest(whole(x)) if isinstance(x, Tensor) else x


def as_constant(x: Operand) -> np.ndarray | None:
    """Its values, or None if it holds data. Constants of an open length fix that length."""
    values = None if holds_data(x) else as_vectors(x)
    if not isinstance(values, np.ndarray):
        return None
    return values.astype(np.int64) if isinstance(x, Tensor) and x.numbers != "real" else values


def constant_frame(x: Operand) -> np.ndarray | None:
    """For a sequence of constants, which are alike in every frame: one frame. It fixes nothing."""
    is_constant_sequence = isinstance(x, Tensor) and x.time is not None and not holds_data(x)
    return constants_of(x.ids) if isinstance(x, Tensor) and is_constant_sequence else None
