"""What a graph does with the axis that a reading takes for time. A wrong axis shows in that."""

import numpy as np

from edgernn.importers.tensors.graph import TensorGraph
from edgernn.importers.tensors.in_frame import ByBand, ByElement, CellSteps, InFrame
from edgernn.importers.tensors.in_time import FrameWindows, Pool, Scan
from edgernn.importers.tensors.moves import Flatten, Last, Move, Repeat, Stack
from edgernn.importers.tensors.operation import Operation


class UseOfTime:
    def __init__(self, graph: TensorGraph) -> None:
        self._graph = graph
        self.crosses_frames = False  # some operation reads or moves several frames
        self.has_layer_along_time = False  # a cell or a window runs over the frames as they came
        self.is_turned = False  # a cell runs across a frame, or a whole sequence is transposed
        self.stored_sequences = 0
        # By the id of a vector's element: the first and the last frame that it comes from, as
        # shares of a flattened sequence. The last row is for the ids below 0.
        self._earliest = np.full(graph.size + 1, np.inf, np.float32)
        self._latest = np.full(graph.size + 1, -np.inf, np.float32)
        self._remade: set[Operation] = set()  # sequences whose frames each hold all of another
        for operation in graph.live():
            self._follow_vectors(operation)
            self._look_at(operation)

    def _follow_vectors(self, operation: Operation) -> None:
        if isinstance(operation, Flatten) and operation.count > 1:
            shares = np.linspace(0, 1, operation.count)[:, None]
            self._earliest[operation.ids] = self._latest[operation.ids] = shares
        elif isinstance(operation, InFrame) and operation.length is None:
            read = _read_for_each(operation).clip(-1)
            self._earliest[operation.ids] = self._earliest[read].min(axis=-1)
            self._latest[operation.ids] = self._latest[read].max(axis=-1)

    def _look_at(self, operation: Operation) -> None:
        graph, timeline = self._graph, self._graph.timeline
        length = graph.length_of(*operation.operands)
        has_frames = length is not None and (timeline.count(length) > 1 or timeline.is_open(length))
        self.crosses_frames |= has_frames and not isinstance(operation, InFrame)
        if timeline.count(length) > 1 or timeline.count(operation.length) > 1:
            self.stored_sequences += _stores_frames(operation)
        if any(self._remade.intersection(graph.makers(ids)) for ids in operation.operands):
            self._remade.add(operation)
        elif has_frames and isinstance(operation, Scan | FrameWindows | Pool):
            self.has_layer_along_time = True
        if isinstance(operation, Stack | Repeat):
            self._look_at_stack(operation)
        self.is_turned |= isinstance(operation, Scan) and len(operation.ids) > 1
        self.is_turned |= isinstance(operation, CellSteps) and timeline.count(length) > 1

    def _look_at_stack(self, stack: Stack | Repeat) -> None:
        if self._graph.timeline.count(stack.frames) == 1:
            return
        rows = np.atleast_2d(stack.operands[0]).clip(-1)
        earliest, latest = self._earliest[rows], self._latest[rows]
        spans = latest.max(axis=1) - earliest.min(axis=1)  # -inf for a row that has no frame
        if (spans == 1).any() and ((spans == 1) | (spans < 0)).all():
            self._remade.add(stack)
            only_moves = (earliest >= latest).all()  # no element has mixed several frames
            self.is_turned |= isinstance(stack, Stack) and bool(only_moves)


def _read_for_each(operation: InFrame) -> np.ndarray:
    """The ids that each element of its result comes from, along a last axis."""
    if isinstance(operation, ByElement):
        return np.stack(operation.operands, axis=-1)
    if isinstance(operation, ByBand):
        return operation.operands[0][:, None]
    return np.concatenate([ids.ravel() for ids in operation.operands])


def _stores_frames(operation: Operation) -> bool:
    if isinstance(operation, FrameWindows | Pool):
        return operation.window.after > 0
    return isinstance(operation, Move) and not isinstance(operation, Last)
