"""The mask that a call names, in terms of the layers that make masks.

A user may hand a layer a mask, and Keras 3 also records each mask that it passes on by itself.
Either is a small graph of operations, such as any(not_equal(x, 0), axis=-1). edgernn follows one
that comes to the masks of Masking and Embedding layers, joined by "and" and "or".
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from edgernn.importers.keras.arguments import PARAMETERS, decoded, function_name
from edgernn.importers.keras.config import (
    MASK_OPERATIONS,
    NO_MASK,
    JoinedMasks,
    NamedMask,
    Reference,
    SavedCall,
    SavedLayer,
    references,
)
from edgernn.importers.keras.operations import plain_name

BY_HAND = (
    "is given a mask by hand. Make the mask with Masking or mask_zero, and let Keras pass it on"
)


class _OtherMask(Exception):
    """The operations come to some other mask."""


@dataclass(frozen=True)
class _Referenced:
    reference: Reference


@dataclass(frozen=True)
class _NotEqual:
    """not_equal(tensor, value), for each feature."""

    tensor: Reference
    value: float


@dataclass(frozen=True)
class _Widened:
    """Masks with an axis of features added, side by side along it."""

    masks: list[NamedMask | bool]


def is_mask_operation(layer: SavedLayer) -> bool:
    return layer.origin == "operation" and plain_name(function_name(layer)) in MASK_OPERATIONS


def resolve_masks(model: SavedLayer) -> list[str]:
    """Fills in `masks` for each call, in nested models too. Gives the problems."""
    problems, reader = [], _MaskReader(model)
    used = {id(leaf) for leaf in model.leaves()}
    for layer in model.layers:
        if id(layer) not in used and not layer.layers:
            continue
        problems += resolve_masks(layer) if layer.layers else []
        for call in layer.calls:
            try:
                call.masks[:] = reader.masks_of(call)
            except _OtherMask:
                problems.append(f"layer {layer.name!r} ({layer.kind}) {BY_HAND}")
    return problems


class _MaskReader:
    def __init__(self, model: SavedLayer) -> None:
        self._layers = {layer.name: layer for layer in model.layers}
        self._known: dict[Reference, Any] = {}

    def masks_of(self, call: SavedCall) -> list[NamedMask | None]:
        """One for each of the call's first tensors. None leaves a tensor the mask that it has."""
        if not references(call.options.get("mask")):
            return []
        given = decoded(call.options["mask"], _Referenced)
        parts = given if isinstance(given, list) else [given]
        return [None if part is None else self._mask(part) for part in parts]

    def _mask(self, tensor: Any) -> NamedMask:
        value = self._value(tensor)
        if isinstance(value, _NotEqual):
            return self._maker(value, "Embedding")
        if value is False or isinstance(value, _Widened):
            raise _OtherMask
        return NO_MASK if value is True else value

    def _value(self, tensor: Any) -> Any:
        if not isinstance(tensor, _Referenced):
            raise _OtherMask
        if tensor.reference not in self._known:
            name, number, _ = tensor.reference
            layer = self._layers[name]
            if not is_mask_operation(layer):
                raise _OtherMask
            self._known[tensor.reference] = self._result(layer, layer.calls[number])
        return self._known[tensor.reference]

    def _result(self, layer: SavedLayer, call: SavedCall) -> Any:
        options = {
            PARAMETERS.get(key, key): value for key, value in (layer.config | call.options).items()
        }
        given = decoded(call.arguments, _Referenced)
        if "y" in options:
            given.append(decoded(options["y"], _Referenced))
        is_along_features = np.ravel(options.get("axis", [])).tolist() in ([-1], [2])
        match plain_name(function_name(layer)), given:
            case "notequal" | "ne", [_Referenced(reference), value] if np.size(value) == 1:
                if not isinstance(value, _Referenced):
                    return _NotEqual(reference, np.asarray(value).item())
            case "oneslike", _:
                return _Widened([True])
            case "zeroslike", _:
                return _Widened([False])
            case "converttotensor" | "broadcastto", [tensor, *_]:
                return self._value(tensor)
            case "expanddims", [tensor] if is_along_features:
                return _Widened([self._mask(tensor)])
            case "concatenate", [list(tensors)] if is_along_features:
                return _Widened([mask for x in tensors for mask in self._widened(x)])
            case "logicalor", [a, b] if self._value(b) == _Widened([False]):  # it broadcasts
                return _Widened(self._widened(a))
            case "logicalor" | "logicaland" as name, [a, b]:
                return _joined([self._mask(a), self._mask(b)], needs_all=name == "logicaland")
            case "any" | "reduceany" | "all" as name, [tensor] if is_along_features:
                value = self._value(tensor)
                if isinstance(value, _NotEqual) and name != "all":
                    return self._maker(value, "Masking")
                return _joined(self._widened(tensor), needs_all=name == "all")
        raise _OtherMask

    def _widened(self, tensor: Any) -> list[NamedMask | bool]:
        value = self._value(tensor)
        if not isinstance(value, _Widened):
            raise _OtherMask
        return value.masks

    def _maker(self, comparison: _NotEqual, kind: str) -> SavedCall:
        """The call of a layer that makes its mask by this very comparison."""
        for layer in self._layers.values():
            if layer.kind == kind and layer.makes_mask:
                value = layer.numbers("mask_value").item() if kind == "Masking" else 0
                for call in layer.calls:
                    if call.tensors == [comparison.tensor] and value == comparison.value:
                        return call
        raise _OtherMask


def _joined(masks: list[NamedMask | bool], needs_all: bool) -> NamedMask | bool:
    """True stands for a mask that keeps every step, and False for one that keeps none."""
    decisive = not needs_all
    if any(mask is decisive for mask in masks):
        return decisive
    parts = tuple(dict.fromkeys(mask for mask in masks if not isinstance(mask, bool)))
    if not parts:
        return needs_all
    return parts[0] if len(parts) == 1 else JoinedMasks(parts, needs_all)
