"""The arguments of a call as Python's values, from the spellings of Keras 2 and Keras 3."""

import inspect
from collections.abc import Callable
from typing import Any

import numpy as np

from edgernn.importers.keras.config import CONSTANT, Reference, SavedCall, SavedLayer, is_reference
from edgernn.importers.keras.operations import operation_named
from edgernn.importers.keras.operations.table import OPERATIONS, OperationReader, plain_name

# What the functions in operations/ call each parameter, and what the frameworks do.
_SYNONYMS = {
    "x": "x1 xs input input_tensor tensor features logits value values t a",
    "y": "x2 b bias other",
    "axis": "axes dim perm squeeze_dims",
    "keepdims": "keep_dims",
    "alpha": "negative_slope",
    "low": "x_min clip_value_min",
    "high": "x_max clip_value_max max_value",
    "widths": "pad_width paddings",
    "shape": "newshape size",
    "begin": "start_indices",
    "repeats": "multiples",
    "key": "slice_spec",
    "dtype": "out_type output_type",
}
PARAMETERS = {other: name for name, others in _SYNONYMS.items() for other in others.split()}
# Settings of the wrapper, and the types and counts that a node of TensorFlow's graph declares.
IGNORED = ("name", "trainable", "function", "T", "Tidx", "Tperm", "Tdim", "Tshape", "Index", "N")

TensorFor = Callable[[Reference], Any]


def function_name(layer: SavedLayer) -> str:
    if not layer.saver.is_keras_2:
        return layer.kind
    if layer.kind == "TensorFlowOpLayer":
        return str(layer.config["node_def"]["op"])
    return str(layer.config["function"])


def operation_of(layer: SavedLayer) -> OperationReader | None:
    return operation_named(function_name(layer))


def bound_arguments(
    layer: SavedLayer, call: SavedCall, tensor: TensorFor
) -> inspect.BoundArguments:
    """Raises TypeError for one that the operation does not follow."""
    given, settings = decoded(call.arguments, tensor), dict(layer.config)
    if layer.kind == "TensorFlowOpLayer":
        given = list(map(tensor, call.tensors))
        for place, constant in sorted(settings["constants"].items(), key=lambda c: int(c[0])):
            given.insert(int(place), constant)
        attributes = settings["node_def"].get("attr", {})
        settings = {name: _attribute(stored) for name, stored in attributes.items()}
    elif layer.saver.is_keras_2:
        settings.pop("dtype", None)  # the layer's, not the function's
    if layer.kind.endswith("Softmax") and settings.get("axis", -1) is None:
        raise TypeError("got axis=None, which takes in the whole batch")
    signature = inspect.signature(OPERATIONS[plain_name(function_name(layer))])
    named = {
        PARAMETERS.get(name, name): decoded(value, tensor)
        for name, value in (settings | call.options).items()
        if name not in IGNORED and not name.startswith("_")
        if PARAMETERS.get(name, name) in signature.parameters
        or not (value is None or value is False)
    }
    return signature.bind(*given, **named)


def decoded(item: Any, tensor: TensorFor) -> Any:
    if isinstance(item, list):
        if item[:1] == [CONSTANT]:
            return decoded(item[2], tensor)
        return tensor(tuple(item[:3])) if is_reference(item) else [decoded(x, tensor) for x in item]
    if not isinstance(item, dict):
        return item
    inner = item.get("config", item)
    match item.get("class_name"):
        case "__keras_tensor__":
            return decoded(inner["keras_history"], tensor)
        case "__numpy__" | "__tensor__":
            return np.array(inner["value"])
        case "__tuple__":
            return decoded(inner.get("items") or inner["value"], tensor)
        case "__ellipsis__":
            return ...
        case "__slice__" | None if inner.keys() == {"start", "stop", "step"}:
            return slice(*(decoded(inner[key], tensor) for key in ("start", "stop", "step")))
    raise TypeError(f"got {item!r:.60}")


def _attribute(stored: dict[str, Any]) -> Any:
    """Of a node of TensorFlow's graph, whose JSON has integers as text."""
    ((kind, value),) = stored.items()
    if kind == "list":
        return list(map(int, value.get("i", [])))
    return int(value) if kind == "i" else value
