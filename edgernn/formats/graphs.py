"""Graphs as .npz bytes: one JSON tree of records, and the arrays that it points to.

A record has the name that RECORDS gives it, or for a node its `saved_as`, whatever its class is
called. Its keys are its fields, which tests/formats/graph_fields.json pins. A new field needs a
default that keeps the meaning of files without it, and any other change needs a migration. Every
field is saved, so a release that does either also raises the export's FORMAT_VERSION.
"""

import dataclasses
import io
import json
from typing import Any, get_args

import numpy as np

from edgernn.graph.alarm import Alarm, ColumnSpectra
from edgernn.graph.audio import Audio, Features, Rescaling, Synthesis
from edgernn.graph.integer import Activation, Linear
from edgernn.graph.model import Encoding, FloatNode, IntegerModel, IntegerNode
from edgernn.graph.row_spotter import Windows
from edgernn.graph.spectra import Bands, Transform
from edgernn.graph.spotter import Gate, Spotter
from edgernn.graph.structure import Feed, Graph, Length, Port, Result, Span, Stage
from edgernn.graph.words import Templates

RECORDS: dict[str, type] = {
    "audio.Audio": Audio,
    "audio.Features": Features,
    "audio.Rescaling": Rescaling,
    "audio.Synthesis": Synthesis,
    "alarm.ColumnSpectra": ColumnSpectra,
    "integer.Activation": Activation,
    "integer.Encoding": Encoding,
    "integer.IntegerModel": IntegerModel,
    "integer.Linear": Linear,
    "row_spotter.Alarm": Alarm,
    "row_spotter.Windows": Windows,
    "spectra.Bands": Bands,
    "spectra.Transform": Transform,
    "spotter.Gate": Gate,
    "spotter.Spotter": Spotter,
    "structure.Feed": Feed,
    "structure.Graph": Graph,
    "structure.Length": Length,
    "structure.Port": Port,
    "structure.Result": Result,
    "structure.Span": Span,
    "structure.Stage": Stage,
    "words.Templates": Templates,
    **{vars(kind)["saved_as"]: kind for kind in get_args(FloatNode | IntegerNode)},  # not inherited
}
_NAMES = {kind: name for name, kind in RECORDS.items()}


def to_bytes(graph: object) -> bytes:
    arrays: dict[str, Any] = {}

    def describe(item: Any) -> Any:
        if isinstance(item, np.ndarray):
            key = f"array_{len(arrays)}"
            arrays[key] = np.ascontiguousarray(item)
            return {"$array": key}
        if dataclasses.is_dataclass(item):
            saved = {field.name: getattr(item, field.name) for field in dataclasses.fields(item)}
            return {"$class": _NAMES[type(item)], **saved}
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
            kind = RECORDS[fields.pop("$class")]
            return kind(**{name: freeze(value) for name, value in fields.items()})
        return fields

    with np.load(io.BytesIO(data)) as arrays:
        return json.loads(arrays["tree"].tobytes(), object_hook=build)
