"""A Keras model's JSON config as a tree of layers, in the spelling of any Keras from 2.0 on."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from edgernn.graph.floating import Function

MODEL_CLASSES = ("Sequential", "Functional", "Model")

Version = tuple[int, ...]  # major and minor
Reference = tuple[str, int, int]  # a layer's name, which call of it, and which of its outputs


@dataclass
class Layer:
    kind: str  # Keras's class name
    name: str
    config: dict[str, Any]
    version: Version  # of the Keras that saved it, whose behaviour it was trained with
    is_custom: bool = False
    weights: list[np.ndarray] = field(default_factory=list)
    calls: list[list[Reference]] = field(default_factory=list)  # the tensors that each call takes
    call_options: dict[str, Any] = field(default_factory=dict)  # its other arguments
    layers: list[Layer] = field(default_factory=list)  # of a model

    def wrapped(self) -> list[Layer]:
        """What a wrapper or an RNN holds. Each shares all of this layer's weights."""
        entries = [self.config.get(key) for key in ("layer", "backward_layer", "cell")]
        return [
            replace(parse_layer(entry, self.version), weights=self.weights)
            for entry in entries
            if entry
        ]

    def function(self, option: str = "activation") -> Function:
        name: Function = self.config.get(option) or "linear"
        return "hard_sigmoid_5" if name == "hard_sigmoid" and self.version < (3, 0) else name

    def leaves(self) -> list[Layer]:
        """The layers that a model's outputs depend on, with nested models opened."""
        if self.kind not in MODEL_CLASSES:
            return [] if self.kind == "InputLayer" else [self]
        used = {layer.name for layer in self.layers}
        if self.kind != "Sequential":  # Keras 3 also lists the operations that work out masks
            by_name = {layer.name: layer for layer in self.layers}
            used, waiting = set(), references(self.config["output_layers"])
            while waiting:
                name = waiting.pop()[0]
                if name not in used:
                    used.add(name)
                    waiting += [tensor for call in by_name[name].calls for tensor in call]
        return [leaf for layer in self.layers if layer.name in used for leaf in layer.leaves()]


def parse_layer(entry: dict[str, Any], version: Version) -> Layer:
    kind, config = entry["class_name"], entry["config"]
    if isinstance(config, list):  # a Sequential before Keras 2.2.3
        config = {"layers": config}
    name = str(entry.get("name") or config.get("name") or kind)
    package = (entry.get("module") or "keras").partition(".")[0]
    layer = Layer(kind, name, config, version, is_custom=package not in ("keras", "tf_keras"))
    for node in entry.get("inbound_nodes", []):
        layer.calls.append(references(node))
        if isinstance(node, dict):
            layer.call_options |= node["kwargs"]
            if not all(map(references, node["args"])):
                layer.call_options["constant"] = True
        elif node and isinstance(node[0], list) and isinstance(node[0][-1], dict):
            layer.call_options |= node[0][-1]
    if kind in MODEL_CLASSES:
        layer.layers = [parse_layer(child, version) for child in config["layers"]]
    return layer


def references(item: Any) -> list[Reference]:
    """Every tensor named in part of a config."""
    if isinstance(item, dict):
        # Keras 3 records the masks that it passes on by itself, which lowering works out anew.
        return references([value for key, value in item.items() if key != "mask"])
    if not isinstance(item, list):
        return []
    if [type(part) for part in item[:3]] == [str, int, int]:
        return [(item[0], item[1], item[2]), *references(item[3:])]
    return [found for part in item for found in references(part)]
