"""Spell a model in another way where onnxruntime lacks what ONNX's specification allows."""

from typing import Any

import numpy as np
import onnx
from onnx.helper import make_node

from edgernn.importers.onnx.cells import GATE_ORDERS, INITIAL_C, INITIAL_H
from edgernn.importers.onnx.files import attributes_of, subgraphs_of


def respell(graph: onnx.GraphProto) -> None:
    """In place. Every node keeps its name, and its results theirs."""
    nodes: list[onnx.NodeProto] = []
    for node in graph.node:
        for inner in subgraphs_of(node):
            respell(inner)
        _spell_out_padding(node)
        if node.op_type == "RNN":
            _capitalize_activations(node)
        is_batch_first = node.op_type in GATE_ORDERS and attributes_of(node).get("layout")
        nodes += _with_steps_first(node) if is_batch_first else [node]
    if len(nodes) > len(graph.node):
        graph.ClearField("node")
        graph.node.extend(nodes)


def _set_attributes(node: onnx.NodeProto, **changes: Any) -> None:
    options = attributes_of(node) | changes
    del node.attribute[:]
    node.attribute.extend(onnx.helper.make_attribute(*option) for option in options.items())


def _spell_out_padding(node: onnx.NodeProto) -> None:
    """It lacks a dilated convolution with `auto_pad`, which PyTorch's padding="same" writes."""
    options = attributes_of(node)
    is_same = options.get("auto_pad") in (b"SAME_UPPER", b"SAME_LOWER")
    if node.op_type != "Conv" or not is_same or "kernel_shape" not in options:
        return
    if max(options.get("dilations", [1])) > 1 and max(options.get("strides", [1])) == 1:
        reach = (np.array(options["kernel_shape"]) - 1) * options["dilations"]
        before = reach // 2 if options["auto_pad"] == b"SAME_UPPER" else reach - reach // 2
        _set_attributes(node, auto_pad="NOTSET", pads=[*before, *(reach - before)])


def _capitalize_activations(node: onnx.NodeProto) -> None:
    """Its GRU and LSTM take their names in any case, but its RNN does not."""
    names = attributes_of(node).get("activations")
    if names:
        spellings = [name.capitalize().replace(b"Hardsig", b"HardSig") for name in names]
        _set_attributes(node, activations=spellings)


def _with_steps_first(cell: onnx.NodeProto) -> list[onnx.NodeProto]:
    """It lacks layout=1, so that becomes layout=0 between transposes."""
    _set_attributes(cell, layout=0)
    before, after = [], []
    for place, name in enumerate(cell.input):
        if name and place in (0, INITIAL_H, INITIAL_C):
            cell.input[place] = f"{cell.name}:steps_first_input_{place}"
            before.append(make_node("Transpose", [name], [cell.input[place]], perm=[1, 0, 2]))
    for place, name in enumerate(cell.output):
        if name:
            cell.output[place] = f"{cell.name}:steps_first_output_{place}"
            order = [2, 0, 1, 3] if place == 0 else [1, 0, 2]
            after.append(make_node("Transpose", [cell.output[place]], [name], perm=order))
    return [*before, cell, *after]
