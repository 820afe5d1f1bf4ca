"""Fetch a large file over connections that drop, from whichever site has it."""

import hashlib
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from http import HTTPStatus
from http.client import HTTPException
from pathlib import Path
from typing import IO
from urllib.error import HTTPError
from urllib.request import Request, urlopen

from edgernn.errors import ToolError
from edgernn.messages import note, progress

MEGABYTE, BLOCK_BYTES = 1_000_000, 1 << 16
TIMEOUT = 60  # seconds that the server may say nothing for
PAUSES = (1, 3, 9)  # seconds before each new try; a try that gets further begins them again
PASSING_REFUSALS = (HTTPStatus.REQUEST_TIMEOUT, HTTPStatus.TOO_MANY_REQUESTS)


@dataclass(frozen=True)
class Checksum:
    algorithm: str  # as people write it: SHA-256 or MD5
    expected: str

    def of(self, path: Path) -> str:
        digest = hashlib.new(self.algorithm.replace("-", "").lower(), usedforsecurity=False)
        with path.open("rb") as file:
            return hashlib.file_digest(file, lambda: digest).hexdigest()


class _FailedError(Exception):
    """This site does not give the file."""


class _PassingError(_FailedError):
    """Another try at the same site may go better."""


def fetch_checked(urls: Sequence[str], checksum: Checksum, path: Path) -> None:
    """Goes on from what is at `path`. After a failure, that holds nothing known to be wrong."""
    if path.exists() and checksum.of(path) == checksum.expected:
        return None
    failures: list[str] = []
    for url in urls:
        if failures:
            note(f"{failures[-1]} Trying {url}")
        try:
            return _fetch_from(url, checksum, path)
        except _FailedError as error:
            failures.append(f"Cannot download {url}: {error}.")
    raise ToolError(f"{' '.join(failures)} Try again, or give a mirror as --url.")


def _fetch_from(url: str, checksum: Checksum, path: Path) -> None:
    pauses, furthest = list(PAUSES), _size(path)
    while True:
        try:
            came_whole = _transfer(url, path)
            found = checksum.of(path)
            if found == checksum.expected:
                return
            # Wrong bytes are no progress, or a site that always sends them would be tried for ever.
            furthest = max(furthest, _size(path))
            path.unlink()
            error_type = _FailedError if came_whole else _PassingError
            raise error_type(f"it has the {checksum.algorithm} {found}, not {checksum.expected}")
        except _PassingError as error:
            if _size(path) > furthest:
                pauses, furthest = list(PAUSES), _size(path)
            if not pauses:
                raise
            note(f"The download stopped: {error}. Trying again in {pauses[0]} s.")
            time.sleep(pauses.pop(0))


def _size(path: Path) -> int:
    return path.stat().st_size if path.exists() else 0


def _transfer(url: str, path: Path) -> bool:
    """Adds the rest of the file. True if all of it came in this one answer, at a stated size."""
    kept = _size(path)
    with _network_failures():
        try:
            request = Request(url, headers={"Range": f"bytes={kept}-"} if kept else {})
            response = urlopen(request, timeout=TIMEOUT)
        except HTTPError as error:
            if kept and error.code == HTTPStatus.REQUESTED_RANGE_NOT_SATISFIABLE:
                return False  # there is no more, so the checksum will decide
            raise
    with response:
        is_the_rest = response.status == HTTPStatus.PARTIAL_CONTENT  # else it starts over
        stated = response.headers.get("Content-Length", "")
        size = int(stated) if stated.isdecimal() else 0
        with path.open("ab" if is_the_rest else "wb") as file:
            file.writelines(_blocks(response, size))
    return size > 0 and not is_the_rest


def _blocks(response: IO[bytes], size: int) -> Iterator[bytes]:
    """`size` is 0 where the server states none."""
    received = 0
    with _network_failures():
        for start in progress(range(0, size, MEGABYTE), "Downloading megabytes"):
            while received < min(start + MEGABYTE, size):
                block = response.read(BLOCK_BYTES)
                if not block:
                    raise _PassingError(f"it ended after {received:,} of {size:,} bytes")
                received += len(block)
                yield block
        yield from iter(lambda: response.read(BLOCK_BYTES), b"")


@contextmanager
def _network_failures() -> Iterator[None]:
    """Keeps these apart from a full disk, which is an OSError too."""
    try:
        yield
    except HTTPError as error:
        is_passing = error.code >= 500 or error.code in PASSING_REFUSALS
        error_type = _PassingError if is_passing else _FailedError
        raise error_type(f"the server says {error.code} {error.reason}") from error
    except (OSError, HTTPException, ValueError) as error:
        reason = getattr(error, "reason", error)
        is_lasting = isinstance(reason, FileNotFoundError | IsADirectoryError | ValueError)
        error_type = _FailedError if is_lasting else _PassingError
        raise error_type(str(reason)) from error
