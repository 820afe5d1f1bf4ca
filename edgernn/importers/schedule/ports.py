"""The inputs of the float graph, and the stages that they feed."""

import math
from dataclasses import replace

from edgernn.errors import InputError
from edgernn.graph.floating import Feedback
from edgernn.graph.structure import Length, Port, whole
from edgernn.importers.refusals import Unsupported
from edgernn.importers.schedule.builder import FloatGraphBuilder
from edgernn.importers.schedule.streams import OpenStage, Stream
from edgernn.importers.tensors.graph import TensorGraph
from edgernn.importers.tensors.in_frame import Embed, Masking, TokenMask
from edgernn.importers.tensors.operation import Data, Operation


def open_inputs(
    build: FloatGraphBuilder, graph: TensorGraph, groups: dict[Operation, int], feedback: str | None
) -> dict[Data, Stream]:
    """Inputs of one length share a stage. So do all those of a step model, as vectors."""
    inputs = [data for data in graph.inputs if data.name != feedback]
    readers = _readers(graph, list(groups))
    stages: dict[Length | None, OpenStage] = {}
    streams: dict[Data, Stream] = {}
    for data in inputs:
        port = build.inputs[data.name] = _port(data, readers[data], graph)
        key = None if graph.is_step else data.length
        if key not in stages:
            wanted = [groups.get(other, 1) for other in inputs if other.length == key]
            stages[key] = build.new_stage("", math.lcm(*wanted))
        streams[data] = build.feed(stages[key], port.name, port.buffer_width, port.length)
    if graph.is_step:
        first = streams[inputs[0]].final()
        streams = {data: first.holding(x.vector) for data, x in streams.items()}
    return streams


def _readers(graph: TensorGraph, operations: list[Operation]) -> dict[Data, list[Operation]]:
    readers: dict[Data, list[Operation]] = {data: [] for data in graph.inputs}
    for operation in operations:
        for maker in (maker for ids in operation.operands for maker in graph.makers(ids)):
            if isinstance(maker, Data):
                readers[maker].append(operation)
    return readers


def _port(data: Data, readers: list[Operation], graph: TensorGraph) -> Port:
    is_output = any(data in graph.makers(ids) for ids in graph.outputs.values())
    port = Port(data.name, data.ids.size, data.length)
    mask_values = {reader.value for reader in readers if isinstance(reader, Masking)}
    if not data.is_tokens and not mask_values:
        return port
    allowed = Embed | TokenMask if data.is_tokens else Masking
    if is_output or len(mask_values) > 1 or not all(isinstance(r, allowed) for r in readers):
        raise InputError(f"The input {data.name!r} must feed only its Masking or Embedding.")
    if mask_values:
        return replace(port, mask_value=mask_values.pop())
    sizes = [len(reader.table) for reader in readers if isinstance(reader, Embed)]
    return replace(port, vocabulary=min(sizes, default=1))


def open_feedback(build: FloatGraphBuilder, data: Data) -> Stream:
    """A decoder's input: zeros, and from then on the output that `close_feedback` is given."""
    assert data.length
    build.layer = data.name
    stage = build.new_stage("is fed with the model's output", group=1)
    return Stream(stage, whole(build.unique("feedback"), data.ids.size), data.ids.size, data.length)


def close_feedback(
    build: FloatGraphBuilder, fed: Stream, output: Stream, endings: list[str]
) -> None:
    if endings:
        raise Unsupported(
            "ends in a softmax or an argmax, but only plain numbers can be fed back",
            "Leave out --feedback, and choose each token in your firmware.",
        )
    if output.timing != fed.timing or output.width != fed.width:
        raise Unsupported(
            f"must make each of {build.count(fed)} frames of {fed.width} from the frames before "
            "it alone, if its output is to be fed back"
        )
    fed.stage.nodes.insert(
        0, Feedback(fed.vector[0].value, build.layer, fed.width, (output.vector,))
    )
