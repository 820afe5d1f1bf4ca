"""Get a Device: open a real board's port, or build firmware and start an emulator on a terminal."""

import errno
import os
import subprocess
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path

import serial

from edgernn.errors import InputError, ToolError
from edgernn.export_folder import Export
from edgernn.files import AnyPath
from edgernn.hardware.boards import DEFAULT_BOARD, Board, find_board
from edgernn.hardware.device import Device
from edgernn.hardware.firmware import build_firmware
from edgernn.hardware.link import PATIENCE, Link
from edgernn.hardware.tools import EMULATOR, require

BAUD = 115200
NANOSECONDS_PER_INSTRUCTION = 128  # of QEMU's virtual time: -icount shift=7


@contextmanager
def connect(
    export: Export,
    device: AnyPath | None = None,
    port: str | None = None,
    baud: int = BAUD,
    timeout: float = PATIENCE,
) -> Iterator[Device]:
    """With a port, whatever firmware is on the other end is used as it is."""
    board = find_board(device or DEFAULT_BOARD)
    if timeout <= 0:
        raise InputError("--timeout must be above 0.")
    if port is not None:
        with open_port(port, baud) as line:
            yield Device(Link(line, timeout), export)
        return
    with built(export, board) as image, started(board, image) as (line, check_alive):
        yield Device(Link(line, timeout, check_alive), export)


@contextmanager
def built(export: Export, board: Board) -> Iterator[Path]:
    """Firmware for an emulator or for this computer, in a folder that lasts as long as the block."""
    if board.is_real:
        raise InputError(
            f"{board.name} is a real board. Run `edgernn flash`, then give its --port; "
            "`edgernn devices` lists ports."
        )
    for tool in board.tools:
        require(tool)
    with tempfile.TemporaryDirectory(prefix="edgernn-") as folder:
        yield build_firmware(export, board, Path(folder))


def open_port(port: str, baud: int) -> serial.SerialBase:
    if baud <= 0:
        raise InputError("--baud must be above 0.")
    try:
        return serial.serial_for_url(port, baud, exclusive=True)
    except ValueError as error:
        raise InputError(f"Cannot use the port {port}: {error}.") from error
    except OSError as error:
        causes = {
            errno.ENOENT: "there is no such port. Is the board plugged in? `edgernn devices` lists ports",
            errno.EACCES: "permission is denied. On Linux, join the group dialout",
            **dict.fromkeys(
                (errno.EBUSY, errno.EAGAIN), "it is busy. Close the serial monitor that has it"
            ),
        }
        raise ToolError(f"Cannot open {port}: {causes.get(error.errno or 0, error)}.") from error


@contextmanager
def started(
    board: Board, image: Path, qemu_options: Sequence[str] = ()
) -> Iterator[tuple[serial.SerialBase, Callable[[], None]]]:
    """Runs the image with its UART on a pseudo-terminal. Yields the port and a check that it lives."""
    if not hasattr(os, "openpty"):
        raise ToolError(
            "Emulated devices need Linux, macOS or WSL. A real board's --port works here."
        )
    command = [str(image)] if board.native else [*_qemu_command(board, image), *qemu_options]
    with ExitStack() as cleanup:
        far_end, near_end = os.openpty()
        cleanup.callback(os.close, far_end)
        cleanup.callback(os.close, near_end)
        line = cleanup.enter_context(open_port(os.ttyname(near_end), BAUD))
        log = cleanup.enter_context(tempfile.TemporaryFile("w+", errors="replace"))
        process = subprocess.Popen(command, stdin=far_end, stdout=far_end, stderr=log)
        cleanup.callback(_stop, process)

        def check_alive() -> None:
            if process.poll() is not None:
                log.seek(0)
                said = next(
                    (line.strip() for line in log if line.strip("= \n")), "it gave no reason"
                )
                raise ToolError(f"{board.name} stopped with status {process.returncode}: {said}")

        yield line, check_alive


def _qemu_command(board: Board, image: Path) -> list[str]:
    return [
        *(require(EMULATOR), "-M", board.qemu_machine, "-display", "none", "-monitor", "none"),
        *("-nic", "none", "-chardev", "stdio,id=uart,signal=off"),
        *("-serial", "null") * board.qemu_uart,
        *(
            "-serial",
            "chardev:uart",
            "-icount",
            "shift=7,align=off,sleep=off",
            "-kernel",
            str(image),
        ),
    ]


def _stop(process: subprocess.Popen[bytes]) -> None:
    process.terminate()  # lets QEMU finish writing a trace
    try:
        process.wait(2)
    except subprocess.TimeoutExpired:
        process.kill()
        process.wait()
