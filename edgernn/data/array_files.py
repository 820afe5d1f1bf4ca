"""Read .npy and .npz files, a part at a time where they may be large, and write them."""

import math
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tokenize import TokenError
from typing import IO

import numpy as np
from numpy.lib import format as npy

from edgernn.data.folders import all_files
from edgernn.data.foreign_files import refuse_any_foreign, refuse_foreign
from edgernn.errors import InputError
from edgernn.graph.buffers import Arrays

LARGEST_FILE = 4 << 30  # bytes, also when unpacked

# What numpy raises for a file that is not as its format says.
_DAMAGE = (OSError, ValueError, EOFError, RuntimeError, SyntaxError, TokenError)


class StoredArray:
    """An array that stays in its file. Mapping the file would count all of it as memory in use."""

    def __init__(self, file: IO[bytes], size: int, path: Path) -> None:
        self._file, self._path = file, path
        is_first_version = npy.read_magic(file) == (1, 0)
        read_header = npy.read_array_header_1_0 if is_first_version else npy.read_array_header_2_0
        self.shape, self._is_transposed, self.dtype = read_header(file)
        self._start, self._whole = file.tell(), np.empty(0)
        if self.dtype.hasobject or size - self._start < math.prod(self.shape) * self.dtype.itemsize:
            raise ValueError(path)

    def __array__(self, *_: object, **__: object) -> np.ndarray:
        values = self._read(0, math.prod(self.shape))
        return values.reshape(self.shape, order="F" if self._is_transposed else "C")

    def __getitem__(self, place: slice | tuple[slice, slice]) -> np.ndarray:
        """Some sequences, or some steps of one sequence."""
        if self._is_transposed:  # each sequence is spread over all of the file
            self._whole = self._whole if self._whole.size else np.asarray(self)
            return self._whole[place]
        sequences, steps = place if isinstance(place, tuple) else (place, slice(None))
        first, end, _ = sequences.indices(self.shape[0])
        start, stop, _ = steps.indices(self.shape[1])
        shape = (end - first, stop - start, *self.shape[2:])
        offset = (first * self.shape[1] + start) * math.prod(self.shape[2:])
        return self._read(offset, math.prod(shape)).reshape(shape)

    def _read(self, offset: int, count: int) -> np.ndarray:
        with _damage_reported(self._path):
            self._file.seek(self._start + offset * self.dtype.itemsize)
            data = bytearray(self._file.read(count * self.dtype.itemsize))
            return np.frombuffer(data, self.dtype, count)

    def __del__(self) -> None:
        self._file.close()


def open_arrays(path: Path) -> dict[str, StoredArray]:
    """The one array of a .npy file has the name "x"."""
    if not path.is_file():
        refuse_any_foreign(all_files(path), "arrays")
        raise InputError(f"There is no file at {path}. Give a .npy or .npz file.")
    with _damage_reported(path):
        with path.open("rb") as file:
            is_single = file.read(len(npy.MAGIC_PREFIX)) == npy.MAGIC_PREFIX
        if is_single:
            _check_size(path, path.stat().st_size)
            return {"x": StoredArray(path.open("rb"), path.stat().st_size, path)}
        with zipfile.ZipFile(path) as archive:  # its members stay open
            members = archive.infolist()
            _check_size(path, sum(member.file_size for member in members))
            return {
                m.filename.removesuffix(".npy"): StoredArray(archive.open(m), m.file_size, path)
                for m in members
            }


def write_arrays(path: Path, arrays: Arrays) -> None:
    """One array as .npy and several as .npz, whatever the path's suffix."""
    if len(arrays) == 1:
        with path.open("wb") as file:
            np.save(file, next(iter(arrays.values())))
        return
    with zipfile.ZipFile(path, "w") as archive:  # numpy.savez would take some names for options
        for name, array in arrays.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                np.save(member, array)


def _check_size(path: Path, size: int) -> None:
    if size > LARGEST_FILE:
        raise InputError(f"{path} holds more than {LARGEST_FILE >> 30} GB, the limit.")


@contextmanager
def _damage_reported(path: Path) -> Iterator[None]:
    try:
        yield
    except (*_DAMAGE, zipfile.BadZipFile, zlib.error) as error:
        refuse_foreign(path, "arrays")
        raise InputError(
            f"{path} is not a whole .npy or .npz file of numbers. Save it with numpy.save."
        ) from error
