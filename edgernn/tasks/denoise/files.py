"""Clean an audio file into another, or a folder into another."""

from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import soundfile

from edgernn.data.audio.clips import audio_files
from edgernn.data.audio.files import rate_of, read_blocks, seconds_in
from edgernn.errors import InputError
from edgernn.formats.export_folder import Export
from edgernn.formats.files import check_writable, replacing
from edgernn.hardware.device import Device
from edgernn.messages import Pulse, note, progress
from edgernn.tasks.denoise.cleaning import (
    Cleaner,
    Overdriven,
    Process,
    cleaned,
    on_device,
    side_by_side,
)

SUFFIXES = (".wav", ".flac")  # that hold samples exactly
WRITER = "edgernn"  # as each file names its software
LARGEST_WAV = (1 << 31) - 1024  # samples


@dataclass(frozen=True)
class Job:
    noisy: Path
    clean: Path
    seconds: float


def jobs_for(export: Export, source: Path, out: Path) -> list[Job]:
    """Every file is opened now, so that a bad one is named before any work."""
    assert export.model.audio
    rate = export.model.audio.features.sample_rate
    if not source.exists():
        raise InputError(f"There is no file or folder at {source}.")
    if out.resolve().is_relative_to(source.resolve()):
        where = "is" if out.resolve() == source.resolve() else "lies within"
        raise InputError(f"--out {out} {where} the input of this command. Choose another name.")
    if source.is_dir() and out.suffix.lower() in SUFFIXES and not out.is_dir():
        raise InputError(f"{source} is a folder, so --out must be one too.")
    if (
        not source.is_dir()
        and out.suffix
        and out.suffix.lower() not in SUFFIXES
        and not out.is_dir()
    ):
        raise InputError(f"--out {out} must end in .wav or .flac, or be a folder.")
    jobs, paths = [], audio_files(source)
    for noisy in progress(paths, "Opening the audio"):
        name = noisy.relative_to(source) if source.is_dir() else Path(noisy.name)
        clean = out / (name if name.suffix.lower() in SUFFIXES else name.with_suffix(".wav"))
        clean = out if out.suffix.lower() in SUFFIXES and not out.is_dir() else clean
        jobs.append(Job(noisy, clean, seconds_in(noisy)))
    inputs, uses = {path.resolve() for path in paths}, Counter(job.clean for job in jobs)
    for job in jobs:
        if job.clean.resolve() in inputs:
            raise InputError(f"{job.clean} is an input of this command. Choose another --out.")
        if uses[job.clean] > 1:
            raise InputError(
                f"{job.noisy} and another file would both become {job.clean}. Rename it."
            )
        if not job.seconds:
            raise InputError(f"{job.noisy} holds no samples. Remove it.")
        if job.seconds * rate > LARGEST_WAV and job.clean.suffix.lower() == ".wav":
            raise InputError(f"{job.noisy} is too long for a WAV file. Give --out a .flac file.")
        check_writable(job.clean, own_mark=f"{WRITER} (libsndfile".encode())
    if any(rate_of(path) != rate for path in paths):
        note(f"The model hears mono audio at {rate / 1000:g} kHz, and so the results are that.")
    return jobs


def clean_files(
    export: Export, jobs: Sequence[Job], cleaner: Cleaner, device: Device | None
) -> None:
    pulse, total, done = Pulse(), sum(job.seconds for job in jobs), 0.0

    def report(seconds: float) -> None:
        nonlocal done
        done += seconds
        pulse.note(f"Cleaned {done:,.0f} of {total:,.0f} s")

    def clean(batch: Sequence[Job]) -> None:
        process = cleaner.start(len(batch))
        try:
            _write(export, batch, on_device(device, process) if device else process, report)
        except Overdriven as error:
            raise InputError(
                f"{batch[error.stream].noisy} is too loud for this export at {error.seconds:.1f} "
                "s, and would come out distorted: the model gives a whole spectrum, whose range "
                "was set by calibration. Export again with such audio in --calibration, or make "
                "the file quieter."
            ) from error

    if device:
        for job in jobs:
            device.from_reset(partial(clean, [job]))
        return
    for places in side_by_side([job.seconds for job in jobs]):
        clean([jobs[place] for place in places])


def _write(
    export: Export, jobs: Sequence[Job], process: Process, report: Callable[[float], None]
) -> None:
    """Each file appears whole or not at all."""
    assert export.model.audio
    rate = export.model.audio.features.sample_rate
    with ExitStack() as stack:
        files = []
        for job in jobs:
            handle = stack.enter_context(stack.enter_context(replacing(job.clean)).open("w+b"))
            kind = job.clean.suffix[1:].upper()
            file = soundfile.SoundFile(
                handle.fileno(), "w", rate, 1, "PCM_16", format=kind, closefd=False
            )
            files.append(stack.enter_context(file))
            file.software = WRITER
        for blocks in cleaned(export, process, [read_blocks(job.noisy, rate) for job in jobs]):
            for job, file, block in zip(jobs, files, blocks, strict=True):
                try:
                    file.write(block)
                except (soundfile.LibsndfileError, AssertionError) as error:  # as on a full disk
                    raise InputError(f"Cannot write all of {job.clean}.") from error
            report(sum(map(len, blocks)) / rate)
