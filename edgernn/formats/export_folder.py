"""The export folder on disk: what is in it, and how to open it."""

import json
import zipfile
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from edgernn.errors import InputError
from edgernn.formats import graphs
from edgernn.formats.files import AnyPath
from edgernn.formats.manifest import FORMAT_VERSION, CodeEntry, Manifest
from edgernn.formats.notes import Notes
from edgernn.graph.buffers import Arrays
from edgernn.graph.model import FloatGraph, IntegerModel

MANIFEST = "edgernn.json"
INTEGER_GRAPH, FLOAT_GRAPH, SAMPLES = (
    f"extras/{name}.npz" for name in ("integer_graph", "float_graph", "sample_inputs")
)


@dataclass(frozen=True)
class Update:
    """A file from `edgernn update`."""

    path: Path
    blob: bytes
    model: IntegerModel  # that the export's C computes with it


@dataclass(frozen=True)
class Export:
    folder: Path
    manifest: Manifest
    # If given, `model` is this one's. The float graph then has its layers, but not its weights.
    update: Update | None = None

    @property
    def name(self) -> str:
        return self.manifest.name

    @property
    def notes(self) -> Notes:
        return self.manifest.training

    @property
    def input_width(self) -> int:
        """Elements in a frame of the first input."""
        return self.model.graph.inputs[0].width

    @property
    def links_calls(self) -> bool:
        """Whether sequences of one call each go on from one another, unless the user says."""
        graph = self.model.graph
        return graph.stateful and (self.manifest.carries_state or graph.length == 1)

    @cached_property
    def code(self) -> CodeEntry:
        return self.manifest.code or _unstated_code(self.model)

    @cached_property
    def model(self) -> IntegerModel:
        model: IntegerModel = self.update.model if self.update else self._load(INTEGER_GRAPH)
        return model

    @cached_property
    def float_graph(self) -> FloatGraph:
        graph: FloatGraph = self._load(FLOAT_GRAPH)
        return graph

    @cached_property
    def samples(self) -> Arrays:
        """A few sequences like the calibration data, as input buffers."""
        return dict(self._load(SAMPLES))

    def read(self, path: str) -> bytes:
        try:
            return (self.folder / path).read_bytes()
        except OSError as error:
            raise InputError(f"{self.folder / path} is missing. Export again.") from error

    def _load(self, path: str) -> Any:
        try:
            return graphs.from_bytes(self.read(path))
        except (zipfile.BadZipFile, ValueError, LookupError, EOFError, TypeError) as error:
            raise InputError(f"{self.folder / path} is damaged. Export again.") from error


def open_export(path: AnyPath) -> Export:
    folder = Path(path)
    if not (folder / MANIFEST).is_file():
        raise InputError(f"{folder} is not an export: it has no {MANIFEST}. Run `edgernn export`.")
    try:
        saved = json.loads((folder / MANIFEST).read_bytes())
        if saved["format_version"] > FORMAT_VERSION:
            raise InputError(f"{folder} was written by a newer edgernn. Upgrade edgernn.")
        manifest = Manifest.of(saved)
        if not manifest.name.isidentifier():
            raise ValueError(MANIFEST)
        manifest.training.check_known(folder / MANIFEST)
    except (ValueError, LookupError, TypeError, AttributeError) as error:
        raise InputError(f"{folder / MANIFEST} is damaged. Export again.") from error
    return Export(folder, manifest)


def _unstated_code(model: IntegerModel) -> CodeEntry:
    """The rules that the C followed in every release whose manifest does not describe it."""
    offsets, end = {}, 0
    for node in model.graph.nodes:
        for state in node.states:
            offsets[state], end = end, end + -(-node.size // 8) * 8
    layers = {f"layer_{node.name.replace('.', '_')}": node.layer for node in model.graph.nodes}
    return CodeEntry(layers=layers, state_offsets=offsets, state_size=max(end, 1))
