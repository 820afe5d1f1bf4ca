"""Read any file that libsndfile knows as 16-bit mono samples at the front end's rate."""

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
}
BLOCK_SECONDS = 10
LOWEST_RATE, HIGHEST_RATE = 100, 1_000_000  # Hz; anything else is a damaged header


def read_blocks(path: Path) -> Iterator[np.ndarray]:
    """Yield a file's samples a few seconds at a time, so memory does not grow with its length."""
    if not path.is_file():
        raise InputError(f"{path} is not a file.")
    try:
        with soundfile.SoundFile(path) as file:
            rate = file.samplerate
            if not LOWEST_RATE <= rate <= HIGHEST_RATE:
                raise InputError(f"{path} claims a sample rate of {rate} Hz. Save it again.")
            resampler = soxr.ResampleStream(rate, SAMPLE_RATE, 1)
            last = False
            while not last:
                block = file.read(BLOCK_SECONDS * rate, dtype="float32", always_2d=True)
                last = len(block) < BLOCK_SECONDS * rate
                if not np.isfinite(block).all():
                    raise InputError(f"{path} holds samples that are NaN or infinite.")
                mono = block.mean(axis=1)
                if rate != SAMPLE_RATE:
                    mono = resampler.resample_chunk(mono, last=last)
                yield np.rint(mono * 32768).clip(-32768, 32767).astype(np.int16)
    except soundfile.LibsndfileError as error:
        raise InputError(
            f"Cannot read {path} as audio: {error.error_string} "
            "Remove it, or save it again as 16-bit WAV."
        ) from error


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
