"""Read an .onnx file."""

import math
import re
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnx.inliner
from google.protobuf.message import DecodeError

from edgernn.errors import InputError
from edgernn.importers.limits import MOST_OPERATIONS, check_weight_count

STANDARD_DOMAINS = ("", "ai.onnx")
# Under this key, PyTorch's dynamo exporter lists the modules that a node lies in.
MODULES_KEY = "pkg.torch.onnx.name_scopes"
FOUR_BIT_TYPES = (onnx.TensorProto.INT4, onnx.TensorProto.UINT4)


def operator_set_of(model: onnx.ModelProto) -> int:
    versions = [entry.version for entry in model.opset_import if entry.domain in STANDARD_DOMAINS]
    return max(versions, default=1)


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
    return [*constants, *(tensor for each in graphs for tensor in each.initializer)]


def read_onnx(path: Path) -> onnx.ModelProto:
    """With its functions inlined, and a different name for each node."""
    try:
        model = onnx.load(path, "protobuf", load_external_data=False)
        weights = tensors_in(model.graph)
        check_weight_count(sum(math.prod(tensor.dims) for tensor in weights))
        if any(map(onnx.external_data_helper.uses_external_data, weights)):
            onnx.load_external_data_for_model(model, str(path.parent))
        if any(tensor.data_type in FOUR_BIT_TYPES for tensor in weights):
            # They came with this version, but onnxruntime's quantizer leaves the model's as it was.
            model.ir_version = max(model.ir_version, 10)
        onnx.checker.check_model(model)
    except (DecodeError, onnx.checker.ValidationError) as error:
        raise ValueError(str(error).strip().splitlines()[0]) from error
    if _node_count(model) > MOST_OPERATIONS:
        raise InputError(f"{path} has more than {MOST_OPERATIONS:,} nodes, the limit.")
    model = onnx.inliner.inline_local_functions(model) if model.functions else model
    _name_nodes(model.graph)
    return model


def weight_files(path: Path) -> list[Path]:
    """Those beside a model that `read_onnx` has accepted, as PyTorch writes one by default."""
    helper = onnx.external_data_helper
    weights = tensors_in(onnx.load(path, "protobuf", load_external_data=False).graph)
    names = {helper.ExternalDataInfo(t).location for t in weights if helper.uses_external_data(t)}
    return [path.parent / name for name in sorted(names)]


def _name_nodes(graph: onnx.GraphProto) -> None:
    """Messages name a node, so each gets a name that no other has, and that its user knows."""
    taken: set[str] = set()
    for index, node in enumerate(nodes_in(graph)):
        name = node.name or f"{node.op_type}_{index}"
        module = _module_of(node)
        name = f"{module}/{name}" if module else name
        while name in taken:
            name += f"_{index}"
        node.name = name
        taken.add(name)


def _module_of(node: onnx.NodeProto) -> str:
    """Such as "encoder.0", from the text "['', 'encoder', 'encoder.0', 'sin']"."""
    text = {entry.key: entry.value for entry in node.metadata_props}.get(MODULES_KEY, "")
    scopes = re.findall(r"'([^']*)'", text)
    return scopes[-2] if len(scopes) > 1 else ""


def _node_count(model: onnx.ModelProto) -> int:
    """Once its functions are inlined, which can multiply it without end."""
    functions = {(f.domain, f.name, f.overload): f for f in model.functions}

    def count(graph: onnx.GraphProto | onnx.FunctionProto) -> int:
        return sum(size((node.domain, node.op_type, node.overload)) for node in nodes_in(graph))

    @cache
    def size(key: tuple[str, str, str]) -> int:
        return count(functions[key]) if key in functions else 1

    return count(model.graph)
