"""edgernn download"""

import hashlib
import re
import shutil
import tarfile
import zlib
from collections.abc import Iterator
from http.client import HTTPException
from pathlib import Path
from urllib.request import urlopen

from edgernn.errors import InputError, ToolError
from edgernn.formats.files import AnyPath, replacing
from edgernn.formats.record import Record
from edgernn.messages import note, progress

# The address and SHA-256 of each archive.
DATA_SETS = {
    "speech-commands": (
        "https://storage.googleapis.com/download.tensorflow.org/data/speech_commands_v0.02.tar.gz",
        "af14739ee7dc311471de98f5f9d2c9191b18aedfe957f4a6ff791c709868ff58",
    ),
}
MEGABYTE = 1_000_000
TIMEOUT = 60  # seconds that the server may say nothing for


class Download(Record):
    out: str
    files: int


def download(
    name: str, *, out: AnyPath | None = None, url: str | None = None, sha256: str | None = None
) -> Download:
    """Fetch a data set, check its SHA-256, and unpack it as the folder `out`, whole or not at all.

    `url` names a mirror. With `sha256` too, it may be any other tar archive.
    """
    if name not in DATA_SETS:
        raise InputError(f"There is no data set {name!r}. Choose from {', '.join(DATA_SETS)}.")
    url, sha256 = url or DATA_SETS[name][0], (sha256 or DATA_SETS[name][1]).lower()
    if not url.startswith(("https://", "http://", "file://")):
        raise InputError(f"--url must begin with https://, http:// or file://, unlike {url!r}.")
    if not re.fullmatch("[0-9a-f]{64}", sha256):
        raise InputError("--sha256 must be 64 hexadecimal digits.")
    folder = Path(out or name.replace("-", "_"))
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise InputError(f"{folder} exists already. Remove it, or choose another --out.")

    with replacing(folder) as new:
        archive, digest = new.with_name(f"{new.name}.tar"), hashlib.sha256()
        with archive.open("wb") as file:
            for block in _fetch(url):
                digest.update(block)
                file.write(block)
        if digest.hexdigest() != sha256:
            raise ToolError(
                f"The download has the SHA-256 {digest.hexdigest()}, not {sha256}, so it was "
                "dropped. Try again, or check --url."
            )
        note("The checksum is right. Unpacking.")
        return Download(out=str(folder), files=_unpack(archive, new))


def _fetch(url: str) -> Iterator[bytes]:
    try:
        with urlopen(url, timeout=TIMEOUT) as response:
            size = int(response.headers.get("Content-Length", 0))
            for start in progress(range(0, size, MEGABYTE), "Downloading megabytes"):
                block = response.read(MEGABYTE)
                if len(block) < min(MEGABYTE, size - start):
                    raise ConnectionError(f"it ended after {start + len(block)} of {size} bytes")
                yield block
            yield from iter(lambda: response.read(MEGABYTE), b"")  # where no size was given
    except (OSError, HTTPException, ValueError) as error:
        raise ToolError(
            f"Cannot download {url}: {getattr(error, 'reason', error)}. Try again, or give a "
            "mirror as --url."
        ) from error


def _unpack(archive: Path, folder: Path) -> int:
    """Takes only names and contents from the archive: no link, device, owner or permission."""
    folder.mkdir()
    count = 0
    try:
        with tarfile.open(archive) as members:
            for member in members:
                path = (folder / member.name).resolve()
                if not path.is_relative_to(folder) or not (member.isfile() or member.isdir()):
                    raise InputError(
                        f"The archive is unsafe: {member.name!r} is not a plain file inside it."
                    )
                if contents := members.extractfile(member):
                    path.parent.mkdir(parents=True, exist_ok=True)
                    with path.open("wb") as file:
                        shutil.copyfileobj(contents, file)
                    count += 1
    except (tarfile.TarError, EOFError, zlib.error) as error:
        raise InputError("The download is not a whole tar archive. Check --url.") from error
    return count
