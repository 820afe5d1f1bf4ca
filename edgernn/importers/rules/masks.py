"""Masks that a converter has spelt out as comparisons, products and choices.

The graph's masks only promise to be above 0 where a frame is data, but a converted model computes
with its masks as the numbers 1 and 0. So a mask that is found first becomes number(mask), which is
Where(mask, 1, 0). The later rules take that off again wherever only the choice matters.
"""

from dataclasses import replace

import numpy as np

from edgernn.importers.tensors.graph import TensorGraph, places_in
from edgernn.importers.tensors.ids import ZERO, constants_of, ids_of_constants
from edgernn.importers.tensors.in_frame import (
    Apply,
    Combine,
    Compare,
    Embed,
    Masking,
    Reduce,
    TokenMask,
    Where,
)
from edgernn.importers.tensors.in_time import Hold, PoolAll, Scan
from edgernn.importers.tensors.moves import Last, Pick, Reverse
from edgernn.importers.tensors.operation import Data, Operation

ONE = int(ids_of_constants(1))


def spelt_out_mask(graph: TensorGraph, operation: Reduce | Compare) -> np.ndarray | None:
    """any(x != value)  ->  number(the mask of Masking(x)), and ids != 0  ->  number(TokenMask)

    x must be a whole frame of an input or an embedding. A frame of one element needs no `any`.
    """
    comparison = _comparison_for_any(graph, operation)
    if not comparison or comparison.test is not np.not_equal:
        return None
    x, other = comparison.operands
    frame = _frame_behind(graph, x)
    source = graph.maker(frame)
    if not source or not source.length or not np.array_equal(np.unique(frame), source.ids):
        return None
    if other[0] > ZERO or (other != other[0]).any():
        return None
    mask = _mask_of(graph, source, float(constants_of(other)[0]), operation)
    if mask is None:
        return None
    if graph.is_step:
        mask = graph.add(Last((mask,)), like=operation)
    return graph.add(Where((mask, np.array([ONE]), np.array([ZERO]))), like=operation)


def _frame_behind(graph: TensorGraph, ids: np.ndarray) -> np.ndarray:
    """A step model reads its one frame as a vector. Other ids stay as they are."""
    last = graph.maker(ids)
    if graph.is_step and isinstance(last, Last):
        return last.operands[0][places_in(last, ids)]
    return ids


def _comparison_for_any(graph: TensorGraph, operation: Reduce | Compare) -> Compare | None:
    if operation.ids.size > 1:
        return None
    if isinstance(operation, Compare):
        return operation
    source = graph.source_of(operation.operands[0])
    return source if isinstance(source, Compare) and operation.how == "max" else None


def _mask_of(
    graph: TensorGraph, source: Operation, value: float, like: Operation
) -> np.ndarray | None:
    if isinstance(source, Embed):
        is_data = (source.table != value).any(axis=1, keepdims=True)
        return graph.add(Embed(source.operands, is_data.astype(float)), like)
    if not isinstance(source, Data):
        return None
    if not source.is_tokens:
        return graph.add(Masking((source.ids,), value), like)[-1:]
    return graph.add(TokenMask((source.ids,)), like) if value == 0 else None


def _mask_behind(graph: TensorGraph, numbers: np.ndarray) -> np.ndarray | None:
    """The mask, if each of these ids is number(mask) of one and the same."""
    source = graph.source_of(numbers[:1]) if (numbers == numbers[0]).all() else None
    if not isinstance(source, Where):
        return None
    mask, chosen, other = source.operands
    return mask if chosen[0] == ONE and other[0] == ZERO else None


def product_with_mask(graph: TensorGraph, operation: Combine) -> np.ndarray | None:
    """x * number(mask)  ->  Where(number(mask), x, 0)"""
    if operation.how != "multiply":
        return None
    for x, numbers in (operation.operands, operation.operands[::-1]):
        if _mask_behind(graph, numbers) is not None:
            return graph.add(Where((numbers, x, np.full_like(x, ZERO))), like=operation)
    return None


def masked_input(graph: TensorGraph, operation: Where) -> np.ndarray | None:
    """Where(number(the mask of Masking(x)), x, 0)  ->  the frame of Masking(x)

    For an embedding and its mask, the zeros go into the table.
    """
    numbers, x, other = operation.operands
    mask = _mask_behind(graph, numbers)
    if mask is None or (other != ZERO).any():
        return None
    zeroed = _zeroed_at_source(graph, _frame_behind(graph, x), _frame_behind(graph, mask))
    if zeroed is None or not graph.is_step:
        return zeroed
    return graph.add(Last((zeroed,)), like=operation)


def _zeroed_at_source(graph: TensorGraph, x: np.ndarray, mask: np.ndarray) -> np.ndarray | None:
    source, masker = graph.maker(x), graph.maker(mask)
    if not source or not masker or mask[0] != masker.ids.flat[-1]:
        return None
    if isinstance(masker, Masking) and graph.maker(masker.operands[0]) is source:
        return masker.ids[places_in(source, x)]
    if not isinstance(masker, Embed) or not isinstance(source, Embed):
        return None
    if not np.array_equal(masker.operands, source.operands):
        return None
    zeroed = Embed(source.operands, source.table * (masker.table[:, -1:] > 0))
    return graph.add(zeroed, like=source)[places_in(source, x)]


def masked_mean(graph: TensorGraph, operation: Combine) -> np.ndarray | None:
    """sum(Where(number(mask), x, 0)) / sum(number(mask))  ->  PoolAll(x, mask, "mean")

    Both sums are along time.
    """
    if operation.how != "multiply":
        return None
    total, share = operation.operands
    reciprocal = graph.source_of(share)
    if not isinstance(reciprocal, Apply) or not reciprocal.is_power(-1):
        return None
    terms, counted = _summed(graph, total), _summed(graph, reciprocal.operands[0])
    if terms is None or counted is None or _mask_behind(graph, counted) is None:
        return None
    choice = graph.source_of(terms)
    if not isinstance(choice, Where):
        return None
    numbers, x, other = choice.operands
    if not np.array_equal(numbers, counted) or (other != ZERO).any():
        return None
    return graph.add(PoolAll((x, numbers[:1]), "mean"), like=operation)


def _summed(graph: TensorGraph, sums: np.ndarray) -> np.ndarray | None:
    """The sequence whose sums along time these are."""
    pooling = graph.maker(sums)
    if not isinstance(pooling, PoolAll) or pooling.how != "sum":
        return None
    return pooling.operands[0][places_in(pooling, sums)]


def plain_mask(graph: TensorGraph, operation: Where | Scan | Hold | PoolAll) -> np.ndarray | None:
    """Scan(x, number(mask))  ->  Scan(x, mask), and likewise for all else that takes a mask."""
    place = 0 if isinstance(operation, Where) else 1
    operands = list(operation.operands)
    mask = _moved_mask_behind(graph, operands[place]) if operands[place].size else None
    if mask is None:
        return None
    operands[place] = np.full_like(operands[place], mask[0])
    return graph.add(replace(operation, operands=tuple(operands)), like=operation)


def _moved_mask_behind(graph: TensorGraph, numbers: np.ndarray) -> np.ndarray | None:
    """Reverse(number(mask)) is number(Reverse(mask)), and so is one frame of it."""
    move = graph.maker(numbers)
    if not isinstance(move, Reverse | Pick | Last):
        return _mask_behind(graph, numbers)
    mask = _moved_mask_behind(graph, move.operands[0][places_in(move, numbers)])
    return None if mask is None else graph.add(replace(move, operands=(mask,)), like=move)
