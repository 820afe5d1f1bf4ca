"""Where a board's firmware lies in memory.

A real board says so itself. An emulated machine has memory only in certain places, whatever its
board.toml says, and locks up on an image that lies elsewhere. So on the machines that are listed
here, the board's sizes are limits and the addresses are the machine's.
"""

from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from edgernn.hardware.boards import DEVICES, Board

KB, MB = 1 << 10, 1 << 20


class Region(NamedTuple):
    origin: int
    size: int  # bytes


class Machine(NamedTuple):
    flash: Region  # where the core starts
    ram: Region
    spare: Region | None = None  # half can stand in for a larger flash, and half for a larger RAM


MPS2 = Region(0, 4 * MB), Region(0x2000_0000, 4 * MB)
# By QEMU's name, as its `info mtree` shows them, or by the path of a Renode platform.
MACHINES = {
    "microbit": Machine(Region(0, 16 * MB), Region(0x2000_0000, 16 * MB)),  # as qemu.py sizes it
    "mps2-an385": Machine(*MPS2, spare=Region(0x2100_0000, 16 * MB)),
    "mps2-an386": Machine(*MPS2, spare=Region(0x2100_0000, 16 * MB)),
    "mps2-an500": Machine(*MPS2, spare=Region(0x6000_0000, 16 * MB)),
    "mps2-an505": Machine(
        Region(0x1000_0000, 4 * MB), Region(0x3800_0000, 2 * MB), Region(0x8000_0000, 16 * MB)
    ),
    "mps3-an547": Machine(
        Region(0, 512 * KB), Region(0x2000_0000, 512 * KB), Region(0x6000_0000, 256 * MB)
    ),
    "netduinoplus2": Machine(Region(0x0800_0000, MB), Region(0x2000_0000, 192 * KB)),
    "virt": Machine(Region(0x8000_0000, 64 * MB), Region(0x8400_0000, 32 * MB)),
    str(Path(DEVICES, "renode-nrf52840", "chip.repl").resolve()): Machine(
        Region(0, MB), Region(0x2000_0000, 256 * KB)
    ),
    str(Path(DEVICES, "renode-stm32f4", "chip.repl").resolve()): Machine(
        Region(0x0800_0000, 512 * KB), Region(0x2000_0000, 128 * KB)
    ),
}


@dataclass(frozen=True)
class MemoryMap:
    """A size is less than the board's where its emulator has no more."""

    start: int  # the address of the vectors
    flash: Region  # code and constants, after the vectors if they lie here too
    ram: Region


def memory_map(board: Board) -> MemoryMap:
    flash = Region(board.flash_origin, board.flash_kb * KB)
    ram = Region(board.ram_origin, board.ram_kb * KB)
    machine = MACHINES.get(board.renode_platform or board.qemu_machine)
    if machine is None:
        return MemoryMap(flash.origin, flash, ram)
    spare_flash = spare_ram = None
    if machine.spare:
        half = machine.spare.size // 2
        spare_flash = Region(machine.spare.origin, half)
        spare_ram = Region(machine.spare.origin + half, half)
    return MemoryMap(
        machine.flash.origin,
        _place(flash.size, machine.flash, spare_flash),
        _place(ram.size, machine.ram, spare_ram),
    )


def _place(size: int, usual: Region, spare: Region | None) -> Region:
    region = spare if spare and size > usual.size else usual
    return Region(region.origin, min(size, region.size))
