"""Write files and folders whole or not at all."""

import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from edgernn.errors import InputError

AnyPath = str | os.PathLike[str]


def check_writable(path: Path, own_mark: bytes = b"", option: str = "--out") -> None:
    """Fails now, rather than after long work, if there is no way to make this file.

    A file that is there already is replaced only if it is empty or has `own_mark` in it.
    """
    parent = next(folder for folder in path.absolute().parents if folder.exists())
    if (
        (path.exists() and not path.is_file())
        or not parent.is_dir()
        or not os.access(parent, os.W_OK)
    ):
        raise InputError(f"Cannot write a file at {path}. Choose another {option}.")
    if own_mark and path.exists() and path.stat().st_size and own_mark not in path.read_bytes():
        raise InputError(f"{path} exists, and edgernn did not write it. Choose another {option}.")


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yields a path beside `path` to make a file or folder at, which then takes its place."""
    path = path.resolve()
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".edgernn-", dir=path.parent) as staging:
            new, old = Path(staging, "new", path.name), Path(staging, "old")
            new.parent.mkdir()
            yield new
            try:
                if new.is_dir() and path.is_dir():
                    path.rename(old)
                new.replace(path)
            finally:
                if old.exists() and not path.exists():
                    shutil.move(old, path)
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}.") from error
