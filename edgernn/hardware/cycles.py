"""Cycle estimates from QEMU's execution trace and Arm's published instruction timings.

They assume memory with no wait states and, on the M0 and M0+, the single-cycle multiplier. The
timings are Arm's published ones for the Cortex-M0, M0+, M3 and M4.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import chain, groupby, pairwise
from pathlib import Path

from edgernn.hardware.firmware import inspect_image, symbols
from edgernn.hardware.qemu import single_stepping
from edgernn.hardware.toolchains import toolchain_of

OTHER = "(other)"
ARM_CONDITIONS = "(eq|ne|cs|cc|mi|pl|vs|vc|hi|ls|ge|lt|gt|le)"


@dataclass(frozen=True)
class Instruction:
    """Of Arm or of RISC-V, as objdump prints it."""

    size: int
    mnemonic: str
    operands: str
    function: str

    @property
    def calls(self) -> bool:
        return re.fullmatch(f"blx?{ARM_CONDITIONS}?|jalr?", self.mnemonic) is not None

    @property
    def returns(self) -> bool:
        popped = self.moves_several and "pc" in self.operands
        return (
            popped
            or self.mnemonic.startswith(("bx", "ret"))
            or self.operands.startswith("pc, [sp]")
        )

    @property
    def registers(self) -> int:
        """How many are in its register list."""
        listed = self.operands.partition("{")[2]
        ranges = re.findall(r"[a-z](\d+)-[a-z](\d+)", listed)
        return listed.count(",") + 1 + sum(int(last) - int(first) for first, last in ranges)

    @property
    def moves_several(self) -> bool:
        return self.mnemonic.startswith(
            ("ldm", "stm", "push", "pop", "vpush", "vpop", "vldm", "vstm")
        )

    @property
    def moves_one(self) -> bool:
        return self.mnemonic.startswith(("ldr", "str", "vldr", "vstr"))


def _cortex_m0plus(now: Instruction, before: Instruction, jumped: bool) -> int:
    if now.moves_several:
        return 1 + now.registers + 2 * jumped
    if now.mnemonic == "bl":
        return 3
    return 2 if now.moves_one or jumped else 1


def _cortex_m0(now: Instruction, before: Instruction, jumped: bool) -> int:
    """Its pipeline has a third stage, which every jump has to fill."""
    return _cortex_m0plus(now, before, jumped) + jumped


def _cortex_m4(now: Instruction, before: Instruction, jumped: bool) -> int:
    refill = 2 * jumped  # the manual gives 1 to 3
    if now.moves_several:
        return 1 + now.registers + refill
    if now.mnemonic.startswith(("ldrd", "strd")):
        return 3
    if now.moves_one:  # after a load, the next load or store is pipelined with it
        pipelined = before.mnemonic.startswith("ldr") and not before.mnemonic.startswith("ldrd")
        return (1 if pipelined else 2) + refill
    if now.mnemonic.startswith(("sdiv", "udiv")):
        return 7  # 2 to 12
    return 1 + refill


def _cortex_m3(now: Instruction, before: Instruction, jumped: bool) -> int:
    if now.mnemonic.startswith(("smull", "umull", "smlal", "umlal")):
        return 4 if "mull" in now.mnemonic else 5  # 3 to 5, and 4 to 7
    return 2 if now.mnemonic.startswith(("mla", "mls")) else _cortex_m4(now, before, jumped)


TIMINGS: dict[str, Callable[[Instruction, Instruction, bool], int]] = {
    "cortex-m0": _cortex_m0,
    "cortex-m0plus": _cortex_m0plus,
    "cortex-m3": _cortex_m3,
    "cortex-m4": _cortex_m4,
}


def trace_options(image: Path, log: Path) -> list[str]:
    """QEMU options that log the address of each instruction that the model's code executes."""
    address = {name: start for name, start, _ in symbols(image)}
    span = f"{address['traced_start']:#x}..{address['traced_end'] - 1:#x}"
    stepping = single_stepping(toolchain_of(image).emulator)
    return [*stepping, "-d", "exec,nochain", "-dfilter", span, "-D", str(log)]


@dataclass
class Cost:
    instructions: int = 0
    cycles: int = 0  # stays 0 for a core with no timing model


def read_trace(
    image: Path, log: Path, entry: str, layers: dict[str, str], cycle_model: str
) -> list[dict[str, Cost]]:
    """For each call of the function `entry`, the cost of each layer.

    `layers` gives the layer of each C function that is one. What it calls counts towards that
    layer, and all the rest towards OTHER.
    """
    program, timing = _disassemble(image), TIMINGS.get(cycle_model)
    calls: list[dict[str, Cost]] = []
    callers: list[tuple[int, str]] = []  # where each open call returns, and to which layer
    layer, before = "", Instruction(0, "", "", "")
    for address, following in pairwise(chain(_addresses(log), [-1])):
        now = program[address]
        if not layer:
            if now.function != entry:
                continue  # a library function that the runner called
            calls.append(defaultdict(Cost))
            layer = OTHER
        layer = layers.get(now.function, layer)
        jumped = following != address + now.size
        calls[-1][layer].instructions += 1
        calls[-1][layer].cycles += timing(now, before, jumped) if timing else 0
        before = now
        if callers and following == callers[-1][0]:
            layer = callers.pop()[1]
        elif jumped and not callers and now.returns:
            layer = ""
        # On a Cortex-M0, BL is also the long jump within a function.
        elif jumped and now.calls and program[following].function != now.function:
            callers.append((address + now.size, layer))
    return calls


def _addresses(log: Path) -> Iterator[int]:
    with log.open() as lines:
        logged = (int(line.split("/")[1], 16) for line in lines if line.startswith("Trace"))
        # QEMU logs an instruction again when it had to stop before running it.
        yield from (address for address, _ in groupby(logged))


def _disassemble(image: Path) -> dict[int, Instruction]:
    program, function = {}, ""
    for line in inspect_image("objdump", "-d", image=image).splitlines():
        if label := re.fullmatch(r"[0-9a-f]+ <([^.>]+).*>:", line):
            function = label[1]
        elif found := re.match(r" *([0-9a-f]+):\t([0-9a-f]{4} ?([0-9a-f]{4})?) *\t(\S*)(.*)", line):
            size = 4 if found[3] else 2
            program[int(found[1], 16)] = Instruction(size, found[4], found[5].strip(), function)
    return program
