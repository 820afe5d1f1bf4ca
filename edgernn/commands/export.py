"""edgernn export"""

import os
from collections.abc import Mapping
from dataclasses import fields, replace
from functools import partial
from pathlib import Path
from typing import Any, Literal

from edgernn.data.arrays import ArrayData
from edgernn.errors import InputError
from edgernn.exporter.contents import Compiled, export_contents
from edgernn.exporter.names import check_name
from edgernn.exporter.writing import check_replaceable, write_folder
from edgernn.formats.files import AnyPath
from edgernn.formats.manifest import Summary
from edgernn.formats.notes import Notes, read_notes
from edgernn.graph.buffers import Arrays, thinned
from edgernn.graph.front_ends import FEATURE_BITS, FRONT_ENDS, LOG_MEL_1
from edgernn.graph.model import FloatGraph
from edgernn.graph.spotter import MOST_FRAMES_PER_STEP, Gate
from edgernn.importers.checked import checked_model
from edgernn.importers.models import open_model, shapes_in
from edgernn.importers.source import Source
from edgernn.importers.tracing.program import Wiring
from edgernn.messages import note
from edgernn.quantizer.accuracy import assess
from edgernn.quantizer.calibration_data import CalibrationData
from edgernn.quantizer.equalize import equalized
from edgernn.quantizer.search import CALIBRATION_SEQUENCES, quantize
from edgernn.signal.detector import make_spotter
from edgernn.signal.row_events import make_row_spotter
from edgernn.tasks.inputs import unlabelled_inputs
from firmware_export.interface import Usage
from firmware_export.kernels import TARGETS

STORED_SAMPLES = 4
STORED_FRAMES = 64  # of each sample of a stateful model, if its calls are shorter


class Exported(Summary):
    out: str
    refined_layers: list[str]
    kept_files: list[str]  # that the user had edited


def export(
    model: AnyPath | Any = "model.keras",
    *,
    target: str = "cortex-m",
    calibration: ArrayData | None = None,
    expected: ArrayData | None = None,
    io: Literal["int16", "int8"] = "int16",
    name: str = "net",
    out: AnyPath = "export",
    feedback: str | None = None,
    set: Mapping[str, Any] | None = None,
    state: Mapping[str, str] | None = None,
    gate: bool = False,
) -> Exported:
    """Quantize a model file or a live Keras model, and write it as a .tflite and a C library.

    `calibration` is typical input in the model's own units; a model from `train` carries its own.
    `expected` is what the model's own framework gives for that input, to hold the export to.
    `feedback` names a decoder's input that, on the device, is its own previous output.
    `set` fixes inputs, as {"sr": 16000}. `state` names the output that is each input's next value.
    `gate` makes a keyword spotter rest its network in quiet.
    """
    _check_options(target, io)
    check_name(name)
    folder = Path(out)
    check_replaceable(folder)
    model = Path(model) if isinstance(model, str | os.PathLike) else model
    wired = open_model(model)
    notes, own_calibration = read_notes(model)
    if notes.front_end not in (None, *FRONT_ENDS):
        raise InputError(f"The model needs the front end {notes.front_end!r}. Upgrade edgernn.")
    if gate and not notes.front_end:
        raise InputError("--gate needs a keyword model, as `edgernn train` makes from audio.")
    notes = replace(notes, feedback=feedback or notes.feedback)

    given = _calibration_data(notes, calibration, own_calibration)
    wiring = Wiring(partial(shapes_in, given), set or {}, state or {}, notes.feedback)
    checked = checked_model(model, wired(wiring), notes, given, own_calibration, expected)
    source, graph, data = checked.source, checked.graph, checked.data

    # Models with the first front end keep the integers that they have always been given.
    is_always_on = notes.front_end not in (None, LOG_MEL_1.name)
    graph = equalized(graph) if is_always_on else graph
    quantized = quantize(
        graph, data, io, 2.0**-FEATURE_BITS if notes.front_end else 0, is_always_on
    )
    integer_model, usage = quantized.model, _usage(source, graph, notes)
    if notes.front_end:
        spotter = make_spotter(
            integer_model, notes.front_end, notes.thresholds, Gate() if gate else None
        )
        integer_model = replace(integer_model, spotter=spotter)
    integer_model = replace(integer_model, row_spotter=make_row_spotter(integer_model, notes))
    findings = replace(
        assess(graph, quantized, data, usage.runs_on), checked_against=checked.checked_against
    )
    compiled = Compiled(integer_model, graph, _samples(graph, data), notes, usage, findings)
    manifest, contents = export_contents(compiled, name, target)
    kept = write_folder(folder, contents)

    if not graph.streams:
        note(
            f"This model cannot stream, because {graph.whole_sequence_reason}. "
            f"Its C has {name}_run but no {name}_step."
        )
    summary = {own.name: getattr(manifest, own.name) for own in fields(Summary)}
    return Exported(
        **summary, out=str(folder), refined_layers=quantized.refined_layers, kept_files=kept
    )


def _check_options(target: str, io: str) -> None:
    if target not in TARGETS:
        raise InputError(f"There is no target {target!r}. Choose from {', '.join(TARGETS)}.")
    if io not in ("int16", "int8"):
        raise InputError(f"--io must be int16 or int8, not {io!r}.")


def _calibration_data(notes: Notes, given: ArrayData | None, own: Arrays | None) -> ArrayData:
    width = next(iter(own.values())).shape[-1] if own else 0
    if notes.front_end:
        _check_audio_width(notes.front_end, width)
    if given is not None:
        return unlabelled_inputs(given, notes, width, "train", CALIBRATION_SEQUENCES)
    if own is None:
        raise InputError(
            "The model carries no calibration data. Give --calibration a .npy file of typical "
            "inputs, with the shape (sequences, steps, features)."
        )
    return own


def _check_audio_width(front_end: str, width: int) -> None:
    bands = FRONT_ENDS[front_end].bands
    if width % bands or not 1 <= width // bands <= MOST_FRAMES_PER_STEP:
        raise InputError(
            f"The model takes {width} features a step, but a spotter gives it from 1 to "
            f"{MOST_FRAMES_PER_STEP} frames of {front_end}, with {bands} in each. Train it again."
        )


def _usage(source: Source, graph: FloatGraph, notes: Notes) -> Usage:
    table, shapes = notes.table, source.input_shapes.values()
    is_endless = bool(
        source.stateful or notes.front_end or notes.normal or (table and table.carry_state)
    )
    has_length = bool(table) or graph.fixed_length or any(shape and shape[0] for shape in shapes)
    return Usage(
        window=graph.length if has_length and not is_endless else 0,
        runs_on=graph.streams and (is_endless or (graph.answers_every_step and not has_length)),
        streams=source.batch_size if graph.stateful else 1,
        columns=table.columns if table else (),
        estimates=table.outputs if table else (),
    )


def _samples(graph: FloatGraph, data: CalibrationData) -> Arrays:
    """What `verify` and `bench` run. A stateful model's are long enough for its state to matter."""
    if not graph.stateful or not all(port.length for port in graph.inputs):
        return thinned(data.sequences, STORED_SAMPLES)
    calls, streams = -(-STORED_FRAMES // graph.length), thinned(data.runs, STORED_SAMPLES)
    return {name: x[:, :calls].reshape(len(x), -1, x.shape[-1]) for name, x in streams.items()}
