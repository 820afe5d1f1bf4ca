"""Notes, warnings and progress. All go to standard error, which keeps `--json` output clean."""

import sys
import time
from collections.abc import Iterator, Sequence
from typing import TypeVar

from rich.console import Console
from rich.progress import track

Item = TypeVar("Item")

LOG_INTERVAL = 10.0  # seconds between progress lines where there is no terminal to redraw


def note(text: str) -> None:
    print(text, file=sys.stderr, flush=True)


def warn(text: str) -> None:
    note(f"warning: {text}")


def progress(items: Sequence[Item], activity: str) -> Iterator[Item]:
    """Yield the items under a progress bar, or with a line now and then in a log."""
    if sys.stderr.isatty():
        yield from track(items, activity, console=Console(stderr=True), transient=True)
        return
    last_line = time.monotonic()
    for done, item in enumerate(items):
        if time.monotonic() - last_line > LOG_INTERVAL:
            note(f"{activity}: {done} of {len(items)}")
            last_line = time.monotonic()
        yield item
