"""Refuse, all at once, the ONNX nodes whose kind or options rule them out."""

from collections.abc import Iterator
from typing import Any

import onnx

from edgernn.errors import InputError
from edgernn.importers.onnx.files import attributes_of, nodes_in, subgraphs_of
from edgernn.importers.onnx.moves import MEASURING, MOVING, ON_LISTS
from edgernn.importers.onnx.operators import LOWERINGS
from edgernn.importers.onnx.recurrent import CELLS, INITIAL_C, INITIAL_H
from edgernn.importers.source import refuse

# Options that change what a node computes, and the values of each that edgernn follows.
FIXED_OPTIONS: dict[str, tuple[Any, ...]] = {
    "auto_pad": (b"NOTSET", b"VALID", b"SAME_UPPER"),
    "ceil_mode": (0,),
    "clip": (),
    "input_forget": (0,),
    "layout": (0,),
    "reduction": (b"none",),
    "spatial": (1,),
    "training_mode": (0,),
}
# Before this one, even Reshape, Concat, Cast and Pad had other inputs and defaults.
OLDEST_OPERATOR_SET = 6


def checked_operator_set(model: onnx.ModelProto) -> int:
    """onnxruntime runs little of a set before 7, so it would not notice a misreading there."""
    versions = [entry.version for entry in model.opset_import if entry.domain in ("", "ai.onnx")]
    version = max(versions, default=1)
    changed = [
        f"\n  layer {node.name!r} ({node.op_type}) {difference}"
        for node in nodes_in(model.graph)
        if (difference := _older_meaning(node, version))
    ]
    if changed or version < OLDEST_OPERATOR_SET:
        raise InputError(
            f"The model uses ONNX's opset {version}, in which operators mean something else than "
            f"edgernn reads. Export it again with an opset of 13 or later.{''.join(changed)}"
        )
    return version


def _older_meaning(node: onnx.NodeProto, version: int) -> str:
    """What the node does in its operator set, if later ones define it otherwise."""
    kind, options = node.op_type, attributes_of(node)
    if version < 7 and options.get("broadcast") and "axis" in options:
        return f"broadcasts along axis {options['axis']}"
    if version < 7 and kind == "PRelu":
        return "has its slopes along the channels, and not along the last axis"
    if version < 7 and kind in ("BatchNormalization", "Dropout") and not options.get("is_test"):
        return "runs as in training"
    if version < 9 and kind == "Scan":
        return "has an axis of sequences, and an input of their lengths"
    if version < 14 and kind == "BatchNormalization" and any(node.output[1:]):
        return "runs as in training"
    return ""


def check_supported(graph: onnx.GraphProto, inputs: set[str]) -> None:
    """Nodes that see none of these inputs, or only their shapes, may be of any standard kind."""
    problems, traced = [], set(inputs)
    for node in _flattened(graph):
        kind, found = node.op_type, []
        is_traced = kind not in (*MEASURING, "SequenceLength") and not traced.isdisjoint(node.input)
        is_known = kind in (*LOWERINGS, *CELLS, *MOVING, *ON_LISTS, "Loop", "Scan") or not is_traced
        if kind == "If" and is_traced:
            found.append("chooses its branch by an input. If that is a setting, fix it with --set")
        elif not is_known or node.domain not in ("", "ai.onnx"):
            found.append("is of a kind that edgernn does not know")
        elif is_traced:
            found += [
                f"has {option}={value!r}"
                for option, value in attributes_of(node).items()
                if option in FIXED_OPTIONS and value not in FIXED_OPTIONS[option]
            ]
        traced.update(filter(None, node.output) if is_traced and not subgraphs_of(node) else [])
        problems += [f"layer {node.name!r} ({kind}) {problem}" for problem in found]
    refuse(problems)


def only_starts_cells(graph: onnx.GraphProto, name: str) -> bool:
    copies, uses = {name}, []
    for node in _flattened(graph):
        places = [place for place, given in enumerate(node.input) if given in copies]
        if places and node.op_type in (*MOVING, "Cast"):
            copies.update(node.output)
        elif node.op_type not in MEASURING:
            uses += [node.op_type in CELLS and place in (INITIAL_H, INITIAL_C) for place in places]
    return bool(uses) and all(uses)


def _flattened(graph: onnx.GraphProto) -> Iterator[onnx.NodeProto]:
    """Every node that may run, with copies into and out of each branch and body."""
    for node in graph.node:
        yield node
        for inner in subgraphs_of(node):
            skipped = 2 * (node.op_type == "Loop")  # its count and its condition
            for outer, own in zip(node.input[skipped:], inner.input[skipped:], strict=False):
                yield onnx.helper.make_node("Identity", [outer], [own.name], node.name)
            yield from _flattened(inner)
            for own, outer in zip(inner.output[::-1], node.output[::-1], strict=False):
                yield onnx.helper.make_node("Identity", [own.name], [outer], node.name)
