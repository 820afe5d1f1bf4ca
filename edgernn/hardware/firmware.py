"""Build test firmware from the C in an export folder, as it stands."""

from collections.abc import Sequence
from pathlib import Path

from edgernn.errors import InputError
from edgernn.formats.export_folder import Export
from edgernn.hardware.boards import DEVICES, Board
from edgernn.hardware.tools import CROSS_COMPILER, NATIVE_COMPILER, run_tool

C_FLAGS = ("-std=c99", "-O2", "-Wall", "-Wextra", "-ffunction-sections", "-fdata-sections")
RUNNER_STACK_BYTES = 512  # what the runner and an interrupt take beside the model
NO_C_LIBRARY = dict.fromkeys(
    ("nano.specs", "string.h: No such file", "stdint.h: No such file"),
    f"{CROSS_COMPILER} has no C library. Debian: apt install libnewlib-arm-none-eabi",
)


def build_firmware(export: Export, board: Board, folder: Path) -> Path:
    """The image, or for a native board the program, built in `folder`."""
    image, runner, common = folder / "firmware.elf", DEVICES / "runner", DEVICES / "common"
    export.read("extras/runner/edgernn_runner_model.h")
    includes = [runner, common, export.folder / "src", export.folder / "extras" / "runner"]
    flags = [*C_FLAGS, *board.cpu_flags, *(f"-I{path.resolve()}" for path in includes)]
    flags += [f"-D{name}={value}" for name, value in board.defines.items()]
    model, harness = model_sources(export), [runner / "edgernn_runner.c", *board.sources]
    if board.native:
        run_tool(NATIVE_COMPILER, *flags, *model, *harness, "-o", image)
        return image
    # Numbers keep sources of the same name apart, and firmware.ld goes by the suffixes.
    objects = {
        folder / f"{index}.{'model' if source in model else 'harness'}.o": source
        for index, source in enumerate([*model, *harness, common / "startup.c"])
    }
    for target, source in objects.items():
        options = [*flags, "-mthumb", "-c", str(source), "-o", str(target)]
        run_tool(CROSS_COMPILER, *options, known_failures=NO_C_LIBRARY)
    link(board, list(objects), image)
    _check_fits(export, board, image)
    return image


def model_sources(export: Export) -> list[Path]:
    export.read(f"src/{export.name}.c")
    # A copy from macOS brings a hidden ._NAME.c, which is not C.
    return sorted((export.folder / "src").resolve().glob("[!.]*.c"))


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
        *("-T", str(DEVICES / "common" / "firmware.ld"), *options, "-o", str(image)),
        *objects,
        known_failures=NO_C_LIBRARY,
    )


def section_sizes(image: Path) -> tuple[int, int]:
    """Bytes of flash, and of RAM without the stack."""
    text, data, bss = map(int, run_tool("arm-none-eabi-size", image).splitlines()[1].split()[:3])
    return text + data, data + bss


def symbols(image: Path) -> list[tuple[str, int, int]]:
    """Each symbol's name, address and size."""
    listing = run_tool("arm-none-eabi-nm", "-P", "-t", "d", image)
    lines = [line.split() for line in listing.splitlines()]
    return [(line[0], int(line[2]), int(line[3]) if line[3:] else 0) for line in lines if line[2:]]


def _check_fits(export: Export, board: Board, image: Path) -> None:
    flash, ram = section_sizes(image)
    ram += export.manifest.stack_bytes + RUNNER_STACK_BYTES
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
