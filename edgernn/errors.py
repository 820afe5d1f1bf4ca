"""The failures that a user can cure. Each message names the cause and the cure."""

from typing import Any


class EdgernnError(Exception):
    """Base of every error that the command line reports without a traceback."""

    exit_status: int


class CheckError(EdgernnError):
    """The result is not good enough, and nothing was written. `report` has any figures."""

    exit_status = 1

    def __init__(self, message: str, report: Any = None) -> None:
        super().__init__(message)
        self.report = report


class InputError(EdgernnError):
    """A model, data file or option cannot be used."""

    exit_status = 2


class ToolError(EdgernnError):
    """A compiler, emulator, library or device is missing or has failed."""

    exit_status = 3
