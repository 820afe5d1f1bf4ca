"""A model's outputs as CSV text, and as a file that replaces nothing of the user's."""

import re
from collections.abc import Iterable, Iterator
from contextlib import nullcontext
from itertools import count
from pathlib import Path

import numpy as np

from edgernn.data.array_files import MARK, write_arrays
from edgernn.errors import InputError
from edgernn.formats.files import check_writable, replacing
from edgernn.graph.buffers import Arrays
from edgernn.messages import warn

TEXT_SUFFIXES = {".csv": ",", ".tsv": "\t", ".txt": ","}
# How the files that `run` writes begin: .npy, .npz, and text.
OWN_START = re.compile(rb"\x93NUMPY|PK\x03\x04.{26}[^/]+?\.npy|# \w+\[0\]", re.DOTALL)


def csv_lines(outputs: Arrays, separator: str = ",") -> Iterator[str]:
    """A line for each sequence or, where all outputs have the same steps, for each step.

    An empty line then follows each sequence. The header starts with #, as numpy.savetxt's does.
    """
    by_step = len({y.shape[:-1] for y in outputs.values()}) == 1
    arrays = [y if by_step else y.reshape(len(y), -1) for y in outputs.values()]
    names = [re.sub(r"\W", "_", name, flags=re.ASCII) for name in outputs]
    columns = [f"{n}[{i}]" for n, y in zip(names, arrays, strict=True) for i in range(y.shape[-1])]
    yield f"# {separator.join(columns)}"
    for index, sequence in enumerate(np.concatenate(arrays, axis=-1)):
        yield from [""] if index and sequence.ndim > 1 else []
        yield from (separator.join(map(str, row)) for row in np.atleast_2d(sequence))


def check_output_path(path: Path, inputs: Iterable[Path]) -> None:
    """Only a file of the kind that `run` writes may be replaced, and never one that it reads."""
    if _is_stream(path):
        return
    check_writable(path)
    if any(path.resolve().is_relative_to(given.resolve()) and path.exists() for given in inputs):
        raise InputError(f"--out {path} is an input of this command. Choose another name.")
    if path.is_file() and path.stat().st_size and not OWN_START.match(_ends(path)):
        raise InputError(f"{path} exists, and edgernn did not write it. Choose another --out.")


def write_outputs(path: Path, outputs: Arrays) -> None:
    """A file that may be the user's own, or that they have edited, is first moved aside."""
    separator = TEXT_SUFFIXES.get(path.suffix.lower(), "," * _is_stream(path))
    with nullcontext(path) if _is_stream(path) else replacing(path) as new:
        if separator:
            with new.open("w", encoding="ascii") as file:
                file.writelines(f"{line}\n" for line in csv_lines(outputs, separator))
        else:
            write_arrays(new, outputs)
        if path.is_file() and not _is_earlier_output(path, new):
            names = (path.with_stem(f"{path.stem}.replaced_{n}") for n in count(1))
            aside = path.resolve().rename(next(name for name in names if not name.exists()))
            warn(f"{path} was there already, and may have been yours. It is now {aside}.")


def _is_earlier_output(path: Path, new: Path) -> bool:
    if not (ends := _ends(path)).startswith(b"#"):
        return not ends or MARK in ends
    with path.open("rb") as file, new.open("rb") as fresh:
        is_alike = file.readline() == fresh.readline()
        return is_alike and not any(line.translate(None, b"0123456789+-.e,\t\r\n") for line in file)


def _ends(path: Path) -> bytes:
    with path.open("rb") as file:
        start = file.read(512)
        file.seek(max(path.stat().st_size - len(MARK), len(start)))
        return start + file.read()


def _is_stream(path: Path) -> bool:
    return path.is_fifo() or path.is_char_device()
