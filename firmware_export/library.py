"""The files of an export that a firmware build uses: the C in src/, and its packaging."""

from collections.abc import Sequence
from dataclasses import dataclass
from importlib.resources import files

import numpy as np

from edgernn.graph import spotter
from edgernn.graph.model import IntegerModel
from edgernn.graph.sigmoid_table import SIGMOID_TABLE
from edgernn.graph.structure import Length, size_of
from firmware_export import interface
from firmware_export.c_text import render
from firmware_export.footprint import Footprint, estimate_footprint
from firmware_export.layouts import PORTABLE, TARGETS
from firmware_export.steps import StepCode, identifier, padded


@dataclass(frozen=True)
class Library:
    files: dict[str, bytes]  # by path in the export folder
    footprint: Footprint


def build_library(
    model: IntegerModel,
    name: str,
    target: str,
    fingerprint: str,
    labels: Sequence[str],
    flatbuffers: dict[str, bytes],
    usage: interface.Usage | None = None,
    micro: interface.MicroNeeds | None = None,
) -> Library:
    """`flatbuffers` are the .tflite files, by name without the suffix."""
    graph, tuned = model.graph, TARGETS[target]
    steps = [StepCode(stage, index) for index, stage in enumerate(graph.stages)]
    footprint = estimate_footprint(model, steps, tuned or (PORTABLE,))
    inputs, outputs = interface.input_slots(graph), interface.output_slots(graph)
    usage = usage or interface.Usage()
    values = {
        "name": name,
        "NAME": name.upper(),
        "target": target,
        "fingerprint": fingerprint,
        "labels": labels,
        "usage": usage,
        "column_macros": interface.macro_names(usage.columns, taken=["COUNT"]),
        "micro": micro,
        "model": model,
        "graph": graph,
        "steps": steps,
        "tuned": tuned,
        "portable": PORTABLE,
        "inputs": inputs,
        "outputs": outputs,
        "footprint": footprint,
        "flatbuffers": {stem: np.frombuffer(data, np.uint8) for stem, data in flatbuffers.items()},
        "widths": sorted({m.weights.shape[2] for step in steps for m in step.matrices.values()}),
        "scratch": interface.scratch_buffers(graph),
        "audio": spotter,
        "interface": interface,
        "np": np,
        "identifier": identifier,
        "padded": padded,
        "size_of": size_of,
        "length_in_c": _length_in_c,
    }
    templates = {
        f"src/{name}.h": "model.h",
        f"src/{name}_edgernn.h": "alias.h",
        f"src/{name}.c": "model.c",
        f"src/{name}_weights.h": "weights.h",
        f"extras/{name}_tflite.h": "tflite.h",
        f"extras/{name}_tflite.c": "tflite.c",
        "extras/runner/edgernn_runner_model.h": "runner_model.h",
        "examples/Basic/Basic.ino": "Basic.ino",
        "examples/Verify/Verify.ino": "Verify.ino",
        "extras/pico/CMakeLists.txt": "pico_CMakeLists.txt",
        "extras/pico/main.c": "pico_main.c",
        "zephyr/module.yml": "zephyr_module.yml",
        "zephyr/CMakeLists.txt": "zephyr_CMakeLists.txt",
        "zephyr/Kconfig": "zephyr_Kconfig",
        **{
            path: path
            for path in ("CMakeLists.txt", "library.properties", "library.json", "README.md")
        },
    }
    if micro and graph.streams:
        templates[f"extras/{name}_tflite_micro.h"] = "tflite_micro.h"
    runtime = ["core", "vectors", "cells", "units", "lanes_scalar", "product_portable"]
    runtime += [f"product_{kernel.macro.lower()}" for kernel in tuned]
    runtime += ["lanes_helium"] * ("product_helium" in runtime) + ["chain"] * (not graph.streams)
    result = {"src/edgernn_sigmoid_table.h": render("sigmoid_table.h", **_sigmoid_tables())}
    if model.spotter:
        runtime += ["front_end", "detector"]
        templates["examples/Microphone/Microphone.ino"] = "Microphone.ino"
        result["src/edgernn_front_end_tables.h"] = render(
            "front_end_tables.h", **_front_end_tables()
        )
    for part in runtime:
        header = f"edgernn_{part}.h"
        result[f"src/{header}"] = (files("firmware_export") / "runtime" / header).read_bytes()
    result |= {path: render(template, **values) for path, template in templates.items()}
    return Library(result, footprint)


def _length_in_c(length: Length) -> str:
    if not length.times:
        return str(length.add)
    total = f"length {'+' if length.add > 0 else '-'} {abs(length.add)}" if length.add else "length"
    return total if length.divisor == 1 else f"({total}) / {length.divisor}"


def _sigmoid_tables() -> dict[str, np.ndarray]:
    return {"table": SIGMOID_TABLE, "segments": SIGMOID_TABLE[:-1] * 65536 + np.diff(SIGMOID_TABLE)}


def _front_end_tables() -> dict[str, object]:
    twiddles = spotter.SINE * 65536 + (spotter.COSINE & 65535)
    return {
        "audio": spotter,
        "bin_twiddles": twiddles[: spotter.POINTS // 2 + 1],
        "fft_twiddles": twiddles[np.outer(np.arange(spotter.POINTS // 4), [2, 4, 6])],
        "segment_starts": np.searchsorted(spotter.BIN_SEGMENT, np.arange(spotter.BANDS + 2)),
    }
