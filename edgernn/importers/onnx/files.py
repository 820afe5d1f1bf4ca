"""Read an .onnx file."""

import math
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnx.inliner
from google.protobuf.message import DecodeError

from edgernn.errors import InputError
from edgernn.importers.source import check_weight_count
from edgernn.importers.tracing.tape import MOST_ENTRIES


def attributes_of(node: onnx.NodeProto) -> dict[str, Any]:
    return {item.name: onnx.helper.get_attribute_value(item) for item in node.attribute}


def constants_of(graph: onnx.GraphProto) -> dict[str, np.ndarray]:
    return {tensor.name: onnx.numpy_helper.to_array(tensor) for tensor in graph.initializer}


def subgraphs_of(node: onnx.NodeProto) -> list[onnx.GraphProto]:
    return [attribute.g for attribute in node.attribute if attribute.HasField("g")]


def nodes_in(graph: onnx.GraphProto | onnx.FunctionProto) -> Iterator[onnx.NodeProto]:
    for node in graph.node:
        yield node
        for inner in subgraphs_of(node):
            yield from nodes_in(inner)


def tensors_in(graph: onnx.GraphProto) -> list[onnx.TensorProto]:
    nodes = list(nodes_in(graph))
    graphs = [graph, *(inner for node in nodes for inner in subgraphs_of(node))]
    constants = [item.t for node in nodes for item in node.attribute if item.HasField("t")]
    return [*constants, *(tensor for own in graphs for tensor in own.initializer)]


def read_onnx(path: Path) -> onnx.ModelProto:
    """With its functions inlined, and a name of its own for each node."""
    try:
        model = onnx.load(path, "protobuf", load_external_data=False)
        weights = tensors_in(model.graph)
        check_weight_count(sum(math.prod(tensor.dims) for tensor in weights))
        if any(map(onnx.external_data_helper.uses_external_data, weights)):
            onnx.load_external_data_for_model(model, str(path.parent))
        onnx.checker.check_model(model)
    except (DecodeError, onnx.checker.ValidationError) as error:
        raise ValueError(str(error).strip().splitlines()[0]) from error
    if _node_count(model) > MOST_ENTRIES:
        raise InputError(f"{path} has more than {MOST_ENTRIES:,} nodes, the limit.")
    model = onnx.inliner.inline_local_functions(model) if model.functions else model
    names = {""}
    for index, node in enumerate(nodes_in(model.graph)):
        node.name = f"{node.name or node.op_type}_{index}" if node.name in names else node.name
        names.add(node.name)
    return model


def _node_count(model: onnx.ModelProto) -> int:
    """Once its functions are inlined, which can multiply it without end."""
    functions = {(own.domain, own.name, own.overload): own for own in model.functions}

    def count(graph: onnx.GraphProto | onnx.FunctionProto) -> int:
        return sum(size((node.domain, node.op_type, node.overload)) for node in nodes_in(graph))

    @cache
    def size(key: tuple[str, str, str]) -> int:
        return count(functions[key]) if key in functions else 1

    return count(model.graph)
