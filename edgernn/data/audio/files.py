"""Read any file that libsndfile knows as 16-bit mono samples, at 16 kHz or another rate."""

import io
import math
import os
import re
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import numpy as np
import soundfile

from edgernn.data.audio import mpeg, wav
from edgernn.data.audio.pieces import Piece, bytes_at, has_several_tracks, joined_streams
from edgernn.data.audio.samples import converted, full_scale_of_floats, full_scale_of_int32
from edgernn.data.foreign_files import refuse_foreign
from edgernn.errors import InputError
from edgernn.graph.front_ends import SAMPLE_RATE
from edgernn.messages import warn

SUFFIXES = {
    *(f".{name.lower()}" for name in soundfile.available_formats() if name != "RAW"),
    *(".aif", ".aifc", ".bwf", ".oga", ".opus", ".snd", ".sph", ".wave", *mpeg.SUFFIXES),
    # libsndfile reads none of these. Listing them gets them refused by name, not passed over.
    *(".3gp", ".aac", ".ac3", ".amr", ".ape", ".m4a", ".m4b", ".mka", ".mp4", ".spx", ".webm"),
    *(".wma", ".wv"),
}
HEADERLESS_SUFFIXES = (".raw", ".pcm")
CONTAINER_START = re.compile(
    rb"RIFF|riff|RIFX|RF64|FORM|fLaC|OggS|ID3|\.snd|caff|NIST_1A|#!AMR|\x1aE\xdf\xa3|....ftyp",
    re.DOTALL,
)
FULL_SCALES = {
    "FLOAT": full_scale_of_floats,
    "DOUBLE": full_scale_of_floats,
    "PCM_32": full_scale_of_int32,
}
BLOCK_SECONDS = 10
COPIED_BYTES = 1 << 20  # at a time
# A program that writes to a pipe cannot know the length, and states one beyond these.
MOST_STATED_BYTES, MOST_STATED_FRAMES = 0x7E00_0000, 1 << 28
MISSING_SHARE = 0.01  # a file that lacks more of its stated length is cut
LARGEST_EMPTY_FILE = 1 << 13  # bytes
# libsndfile corrects a size that the file is too short for, and says so only in its log.
CORRECTED_SIZE = re.compile(r"(?:data|SSND|Data Size|riff|Riff size) *: (\d+) \(should be (\d+)\)")
CONVERT = "ffmpeg -i FILE out.wav"


class _Decoder(soundfile.SoundFile):  # type: ignore[misc]
    def seekable(self) -> bool:
        """soundfile otherwise seeks after each read, which fails in a FLAC that has no length."""
        return False


def read_blocks(path: Path, rate: int = SAMPLE_RATE) -> Iterator[np.ndarray]:
    """Yield a file's samples a few seconds at a time, so memory does not grow with its length."""
    length, is_cut = 0, False
    for piece in _pieces_of(path):
        with _opened(path, piece) as file:
            full_scale = np.float32(1)
            if measure := FULL_SCALES.get(file.subtype):
                full_scale = np.float32(measure(_frames_of(file, piece, path)))
                file.seek(0)
            blocks = (block / full_scale for block in _frames_of(file, piece, path))
            piece_length = 0
            for samples in converted(blocks, file.samplerate, path, rate):
                piece_length += len(samples)
                yield samples
            length += piece_length
            is_cut = is_cut or _is_cut(file, piece, (piece_length + 1) / rate)
    if is_cut:
        warn(f"{path} is cut short or damaged: it holds only {length / rate:.1f} s.")


def read_clip(path: Path, longest_seconds: int, rate: int = SAMPLE_RATE) -> np.ndarray:
    """All of a file's samples."""
    blocks: list[np.ndarray] = []
    length = 0
    for block in read_blocks(path, rate):
        blocks.append(block)
        length += len(block)
        if length > longest_seconds * rate:
            raise InputError(f"{path} is longer than {longest_seconds} s. Cut it into clips.")
    if not length:
        raise InputError(
            f"{path} holds no samples, or too few to make one at {rate / 1000:g} kHz. Remove it."
        )
    return np.concatenate(blocks)


def seconds_in(path: Path) -> float:
    """A file is decoded for this only if it does not state its length."""
    seconds = 0.0
    for piece in _pieces_of(path):
        with _opened(path, piece) as file:
            frames = _stated_frames(file, piece) or sum(map(len, _frames_of(file, piece, path)))
            seconds += frames / file.samplerate
    return seconds


def rate_of(path: Path) -> int:
    """In Hz, at the file's start."""
    with _opened(path, _pieces_of(path)[0]) as file:
        return int(file.samplerate)


def read_pipe(pipe: io.BufferedReader) -> Iterator[np.ndarray]:
    """A 16-bit WAV, or raw 16 kHz mono: whatever has arrived, so that live audio is not delayed."""
    rate, channels, what = SAMPLE_RATE, 1, "Standard input"
    start = pipe.peek()
    if CONTAINER_START.match(start) or mpeg.begins_with_frames(start):
        header = wav.read_wav_header(pipe)
        if not (header and header.kind in wav.INTEGER_KINDS and header.bits == 16):
            raise InputError(f"{what} is an audio file, but no 16-bit WAV. Give it by its name.")
        rate, channels = header.rate, header.channels
    if not channels:
        raise InputError(f"{what} is a WAV that claims to have no channels. Save it again.")

    def frames() -> Iterator[np.ndarray]:
        pending = b""
        while data := pipe.read1(1 << 18):
            pending += data
            samples = np.frombuffer(pending, "<i2", len(pending) // 2 // channels * channels)
            pending = pending[samples.nbytes :]
            yield samples.reshape(-1, channels) / np.float32(32768)

    return converted(frames(), rate, what)


def _pieces_of(path: Path) -> list[Piece]:
    if not path.is_file():
        raise InputError(f"{path} is not a file.")
    if path.suffix.lower() in HEADERLESS_SUFFIXES:
        raise InputError(
            f"{path} is raw audio, which does not state its rate. Save it as WAV; or, if it is 16 "
            "kHz 16-bit mono, pipe it into `edgernn spot EXPORT -`."
        )
    size = path.stat().st_size
    with path.open("rb") as file:
        start = mpeg.after_tags(file, 0)
        head = bytes_at(file, start, io.DEFAULT_BUFFER_SIZE)
        is_mpeg = path.suffix.lower() in mpeg.SUFFIXES or mpeg.begins_with_frames(head)
        if is_mpeg and not CONTAINER_START.match(head):
            return mpeg.mpeg_pieces(file, start, size) or [Piece(0, size)]
        if has_several_tracks(head):
            raise InputError(f"{path} holds several tracks at once. Take one out with: {CONVERT}")
        pieces = []
        for stream in joined_streams(file, start, size):
            file.seek(stream.start)
            header = wav.read_wav_header(file)
            if header and header.kind in wav.MPEG_KINDS:
                pieces += mpeg.mpeg_pieces(file, file.tell(), stream.end)
            elif header and (rest := wav.unstated_bytes(file, header, stream.end)):
                raise _unfinished(path, header.stated_bytes, header.stated_bytes + rest)
            else:
                pieces.append(stream)
    return pieces or [Piece(0, size)]


def _unfinished(path: Path, stated: int, found: int) -> InputError:
    return InputError(
        f"The header of {path} says that it has {stated:,} bytes of samples, but {found:,} "
        "follow: its recorder did not finish. Mend it with: sox --ignore-length in.wav out.wav"
    )


@contextmanager
def _opened(path: Path, piece: Piece) -> Iterator[_Decoder]:
    """A part of a file is decoded from a copy: libsndfile's calls to Python would lose Ctrl-C."""
    with ExitStack() as stack:
        # As bytes, because soundfile cannot encode a name that is not UTF-8.
        source: bytes | Path | int = os.fsencode(path) if os.name == "posix" else path
        if piece.lead or piece.end - piece.start < path.stat().st_size:
            copy = stack.enter_context(tempfile.TemporaryFile())
            copy.write(piece.lead)
            with path.open("rb") as original:
                for place in range(piece.start, piece.end, COPIED_BYTES):
                    copy.write(bytes_at(original, place, min(COPIED_BYTES, piece.end - place)))
            copy.flush()
            source = os.dup(copy.fileno())  # libsndfile closes it, even if it cannot open it
            os.lseek(source, 0, os.SEEK_SET)
        try:
            file = stack.enter_context(_Decoder(source))
        except soundfile.LibsndfileError as error:
            refuse_foreign(path, "audio")
            raise InputError(
                f"Cannot read {path} as audio: {error.error_string} Remove it, or convert it to "
                f"WAV, as with: {CONVERT}"
            ) from error
        if not file.frames and piece.end - piece.start > LARGEST_EMPTY_FILE:
            raise _unfinished(path, 0, piece.end - piece.start)
        yield file


def _frames_of(file: _Decoder, piece: Piece, path: Path) -> Iterator[np.ndarray]:
    """Blocks of (frames, channels) floats."""
    try:
        file.read(piece.lead_samples)
        while len(block := file.read(BLOCK_SECONDS * file.samplerate, "float32", always_2d=True)):
            if not np.isfinite(block).all():
                raise InputError(f"{path} holds samples that are NaN or infinite.")
            yield block
    except soundfile.LibsndfileError as error:
        raise InputError(
            f"{path} is cut short or damaged: {error.error_string} Remove it, or save what is "
            f"left of it, as with: {CONVERT}"
        ) from error


def _stated_frames(file: _Decoder, piece: Piece) -> int | None:
    return None if piece.lead or file.frames > MOST_STATED_FRAMES else int(file.frames)


def _is_cut(file: _Decoder, piece: Piece, seconds: float) -> bool:
    """`seconds` is how much it gave, with the sample that resampling may have rounded away."""
    frames = math.ceil(seconds * file.samplerate)
    lengths = [(int(said), int(real)) for said, real in CORRECTED_SIZE.findall(file.extra_info)]
    lengths.append((_stated_frames(file, piece) or 0, frames))
    return piece.is_cut or any(
        found < (1 - MISSING_SHARE) * stated and stated < MOST_STATED_BYTES
        for stated, found in lengths
    )
