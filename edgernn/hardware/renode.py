"""Start an image on Renode, whose models of the chips' peripherals owe nothing to QEMU's."""

import os
import shutil
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import IO

from edgernn.errors import ToolError
from edgernn.hardware.boards import Board
from edgernn.hardware.memory_maps import memory_map
from edgernn.hardware.processes import running
from edgernn.hardware.tools import RENODE, require

TIME_TO_START = 120  # seconds; it compiles much of itself first
# Its console has no quoting for paths, so every file is copied to a plain name in a new folder.
# A slower core spends less time polling its UART, and nothing waits for the wall clock.
SCRIPT = """
mach create
machine LoadPlatformDescription @chip.repl
logLevel 3
macro reset "sysbus LoadELF @image.elf; cpu VectorTableOffset {vectors:#x}"
runMacro $reset
emulation CreateUartPtyTerminal "line" "uart" true
connector Connect sysbus.uart line
cpu PerformanceInMips 16
emulation SetGlobalAdvanceImmediately true
start
"""


@contextmanager
def started(
    board: Board, image: Path, log: IO[str]
) -> Iterator[tuple[subprocess.Popen[bytes], str]]:
    """Yields the process, and the pseudo-terminal of the board's UART."""
    program = require(RENODE)
    with TemporaryDirectory(prefix="edgernn-") as name:
        folder = Path(name)
        shutil.copy(image, folder / "image.elf")
        shutil.copy(board.renode_platform, folder / "chip.repl")
        (folder / "start.resc").write_text(SCRIPT.format(vectors=memory_map(board).start))
        # Without --console, it would listen for commands on a network port.
        command = [program, "--console", "--disable-gui", "--plain", "start.resc"]
        variables = _environment(Path(program)) | {"XDG_CONFIG_HOME": name, "TMPDIR": name}
        with running(command, subprocess.PIPE, log, stdout=log, cwd=name, env=variables) as process:
            _wait_for(folder / "uart", process, log)
            yield process, str(folder / "uart")


def _environment(program: Path) -> dict[str, str]:
    """conda-forge's launcher needs these, which are set only while its environment is active."""
    prefix = program.resolve().parents[1]
    if not (prefix / "libexec" / "renode-cli").is_dir():
        return dict(os.environ)
    return os.environ | {"CONDA_PREFIX": str(prefix), "DOTNET_ROOT": str(prefix / "lib" / "dotnet")}


def _wait_for(terminal: Path, process: subprocess.Popen[bytes], log: IO[str]) -> None:
    """After an error in the script, Renode says so and waits at its prompt."""
    give_up = time.monotonic() + TIME_TO_START
    while not terminal.exists():
        has_failed = "There was an error" in _said(log) or process.poll() is not None
        time.sleep(0.1)  # the cause follows on the next lines
        if has_failed or time.monotonic() > give_up:
            raise ToolError(f"Renode did not start: {_said(log)[-400:] or 'it gave no reason'}")


def _said(log: IO[str]) -> str:
    """Read without moving the position that Renode writes at."""
    return " ".join(os.pread(log.fileno(), 1 << 16, 0).decode(errors="replace").split())
