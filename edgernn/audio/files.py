"""Read any file that libsndfile knows as 16-bit mono samples at the front end's rate."""

import io
import os
import struct
import wave
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import soundfile
import soxr

from edgernn.errors import InputError
from edgernn.graph.spotter import SAMPLE_RATE

SUFFIXES = {f".{name.lower()}" for name in soundfile.available_formats()} - {".raw"} | {
    ".aif",
    ".aifc",
    ".oga",
    ".opus",
    ".snd",
    ".sph",
    ".wave",
    # libsndfile reads none of these. Listing them gets them refused by name, not passed over.
    ".aac",
    ".m4a",
    ".webm",
    ".wma",
    ".3gp",
    ".amr",
    ".mp4",
}
HEADERLESS_SUFFIXES = (".raw", ".pcm")
CONTAINER_STARTS = (b"RIFF", b"RIFX", b"RF64", b"FORM", b"fLaC", b"OggS", b"ID3", b".snd", b"caff")
BLOCK_SECONDS = 10
LOWEST_RATE, HIGHEST_RATE = 100, 1_000_000  # Hz; anything else is a damaged header


def read_blocks(path: Path) -> Iterator[np.ndarray]:
    """Yield a file's samples a few seconds at a time, so memory does not grow with its length."""
    if not path.is_file():
        raise InputError(f"{path} is not a file.")
    if path.suffix.lower() in HEADERLESS_SUFFIXES:
        raise InputError(
            f"{path} is raw audio, which does not state its rate. Save it as WAV; or, if it is 16 "
            "kHz 16-bit mono, pipe it into `edgernn spot EXPORT -`."
        )
    try:
        # As bytes, because soundfile cannot encode a name that is not UTF-8.
        with soundfile.SoundFile(os.fsencode(path) if os.name == "posix" else path) as file:
            _check_header_is_finished(path)
            yield from _converted(_frames_of(file), file.samplerate, path)
    except soundfile.LibsndfileError as error:
        raise InputError(
            f"Cannot read {path} as audio: {error.error_string} "
            "Remove it, or save it again as 16-bit WAV."
        ) from error


def read_pipe(pipe: io.BufferedReader) -> Iterator[np.ndarray]:
    """A 16-bit WAV, or raw 16 kHz mono: whatever has arrived, so that live audio is not delayed."""
    rate, channels, what = SAMPLE_RATE, 1, "Standard input"
    if pipe.peek(4).startswith(CONTAINER_STARTS):
        cure = f"{what} is an audio file, but no plain 16-bit WAV. Give the file by its name."
        try:
            header = wave.Wave_read(pipe)  # which stops where the samples start
        except (wave.Error, EOFError, RuntimeError) as error:
            raise InputError(cure) from error
        if header.getsampwidth() != 2:
            raise InputError(cure)
        rate, channels = header.getframerate(), header.getnchannels()

    def frames() -> Iterator[np.ndarray]:
        pending = b""
        while data := pipe.read1(1 << 18):
            pending += data
            samples = np.frombuffer(pending, "<i2", len(pending) // 2 // channels * channels)
            pending = pending[samples.nbytes :]
            yield samples.reshape(-1, channels) / np.float32(32768)

    return _converted(frames(), rate, what)


def _frames_of(file: soundfile.SoundFile) -> Iterator[np.ndarray]:
    while len(block := file.read(BLOCK_SECONDS * file.samplerate, "float32", always_2d=True)):
        yield block


def _converted(blocks: Iterator[np.ndarray], rate: int, source: object) -> Iterator[np.ndarray]:
    """From (frames, channels) of floats at any rate."""
    if not LOWEST_RATE <= rate <= HIGHEST_RATE:
        raise InputError(f"{source} claims a sample rate of {rate} Hz. Save it again.")

    def whole(samples: np.ndarray) -> np.ndarray:
        return np.rint(samples * 32768).clip(-32768, 32767).astype(np.int16)

    resampler = soxr.ResampleStream(rate, SAMPLE_RATE, 1)
    for block in blocks:
        if not np.isfinite(block).all():
            raise InputError(f"{source} holds samples that are NaN or infinite.")
        mono = block.mean(axis=1)
        yield whole(mono if rate == SAMPLE_RATE else resampler.resample_chunk(mono))
    if rate != SAMPLE_RATE:
        yield whole(resampler.resample_chunk(np.zeros(0, np.float32), last=True))


def _check_header_is_finished(path: Path) -> None:
    """A recorder that is cut off leaves a WAV's header short, and libsndfile believes it."""
    size = path.stat().st_size
    with path.open("rb") as file:
        if file.read(12)[:4] != b"RIFF":
            return
        name, stated = b"", 0
        while name != b"data" and len(header := file.read(8)) == 8:
            name, stated = struct.unpack("<4sI", header)
            file.seek(stated + stated % 2, os.SEEK_CUR)
        rest = size - file.tell()
        following, length = struct.unpack("<4sI", file.read(8).ljust(8))
    is_chunk = following.strip().isalnum() and length < rest
    is_tag = following.startswith((b"ID3", b"TAG", b"APET"))
    if name == b"data" and rest > max(stated // 10, 256) and not (is_chunk or is_tag):
        raise InputError(
            f"The header of {path} says that it has {stated:,} bytes of samples, but "
            f"{stated + rest:,} follow: its recorder did not finish. Mend it with: "
            "sox --ignore-length in.wav out.wav"
        )


def read_clip(path: Path, longest_seconds: int) -> np.ndarray:
    """All of a file's samples."""
    blocks: list[np.ndarray] = []
    length = 0
    for block in read_blocks(path):
        blocks.append(block)
        length += len(block)
        if length > longest_seconds * SAMPLE_RATE:
            raise InputError(f"{path} is longer than {longest_seconds} s. Cut it into clips.")
    if not length:
        raise InputError(f"{path} holds no samples, or too few to make one at 16 kHz. Remove it.")
    return np.concatenate(blocks)
