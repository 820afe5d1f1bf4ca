"""A model's outputs as CSV text, and as a file."""

import re
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path

from edgernn.data.array_files import write_arrays
from edgernn.data.splits import ARRAY_SUFFIXES
from edgernn.errors import InputError
from edgernn.formats.files import check_writable, replacing
from edgernn.graph.buffers import Arrays

TEXT_SUFFIXES = {".csv": ",", ".tsv": "\t", ".txt": ","}
OUTPUT_SUFFIXES = (*TEXT_SUFFIXES, *ARRAY_SUFFIXES)
# How the files that `run` writes begin: .npy, .npz, and text.
OWN_START = re.compile(rb"\x93NUMPY|PK\x03\x04.{26}[^/]+?\.npy|# \w+\[0\]", re.DOTALL)


def csv_lines(outputs: Arrays, lengths: list[int] | None, separator: str = ",") -> Iterator[str]:
    """A line for each sequence or, where all outputs have the same steps, for each step.

    An empty line then follows each sequence. The header starts with #, as numpy.savetxt's does.
    `lengths` has the steps of each sequence, where they differ.
    """
    arrays = list(outputs.values())
    by_step = arrays[0].ndim > 2 and len({y.shape[:-1] for y in arrays}) == 1
    if not by_step:
        arrays = [y.reshape(len(y), 1, -1) for y in arrays]
    names = [re.sub(r"\W", "_", name, flags=re.ASCII) for name in outputs]
    columns = [f"{n}[{i}]" for n, y in zip(names, arrays, strict=True) for i in range(y.shape[-1])]
    yield f"# {separator.join(columns)}"
    for index, sequence in enumerate(zip(*arrays, strict=True)):
        if index and by_step:
            yield ""
        steps = islice(zip(*sequence, strict=True), lengths[index] if lengths else None)
        for step in steps:  # each output keeps its own type of number
            yield separator.join(str(value) for frame in step for value in frame)


def check_output_path(path: Path, inputs: Iterable[Path]) -> None:
    """Only a file of the kind that `run` writes may be replaced, and never one that it reads."""
    if _is_stream(path):
        return
    if path.suffix.lower() not in OUTPUT_SUFFIXES:
        raise InputError(f"--out {path} must end in .csv, .tsv, .txt, .npy or .npz.")
    check_writable(path)
    if any(path.resolve().is_relative_to(given.resolve()) and path.exists() for given in inputs):
        raise InputError(f"--out {path} is an input of this command. Choose another name.")
    if path.is_file() and path.stat().st_size and not OWN_START.match(_start(path)):
        raise InputError(f"{path} exists, and edgernn did not write it. Choose another --out.")


def write_outputs(path: Path, outputs: Arrays, lengths: list[int] | None) -> None:
    separator = TEXT_SUFFIXES.get(path.suffix.lower())
    if _is_stream(path):
        _write_lines(path, csv_lines(outputs, lengths, separator or ","))
        return
    with replacing(path) as new:
        if separator:
            _write_lines(new, csv_lines(outputs, lengths, separator))
        else:
            write_arrays(new, outputs)


def _write_lines(path: Path, lines: Iterable[str]) -> None:
    with path.open("w", encoding="ascii") as file:
        file.writelines(f"{line}\n" for line in lines)


def _start(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(512)


def _is_stream(path: Path) -> bool:
    return path.is_fifo() or path.is_char_device()
