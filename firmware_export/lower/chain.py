"""The loops of a model that cannot stream, and the buffers that pass between its stages."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from edgernn.graph.model import IntegerModel
from edgernn.graph.structure import Feed, Graph, Node, Result, Stage, size_of
from firmware_export import interface
from firmware_export.allocate import JointUse, allocate
from firmware_export.lower.symbols import Symbols
from firmware_export.plan import (
    Array,
    Effort,
    Goal,
    Index,
    Pass,
    RoutineCall,
    Slice,
    StepFunction,
    Struct,
)


@dataclass(frozen=True)
class _Buffer:
    layer: str  # that it is named after
    place: Slice
    width: int  # of its rows,
    pitch: int  # which start this far apart
    is_int8: bool = False

    def layout(self, frame_width: int) -> Struct:
        """Rows with no gaps between them may as well be the frames, each moved in one piece."""
        width, pitch = (frame_width,) * 2 if self.width == self.pitch else (self.width, self.pitch)
        return Struct.of("edgernn_layout", width=width, pitch=pitch, is_int8=int(self.is_int8))


def lower_chain(
    model: IntegerModel, steps: Sequence[StepFunction], symbols: Symbols
) -> tuple[tuple[Pass, ...], int]:
    """The passes, and the elements of scratch that they need."""
    graph, buffers = model.graph, _ports(model)
    offsets, size = _scratch_offsets(graph, steps, set(buffers))

    def in_scratch(key: str, name: str) -> Slice:
        return Slice(Array(name, "scratch", offsets[key]), Index(0), 0)

    passes = []
    for stage, step in zip(graph.stages, steps, strict=True):
        for result in (result for result in stage.results if result.buffer not in buffers):
            layer = _maker(stage, result, buffers)
            place = in_scratch(result.buffer, symbols.name(layer, "frames"))
            buffers[result.buffer] = _Buffer(layer, place, result.width, result.width)
        rows = [in_scratch(key, key) for key in _row_names(step)]
        passes.append(
            Pass(
                step,
                tuple(Goal(result.frames, result.skip, result.length) for result in stage.results),
                stage.steps(graph.length),
                _fetches(stage.feeds, buffers, rows[0], symbols),
                rows[0],
                rows[1],
                all(result.last for result in stage.results),
                _keeps(stage.results, buffers, rows[1], symbols),
            )
        )
    return tuple(passes), size


def _ports(model: IntegerModel) -> dict[str, _Buffer]:
    sides = {
        "inputs": interface.input_slots(model.graph),
        "outputs": interface.output_slots(model.graph),
    }
    return {
        slot.port.name: _Buffer(
            slot.port.name,
            Slice(Array(side, "caller"), Index(slot.offset), slot.size),
            slot.size,
            interface.row_size(slots),
            is_int8=model.io == "int8",
        )
        for side, slots in sides.items()
        for slot in slots
    }


def _maker(stage: Stage[Node], result: Result, buffers: dict[str, _Buffer]) -> str:
    layers = {feed.name: buffers[feed.buffer].layer for feed in stage.feeds}
    layers |= {value: node.layer for node in stage.nodes for value in node.values}
    return layers[result.vector[0].value]


def _row_names(step: StepFunction) -> tuple[str, str]:
    return f"{step.name}_in_row", f"{step.name}_out_row"


def _scratch_offsets(
    graph: Graph[Node], steps: Sequence[StepFunction], ports: set[str]
) -> tuple[dict[str, int], int]:
    """A pass is one moment, since each turn of its loop may use any part of its buffers."""

    def used(name: str, size: int, is_written: bool) -> Slice:
        return Slice(Array(name, "scratch"), Index(0), size, is_written)

    sizes: dict[str, int] = {}
    moments = []
    for stage, step in zip(graph.stages, steps, strict=True):
        made = {
            r.buffer: r.kept(graph.length) * r.width for r in stage.results if r.buffer not in ports
        }
        made |= zip(_row_names(step), (stage.input_size, size_of(stage.output)), strict=True)
        read = [
            used(f.buffer, sizes[f.buffer], False) for f in stage.feeds if f.buffer not in ports
        ]
        moments.append(JointUse([*read, *(used(name, size, True) for name, size in made.items())]))
        sizes |= made
    offsets, size = allocate(moments, "scratch")
    return {array.name: offset for array, offset in offsets.items()}, size


def _fetches(
    feeds: Sequence[Feed], buffers: dict[str, _Buffer], row: Slice, symbols: Symbols
) -> tuple[RoutineCall, ...]:
    calls, start = [], 0
    for feed in feeds:
        buffer = buffers[feed.buffer]
        struct = Struct.of(
            "edgernn_feed",
            layout=buffer.layout(feed.width),
            width=feed.width,
            frames=feed.frames,
            first=feed.first,
            reverse=int(feed.reverse),
            edge=int(feed.edge),
        )
        how, to = symbols.struct(buffer.layer, "fetch", struct), replace(row, start=Index(start))
        arguments = (how, buffer.place, feed.length, "t", to)
        calls.append(
            RoutineCall("edgernn_fetch", arguments, Effort(copied=feed.size), header="chain")
        )
        start += feed.size
    return tuple(calls)


def _keeps(
    results: Sequence[Result], buffers: dict[str, _Buffer], row: Slice, symbols: Symbols
) -> tuple[RoutineCall, ...]:
    calls, start = [], 0
    for result in results:
        buffer, size = buffers[result.buffer], size_of(result.vector)
        struct = Struct.of(
            "edgernn_result",
            layout=buffer.layout(result.width),
            frames=result.frames,
            skip=result.skip,
            last=int(result.last),
            reverse=int(result.reverse),
        )
        how, source = symbols.struct(buffer.layer, "keep", struct), replace(row, start=Index(start))
        arguments = (how, buffer.place, result.length, "t", source)
        calls.append(
            RoutineCall(
                "edgernn_keep", arguments, Effort(copied=0 if result.last else size), header="chain"
            )
        )
        start += size
    return tuple(calls)
