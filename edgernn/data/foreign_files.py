"""Data in formats that edgernn does not read: what such a file is, and how to convert it."""

import os
import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from edgernn.errors import InputError

Wanted = Literal["tables", "arrays", "audio"]

HEAD_BYTES = 1 << 14
AS_ARRAYS = (
    'numpy.savez("data.npz", x=x, y=y), where x is (sequences, steps, features) and y has each '
    "sequence's answer"
)
AS_TABLE = 'DataFrame.to_csv("data.csv", index=False); or have its own program save it as CSV'
# Loggers give these suffixes to plain tables too.
SUFFIXES_OF_TEXT = (".xls", ".mat", ".ts")


@dataclass(frozen=True)
class ForeignFormat:
    name: str
    suffixes: str
    holds: Literal["a table", "arrays", "files"]
    loader: str = ""  # the Python function that reads it
    start: bytes = b""  # a pattern that tells it under any name


FORMATS = (
    ForeignFormat("a spreadsheet", ".xlsx .xlsm .xlsb .xls .ods", "a table", "pandas.read_excel"),
    ForeignFormat(
        "a Parquet table", ".parquet .pq", "a table", "pandas.read_parquet", rb"PAR1\x15"
    ),
    ForeignFormat(
        "an Arrow table", ".feather .arrow", "a table", "pandas.read_feather", rb"ARROW1\0"
    ),
    ForeignFormat(
        "a file of JSON lines", ".jsonl .ndjson", "a table", "pandas.read_json(lines=True)"
    ),
    ForeignFormat("an SQLite database", ".sqlite .sqlite3 .db", "a table", "pandas.read_sql"),
    ForeignFormat("a file of R's data", ".rds .rda .rdata", "a table", "pyreadr.read_r"),
    ForeignFormat("a LabVIEW TDMS file", ".tdms", "a table", "nptdms.TdmsFile"),
    ForeignFormat(
        "a Weka ARFF file",
        ".arff",
        "arrays",
        "scipy.io.arff.loadarff",
        rb"(?i)(%.*\n|\r?\n)*@relation\s",
    ),
    ForeignFormat(
        "a time series file of sktime and aeon",
        ".ts",
        "arrays",
        "aeon.datasets.load_from_ts_file, swap the last two axes of its x",
        rb"(?i)([#%].*\n|\r?\n)*@problemname\s",
    ),
    ForeignFormat(
        "a MATLAB file",
        ".mat",
        "arrays",
        "scipy.io.loadmat, or h5py if it is of version 7.3",
        rb"MATLAB \d\.\d MAT-file",
    ),
    ForeignFormat("an HDF5 file", ".h5 .hdf5 .hdf", "arrays", "h5py.File", rb"\x89HDF"),
    ForeignFormat("a NetCDF file", ".nc", "arrays", "xarray.open_dataset"),
    ForeignFormat("an EDF recording", ".edf .bdf", "arrays", "mne.io.read_raw"),
    ForeignFormat(
        "a Python pickle", ".pkl .pickle", "arrays", "pickle.load, if you trust its source"
    ),
    ForeignFormat("a PyTorch file", ".pt .pth", "arrays", "torch.load"),
    ForeignFormat(
        "an archive", ".zip .tar .tgz .gz .bz2 .xz .zst .7z .rar", "files", "", rb"\x1f\x8b"
    ),
)


def format_of(path: Path) -> ForeignFormat | None:
    """None unless it is a file in one of FORMATS."""
    if not (path.is_file() and os.access(path, os.R_OK)):
        return None
    with path.open("rb") as file:
        head = file.read(HEAD_BYTES)
    suffix = path.suffix.lower()
    if head.startswith(b"PK\x03\x04") and re.search(b"xl/(work|_rels)", head):
        suffix = ".xlsx"  # a workbook that was only renamed
    by_start = [kind for kind in FORMATS if kind.start and re.match(kind.start, head)]
    if by_start:
        return by_start[0]
    if suffix in SUFFIXES_OF_TEXT and b"\n" in head and not re.search(b"[\0@]", head):
        return None
    return next((kind for kind in FORMATS if suffix in kind.suffixes.split()), None)


def description(path: Path, wanted: Wanted) -> str | None:
    """What a foreign file is, and how to get what is `wanted` from it. None for other files."""
    kind = format_of(path)
    if kind is None:
        return None
    if kind.holds == "files":
        return f"{path} is {kind.name}. Unpack it, and give what it holds."
    if wanted == "audio":
        return f"{path} is {kind.name}, not audio. Give sound files, such as WAV, FLAC or MP3."
    saving = AS_ARRAYS
    if wanted == "tables" and kind.holds == "a table":
        saving = AS_TABLE
    elif wanted == "tables":
        saving = f"{AS_ARRAYS}; or save each recording as CSV, with a row for each step"
    return (
        f"{path} is {kind.name}, which edgernn does not read. Load it with {kind.loader}, and "
        f"save it with {saving}."
    )


def refuse_foreign(path: Path, wanted: Wanted) -> None:
    if text := description(path, wanted):
        raise InputError(text)


def refuse_any_foreign(paths: Iterable[Path], wanted: Wanted) -> None:
    for path in paths:
        refuse_foreign(path, wanted)
