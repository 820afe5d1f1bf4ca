"""One time step of a stage: its layers in order, its memory placed, and its repeats as loops."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import groupby

from edgernn.graph import integer
from edgernn.graph.model import IntegerNode
from edgernn.graph.structure import Delay, Graph, Node, Stage
from firmware_export.allocate import JointUse, allocate
from firmware_export.loops import rolled
from firmware_export.lower.bands import lower_layer
from firmware_export.lower.delays import update_delays
from firmware_export.lower.memory import Memory, move
from firmware_export.lower.rings import ring_for
from firmware_export.lower.symbols import Symbols
from firmware_export.plan import (
    Argument,
    Array,
    Body,
    If,
    Index,
    LayerFunction,
    RoutineCall,
    Slice,
    StateMember,
    Statement,
    StepFunction,
    padded,
    touched_by,
    walk,
    with_arguments,
)

INPUT, OUTPUT = Array("input", "caller"), Array("output", "caller")


def state_members(graph: Graph[Node], symbols: Symbols) -> tuple[StateMember, ...]:
    """In the graph's order, which the fingerprint covers, so that firmware may save the state."""
    members, offset = [], 0
    for node, ring in ((n, ring_for(n, stage)) for stage in graph.stages for n in stage.nodes):
        roles = ["history"] if isinstance(node, Delay) else ["hidden_state", "cell_state"]
        size = padded(node.size + 1 if ring else node.size)
        for value, role in zip(node.states, roles, strict=False):
            array = Array(symbols.name(node.layer, role), "state", offset, ring)
            members.append(StateMember(value, node.layer, array, size))
            offset += size
    return tuple(members)


def lower_step(
    name: str,
    stage: Stage[IntegerNode],
    state: Sequence[StateMember],
    symbols: Symbols,
    is_narrow: bool,
) -> StepFunction:
    """`is_narrow` says that the caller's input and output are int8."""
    memory = Memory(symbols)
    body = _take_input(memory, stage, is_narrow)
    for member in state:
        memory.place(member.value, member.array)
    computed: list[IntegerNode] = []
    for node in stage.nodes:
        memory.layer = node.layer
        if isinstance(node, integer.Constant):
            memory.place_constant(node.name, node.elements)
        elif not isinstance(node, Delay):
            computed.append(node)
            for value in () if node.states else node.values:
                memory.place(value, memory.work_array())

    for_states = set(stage.needed_for(stage.state_sizes))
    body += _layers(memory, [node for node in computed if node in for_states], stage)
    for_output = [node for node in computed if node not in for_states]
    last = for_output[-1] if for_output else None
    # Unlike other routines, this one never writes past its result, so it can write to the caller's.
    if isinstance(last, integer.Depthwise) and stage.output == last.output and not is_narrow:
        memory.place(last.name, OUTPUT)
        head = _layers(memory, for_output, stage)
    else:
        routine = "edgernn_narrow" if is_narrow else "edgernn_copy"
        head = _layers(memory, for_output, stage)
        head += memory.copies(Slice(OUTPUT, Index(0), 0), stage.output, routine)
    body.append(If(OUTPUT, tuple(head)))
    update_delays(memory, body, [node for node in stage.nodes if isinstance(node, Delay)])

    placed, work_size = _placed(tuple(body), memory)
    return StepFunction(name, rolled(placed), work_size)


def _take_input(memory: Memory, stage: Stage[IntegerNode], is_narrow: bool) -> list[Statement]:
    array, start = memory.work_array() if is_narrow else INPUT, 0
    for feed in stage.feeds:
        memory.place(feed.name, array, start)
        start += feed.size
    wide, narrow = Slice(array, Index(0), start, is_written=True), Slice(INPUT, Index(0), start)
    return [move("edgernn_widen", wide, narrow)] if is_narrow else []


def _layers(memory: Memory, nodes: list[IntegerNode], stage: Stage[IntegerNode]) -> list[Statement]:
    layers: list[Statement] = []
    for memory.layer, of_layer in groupby(nodes, lambda node: node.layer):
        body = tuple(lower_layer(memory, list(of_layer), stage))
        layers.append(LayerFunction(memory.symbols.name(memory.layer, "layer"), memory.layer, body))
    return layers


def _placed(body: Body, memory: Memory) -> tuple[Body, int]:
    """A layer's arrays that come to lie at one offset are one array in the C, with one name."""
    moments = [JointUse(touched_by(s), isinstance(s, RoutineCall) and s.sweeps) for s in walk(body)]
    offsets, size = allocate(moments, "work")
    written = [s.array for moment in moments for s in moment.slices if s.is_written]
    last = {memory.owners[array]: offsets[array] for array in written if array in offsets}
    arrays: dict[tuple[str, int], Array] = {}

    def moved(argument: Argument) -> Argument:
        if not isinstance(argument, Slice) or argument.array.home != "work":
            return argument
        key = layer, offset = memory.owners[argument.array], offsets[argument.array]
        if key not in arrays:
            name = memory.symbols.name(layer, "out" if offset == last[layer] else "temp")
            arrays[key] = Array(name, "work", offset)
        return replace(argument, array=arrays[key])

    return with_arguments(body, moved), size
