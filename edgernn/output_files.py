"""A model's outputs as CSV text, and as a file that replaces nothing of the user's."""

import io
import re
from collections.abc import Iterable, Iterator
from contextlib import nullcontext
from pathlib import Path

import numpy as np

from edgernn.array_files import write_arrays
from edgernn.engines.chain import Arrays
from edgernn.errors import InputError
from edgernn.files import check_writable, replacing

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
    """Only what `run` could itself have written is replaced, and never what it is to read."""
    if _is_stream(path):
        return
    check_writable(path)
    if any(path.resolve().is_relative_to(given.resolve()) and path.exists() for given in inputs):
        raise InputError(f"--out {path} is an input of this command. Choose another name.")
    if path.is_file() and path.stat().st_size:
        with path.open("rb") as file:
            if not OWN_START.match(file.read(io.DEFAULT_BUFFER_SIZE)):
                raise InputError(
                    f"{path} exists, and edgernn did not write it. Choose another --out."
                )


def write_outputs(path: Path, outputs: Arrays) -> None:
    separator = TEXT_SUFFIXES.get(path.suffix.lower(), "," * _is_stream(path))
    with nullcontext(path) if _is_stream(path) else replacing(path) as new:
        if separator:
            with new.open("w", encoding="ascii") as file:
                file.writelines(f"{line}\n" for line in csv_lines(outputs, separator))
        else:
            write_arrays(new, outputs)


def _is_stream(path: Path) -> bool:
    return path.is_fifo() or path.is_char_device()
