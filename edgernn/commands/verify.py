"""edgernn verify"""

import os
import tempfile
from dataclasses import field, replace
from functools import partial
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import soundfile

from edgernn.data.arrays import ArrayData, load_inputs, read_arrays
from edgernn.data.audio.clips import audio_files
from edgernn.data.audio.files import SUFFIXES, read_clip
from edgernn.engines.encoding import encode_inputs, row_encoding
from edgernn.errors import InputError
from edgernn.formats.export_folder import Export
from edgernn.formats.files import AnyPath
from edgernn.formats.record import Record
from edgernn.graph.buffers import Arrays
from edgernn.hardware.boards import default_board
from edgernn.hardware.comparison import Difference, Differs, compare_sequence, compare_stream
from edgernn.hardware.connect import check_link_options, connect
from edgernn.hardware.conversions import compare_conversions
from edgernn.hardware.device import Device, sequences_of
from edgernn.hardware.link import Refused
from edgernn.hardware.tflite_comparison import TfliteFiles
from edgernn.messages import progress, warn
from edgernn.pipeline.pipeline import Pipeline
from edgernn.pipeline.stimuli import stored_vectors
from edgernn.tasks.front_ends.inputs import is_audio
from edgernn.tasks.inputs import unlabelled_inputs
from edgernn.updates.files import open_with_weights

LONGEST_AUDIO_SECONDS = 3600
ENCODED = "encoded:"  # marks arrays in a replay file, which hold integers that no float maps to
ROWS = "encoded rows"  # likewise, for an alarm that takes spectra of them

Stimulus = Arrays | np.ndarray  # an encoded sequence for the network, or a stream for the pipeline


class Mismatch(Difference):
    sequence: int
    replay: str | None  # a file of the inputs that show it

    @property
    def description(self) -> str:
        if not self.layer:
            return f"Mismatch: {self.judged} {self.what}. Export again."
        values = f"the reference has {self.expected} and {self.judged} {self.actual}."
        if self.replay is None:
            return f"Mismatch in {self.what}, element {self.unit} of {self.layer!r}: {values}"
        return (
            f"Mismatch in sequence {self.sequence}, step {self.step}, layer {self.layer!r}, unit "
            f"{self.unit} ({self.what}): {values}\nTo replay it, verify with --inputs {self.replay}"
        )


class Verdict(Record):
    device: str
    passed: bool
    mismatch: Mismatch | None
    sequences: int
    steps: int
    # The values that were compared.
    device_values: int = field(metadata={"key": "values"})
    converted_values: int
    tflite_values: int = 0
    repeated_requests: int
    device_resets: int


def verify(
    export: AnyPath,
    *,
    weights: AnyPath | None = None,
    device: AnyPath | None = None,
    port: str | None = None,
    baud: int | None = None,
    timeout: float | None = None,
    inputs: ArrayData | None = None,
) -> Verdict:
    """Compare every output and all state on a device with the reference.

    The device's NAME_quantize and NAME_dequantize, and the folder's .tflite, are compared too.
    `weights` is a file from `update`. It is sent to the running firmware, and has no .tflite.

    `passed` is the verdict. `mismatch` places the first difference, and names a file that replays
    it when given as `inputs`. A failure of the link or the device is a ToolError, not a verdict.
    """
    opened = open_with_weights(export, weights)
    device = device or default_board(opened, port)
    check_link_options(device, port, baud, timeout)
    stimuli = stimuli_for(opened, inputs)
    with connect(opened, device, port, baud, timeout) as connected:
        verdict = _verify_device(connected, stimuli, port or str(device))
    has_tflite = opened.update is None
    return _with_tflite(verdict, opened, stimuli) if verdict.passed and has_tflite else verdict


def stimuli_for(export: Export, inputs: ArrayData | None) -> list[Stimulus]:
    model, pipeline = export.model, Pipeline.of(export.model)
    takes_samples = pipeline.front_end.takes_samples
    if inputs is None:
        streams = [pipeline.front_end.hard_input(export)] if pipeline.back_end else []
        return [*sequences_of(stored_vectors(export)), *streams]
    path = Path(inputs) if isinstance(inputs, str | os.PathLike) else Path()
    if takes_samples and path.suffix.lower() in SUFFIXES:
        return [read_clip(path, LONGEST_AUDIO_SECONDS, pipeline.front_end.sample_rate)]
    if model.audio and is_audio(inputs):
        rate = pipeline.front_end.sample_rate
        return [read_clip(each, LONGEST_AUDIO_SECONDS, rate) for each in audio_files(path)]
    saved = read_arrays(path) if path.suffix == ".npz" else {}
    if export.notes.column_spectra and not any(key.startswith(ENCODED) for key in saved):
        return _rows_for_spectra(export, inputs, saved)
    if any(key.startswith(ENCODED) for key in saved):
        encoded = _replayed(export, saved, path)
    else:
        arrays = unlabelled_inputs(inputs, export.notes, export.input_width)
        encoded = encode_inputs(model, load_inputs(model.graph, arrays))[0]
    if takes_samples or export.notes.column_spectra or not pipeline.back_end:
        return [*sequences_of(encoded)]
    (sequences,) = encoded.values()  # the spotter gets their rows end to end
    return [*sequences_of(encoded), sequences.reshape(-1, sequences.shape[-1])]


def _rows_for_spectra(export: Export, inputs: ArrayData, saved: Arrays) -> list[Stimulus]:
    """They are not the network's input, so only the spotter gets them."""
    from edgernn.tasks.sequences.events import encoded_rows, read_streams  # it loads pandas

    if ROWS in saved:
        if saved[ROWS].shape[1:] != row_encoding(export.model).scale.shape:
            raise InputError(f"{inputs} was saved for a model with other inputs. Give that export.")
        return [saved[ROWS].astype(np.int16)]
    source = Path(inputs) if isinstance(inputs, str | os.PathLike) else np.asarray(inputs)
    return [encoded_rows(export.model, stream.values)[0] for stream in read_streams(export, source)]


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


def _verify_device(device: Device, stimuli: list[Stimulus], name: str) -> Verdict:
    tallies, mismatch, converted = [], None, 0
    for index, stimulus in enumerate(progress(stimuli, "Verifying")):
        try:
            if isinstance(stimulus, dict):
                tallies.append(device.from_reset(partial(compare_sequence, device, stimulus)))
            else:
                tallies.append(device.from_reset(partial(compare_stream, device, stimulus)))
        except Differs as differs:
            mismatch = _mismatch(differs, index, _saved(device.export, stimulus))
            break
    else:
        try:
            converted = device.from_reset(partial(compare_conversions, device)).values
        except Differs as differs:
            mismatch = _mismatch(differs)
        except Refused:
            net = device.export.name
            warn(f"The firmware's runner is too old to show {net}_quantize and {net}_dequantize.")
    return Verdict(
        device=name,
        passed=mismatch is None,
        mismatch=mismatch,
        sequences=len(tallies),
        steps=sum(tally.steps for tally in tallies),
        device_values=sum(tally.values for tally in tallies),
        converted_values=converted,
        repeated_requests=device.link.repeats,
        device_resets=device.restarts,
    )


def _with_tflite(verdict: Verdict, export: Export, stimuli: list[Stimulus]) -> Verdict:
    if not find_spec("ai_edge_litert"):
        warn("LiteRT is not installed, so the .tflite was not checked.")
        return verdict
    sequences = [stimulus for stimulus in stimuli if isinstance(stimulus, dict)]
    try:
        files, values = TfliteFiles(export), 0
    except Differs as differs:
        return replace(verdict, passed=False, mismatch=_mismatch(differs))
    sequences = sequences or sequences_of(stored_vectors(export))  # audio does not reach them
    for index, sequence in enumerate(progress(sequences, "Verifying the .tflite")):
        try:
            values += files.compare(sequence).values
        except Differs as differs:
            mismatch = _mismatch(differs, index, _saved(export, sequence))
            return replace(verdict, passed=False, mismatch=mismatch)
    return replace(verdict, tflite_values=values)


def _mismatch(differs: Differs, sequence: int = 0, replay: str | None = None) -> Mismatch:
    return Mismatch(**differs.difference, sequence=sequence, replay=replay)


def _saved(export: Export, stimulus: Stimulus) -> str:
    """A file that `verify` takes as its inputs."""
    if isinstance(stimulus, np.ndarray) and stimulus.ndim == 2:  # rows, and not samples
        port = ENCODED + export.model.graph.inputs[0].name
        stimulus = {ROWS: stimulus} if export.notes.column_spectra else {port: stimulus[None]}
    elif isinstance(stimulus, dict):
        stimulus = {ENCODED + name: array for name, array in stimulus.items()}
    suffix = ".npz" if isinstance(stimulus, dict) else ".wav"
    with tempfile.NamedTemporaryFile(
        prefix="edgernn-mismatch-", suffix=suffix, delete=False
    ) as file:
        if isinstance(stimulus, dict):
            arrays = {name: array.astype(np.int32) for name, array in stimulus.items()}
            np.savez(file, **arrays)  # type: ignore[arg-type]
        else:
            rate = Pipeline.of(export.model).front_end.sample_rate
            soundfile.write(file, stimulus, rate, "PCM_16", format="WAV")
    return file.name
