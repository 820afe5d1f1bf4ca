"""Put an export's files into its folder, and lose nothing that the user wrote or edited there.

The folder records a checksum of each file as edgernn wrote it. A file that still matches is
replaced or removed. A sketch, build file or README that does not is the user's, and stays. Any
other has to agree with the model, so it is replaced, and the user's version is moved aside.
"""

import hashlib
import json
from contextlib import suppress
from itertools import count
from pathlib import Path, PurePosixPath
from typing import Any

from edgernn.errors import InputError
from edgernn.exporter.transaction import (
    CHECKSUMS,
    commit,
    stagings_in,
    unfinished_checksums,
    versions_of,
)
from edgernn.exporter.users_data import clear_replaced_files
from edgernn.formats.export_folder import INTEGER_GRAPH, MANIFEST, SAMPLES
from edgernn.formats.files import locked
from edgernn.formats.manifest import FORMAT_VERSION
from edgernn.messages import note, warn

GENERATED_SUFFIXES = (".c", ".h", ".npz", ".tflite")


def last_manifest(folder: Path) -> dict[str, Any]:
    """The last export's, even if a later one was killed. Empty if there is none to be read."""
    if not folder.is_dir():
        return {}
    with locked(folder):
        return _latest(folder, MANIFEST)


def check_replaceable(folder: Path) -> None:
    """The folder must be new, an export, or hold nothing but hidden and empty files."""
    if folder.is_dir():
        with locked(folder):
            _Earlier(folder).check_replaceable()
    elif folder.exists():
        raise _not_ours(folder)


def write_folder(folder: Path, contents: dict[str, bytes]) -> list[str]:
    """Returns the files that were left as the user had edited them."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with locked(folder):
            kept = _write(folder, contents)
            clear_replaced_files(folder)
    except OSError as error:
        raise InputError(f"Cannot write {folder}: {error.strerror}.") from error
    return kept


class _Earlier:
    """What earlier exports wrote in a folder, those that were killed included."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._manifest = _latest(folder, MANIFEST)
        self.checksums = _latest(folder, CHECKSUMS)
        records = [*versions_of(folder, CHECKSUMS), *unfinished_checksums(folder)]
        self._all_checksums = [_json_in(record) for record in records]
        listed = self._manifest.get("files")
        paths = [path for checksums in self._all_checksums for path in checksums]
        if isinstance(listed, list):
            paths += listed
        self.paths = {path for path in paths if _lies_inside(folder, path)}
        self.is_known = bool(self.checksums or listed)  # else its files may have any names

    def check_replaceable(self) -> None:
        """An export whose manifest is cut or missing counts, so that exporting again mends it."""
        folder, version = self._folder, self._manifest.get("format_version")
        is_export = (
            "fingerprint" in self._manifest
            or INTEGER_GRAPH in self.paths
            or (folder / INTEGER_GRAPH).is_file()
        )
        if not is_export and not all(map(_is_blank, folder.iterdir())):
            raise _not_ours(folder)
        if isinstance(version, int) and version > FORMAT_VERSION:
            raise InputError(f"{folder} was written by a newer edgernn. Upgrade edgernn.")

    def wrote(self, path: str, data: bytes) -> bool:
        checksum = _checksum(data)
        return any(checksums.get(path) == checksum for checksums in self._all_checksums)


def _write(folder: Path, contents: dict[str, bytes]) -> list[str]:
    earlier, was_killed = _Earlier(folder), bool(stagings_in(folder))
    earlier.check_replaceable()
    edited = _edited_files(folder, earlier, contents)
    # Without checksums, an old build file looks edited, and would not suit the new C if it stayed.
    kept = [path for path in edited if earlier.checksums and _is_the_users_to_edit(path)]
    offered = [p for p in kept if p in contents and _is_offered(folder, earlier, p, contents[p])]

    new = {path: data for path, data in contents.items() if path not in kept}
    new |= {f"{path}.new": contents[path] for path in offered}
    checksums = {path: _checksum(data) for path, data in (contents | new).items()}
    new[CHECKSUMS] = json.dumps(checksums, indent=1, sort_keys=True).encode() + b"\n"
    kept = [path for path in kept if path not in new]  # an edited .new gives way to the next
    moved = [path for path in edited if path not in kept]
    aside = next(p for n in count(1) if not (p := folder / f"extras/replaced_{n}").exists())
    old = sorted(earlier.paths.difference(kept) | {SAMPLES})
    commit(folder, new, old, {path: aside / path for path in moved})

    if was_killed:
        note(
            f"An export into {folder} had been cut short. Any edited file that it replaced is in "
            f"{folder / 'extras'}/replaced_N."
        )
    for path in kept:
        beside = f" The new version is {PurePosixPath(path).name}.new." if path in offered else ""
        note(f"{folder / path} has been edited, so it stays as it is.{beside}")
    if moved and earlier.checksums:
        warn(f"Replaced {', '.join(moved)}, which had been changed. Your version is in {aside}.")
    elif moved:
        warn(
            "The earlier export has no checksums to show what you edited, so each of its files "
            f"that differs is kept in {aside}."
        )
    return kept


def _edited_files(folder: Path, earlier: _Earlier, contents: dict[str, bytes]) -> list[str]:
    """Those that hold something that neither an earlier export nor this one would write."""
    edited = []
    for path in sorted(earlier.paths.union(contents)):
        file = folder / path
        if not file.exists() or _is_blank(file):
            continue
        if file.is_dir() or (earlier.is_known and path not in earlier.paths):
            raise InputError(f"{file} exists, and edgernn did not write it. Move it away.")
        data = file.read_bytes()
        # An older export's samples are the user's data, so no copy of that file is ever kept.
        if path != SAMPLES and data != contents.get(path) and not earlier.wrote(path, data):
            edited.append(path)
    return edited


def _is_offered(folder: Path, earlier: _Earlier, path: str, data: bytes) -> bool:
    """Whether the new version of an edited file is written beside it, as PATH.new."""
    if (folder / f"{path}.new").exists():
        return f"{path}.new" in earlier.paths  # or else it is the user's own
    return _checksum(data) != earlier.checksums.get(path)


def _is_the_users_to_edit(path: str) -> bool:
    is_generated = path.endswith(GENERATED_SUFFIXES) or path == MANIFEST
    return not is_generated or path.startswith("extras/pico/")


def _not_ours(folder: Path) -> InputError:
    return InputError(f"{folder} exists, and edgernn did not write it. Choose another --out.")


def _is_blank(path: Path) -> bool:
    """As the file is that a shell has just opened for this command's output."""
    return path.name.startswith(".") or (path.is_file() and not path.stat().st_size)


def _lies_inside(folder: Path, path: object) -> bool:
    if not isinstance(path, str) or PurePosixPath(path).is_absolute() or ".." in Path(path).parts:
        return False
    return (folder / path).parent.resolve().is_relative_to(folder.resolve())


def _checksum(data: bytes) -> str:
    """Git may change line ends, which is no edit."""
    return hashlib.sha256(data.replace(b"\r\n", b"\n")).hexdigest()[:16]


def _latest(folder: Path, name: str) -> dict[str, Any]:
    return next(filter(None, map(_json_in, versions_of(folder, name))), {})


def _json_in(path: Path) -> dict[str, Any]:
    """Nothing, if the file is missing or damaged."""
    with suppress(OSError, ValueError):
        if isinstance(content := json.loads(path.read_bytes()), dict):
            return content
    return {}
