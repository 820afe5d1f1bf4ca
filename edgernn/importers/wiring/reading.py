"""One way to read a program: which inputs get data, how that is laid out, and which are state."""

from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from edgernn.graph.buffers import Arrays
from edgernn.graph.structure import Length
from edgernn.importers.ops import frames
from edgernn.importers.ops.operands import real_ids
from edgernn.importers.refusals import Unsupported, blaming
from edgernn.importers.rules.rewriting import find_cells, prepare_for_scheduling
from edgernn.importers.source import DataShapes
from edgernn.importers.tensors.graph import TensorGraph
from edgernn.importers.tensors.ids import OTHER_SEQUENCE
from edgernn.importers.tensors.in_frame import ArgMax, Embed
from edgernn.importers.tensors.operation import Data, Delayed
from edgernn.importers.tensors.tensor import Operand, Tensor, TimeAxis
from edgernn.importers.tensors.timeline import Timeline
from edgernn.importers.wiring import outputs, states
from edgernn.importers.wiring.layouts import Layout
from edgernn.importers.wiring.pairing import Pairing, Rival, find_pairing
from edgernn.importers.wiring.program import Program


@dataclass(frozen=True)
class Wired:
    """A program that has been read at some shapes, and is ready to be scheduled."""

    graph: TensorGraph
    shapes: DataShapes
    pairing: Pairing
    output_shapes: dict[str, tuple[int, ...]]  # of all the model's outputs
    orders: dict[str, outputs.FrameOrder]  # of those that the export gives
    cell_states: set[str]  # inputs that are surely state, since a cell starts from them and ends so

    @property
    def pairs(self) -> dict[str, states.Pair]:
        return self.pairing.pairs

    @property
    def rivals(self) -> list[Rival]:
        """But for those that would hand a cell another state than the one that it ended in."""
        return [
            rival
            for rival in self.pairing.rivals
            if not rival.is_weak or self.cell_states.isdisjoint(rival.outputs)
        ]

    @property
    def unconfirmed(self) -> list[str]:
        return [name for name in self.pairing.unconfirmed if name not in self.cell_states]


@dataclass(eq=False)
class Reading:
    program: Program
    layouts: dict[str, Layout]  # of the inputs that get data
    fixed: Arrays
    named_pairs: dict[str, str]
    feedback: str | None = None
    is_step: bool = False  # all that a call takes is one frame
    has_streams: bool = False  # each sequence of the data has several frames
    # How far the latest attempt came: the model's operators read, and whether it was then paired.
    progress: tuple[int, bool] = (0, False)
    latest: Wired = field(init=False)

    @cached_property
    def first_states(self) -> Arrays:
        """Of the inputs that get neither data nor a fixed value."""
        return {
            name: np.zeros([size or 1 for size in declared.shape], declared.dtype)
            for name, declared in self.program.inputs.items()
            if name not in self.layouts and name not in self.fixed
        }

    def wired(self, shapes: DataShapes) -> Wired:
        """`shapes` are those of one sequence of each input. Raises Refusal if it does not work."""
        if not hasattr(self, "latest") or self.latest.shapes != shapes:
            graph = TensorGraph(self._timeline(shapes), self.is_step)
            with blaming(graph), np.errstate(all="ignore"):
                self.latest = self._wired(graph, shapes)
        return self.latest

    def as_read(self, shapes: DataShapes) -> TensorGraph:
        """The graph before any rule, with the state wired as in the latest reading."""
        graph = TensorGraph(self._timeline(shapes), self.is_step)
        with blaming(graph), np.errstate(all="ignore"):
            delays, results = self._read(graph, shapes)
            _hand_back(delays, results, self.latest.pairs)
        return graph

    def _timeline(self, shapes: DataShapes) -> Timeline:
        """The first input that has steps sets the length. Others of that length vary with it."""
        counts = {
            name: layout.frames_and_width(shapes[name])[0]
            for name, layout in self.layouts.items()
            if layout.has_steps and name != self.feedback
        }
        steps = next(iter(counts.values()), 1)
        declared = [self.layouts[name].shape[0] for name in counts if counts[name] == steps]
        return Timeline(steps, is_declared=not declared or any(declared))

    def _read(
        self, graph: TensorGraph, shapes: DataShapes
    ) -> tuple[dict[str, Delayed], dict[str, Tensor]]:
        """Gives the inputs that may be state, and the outputs."""
        inputs: dict[str, Operand] = {
            name: self._data(graph, name, shapes) for name in self.layouts
        }
        delays = {}
        for name, zeros in self.first_states.items():
            delays[name] = Delayed((), name, zeros.shape, may_be_reset=True)
            inputs[name] = Tensor(graph, graph.add(delays[name]))
        try:
            made = self.program.read(graph, inputs | self.fixed)
        finally:
            self.progress = graph.layers_entered, False
        results = {}
        for name, y in made.items():
            graph.layer = name
            if not isinstance(y, Tensor):
                y = Tensor(graph, real_ids(y))
            results[name], graph.outputs[name] = y, real_ids(y)
        return delays, results

    def _data(self, graph: TensorGraph, name: str, shapes: DataShapes) -> Tensor:
        layout = self.layouts[name]
        count, width = layout.frames_and_width(shapes[name])
        varies = count == graph.timeline.steps and name != self.feedback
        length = (Length() if varies else Length.fixed(count)) if layout.has_steps else None
        ids = graph.add(Data((), name, (width,), length, layout.is_tokens))
        numbers = "whole" if layout.declared.is_integer else "real"
        x = Tensor(graph, ids[None], length and TimeAxis(0, length), numbers)  # type: ignore[arg-type]
        return layout.arranged(frames.whole(x) if self.is_step else x)

    def _wired(self, graph: TensorGraph, shapes: DataShapes) -> Wired:
        delays, results = self._read(graph, shapes)
        self._check_tokens(graph)
        candidates = {name: states.ids_for_pairing(y) for name, y in results.items()}
        state_ids = {name: delay.ids for name, delay in delays.items()}
        pairing = find_pairing(graph, self.program, state_ids, candidates, self.named_pairs)
        _hand_back(delays, results, pairing.pairs)
        for name in delays.keys() - pairing.pairs.keys():
            states.start_at_zero(graph, delays[name])
        graph.settle()
        self.progress = graph.layers_entered, True

        written = len(graph.operations)
        shows_states = self.program.shows_states and not self.is_step
        bundles = {
            n
            for n, ids in candidates.items()
            if shows_states and pairing.pairs and states.bundles_states(graph, ids)
        }
        shows_states = not find_cells(graph) and shows_states
        cell_states = states.states_of_cells(graph, state_ids, written)
        hidden = pairing.handed_back & bundles if shows_states else pairing.handed_back
        given = {name: replace(y, ids=graph.outputs[name]) for name, y in results.items()}
        shaped = {}
        for name in [name for name in given if name not in hidden] or list(given):
            graph.layer = name
            answers = self._answers_every_frame(graph, pairing, name, shows_states)
            shaped[name] = self._shaped(outputs.checked_output(given[name]), answers)
        graph.outputs = {name: y.ids[y.ids != OTHER_SEQUENCE] for name, y in shaped.items()}
        prepare_for_scheduling(graph)
        self._check_state(graph)
        output_shapes = {name: ids.shape for name, ids in candidates.items()}
        orders = {name: outputs.FrameOrder.of(y) for name, y in shaped.items()}
        return Wired(graph, shapes, pairing, output_shapes, orders, cell_states)

    def _check_tokens(self, graph: TensorGraph) -> None:
        embeddings = [op for op in graph.operations if isinstance(op, Embed)]
        embedded = {graph.maker(embedding.operands[0]) for embedding in embeddings}
        for data in graph.inputs:
            if data.is_tokens and data not in embedded:
                graph.layer, self.progress = data.name, (0, False)
                raise Unsupported("is not an input of token ids")

    def _check_state(self, graph: TensorGraph) -> None:
        """Between the frames of a call, only a cell can keep its state."""
        live = graph.live() if not self.is_step else []
        for operation in live:
            if any(isinstance(m, Delayed) for x in operation.operands for m in graph.makers(x)):
                graph.layer = operation.layer
                raise Unsupported(
                    "reads state that is not a cell's own, so a call must be one frame"
                )
        if any(isinstance(operation, Delayed) for operation in live):
            raise Unsupported("is state that is not a cell's own, so a call must be one frame")

    def _shaped(self, y: Tensor, answers_every_frame: bool) -> Tensor:
        first = next(iter(self.layouts.values()))
        if self.is_step:
            return outputs.as_one_frame(y) if first.has_steps and not first.is_tokens else y
        if self.program.is_batch_first and y.ndim > 2:
            return outputs.batch_first(y)
        # A loop of one turn does not show which axis of its result is time.
        is_one_step = y.graph.timeline.steps == 1 and first.has_steps and y.ndim > 2
        if (
            answers_every_frame or (is_one_step and not self.program.shows_states)
        ) and y.frames == 1:
            return outputs.as_one_frame(y)
        if isinstance(y.graph.maker(y.ids[y.ids >= 0]), ArgMax) and y.time:
            return y  # it has lost its axis of features, and not that of steps
        if self.program.is_batch_first:
            return outputs.batch_first(y)
        return outputs.by_operations(y, first.axes)

    def _answers_every_frame(
        self, graph: TensorGraph, pairing: Pairing, output: str, shows_states: bool
    ) -> bool:
        """Whether this is a step model, whose outputs have an axis of steps as its data does."""
        is_one_frame = all(graph.timeline.count(data.length) == 1 for data in graph.inputs)
        has_steps = any(len(layout.shape) == 2 for layout in self.layouts.values())
        results = graph.outputs.keys() - pairing.handed_back
        is_final_state = bool(results) and output not in results  # shown beside the results
        is_wanted = not shows_states or (self.has_streams and not is_final_state)
        return bool(pairing.pairs) and is_one_frame and has_steps and is_wanted


def _hand_back(
    delays: dict[str, Delayed], results: dict[str, Tensor], pairs: dict[str, states.Pair]
) -> None:
    for name, pair in pairs.items():
        vectors = {output: frames.whole(results[output]).ids for output in pair.outputs}
        delays[name].following = pair.taken(vectors)
