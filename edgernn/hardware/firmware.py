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
from edgernn.messages import note

C_FLAGS = ("-std=c99", "-O2", "-Wall", "-Wextra", "-ffunction-sections", "-fdata-sections")
RUNNER_STACK_BYTES = 512  # what the runner and an interrupt take beside the model


class TooLarge(InputError):
    """The firmware does not fit the board."""


def build_firmware(
    export: Export, board: Board, folder: Path, others: Sequence[Export] = ()
) -> Path:
    """The image, or for a native board the program, built in `folder`. It also serves `others`."""
    exports = [export, *others]
    if len({each.name.upper() for each in exports}) < len(exports):
        raise InputError("Models in one firmware need different names. Export each with --name.")
    try:
        return _build(exports, board, folder)
    except TooLarge:
        if export.update or not any(each.model.is_updatable for each in exports):
            raise
    image = _build(exports, board, folder, "-DEDGERNN_RUNNER_BLOB_BYTES=0")
    note(
        f"{board.name} has no room for a second set of weights, so --weights cannot be used on it."
    )
    return image


def _build(exports: Sequence[Export], board: Board, folder: Path, *options: str) -> Path:
    image, runner, common = folder / "firmware.elf", DEVICES / "runner", DEVICES / "common"
    flags = [f"-I{runner.resolve()}", f"-I{common.resolve()}", *options]
    flags += [f"-D{name}={value}" for name, value in board.defines.items()]
    harness = [*board.sources] if board.native else [*board.sources, common / "startup.c"]
    if len(exports) > 1:
        names = " ".join(f"EACH({export.name})" for export in exports)
        flags += ["-DEDGERNN_RUNNER_IS_SHARED", f"-DMODELS={names}"]
        harness.append(common / "several_models.c")
    objects: list[Path] = []

    def add(source: Path, role: str, export: Export) -> None:
        # Numbers keep sources of the same name apart, and firmware.ld goes by the suffixes.
        objects.append(folder / f"{len(objects)}.{role}.o")
        includes = [f"-I{(export.folder / path).resolve()}" for path in ("src", "extras/runner")]
        arguments = [*flags, *includes, "-c", str(source), "-o", str(objects[-1])]
        if board.native:
            run_tool(NATIVE_COMPILER, *C_FLAGS, *board.cpu_flags, *arguments)
        else:
            cross_compile(board, *arguments)

    for export in exports:
        export.read("extras/runner/edgernn_runner_model.h")
        for source in model_sources(export):
            add(source, "model", export)
        add(runner / "edgernn_runner.c", "harness", export)
    for source in harness:
        add(source, "harness", exports[0])
    if board.native:
        run_tool(NATIVE_COMPILER, *board.cpu_flags, *objects, "-o", image)
    else:
        link(board, objects, image)
        _check_fits(exports, board, image)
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


def _check_fits(exports: Sequence[Export], board: Board, image: Path) -> None:
    flash, ram = section_sizes(image)
    ram += max(export.manifest.stack_bytes for export in exports) + RUNNER_STACK_BYTES
    memory = memory_map(board)
    for kind, needed, size, stated_kb in (
        ("flash", flash, memory.flash.size, board.flash_kb),
        ("RAM", ram, memory.ram.size, board.ram_kb),
    ):
        if needed > size:
            holder = board.name if size == stated_kb << 10 else f"the emulator of {board.name}"
            raise TooLarge(
                f"The model and its test runner need {needed} bytes ({needed / 1024:.1f} KB) of "
                f"{kind}, but {holder} has {size} ({size >> 10} KB). Use a smaller model or "
                "a larger device."
            )
