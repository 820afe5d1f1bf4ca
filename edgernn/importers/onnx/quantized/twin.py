"""The float twin of a quantized model: the same weights in real numbers, and no rounding.

Every node that makes integers is kept beside its float form, and what no output needs is then
dropped. So a quantized node that is left over is one that no rule could do without.
"""

import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass

import onnx

from edgernn.errors import InputError
from edgernn.importers.onnx.files import nodes_in, operator_set_of, subgraphs_of
from edgernn.importers.onnx.quantized.builder import Range, Shared, TwinBuilder
from edgernn.importers.onnx.quantized.grids import NotFollowed
from edgernn.importers.onnx.quantized.rules import RULES

# The operators of ONNX and of onnxruntime that take or make quantized tensors.
QUANTIZED_KINDS = re.compile(
    r"Q(Linear|Ordered|Gemm|Attention|Embed|MoE).*|.*([Qq]uantize|Integer|NBits|Bnb4|FpQ4).*"
)
OLDEST_IR_VERSION = 4  # before it, each weight had to be an input too


@dataclass(frozen=True)
class Twin:
    model: onnx.ModelProto
    ranges: dict[str, Range]  # by the file's quantized tensors


def is_quantized(model: onnx.ModelProto) -> bool:
    return any(QUANTIZED_KINDS.fullmatch(node.op_type) for node in nodes_in(model.graph))


def float_twin(file: onnx.ModelProto, clamped: Collection[str] = ()) -> Twin:
    """It keeps the ranges of the tensors in `clamped`, and those that stand for an activation."""
    model = onnx.ModelProto()
    model.CopyFrom(file)
    model.ir_version = max(model.ir_version, OLDEST_IR_VERSION)
    shared = Shared(operator_set_of(model), clamped, set(_tensor_names(model.graph)))
    reasons: dict[str, str] = {}
    _rewrite(model.graph, TwinBuilder(model.graph, shared, None), reasons)
    _refuse_what_is_left(model.graph, reasons)
    names: set[str] = set()
    for node in nodes_in(model.graph):
        node.name = shared.new_name(node.name) if node.name in names else node.name
        names.add(node.name)
    left = set(_tensor_names(model.graph))
    return Twin(model, {name: r for name, r in shared.ranges.items() if r.unclamped in left})


def _tensor_names(graph: onnx.GraphProto) -> Iterator[str]:
    yield from (tensor.name for tensor in graph.input)
    yield from (tensor.name for tensor in graph.initializer)
    for node in graph.node:
        yield from node.output
        for inner in subgraphs_of(node):
            yield from _tensor_names(inner)


def _rewrite(graph: onnx.GraphProto, build: TwinBuilder, reasons: dict[str, str]) -> None:
    """In place. `reasons` gets why a rule did not apply, by the name of its node."""
    for node in graph.node:
        for inner in subgraphs_of(node):
            _rewrite(inner, TwinBuilder(inner, build.shared, build), reasons)
        try:
            if node.op_type in RULES:
                RULES[node.op_type](build, node)
        except NotFollowed as reason:
            reasons[node.name] = str(reason)
        if not any(build.maker(name).op_type for name in node.output):
            build.keep(node)
    _keep_what_is_needed(graph, build)


def _keep_what_is_needed(graph: onnx.GraphProto, build: TwinBuilder) -> None:
    needed, nodes = {output.name for output in graph.output}, []
    for node in reversed(build.nodes):
        if not needed.isdisjoint(filter(None, node.output)):
            nodes.append(node)
            needed.update(node.input)
            for inner in subgraphs_of(node):
                needed.update(name for inside in nodes_in(inner) for name in inside.input)
                needed.update(output.name for output in inner.output)
    idle_weights = {weight.name for weight in build.weights} - needed
    rewritten = onnx.helper.make_graph(
        nodes[::-1],
        graph.name,
        [given for given in graph.input if given.name not in idle_weights],
        graph.output,
        [weight for weight in build.weights if weight.name in needed],
        value_info=[value for value in graph.value_info if value.name in needed],
    )
    graph.CopyFrom(rewritten)


def _refuse_what_is_left(graph: onnx.GraphProto, reasons: dict[str, str]) -> None:
    """A node that no rule followed keeps those before it too, so only such nodes are named."""
    left = [node for node in nodes_in(graph) if QUANTIZED_KINDS.fullmatch(node.op_type)]
    if not left:
        return
    failed = [node for node in nodes_in(graph) if node.name in reasons]
    unknown = [node for node in left if node.op_type not in RULES]
    if unknown:
        node, reason = unknown[0], "is of a kind that edgernn does not follow here"
    elif failed:
        node, reason = failed[0], reasons[failed[0].name]
    else:
        node, reason = left[-1], "makes integers that the model computes with, or gives out"
    raise InputError(
        f"The file is quantized, and layer {node.name!r} ({node.op_type}) {reason}. Export the "
        "float model that it was made from: edgernn quantizes it itself."
    )
