"""edgernn export"""

import json
import os
import re
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal

from edgernn.arrays import ArrayData, input_buffers, named_inputs
from edgernn.audio.detector import make_spotter
from edgernn.commands import Report
from edgernn.errors import InputError
from edgernn.examples import unlabelled_inputs
from edgernn.export_folder import MANIFEST, check_replaceable, export_contents, write_folder
from edgernn.files import AnyPath
from edgernn.graph.spotter import FEATURE_BITS, FRONT_END
from edgernn.importers.models import data_inputs, float_graph, open_model
from edgernn.messages import note, warn
from edgernn.notes import read_notes
from edgernn.quantizer.distance import worst_layer
from edgernn.quantizer.search import CALIBRATION_SEQUENCES, quantize, thinned
from firmware_export.layouts import TARGETS

LARGE_DISTANCE = 0.03
STORED_SAMPLES = 4
# A header with one of these names would hide the one that the export itself includes.
TAKEN_NAMES = (
    "string",
    "stdint",
    "stddef",
    "stdio",
    "stdlib",
    "math",
    "features",
    "board",
    "arm_mve",
)


def export(
    model: AnyPath | Any = "model.keras",
    *,
    target: str = "cortex-m",
    calibration: ArrayData | None = None,
    io: Literal["int16", "int8"] = "int16",
    name: str = "net",
    out: AnyPath = "export",
    feedback: str | None = None,
) -> Report:
    """Quantize a model file or a live Keras model, and write it as a .tflite and a C library.

    `calibration` is typical input in the model's own units; a model from `train` carries its own.
    `feedback` names a decoder's input that, on the device, is its own previous output.
    """
    _check_options(target, io, name)
    folder = Path(out)
    check_replaceable(folder)
    model = Path(model) if isinstance(model, str | os.PathLike) else model
    source = open_model(model)
    notes, own_calibration = read_notes(model)
    if notes.front_end not in (None, FRONT_END):
        raise InputError(f"The model needs the front end {notes.front_end!r}. Upgrade edgernn.")
    notes = replace(notes, feedback=feedback or notes.feedback)
    if calibration is None and own_calibration is None:
        raise InputError(
            "The model carries no calibration data. Give --calibration a .npy file of typical "
            "inputs, with the shape (sequences, steps, features)."
        )
    data: Any = own_calibration
    if calibration is not None:
        data = unlabelled_inputs(calibration, notes, "train", CALIBRATION_SEQUENCES)
    arrays = named_inputs(data, data_inputs(source, notes.feedback), "The calibration data")
    graph = float_graph(
        source, {key: array.shape[1:] for key, array in arrays.items()}, notes.feedback
    )
    inputs = input_buffers(graph, arrays)

    quantized = quantize(graph, inputs, io, 2.0**-FEATURE_BITS if notes.front_end else 0)
    integer_model = quantized.model
    if notes.front_end:
        integer_model = replace(
            integer_model, spotter=make_spotter(integer_model, notes.thresholds)
        )
    samples = thinned(inputs, STORED_SAMPLES)
    contents = export_contents(
        integer_model, graph, samples, notes, name, target, quantized.distance
    )
    write_folder(folder, contents)

    manifest = json.loads(contents[MANIFEST])
    sizes = ("flash_bytes", "ram_bytes", "weights_bytes", "state_bytes", "stack_bytes")
    report = {
        key: manifest[key]
        for key in ("name", "target", "fingerprint", "streams", *sizes, "distance_from_float")
    }
    report |= {
        "out": str(folder),
        "refined_layers": quantized.refined_layers,
        "worst_layer": None,
    }
    if not graph.streams:
        note(
            f"This model cannot stream, because {graph.whole_sequence_reason}. "
            f"Its C has {name}_run but no {name}_step."
        )
    if quantized.distance > LARGE_DISTANCE:
        report["worst_layer"] = worst_layer(graph, integer_model, thinned(inputs, 32))
        cure = "use --io int16" if io == "int8" else "train that layer with weight decay"
        warn(
            f"The int8 model is {quantized.distance:.1%} from float, which is large. Layer "
            f"{report['worst_layer']!r} loses most. Calibrate on more typical data, or {cure}."
        )
    return report


def _check_options(target: str, io: str, name: str) -> None:
    if target not in TARGETS:
        raise InputError(f"There is no target {target!r}. Choose from {', '.join(TARGETS)}.")
    if io not in ("int16", "int8"):
        raise InputError(f"--io must be int16 or int8, not {io!r}.")
    if not re.fullmatch("[A-Za-z][A-Za-z0-9_]{0,47}", name):
        raise InputError(
            f"--name {name!r} is not a C name: a letter, then up to 47 letters, digits or _."
        )
    if name.lower() in TAKEN_NAMES or name.lower().startswith("edgernn"):
        raise InputError(f"--name {name!r} would clash with a header that the export includes.")
