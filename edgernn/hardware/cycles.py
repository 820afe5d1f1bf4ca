"""Cycle estimates from QEMU's execution trace and Arm's published instruction timings.

They assume memory with no wait states and, on the M0+, the single-cycle multiplier. The timings are
those in the Cortex-M0+ and Cortex-M4 Technical Reference Manuals.
"""

import re
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from edgernn.hardware.firmware import symbols
from edgernn.hardware.tools import run_tool

OTHER = "(other)"


@dataclass(frozen=True)
class Instruction:
    size: int
    mnemonic: str
    operands: str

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


TIMINGS: dict[str, Callable[[Instruction, Instruction, bool], int]] = {
    "cortex-m0plus": _cortex_m0plus,
    "cortex-m4": _cortex_m4,
}


def trace_options(image: Path, log: Path) -> list[str]:
    """QEMU options that log the address of each instruction that the model's code executes."""
    address = {name: start for name, start, _ in symbols(image)}
    span = f"{address['traced_start']:#x}..{address['traced_end'] - 1:#x}"
    return ["-singlestep", "-d", "exec,nochain", "-dfilter", span, "-D", str(log)]


def read_trace(
    image: Path, log: Path, entry: str, layers: dict[str, str], cycle_model: str
) -> tuple[Counter[str], Counter[str]]:
    """Instructions and estimated cycles by layer, from the first call of `entry` on.

    `layers` gives the layer of each C function that is one. Kernels count towards the layer that
    called them, and the functions that call layers towards OTHER.
    """
    listing = run_tool("arm-none-eabi-objdump", "-d", image)
    pattern = r"^ *([0-9a-f]+):\t([0-9a-f]{4}(?: [0-9a-f]{4})?) *\t(\S+)\t?(.*)$"
    program = {
        int(address, 16): Instruction(2 + 2 * (" " in code), mnemonic, operands)
        for address, code, mnemonic, operands in re.findall(pattern, listing, re.MULTILINE)
    }
    timing = TIMINGS.get(cycle_model)
    instructions: Counter[str] = Counter()
    cycles: Counter[str] = Counter()
    layer, previous, before = "", -1, Instruction(0, "", "")
    with log.open() as lines:
        for line in lines:
            if not line.startswith("Trace"):
                continue
            address = int(line.split("/")[1], 16)
            function = line.rpartition(" ")[2].strip().partition(".")[0]
            # QEMU logs an instruction again when it had to stop before running it.
            if address == previous or (not layer and function != entry):
                continue
            if timing and layer:
                now = program[previous]
                cycles[layer] += timing(now, before, address != previous + now.size)
                before = now
            if function in layers:
                layer = layers[function]
            elif (
                function == entry
                or function.startswith(("stage", "hear_frame"))
                or function.endswith("_step")
            ):
                layer = OTHER
            instructions[layer] += 1
            previous = address
    return instructions, cycles
