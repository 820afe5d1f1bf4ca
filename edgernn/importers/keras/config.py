"""A Keras model's JSON config as a tree of layers, in the spelling of any Keras from 2.0 on."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np

from edgernn.importers.keras.operations import operation_named, plain_name
from edgernn.importers.keras.saver import Saver, Version

MODEL_CLASSES = ("Sequential", "Functional", "Model")
OPERATION_MODULES = ("keras.src.ops.", "keras.src.activations.")
# Keras 2's wrappers around a function of TensorFlow.
OPERATION_WRAPPERS = ("TFOpLambda", "SlicingOpLambda", "TensorFlowOpLayer")
ACTIVATION_OPTIONS = ("activation", "recurrent_activation")
ACTIVATION_LAYERS = ("ELU", "LeakyReLU", "ReLU")  # those that another layer may hold
MASK_OPERATIONS = (  # by their plain names
    *("notequal", "ne", "any", "reduceany", "all", "logicalor", "logicaland", "concatenate"),
    *("expanddims", "broadcastto", "oneslike", "zeroslike", "converttotensor"),
)
CONSTANT = "_CONSTANT_VALUE"  # Keras 2 writes it where a layer's name would be

Reference = tuple[str, int, int]  # a layer's name, which call of it, and which of its outputs
# One class name may belong to a layer of Keras, to one of keras.ops, and to a class of the user's.
Origin = Literal["layer", "operation", "custom"]


@dataclass(frozen=True, eq=False)
class SavedCall:
    tensors: list[Reference]
    options: dict[str, Any]  # its keyword arguments
    has_constant: bool = False  # among its other arguments
    keys: tuple[str, ...] = ()  # of `tensors`, where they come in a dict
    arguments: list[Any] = field(default_factory=list)  # the others, as the config has them
    masks: list[NamedMask | None] = field(default_factory=list)  # for its first tensors


@dataclass(frozen=True)
class JoinedMasks:
    """A step is data where all of the masks say so, or else where any does."""

    masks: tuple[NamedMask, ...]
    needs_all: bool


# A mask as a call names it. The call in it is that of a Masking or an Embedding.
NamedMask = SavedCall | JoinedMasks
NO_MASK = JoinedMasks((), needs_all=True)


@dataclass(eq=False)
class SavedLayer:
    kind: str  # Keras's class name
    name: str
    config: dict[str, Any]
    saver: Saver
    entry: dict[str, Any]  # as the file has it
    origin: Origin = "layer"
    weights: dict[str, np.ndarray] = field(default_factory=dict)  # by Keras's name, as "kernel"
    calls: list[SavedCall] = field(default_factory=list)
    layers: list[SavedLayer] = field(default_factory=list)  # of a model
    wrapped: list[SavedLayer] = field(default_factory=list)  # cells, layers, or both directions
    wraps_model: bool = False  # `wrapped` has the layers of a model, which run one after another
    activation: SavedLayer | None = None  # as in Dense(8, activation=LeakyReLU(0.1))

    @property
    def version(self) -> Version:
        return self.saver.version

    @property
    def makes_mask(self) -> bool:
        return self.kind == "Masking" or bool(self.config.get("mask_zero"))

    @property
    def dtype(self) -> str:
        dtype = self.config.get("dtype") or "float32"
        if isinstance(dtype, dict):  # a policy, which says how it is quantized if it is
            dtype = dtype["config"].get("mode") or dtype["config"].get("name")
        return str(dtype)

    def function(self, option: str = "activation") -> Any:
        """Its name. Keras 2's hard sigmoid has the slope 1/5, and that of Keras 3 has 1/6."""
        name = self.config.get(option) or "linear"
        return "hard_sigmoid_5" if name == "hard_sigmoid" and self.saver.is_keras_2 else name

    def axes(self, ndim: int) -> list[int]:
        """Those of its `axis` option, in order and counted from the start."""
        axis = self.config.get("axis", -1)
        given = np.ravel([] if axis is None else axis).astype(int)
        return sorted((given % ndim).tolist())

    def integers(self, option: str, count: int = 1, default: Any = 1) -> list[int]:
        """An option that Keras saves as one number for all, or as a list."""
        return np.resize(self.config.get(option) or default, count).astype(int).tolist()

    def numbers(self, option: str) -> np.ndarray:
        """An option that Keras saves as numbers, or as a record that holds them."""
        term = self.config[option]
        return np.array(term["config"]["value"] if isinstance(term, dict) else term, float)

    def leaves(self) -> list[SavedLayer]:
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

    def cores(self) -> list[SavedLayer]:
        """What lies innermost in its wrappers, and so holds the weights."""
        return [core for inner in self.wrapped for core in inner.cores()] or [self]

    @property
    def is_channels_first(self) -> bool:
        return self.config.get("data_format") == "channels_first"

    @property
    def is_stateful(self) -> bool:
        parts = [*self.layers, *self.wrapped]
        return bool(self.config.get("stateful")) or any(part.is_stateful for part in parts)


def parse_layer(entry: dict[str, Any], saver: Saver) -> SavedLayer:
    kind, config = entry["class_name"], entry["config"]
    if isinstance(config, list):  # a Sequential before Keras 2.2.3
        config = {"layers": config}
    name = str(entry.get("name") or config.get("name") or kind)
    layer = SavedLayer(kind, name, dict(config), saver, entry, _origin(entry, saver.version))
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


def _chain(model: SavedLayer) -> list[SavedLayer]:
    """Its layers, if it is a model in which each reads just the one before."""
    if model.layers and model.kind != "Sequential":
        reads = [[t for call in layer.calls for t in call.tensors] for layer in model.layers[1:]]
        reads.append(references(model.config["output_layers"]))
        for before, tensors in zip(model.layers, reads, strict=True):
            if [name for name, _, _ in tensors] != [before.name] or before.origin == "operation":
                return []
    return [layer for layer in model.layers if layer.kind != "InputLayer"]


def _parse_activations(layer: SavedLayer) -> None:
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


def _call(node: Any) -> SavedCall:
    tensors = references(_without_mask(node), by_key=True)
    if _is_keras_3_call(node):
        return _keras_3_call(tensors, node["args"], node["kwargs"])
    if isinstance(node, dict):
        return SavedCall(tensors, next(iter(node.values()))[-1], keys=tuple(sorted(node)))
    # Keras 2 lists each tensor as [layer, call, output, options], and may leave one unwrapped.
    entry = node[0] if node and not isinstance(node[0], str) else node or None
    options = entry[-1] if isinstance(entry, list) and isinstance(entry[-1], dict) else {}
    return SavedCall(tensors, options, arguments=[node])


def _is_keras_3_call(node: Any) -> bool:
    return isinstance(node, dict) and set(node) == {"args", "kwargs"}


def _keras_3_call(
    tensors: list[Reference], arguments: list[Any], options: dict[str, Any]
) -> SavedCall:
    parts = [part for item in arguments for part in (item if isinstance(item, list) else [item])]
    has_constant = not all(map(references, parts))
    first = arguments[0] if arguments else None
    is_dict_of_tensors = isinstance(first, dict) and "class_name" not in first
    keys = tuple(sorted(arguments[0])) if is_dict_of_tensors else ()
    return SavedCall(tensors, options, has_constant, keys, arguments)


def _without_mask(node: Any) -> Any:
    """A call's mask is not among its tensors: named_masks.py reads it."""
    if _is_keras_3_call(node):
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
