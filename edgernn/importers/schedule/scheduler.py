"""One pass over a tensor graph, which gives each operation its nodes and its stage.

A model stays in one stage for as long as it can stream.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from edgernn.errors import InputError
from edgernn.graph.model import FloatGraph
from edgernn.importers.ops import MIXES_SEQUENCES
from edgernn.importers.refusals import Unsupported, blaming
from edgernn.importers.schedule import cells, in_frame, moves, products, running, windows
from edgernn.importers.schedule.builder import FloatGraphBuilder
from edgernn.importers.schedule.finishing import add_output, finished
from edgernn.importers.schedule.groups import frames_in_step
from edgernn.importers.schedule.histories import NONE, Histories
from edgernn.importers.schedule.placement import Placement
from edgernn.importers.schedule.ports import close_feedback, open_feedback, open_inputs
from edgernn.importers.tensors import in_frame as frame_operations
from edgernn.importers.tensors import in_time as time_operations
from edgernn.importers.tensors import moves as move_operations
from edgernn.importers.tensors.graph import TensorGraph
from edgernn.importers.tensors.ids import NO_IDS, OTHER_SEQUENCE
from edgernn.importers.tensors.in_frame import CellSteps
from edgernn.importers.tensors.in_time import Scan
from edgernn.importers.tensors.operation import Delayed, Given, Operation

# Each takes the placement, the operation and its operands' addresses, and gives its result's.
SCHEDULERS: dict[type[Operation], Callable[..., np.ndarray]] = {
    frame_operations.Scale: in_frame.scale,
    frame_operations.Combine: in_frame.combine,
    frame_operations.Apply: in_frame.apply,
    frame_operations.Hypotenuse: in_frame.hypotenuse,
    frame_operations.Compare: in_frame.compare,
    frame_operations.Where: in_frame.where,
    frame_operations.Product: products.product,
    frame_operations.GroupProduct: products.group_product,
    frame_operations.Reduce: in_frame.reduction,
    frame_operations.ArgMax: in_frame.argmax,
    frame_operations.Softmax: in_frame.softmax,
    frame_operations.Normalize: in_frame.normalize,
    frame_operations.Embed: in_frame.embed,
    frame_operations.TokenMask: in_frame.token_mask,
    frame_operations.Masking: in_frame.masking,
    frame_operations.CellSteps: cells.cell_steps,
    time_operations.Scan: cells.scan,
    time_operations.FrameWindows: windows.windows,
    time_operations.Pool: windows.pool,
    time_operations.PoolAll: running.pool_all,
    time_operations.Accumulate: running.accumulate,
    time_operations.Hold: running.hold,
    time_operations.Attend: running.attend,
    move_operations.Last: moves.last,
    move_operations.Pick: moves.pick,
    move_operations.Flatten: moves.flatten,
    move_operations.Reverse: moves.reverse,
    move_operations.Shift: moves.shift,
    move_operations.Repeat: moves.repeat,
    move_operations.Join: moves.join,
    move_operations.Stack: moves.from_rows,
    move_operations.Regroup: moves.from_rows,
}


def schedule(
    graph: TensorGraph, feedback: str | None = None, clips_cells: bool = True
) -> FloatGraph:
    """For a graph that the rules have been through, and whose outputs are vectors of ids.

    The input named `feedback` becomes the model's output of one step before.
    """
    timeline = graph.timeline
    build = FloatGraphBuilder(timeline.steps, timeline.is_declared, graph.is_stateful)
    build.is_fixed = timeline.is_fixed
    build.repeats_vectors = timeline.steps > 1 and bool(graph.of_kind(move_operations.Repeat))
    with blaming(build):
        return _Scheduler(graph, build, feedback, clips_cells).run()


class _Scheduler:
    def __init__(
        self, graph: TensorGraph, build: FloatGraphBuilder, feedback: str | None, clips_cells: bool
    ) -> None:
        self._graph, self._build, self._clips_cells = graph, build, clips_cells
        self._outputs = {name: _split_endings(graph, ids) for name, ids in graph.outputs.items()}
        self._operations = graph.needed_for(ids for ids, _ in self._outputs.values())
        self._groups = frames_in_step(graph, self._operations, feedback)
        self._delays = [
            op for op in graph.operations if isinstance(op, Delayed) and op in self._groups
        ]
        self._addresses = np.full(graph.size, NONE)  # by id

        inputs = open_inputs(build, graph, self._groups, feedback)
        state = np.concatenate([NO_IDS, *(delay.ids.ravel() for delay in self._delays)])
        self._place = Placement(build, next(iter(inputs.values())).final(), len(state))
        self._addresses[state] = np.arange(len(state))
        next_values = (delay.following for delay in self._delays if delay.following is not None)
        self._following = np.concatenate([NO_IDS, *(ids.ravel() for ids in next_values)])
        self._state, self._histories = state, Histories(state, self._following)
        self._fed_back = None
        for data in graph.inputs:
            if data.name == feedback:
                inputs[data] = self._fed_back = open_feedback(build, data)
            self._addresses[data.ids] = self._place.add(inputs[data])[: data.ids.size]

    def run(self) -> FloatGraph:
        build = self._build
        for operation in self._operations:
            if not isinstance(operation, Given):
                self._schedule(operation)
        if self._fed_back and len(self._outputs) > 1:
            raise InputError(f"--feedback needs a model with one output, not {len(self._outputs)}.")
        ports = []
        for name, (ids, endings) in self._outputs.items():
            build.layer, build.group = name, 1
            output = self._place.stream(self._addresses_of(ids))
            if self._fed_back:
                close_feedback(build, self._fed_back, output, endings)
            ports.append(add_output(build, name, output, endings))
        self._close_delays()
        return finished(build, ports)

    def _schedule(self, operation: Operation) -> None:
        self._build.layer, self._build.group = operation.layer, self._groups[operation]
        for operand in operation.operands:
            self._place_histories(self._addresses_of(operand))
        ids, operands = operation.ids, map(self._addresses_of, operation.operands)
        if not self._clips_cells and isinstance(operation, Scan | CellSteps):
            operation = replace(operation, cell=replace(operation.cell, clip=0))
        made = SCHEDULERS[type(operation)](self._place, operation, *operands)
        self._addresses[ids] = made.reshape(ids.shape)

    def _place_histories(self, addresses: np.ndarray) -> None:
        unplaced = addresses[(addresses >= 0) & (addresses < len(self._state))]
        for elements in self._histories.take(unplaced, self._addresses):
            self._addresses[self._state[elements]] = self._place.with_state_placed(elements)

    def _close_delays(self) -> None:
        while self._place.open_delays:  # a next value may be state that nothing else has read
            position, state = self._place.open_delays.pop()
            if (self._following[state] == OTHER_SEQUENCE).any():
                raise Unsupported(MIXES_SEQUENCES)
            self._place.close_delay(position, self._addresses_of(self._following[state]))

    def _addresses_of(self, ids: np.ndarray) -> np.ndarray:
        return np.where(ids < 0, ids, self._addresses[ids.clip(0)])


def _split_endings(graph: TensorGraph, ids: np.ndarray) -> tuple[np.ndarray, list[str]]:
    """An output's last softmax and argmax are left to whoever decodes it."""
    endings = []
    source = graph.source_of(ids)
    if isinstance(source, frame_operations.ArgMax) and len(source.operands[0]) == 1:
        ids, endings = source.operands[0][0], ["argmax"]
        source = graph.source_of(ids)
    is_softmax = isinstance(source, frame_operations.Softmax) and not source.is_log
    if source and is_softmax and len(source.operands[0]) == 1:
        return source.operands[0][0], [*endings, "softmax"]
    return ids, endings
