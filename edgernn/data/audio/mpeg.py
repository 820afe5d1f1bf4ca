"""Find the frames of MP3 and other MPEG audio, and divide them into pieces.

libsndfile reads no further than the length that a Xing header states. With no such header, it
guesses the length from the size of the first frame, which is too short if later ones are smaller.
"""

import io
import re
from dataclasses import dataclass
from functools import lru_cache
from typing import IO

from edgernn.data.audio.pieces import Piece, bytes_at, places_of

SUFFIXES = (".mp3", ".mp2", ".mp1", ".mpa", ".mpga")
# By a header's version bits: MPEG-1, MPEG-2 and MPEG-2.5.
MPEG_1 = 3
RATES = {MPEG_1: (44100, 48000, 32000), 2: (22050, 24000, 16000), 0: (11025, 12000, 8000)}
# Kilobits a second for each layer, by a header's bit rate index from 1 to 14.
MPEG_1_KILOBITS = {
    1: (32, 64, 96, 128, 160, 192, 224, 256, 288, 320, 352, 384, 416, 448),
    2: (32, 48, 56, 64, 80, 96, 112, 128, 160, 192, 224, 256, 320, 384),
    3: (32, 40, 48, 56, 64, 80, 96, 112, 128, 160, 192, 224, 256, 320),
}
MPEG_2_KILOBITS = {
    1: (32, 48, 56, 64, 80, 96, 112, 128, 144, 160, 176, 192, 224, 256),
    2: (8, 16, 24, 32, 40, 48, 56, 64, 80, 96, 112, 128, 144, 160),
    3: (8, 16, 24, 32, 40, 48, 56, 64, 80, 96, 112, 128, 144, 160),
}
FRAMES_TO_BE_SURE = 3  # end to end; fewer may be chance
FRAME_OR_TAG = re.compile(rb"\xff(?=[\xe2-\xff])|ID3")
ID3_HEADER = re.compile(rb"ID3[\x02-\x04]\x00.[\x00-\x7f]{4}", re.DOTALL)
TAG_STARTS = (b"ID3", b"TAG", b"APETAGEX", b"LYRICSBEGIN")
# After a frame's header and empty side information: a name, four bytes of flags, and a count.
XING = re.compile(rb".{6}\x00{7,32}(?:Xing|Info)...(.)(.{4})", re.DOTALL)
XING_BYTES = 50


@dataclass(frozen=True)
class Frame:
    size: int  # bytes, with its header
    samples: int  # of each channel
    form: tuple[int, int, bool]  # the layer, the rate and whether it is mono


@lru_cache(maxsize=1024)
def _frame(header: bytes) -> Frame | None:
    """None if these four bytes begin no frame, or one in the free format, which states no size."""
    if len(header) < 4 or header[0] != 0xFF or header[1] < 0xE0:
        return None
    version, layer = header[1] >> 3 & 3, 4 - (header[1] >> 1 & 3)
    bit_rate_index, rate_index, padding = header[2] >> 4, header[2] >> 2 & 3, header[2] >> 1 & 1
    if version not in RATES or layer == 4 or bit_rate_index in (0, 15) or rate_index == 3:
        return None
    rate = RATES[version][rate_index]
    kilobits = (MPEG_1_KILOBITS if version == MPEG_1 else MPEG_2_KILOBITS)[layer]
    samples = {1: 384, 2: 1152, 3: 1152 if version == MPEG_1 else 576}[layer]
    slot_bytes = 4 if layer == 1 else 1
    slots = samples * kilobits[bit_rate_index - 1] * 1000 // (8 * slot_bytes * rate) + padding
    return Frame(slots * slot_bytes, samples, (layer, rate, header[3] >> 6 == 3))


def begins_with_frames(data: bytes) -> bool:
    return _frames_begin_at(io.BytesIO(data), 0)


def _frames_begin_at(file: IO[bytes], place: int) -> bool:
    forms = set()
    for _ in range(FRAMES_TO_BE_SURE):
        frame = _frame(bytes_at(file, place, 4))
        if frame is None:
            return False
        forms.add(frame.form)
        place += frame.size
    return len(forms) == 1


def after_tags(file: IO[bytes], place: int) -> int:
    """Skips ID3v2 tags, whose pictures may hold anything. A size has seven bits in each byte."""
    while ID3_HEADER.match(tag := bytes_at(file, place, 10)):
        place += 10 + (tag[6] << 21 | tag[7] << 14 | tag[8] << 7 | tag[9])
    return place


def mpeg_pieces(file: IO[bytes], start: int, end: int) -> list[Piece]:
    """A piece ends at a gap, a change of form or a new Xing header."""
    pieces = []
    place = _next_frames(file, start, end)
    while place < end:
        stop, count = _run_of_frames(file, place, end)
        if not count:  # the frames lie beyond `end`
            break
        following = _next_frames(file, stop, end)
        is_gap = stop < following < end and not bytes_at(file, stop, 16).startswith(TAG_STARTS)
        pieces.append(_piece(file, place, stop, count, is_gap))
        place = following
    return pieces


def _next_frames(file: IO[bytes], start: int, end: int) -> int:
    """Where frames begin again, or `end`."""
    for place in places_of(FRAME_OR_TAG, file, start, end):
        if place >= start:
            if _frames_begin_at(file, place):
                return place
            start = after_tags(file, place)
    return end


def _run_of_frames(file: IO[bytes], start: int, end: int) -> tuple[int, int]:
    """Where the whole frames that belong together end, and how many they are."""
    first = _frame(bytes_at(file, start, 4))
    assert first
    place, count = start, 0
    while True:
        head = bytes_at(file, place, XING_BYTES)
        frame = _frame(head[:4])
        if frame is None or frame.form != first.form or place + frame.size > end:
            return place, count
        if count and XING.match(head):
            return place, count
        place, count = place + frame.size, count + 1


def _piece(file: IO[bytes], start: int, end: int, count: int, is_cut: bool) -> Piece:
    head = bytes_at(file, start, XING_BYTES)
    first = _frame(head[:4])
    assert first
    if xing := XING.match(head):
        has_count = xing[1][0] & 1
        stated = int.from_bytes(xing[2]) if has_count else 0
        if stated in (count - 1, count):  # encoders differ on whether its own frame counts
            return Piece(start, end, is_cut)
        start, is_cut = start + first.size, is_cut or stated > count
    # A silent frame at the lowest bit rate, with no checksum, makes the guess too long instead.
    header = bytes([0xFF, head[1] | 1, 0x10 | head[2] & 0x0C, head[3]])
    silent = _frame(header)
    assert silent
    return Piece(start, end, is_cut, header.ljust(silent.size, b"\0"), silent.samples)
