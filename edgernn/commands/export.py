"""edgernn export"""

import os
from collections.abc import Callable, Mapping
from dataclasses import fields, replace
from pathlib import Path
from typing import Any, Literal

from edgernn.data.arrays import ArrayData
from edgernn.errors import CheckError, InputError
from edgernn.exporter.budget import Budget
from edgernn.exporter.contents import export_contents
from edgernn.exporter.options import WIRING, Options, as_typed, held_options, note_held
from edgernn.exporter.writing import check_replaceable, last_manifest, write_folder
from edgernn.formats.files import AnyPath
from edgernn.formats.front_end import DENOISER, FrontEndSpec
from edgernn.formats.manifest import Manifest, Summary
from edgernn.formats.notes import Notes, read_notes
from edgernn.graph.buffers import Arrays
from edgernn.graph.front_ends import FRONT_ENDS
from edgernn.graph.spotter import MOST_FRAMES_PER_STEP
from edgernn.importers.checks.checked import CheckedModel, checked_model
from edgernn.importers.models import model_checksum, open_model
from edgernn.importers.source import Source
from edgernn.importers.wiring.given_data import GivenData
from edgernn.importers.wiring.program import Wiring
from edgernn.messages import note, warn
from edgernn.quantizer.calibration_data import MOST_SEQUENCES
from edgernn.tasks.compiling import compile_model
from edgernn.tasks.front_ends.fitting import fitted, with_graph
from edgernn.tasks.front_ends.inputs import is_audio
from edgernn.tasks.front_ends.spec_file import described, read_front_end
from edgernn.tasks.inputs import unlabelled_inputs
from firmware_export.kernels import TARGETS

USUAL_CORE = "cortex-m4"  # of a target that has several; bench's default device has it too


class Exported(Summary):
    out: str
    refined_layers: list[str]
    kept_files: list[str]  # that the user had edited


def export(
    model: AnyPath | Any = "model.keras",
    *,
    target: str | None = None,
    calibration: ArrayData | None = None,
    expected: ArrayData | None = None,
    front_end: AnyPath | None = None,
    io: Literal["int16", "int8"] | None = None,
    name: str | None = None,
    out: AnyPath = "export",
    tolerance: float | None = None,
    feedback: str | None = None,
    set: Mapping[str, Any] | None = None,
    state: Mapping[str, str] | None = None,
    gate: bool | None = None,
    updatable: bool | None = None,
    max_flash: float | None = None,
    max_ram: float | None = None,
    max_instructions: float | None = None,
) -> Exported:
    """Quantize a model file or a live Keras model, and write it as a .tflite and a C library.

    `calibration` is typical input in the model's own units; a model from `train` needs none.
    `expected` is what the model's own framework gives for that input, to hold the export to.
    `front_end` is a TOML file that says how audio becomes the input; `calibration` is then audio.
    `tolerance` is the distance from float, in percent, beyond which it raises CheckError.
    `feedback` names a decoder's input that, on the device, is its own previous output.
    `set` fixes inputs, as {"sr": 16000}. `state` names the output that is each input's next value.
    `gate` makes a keyword spotter rest its network in quiet.
    `updatable` lets the firmware take a retrained model's numbers, from `update`.
    Beyond `max_flash` or `max_ram`, in KB, or `max_instructions`, it raises CheckError.

    Any other option that is not given is as in the last export into `out`, but `front_end` only for
    the same model file. In a new folder, the target is "cortex-m", `io` is "int16", the name is
    "net" and the tolerance is 5.
    """
    arguments = locals()
    given = {f.name: arguments[f.name] for f in fields(Options) if arguments[f.name] is not None}
    folder = Path(out)
    check_replaceable(folder)
    earlier = last_manifest(folder)
    held = held_options(earlier, given)
    options = Options(**held, **given)
    budget = Budget(max_flash, max_ram, max_instructions)
    if max_instructions is not None and not any(k.instructions for k in TARGETS[options.target]):
        raise InputError(
            f"The target {options.target} names no core to estimate instructions for. Give "
            "--max-instructions to `edgernn bench`, or choose another --target."
        )
    note_held(folder, held)

    model = Path(model) if isinstance(model, str | os.PathLike) else model
    wired = open_model(model)
    notes, stored_calibration = read_model_notes(model)
    sha256 = model_checksum(model) if isinstance(model, Path) else None
    if front_end is not None:
        notes = _with_front_end(notes, Path(front_end))
    elif not notes.has_own_input:
        notes = _with_earlier_front_end(notes, earlier, folder, sha256, is_audio(calibration))
    if (
        calibration is None
        and stored_calibration
        and (earlier.get("options") or {}).get("calibration")
    ):
        warn(
            f"The last export into {folder} had --calibration, whose data a folder does not keep. "
            "Give it again, or this export is calibrated on what the model carries."
        )
    if options.gate and not notes.front_end:
        if gate:
            raise InputError("--gate needs a keyword model, as `edgernn train` makes from audio.")
        note("This is not a keyword model, so it has no --gate.")

    def read(options: Options) -> tuple[CheckedModel, Notes]:
        return read_checked(model, wired, notes, options, calibration, stored_calibration, expected)

    try:
        checked, notes = read(options)
    except InputError as error:
        if not (held_wiring := {option: held.pop(option) for option in WIRING if option in held}):
            raise
        options = Options(**held, **given)
        try:
            checked, notes = read(options)
        except InputError as other:  # the first error may be the one that counts
            raise InputError(f"{error} Without {as_typed(held_wiring)}: {other}") from other
        note(f"This model does not take {as_typed(held_wiring)}, so that is dropped.")

    compiled, refined_layers = compile_model(checked, notes, options, calibration is None)
    manifest, contents = export_contents(compiled, options.name, options.target, sha256)
    _hold_to(budget, manifest)
    kept = write_folder(folder, contents)
    if not compiled.graph.streams:
        note(
            f"This model cannot stream, because {compiled.graph.whole_sequence_reason}. "
            f"Its C has {options.name}_run but no {options.name}_step."
        )
    summary = {key.name: getattr(manifest, key.name) for key in fields(Summary)}
    return Exported(**summary, out=str(folder), refined_layers=refined_layers, kept_files=kept)


def _with_front_end(notes: Notes, path: Path) -> Notes:
    if notes.has_own_input:
        raise InputError(
            "edgernn trained this model, and knows what it takes. --front-end is for other models."
        )
    spec, labels = read_front_end(path)
    return replace(notes, audio=spec, labels=labels)


def _with_earlier_front_end(
    notes: Notes, manifest: Mapping[str, Any], folder: Path, sha256: str | None, has_audio: bool
) -> Notes:
    """Only the same file keeps it. Another model may take other features of the same shape."""
    noted = manifest.get("training") or {}
    if noted.get("audio") in (None, DENOISER):
        return notes
    if sha256 is None or sha256 != manifest.get("model_sha256"):
        if has_audio:
            raise InputError(
                f"The front end of the last export into {folder} was for another model, and "
                "nothing shows that this one takes the same features. Give --front-end again."
            )
        return notes
    note(f"Keeping the front end of the last export into {folder}.")
    return replace(notes, audio=FrontEndSpec.of(noted["audio"]), labels=noted["labels"])


def _hold_to(budget: Budget, manifest: Manifest) -> None:
    excesses = budget.memory_excesses(manifest.flash_bytes, manifest.ram_bytes)
    if budget.instructions is not None:
        steps = manifest.estimated_total_instructions_per_step
        core = manifest.target if manifest.target in steps else USUAL_CORE
        if core != manifest.target:
            note(f"--max-instructions is held for {core}. For another core, name it as --target.")
        worst_call = manifest.estimated_worst_call_instructions[core]
        excesses += budget.instruction_excesses(steps[core], worst_call, core)
    if excesses:
        raise CheckError(
            f"The model is over its budget, so nothing was exported. {' '.join(excesses)} These "
            "are estimates; `edgernn bench` takes the same limits, and measures."
        )


def read_model_notes(model: Path | Any) -> tuple[Notes, Arrays | None]:
    notes, stored_calibration = read_notes(model)
    needed = notes.audio.kind if notes.audio else notes.front_end
    if needed not in (None, DENOISER.kind, *FRONT_ENDS):
        raise InputError(f"The model needs the front end {needed!r}. Upgrade edgernn.")
    if stored_calibration and not notes.has_stand_ins:
        note(
            f"{model} was trained by an earlier release, and holds samples of its training data. "
            "The export holds none. Train the model again before you share that file."
        )
    return notes, stored_calibration


def read_checked(
    model: Path | Any,
    wired: Callable[[Wiring], Source],
    notes: Notes,
    options: Options,
    calibration: ArrayData | None,
    stored: Arrays | None,
    expected: ArrayData | None,
) -> tuple[CheckedModel, Notes]:
    """The model as a float graph, and its notes with what the options and its input settle."""
    notes = replace(notes, feedback=options.feedback or notes.feedback)
    data = _calibration_data(wired, notes, calibration, stored)

    def source_for(data: ArrayData, first_axis: str | None = None) -> Source:
        given = GivenData(data)
        return wired(Wiring(given, options.set, options.state, notes.feedback, first_axis))

    if not notes.audio:
        return checked_model(model, source_for(data), notes, data, stored, expected), notes
    if expected is not None and is_audio(data):
        raise InputError("--expected goes with a --calibration of arrays, not of audio.")
    fit = fitted(notes.audio, data, source_for)
    checked = checked_model(model, fit.source, notes, fit.data, stored, expected)
    spec, output = with_graph(fit, checked.graph), checked.graph.outputs[0]
    if notes.labels and (output.width != len(notes.labels) or output.length):
        raise InputError(
            f"The front end's file lists {len(notes.labels)} labels, but the model gives "
            f"{output.width} values for each {'frame' if output.length else 'clip'}."
        )
    if spec != DENOISER:
        note(f"The front end has {described(spec)}.")
    return checked, replace(notes, audio=spec)


def _calibration_data(
    wired: Callable[[Wiring], Source], notes: Notes, given: ArrayData | None, stored: Arrays | None
) -> ArrayData:
    width = _audio_width(wired, notes.front_end) if notes.front_end else 0
    if given is not None:
        return (
            given
            if notes.audio
            else unlabelled_inputs(given, notes, width, "train", MOST_SEQUENCES)
        )
    if stored is None:
        wanted = "a .npy file of typical inputs, with the shape (sequences, steps, features)"
        raise InputError(
            "The model carries no calibration data. Give --calibration "
            f"{'a folder of audio like what it will hear' if notes.audio else wanted}."
        )
    return stored


def _audio_width(wired: Callable[[Wiring], Source], front_end: str) -> int:
    """The features that a keyword model takes in a step."""
    (shape,) = wired(Wiring()).input_shapes.values()
    width = (shape or [0])[-1] or 0
    bands = FRONT_ENDS[front_end].bands
    if width % bands or not 1 <= width // bands <= MOST_FRAMES_PER_STEP:
        raise InputError(
            f"The model takes {width} features a step, but a spotter gives it from 1 to "
            f"{MOST_FRAMES_PER_STEP} frames of {front_end}, with {bands} in each. Train it again."
        )
    return width
