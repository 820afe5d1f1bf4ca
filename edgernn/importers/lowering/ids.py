"""Arrays of ids, which stand in for tensors while a model transposes, slices and joins them.

Exporters wrap each layer in their own mix of these. Rearranging runs on the ids, and a layer then
reads from them what it has been given. An id of 0 or more is an element of the first sequence in
the batch. A constant's id holds its value, so that constants and data can lie in one array.
"""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from edgernn.importers.lowering.builder import Unsupported

OTHER_SEQUENCE = -1  # the id of every element of the rest of the batch
ZERO = -2  # the id of the constant 0. Other constants lie below it
MIXES_SEQUENCES = "mixes the sequences of a batch"


@dataclass(frozen=True)
class Traced:
    """A tensor of any shape that depends on the model's input."""

    ids: np.ndarray
    # Real numbers that were cast to integers are "truncated". Only as token ids are they unchanged.
    numbers: Literal["real", "whole", "truncated"] = "real"


Operand = Traced | np.ndarray  # an array is a constant


def ids_of(operand: Operand) -> np.ndarray:
    if isinstance(operand, Traced):
        return operand.ids
    return np.asarray(ZERO - np.asarray(np.float32(operand) + 0).view(np.uint32).astype(np.int64))


def constants_of(ids: np.ndarray) -> np.ndarray:
    return np.asarray(ZERO - ids).astype(np.uint32).view(np.float32)


def operand_of(ids: np.ndarray) -> Operand:
    """The inverse of ids_of."""
    return constants_of(ids) if (ids <= ZERO).all() else Traced(np.asarray(ids))


def first_of_batch(ids: np.ndarray, axis: int) -> np.ndarray:
    """The first sequence, where `axis` must be the one that counts sequences."""
    first, *others = np.moveaxis(ids, axis, 0)
    if any((other >= 0).any() for other in others):
        raise Unsupported(MIXES_SEQUENCES)
    return first


def in_batch(ids: np.ndarray, axis: int, size: int) -> np.ndarray:
    """The inverse of first_of_batch."""
    return np.stack([ids, *[np.full_like(ids, OTHER_SEQUENCE)] * (size - 1)], axis)


def is_own(ids: np.ndarray) -> np.ndarray:
    """For each row along the last axis, whether it belongs to the first sequence."""
    return (ids >= 0).any(axis=-1) | (ids != OTHER_SEQUENCE).all(axis=-1)


def tidy_order(rows: np.ndarray) -> np.ndarray:
    """An order for the columns that gives long runs, which spares copies on the device."""
    data = rows[:, (rows >= 0).any(axis=0)]
    fullest = rows[(data >= 0).sum(axis=1).argmax()]
    orders = [np.arange(rows.shape[1]), rows.max(axis=0).argsort(kind="stable")]
    orders.append(fullest.argsort(kind="stable"))
    sample = rows[:: len(rows) // 16 + 1]
    return min(orders, key=lambda order: np.count_nonzero(np.diff(sample[:, order]) != 1))


def first_appearances(ids: np.ndarray) -> np.ndarray:
    """The ids of data, each once, in the order in which they come."""
    data = ids[ids >= 0]
    return data[np.sort(np.unique(data, return_index=True)[1])]
