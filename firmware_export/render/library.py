"""The files of an export that a firmware build uses: the C in src/, and its packaging."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, field
from importlib.resources import files

import numpy as np

from edgernn.graph import alarm, front_ends, row_spotter, spectra, spotter
from edgernn.graph.model import IntegerModel
from edgernn.graph.sigmoid_table import SIGMOID_TABLE
from firmware_export import imu, interface
from firmware_export.blob import blob_bytes
from firmware_export.costs import Footprint
from firmware_export.kernels import PORTABLE, TARGETS
from firmware_export.parts import PartCode
from firmware_export.plan import Plan
from firmware_export.render import constants, statements
from firmware_export.render.c_text import render
from firmware_export.trial import Trial

STAMP = "\0stamp"  # no other text in the files has a zero byte

# The template of each file that every export has.
FILES = {
    "src/{name}.h": "model.h",
    "src/{name}_edgernn.h": "alias.h",
    "src/{name}.c": "model.c",
    "src/{name}_weights.h": "weights.h",
    "src/edgernn_kernel.h": "kernel.h",
    "src/edgernn_sigmoid_table.h": "sigmoid_table.h",
    "extras/{name}_tflite.h": "tflite.h",
    "extras/{name}_tflite.c": "tflite.c",
    "extras/runner/edgernn_runner_model.h": "runner_model.h",
    "extras/several_models/{name}_runner.h": "shared_runner.h",
    "extras/several_models/{name}_runner.c": "shared_runner.c",
    "examples/Basic/Basic.ino": "Basic.ino",
    "examples/Verify/Verify.ino": "Verify.ino",
    "extras/pico/CMakeLists.txt": "pico_CMakeLists.txt",
    "extras/pico/main.c": "pico_main.c",
    "zephyr/module.yml": "zephyr_module.yml",
    "zephyr/CMakeLists.txt": "zephyr_CMakeLists.txt",
    "zephyr/Kconfig": "zephyr_Kconfig",
    "CMakeLists.txt": "CMakeLists.txt",
    "library.properties": "library.properties",
    "library.json": "library.json",
    "README.md": "README.md",
}


@dataclass(frozen=True, kw_only=True)
class Library:
    """All that the files say. Each field is a variable of the templates."""

    model: IntegerModel
    plan: Plan
    footprint: Footprint
    name: str
    target: str
    fingerprint: str
    known_answer: int  # of the self-test
    parts: Sequence[PartCode] = ()  # the front end and the back end, if the model has them
    labels: Sequence[str] = ()
    usage: interface.Usage = field(default_factory=interface.Usage)
    flatbuffers: dict[str, bytes] = field(default_factory=dict)  # by name without the suffix
    micro: interface.MicroNeeds | None = None


def render_library(library: Library) -> dict[str, bytes]:
    """By path in the export folder."""
    model, graph = library.model, library.model.graph
    kernels = list(dict.fromkeys([*TARGETS[library.target], PORTABLE]))
    inputs, outputs = interface.input_slots(graph), interface.output_slots(graph)
    headers = {"checksum", "units", "vectors", *(call.header for call in library.plan.calls)}
    templates = dict(FILES)
    included = {"core", "matrix"}  # by other headers
    for part in library.parts:
        headers.update(part.headers)
        included.update(part.inner_headers)
        templates |= part.generated
    is_alarm = isinstance(model.row_spotter, alarm.Alarm)
    if model.row_spotter and library.usage.columns:
        templates["examples/Imu/Imu.ino"] = "Imu.ino"
    if model.is_updatable:
        headers.add("update")
        included.add("varying")
    if library.micro and graph.streams:
        templates["extras/{name}_tflite_micro.h"] = "tflite_micro.h"
    values = {
        **vars(library),
        **_sigmoid_tables(),
        "audio": spotter,
        "front_ends": front_ends,
        "framing": model.spotter and model.spotter.framing,
        "packed": _packed,
        "array": np.array,
        "spectra": spectra,
        "NAME": library.name.upper(),
        "graph": graph,
        "kernels": kernels,
        "headers": sorted(headers),
        "rows": row_spotter,
        "alarms": alarm,
        "is_alarm": is_alarm,
        "inputs": inputs,
        "outputs": outputs,
        "conversions": {
            s: interface.Conversion(s, model.encodings[s.port.name]) for s in inputs + outputs
        },
        "takes_counts": interface.takes_counts(model),
        "argmax_functions": interface.argmax_functions(graph, library.name),
        "column_macros": interface.macro_names(library.usage.columns, taken=["COUNT"]),
        "flatbuffers": {
            stem: np.frombuffer(data, np.uint8) for stem, data in library.flatbuffers.items()
        },
        "interface": interface,
        "imu": imu,
        "c": statements,
        "constants": constants,
        "c_for": constants.expressions(model, library.plan),
        "stamp": STAMP,
        "trial": Trial.of(model),
        "runtime_checks": _runtime_checks(library),
        "texts": _texts(library, is_alarm),
        "blob_bytes": model.is_updatable and max(blob_bytes(model, kernel) for kernel in kernels),
    }
    for part in library.parts:
        values |= part.values
    included |= {part for k in kernels for part in (f"product_{k.name}", f"lanes_{k.lanes}")}
    if library.plan.filters:
        included |= {f"depthwise_{kernel.name}" for kernel in kernels if kernel is not PORTABLE}
    rendered = {
        path.format(name=library.name): render(t, **values) for path, t in templates.items()
    }
    runtime = files("firmware_export") / "runtime"
    return {
        **{
            f"src/edgernn_{h}.h": (runtime / f"edgernn_{h}.h").read_bytes()
            for h in sorted(included | headers)
            if f"src/edgernn_{h}.h" not in rendered
        },
        **_stamped(rendered),
    }


def _stamped(sources: dict[str, bytes]) -> dict[str, bytes]:
    """Each STAMP becomes a hash of all the files that have one, which must be compiled together."""
    mark = STAMP.encode()
    together = b"".join(text for text in sources.values() if mark in text)
    stamp = f"0x{hashlib.sha256(together).hexdigest()[:8]}u".encode()
    return {path: text.replace(mark, stamp) for path, text in sources.items()}


def _runtime_checks(library: Library) -> list[str]:
    """The macros with which the self-test checks the runtime's tables that the model uses."""
    tables = [table for part in library.parts for table in part.tables]
    if any(call.effort.sigmoids for call in library.plan.calls):
        tables.append("SIGMOID_TABLE")
    return [f"EDGERNN_{table}_IS_INTACT" for table in tables]


def _texts(library: Library, is_alarm: bool) -> dict[str, Sequence[str]]:
    """The strings of NAME_labels, and of any NAME_columns and NAME_kinds."""
    if is_alarm:
        kinds = [kind.name.lower() for kind in alarm.Kind]
        return {"label": ["anomaly"], "column": library.usage.columns, "kind": kinds}
    return {"label": library.labels}


def _sigmoid_tables() -> dict[str, np.ndarray]:
    return {"table": SIGMOID_TABLE, "segments": SIGMOID_TABLE[:-1] * 65536 + np.diff(SIGMOID_TABLE)}


def _packed(cosines: np.ndarray, sines: np.ndarray) -> np.ndarray:
    words: np.ndarray = sines * 65536 + (cosines & 65535)
    return words
