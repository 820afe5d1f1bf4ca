"""Notes, warnings and progress. All go to standard error, which keeps `--json` output clean."""

import sys
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TypeVar

from rich.console import Console
from rich.progress import track

Item = TypeVar("Item")

LOG_INTERVAL = 10.0  # seconds between progress lines where there is no terminal to redraw
_ONE_BAR = threading.Lock()  # work inside other work gets lines, since bars cannot nest
_IS_QUIET = ContextVar("is_quiet", default=False)


def note(text: str) -> None:
    if not _IS_QUIET.get():
        print(text, file=sys.stderr, flush=True)


@contextmanager
def quietly() -> Iterator[None]:
    """Drops notes and warnings, but not progress."""
    token = _IS_QUIET.set(True)
    try:
        yield
    finally:
        _IS_QUIET.reset(token)


def warn(text: str) -> None:
    note(f"warning: {text}")


def listed(names: Sequence[str], most: int = 12, separator: str = ", ") -> str:
    more = f" and {len(names) - most:,} more" if len(names) > most else ""
    return separator.join(names[:most]) + more


class Pulse:
    """Passes on a note only now and then, so that short work stays quiet."""

    def __init__(self) -> None:
        self._last = time.monotonic()

    def note(self, text: str) -> None:
        if time.monotonic() - self._last > LOG_INTERVAL:
            print(text, file=sys.stderr, flush=True)
            self._last = time.monotonic()


def progress(items: Sequence[Item], activity: str) -> Iterator[Item]:
    """Yield the items under a progress bar, or with a line now and then in a log."""
    if len(items) > 1 and sys.stderr.isatty() and _ONE_BAR.acquire(blocking=False):
        try:
            yield from track(items, activity, console=Console(stderr=True), transient=True)
        finally:
            _ONE_BAR.release()
        return
    pulse = Pulse()
    for done, item in enumerate(items):
        pulse.note(f"{activity}: {done} of {len(items)}")
        yield item
