"""Put off Ctrl-C and the like until the model that has been trained so far is saved.

with deferring():
    fit(...)     # calls `hold` once it has a model worth keeping, and ends early if `is_pending`
    save(...)
# The interrupt has its usual effect here.
"""

import os
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, redirect_stderr, suppress
from contextvars import ContextVar
from typing import Any, TextIO

SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
STANDARD_ERROR = 2


class _Deferral:
    def __init__(self) -> None:
        self.is_holding = False
        self.signal_number: int | None = None
        self.error: BaseException | None = None

    def on_signal(self, number: int, _: object) -> None:
        self.signal_number = self.signal_number or number
        if not self.is_holding:
            self.is_holding = True  # so that a second signal does not cut the way out short
            raise KeyboardInterrupt
        with suppress(OSError):  # not `print`, which this handler may have interrupted
            os.write(STANDARD_ERROR, b"\nStopping as soon as the best model so far is saved.\n")


class _StreamIgnoringErrors:
    """Ctrl-C also ends a `tee` on standard error. A failed write must not stop the saving."""

    def __init__(self, stream: TextIO) -> None:
        self._stream = stream

    def write(self, text: str) -> int:
        with suppress(OSError):
            self._stream.write(text)
        return len(text)

    def flush(self) -> None:
        with suppress(OSError):
            self._stream.flush()

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)


_CURRENT = ContextVar[_Deferral | None]("deferral", default=None)


@contextmanager
def deferring() -> Iterator[None]:
    """Outside a `hold`, a signal raises KeyboardInterrupt at once. At the end it is sent again."""
    deferral = _Deferral()
    with ExitStack() as stack:
        stack.callback(_CURRENT.reset, _CURRENT.set(deferral))
        if threading.current_thread() is threading.main_thread():  # no other gets signals
            stack.enter_context(redirect_stderr(_StreamIgnoringErrors(sys.stderr)))
            for number in SIGNALS:
                if signal.getsignal(number) not in (signal.SIG_IGN, None):
                    stack.callback(signal.signal, number, signal.signal(number, deferral.on_signal))
        try:
            yield
        except KeyboardInterrupt as interrupt:
            deferral.error = interrupt
    if deferral.signal_number:
        signal.raise_signal(deferral.signal_number)
        raise KeyboardInterrupt  # the program's own handler has returned
    if deferral.error:
        raise deferral.error


def hold() -> None:
    """From here on, a signal is only noted."""
    if deferral := _CURRENT.get():
        deferral.is_holding = True


def release() -> None:
    """Ends a `hold`, and raises what came during it."""
    if deferral := _CURRENT.get():
        if is_pending():
            raise deferral.error or KeyboardInterrupt
        deferral.is_holding = False


def defer(error: BaseException) -> None:
    """Raises the error at the end of `deferring`, or at once outside it."""
    deferral = _CURRENT.get()
    if not deferral:
        raise error
    deferral.is_holding, deferral.error = True, error


def is_pending() -> bool:
    deferral = _CURRENT.get()
    return bool(deferral and (deferral.signal_number or deferral.error))
