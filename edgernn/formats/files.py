"""Write files whole or not at all, and lose none that was there before."""

import fcntl
import hashlib
import os
import tempfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from itertools import chain, count
from pathlib import Path

from edgernn.errors import InputError
from edgernn.messages import note, warn

AnyPath = str | os.PathLike[str]


def check_writable(path: Path, own_mark: bytes = b"", option: str = "--out") -> None:
    """Fails now, rather than after long work, if there is no way to make this file.

    A file without `own_mark` in it is of another kind, so its name was given by mistake.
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
def replacing(
    path: Path, supersedes: Callable[[Path, Path], bool] = lambda new, old: True
) -> Iterator[Path]:
    """Yields a path to make a file or folder at, which then takes the place of `path`.

    A file that is there already is renamed, as from y.csv to y.replaced_1.csv. It is dropped only
    if it equals the new one, or if it is just as edgernn wrote it and the new one `supersedes` it.
    A folder can take the place only of an empty one.
    """
    target = path.resolve()
    with staged(target) as new:
        yield new
        if new.is_dir():
            new.replace(target)
            return
        checksum, aside = checksum_of(new), None
        with locked(target.parent):
            if target.is_file() and target.stat().st_size:
                present = checksum_of(target)
                is_unedited = present == _recorded_checksum(target)
                if present != checksum and not (is_unedited and supersedes(new, target)):
                    names = (target.with_stem(f"{target.stem}.replaced_{n}") for n in count(1))
                    aside = target.replace(_first_free(names))
            new.replace(target)
            _record_checksum(target, checksum)
    if aside:
        warn(f"{path} was there already. That file is kept as {aside}.")


def add_file(folder: Path, names: Iterable[str], data: bytes) -> Path:
    """Writes a new file under the first of the names that is free."""
    paths = (folder / name for name in names)
    path = _first_free(paths)
    with staged(path) as new:
        new.write_bytes(data)
        with locked(folder):
            if os.path.lexists(path):  # another process has just taken it
                path = _first_free(paths)
            return new.replace(path)


class GrowingFile:
    """A new file of lines, which is made when it gets its first, and never ends in part of one."""

    def __init__(self, folder: Path, names: Iterable[str]) -> None:
        self._folder, self._names = folder, iter(names)
        self.path: Path | None = None

    def append(self, lines: bytes) -> None:
        if self.path is None:
            self.path = add_file(self._folder, self._names, b"")
        with self.path.open("ab", buffering=0) as file:
            start, written = file.tell(), 0
            try:
                while written < len(lines):
                    written += file.write(lines[written:])
            except OSError as error:
                if not start and lines.count(b"\n", 0, written) <= 1:  # at most a header
                    self.path.unlink()
                    raise InputError(f"Cannot write {self.path}: {error.strerror}.") from error
                file.truncate(start + lines.rfind(b"\n", 0, written) + 1)
                raise InputError(
                    f"Cannot write more of {self.path}: {error.strerror}. Its lines are whole."
                ) from error

    def rewrite(self, lines: bytes) -> None:
        """With no lines, the file is removed."""
        present = self.path.read_bytes() if self.path and self.path.exists() else b""
        if self.path and not lines:
            self.path.unlink(missing_ok=True)
            self._names, self.path = chain([self.path.name], self._names), None
        elif self.path and not lines.startswith(present):
            with staged(self.path) as new:
                new.write_bytes(lines)
                new.replace(self.path)
        elif lines != present:
            self.append(lines[len(present) :])


@contextmanager
def staged(path: Path) -> Iterator[Path]:
    """Yields a hidden path from which a file can be renamed to `path`. Any rest is removed."""
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".edgernn_new_", dir=path.parent) as staging:
            yield Path(staging, path.name)
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror or error}.") from error


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Waits for any other edgernn that is changing the folder.

    The lock is on the folder itself, so it leaves no file, and ends with a process that is killed.
    """
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            note(f"Waiting for another command to finish writing in {folder}.")
            fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield
    finally:
        os.close(descriptor)


def _first_free(paths: Iterator[Path]) -> Path:
    return next(path for path in paths if not os.path.lexists(path))


def checksum_of(path: Path) -> bytes:
    """Its SHA-256."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").digest()


def _checksum_file(path: Path) -> Path:
    """Outside the user's folders, since a CSV file or a chart has no room for its own checksum."""
    state = Path(os.environ.get("XDG_STATE_HOME") or Path.home() / ".local" / "state")
    return state / "edgernn" / "written" / hashlib.sha256(bytes(path)).hexdigest()


def _recorded_checksum(path: Path) -> bytes | None:
    with suppress(OSError, RuntimeError):  # the second is for a user with no home
        return _checksum_file(path).read_bytes()
    return None


def _record_checksum(path: Path, checksum: bytes) -> None:
    """Where this fails, the next command keeps a copy that it could have dropped."""
    with suppress(OSError, RuntimeError):
        record = _checksum_file(path)
        record.parent.mkdir(parents=True, exist_ok=True)
        record.write_bytes(checksum)
