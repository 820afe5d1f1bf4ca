"""Turn the open stages into a float graph: those that an output needs, in an order to run in."""

from dataclasses import replace

from edgernn.errors import InputError
from edgernn.graph.model import FloatGraph, FloatNode
from edgernn.graph.structure import Port, Stage, Vector
from edgernn.importers.schedule.builder import FloatGraphBuilder
from edgernn.importers.schedule.calls import in_calls
from edgernn.importers.schedule.simplify import simplify
from edgernn.importers.schedule.streams import OpenStage, Stream


def add_output(build: FloatGraphBuilder, name: str, x: Stream, endings: list[str]) -> Port:
    """`endings` are what decoding has still to do: "softmax", "argmax", both or neither."""
    while name in build.inputs or name in build.writers:
        name += "_out"
    build.store(x, name)
    length = None if x.is_vector else x.length
    return Port(name, x.width, length, softmax="softmax" in endings, argmax="argmax" in endings)


def finished(build: FloatGraphBuilder, outputs: list[Port]) -> FloatGraph:
    reasons, stages = _needed_stages(build, outputs)
    fed = {feed.buffer for stage in stages for feed in stage.feeds}
    for name in build.inputs:
        if name not in fed:
            raise InputError(f"No output depends on the input {name!r}. Remove it.")
    reason = next(filter(None, reasons), "")
    if not reason and len(stages) > 1:
        reason = "its inputs differ in length"
    if not reason and any(result.frames > 1 for result in stages[0].results):
        reason = "its outputs come at different rates"
    if not reason:
        stages = [_one_feed_for_each(stages[0], list(build.inputs))]
    inputs = tuple(build.inputs.values())
    graph = FloatGraph(inputs, tuple(outputs), tuple(stages), build.steps, build.is_fixed, reason)
    return in_calls(graph, build.carried)


def _needed_stages(
    build: FloatGraphBuilder, outputs: list[Port]
) -> tuple[list[str], list[Stage[FloatNode]]]:
    """And for each, why it cannot be part of a stream."""
    ordered: list[OpenStage] = []
    for open_stage in build.stages:
        open_stage.lineage(ordered)
    wanted, reasons, stages = {port.name for port in outputs}, [], []
    for open_stage in reversed(ordered):
        results = tuple(result for result in open_stage.results if result.buffer in wanted)
        if results:
            stage = simplify(Stage(tuple(open_stage.feeds), tuple(open_stage.nodes), results))
            wanted |= {feed.buffer for feed in stage.feeds}
            reasons.append(open_stage.reason)
            stages.append(stage)
    return reasons[::-1], stages[::-1]


def _one_feed_for_each(stage: Stage[FloatNode], ports: list[str]) -> Stage[FloatNode]:
    """A streaming step takes each input once, in the model's order."""
    first = {feed.buffer: feed for feed in reversed(stage.feeds)}
    alias = {feed.name: first[feed.buffer].name for feed in stage.feeds}

    def renamed(vector: Vector) -> Vector:
        return tuple(replace(span, value=alias.get(span.value, span.value)) for span in vector)

    return Stage(
        tuple(first[port] for port in ports),
        tuple(replace(node, inputs=tuple(map(renamed, node.inputs))) for node in stage.nodes),
        tuple(replace(result, vector=renamed(result.vector)) for result in stage.results),
    )
