"""Boards, each described by a board.toml in a folder of its own. docs/boards.md lists the keys."""

import tomllib
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any, Literal

import edgernn_devices
from edgernn.errors import InputError
from edgernn.formats.export_folder import Export
from edgernn.formats.files import AnyPath
from edgernn.hardware.toolchains import ARM, TOOLCHAINS, Toolchain
from edgernn.hardware.tools import FLASHER, NATIVE_COMPILER, RENODE

DEVICES = Path(edgernn_devices.__file__).parent
DESCRIPTION = "board.toml"
DEFAULT_BOARD = "qemu-m4"
BOARD_BY_TARGET = {
    "cortex-m0": "qemu-m0",
    "cortex-m3": "qemu-m3",
    "cortex-m55": "qemu-m55",
    "riscv32": "qemu-rv32",
}
NEEDED_KEYS = (
    "sources",
    "cpu_flags",
    "flash_origin",
    "flash_kb",
    "ram_origin",
    "ram_kb",
    "timer_hz",
)
TYPE_NAMES = {
    str: "a string",
    bool: "true or false",
    int: "a whole number",
    list: "a list of strings",
    dict: "a table",
}


@dataclass(frozen=True)
class Board:
    name: str
    sources: list[Path]
    description: str = ""
    native: bool = False  # built for this computer, and run as a program
    toolchain: Toolchain = ARM
    cpu_flags: list[str] = field(default_factory=list)
    defines: dict[str, int | str] = field(default_factory=dict)
    flash_origin: int = 0
    flash_kb: int = 0
    ram_origin: int = 0
    ram_kb: int = 0
    timer_hz: int = 0
    clock_hz: int = 0  # of the core, where the firmware sets one
    qemu_machine: str = ""
    qemu_uart: int = 0
    renode_platform: str = ""  # the path of a .repl file, whose UART is called uart
    cycle_model: str = ""
    flash_wait_states: int = 0  # at the chip's fastest clock
    flash_read_bytes: int = 4  # that one such wait brings
    pyocd_target: str = ""
    probe: str = ""  # "j-link", whose limits edgernn then keeps to

    @property
    def kind(self) -> Literal["native", "emulated", "real"]:
        is_emulated = self.qemu_machine or self.renode_platform
        return "native" if self.native else "emulated" if is_emulated else "real"

    @property
    def tools(self) -> list[str]:
        if self.native:
            return [NATIVE_COMPILER]
        if self.renode_platform:
            return [self.toolchain.compiler, RENODE]
        return [self.toolchain.compiler, self.toolchain.emulator if self.qemu_machine else FLASHER]


def board_names() -> list[str]:
    return sorted(path.parent.name for path in DEVICES.glob(f"*/{DESCRIPTION}"))


def default_board(export: Export, port: str | None) -> str:
    """The device where none is named: one that runs the export's tuned kernel, if it has one."""
    target = export.manifest.target
    if port is not None and target == "cortex-m0":  # qemu-m0 would lend it the micro:bit's clock
        return DEFAULT_BOARD
    return BOARD_BY_TARGET.get(target, DEFAULT_BOARD)


def find_board(device: AnyPath) -> Board:
    """A built-in board by name, or the user's by its folder."""
    folder = DEVICES / device if str(device) in board_names() else Path(device)
    if not (folder / DESCRIPTION).is_file():
        raise InputError(
            f"There is no device {str(device)!r}. Give a folder with a {DESCRIPTION}, or one of: "
            f"{', '.join(board_names())}."
        )
    keys = _read(folder)
    needed = ["sources"] if keys.get("native") else NEEDED_KEYS
    if missing := [key for key in needed if key not in keys]:
        raise InputError(f"{folder / DESCRIPTION} must set {', '.join(missing)}.")
    return Board(name=folder.resolve().name, **keys)


def _read(folder: Path) -> dict[str, Any]:
    path = folder / DESCRIPTION
    try:
        keys = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except (OSError, ValueError) as error:
        raise InputError(f"{path} is not valid TOML: {error}") from error
    like = keys.pop("like", None)
    if like is not None and like not in board_names():
        raise InputError(f"{path}: `like` must name one of {', '.join(board_names())}.")
    example = Board("", [])
    toolchain = keys.pop("toolchain", None)
    if toolchain is not None and toolchain not in list(TOOLCHAINS):
        raise InputError(f"{path}: toolchain must be one of {', '.join(TOOLCHAINS)}.")
    for key, value in keys.items():
        if key == "name" or key not in {known.name for known in fields(Board)}:
            raise InputError(f"{path} has the unknown key {key!r}. docs/boards.md lists them.")
        wanted = type(getattr(example, key))
        if type(value) is not wanted or (wanted is list and {*map(type, value)} - {str}):
            raise InputError(f"{path}: {key} must be {TYPE_NAMES[wanted]}.")
        if key.endswith(("_kb", "_hz", "_bytes")) and value <= 0:
            raise InputError(f"{path}: {key} must be above 0.")
    if toolchain:
        keys["toolchain"] = TOOLCHAINS[toolchain]
    if "sources" in keys:
        keys["sources"] = [_source(folder, name) for name in keys["sources"]]
    if "renode_platform" in keys:
        keys["renode_platform"] = str(_source(folder, keys["renode_platform"]))
    return (_read(DEVICES / like) if like else {}) | keys


def _source(folder: Path, name: str) -> Path:
    for path in (folder / name, DEVICES / "common" / name):
        if path.is_file():
            return path.resolve()
    raise InputError(f"{folder / DESCRIPTION} lists {name}, which is not in that folder.")
