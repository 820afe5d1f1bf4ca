"""edgernn flash"""

import tempfile
from collections.abc import Sequence
from pathlib import Path

from edgernn.errors import InputError
from edgernn.formats.export_folder import open_export
from edgernn.formats.files import AnyPath
from edgernn.formats.record import Record
from edgernn.hardware.boards import DESCRIPTION, find_board
from edgernn.hardware.firmware import build_firmware
from edgernn.hardware.tools import FLASHER, require, run_tool

SEVERAL_PROBES = "Several debug probes are connected. Give --probe an id from `pyocd list`."
J_LINK_NEEDS = (
    " pyOCD sees this board's J-Link only through SEGGER's library: install the J-Link Software "
    "pack from segger.com."
)


class Flashing(Record):
    device: str
    image_bytes: int


def flash(
    export: AnyPath, *, device: AnyPath, probe: str | None = None, also: Sequence[AnyPath] = ()
) -> Flashing:
    """Build the test firmware and write it to a real board, replacing the program that it has.

    `probe` is all or part of a debug probe's id, and is needed only where there are several.
    `also` has more exports for the same firmware. `verify` then reaches each of them.
    """
    opened, board = open_export(export), find_board(device)
    others = [open_export(other) for other in also]
    if board.kind != "real":
        raise InputError(f"{board.name} is not a real board: `edgernn verify` starts it itself.")
    if not board.pyocd_target:
        raise InputError(
            f"The {DESCRIPTION} of {board.name} must set pyocd_target; see `pyocd list --targets`."
        )
    for tool in board.tools:
        require(tool)
    known_failures = {
        "No connected debug probes": "No debug probe was found. Plug the board in; on Linux, "
        "install pyOCD's udev rules." + (J_LINK_NEEDS if board.probe == "j-link" else ""),
        "unable to open JLink DLL": J_LINK_NEEDS.strip(),
        "No connected debug probe matches": f"No debug probe has the id {probe!r}. `pyocd list` "
        "shows them.",
        "More than one debug probe": SEVERAL_PROBES,
        "Enter the number of the debug probe": SEVERAL_PROBES,
        f"{board.pyocd_target.lower()} not recognized": f"pyOCD does not know the chip yet. Run: "
        f"pyocd pack install {board.pyocd_target}",
    }
    with tempfile.TemporaryDirectory(prefix="edgernn-") as folder:
        image = build_firmware(opened, board, Path(folder), others)
        binary = Path(folder, "firmware.bin")
        run_tool(board.toolchain.program("objcopy"), "-O", "binary", image, binary)
        options = ["--no-wait", f"--target={board.pyocd_target}"]
        options.append(f"--base-address={board.flash_origin:#x}")
        if probe:
            options.append(f"--uid={probe}")
        run_tool(FLASHER, "load", *options, binary, known_failures=known_failures)
        return Flashing(device=board.name, image_bytes=binary.stat().st_size)
