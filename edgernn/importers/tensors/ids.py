"""Ids, which name the elements of one frame.

An operation's results get ids of 0 or more, and its operands are arrays of ids. So a transpose, a
slice or a join within a frame only rearranges an array, and needs no operation. A constant's id
holds its value, so constants and data can lie in one array.
"""

import numpy as np

# edgernn runs one sequence. Where a model has a batch, this marks all of the other sequences.
# No operand holds it.
OTHER_SEQUENCE = -1
ZERO = -2  # the id of the constant 0. Other constants lie below it
NO_IDS = np.zeros(0, np.int64)


def ids_of_constants(values: np.ndarray | float) -> np.ndarray:
    floats = np.asarray(np.asarray(values, np.float32) + 0)  # adding 0 turns -0 into 0
    return np.asarray(ZERO - floats.view(np.uint32).astype(np.int64))


def constants_of(ids: np.ndarray) -> np.ndarray:
    return np.asarray(ZERO - ids).astype(np.uint32).view(np.float32)


def are_constants(ids: np.ndarray) -> bool:
    return bool((ids <= ZERO).all())


def first_appearances(ids: np.ndarray) -> np.ndarray:
    """The ids of data, each once, in the order in which they come."""
    data = ids[ids >= 0]
    _, firsts = np.unique(data, return_index=True)
    return data[np.sort(firsts)]


def places_among(ids: np.ndarray, known: np.ndarray) -> np.ndarray:
    """Where each id lies in the vector `known`, or -1 if it is not there."""
    if not known.size:
        return np.full(ids.shape, -1)
    order = known.argsort(kind="stable")
    places = order[np.searchsorted(known, ids, sorter=order).clip(max=len(known) - 1)]
    return np.where(known[places] == ids, places, -1)


def runs_of(values: np.ndarray, step: int = 1) -> list[slice]:
    """The stretches of a vector in which each value is the one before plus `step`."""
    edges = [0, *(np.flatnonzero(np.diff(values) != step) + 1).tolist(), len(values)]
    return list(map(slice, edges[:-1], edges[1:]))
