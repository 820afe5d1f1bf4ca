"""The cross compilers and emulators. A board.toml names one of these as its `toolchain`."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import edgernn_devices
from edgernn.hardware.tools import (
    ARM_COMPILER,
    ARM_EMULATOR,
    RISCV_COMPILER,
    RISCV_EMULATOR,
    locate,
)

FREESTANDING = Path(edgernn_devices.__file__).with_name("freestanding")
ELF_MACHINE = slice(18, 20)  # the bytes of an image that name its architecture


@dataclass(frozen=True, kw_only=True)
class Toolchain:
    target: str  # of `export`, with the kernels for all of its cores
    compilers: tuple[str, ...]  # the names that gcc goes by; the first that is installed is used
    emulator: str
    emulator_options: tuple[str, ...] = ()
    elf_machine: int
    flags: tuple[str, ...]  # for compiling and for linking, before the board's
    link_flags: tuple[str, ...]  # these come after the objects
    library_sources: tuple[Path, ...] = ()  # built in place of a C library
    known_failures: Mapping[str, str] = field(default_factory=dict)  # as run_tool takes them

    @property
    def compiler(self) -> str:
        return next(filter(locate, self.compilers), self.compilers[0])

    def program(self, name: str) -> str:
        """One of the compiler's binutils, such as "nm"."""
        return self.compiler.removesuffix("gcc") + name


ARM = Toolchain(
    target="cortex-m",
    compilers=(ARM_COMPILER,),
    emulator=ARM_EMULATOR,
    elf_machine=40,
    flags=("-mthumb",),
    link_flags=("-nostartfiles", "--specs=nano.specs"),
    known_failures=dict.fromkeys(
        ("nano.specs", "string.h: No such file", "stdint.h: No such file"),
        f"{ARM_COMPILER} has no C library. Debian: apt install libnewlib-arm-none-eabi",
    ),
)

# Debian's C library for this compiler takes a gigabyte, and the firmware needs four functions.
RISCV = Toolchain(
    target="riscv32",
    compilers=(RISCV_COMPILER, "riscv32-unknown-elf-gcc", "riscv-none-elf-gcc"),
    emulator=RISCV_EMULATOR,
    emulator_options=("-bios", "none"),
    elf_machine=243,
    flags=("-ffreestanding", f"-I{FREESTANDING}"),
    link_flags=("-nostdlib", "-lgcc"),
    library_sources=(FREESTANDING / "string.c",),
)

TOOLCHAINS = {"arm": ARM, "riscv": RISCV}


def flags_for_linking(flags: Sequence[str]) -> list[str]:
    """gcc 12 finds no libgcc for a RISC-V -march that lists extensions, as rv32imac_zba does."""
    return [re.sub(r"^(-march=rv32[a-z]+)_.*", r"\1", flag) for flag in flags]


def toolchain_of(image: Path) -> Toolchain:
    with image.open("rb") as file:
        machine = int.from_bytes(file.read(ELF_MACHINE.stop)[ELF_MACHINE], "little")
    return next(each for each in TOOLCHAINS.values() if each.elf_machine == machine)
