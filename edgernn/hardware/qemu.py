"""QEMU's command line."""

import re
from collections.abc import Sequence
from pathlib import Path

from edgernn.hardware.boards import Board
from edgernn.hardware.tools import EMULATOR, require, run_tool


def command(board: Board, image: Path, options: Sequence[str]) -> list[str]:
    """The board's UART is QEMU's standard input and output."""
    return [
        *(require(EMULATOR), "-M", board.qemu_machine, "-kernel", str(image)),
        *("-display", "none", "-monitor", "none", "-nic", "none"),
        *("-icount", "shift=7,align=off,sleep=off"),
        # The multiplexer's queue doubles the speed of a one-byte UART. No byte is its escape, 256.
        *("-chardev", "stdio,id=uart,signal=off,mux=on", "-echr", "256"),
        *("-serial", "null") * board.qemu_uart,
        *("-serial", "chardev:uart", *options),
    ]


def single_stepping() -> list[str]:
    """Options that make each instruction a block of its own. QEMU 8.1 renamed them."""
    found = re.search(r"version (\d+)\.(\d+)", run_tool(EMULATOR, "--version"))
    is_old = found and (int(found[1]), int(found[2])) < (8, 1)
    return ["-singlestep"] if is_old else ["-accel", "tcg,one-insn-per-tb=on"]
