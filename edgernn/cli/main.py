"""The edgernn command, and its exit statuses."""

import mmap
import os
import signal
import sys
from typing import Annotated

import typer

from edgernn import __version__
from edgernn.cli import enrolling, on_devices, on_exports, training
from edgernn.cli.declared import EdgernnCommand
from edgernn.errors import EdgernnError, ToolError
from edgernn.messages import note

LEAST_MEMORY = 220 << 20  # bytes of address space

app = typer.Typer(
    help="Train a recurrent network, export it as int8 C, and verify it bit for bit on a chip.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for command in (
    training.train,
    on_exports.export,
    enrolling.enroll,
    on_exports.update,
    on_exports.evaluate,
    on_devices.verify,
    on_devices.bench,
    on_exports.run,
    on_exports.spot,
    on_exports.report,
    training.compare,
    on_devices.devices,
    on_devices.flash,
    on_devices.record,
    training.download,
):
    app.command(cls=EdgernnCommand)(command)


def _show_version(is_asked: bool) -> None:
    if is_asked:
        print(f"edgernn {__version__}")
        raise typer.Exit


@app.callback()
def _before_any_command(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version and exit.")
    ] = False,
) -> None:
    pass


def _check_memory() -> None:
    """Where numpy's BLAS cannot get its buffers, it ends the process with status 1."""
    try:
        mmap.mmap(-1, LEAST_MEMORY, access=mmap.ACCESS_COPY).close()
    except OSError as error:
        raise MemoryError from error


def main() -> None:
    # Leaving by an exception stops emulators and removes half-written files.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    try:
        _check_memory()
        app(prog_name="edgernn")
    except EdgernnError as error:
        note(f"error: {error}")
        sys.exit(error.exit_status)
    except OSError as error:
        note(f"error: {error}")
        sys.exit(2)
    except MemoryError:
        note("error: There is too little memory. Close other programs, or give less data.")
        sys.exit(ToolError.exit_status)
    except Exception as error:  # Python's own status would be 1, which means a failed check
        if os.environ.get("EDGERNN_TRACEBACK"):
            raise
        cause = (
            "A library could not be loaded" if isinstance(error, ImportError) else "edgernn failed"
        )
        note(
            f"error: {cause} ({type(error).__name__}: {error}). If memory is not short, please "
            "report this, with what EDGERNN_TRACEBACK=1 shows."
        )
        sys.exit(ToolError.exit_status)
