"""A copy of a model file that Keras can load without running or opening anything that it names.

Loading a file as it is can import modules, unpack bytecode and read other files. The copy is
written afresh from what is known to be Keras's, and leaves out all that only training needs:
losses, metrics, the optimizer, initializers, regularizers and constraints. No `module` or
`registered_name` of the file reaches Keras. Wiring, settings and weights stay as the file has them.
"""

import io
import zipfile
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from edgernn.importers.keras import weights
from edgernn.importers.keras.arguments import function_name, operation_of
from edgernn.importers.keras.config import (
    ACTIVATION_LAYERS,
    ACTIVATION_OPTIONS,
    MODEL_CLASSES,
    SavedLayer,
    parse_layer,
    references,
)
from edgernn.importers.keras.flat import batch_shapes
from edgernn.importers.keras.layers import LAYERS
from edgernn.importers.keras.layers.activations import ACTIVATIONS
from edgernn.importers.keras.named_masks import is_mask_operation
from edgernn.importers.limits import LARGEST_FILE
from edgernn.importers.source import CannotRun

INPUT_SETTINGS = ("name", "dtype", "batch_shape", "batch_input_shape")
MODEL_SETTINGS = ("trainable", "input_layers", "output_layers", "build_input_shape")
# The classes that Keras writes plain values as.
VALUES = ("__keras_tensor__", "__numpy__", "__tensor__", "__tuple__", "__slice__", "__ellipsis__")
HDF5_LISTS = ("layer_names", "weight_names", "keras_version", "backend")


def harmless_config(layer: SavedLayer) -> dict[str, Any]:
    """Raises CannotRun if the model's outputs need anything that is not known to be harmless."""
    if layer.origin == "custom":
        raise _unknown(layer.kind)
    if layer.origin == "operation":
        family, kind, config = "operation", layer.kind, _operation_settings(layer)
    elif layer.kind in MODEL_CLASSES:
        kind = "Sequential" if layer.kind == "Sequential" else "Functional"
        family, config = "model", _model_settings(layer)
    else:
        family, kind, config = "layer", layer.kind.removeprefix("CuDNN"), _layer_settings(layer)
    entry: dict[str, Any] = {"class_name": kind.removesuffix("V1"), "config": config}
    if layer.version >= (3, 0):
        # worker.py hands Keras the classes of models and operations under these names.
        registered = None if family == "layer" else f"{family}>{kind}"
        entry |= {"module": "keras.layers", "registered_name": registered}
        if "shared_object_id" in layer.entry:  # of a layer that the config lists more than once
            entry["shared_object_id"] = _value(layer.entry["shared_object_id"], layer)
        if "build_config" in layer.entry:
            entry["build_config"] = _value(layer.entry["build_config"], layer)
        elif layer.kind == "Sequential" and (shape := batch_shapes(layer)["input"]):
            entry["build_config"] = {"input_shape": _value(shape, layer)}
    elif layer.kind == "Sequential" and "build_config" in layer.entry:
        config["build_input_shape"] = _value(layer.entry["build_config"]["input_shape"], layer)
    return entry


def _model_settings(model: SavedLayer) -> dict[str, Any]:
    config = {
        key: _value(model.config[key], model) for key in MODEL_SETTINGS if key in model.config
    }
    config["name"] = model.name  # without one, tf-keras takes the config for a list of layers
    if model.kind == "Sequential":
        return config | {"layers": [harmless_config(layer) for layer in model.layers]}
    # Keras 2 also lists the layers that only a loss or a metric reads, and calls them last.
    needed, entries = _needed_layers(model), []
    for layer in model.layers:
        if layer.name in needed:
            nodes = [
                _value(node, layer)
                for node in layer.entry["inbound_nodes"]
                if all(name in needed for name, _, _ in references(node))
            ]
            entries.append(harmless_config(layer) | {"name": layer.name, "inbound_nodes": nodes})
    return config | {"layers": entries}


def _needed_layers(model: SavedLayer) -> set[str]:
    """With the operations that work out masks."""
    by_name = {layer.name: layer for layer in model.layers}
    needed, waiting = set[str](), references([model.config["input_layers"]])
    waiting += references(model.config["output_layers"])
    while waiting:
        name, number, _ = waiting.pop()
        if name not in by_name:
            raise _unknown(name)
        if model.version < (3, 0) and number not in _call_numbers(by_name[name]):
            raise CannotRun(f"tf-keras numbers the calls of {name!r} otherwise than the file does")
        if name not in needed:
            needed.add(name)
            waiting += references(by_name[name].entry["inbound_nodes"])
    return needed


def _call_numbers(layer: SavedLayer) -> range:
    """Those that tf-keras knows; it would wait for ever for any other."""
    if layer.kind == "InputLayer":
        return range(1)
    # A nested model that has Input layers counts its definition as its first call.
    first = 1 if layer.layers and all(batch_shapes(layer).values()) else 0
    return range(first, first + len(layer.calls))


def _layer_settings(layer: SavedLayer) -> dict[str, Any]:
    stored = layer.entry["config"]
    if layer.kind == "InputLayer":
        return {key: _value(stored[key], layer) for key in INPUT_SETTINGS if key in stored}
    if layer.kind not in LAYERS:
        raise _unknown(layer.kind)
    known = LAYERS[layer.kind].settings
    config: dict[str, Any] = {}
    for key, value in stored.items():
        if key not in known:  # the reader has seen that it is switched off, or is for training
            continue
        if key in ("layer", "backward_layer", "cell") and value:
            config[key] = harmless_config(parse_layer(value, layer.saver))
        elif key == "cells":
            config[key] = [harmless_config(parse_layer(cell, layer.saver)) for cell in value]
        elif key in ACTIVATION_OPTIONS:
            config[key] = _activation(value, layer)
        elif key == "dtype":
            config[key] = layer.dtype if "float" in layer.dtype else None
        elif not key.startswith("lora_"):  # the weights have LoRA's part added
            config[key] = _value(value, layer)
    if layer.kind.removesuffix("Cell") == "GRU":
        config.setdefault("reset_after", False)  # as every GRU was before there was a choice
    if layer.kind.startswith("CuDNN"):  # Keras converts their weights for the layers of a CPU
        config["recurrent_activation"] = "sigmoid"
    if layer.kind == "CuDNNGRU":
        config["reset_after"] = True
    return config


def _activation(stored: Any, layer: SavedLayer) -> Any:
    if stored is None or stored in ACTIVATIONS:
        return stored
    if isinstance(stored, dict) and stored["class_name"] in ACTIVATION_LAYERS:
        return harmless_config(parse_layer(stored, layer.saver))
    if isinstance(stored, dict) and stored["class_name"] == "function":
        name = str(stored["config"]).removesuffix("_v2")
        if name in ACTIVATIONS and stored.get("module") == "keras.ops":
            return {"module": "keras.ops", "class_name": "function", "config": name}
        if name in ACTIVATIONS:  # of tf.nn
            return name
    raise _unknown(stored)


def _operation_settings(layer: SavedLayer) -> dict[str, Any]:
    if not (operation_of(layer) or is_mask_operation(layer)):
        raise _unknown(function_name(layer))
    if layer.version >= (3, 0):
        return _value(layer.config, layer)
    if layer.kind != "TensorFlowOpLayer":
        return {"name": layer.name, "function": function_name(layer)}
    node = layer.config["node_def"]
    # Attributes with an underscore pick a kernel or a compiler.
    attributes = {key: value for key, value in node.get("attr", {}).items() if key[:1] != "_"}
    node = {"name": node["name"], "op": node["op"], "attr": attributes}
    return _value(
        {"name": layer.name, "node_def": node, "constants": layer.config["constants"]}, layer
    )


def _value(item: Any, layer: SavedLayer) -> Any:
    """Numbers, text and tensors, in lists and dicts. Keras 2 takes them as Python's values."""
    if isinstance(item, list):
        return [_value(part, layer) for part in item]
    if not isinstance(item, dict):
        return item
    if "class_name" not in item:
        return {key: _value(part, layer) for key, part in item.items()}
    kind, inner = item["class_name"], item.get("config", item)
    if kind not in VALUES:
        raise _unknown(kind)
    if layer.version >= (3, 0):
        return {"class_name": kind, "config": _value(item.get("config", {}), layer)}
    match kind:
        case "__tuple__":
            return tuple(_value(inner.get("items", inner.get("value")), layer))
        case "__numpy__" | "__tensor__":
            return np.array(inner["value"], inner["dtype"])
        case "__ellipsis__":
            return ...
    raise _unknown(kind)


def _unknown(thing: Any) -> CannotRun:
    return CannotRun(f"the file names {thing!r:.60}, which edgernn will not have Keras load")


def copy_weights(path: Path, is_archive: bool, folder: Path) -> Path:
    """Only arrays of numbers that lie in the file itself, with the lists of their names."""
    stored: Path | io.BytesIO = path
    copy_path = folder / "model.h5"
    if is_archive:
        with zipfile.ZipFile(path) as archive:
            stored = io.BytesIO(archive.read("model.weights.h5"))
        copy_path = folder / "model.weights.h5"  # Keras tells the two layouts apart by the name
    with h5py.File(stored, locking=False) as file, h5py.File(copy_path, "w") as copy:
        arrays = {
            name: dataset
            for name, dataset in weights.datasets_in(file).items()
            if weights.is_inside(dataset) and dataset.dtype.kind in "fiu"
            if not name.startswith("optimizer")
        }
        if sum(dataset.nbytes for dataset in arrays.values()) > LARGEST_FILE:
            raise CannotRun(f"the file's arrays unpack to more than {LARGEST_FILE >> 20} MB")
        for name, dataset in arrays.items():
            copy[name] = dataset[()]

        def copy_group(name: str, member: object) -> None:
            if isinstance(member, h5py.Group):
                group = copy.require_group(name.replace("\\", "/"))
                for key in member.attrs:
                    if key.startswith(HDF5_LISTS):  # a long list is cut into numbered parts
                        group.attrs[key] = member.attrs[key]

        file.visititems(copy_group)
    return copy_path
