"""QEMU's command line."""

import re
from collections.abc import Sequence
from pathlib import Path

from edgernn.hardware.boards import Board
from edgernn.hardware.memory_maps import memory_map
from edgernn.hardware.tools import require, run_tool


def command(board: Board, image: Path, options: Sequence[str]) -> list[str]:
    """The board's UART is QEMU's standard input and output."""
    return [
        *(require(board.toolchain.emulator), "-M", board.qemu_machine, "-kernel", str(image)),
        *(*board.toolchain.emulator_options, *_memory_options(board)),
        *("-display", "none", "-monitor", "none", "-nic", "none"),
        *("-icount", "shift=7,align=off,sleep=off"),
        # The multiplexer's queue doubles the speed of a one-byte UART. No byte is its escape, 256.
        *("-chardev", "stdio,id=uart,signal=off,mux=on", "-echr", "256"),
        *("-serial", "null") * board.qemu_uart,
        *("-serial", "chardev:uart", *options),
    ]


def _memory_options(board: Board) -> list[str]:
    """Of QEMU's machines, only the micro:bit lets its memories grow."""
    if board.qemu_machine != "microbit":
        return []
    memory = memory_map(board)
    return [
        *("-global", f"nrf51-soc.flash-size={max(memory.flash.size, 256 << 10)}"),
        *("-global", f"nrf51-soc.sram-size={max(memory.ram.size, 16 << 10)}"),
    ]


def single_stepping(emulator: str) -> list[str]:
    """Options that make each instruction a block of its own. QEMU 8.1 renamed them."""
    found = re.search(r"version (\d+)\.(\d+)", run_tool(emulator, "--version"))
    is_old = found and (int(found[1]), int(found[2])) < (8, 1)
    return ["-singlestep"] if is_old else ["-accel", "tcg,one-insn-per-tb=on"]
