"""Build test firmware from the C in an export folder, as it stands."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from edgernn.errors import InputError
from edgernn.formats.export_folder import Export
from edgernn.hardware.boards import DEVICES, Board
from edgernn.hardware.memory_maps import memory_map
from edgernn.hardware.toolchains import flags_for_linking, toolchain_of
from edgernn.hardware.tools import NATIVE_COMPILER, run_tool

C_FLAGS = ("-std=c99", "-O2", "-Wall", "-Wextra", "-ffunction-sections", "-fdata-sections")
RUNNER_STACK_BYTES = 512  # what the runner and an interrupt take beside the model


def build_firmware(export: Export, board: Board, folder: Path) -> Path:
    """The image, or for a native board the program, built in `folder`."""
    image, runner, common = folder / "firmware.elf", DEVICES / "runner", DEVICES / "common"
    export.read("extras/runner/edgernn_runner_model.h")
    includes = [runner, common, export.folder / "src", export.folder / "extras" / "runner"]
    flags = [f"-I{path.resolve()}" for path in includes]
    flags += [f"-D{name}={value}" for name, value in board.defines.items()]
    model, harness = model_sources(export), [runner / "edgernn_runner.c", *board.sources]
    if board.native:
        run_tool(NATIVE_COMPILER, *C_FLAGS, *board.cpu_flags, *flags, *model, *harness, "-o", image)
        return image
    # Numbers keep sources of the same name apart, and firmware.ld goes by the suffixes.
    objects = {
        folder / f"{index}.{'model' if source in model else 'harness'}.o": source
        for index, source in enumerate([*model, *harness, common / "startup.c"])
    }
    for target, source in objects.items():
        cross_compile(board, *flags, "-c", source, "-o", target)
    link(board, list(objects), image)
    _check_fits(export, board, image)
    return image


def model_sources(export: Export) -> list[Path]:
    export.read(f"src/{export.name}.c")
    # A copy from macOS brings a hidden ._NAME.c, which is not C.
    return sorted((export.folder / "src").resolve().glob("[!.]*.c"))


def cross_compile(board: Board, *arguments: str | Path, folder: Path | None = None) -> None:
    toolchain = board.toolchain
    run_tool(
        toolchain.compiler,
        *(*C_FLAGS, *toolchain.flags, *board.cpu_flags, *arguments),
        folder=folder,
        known_failures=toolchain.known_failures,
    )


def link(board: Board, objects: Sequence[Path], image: Path, *options: str) -> None:
    memory = memory_map(board)
    addresses = {"FLASH_ORIGIN": memory.start, "CODE_ORIGIN": memory.flash.origin}
    addresses |= {"RAM_ORIGIN": memory.ram.origin, "RAM_SIZE": memory.ram.size}
    cross_compile(
        replace(board, cpu_flags=flags_for_linking(board.cpu_flags)),
        *(f"-Wl,--defsym={name}={value}" for name, value in addresses.items()),
        *("-Wl,--gc-sections", f"-T{DEVICES / 'common' / 'firmware.ld'}", *options, f"-o{image}"),
        *(*objects, *board.toolchain.library_sources),
        *board.toolchain.link_flags,
    )


def inspect_image(program: str, *options: str, image: Path) -> str:
    """What one of the binutils prints."""
    return run_tool(toolchain_of(image).program(program), *options, image)


def section_sizes(image: Path) -> tuple[int, int]:
    """Bytes of flash, and of RAM without the stack."""
    text, data, bss = map(int, inspect_image("size", image=image).splitlines()[1].split()[:3])
    return text + data, data + bss


def symbols(image: Path) -> list[tuple[str, int, int]]:
    """Each symbol's name, address and size."""
    listing = inspect_image("nm", "-P", "-t", "d", image=image)
    lines = [line.split() for line in listing.splitlines()]
    return [(line[0], int(line[2]), int(line[3]) if line[3:] else 0) for line in lines if line[2:]]


def _check_fits(export: Export, board: Board, image: Path) -> None:
    flash, ram = section_sizes(image)
    ram += export.manifest.stack_bytes + RUNNER_STACK_BYTES
    memory = memory_map(board)
    for kind, needed, size, stated_kb in (
        ("flash", flash, memory.flash.size, board.flash_kb),
        ("RAM", ram, memory.ram.size, board.ram_kb),
    ):
        if needed > size:
            holder = board.name if size == stated_kb << 10 else f"the emulator of {board.name}"
            raise InputError(
                f"The model and its test runner need {needed} bytes ({needed / 1024:.1f} KB) of "
                f"{kind}, but {holder} has {size} ({size >> 10} KB). Use a smaller model or "
                "a larger device."
            )
