"""The failures that a user can cure. Each message names the cause and the cure."""


class EdgernnError(Exception):
    """Base of every error that the command line reports without a traceback."""

    exit_status: int


class CheckError(EdgernnError):
    """The result would not be good enough, so it was not written."""

    exit_status = 1


class InputError(EdgernnError):
    """A model, data file or option cannot be used."""

    exit_status = 2


class ToolError(EdgernnError):
    """A compiler, emulator, library or device is missing or has failed."""

    exit_status = 3
