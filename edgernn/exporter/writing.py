"""Put an export's files into its folder, and lose nothing that the user wrote or edited there.

The folder records a checksum of each file as edgernn wrote it. A file that still matches is
replaced or removed. A sketch, build file or README that does not is the user's, and stays. Any
other has to agree with the model, so it is replaced, and the user's version is moved aside.
"""

import hashlib
import json
import re
import tempfile
from contextlib import suppress
from itertools import count
from pathlib import Path, PurePosixPath
from typing import Any

from edgernn.errors import InputError
from edgernn.formats.export_folder import INTEGER_GRAPH, MANIFEST
from edgernn.formats.manifest import FORMAT_VERSION
from edgernn.messages import note, warn

CHECKSUMS = "extras/checksums.json"
GENERATED_SUFFIXES = (".c", ".h", ".npz", ".tflite")
# The first release recorded no checksums. These are of its sketches, build files and READMEs, less
# the words that differed by model.
FIRST_RELEASE = (
    *("405456b62849", "a1631273060f", "57eb7c0f3240", "17a71dc33a00", "799d8d03da20"),
    *("42168caec182", "6450813c3438", "0e9c1c043038", "b7f438df9954", "70ec84f4d374"),
    *("1e9a519ea563", "8fc294ad7e63", "7a29d3f0ee7d"),
)


def check_replaceable(folder: Path) -> None:
    """The folder must be new, an export, or hold nothing but hidden and empty files."""
    if _is_export(folder):
        version = _json_in(folder / MANIFEST).get("format_version")
        if isinstance(version, int) and version > FORMAT_VERSION:
            raise InputError(f"{folder} was written by a newer edgernn. Upgrade edgernn.")
    elif folder.exists() and not (folder.is_dir() and all(map(_is_blank, folder.iterdir()))):
        raise InputError(f"{folder} exists, and edgernn did not write it. Choose another --out.")


def write_folder(folder: Path, contents: dict[str, bytes]) -> list[str]:
    """Returns the files that were left as the user had edited them."""
    check_replaceable(folder)
    recorded, listed = _json_in(folder / CHECKSUMS), _json_in(folder / MANIFEST).get("files")
    listed = listed if isinstance(listed, list) else []
    earlier = {path for path in [*recorded, *listed] if _lies_inside(folder, path)}
    present = {
        p for p in {*earlier, *contents} if (folder / p).exists() and not _is_blank(folder / p)
    }
    if strangers := sorted(p for p in present - earlier if earlier or (folder / p).is_dir()):
        raise InputError(
            f"{folder / strangers[0]} exists, and edgernn did not write it. Move it away."
        )
    changed = {p for p in present if not _is_as_written(folder, p, recorded, contents.get(p))}
    kept = sorted(p for p in changed if _is_the_users_to_edit(p))
    aside = next(p for n in count(1) if not (p := folder / f"extras/replaced_{n}").exists())

    new = {path: data for path, data in contents.items() if path not in kept}
    outdated = [p for p in kept if p in contents and _checksum(contents[p]) != recorded.get(p)]
    outdated = [p for p in outdated if f"{p}.new" in earlier or not (folder / f"{p}.new").exists()]
    new |= {f"{path}.new": contents[path] for path in outdated}
    sums = {path: _checksum(data) for path, data in (contents | new).items()}
    new[CHECKSUMS] = json.dumps(sums, indent=1, sort_keys=True).encode() + b"\n"
    moved = sorted((changed - set(kept)) | (changed & set(new)))
    _commit(folder, new, sorted(earlier - set(kept)), {path: aside / path for path in moved})

    for path in (path for path in kept if path not in new):
        beside = f" The new version is {PurePosixPath(path).name}.new." * (path in outdated)
        note(f"{folder / path} has been edited, so it stays as it is.{beside}")
    if moved and recorded:
        warn(f"Replaced {', '.join(moved)}, which had been changed. Your version is in {aside}.")
    elif moved:
        note(f"The earlier export cannot show if its C was edited, so that is kept in {aside}.")
    return [path for path in kept if path not in new]


def _commit(folder: Path, new: dict[str, bytes], old: list[str], aside: dict[str, Path]) -> None:
    """Renames file by file, so that a shell or an open file in the folder is not disturbed.

    All is written before the first rename, and any failure undoes the renames.
    """
    done: list[tuple[Path, Path]] = []

    def move(source: Path, target: Path) -> None:
        target.parent.mkdir(parents=True, exist_ok=True)
        done.append((source.replace(target), source))

    try:
        folder.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".edgernn-", dir=folder) as staging:
            for index, data in enumerate(new.values()):
                Path(staging, str(index)).write_bytes(data)
            try:
                for path in dict.fromkeys([*old, *new]):
                    if (folder / path).is_file():
                        move(folder / path, aside.get(path, Path(staging, "old", path)))
                for index, path in enumerate(new):
                    move(Path(staging, str(index)), folder / path)
            except BaseException:
                for current, original in reversed(done):
                    current.replace(original)
                raise
    except OSError as error:
        raise InputError(f"Cannot write {folder}: {error.strerror}.") from error
    for path in old:
        for parent in PurePosixPath(path).parents[:-1]:
            with suppress(OSError):  # it is not empty
                (folder / parent).rmdir()


def _is_the_users_to_edit(path: str) -> bool:
    is_generated = path.endswith(GENERATED_SUFFIXES) or path == MANIFEST
    return not is_generated or path.startswith("extras/pico/")


def _is_export(folder: Path) -> bool:
    """One whose manifest is cut or missing counts, so that exporting again mends it."""
    return "fingerprint" in _json_in(folder / MANIFEST) or (folder / INTEGER_GRAPH).is_file()


def _is_blank(path: Path) -> bool:
    """As the file is that a shell has just opened for this command's output."""
    return path.name.startswith(".") or (path.is_file() and not path.stat().st_size)


def _lies_inside(folder: Path, path: object) -> bool:
    return isinstance(path, str) and (folder / path).parent.resolve().is_relative_to(
        folder.resolve()
    )


def _is_as_written(folder: Path, path: str, recorded: dict[str, Any], new: bytes | None) -> bool:
    data = (folder / path).read_bytes()
    if data == new or _checksum(data) == recorded.get(path):
        return True
    if recorded or path.endswith(GENERATED_SUFFIXES):
        return False
    manifest = _json_in(folder / MANIFEST)
    sizes = [manifest.get(key) for key in ("flash_bytes", "ram_bytes", "stack_bytes")]
    words = [str(manifest.get(key)) for key in ("name", "fingerprint", "target")]
    words += [words[0].upper(), *map(str, sizes), *(f"{n:,}" for n in sizes if type(n) is int)]
    own = f"(?<![A-Za-z0-9])({'|'.join(map(re.escape, words))})(?![A-Za-z0-9])"
    return _checksum(re.sub(own.encode(), b"", data))[:12] in FIRST_RELEASE


def _checksum(data: bytes) -> str:
    """Git may change line ends, which is no edit."""
    return hashlib.sha256(data.replace(b"\r\n", b"\n")).hexdigest()[:16]


def _json_in(path: Path) -> dict[str, Any]:
    """Nothing, if the file is missing or damaged."""
    with suppress(OSError, ValueError):
        if isinstance(content := json.loads(path.read_bytes()), dict):
            return content
    return {}
