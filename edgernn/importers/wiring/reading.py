"""One way to read a program: which inputs get data, how that is laid out, and which are state."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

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
from edgernn.importers.tensors.in_frame import Embed
from edgernn.importers.tensors.operation import Data, Delayed
from edgernn.importers.tensors.tensor import Operand, Tensor, TimeAxis
from edgernn.importers.tensors.timeline import Timeline
from edgernn.importers.wiring import states
from edgernn.importers.wiring.layouts import Layout
from edgernn.importers.wiring.outputs import FrameOrder, OutputShaper
from edgernn.importers.wiring.pairing import Pairing, Rival, find_pairing
from edgernn.importers.wiring.program import Program


@dataclass(frozen=True)
class Wired:
    """A program that has been read at some shapes, and is ready to be scheduled."""

    graph: TensorGraph
    shapes: DataShapes
    pairing: Pairing
    output_shapes: dict[str, tuple[int, ...]]  # of all the model's outputs
    orders: dict[str, FrameOrder]  # of those that the export gives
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


class Progress(NamedTuple):
    """How far an attempt at a reading came."""

    operators_read: int = 0
    is_paired: bool = False


@dataclass(eq=False)
class Reading:
    program: Program
    layouts: dict[str, Layout]  # of the inputs that get data
    fixed: Arrays  # from --set
    named_pairs: dict[str, str]  # from --state
    feedback: str | None = None
    is_step: bool = False  # all that a call takes is one frame
    has_streams: bool = False  # each sequence of the data has several frames
    progress: Progress = field(init=False, default=Progress())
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
            with self._new_graph(shapes) as graph:
                self.latest = self._wired(graph, shapes)
        return self.latest

    def as_read(self, shapes: DataShapes) -> TensorGraph:
        """The graph before any rule, with the state wired as in the latest reading."""
        with self._new_graph(shapes) as graph:
            delays, outputs = self._read(graph, shapes)
            states.hand_back(delays, outputs, self.latest.pairs)
        return graph

    @contextmanager
    def _new_graph(self, shapes: DataShapes) -> Iterator[TensorGraph]:
        """The first input that has steps sets the length. Others of that length vary with it."""
        counts = {
            name: layout.frames_and_width(shapes[name])[0]
            for name, layout in self.layouts.items()
            if layout.has_steps and name != self.feedback
        }
        steps = next(iter(counts.values()), 1)
        declared = [self.layouts[name].shape[0] for name in counts if counts[name] == steps]
        graph = TensorGraph(
            Timeline(steps, is_declared=not declared or any(declared)), self.is_step
        )
        with blaming(graph), np.errstate(all="ignore"):
            yield graph

    def _wired(self, graph: TensorGraph, shapes: DataShapes) -> Wired:
        delays, outputs = self._read(graph, shapes)
        self._check_tokens(graph)
        output_ids = {name: states.ids_for_pairing(y) for name, y in outputs.items()}
        pairing = self._wire_states(graph, delays, outputs, output_ids)

        written, packed = len(graph.operations), states.holding_h_and_c(graph, output_ids)
        has_spelt_out_cells = find_cells(graph)
        cell_states = states.states_of_cells(graph, delays, written)

        # The final h or c of a fused cell is often the very answer, so it stays an output.
        shows_states = self.program.shows_states and not self.is_step and not has_spelt_out_cells
        hidden = pairing.handed_back & packed if shows_states else pairing.handed_back
        shown = {name: y for name, y in outputs.items() if name not in hidden} or outputs
        orders = self._shape_outputs(graph, shown, pairing, shows_states)

        prepare_for_scheduling(graph)
        if not self.is_step:
            states.check_only_cells_keep_state(graph)
        output_shapes = {name: ids.shape for name, ids in output_ids.items()}
        return Wired(graph, shapes, pairing, output_shapes, orders, cell_states)

    def _read(
        self, graph: TensorGraph, shapes: DataShapes
    ) -> tuple[dict[str, Delayed], dict[str, Tensor]]:
        """Gives the inputs that may be state, and the outputs."""
        inputs = {name: self._data(graph, name, shapes[name]) for name in self.layouts}
        delays = {}
        for name, zeros in self.first_states.items():
            delays[name] = Delayed((), name, zeros.shape, may_be_reset=True)
            inputs[name] = Tensor(graph, graph.add(delays[name]))
        try:
            made = self.program.read(graph, inputs | self.fixed)
        finally:
            self.progress = Progress(graph.layers_entered)
        outputs = {}
        for name, y in made.items():
            graph.layer = name
            graph.outputs[name] = real_ids(y)
            outputs[name] = y if isinstance(y, Tensor) else Tensor(graph, graph.outputs[name])
        return delays, outputs

    def _data(self, graph: TensorGraph, name: str, shape: tuple[int, ...]) -> Operand:
        layout, time = self.layouts[name], None
        count, width = layout.frames_and_width(shape)
        if layout.has_steps:
            varies = count == graph.timeline.steps and name != self.feedback
            time = TimeAxis(0, Length() if varies else Length.fixed(count))
        ids = graph.add(Data((), name, (width,), time.length if time else None, layout.is_tokens))
        x = Tensor(graph, ids[None], time, "whole" if layout.declared.is_integer else "real")
        return layout.arranged(frames.whole(x) if self.is_step else x)

    def _check_tokens(self, graph: TensorGraph) -> None:
        """A layout of token ids is a wrong guess unless an embedding reads them."""
        embeddings = [operation for operation in graph.operations if isinstance(operation, Embed)]
        embedded = {graph.maker(embedding.operands[0]) for embedding in embeddings}
        for data in graph.inputs:
            if data.is_tokens and data not in embedded:
                graph.layer, self.progress = data.name, Progress()
                raise Unsupported("is not an input of token ids")

    def _wire_states(
        self,
        graph: TensorGraph,
        delays: dict[str, Delayed],
        outputs: dict[str, Tensor],
        output_ids: Arrays,
    ) -> Pairing:
        state_ids = {name: delay.ids for name, delay in delays.items()}
        pairing = find_pairing(graph, self.program, state_ids, output_ids, self.named_pairs)
        states.hand_back(delays, outputs, pairing.pairs)
        states.start_at_zero(graph, [delay for delay in delays.values() if delay.following is None])
        self.progress = self.progress._replace(is_paired=True)
        return pairing

    def _shape_outputs(
        self, graph: TensorGraph, shown: dict[str, Tensor], pairing: Pairing, shows_states: bool
    ) -> dict[str, FrameOrder]:
        """Leaves the graph with just these outputs."""
        is_one_frame = all(graph.timeline.count(data.length) == 1 for data in graph.inputs)
        has_steps = any(len(layout.shape) == 2 for layout in self.layouts.values())
        is_stream = bool(pairing.pairs) and is_one_frame and has_steps
        results = graph.outputs.keys() - pairing.handed_back
        shaper = OutputShaper(self.program, next(iter(self.layouts.values())), self.is_step)
        shaped = {}
        for name, y in shown.items():
            graph.layer = name
            # A state that is shown beside the results has only its final value.
            is_final_state = bool(results) and name not in results
            answers = is_stream and (not shows_states or (self.has_streams and not is_final_state))
            shaped[name] = shaper.shaped(replace(y, ids=graph.outputs[name]), answers)
        graph.outputs = {name: y.ids[y.ids != OTHER_SEQUENCE] for name, y in shaped.items()}
        return {name: FrameOrder.of(y) for name, y in shaped.items()}
