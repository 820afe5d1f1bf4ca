"""Recurrent layers, and the state that a model keeps from call to call."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from edgernn.importers.limits import check_size
from edgernn.importers.ops import frames
from edgernn.importers.ops.alignment import aligned
from edgernn.importers.ops.masks import mask_ids
from edgernn.importers.ops.operands import (
    MIXES_SEQUENCES,
    example_shape,
    of_first_sequence,
    real_ids,
)
from edgernn.importers.ops.shapes import flip, squeeze
from edgernn.importers.refusals import Unsupported
from edgernn.importers.tensors.cells import CellWeights
from edgernn.importers.tensors.graph import TensorGraph
from edgernn.importers.tensors.ids import NO_IDS, OTHER_SEQUENCE, are_constants
from edgernn.importers.tensors.in_frame import CellSteps
from edgernn.importers.tensors.in_time import Scan
from edgernn.importers.tensors.operation import Delayed
from edgernn.importers.tensors.tensor import Operand, Tensor


def recur(
    x: Operand,
    cell: CellWeights,
    initial: Sequence[Operand] = (),
    backwards: bool = False,
    mask: Tensor | None = None,
) -> tuple[Tensor, list[Tensor]]:
    """From (steps, batch, features) to h after each step, and the final states.

    The steps keep the input's order. Each state is (batch, units), and starts at 0 unless given.
    A masked step changes no state.
    """
    shape, gates, features = example_shape(x), len(cell.weights), cell.weights.shape[2]
    is_square = cell.recurrent_weights.shape == (gates, cell.units, cell.units)
    if len(shape) != 3 or shape[2] != features or not is_square:
        raise Unsupported(f"has weights for {features} features, but gets the shape {shape}")
    if 0 in shape:
        raise Unsupported(f"gets a tensor that is empty: its shape is {shape}")
    if not isinstance(x, Tensor) or are_constants(x.ids):
        raise Unsupported("runs on constants alone")
    initial = initial or [np.zeros((1, cell.units))] * cell.state_count
    fits = [example_shape(state) in ((shape[1], cell.units), (1, cell.units)) for state in initial]
    if fits != [True] * cell.state_count:
        raise Unsupported(f"needs {cell.state_count} initial states of {cell.units} values each")
    if backwards:
        outputs, finals = recur(flip(x, 0), cell, initial, mask=mask and flip(mask))
        return flip(outputs, 0), finals
    if _runs_along_time(x):
        return _scan(frames.along_time(x, 0), cell, initial, mask)
    if mask:
        raise Unsupported("gets a mask, but does not run along time")
    return _steps_in_frame(x, cell, initial)


def _runs_along_time(x: Tensor) -> bool:
    """Otherwise it runs along bands, or it is one step of a loop or of a step model."""
    if x.graph.is_step or (x.has_time_along(1) and x.frames > 1):
        return False
    return x.time is not None or len(x.ids) > 1 or x.graph.timeline.steps == 1


def _scan(
    x: Tensor, cell: CellWeights, initial: Sequence[Operand], mask: Tensor | None
) -> tuple[Tensor, list[Tensor]]:
    bands, first, is_first = _operands(x, list(map(frames.as_vectors, initial)), cell)
    flags = NO_IDS if mask is None else mask_ids(mask, x)
    ids = np.full((cell.state_count, 1, len(is_first), cell.units), OTHER_SEQUENCE)
    if is_first.any():
        made = x.graph.add(Scan((bands[:, 0], flags, first), cell))
        ids[:, 0, is_first] = made.swapaxes(0, 1)
    states = list(map(x.holding, ids))
    return states[0], [squeeze(frames.frame_at(state, x.frames - 1), 0) for state in states]


def _steps_in_frame(
    x: Tensor, cell: CellWeights, initial: Sequence[Operand]
) -> tuple[Tensor, list[Tensor]]:
    sequence, *states = aligned([x, *initial])
    assert isinstance(sequence, Tensor)
    bands, first, is_first = _operands(sequence, [squeeze(state, 0) for state in states], cell)
    check_size([cell.state_count, *sequence.ids.shape[:2], cell.units])
    ids = np.full((cell.state_count, *sequence.ids.shape[:2], cell.units), OTHER_SEQUENCE)
    if is_first.any():
        ids[:, :, is_first] = x.graph.add(CellSteps((bands, first), cell)).transpose(2, 1, 0, 3)
    finals = [squeeze(sequence.holding(state[-1:]), 0) for state in ids]
    return sequence.holding(ids[0]), finals


def _operands(
    x: Tensor, initial: Sequence[Operand], cell: CellWeights
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """x as (bands, steps, features), the first states, and which rows of the batch those are."""
    rows = real_ids(x).swapaxes(0, 1)
    shape = len(rows), cell.units
    first = np.stack([np.broadcast_to(real_ids(state), shape) for state in initial], axis=1)
    is_first = of_first_sequence(rows.reshape(len(rows), -1))
    if (first[is_first] == OTHER_SEQUENCE).any():
        raise Unsupported(MIXES_SEQUENCES)
    if not is_first.all() and are_constants(first) and np.ptp(first, axis=0).any():
        raise Unsupported(
            "starts each sequence of the batch from a different state",
            "Export the model with a batch of 1.",
        )
    return rows[is_first], first[is_first], is_first


def state(
    graph: TensorGraph, name: str, shape: Sequence[int], may_be_reset: bool = False
) -> Tensor:
    """State that lasts from call to call, and is 0 at a reset. `carry` gives its next value."""
    return Tensor(graph, graph.add(Delayed((), name, tuple(shape), may_be_reset)))


def carry(kept: Tensor, following: Operand) -> None:
    """`kept` is a result of `state`, and `following` has as many elements."""
    delayed = kept.graph.maker(kept.ids)
    assert isinstance(delayed, Delayed)
    ids = real_ids(frames.as_vectors(following))
    if ids.size != kept.ids.size:
        raise Unsupported(f"keeps a tensor of the shape {ids.shape} in state of {kept.shape}")
    delayed.following = ids.reshape(kept.ids.shape)


def in_batch(x: Tensor, axis: int, size: int) -> Tensor:
    """x as the first of so many sequences. Along the axis it has a size of 1."""
    others = [np.full_like(x.ids, OTHER_SEQUENCE)] * (size - 1)
    return replace(x, ids=np.concatenate([x.ids, *others], axis))
