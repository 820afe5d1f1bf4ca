"""Frames on the wire: COBS, with a CRC-32 inside and a zero on either side."""

import zlib

from cobs import cobs

LONGEST_FRAME = 1 << 24  # bytes; a line that never sends a zero must not fill the memory


def encode_frame(content: bytes) -> bytes:
    return b"\0" + bytes(cobs.encode(content + zlib.crc32(content).to_bytes(4, "little"))) + b"\0"


class FrameReader:
    def __init__(self) -> None:
        self._pending = bytearray()

    def read(self, data: bytes) -> list[bytes | None]:
        """The content of each frame that these bytes complete, or None for each damaged one."""
        frames = []
        *ended, rest = data.split(b"\0")
        for ending in ended:
            if self._pending or ending:
                frames.append(_decode(bytes(self._pending + ending)))
            self._pending.clear()
        self._pending += rest[: LONGEST_FRAME - len(self._pending)]
        return frames


def _decode(frame: bytes) -> bytes | None:
    try:
        decoded = bytes(cobs.decode(frame))
    except cobs.DecodeError:
        return None
    content, crc = decoded[:-4], decoded[-4:]
    return content if crc == zlib.crc32(content).to_bytes(4, "little") else None
