"""What a WAV's header says, where libsndfile cannot be asked or would not tell."""

import os
import struct
from dataclasses import dataclass
from typing import IO

INTEGER_KINDS = (1, 0xFFFE)  # PCM, and the extensible header
MPEG_KINDS = (0x50, 0x55)
LARGEST_CHUNK = 1 << 24  # bytes of tags and pictures before the samples


@dataclass(frozen=True)
class WavHeader:
    kind: int
    channels: int
    rate: int
    bits: int
    stated_bytes: int  # of samples


def read_wav_header(file: IO[bytes]) -> WavHeader | None:
    """Reads up to the samples, and never seeks. None if it is no WAV."""
    if file.read(12)[:4] != b"RIFF":
        return None
    form = b""
    while len(chunk := file.read(8)) == 8:
        name, size = struct.unpack("<4sI", chunk)
        if name == b"data":
            kind, channels, rate, _, _, bits = struct.unpack_from("<HHIIHH", form.ljust(16, b"\0"))
            return WavHeader(kind, channels, rate, bits, size)
        content = file.read(min(size + size % 2, LARGEST_CHUNK))
        if name == b"fmt ":
            form = content
    return None


def unstated_bytes(file: IO[bytes], header: WavHeader, end: int) -> int:
    """Of samples beyond those that the header states. The file must be at its first sample.

    A recorder that is cut off leaves the header short, and libsndfile believes it.
    """
    stated = header.stated_bytes
    rest = end - file.seek(stated + stated % 2, os.SEEK_CUR)
    if rest <= max(stated // 10, 256):
        return 0
    following = file.read(min(rest, LARGEST_CHUNK))
    name, length = struct.unpack_from("<4sI", following)
    is_chunk = name.strip().isalnum() and length < rest
    is_tag = name.startswith((b"ID3", b"TAG", b"APE"))
    return 0 if is_chunk or is_tag or not following.strip(b"\0") else rest
