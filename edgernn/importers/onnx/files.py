"""Read an .onnx file, and refuse at once all the nodes whose kind or options rule them out."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from google.protobuf.message import DecodeError

from edgernn.errors import InputError
from edgernn.importers.onnx.operators import LOWERINGS
from edgernn.importers.onnx.recurrent import CELLS, INITIAL_C, INITIAL_H
from edgernn.importers.source import check_weight_count, refuse

# These only move the elements of their first input, or for Concat of all, so they can run on ids.
REARRANGING = (
    *("Concat", "Expand", "Flatten", "Gather", "Identity", "Reshape", "Slice", "Split"),
    *("Squeeze", "Tile", "Transpose", "Unsqueeze"),
)
MEASURING = ("Shape", "Size")
LOOPS = ("Loop", "Scan")
# Options that change what a node computes, and the values of each that edgernn follows.
FIXED_OPTIONS: dict[str, tuple[Any, ...]] = {
    "auto_pad": (b"NOTSET", b"VALID", b"SAME_UPPER"),
    "ceil_mode": (0,),
    "clip": (),
    "group": (1,),
    "input_forget": (0,),
    "layout": (0,),
    "mode": (b"constant",),
    "training_mode": (0,),
}


@dataclass(frozen=True)
class Input:
    shape: tuple[int | None, ...]  # None where the file leaves a size open
    dtype: np.dtype[Any]

    @property
    def is_integer(self) -> bool:
        return self.dtype.kind in "iu"


@dataclass(frozen=True)
class OnnxModel:
    proto: onnx.ModelProto  # each node has a name of its own
    inputs: dict[str, Input]
    state_inputs: list[str]  # those among them that only ever become a cell's initial state
    outputs: list[str]
    operator_set: int


def attributes_of(node: onnx.NodeProto) -> dict[str, Any]:
    return {item.name: onnx.helper.get_attribute_value(item) for item in node.attribute}


def constants_of(graph: onnx.GraphProto) -> dict[str, np.ndarray]:
    return {tensor.name: onnx.numpy_helper.to_array(tensor) for tensor in graph.initializer}


def read_onnx(path: Path) -> OnnxModel:
    try:
        model = onnx.load(path, "protobuf", load_external_data=False)
        weights = [tensor for graph in _graphs_in(model.graph) for tensor in graph.initializer]
        check_weight_count(sum(math.prod(tensor.dims) for tensor in weights))
        if any(map(onnx.external_data_helper.uses_external_data, weights)):
            onnx.load_external_data_for_model(model, str(path.parent))
        onnx.checker.check_model(model)
    except (DecodeError, onnx.checker.ValidationError) as error:
        raise ValueError(str(error).strip().splitlines()[0]) from error
    graph, names = model.graph, {""}
    for index, node in enumerate(node for part in _graphs_in(graph) for node in part.node):
        node.name = f"{node.name or node.op_type}_{index}" if node.name in names else node.name
        names.add(node.name)
    inputs = {
        given.name: Input(
            tuple(axis.dim_value if axis.dim_value > 0 else None for axis in kind.shape.dim),
            onnx.helper.tensor_dtype_to_np_dtype(kind.elem_type),
        )
        for given in graph.input
        if given.name not in {t.name for t in weights} and (kind := given.type.tensor_type)
    }
    nodes = list(_with_both_branches(graph))
    if not any(node.op_type in CELLS for node in nodes):
        raise InputError(
            f"{path} has no GRU, LSTM or RNN node. From PyTorch, export nn.RNN with dynamo=False; "
            "from Keras, give edgernn the Keras file itself."
        )
    _check_supported(nodes, set(inputs))
    return OnnxModel(
        model,
        inputs,
        [name for name in inputs if _is_only_state(nodes, name)],
        [output.name for output in graph.output],
        next(entry.version for entry in model.opset_import if entry.domain in ("", "ai.onnx")),
    )


def _branches(node: onnx.NodeProto) -> list[onnx.GraphProto]:
    return [attribute.g for attribute in node.attribute] if node.op_type == "If" else []


def _graphs_in(graph: onnx.GraphProto) -> list[onnx.GraphProto]:
    return [graph, *(g for node in graph.node for b in _branches(node) for g in _graphs_in(b))]


def _with_both_branches(graph: onnx.GraphProto) -> Iterator[onnx.NodeProto]:
    """Every node that may run, and after each branch of an If, copies to the If's outputs."""
    for node in graph.node:
        yield node
        for branch in _branches(node):
            yield from _with_both_branches(branch)
            for inner, outer in zip(branch.output, node.output, strict=True):
                yield onnx.helper.make_node("Identity", [inner.name], [outer], node.name)


def _check_supported(nodes: list[onnx.NodeProto], traced: set[str]) -> None:
    """Nodes that see only constants and shapes may be of any standard kind."""
    problems = []
    for node in nodes:
        kind, found = node.op_type, []
        is_traced = kind not in MEASURING and not traced.isdisjoint(node.input)
        is_known = kind in (*LOWERINGS, *CELLS, *REARRANGING) or not is_traced
        if kind == "If" and is_traced:
            found.append("chooses its branch by the values of an input")
        elif not is_known or kind in LOOPS or node.domain not in ("", "ai.onnx"):
            found.append("is of a kind that edgernn does not know")
        elif is_traced:
            found += [
                f"has {option}={value!r}"
                for option, value in attributes_of(node).items()
                if option in FIXED_OPTIONS and value not in FIXED_OPTIONS[option]
            ]
        traced.update(filter(None, node.output) if is_traced else [])
        problems += [f"layer {node.name!r} ({kind}) {problem}" for problem in found]
    refuse(problems)


def _is_only_state(nodes: list[onnx.NodeProto], name: str) -> bool:
    copies, uses = {name}, []
    for node in nodes:
        places = [place for place, given in enumerate(node.input) if given in copies]
        if places and node.op_type in (*REARRANGING, "Cast"):
            copies.update(node.output)
        elif node.op_type not in MEASURING:
            uses += [node.op_type in CELLS and place in (INITIAL_H, INITIAL_C) for place in places]
    return bool(uses) and all(uses)
