"""Divide an audio file into pieces that libsndfile reads to their ends.

libsndfile stops, with no error, at the end of a file's first stream. So it would hear only the
start of a chained Ogg, or of files that were joined with `cat`.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import IO

SEARCHED_BYTES = 1 << 16  # at a time
LONGEST_MATCH = 32  # bytes
OGG_PAGE_HEADER, LARGEST_OGG_PAGE = 27, 65_307  # bytes
OGG_START = re.compile(rb"OggS\x00\x02\x00{8}")  # a page with the flag for a stream's beginning
# How a stream begins in each container. Each pattern is too long to occur in samples by chance.
STREAM_STARTS = (
    OGG_START,
    re.compile(rb"RIFF....WAVE", re.DOTALL),
    re.compile(rb"RF64....WAVE", re.DOTALL),
    re.compile(rb"riff\x2e\x91\xcf\x11"),
    re.compile(rb"FORM....AIF[FC]", re.DOTALL),
    re.compile(rb"fLaC[\x00\x80]\x00\x00\x22"),
    re.compile(rb"caff\x00\x01\x00\x00"),
    re.compile(rb"\.snd\x00\x00.{6}\x00\x00\x00", re.DOTALL),
    re.compile(rb"NIST_1A\n"),
)


@dataclass(frozen=True)
class Piece:
    """The bytes of a file from `start` up to `end`."""

    start: int
    end: int
    is_cut: bool = False  # some of its sound is known to be missing
    # Made-up bytes to decode before it, and how many samples of each channel they give.
    lead: bytes = b""
    lead_samples: int = 0


def bytes_at(file: IO[bytes], place: int, count: int) -> bytes:
    file.seek(place)
    return file.read(count)


def places_of(pattern: re.Pattern[bytes], file: IO[bytes], start: int, end: int) -> Iterator[int]:
    """Where each match begins. Memory does not grow with the file."""
    for first in range(start, end, SEARCHED_BYTES):
        data = bytes_at(file, first, min(SEARCHED_BYTES + LONGEST_MATCH, end - first))
        for match in pattern.finditer(data):
            if match.start() < SEARCHED_BYTES:
                yield first + match.start()


def joined_streams(file: IO[bytes], start: int, end: int) -> list[Piece]:
    """A piece for each stream, or none if no known container begins at `start`."""
    head = bytes_at(file, start, LONGEST_MATCH)
    pattern = next((pattern for pattern in STREAM_STARTS if pattern.match(head)), None)
    if pattern is None:
        return []
    starts = list(places_of(pattern, file, start, end))
    return [
        Piece(first, last, is_cut=pattern is OGG_START and _ends_inside_a_page(file, first, last))
        for first, last in zip(starts, [*starts[1:], end], strict=True)
    ]


def has_several_tracks(head: bytes) -> bool:
    """An Ogg file begins with a page for each of the streams that play together."""
    return bool(OGG_START.match(head) and OGG_START.match(head, _ogg_page_size(head)))


def _ends_inside_a_page(file: IO[bytes], start: int, end: int) -> bool:
    first = max(start, end - LARGEST_OGG_PAGE)
    _, mark, rest = bytes_at(file, first, end - first).rpartition(b"OggS\x00")
    last_page = mark + rest
    return len(last_page) < _ogg_page_size(last_page)


def _ogg_page_size(page: bytes) -> int:
    """The header's last byte counts the segments, and a byte for the size of each follows it."""
    segments = int.from_bytes(page[OGG_PAGE_HEADER - 1 : OGG_PAGE_HEADER])
    table_end = OGG_PAGE_HEADER + segments
    return table_end + sum(page[OGG_PAGE_HEADER:table_end])
