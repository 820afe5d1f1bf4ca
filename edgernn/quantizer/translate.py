"""Turn a calibrated float graph into an integer model, stage by stage."""

from dataclasses import replace
from typing import Literal

import numpy as np

from edgernn.graph.buffers import Arrays
from edgernn.graph.integer import Constant
from edgernn.graph.model import Encoding, FloatGraph, IntegerModel, IntegerNode
from edgernn.graph.structure import Delay, Feed, Node, Result, Stage, whole
from edgernn.quantizer.calibration import Statistics
from edgernn.quantizer.decisions import Decisions
from edgernn.quantizer.delays import close_loops
from edgernn.quantizer.formats import Format
from edgernn.quantizer.inputs import InputPlan
from edgernn.quantizer.nodes import quantize_node
from edgernn.quantizer.precision import FormatChoice, Precision
from edgernn.quantizer.stage_builder import StageBuilder
from edgernn.quantizer.uses import uses_of


def translate(
    graph: FloatGraph,
    statistics: Statistics,
    plans: dict[str, InputPlan],
    io: Literal["int16", "int8"],
    choice: FormatChoice,
    decisions: Decisions | None = None,
) -> IntegerModel:
    decisions = decisions or Decisions(is_updatable=False)
    choice = _settled(graph, choice, decisions)
    encodings = {name: plan.encoding for name, plan in plans.items()}
    buffers = {
        name: Format(e.scale.astype(float), e.offset.astype(float)) for name, e in encodings.items()
    }
    outputs = {port.name: port for port in graph.outputs}
    stages = []
    bits: dict[str, int] = {}
    scales: Arrays = {}
    for stage in graph.stages:
        readers = [node for node in stage.nodes if not isinstance(node, Delay)]
        read = {span.value for node in readers for vector in node.inputs for span in vector}
        # Numbers that only the user reads are free to have a scale and offset each.
        free = {
            result.vector[0].value
            for result in stage.results
            if result.buffer in outputs and not outputs[result.buffer].scores_classes
            if len(result.vector) == 1 and result.frames == 1
        } - read
        uses = uses_of(stage, free if io == "int16" else set())
        scaled = {node.name for node in stage.nodes if choice.of(node.layer) >= Precision.SCALED}
        uses = {name: use for name, use in uses.items() if name in scaled}
        build = StageBuilder(statistics, choice, uses, decisions)
        feeds = tuple(_feed(build, f, buffers[f.buffer], plans.get(f.buffer)) for f in stage.feeds)
        for node in stage.nodes:
            build.source = node
            quantize_node(build, node, node.name in free)
        close_loops(build)

        results = []
        for result in stage.results:
            is_output = result.buffer in outputs
            result = _result(
                build, result, result.vector[0].value in free, is_output and io == "int8"
            )
            results.append(result)
            buffers[result.buffer] = frame = build.format_of(result.vector)[: result.width]
            if is_output:
                scale, offset = frame.scale.astype(np.float32), frame.offset.astype(np.float32)
                encodings[result.buffer] = Encoding(
                    scale, offset, np.iinfo(io).min, np.iinfo(io).max
                )
        stages.append(_without_idle_constants(Stage(feeds, tuple(build.nodes), tuple(results))))
        bits |= {name: value_format.nominal_bits for name, value_format in build.formats.items()}
        formats = {node.name: build.formats[node.name] for node in stage.nodes}
        scales |= {name: stored.scale for name, stored in formats.items() if not stored.is_plain}
    model = IntegerModel(graph.with_stages(stages), encodings, bits, io, scales=scales)
    if not decisions.is_updatable:
        return model
    return replace(model, decisions=decisions.answers, fixed_shifts=tuple(decisions.fixed_shifts))


def _settled(graph: FloatGraph, choice: FormatChoice, decisions: Decisions) -> FormatChoice:
    """An update has its export's precisions."""
    precisions = {
        node.layer: Precision(decisions.settled(node, "precision", choice.of(node.layer)))
        for node in graph.nodes
        if node.layer in choice.precisions
    }
    return replace(choice, precisions=precisions)


def _without_idle_constants(stage: Stage[IntegerNode]) -> Stage[IntegerNode]:
    """A constant is idle once all its readers have copies in other formats."""
    vectors = [stage.output, *(vector for node in stage.nodes for vector in node.inputs)]
    read = {span.value for vector in vectors for span in vector}
    nodes = (node for node in stage.nodes if node.name in read or not isinstance(node, Constant))
    return replace(stage, nodes=tuple(nodes))


def _feed(build: StageBuilder, feed: Feed, frame: Format, plan: InputPlan | None) -> Feed:
    stored = frame.resized(feed.size)
    if plan is None or plan.inside is None:
        build.set_format(feed.name, stored)
        return feed
    given = replace(feed, name=f"{feed.name}.given")
    build.set_format(given.name, stored)
    build.source = Node(feed.name, feed.buffer, feed.size, ())
    x, inside = whole(given.name, feed.size), plan.inside.resized(feed.size)
    middles, are_counts = (inside.offset - stored.offset) / stored.scale, (stored.scale == 1).all()
    if build.has("an offset", middles.any(), may_be_needed=bool(are_counts)):
        centred = Format(stored.scale, inside.offset)
        x = build.elementwise("subtract", x, build.constant(middles), centred)
    build.affine(x, 1.0, 0.0, inside, feed.name)
    return given


def _result(build: StageBuilder, result: Result, free: bool, narrow: bool) -> Result:
    vector = result.vector
    layer = next((n.layer for n in build.nodes if vector[0].value in n.values), result.buffer)
    build.source = Node(f"{vector[0].value}.out", layer, 0, ())
    if narrow:
        extremes = build.statistics.range(vector).reshape(-1, result.width)
        axis = 0 if free and not build.format_of(vector).is_plain else None
        low, high = (np.broadcast_to(f(extremes, axis), result.width) for f in (np.min, np.max))
        # A whole number of steps from zero, so that the .tflite's zero point can state it.
        scale = np.maximum(1.05 * (high - low), 1e-6 * np.abs(high) + 1e-30) / 255
        frame = Format(scale, np.rint((low + high) / 2 / scale) * scale)
        vector = build.affine(vector, 1.0, 0.0, frame.tiled(result.frames))
    elif not free:
        vector = build.with_bits(vector, build.plain_bits(vector))
    return replace(result, vector=vector)
