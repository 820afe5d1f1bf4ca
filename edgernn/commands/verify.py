"""edgernn verify"""

import os
import tempfile
from dataclasses import asdict
from functools import partial
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import soundfile

from edgernn.commands import Report
from edgernn.data.arrays import ArrayData, load_inputs, read_arrays
from edgernn.data.audio.files import SUFFIXES, read_clip
from edgernn.engines.encoding import encode_inputs
from edgernn.errors import InputError
from edgernn.formats.export_folder import Export, open_export
from edgernn.formats.files import AnyPath
from edgernn.graph.buffers import Arrays
from edgernn.graph.spotter import SAMPLE_RATE
from edgernn.hardware.boards import DEFAULT_BOARD
from edgernn.hardware.comparison import Differs, compare_audio, compare_sequence
from edgernn.hardware.connect import BAUD, connect
from edgernn.hardware.conversions import compare_conversions
from edgernn.hardware.device import Device, sequences_of
from edgernn.hardware.link import PATIENCE, Refused
from edgernn.hardware.stimuli import hard_audio, stored_vectors
from edgernn.hardware.tflite_comparison import TfliteFiles
from edgernn.messages import progress, warn
from edgernn.tasks.inputs import unlabelled_inputs

LONGEST_AUDIO_SECONDS = 3600
ENCODED = "encoded:"  # marks arrays in a replay file, which hold integers that no float maps to

Stimulus = Arrays | np.ndarray  # one encoded sequence, or audio samples


def verify(
    export: AnyPath,
    *,
    device: AnyPath | None = None,
    port: str | None = None,
    baud: int = BAUD,
    timeout: float = PATIENCE,
    inputs: ArrayData | None = None,
) -> Report:
    """Compare every output and all state on a device with the reference.

    The device's NAME_quantize and NAME_dequantize, and the folder's .tflite, are compared too.

    `passed` is the verdict. `mismatch` places the first difference, and names a file that replays
    it when given as `inputs`. A failure of the link or the device is a ToolError, not a verdict.
    """
    opened = open_export(export)
    stimuli = stimuli_for(opened, inputs)
    with connect(opened, device, port, baud, timeout) as connected:
        report = verify_on(connected, stimuli)
    if report["passed"]:
        report |= _verify_tflite(opened, stimuli)
    return {"device": port or str(device or DEFAULT_BOARD), "tflite_values": 0, **report}


def stimuli_for(export: Export, inputs: ArrayData | None) -> list[Stimulus]:
    model = export.model
    if inputs is None:
        return [*sequences_of(stored_vectors(export)), *([hard_audio()] if model.spotter else [])]
    path = Path(inputs) if isinstance(inputs, str | os.PathLike) else Path()
    if model.spotter and path.suffix.lower() in SUFFIXES:
        return [read_clip(path, LONGEST_AUDIO_SECONDS)]
    saved = read_arrays(path) if path.suffix == ".npz" else {}
    if any(key.startswith(ENCODED) for key in saved):
        return [*sequences_of(_replayed(export, saved, path))]
    buffers = load_inputs(model.graph, unlabelled_inputs(inputs, export.notes))
    return [*sequences_of(encode_inputs(model, buffers)[0])]


def _replayed(export: Export, saved: Arrays, path: Path) -> Arrays:
    ports, limits = export.model.graph.inputs, np.iinfo(export.model.io)
    buffers = {key.removeprefix(ENCODED): array for key, array in saved.items()}
    widths = {name: array.shape[2:] for name, array in buffers.items()}
    if widths != {port.name: (port.buffer_width,) for port in ports} or not all(
        array.dtype.kind == "i"
        and array.size
        and limits.min <= array.min() <= array.max() <= limits.max
        for array in buffers.values()
    ):
        raise InputError(f"{path} was saved for a model with other inputs. Give that export.")
    return buffers


def verify_on(device: Device, stimuli: list[Stimulus]) -> Report:
    report: Report = {"passed": True, "sequences": 0, "steps": 0, "values": 0, "mismatch": None}
    for index, stimulus in enumerate(progress(stimuli, "Verifying")):
        try:
            if isinstance(stimulus, dict):
                tally = device.from_reset(partial(compare_sequence, device, stimulus))
            else:
                tally = device.from_reset(partial(compare_audio, device, stimulus))
        except Differs as differs:
            report |= _failure(differs, index, stimulus)
            break
        report["sequences"] += 1
        report["steps"] += tally.steps
        report["values"] += tally.values
    report["converted_values"] = 0
    if report["passed"]:
        report |= _verify_conversions(device)
    return report | {"repeated_requests": device.link.repeats, "device_resets": device.restarts}


def _verify_conversions(device: Device) -> Report:
    try:
        return {"converted_values": device.from_reset(partial(compare_conversions, device)).values}
    except Differs as differs:
        return _failure(differs)
    except Refused:
        name = device.export.name
        warn(f"The firmware's runner is too old to show {name}_quantize and {name}_dequantize.")
        return {}


def _verify_tflite(export: Export, stimuli: list[Stimulus]) -> Report:
    if not find_spec("ai_edge_litert"):
        warn("LiteRT is not installed, so the .tflite was not checked.")
        return {}
    sequences = [stimulus for stimulus in stimuli if isinstance(stimulus, dict)]
    try:
        files, values = TfliteFiles(export), 0
    except Differs as differs:
        return _failure(differs)
    sequences = sequences or sequences_of(stored_vectors(export))  # audio does not reach them
    for index, sequence in enumerate(progress(sequences, "Verifying the .tflite")):
        try:
            values += files.compare(sequence).values
        except Differs as differs:
            return _failure(differs, index, sequence)
    return {"tflite_values": values}


def _failure(differs: Differs, sequence: int = 0, stimulus: Stimulus | None = None) -> Report:
    replay = None if stimulus is None else _save(stimulus)
    mismatch = {"sequence": sequence, **asdict(differs.difference), "replay": replay}
    return {"passed": False, "mismatch": mismatch}


def describe_mismatch(mismatch: Report) -> str:
    if not mismatch["layer"]:
        return "Mismatch: {judged} {what}. Export again.".format(**mismatch)
    values = "the reference has {expected} and {judged} {actual}.".format(**mismatch)
    if mismatch["replay"] is None:
        return "Mismatch in {what}, element {unit} of {layer!r}: ".format(**mismatch) + values
    place = "sequence {sequence}, step {step}, layer {layer!r}, unit {unit} ({what})"
    return (
        f"Mismatch in {place.format(**mismatch)}: {values}\n"
        f"To replay it, verify with --inputs {mismatch['replay']}"
    )


def _save(stimulus: Stimulus) -> str:
    suffix = ".npz" if isinstance(stimulus, dict) else ".wav"
    with tempfile.NamedTemporaryFile(
        prefix="edgernn-mismatch-", suffix=suffix, delete=False
    ) as file:
        if isinstance(stimulus, dict):
            arrays = {ENCODED + name: array.astype(np.int32) for name, array in stimulus.items()}
            np.savez(file, **arrays)  # type: ignore[arg-type]
        else:
            soundfile.write(file, stimulus, SAMPLE_RATE, "PCM_16", format="WAV")
    return file.name
