"""State that a cell can keep in itself, which costs less than being told it."""

from dataclasses import replace

import numpy as np

from edgernn.importers.tensors.graph import TensorGraph, places_in
from edgernn.importers.tensors.ids import OTHER_SEQUENCE, ZERO
from edgernn.importers.tensors.in_frame import CellSteps
from edgernn.importers.tensors.in_time import Scan
from edgernn.importers.tensors.moves import Last
from edgernn.importers.tensors.operation import Delayed


def carried_cell(graph: TensorGraph, operation: Scan | CellSteps) -> np.ndarray | None:
    """h = cell(x, from s), next s = the final h  ->  h = cell(x, is_carried=True)"""
    if not resumes(graph, operation):
        return None
    # Within a frame, a cell runs at every step of its stage, and once for each of the cell's steps.
    if isinstance(operation, CellSteps) and not (graph.is_step and operation.shape[1] == 1):
        return None
    *given, first = operation.operands
    carried = replace(operation, operands=(*given, np.full_like(first, ZERO)), is_carried=True)
    return graph.add(carried, like=operation)


def resumes(graph: TensorGraph, cell: Scan | CellSteps) -> bool:
    """Whether the cell starts each call exactly where it ended the one before."""
    first = cell.operands[-1]
    following = np.full_like(first, OTHER_SEQUENCE)
    for maker in graph.makers(first):
        if isinstance(maker, Delayed) and maker.following is not None:
            is_its = np.isin(first, maker.ids)
            following[is_its] = maker.following.flat[places_in(maker, first[is_its])]
    return np.array_equal(final_frames(graph, following, cell), final_states(cell))


def final_states(cell: Scan | CellSteps) -> np.ndarray:
    """As (bands, states, units). Of a scan, these are a sequence, whose last frame is meant."""
    return cell.ids if isinstance(cell, Scan) else cell.ids[:, -1]


def final_frames(graph: TensorGraph, ids: np.ndarray, cell: Scan | CellSteps) -> np.ndarray:
    """The ids as `final_states` would have them: for a scan, what they are the last frame of."""
    if isinstance(cell, CellSteps):
        return ids
    sources = np.full_like(ids, OTHER_SEQUENCE)
    for maker in graph.makers(ids):
        if isinstance(maker, Last):
            is_its = np.isin(ids, maker.ids)
            sources[is_its] = maker.operands[0][places_in(maker, ids[is_its])]
    return sources
