"""Read the layer list and weights of a .keras archive or an HDF5 file, from Keras 2.0 on."""

import io
import json
import re
import zipfile
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from edgernn.errors import InputError
from edgernn.importers.source import LARGEST_FILE, WeightBudget, checked_weights

MODEL_CLASSES = ("Sequential", "Functional", "Model")

Reference = tuple[str, int, int]  # a layer's name, which call of it, and which of its outputs


@dataclass
class Layer:
    kind: str  # Keras's class name
    name: str
    config: dict[str, Any]
    is_keras_2: bool
    is_custom: bool = False
    weights: list[np.ndarray] = field(default_factory=list)
    calls: list[list[Reference]] = field(default_factory=list)  # the tensors that each call takes
    call_options: dict[str, Any] = field(default_factory=dict)  # its other arguments
    layers: list["Layer"] = field(default_factory=list)  # of a model


def read_archive(path: Path) -> Layer:
    with zipfile.ZipFile(path) as archive:
        if sum(member.file_size for member in archive.infolist()) > LARGEST_FILE:
            raise InputError(f"{path} unpacks to more than {LARGEST_FILE >> 20} MB, the limit.")
        version = json.loads(archive.read("metadata.json"))["keras_version"]
        model = parse_layer(json.loads(archive.read("config.json")), version.startswith("2"))
        with h5py.File(io.BytesIO(archive.read("model.weights.h5"))) as file:
            _load_by_class(model, file, WeightBudget())
    return model


def read_hdf5(path: Path) -> Layer:
    with h5py.File(path) as file:
        if "model_config" not in file.attrs:
            raise InputError(f"{path} holds weights but no model. Save it with model.save().")
        is_keras_2 = not _text(file.attrs.get("keras_version", "2")).startswith("3")
        model = parse_layer(json.loads(_text(file.attrs["model_config"])), is_keras_2)
        budget = WeightBudget()
        for layer in model.layers:
            group = _member(file, "model_weights", layer.name)
            if group is not None:
                _load_by_name(layer, group, list(map(_text, group.attrs["weight_names"])), budget)
    return model


def parse_layer(entry: dict[str, Any], is_keras_2: bool) -> Layer:
    kind, config = entry["class_name"], entry["config"]
    if isinstance(config, list):  # a Sequential before Keras 2.2.3
        config = {"layers": config}
    name = str(entry.get("name") or config.get("name") or kind)
    is_custom = not (entry.get("module") or "keras").startswith(("keras", "tf_keras"))
    layer = Layer(kind, name, config, is_keras_2, is_custom)
    for node in entry.get("inbound_nodes", []):
        layer.calls.append(references(node))
        if isinstance(node, dict):
            layer.call_options |= node["kwargs"] | {
                "constant": argument for argument in node["args"] if not references(argument)
            }
        elif node and isinstance(node[0], list) and isinstance(node[0][-1], dict):
            layer.call_options |= node[0][-1]
    if kind in MODEL_CLASSES:
        layer.layers = [parse_layer(child, is_keras_2) for child in config["layers"]]
    return layer


def references(item: Any) -> list[Reference]:
    """Every tensor named in part of a config, in either Keras generation's spelling."""
    if isinstance(item, dict):
        # Keras 3 records the masks that it passes on by itself, which lowering works out anew.
        return [
            found for key, value in item.items() if key != "mask" for found in references(value)
        ]
    if not isinstance(item, list):
        return []
    if len(item) >= 3 and [type(part) for part in item[:3]] == [str, int, int]:
        own_names = {r[0] for r in references(item[3:])}
        return [(item[0], item[1], item[2]), *(references(item[3:]) if own_names else [])]
    return [found for part in item for found in references(part)]


def _load_by_class(model: Layer, group: h5py.Group, budget: WeightBudget) -> None:
    """An archive files each layer under its class name and a count, not under its own name."""
    seen: Counter[str] = Counter()
    for layer in model.layers:
        key = re.sub("(?<=.)(?=[A-Z][a-z])|(?<=[a-z])(?=[A-Z])", "_", layer.kind).lower()
        own = _member(group, "layers", f"{key}_{seen[key]}" if seen[key] else key)
        seen[key] += 1
        if own is not None and layer.layers:
            _load_by_class(layer, own, budget)
        elif own is not None:
            layer.weights = [_array(dataset, layer, budget) for dataset in _variables(own)]


def _variables(group: h5py.Group) -> list[h5py.Dataset]:
    own = _member(group, "vars")
    found = [] if own is None else [_member(own, str(index)) for index in range(len(own))]
    for name in ("cell", "forward_layer", "backward_layer", "layer"):
        inner = _member(group, name)
        found += [] if inner is None else _variables(inner)
    return found


def _load_by_name(layer: Layer, group: h5py.Group, names: list[str], budget: WeightBudget) -> None:
    for inner in layer.layers:
        _load_by_name(inner, group, [n for n in names if inner.name in n.split("/")], budget)
    if not layer.layers:
        layer.weights = [_array(_member(group, name), layer, budget) for name in names]


def _member(group: h5py.Group, *names: str) -> Any:
    """A member that is really in this file: links to other files are not followed."""
    for name in "/".join(names).split("/"):
        if not isinstance(group.get(name, getlink=True), h5py.HardLink):
            return None
        group = group[name]
    return group


def _array(dataset: h5py.Dataset, layer: Layer, budget: WeightBudget) -> np.ndarray:
    is_count = dataset.ndim == 0  # Normalization keeps one
    if dataset.external or dataset.is_virtual or (dataset.dtype.kind != "f" and not is_count):
        raise InputError(f"Layer {layer.name!r} does not hold float weights. Save it in float32.")
    budget.take(dataset.size)
    return checked_weights(np.asarray(dataset[()]), layer.name)


def _text(attribute: str | bytes) -> str:
    return attribute.decode() if isinstance(attribute, bytes) else str(attribute)
