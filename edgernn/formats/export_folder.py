"""The export folder on disk: what is in it, and how to open it."""

import hashlib
import json
import zipfile
from dataclasses import asdict, dataclass
from functools import cached_property
from importlib.resources import files
from pathlib import Path
from typing import Any

import numpy as np

from edgernn.errors import InputError
from edgernn.formats import graphs as storage
from edgernn.formats.files import AnyPath
from edgernn.formats.notes import Notes
from edgernn.graph.buffers import Arrays
from edgernn.graph.model import FloatGraph, IntegerModel
from edgernn.graph.spotter import HOP, SAMPLE_RATE, WINDOW
from edgernn.graph.structure import Port
from edgernn.tflite.writer import build_tflite
from firmware_export import interface
from firmware_export.library import build_library

FORMAT_VERSION = 1
MANIFEST = "edgernn.json"
INTEGER_GRAPH, FLOAT_GRAPH, SAMPLES = (
    f"extras/{name}.npz" for name in ("integer_graph", "float_graph", "sample_inputs")
)
RUNNER_FILES = ("edgernn_runner.c", "edgernn_runner.h", "edgernn_frames.h")


@dataclass(frozen=True)
class Export:
    folder: Path
    manifest: dict[str, Any]
    notes: Notes

    @property
    def name(self) -> str:
        return str(self.manifest["name"])

    @property
    def batch_size(self) -> int:
        return int(self.manifest.get("batch_size", 1))

    @cached_property
    def model(self) -> IntegerModel:
        model: IntegerModel = self._load(INTEGER_GRAPH)
        return model

    @cached_property
    def float_graph(self) -> FloatGraph:
        graph: FloatGraph = self._load(FLOAT_GRAPH)
        return graph

    @cached_property
    def samples(self) -> Arrays:
        """A few of the calibration sequences, as input buffers."""
        return dict(self._load(SAMPLES))

    def read(self, path: str) -> bytes:
        try:
            return (self.folder / path).read_bytes()
        except OSError as error:
            raise InputError(f"{self.folder / path} is missing. Export again.") from error

    def _load(self, path: str) -> Any:
        try:
            return storage.from_bytes(self.read(path))
        except (zipfile.BadZipFile, ValueError, LookupError, EOFError, TypeError) as error:
            raise InputError(f"{self.folder / path} is damaged. Export again.") from error


def open_export(path: AnyPath) -> Export:
    folder = Path(path)
    if not (folder / MANIFEST).is_file():
        raise InputError(f"{folder} is not an export: it has no {MANIFEST}. Run `edgernn export`.")
    try:
        manifest = json.loads((folder / MANIFEST).read_bytes())
        if manifest["format_version"] > FORMAT_VERSION:
            raise InputError(f"{folder} was written by a newer edgernn. Upgrade edgernn.")
        export = Export(folder, manifest, Notes.of(manifest["training"], folder / MANIFEST))
        needed = {"fingerprint", "files", "stages", "stack_bytes"}
        if not export.name.isidentifier() or not needed <= set(manifest):
            raise ValueError(MANIFEST)
    except (ValueError, LookupError, TypeError, AttributeError) as error:
        raise InputError(f"{folder / MANIFEST} is damaged. Export again.") from error
    return export


def export_contents(
    model: IntegerModel,
    graph: FloatGraph,
    samples: Arrays,
    notes: Notes,
    name: str,
    target: str,
    usage: interface.Usage,
    findings: dict[str, Any],
) -> dict[str, bytes]:
    """Every file of the folder, by its path. `findings` on its accuracy go into the manifest."""
    stored_model = storage.to_bytes(model)
    fingerprint = hashlib.sha256(stored_model).hexdigest()[:16]
    stages = model.graph.stages
    stems = [name] if len(stages) == 1 else [f"{name}_stage{index}" for index in range(len(stages))]
    built = {stem: build_tflite(model, stage) for stem, stage in zip(stems, stages, strict=True)}
    flatbuffers = {stem: file.to_bytes() for stem, file in built.items()}
    micro = interface.MicroNeeds(
        max(file.arena_bytes for file in built.values()), built[stems[0]].operator_names
    )
    library = build_library(
        model, name, target, fingerprint, notes.labels, flatbuffers, usage, micro
    )

    contents = library.files | {f"{stem}.tflite": data for stem, data in flatbuffers.items()}
    contents |= {INTEGER_GRAPH: stored_model, FLOAT_GRAPH: storage.to_bytes(graph)}
    contents[SAMPLES] = storage.to_bytes(list(samples.items()))
    for file in RUNNER_FILES:
        contents[f"extras/runner/{file}"] = (
            files("edgernn_devices") / "runner" / file
        ).read_bytes()
    for file in (*RUNNER_FILES, "edgernn_runner_model.h"):  # Arduino builds what lies by a sketch
        contents[f"examples/Verify/{file}"] = contents[f"extras/runner/{file}"]

    footprint = library.footprint
    manifest = {
        "format_version": FORMAT_VERSION,
        "name": name,
        "target": target,
        "fingerprint": fingerprint,
        "io": model.io,
        "streams": model.graph.streams,
        "steps": model.graph.length,
        "stateful": model.graph.stateful,
        "batch_size": usage.streams,
        "window": usage.window or None,
        "frames_per_step": model.graph.frames_per_step,
        "inputs": [_describe(model, slot) for slot in interface.input_slots(model.graph)],
        "outputs": [_describe(model, slot) for slot in interface.output_slots(model.graph)],
        "stages": [
            {
                "tflite": f"{stem}.tflite",
                "arena_bytes": built[stem].arena_bytes,
                "feeds": [_without(asdict(feed), "name") for feed in stage.feeds],
                "results": [
                    _without(asdict(r), "vector") | {"frames": r.frames} for r in stage.results
                ],
                "states": [
                    {"layer": n.layer, "size": n.size} for n in stage.nodes for _ in n.states
                ],
            }
            for stem, stage in zip(stems, stages, strict=True)
        ],
        "labels": notes.labels,
        "audio": notes.front_end and {"sample_rate": SAMPLE_RATE, "window": WINDOW, "hop": HOP},
        "flash_bytes": footprint.flash_bytes,
        "ram_bytes": footprint.ram_bytes,
        **asdict(footprint),
        "tflite_micro_arena_bytes": micro.arena_bytes,
        **findings,
        "training": asdict(notes),
        "files": sorted([*contents, MANIFEST]),
    }
    return contents | {MANIFEST: json.dumps(manifest, indent=1).encode() + b"\n"}


def _describe(model: IntegerModel, slot: interface.Slot) -> dict[str, Any]:
    port: Port = slot.port
    encoding = model.encodings[port.name]
    steps = [port.frames(model.graph.length)] if port.length else []
    return {
        "name": port.name,
        "shape": steps if port.vocabulary else [*steps, port.width],
        "row_offset": slot.offset,
        "row_size": slot.size,
        "scale": np.asarray(encoding.scale, float).tolist(),
        "offset": np.asarray(encoding.offset, float).tolist(),
        "range": [encoding.low, encoding.high],
        "vocabulary": port.vocabulary,
        "mask_value": port.mask_value,
        "softmax": port.softmax,
    }


def _without(fields: dict[str, Any], key: str) -> dict[str, Any]:
    return {name: value for name, value in fields.items() if name != key}
