"""A Keras model's JSON config as a tree of layers, in the spelling of any Keras from 2.0 on."""

from __future__ import annotations

import re
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np

from edgernn.importers.keras.traced_operations import operation_named, plain_name
from edgernn.importers.lowering.frames import Function

MODEL_CLASSES = ("Sequential", "Functional", "Model")
OPERATION_MODULES = ("keras.src.ops.", "keras.src.activations.")
# Keras 2's wrappers around a function of TensorFlow.
OPERATION_WRAPPERS = ("TFOpLambda", "SlicingOpLambda", "TensorFlowOpLayer")
ACTIVATION_OPTIONS = ("activation", "recurrent_activation")
ACTIVATION_LAYERS = ("ELU", "LeakyReLU", "ReLU")  # those that another layer may have as its own
MASK_OPERATIONS = (  # by their plain names
    *("notequal", "ne", "any", "reduceany", "all", "logicalor", "logicaland", "concatenate"),
    *("expanddims", "broadcastto", "oneslike", "zeroslike", "converttotensor"),
)
CONSTANT = "_CONSTANT_VALUE"  # Keras 2 writes it where a layer's name would be

Version = tuple[int, ...]  # major, minor and patch
Reference = tuple[str, int, int]  # a layer's name, which call of it, and which of its outputs
# One class name may belong to a layer of Keras, to one of keras.ops, and to a class of the user's.
Origin = Literal["layer", "operation", "custom"]


@dataclass(frozen=True)
class Saver:
    """The Keras that saved a model, whose behaviour the model was trained with."""

    version: Version
    is_standalone: bool = False  # Keras 2.0 to 2.3, as apart from TensorFlow's copy of them
    hdf5_backend: str | None = None  # None for an archive, which does not say

    @classmethod
    def named(cls, text: str, hdf5_backend: str | None = None) -> Saver:
        """From such as "2.2.4", "2.2.4-tf" or "3.16.0.dev1"."""
        major, minor, *patch = map(int, re.findall(r"\d+", text)[:3])
        return cls(
            (major, minor, *patch), (major, minor) < (2, 4) and "tf" not in text, hdf5_backend
        )

    def __str__(self) -> str:
        is_tensorflows = self.version < (2, 4) and not self.is_standalone
        return ".".join(map(str, self.version)) + ("-tf" if is_tensorflows else "")

    @property
    def ends_masks_at_cells(self) -> bool:
        """The output of a recurrent layer or a TimeDistributed has no mask."""
        return self.version >= (3, 16)

    @property
    def passes_named_masks_on(self) -> bool:
        """Otherwise an output has the mask of the input, whatever mask the call was given."""
        return not (3, 0) <= self.version < (3, 11)

    @property
    def merges_masks(self) -> bool:
        """Otherwise the output of a layer such as Add has no mask."""
        return not (3, 0) <= self.version < (3, 4)

    @property
    def zeroes_masked_in_bidirectional(self) -> bool:
        """Otherwise each side repeats its last output at a masked step."""
        return not self.is_standalone and self.version >= (2, 2, 4)

    @property
    def gives_state_when_masked(self) -> bool:
        """A masked step gives the cell's first state, so the initial h until there is data."""
        mended_in = (2, 2, 5) if self.is_standalone else (2, 2, 4)
        return self.version < mended_in and self.hdf5_backend != "theano"


@dataclass(frozen=True, eq=False)
class Call:
    tensors: list[Reference]
    options: dict[str, Any]  # its keyword arguments
    has_constant: bool = False  # among its other arguments
    batch_size: int | None = None  # where the config states it
    keys: tuple[str, ...] = ()  # of `tensors`, where they come in a dict
    arguments: list[Any] = field(default_factory=list)  # the others, as the config has them
    masks: list[Mask | None] = field(default_factory=list)  # that it names, for its first tensors


@dataclass(frozen=True)
class JoinedMasks:
    """A frame is data where all of the masks say so, or else where any does."""

    masks: tuple[Mask, ...]
    needs_all: bool


Mask = Call | JoinedMasks  # the call is that of a Masking or an Embedding
NO_MASK = JoinedMasks((), needs_all=True)


@dataclass(eq=False)
class Layer:
    kind: str  # Keras's class name
    name: str
    config: dict[str, Any]
    saver: Saver
    entry: dict[str, Any]  # as the file has it
    origin: Origin = "layer"
    weights: dict[str, np.ndarray] = field(default_factory=dict)  # by Keras's name, as "kernel"
    calls: list[Call] = field(default_factory=list)
    layers: list[Layer] = field(default_factory=list)  # of a model
    wrapped: list[Layer] = field(default_factory=list)  # cells, layers, or both directions
    wraps_model: bool = False  # `wrapped` has the layers of a model, which run one after another
    activation: Layer | None = None  # as in Dense(8, activation=LeakyReLU(0.1))

    @property
    def version(self) -> Version:
        return self.saver.version

    @property
    def makes_mask(self) -> bool:
        return self.kind == "Masking" or bool(self.config.get("mask_zero"))

    def function(self, option: str = "activation") -> Function:
        name: Function = self.config.get(option) or "linear"
        return "hard_sigmoid_5" if name == "hard_sigmoid" and self.version < (3, 0) else name

    def integers(self, option: str, count: int = 1, default: Any = 1) -> list[int]:
        """An option that Keras saves as one number for all, or as a list."""
        return np.resize(self.config.get(option) or default, count).astype(int).tolist()

    def numbers(self, option: str) -> np.ndarray:
        """An option that Keras saves as numbers, or as a record that holds them."""
        term = self.config[option]
        return np.array(term["config"]["value"] if isinstance(term, dict) else term, float)

    def leaves(self) -> list[Layer]:
        """The layers that a model's outputs depend on, with nested models opened."""
        if self.kind not in MODEL_CLASSES or self.origin == "custom":
            return [] if self.kind == "InputLayer" else [self]
        used = {layer.name for layer in self.layers}
        if self.kind != "Sequential":  # Keras 3 also lists the operations that work out masks
            by_name = {layer.name: layer for layer in self.layers}
            used, waiting = set(), references(self.config["output_layers"])
            while waiting:
                name = waiting.pop()[0]
                if name not in used:
                    used.add(name)
                    waiting += [tensor for call in by_name[name].calls for tensor in call.tensors]
        return [leaf for layer in self.layers if layer.name in used for leaf in layer.leaves()]

    def cores(self) -> list[Layer]:
        """What lies innermost in its wrappers, and so holds the weights."""
        return [core for inner in self.wrapped for core in inner.cores()] or [self]

    @property
    def is_channels_first(self) -> bool:
        return self.config.get("data_format") == "channels_first"

    @property
    def is_stateful(self) -> bool:
        parts = [*self.layers, *self.wrapped]
        return bool(self.config.get("stateful")) or any(part.is_stateful for part in parts)


def parse_layer(entry: dict[str, Any], saver: Saver) -> Layer:
    kind, config = entry["class_name"], entry["config"]
    if isinstance(config, list):  # a Sequential before Keras 2.2.3
        config = {"layers": config}
    name = str(entry.get("name") or config.get("name") or kind)
    layer = Layer(kind, name, dict(config), saver, entry, _origin(entry, saver.version))
    layer.calls = [_call(node) for node in entry.get("inbound_nodes", [])]
    if layer.origin == "custom":
        return layer
    if kind in MODEL_CLASSES:
        layer.layers = [parse_layer(child, saver) for child in config["layers"]]
    inner = [config.get("layer"), config.get("cell"), *config.get("cells", [])]
    if kind == "Bidirectional":  # older files hold only the forward layer
        inner.append(config.get("backward_layer") or config["layer"])
    layer.wrapped = [parse_layer(part, saver) for part in inner if isinstance(part, dict)]
    if kind == "TimeDistributed" and (chain := _chain(layer.wrapped[0])):
        layer.wrapped, layer.wraps_model = chain, True
    _parse_activations(layer)
    return layer


def _chain(model: Layer) -> list[Layer]:
    """Its layers, if it is a model in which each reads just the one before."""
    if model.layers and model.kind != "Sequential":
        reads = [[call.tensors for call in own.calls] for own in model.layers[1:]]
        reads.append([references(model.config["output_layers"])])
        for own, calls in zip(model.layers, reads, strict=True):
            names = [tensor[0] for tensors in calls for tensor in tensors]
            if names != [own.name] or own.origin == "operation":
                return []
    return [own for own in model.layers if own.kind != "InputLayer"]


def _parse_activations(layer: Layer) -> None:
    """Keras saves a record, in place of a name, for what is not in keras.activations."""
    for option in ACTIVATION_OPTIONS:
        record = layer.config.get(option)
        if not isinstance(record, dict):
            continue
        module, name = record.get("module") or "", record["config"]
        if record["class_name"] in ACTIVATION_LAYERS and option == "activation":
            layer.activation = parse_layer(record, layer.saver)
        elif record["class_name"] != "function":
            continue
        elif module.startswith("tensorflow.python.ops.") or name == "log_softmax_v2":
            layer.config[option] = name.removesuffix("_v2")
        elif module == "keras.ops":  # whose GELU, unlike the others, is approximate by default
            layer.config[option] = "gelu_tanh" if name == "gelu" else name


def _origin(entry: dict[str, Any], version: Version) -> Origin:
    if entry["class_name"] in OPERATION_WRAPPERS and version < (3, 0):
        return "operation"
    if "module" not in entry:  # as in HDF5 files, where only a layer says whether it is trainable
        is_bare = version >= (3, 0) and "trainable" not in entry["config"]
        kind = entry["class_name"]
        is_known = operation_named(kind) or plain_name(kind) in MASK_OPERATIONS
        return "operation" if is_bare and is_known else "layer"
    module = f"{entry['module']}."
    if module.startswith(OPERATION_MODULES):
        return "operation"
    return "layer" if module.startswith(("keras.", "tf_keras.")) else "custom"


def _call(node: Any) -> Call:
    tensors = references(_without_mask(node), by_key=True)
    if isinstance(node, dict) and set(node) == {"args", "kwargs"}:  # Keras 3
        first = node["args"][0] if node["args"] and isinstance(node["args"][0], dict) else {}
        is_tensor = "class_name" in first
        shape = first["config"].get("shape") if is_tensor else None
        arguments = [a for item in node["args"] for a in (item if type(item) is list else [item])]
        has_constant, keys = not all(map(references, arguments)), () if is_tensor else sorted(first)
        batch_size = shape[0] if shape else None
        return Call(tensors, node["kwargs"], has_constant, batch_size, tuple(keys), node["args"])
    if isinstance(node, dict):
        return Call(tensors, next(iter(node.values()))[-1], keys=tuple(sorted(node)))
    is_single = bool(node) and isinstance(node[0], str)
    entry = node if is_single else node[0] if node else None
    options = entry[-1] if isinstance(entry, list) and isinstance(entry[-1], dict) else {}
    return Call(tensors, options, arguments=[node])


def _without_mask(node: Any) -> Any:
    """A call's mask is not among its tensors: masks.py reads it."""
    if isinstance(node, dict) and set(node) == {"args", "kwargs"}:
        return node | {"kwargs": node["kwargs"] | {"mask": None}}
    if isinstance(node, dict):
        return {key: _without_mask(part) for key, part in node.items()}
    if not isinstance(node, list):
        return node
    if node and isinstance(node[0], str):  # Keras 2 puts the options after each tensor
        return [*node[:3], *(options | {"mask": None} for options in node[3:])]
    return [_without_mask(part) for part in node]


def references(item: Any, by_key: bool = False) -> list[Reference]:
    """Every tensor named in part of a config: as written, or as Keras flattens a dict, by key."""
    if isinstance(item, dict):
        keys = sorted(item) if by_key else item
        return references([item[key] for key in keys], by_key)
    if not isinstance(item, list):
        return []
    if item[:1] == [CONSTANT]:
        return references(item[3:], by_key)
    if is_reference(item):
        return [(item[0], item[1], item[2]), *references(item[3:], by_key)]
    return [found for part in item for found in references(part, by_key)]


def is_reference(item: list[Any]) -> bool:
    return [type(part) for part in item[:3]] == [str, int, int]
