"""edgernn run"""

import os
from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager, nullcontext
from functools import partial
from itertools import chain
from pathlib import Path

import numpy as np

from edgernn.data.arrays import ArrayData, Inputs, input_buffers, inputs_of
from edgernn.data.audio.clips import audio_files
from edgernn.data.output_files import OUTPUT_SUFFIXES, check_output_path, write_outputs
from edgernn.data.tables.sequences import LazyWindows
from edgernn.engines.chain import Engine, run_chain
from edgernn.engines.encoding import encode_inputs, keras_shape, real_outputs, stored, with_indices
from edgernn.engines.interpreters import LiteRt, TfliteMicro
from edgernn.engines.streams import call_by_call, each_call
from edgernn.errors import InputError
from edgernn.formats.export_folder import Export
from edgernn.formats.files import AnyPath
from edgernn.formats.record import Record, optional
from edgernn.graph.buffers import Arrays, joined
from edgernn.hardware.connect import check_link_options, connect
from edgernn.hardware.device import Device
from edgernn.messages import note
from edgernn.quantizer.distance import float_outputs
from edgernn.quantizer.saturation import warn_of_range
from edgernn.tasks.denoise.cleaning import Cleaner, StrictCleaner
from edgernn.tasks.denoise.files import clean_files, jobs_for
from edgernn.tasks.front_ends.inputs import inputs_of_files, is_audio
from edgernn.tasks.inputs import unlabelled_inputs
from edgernn.tasks.running import WatchedRun, check_averages
from edgernn.updates.files import open_with_weights

ENGINES = ("reference", "float", "litert", "tflm")


class Outputs(Record):
    outputs: np.ndarray | Arrays
    output_names: list[str]
    clipped: int  # input values
    saturated_layers: list[str] | None = optional()
    # The steps of each sequence's outputs, where recordings differ in length.
    # The last of those is repeated to the length of the longest.
    lengths: list[int] | None = optional()
    files: list[str] | None = optional()  # of audio


class Cleaned(Record):
    files: list[str]  # that were written
    seconds: float
    sample_rate: int
    clipped: int  # input values of the network


def run(
    export: AnyPath,
    inputs: ArrayData,
    *,
    weights: AnyPath | None = None,
    engine: str | None = None,
    device: AnyPath | None = None,
    port: str | None = None,
    baud: int | None = None,
    timeout: float | None = None,
    raw: bool = False,
    stream: bool | None = None,
    out: AnyPath | None = None,
) -> Outputs | Cleaned:
    """Run the export on each sequence. `outputs` is an array, or several by name.

    They are in the model's own units and Keras's shapes, or with `raw` the integers themselves.
    An output that ends in an argmax has its indices, or with `raw` the integers of its scores.
    With `stream`, the sequences are a stateful model's calls, with no reset between them. Without
    it each starts from a reset, unless it is one call of a model that is meant never to be reset.
    `weights` is a file from `update`, which takes the place of the export's own.

    An export with a front end also takes an audio file or a folder, and gives a row for each file,
    in the order of `files`. One that gives samples writes them to `out`, a file or a folder.
    """
    check_link_options(device, port, baud, timeout)
    opened, on_device = open_with_weights(export, weights), device is not None or port is not None
    if engine not in (None, *ENGINES):
        raise InputError(f"There is no engine {engine!r}. Choose from {', '.join(ENGINES)}.")
    if engine and on_device:
        raise InputError("Give either --engine, or --device or --port.")
    if weights is not None and engine not in (None, "reference"):
        raise InputError(
            f"--weights holds numbers for the C alone, so it has no --engine {engine}."
        )
    if raw and engine == "float":
        raise InputError("The float engine has no integers, so --raw does not apply to it.")
    audio = opened.model.audio if is_audio(inputs) else None
    connection = partial(connect, opened, device, port, baud, timeout) if on_device else None
    if audio and audio.synthesis and not (out and Path(out).suffix.lower() in OUTPUT_SUFFIXES):
        if out is None:
            raise InputError("This model gives audio. Give --out a .wav file, or a folder.")
        if raw or stream is not None or engine not in (None, "reference", "float"):
            raise InputError("To give audio, leave out --raw, --stream and any --engine but float.")
        return _cleaned(opened, Path(str(inputs)), Path(out), engine == "float", connection)
    if out is not None:
        files = [Path(inputs)] if isinstance(inputs, str | os.PathLike) else []
        files += [opened.folder / path for path in opened.manifest.files]
        files += [opened.update.path] if opened.update else []
        check_output_path(Path(out), files)
    graph, heard, arrays, is_stream = opened.model.graph, None, inputs, False
    parts: Iterable[Arrays]
    if audio:
        if stream:
            raise InputError("Each audio file runs from a reset, so --stream does not apply.")
        heard = audio_files(Path(str(inputs)))
        parts = ({graph.inputs[0].name: x} for x in inputs_of_files(opened.model, heard))
    else:
        arrays = unlabelled_inputs(inputs, opened.notes, opened.input_width)
        given = inputs_of(graph, arrays)
        is_stream = _is_stream(opened, given, stream)
        parts = [given.read()] if is_stream else given.batches("Running")
    batches = (input_buffers(graph, part) for part in parts)
    first, watched = next(batches), WatchedRun(opened)  # bad data is named before firmware is built
    with connection() if connection else nullcontext(engine or "reference") as runner:
        run_batch = partial(_run_buffers, opened, watched, runner, raw)
        if is_stream:
            results = [call_by_call(graph, run_batch, first, opened.manifest.batch_size)]
        else:
            carries_state = opened.manifest.carries_state
            results = [
                each_call(graph, run_batch, batch, carries_state)
                for batch in chain([first], batches)
            ]
    results, lengths = _to_one_length(results)
    outputs = joined(results) if raw else with_indices(graph, joined(results))
    watched.warn()
    lengths = lengths or _cut_to_recordings(opened, arrays, outputs)
    if out is not None:
        write_outputs(Path(out), outputs, lengths)
    return Outputs(
        outputs=next(iter(outputs.values())) if len(outputs) == 1 else outputs,
        output_names=list(outputs),
        clipped=watched.clipped,
        saturated_layers=watched.saturated_layers or None,
        lengths=lengths,
        files=[str(path) for path in heard] if heard else None,
    )


def _cleaned(
    export: Export,
    source: Path,
    out: Path,
    is_float: bool,
    connection: Callable[[], AbstractContextManager[Device]] | None,
) -> Cleaned:
    assert export.model.audio and export.model.audio.synthesis
    jobs = jobs_for(export, source, out)
    may_distort = export.model.audio.synthesis.kind == "spectrum" and not is_float
    cleaner = StrictCleaner(export) if may_distort else Cleaner(export, is_float)
    with connection() if connection else nullcontext() as device:
        clean_files(export, jobs, cleaner, device)
    warn_of_range(cleaner.clipped, [])
    return Cleaned(
        files=[str(job.clean) for job in jobs],
        seconds=round(sum(job.seconds for job in jobs), 3),
        sample_rate=export.model.audio.features.sample_rate,
        clipped=cleaner.clipped,
    )


def _to_one_length(batches: list[Arrays]) -> tuple[list[Arrays], list[int] | None]:
    """Where the batches differ in steps, each repeats its last. Gives each one's steps too."""
    uneven = [name for name in batches[0] if len({b[name].shape[1:] for b in batches}) > 1]
    if not uneven:
        return batches, None
    lengths = [batch[uneven[0]].shape[1] for batch in batches for _ in batch[uneven[0]]]
    for name in uneven:
        steps = np.arange(max(batch[name].shape[1] for batch in batches))
        batches = [b | {name: b[name].take(steps, axis=1, mode="clip")} for b in batches]
    return batches, lengths


def _cut_to_recordings(export: Export, inputs: ArrayData, outputs: Arrays) -> list[int] | None:
    """Repeats each recording's last output past its end, and gives the steps up to there.

    The recordings of a table run as one batch, in which the short ones repeat their last row.
    """
    if not isinstance(inputs, LazyWindows) or not export.model.graph.answers_every_step:
        return None
    sequences, y = inputs.sequences, next(iter(outputs.values()))
    missing = sequences.steps - sequences.lengths
    if sequences.padding is not None or not missing.any():
        return None
    lengths = np.maximum(y.shape[1] - missing, 0)
    for steps, length in zip(y, lengths, strict=True):
        steps[length:] = steps[length - 1] if length else 0
    return lengths.tolist()


def _is_stream(export: Export, inputs: Inputs, stream: bool | None) -> bool:
    """Whether state is carried from one sequence to the next."""
    graph = export.model.graph
    if stream and not graph.stateful:
        raise InputError("--stream is for a stateful model. Give this one a single long sequence.")
    if stream is not None:
        return stream
    frames = inputs.shapes[graph.inputs[0].name][0] if graph.inputs[0].length else 1
    if not graph.stateful or len(inputs) == 1 or frames != graph.length:
        return False
    if export.links_calls:
        note(f"The model is stateful, so its {len(inputs):,} calls run in order with no reset.")
        return True
    note(
        f"Each of the {len(inputs):,} sequences runs from a reset. To carry the model's state from "
        "one to the next, give --stream."
    )
    return False


def _run_buffers(
    export: Export, watched: WatchedRun, engine: str | Device, raw: bool, buffers: Arrays
) -> Arrays:
    if engine == "float":
        check_averages(export.float_graph, buffers)
        return float_outputs(export.float_graph, buffers)
    model = export.model
    integers = watched.integers(buffers)  # only the reference shows what happens inside
    if isinstance(engine, Device):
        integers = engine.run(encode_inputs(model, buffers)[0])
    elif engine != "reference":
        encoded = encode_inputs(model, buffers)[0]
        integers = run_chain(model.graph, _interpreters(export, engine), encoded)
    if raw:
        return {
            p.name: keras_shape(p, stored(model, integers[p.name])) for p in model.graph.outputs
        }
    return real_outputs(model, integers)


def _interpreters(export: Export, engine: str) -> list[Engine]:
    try:
        return [
            LiteRt(export.read(stage.tflite))
            if engine == "litert"
            else TfliteMicro(export.read(stage.tflite), len(stage.states))
            for stage in export.manifest.stages
        ]
    except (ValueError, RuntimeError) as error:
        raise InputError(
            f"A .tflite in {export.folder} is damaged ({error}). Export again."
        ) from error
