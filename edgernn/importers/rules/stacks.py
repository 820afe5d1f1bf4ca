"""Make sequences again of what a model computes step by step."""

from dataclasses import replace
from typing import Any

import numpy as np

from edgernn.importers.ops.frames import FEWEST_STEPS
from edgernn.importers.tensors.graph import TensorGraph, places_in
from edgernn.importers.tensors.ids import NO_IDS, OTHER_SEQUENCE
from edgernn.importers.tensors.in_frame import InFrame, Reduce
from edgernn.importers.tensors.in_time import FrameWindows, PoolAll
from edgernn.importers.tensors.moves import Flatten, Last, Pick, Repeat, Reverse, Shift, Stack
from edgernn.importers.tensors.operation import Operation
from edgernn.importers.tensors.window import Window

DEEPEST = 200  # operations that one step takes, one after another


def pooled_steps(graph: TensorGraph, operation: Reduce) -> np.ndarray | None:
    """Reduce(x[0], x[1], ...)  ->  PoolAll(Stack(x[0], x[1], ...))

    The steps of a cell that is unrolled backwards show as a sequence only once the cell is found.
    """
    rows = operation.operands[0].T
    if len(rows) < FEWEST_STEPS or len(rows) not in graph.timeline.picked:
        return None
    if (graph.steps_of(rows) != np.arange(len(rows))[:, None]).any():
        return None
    sequence = graph.add(Stack((rows,), graph.timeline.length_of_stack(len(rows))), like=operation)
    return graph.add(PoolAll((sequence, NO_IDS), operation.how), like=operation)


def rolled_up(graph: TensorGraph, operation: Stack) -> np.ndarray | None:
    """Stack(f(x[0]), f(x[1]), ...)  ->  f(x)

    The steps may also be reversed, cropped or strided. Stack(v, v, ...) becomes Repeat(v).
    """
    if graph.is_step:  # all is computed on vectors, and only an output is a frame
        return None
    (rows,) = operation.operands
    if _has_steps_side_by_side(graph, rows):  # one buffer of the sequence then serves for all
        if (rows == rows[0]).all():
            return graph.add(Repeat((rows[0],), operation.frames), like=operation)
        if np.unique(rows).size == rows.size:
            return None
    ids = _Roller(graph, operation).sequence_of(rows)
    return None if np.array_equal(ids, operation.ids) else ids


def _has_steps_side_by_side(graph: TensorGraph, rows: np.ndarray) -> bool:
    """Whether each row is several steps of one sequence, as after a reshape."""
    picks = graph.makers(rows)
    if not all(isinstance(pick, Pick | Last) for pick in picks):
        return False
    sequences = {pick.operands[0].tobytes() for pick in picks}
    return len(sequences) == 1 and len(graph.makers(rows[0])) > 1


class _Roller:
    def __init__(self, graph: TensorGraph, stack: Stack) -> None:
        self._graph, self._stack = graph, stack
        self._known: dict[bytes, np.ndarray] = {}

    def sequence_of(self, rows: np.ndarray, depth: int = 0) -> np.ndarray:
        """The ids of a sequence whose frames are the rows."""
        if rows.tobytes() in self._known:
            return self._known[rows.tobytes()]
        columns, places = np.unique(rows, axis=1, return_inverse=True)
        ids = np.full(columns.shape[1], OTHER_SEQUENCE)
        makers = self._graph.maker_numbers(columns)
        _, groups = np.unique(makers, axis=1, return_inverse=True)
        for group in np.unique(groups):
            made = self._of_one_kind(columns[:, groups == group], depth)
            if made is not None:
                ids[groups == group] = made.ravel()
        ids = ids[places]
        is_left = ids == OTHER_SEQUENCE
        if is_left.all() and not depth:
            return self._stack.ids
        if is_left.any():
            ids[is_left] = self._add(Stack((rows[:, is_left],), self._stack.frames))
        self._known[rows.tobytes()] = ids
        return ids

    def _of_one_kind(self, rows: np.ndarray, depth: int) -> np.ndarray | None:
        """Each row comes from one operation."""
        graph, is_lone = self._graph, len(rows) == 1 and self._graph.timeline.steps == 1
        are_equal = (rows == rows[0]).all()
        if are_equal and rows[0, 0] < 0:
            return rows[0]
        makers = [graph.maker(row) for row in rows]
        steps = graph.steps_of(rows).max(axis=1)
        if are_equal and not (is_lone and steps[0] == 0):
            return self._add(Repeat((rows[0],), self._stack.frames))
        if all(isinstance(maker, Pick | Last) for maker in makers):
            return self._of_picks(rows, makers, steps)
        is_one_vector = len(set(makers)) == 1 and not np.ptp(steps) and not is_lone
        return None if is_one_vector or depth == DEEPEST else self._of_alike(rows, depth)

    def _of_picks(self, rows: np.ndarray, picks: list[Any], steps: np.ndarray) -> np.ndarray | None:
        timeline = self._graph.timeline
        sources = [
            pick.operands[0][places_in(pick, row)] for pick, row in zip(picks, rows, strict=True)
        ]
        x, strides = sources[0], set(np.diff(steps).tolist()) or {1}
        length = self._graph.length_of(x)
        if not length or (np.array(sources) != x).any() or len(strides) > 1:
            return None
        count, stride, first = timeline.count(length), strides.pop(), int(steps[0])
        if len(rows) < count:
            timeline.fix(length)
        elif length != self._stack.frames:
            timeline.rely_on(length, self._stack.frames)
        if stride < 0:
            x, stride, first = self._add(Reverse((x,))), -stride, count - 1 - first
        if first or -(-count // stride) > len(rows):
            covered = (len(rows) - 1) * stride + 1
            x = self._add(Shift((x,), length.then(covered - count), first))
        return x if stride == 1 else self._add(FrameWindows((x,), Window(1, stride)))

    def _of_alike(self, rows: np.ndarray, depth: int) -> np.ndarray | None:
        first, *others = sources = [self._graph.source_of(row) for row in rows]
        if first is None or not all(other and _are_alike(first, other) for other in others):
            return None
        operands = []
        for number, operand in enumerate(first.operands):
            by_step = np.stack([source.operands[number].ravel() for source in sources if source])
            operands.append(self.sequence_of(by_step, depth + 1).reshape(operand.shape))
        return self._graph.add(replace(first, operands=tuple(operands)), self._graph.maker(rows[0]))

    def _add(self, operation: Operation) -> np.ndarray:
        return self._graph.add(operation, like=self._stack)


def _are_alike(first: InFrame, second: InFrame) -> bool:
    """Whether they differ only in their operands' ids."""
    shapes = [[x.shape for x in operation.operands] for operation in (first, second)]
    if type(first) is not type(second) or shapes[0] != shapes[1]:
        return False
    pairs = zip(first.settings.values(), second.settings.values(), strict=True)
    return all(np.array_equal(ours, theirs) for ours, theirs in pairs)


def frames_of_stack(graph: TensorGraph, operation: Pick | Last | Flatten) -> np.ndarray | None:
    """Pick(Stack(a, b, c), step 1)  ->  b, and likewise for Last and Flatten, and of a Repeat."""
    (frame,) = operation.operands
    maker = graph.maker(frame)
    if not isinstance(maker, Stack | Repeat):
        return None
    count = graph.timeline.count(maker.frames)
    if isinstance(maker, Stack) or not isinstance(operation, Last):
        graph.timeline.rely_on(maker.frames)
    rows = np.broadcast_to(maker.operands[0], (count, maker.ids.size))[:, places_in(maker, frame)]
    if isinstance(operation, Flatten):
        return rows
    return rows[operation.step if isinstance(operation, Pick) else -1]
