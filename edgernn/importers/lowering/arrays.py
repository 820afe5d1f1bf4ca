"""Operations on tensors of any shape and axis order, as formats without layers describe them.

Each finds out from the ids which frames it has been given, and lowers those.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from edgernn.importers.lowering import frames, windows
from edgernn.importers.lowering.builder import Tensor, Unsupported
from edgernn.importers.lowering.elements import (
    OTHER_SEQUENCE,
    Elements,
    Traced,
    first_of_batch,
    in_batch,
)
from edgernn.importers.lowering.recurrent import CellWeights, recur, reversed_in_time

Operand = Traced | np.ndarray | float  # an array or a number is a constant


def by_element(
    elements: Elements, values: Sequence[Operand], lower: Callable[..., Tensor]
) -> Traced:
    """`lower` gets the builder, then each value broadcast: a tensor, or one frame's constants."""
    arrays = np.broadcast_arrays(*(v.ids if isinstance(v, Traced) else v for v in values))
    traced = [a for a, v in zip(arrays, values, strict=True) if isinstance(v, Traced)]
    places = max(map(elements.frame_places, traced), key=len)
    arguments: list[Tensor | np.ndarray] = []
    for array, value in zip(arrays, values, strict=True):
        rows = array.ravel()[places]
        if not isinstance(value, Traced) and (rows != rows[0]).any():
            raise Unsupported("has a constant that differs from step to step")
        arguments.append(elements.tensor(rows) if isinstance(value, Traced) else rows[0])
    ids = np.full(arrays[0].shape, OTHER_SEQUENCE)
    ids.flat[places] = elements.ids_of(lower(elements.build, *arguments))
    return Traced(ids)


def by_row(elements: Elements, ids: np.ndarray, lower: Callable[[Tensor], Tensor]) -> Traced:
    """For an operation along the last axis."""
    is_own = (ids != OTHER_SEQUENCE).any(axis=-1)
    made = elements.ids_of(lower(elements.tensor(ids[is_own])))
    result = np.full((*is_own.shape, made.shape[1]), OTHER_SEQUENCE)
    result[is_own] = made
    return Traced(result)


def arithmetic(elements: Elements, operation: str, values: Sequence[Operand]) -> Traced:
    """`operation` is an Operation of the graph, or "divide"."""
    is_traced = [isinstance(value, Traced) for value in values]
    if all(is_traced) and operation != "divide":
        kind: Any = operation
        return by_element(elements, values, lambda build, *xs: frames.merge(build, list(xs), kind))
    data = is_traced.index(True)
    constant = values[1 - data]
    if len(values) != 2 or isinstance(constant, Traced):
        raise Unsupported(f"cannot {operation} these operands")
    terms: dict[str, tuple[Operand, Operand]] = {
        "add": (1, constant),
        "subtract": (-1, constant) if data else (1, -constant),
        "multiply": (constant, 0),
    }
    if operation == "divide" and not data and np.all(constant):
        terms["divide"] = (1 / constant, 0)
    if operation not in terms:
        raise Unsupported("cannot be used with this constant")
    return by_element(elements, [values[data], *terms[operation]], frames.affine)


def dense(elements: Elements, ids: np.ndarray, weights: np.ndarray, bias: np.ndarray) -> Traced:
    """`weights` is (rows, columns)."""
    # PyTorch flattens channel by channel. Reordering the weights spares a copy on the device.
    order = ids.reshape(-1, ids.shape[-1]).max(axis=0).argsort(kind="stable")
    return by_row(
        elements,
        ids[..., order],
        lambda x: frames.dense(elements.build, x, weights[:, order], bias),
    )


def softmax(elements: Elements, ids: np.ndarray, axis: int) -> Traced:
    return Traced(by_row(elements, ids.swapaxes(axis, -1), frames.softmax).ids.swapaxes(axis, -1))


def embed(elements: Elements, ids: np.ndarray, table: np.ndarray) -> Traced:
    is_own = ids != OTHER_SEQUENCE
    tokens = elements.tensor(ids[is_own][None])
    result = np.full((*ids.shape, table.shape[1]), OTHER_SEQUENCE)
    result[is_own] = elements.ids_of(frames.embed(elements.build, tokens, table, False))
    return Traced(result)


def along_time(
    elements: Elements, ids: np.ndarray, axis: int, lower: Callable[[Tensor], Tensor]
) -> Traced:
    """For an operation that changes the number of frames along an axis, and not their width."""
    by_frame = np.moveaxis(ids, axis, 0)
    is_own = (by_frame != OTHER_SEQUENCE).any(axis=0)
    made = elements.ids_of(lower(elements.tensor(by_frame[:, is_own], sequence=True)))
    result = np.full((len(made), *is_own.shape), OTHER_SEQUENCE)
    result[:, is_own] = made
    return Traced(np.moveaxis(result, 0, axis))


def pad(elements: Elements, ids: np.ndarray, axis: int, before: int, after: int) -> Traced:
    return along_time(elements, ids, axis, lambda x: windows.pad(elements.build, x, before, after))


def pool_globally(
    elements: Elements, ids: np.ndarray, axes: Sequence[int], largest: bool
) -> Traced:
    """The axes go."""
    ordered = np.moveaxis(ids, axes, range(len(axes)))
    by_frame = ordered.reshape(-1, *ordered.shape[len(axes) :])
    pooled = along_time(
        elements, by_frame, 0, lambda x: windows.pool_globally(elements.build, x, largest)
    )
    return Traced(pooled.ids[0])


def over_windows(elements: Elements, ids: np.ndarray, lower: Callable[[Tensor], Tensor]) -> Traced:
    """For a convolution or pooling of (batch, channels, steps)."""
    x = elements.tensor(first_of_batch(ids, 0).T, sequence=True)
    return in_batch(elements.ids_of(lower(x)).T, 0, len(ids))


@dataclass(frozen=True)
class Direction:
    cell: CellWeights
    initial: Sequence[Operand]  # for each state, (batch, units)
    backwards: bool


def recurrent(elements: Elements, ids: np.ndarray, directions: Sequence[Direction]) -> list[Traced]:
    """From (steps, batch, features), the outputs as (steps, directions, batch, units), and then
    each final state as (directions, batch, units).
    """
    build, batch = elements.build, ids.shape[1]
    x = elements.tensor(first_of_batch(ids, 1), sequence=True)
    outputs, finals = [], []
    for side in directions:
        y, states = recur(build, x, side.cell, _initial(elements, side.initial), side.backwards)
        outputs.append(elements.ids_of(reversed_in_time(build, y) if side.backwards else y))
        finals.append([elements.ids_of(state)[0] for state in states])
    return [
        in_batch(np.stack(outputs, axis=1), 2, batch),
        *(in_batch(np.stack(sides), 1, batch) for sides in zip(*finals, strict=True)),
    ]


def _initial(elements: Elements, given: Sequence[Operand]) -> list[Tensor | np.ndarray]:
    """Empty if all are zero, which is what a reset gives."""
    states: list[Tensor | np.ndarray] = []
    for state in given:
        if isinstance(state, Traced):
            states.append(elements.tensor(first_of_batch(state.ids, 0)[None], sequence=False))
        elif np.ptp(state, axis=0).any():
            raise Unsupported("starts each sequence of the batch from a state of its own")
        else:
            states.append(np.asarray(state)[0])
    return states if any(isinstance(s, Tensor) or s.any() for s in states) else []
