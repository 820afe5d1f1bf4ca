"""Refuse a model whose operators meant something else in its version of ONNX."""

import onnx

from edgernn.errors import InputError
from edgernn.importers.onnx.files import attributes_of, nodes_in, operator_set_of

# Before this one, even Reshape, Concat, Cast and Pad had other inputs and defaults.
OLDEST_OPERATOR_SET = 6


def check_operator_set(model: onnx.ModelProto) -> None:
    """onnxruntime runs little of a set before 7, so it would not notice a misreading there."""
    version = operator_set_of(model)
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
