"""Operations on tensors of any shape and axis order, from ids to the ids of the result.

Each finds out from the ids which frames it has been given, and lowers those.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from edgernn.importers.lowering import frames, windows
from edgernn.importers.lowering.builder import GraphBuilder, Tensor, Unsupported
from edgernn.importers.lowering.elements import NO_FRAME, Elements
from edgernn.importers.lowering.ids import (
    OTHER_SEQUENCE,
    ZERO,
    Operand,
    Traced,
    constants_of,
    first_of_batch,
    in_batch,
    is_own,
    tidy_order,
)
from edgernn.importers.lowering.recurrent import STATE_COUNTS, CellWeights, recur, reversed_in_time
from edgernn.importers.lowering.steps import StepElements

Lower = Callable[[GraphBuilder, Tensor], Tensor]


def by_element(
    elements: Elements, values: Sequence[Operand], lower: Callable[..., Tensor]
) -> np.ndarray:
    """`lower` gets the builder, then each value broadcast: a tensor, or one frame's constants."""
    arrays = np.broadcast_arrays(*(v.ids if isinstance(v, Traced) else v for v in values))
    traced = [a for a, v in zip(arrays, values, strict=True) if isinstance(v, Traced)]
    places = max(map(elements.frame_places, traced), key=len)
    widest = max((array.flat[places[:1]] for array in traced), key=lambda row: len(np.unique(row)))
    places = places[:, tidy_order(widest)]
    constants = [
        a.flat[places] for a, v in zip(arrays, values, strict=True) if not isinstance(v, Traced)
    ]
    if any((rows != rows[0]).any() for rows in constants):  # so all the frames must be one vector
        elements.allow_shuffle("has a constant that differs from step to step")
        places = places.reshape(1, -1)
    arguments = [
        elements.tensor(array.flat[places]) if isinstance(value, Traced) else array.flat[places[0]]
        for array, value in zip(arrays, values, strict=True)
    ]
    ids = np.full(arrays[0].shape, OTHER_SEQUENCE)
    ids.flat[places] = elements.ids_of(lower(elements.build, *arguments))
    return ids


def by_row(elements: Elements, ids: np.ndarray, lower: Lower, in_frame: bool = False) -> np.ndarray:
    """For an operation along the last axis. `lower` gets a tensor whose frames are the rows.

    The rows of a single frame make a sequence, unless they are to stay `in_frame`.
    """
    own = is_own(ids)
    rows = ids[own]
    order = _rows_by_frame(elements, rows, in_frame or elements.is_step)
    x = elements.tensor(rows[order].reshape(len(order), -1))
    if order.shape[1] == 1:
        y = lower(elements.build, x)
    else:
        each = lower(elements.build, replace(x.unmasked(), width=rows.shape[1], buffer=""))
        y = x.holding(frames.settled(elements.build, each).vector)
    made = elements.ids_of(y).reshape(len(rows), -1)
    result = np.full((*own.shape, made.shape[1]), OTHER_SEQUENCE)
    result[own] = made[order.argsort(axis=None)]
    return result


def _rows_by_frame(elements: Elements, rows: np.ndarray, in_frame: bool) -> np.ndarray:
    """The numbers of the rows, as (frames, rows in a frame)."""
    numbers = elements.frame_numbers(rows)
    frame = numbers.max(axis=1)
    counts = np.unique(frame, return_counts=True)[1]
    is_within = ((numbers == frame[:, None]) | (numbers == NO_FRAME)).all()
    elements.is_turned |= len(rows) > 1 and not is_within and bool((numbers == numbers[0]).all())
    if elements.is_step:
        counts, frame = np.array([len(rows)]), 0 * frame
    elif not is_within or np.ptp(counts) or counts[0] == 1 or not (in_frame or len(counts) > 1):
        return np.arange(len(rows))[:, None]
    order = frame.argsort(kind="stable").reshape(len(counts), -1)
    return order[:, tidy_order(rows[order[:1], 0])] if in_frame else order


def dense(
    elements: Elements,
    ids: np.ndarray,
    weights: np.ndarray,
    bias: np.ndarray,
    in_frame: bool = False,
) -> np.ndarray:
    """`weights` is (rows, columns). Columns that only ever meet padding are dropped."""
    rows = ids[is_own(ids)]
    used = np.flatnonzero((rows != ZERO).any(axis=0))
    order = used[tidy_order(rows[:, used])]
    return by_row(
        elements,
        ids[..., order],
        lambda build, x: frames.dense(build, x, weights[:, order], bias),
        in_frame,
    )


def embed(elements: Elements, ids: np.ndarray, table: np.ndarray) -> np.ndarray:
    own = ids != OTHER_SEQUENCE
    tokens = elements.tensor(ids[own][None])
    result = np.full((*ids.shape, table.shape[1]), OTHER_SEQUENCE)
    result[own] = elements.ids_of(frames.embed(elements.build, tokens, table, False))
    return result


def along_time(elements: Elements, ids: np.ndarray, axis: int, lower: Lower) -> np.ndarray:
    """For an operation that changes the number of frames along an axis.

    If it makes frames n times as wide, the n parts are along a new last axis, which is else of 1.
    """
    by_frame = np.moveaxis(ids, axis, 0)
    own = (by_frame != OTHER_SEQUENCE).any(axis=0)
    rows = by_frame[:, own]
    order = tidy_order(rows[:1])
    y = lower(elements.build, elements.tensor(rows[:, order], sequence=True))
    made = elements.ids_of(y).reshape(-1, y.width // len(order), len(order)).swapaxes(1, 2)
    result = np.full((len(made), *own.shape, made.shape[2]), OTHER_SEQUENCE)
    result[:, own] = made[:, order.argsort()]
    return np.moveaxis(result, 0, axis)


def time_among(elements: Elements, ids: np.ndarray, axes: Sequence[int]) -> int | None:
    """Which of the axes is time, if any. Where no frames tell, it is the longest."""
    if elements.is_step:
        return None
    varying = elements.time_axes(ids)
    choices = [axis for axis in axes if axis in varying or not varying]
    return max(choices, key=lambda axis: ids.shape[axis], default=None)


def pad(elements: Elements, ids: np.ndarray, widths: np.ndarray) -> np.ndarray:
    """With zeros. `widths` is (axes, 2)."""
    padded = np.flatnonzero(widths.any(axis=1)).tolist()
    ones = [axis for axis in padded if ids.shape[axis] == 1 or elements.time_axes(ids)]
    time = time_among(elements, ids, ones)
    if time is not None:
        before, after = widths[time].tolist()
        ids = along_time(elements, ids, time, lambda b, x: windows.pad(b, x, before, after))[..., 0]
    return with_zeros(ids, widths * (np.arange(ids.ndim) != time)[:, None])


def with_zeros(ids: np.ndarray, widths: np.ndarray) -> np.ndarray:
    others = np.pad(ids == OTHER_SEQUENCE, widths, "edge")
    return np.where(others, OTHER_SEQUENCE, np.pad(ids, widths, constant_values=ZERO))


def reduce(
    elements: Elements, ids: np.ndarray, axes: Sequence[int], how: frames.Reduction
) -> np.ndarray:
    """The axes stay, with a size of 1."""
    is_flat = not elements.time_axes(ids) and any(ids.shape[axis] > 1 for axis in axes)
    time = None if is_flat else time_among(elements, ids, axes)
    rest = [axis for axis in axes if axis != time and ids.shape[axis] > 1]
    if rest:
        last = range(-len(rest), 0)
        rows = np.moveaxis(ids, rest, last)
        rows = rows.reshape(*rows.shape[: -len(rest)], -1)
        reduced = by_row(elements, rows, lambda b, x: frames.reduce(b, x, how), in_frame=True)
        ids = np.expand_dims(reduced[..., 0], rest)
    if time is None:
        return ids
    return along_time(elements, ids, time, lambda b, x: _pooled(b, x, how))[..., 0]


def _pooled(build: GraphBuilder, x: Tensor, how: frames.Reduction) -> Tensor:
    if how == "min":
        return frames.affine(build, _pooled(build, frames.affine(build, x, -1, 0), "max"), -1, 0)
    pooled = windows.pool_globally(build, x, how == "max")
    return frames.affine(build, pooled, build.fix_length(x), 0) if how == "sum" else pooled


def recurrent(
    elements: Elements,
    ids: np.ndarray,
    cell: CellWeights,
    initial: Sequence[np.ndarray] | None,
    backwards: bool,
) -> np.ndarray:
    """From (steps, batch, features) to (steps + states, batch, units): the outputs, and after them
    each final state. Without `initial`, the cell goes on from where the last call left it.
    """
    order = tidy_order(ids[:, 0])
    ids, cell = ids[..., order], replace(cell, weights=cell.weights[..., order])
    if isinstance(elements, StepElements):
        return _unrolled(elements, ids, cell, initial, backwards)
    rows = first_of_batch(ids, 1)
    build, x = elements.build, elements.tensor(rows, sequence=True)
    start = _initial(elements, initial or [])
    y, states = recur(build, x, cell, start, backwards, stateful=initial is None)
    outputs = reversed_in_time(build, y) if backwards else y
    return in_batch(np.concatenate(list(map(elements.ids_of, [outputs, *states]))), 1, ids.shape[1])


def _unrolled(
    elements: StepElements,
    ids: np.ndarray,
    cell: CellWeights,
    initial: Sequence[np.ndarray] | None,
    backwards: bool,
) -> np.ndarray:
    """Each frame of a call gets a cell of its own. So does each row of a batch, such as a band."""
    turn, count = slice(None, None, -1 if backwards else 1), STATE_COUNTS[cell.kind]
    made = np.full((len(ids) + count, ids.shape[1], cell.weights.shape[1]), OTHER_SEQUENCE)
    for place in np.flatnonzero(is_own(ids[0])):
        outputs, states = [], initial and [state[place] for state in initial]
        for row in ids[turn, place]:
            states = elements.step(row, cell, states)
            outputs.append(states[0])
        made[:, place] = [*outputs[turn], *(states or [])]
    return made


def _initial(elements: Elements, given: Sequence[np.ndarray]) -> list[Tensor | np.ndarray]:
    """Empty if all are zero, which is what a reset gives."""
    states: list[Tensor | np.ndarray] = []
    for state in given:
        if (state >= 0).any():
            states.append(elements.tensor(first_of_batch(state, 0)[None], sequence=False))
        elif np.ptp(state, axis=0).any():
            raise Unsupported("starts each sequence of the batch from a state of its own")
        else:
            states.append(constants_of(state[0]))
    return states if any(isinstance(s, Tensor) or s.any() for s in states) else []
