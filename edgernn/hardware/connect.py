"""Get a Device: open a real board's port, or build firmware and start it on a pseudo-terminal."""

import math
import os
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, nullcontext
from pathlib import Path

import serial

from edgernn.errors import InputError, ToolError
from edgernn.formats.export_folder import Export
from edgernn.formats.files import AnyPath
from edgernn.hardware import qemu, renode
from edgernn.hardware.boards import Board, default_board, find_board
from edgernn.hardware.device import Device
from edgernn.hardware.firmware import build_firmware
from edgernn.hardware.link import PATIENCE, SerialLink
from edgernn.hardware.ports import has_j_link, open_port
from edgernn.hardware.processes import running
from edgernn.hardware.tools import require
from edgernn.hardware.weights import weights_given_back

BAUD = 115200
NANOSECONDS_PER_INSTRUCTION = 128  # of QEMU's virtual time: -icount shift=7


def check_link_options(
    device: AnyPath | None, port: str | None, baud: int | None, timeout: float | None
) -> None:
    """Refuses those that would do nothing. `device` is None where the reference will run."""
    if baud is not None and port is None:
        raise InputError("--baud does not apply without --port: only a real line has a speed.")
    if timeout is not None and port is None and device is None:
        raise InputError("--timeout does not apply without --device or --port.")


@contextmanager
def connect(
    export: Export,
    device: AnyPath | None = None,
    port: str | None = None,
    baud: int | None = None,
    timeout: float | None = None,
) -> Iterator[Device]:
    """With a port, whatever firmware is on the other end is used as it is."""
    board = find_board(device or default_board(export, port))
    timeout = PATIENCE if timeout is None else timeout
    if not 0 < timeout < math.inf:
        raise InputError("--timeout must be a number of seconds above 0.")
    if port is not None:
        with open_port(port, BAUD if baud is None else baud) as line:
            is_j_link = board.probe == "j-link" or has_j_link(port)
            link = SerialLink(line, timeout, paced=is_j_link)
            with weights_given_back(link) if export.model.is_updatable else nullcontext():
                yield Device(link, export)
        return
    with built(export, board) as image, started(board, image) as (line, check_alive):
        yield Device(SerialLink(line, timeout, check_alive), export)


@contextmanager
def built(export: Export, board: Board) -> Iterator[Path]:
    """Firmware for an emulator or this computer, in a folder that lasts as long as the block."""
    if board.kind == "real":
        raise InputError(
            f"{board.name} is a real board. Run `edgernn flash`, then give its --port; "
            "`edgernn devices` lists ports."
        )
    for tool in board.tools:
        require(tool)
    with tempfile.TemporaryDirectory(prefix="edgernn-") as folder:
        yield build_firmware(export, board, Path(folder))


@contextmanager
def started(
    board: Board, image: Path, qemu_options: Sequence[str] = ()
) -> Iterator[tuple[serial.Serial, Callable[[], None]]]:
    """Runs the image. Yields the port of its UART, and a check that raises if it has stopped."""
    if not hasattr(os, "openpty"):
        raise ToolError("Emulated devices need Linux, macOS or WSL. A board's --port works here.")
    with ExitStack() as cleanup:
        log = cleanup.enter_context(tempfile.TemporaryFile("w+", errors="replace"))
        try:
            if board.renode_platform:
                process, terminal = cleanup.enter_context(renode.started(board, image, log))
                line = cleanup.enter_context(open_port(terminal, BAUD))
            else:
                far_end, near_end = os.openpty()
                cleanup.callback(os.close, far_end)
                cleanup.callback(os.close, near_end)
                line = cleanup.enter_context(open_port(os.ttyname(near_end), BAUD))
                command = [str(image)] if board.native else qemu.command(board, image, qemu_options)
                process = cleanup.enter_context(running(command, far_end, log))
        except OSError as error:
            raise ToolError(f"{error.filename} could not start: {error.strerror}.") from error

        def check_alive() -> None:
            if process.poll() is not None:
                log.seek(0)
                said = [
                    text.strip() for text in log if text.strip("= \n") and "warning" not in text
                ]
                reason = said[0] if said else "it gave no reason"
                raise ToolError(f"{board.name} stopped with status {process.returncode}: {reason}")

        yield line, check_alive
