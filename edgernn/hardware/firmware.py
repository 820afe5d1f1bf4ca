"""Build test firmware from the C in an export folder, as it stands."""

from collections.abc import Sequence
from pathlib import Path

from edgernn.errors import InputError
from edgernn.export_folder import Export
from edgernn.hardware.boards import DEVICES, Board
from edgernn.hardware.tools import CROSS_COMPILER, NATIVE_COMPILER, run_tool

C_FLAGS = ("-std=c99", "-O2", "-Wall", "-Wextra", "-ffunction-sections", "-fdata-sections")
RUNNER_STACK_BYTES = 512  # what the runner and an interrupt take beside the model


def build_firmware(export: Export, board: Board, folder: Path) -> Path:
    """The image, or for a native board the program, built in `folder`."""
    image = folder / "firmware.elf"
    runner = DEVICES / "runner"
    includes = [
        runner,
        DEVICES / "common",
        export.folder / "src",
        export.folder / "extras" / "runner",
    ]
    flags = [*C_FLAGS, *(f"-I{path.resolve()}" for path in includes)]
    flags += [f"-D{name}={value}" for name, value in board.defines.items()]
    sources = [*model_sources(export), runner / "edgernn_runner.c", *board.sources]
    if board.native:
        run_tool(NATIVE_COMPILER, *flags, *board.cpu_flags, *sources, "-o", image)
        return image
    sources.append(DEVICES / "common" / "startup.c")
    run_tool(CROSS_COMPILER, *flags, "-mthumb", *board.cpu_flags, "-c", *sources, folder=folder)
    link(board, [folder / f"{source.stem}.o" for source in sources], image)
    _check_fits(export, board, image)
    return image


def model_sources(export: Export) -> list[Path]:
    export.read(f"src/{export.name}.c")
    return sorted((export.folder / "src").resolve().glob("*.c"))


def link(board: Board, objects: Sequence[Path], image: Path, *options: str) -> None:
    memory = {
        "FLASH_ORIGIN": board.flash_origin,
        "RAM_ORIGIN": board.ram_origin,
        "RAM_SIZE": board.ram_kb << 10,
    }
    run_tool(
        CROSS_COMPILER,
        *("-mthumb", *board.cpu_flags, "-nostartfiles", "--specs=nano.specs", "-Wl,--gc-sections"),
        *(f"-Wl,--defsym={name}={value}" for name, value in memory.items()),
        *("-T", DEVICES / "common" / "firmware.ld", *options, *objects, "-o", image),
    )


def section_sizes(image: Path) -> tuple[int, int]:
    """Bytes of flash, and of RAM without the stack."""
    text, data, bss = map(int, run_tool("arm-none-eabi-size", image).splitlines()[1].split()[:3])
    return text + data, data + bss


def symbols(image: Path) -> list[tuple[str, int, int]]:
    """Each symbol's name, address and size."""
    lines = [
        line.split() for line in run_tool("arm-none-eabi-nm", "-P", "-t", "d", image).splitlines()
    ]
    return [(line[0], int(line[2]), int(line[3]) if line[3:] else 0) for line in lines if line[2:]]


def _check_fits(export: Export, board: Board, image: Path) -> None:
    flash, ram = section_sizes(image)
    ram += export.manifest["stack_bytes"] + RUNNER_STACK_BYTES
    for memory, needed, size in (
        ("flash", flash, board.flash_kb << 10),
        ("RAM", ram, board.ram_kb << 10),
    ):
        if needed > size:
            raise InputError(
                f"The model and its test runner need {needed} bytes ({needed / 1024:.1f} KB) of "
                f"{memory}, but {board.name} has {size} ({size >> 10} KB). Use a smaller model or "
                "a larger device."
            )
