"""Graphs as .npz bytes: one JSON tree of class and field names, and the arrays that it points to.

Saved graphs must open in every later release. A new field needs a default that keeps the old
meaning, and the metadata "saved_if_set", so that other models keep their fingerprints. Any other
change needs a new export format version and a migration.
"""

import dataclasses
import io
import json
from typing import Any

import numpy as np

from edgernn.graph import floating, integer, spotter, structure

_CLASSES = {
    f"{module.__name__.rpartition('.')[2]}.{name}": member
    for module in (structure, floating, integer, spotter)
    for name, member in vars(module).items()
    if dataclasses.is_dataclass(member) and member.__module__ == module.__name__
}
_NAMES: dict[Any, str] = {member: name for name, member in _CLASSES.items()}


def to_bytes(graph: object) -> bytes:
    arrays: dict[str, Any] = {}

    def describe(item: Any) -> Any:
        if isinstance(item, np.ndarray):
            key = f"array_{len(arrays)}"
            arrays[key] = np.ascontiguousarray(item)
            return {"$array": key}
        if dataclasses.is_dataclass(item):
            saved = [
                field.name
                for field in dataclasses.fields(item)
                if not field.metadata.get("saved_if_set") or getattr(item, field.name)
            ]
            return {"$class": _NAMES[type(item)], **{name: getattr(item, name) for name in saved}}
        return item.item()  # a numpy scalar

    tree = json.dumps(graph, default=describe)
    file = io.BytesIO()
    np.savez(file, tree=np.frombuffer(tree.encode(), np.uint8), **arrays)
    return file.getvalue()


def from_bytes(data: bytes) -> Any:
    def freeze(item: Any) -> Any:
        return tuple(map(freeze, item)) if isinstance(item, list) else item

    def build(fields: dict[str, Any]) -> Any:
        if "$array" in fields:
            return arrays[fields["$array"]]
        if "$class" in fields:
            kind: Any = _CLASSES[fields.pop("$class")]
            return kind(**{name: freeze(value) for name, value in fields.items()})
        return fields

    with np.load(io.BytesIO(data)) as arrays:
        return json.loads(arrays["tree"].tobytes(), object_hook=build)
