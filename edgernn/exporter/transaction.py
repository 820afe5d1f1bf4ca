"""Change the files of an export folder so that a failure or a kill at any point can be mended.

Files are renamed one by one, so that a shell or an open file in the folder is not disturbed. All
the old ones leave before a new one comes, so the folder never holds parts of two models. They
pass through a hidden staging folder:

    .edgernn-XXXX/checksums.json    of the new files, written before the first rename
    .edgernn-XXXX/new/PATH          files that have yet to come
    .edgernn-XXXX/old/PATH          files that have left, none of which the user had edited

A kill leaves that folder behind. It tells the next export which files are edgernn's, and that
export removes it.
"""

import os
import re
import shutil
import tempfile
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from edgernn.formats.export_folder import MANIFEST

CHECKSUMS = "extras/checksums.json"
STAGING_PREFIX = ".edgernn-"
STAGED_NAME = re.compile(r"checksums\.json|new|old|\d+")  # release 0.1 numbers its new files


def stagings_in(folder: Path) -> list[Path]:
    """Those of exports that were killed, for a caller that holds the folder's lock."""
    return [
        path
        for path in folder.glob(f"{STAGING_PREFIX}*")
        if path.is_dir() and all(STAGED_NAME.fullmatch(entry.name) for entry in path.iterdir())
    ]


def versions_of(folder: Path, name: str) -> list[Path]:
    """The folder's file of that name, then those that killed exports took from it, newest first."""
    taken = [path for staging in stagings_in(folder) if (path := staging / "old" / name).is_file()]
    return [folder / name, *sorted(taken, key=lambda path: -path.stat().st_mtime_ns)]


def unfinished_checksums(folder: Path) -> list[Path]:
    """The checksums of files that killed exports may have put into the folder."""
    return [staging / "checksums.json" for staging in stagings_in(folder)]


def commit(folder: Path, new: dict[str, bytes], old: list[str], aside: dict[str, Path]) -> None:
    """Removes the `old` files and adds the `new`. Those in `aside` are moved there instead."""
    staging = Path(tempfile.mkdtemp(prefix=STAGING_PREFIX, dir=folder))
    # The manifest leaves first and comes last, so that no command opens half an export.
    leaving = [p for p in dict.fromkeys([MANIFEST, *old, *new]) if (folder / p).is_file()]
    coming = sorted(new, key=lambda path: path == MANIFEST)
    moves = [(folder / path, aside.get(path, staging / "old" / path)) for path in leaving]
    moves += [(staging / "new" / path, folder / path) for path in coming]
    begun = []
    try:
        _stage(folder, staging, new)
        for source, target in moves:
            target.parent.mkdir(parents=True, exist_ok=True)
            begun.append((source, target))
            source.replace(target)
    except BaseException:
        for source, target in reversed(begun):
            if not os.path.lexists(source):
                target.replace(source)
        shutil.rmtree(staging)
        remove_empty_folders(folder, (target for _, target in moves))
        raise
    remove_empty_folders(folder, (folder / path for path in old))
    for finished in stagings_in(folder):
        shutil.rmtree(finished)


def rewrite(folder: Path, file: Path, data: bytes) -> None:
    """Replaces one file of the folder, whole or not at all."""
    with tempfile.TemporaryDirectory(prefix=STAGING_PREFIX, dir=folder) as staging:
        new = Path(staging, "new")
        new.write_bytes(data)
        new.replace(file)


def _stage(folder: Path, staging: Path, new: dict[str, bytes]) -> None:
    (staging / "checksums.json").write_bytes(new[CHECKSUMS])
    (staging / "old").mkdir()
    if (folder / MANIFEST).is_file():  # an edited one goes elsewhere, and its options must hold
        shutil.copy2(folder / MANIFEST, staging / "old")
    for path, data in new.items():
        file = staging / "new" / path
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(data)


def remove_empty_folders(folder: Path, paths: Iterable[Path]) -> None:
    """Among the paths, and above them up to `folder`."""
    for path in paths:
        inner = path.relative_to(folder)
        for candidate in (inner, *inner.parents[:-1]):
            with suppress(OSError):  # it is no empty folder
                (folder / candidate).rmdir()
