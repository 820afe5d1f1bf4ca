"""An update's bytes, as runtime/edgernn_update.h checks them and docs/updates.md describes them.

A blob is a header, a section for each of some kernels, and a checksum. A section holds all the
model's numbers, laid out as the C's struct is, so that firmware uses it where it lies.
"""

import struct
import zlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from edgernn.graph.integer import Depthwise, Linear
from edgernn.graph.model import IntegerModel
from firmware_export.kernels import KERNELS, PORTABLE
from firmware_export.kernels.kernel import Kernel
from firmware_export.numbers import Limits, Number, exchanged, numbers_of
from firmware_export.unpacking import WORD, unpacked, word_limits

MAGIC, FORMAT_VERSION = b"ERNW", 1
HEADER = struct.Struct(
    "<4sII16s"
)  # the magic, the version, the blob's size, the export's fingerprint
SECTION_HEADER = struct.Struct("<8sI")  # the kernel's name, and the size of what follows
LEADING_WORDS = struct.Struct("<II")  # of a section: the numbers' id, and the known answer
CHECKSUM = struct.Struct("<I")


class BadBlob(Exception):
    """Its text goes after the file's name."""


@dataclass(frozen=True)
class Blob:
    fingerprint: str  # of the export whose shape it has
    sections: dict[str, bytes]  # by the kernel's name

    def to_bytes(self) -> bytes:
        body = b"".join(
            SECTION_HEADER.pack(kernel.encode(), len(data)) + data
            for kernel, data in self.sections.items()
        )
        size = HEADER.size + len(body) + CHECKSUM.size
        data = HEADER.pack(MAGIC, FORMAT_VERSION, size, self.fingerprint.encode()) + body
        return data + CHECKSUM.pack(zlib.crc32(data))

    @classmethod
    def from_bytes(cls, data: bytes) -> "Blob":
        if len(data) < HEADER.size + CHECKSUM.size or not data.startswith(MAGIC):
            raise BadBlob("is not a file of weights from `edgernn update`")
        _, version, size, fingerprint = HEADER.unpack_from(data)
        end = len(data) - CHECKSUM.size
        is_intact = CHECKSUM.unpack_from(data, end) == (zlib.crc32(data[:end]),)
        if version > FORMAT_VERSION and is_intact:
            raise BadBlob("was written by a newer edgernn")
        if size != len(data):
            raise BadBlob(f"is damaged: its size is {len(data):,} bytes, but it states {size:,}")
        if version != FORMAT_VERSION or not is_intact:
            raise BadBlob("is damaged: its checksum is wrong")
        sections, start = {}, HEADER.size
        while start + SECTION_HEADER.size <= end:
            kernel, size = SECTION_HEADER.unpack_from(data, start)
            start += SECTION_HEADER.size + size
            sections[kernel.rstrip(b"\0").decode("ascii", "replace")] = data[start - size : start]
        blob = cls(fingerprint.decode("ascii", "replace"), sections)
        if not sections or blob.to_bytes() != data:
            raise BadBlob("is damaged: its sections do not add up to its size")
        return blob

    @property
    def id(self) -> int:
        """As NAME_weights_id gives it."""
        return int(LEADING_WORDS.unpack_from(next(iter(self.sections.values())))[0])

    def only(self, kernel: str) -> "Blob":
        return replace(self, sections={kernel: self.sections[kernel]})


@dataclass(frozen=True)
class WordCheck:
    """`count` int32 of a section, `stride` words apart, which must lie within the limits."""

    first: int
    stride: int
    count: int
    limits: Limits


def make_blob(
    model: IntegerModel, fingerprint: str, kernels: Sequence[Kernel], known_answer: int
) -> Blob:
    numbers = in_stored_order(numbers_of(model))
    leading = LEADING_WORDS.pack(numbers_id(numbers), known_answer)
    return Blob(fingerprint, {k.name: leading + _stored(numbers, k) for k in kernels})


def blob_bytes(model: IntegerModel, kernel: Kernel) -> int:
    """Of a blob for this kernel alone."""
    return len(make_blob(model, "", [kernel], 0).to_bytes())


def layout_checksums(model: IntegerModel, kernels: Sequence[Kernel]) -> dict[str, int]:
    """By kernel. They change if a later release stores the same model's numbers in another way."""
    numbers = in_stored_order(numbers_of(model))
    return {kernel.name: zlib.crc32(_stored(numbers, kernel)) for kernel in kernels}


def read_model(blob: Blob, built_in: IntegerModel) -> IntegerModel:
    """The model that firmware computes once it has the blob. Its `bits` stay the built-in's."""
    kernels = [kernel for kernel in KERNELS if kernel.name in blob.sections]
    if len(kernels) < len(blob.sections):
        raise BadBlob("was written by a newer edgernn")
    kernel, pieces, start = kernels[0], {}, LEADING_WORDS.size
    section = np.frombuffer(blob.sections[kernel.name], np.uint8)
    for number in in_stored_order(numbers_of(built_in)):
        size = stored_elements(number, kernel).nbytes
        pieces[number.key], start = section[start : start + size], start + size
    if start != len(section):
        raise BadBlob("is damaged: its size does not suit the export")

    def read(number: Number) -> Any:
        value, piece = number.value, pieces[number.key]
        if isinstance(value, Linear | Depthwise):
            if value.mantissa.min() < 128 or not 9 <= value.shift.min() <= value.shift.max() <= 31:
                raise BadBlob(f"has a multiplier out of range in {number.layer!r}")
            return unpacked(kernel, value, piece)
        if isinstance(value, np.ndarray):
            elements = piece.view(value.dtype.newbyteorder("<"))[: value.size].reshape(value.shape)
            if not np.isfinite(elements).all() or (number.is_for_host and not elements.all()):
                raise BadBlob(f"has a scale out of range in {number.layer!r}")
            return elements
        whole = int(piece.view("<i4")[0])
        if number.limits and not number.limits[0] <= whole <= number.limits[1]:
            raise BadBlob(f"has a number out of range in {number.layer!r}")
        return whole

    model = exchanged(built_in, read)
    known_answer = LEADING_WORDS.unpack_from(blob.sections[kernel.name])[1]
    if make_blob(model, blob.fingerprint, kernels, known_answer) != blob:
        raise BadBlob("is damaged: its numbers do not agree with each other")
    return model


def in_stored_order(numbers: list[Number]) -> list[Number]:
    """Single numbers, then arrays, then matrices. So only the last lie differently by kernel."""
    return sorted(numbers, key=lambda n: (not isinstance(n.value, int)) + is_packed(n))


def is_packed(number: Number) -> bool:
    return isinstance(number.value, Linear | Depthwise)


def stored_elements(number: Number, kernel: Kernel) -> np.ndarray:
    """In the C's type, and padded to whole words."""
    value = number.value
    if isinstance(value, Linear):
        return kernel.stream(value)
    if isinstance(value, Depthwise):
        return kernel.depthwise.stream(value)
    flat = np.array([value], np.int32) if isinstance(value, int) else value.ravel()
    return np.pad(flat, (0, -flat.nbytes % WORD // flat.itemsize))


def numbers_id(numbers: list[Number]) -> int:
    """A checksum that is the same for every kernel."""
    return zlib.crc32(_stored(numbers, PORTABLE))


def word_checks(numbers: list[Number], kernel: Kernel) -> list[WordCheck]:
    """All that the device must check before it is safe to compute with a section's numbers."""
    checks, start = [], LEADING_WORDS.size // WORD
    for number in numbers:
        if number.limits:
            checks.append(WordCheck(start, 1, 1, number.limits))
        if isinstance(number.value, Depthwise):
            limited = word_limits(kernel, number.value)
            checks += [WordCheck(start + word, 1, 1, limits) for word, limits in limited.items()]
        start += stored_elements(number, kernel).nbytes // WORD
    return _joined(checks)


def _joined(checks: list[WordCheck]) -> list[WordCheck]:
    """One check for each run of words that lie evenly and have the same limits."""
    runs: list[WordCheck] = []
    for check in checks:
        if runs and (run := runs[-1]).limits == check.limits:
            stride = check.first - run.first if run.count == 1 else run.stride
            if check.first == run.first + run.count * stride:
                runs[-1] = replace(run, stride=stride, count=run.count + 1)
                continue
        runs.append(check)
    return runs


def _stored(numbers: list[Number], kernel: Kernel) -> bytes:
    arrays = (stored_elements(number, kernel) for number in numbers)
    return b"".join(array.astype(array.dtype.newbyteorder("<")).tobytes() for array in arrays)
