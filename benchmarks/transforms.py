"""Print the Fourier transforms' instructions beside CMSIS-DSP's, and fail if they take more."""

import sys
import tempfile
from pathlib import Path

import numpy as np
from rich.console import Console

import edgernn
from benchmarks.tables import table_of
from edgernn.formats.export_folder import open_export
from edgernn.hardware.boards import find_board
from edgernn.hardware.connect import built, started
from edgernn.hardware.counting import TRACING_PATIENCE
from edgernn.hardware.cycles import read_trace, trace_options
from edgernn.hardware.device import Device
from edgernn.hardware.link import SerialLink
from edgernn.pipeline.sounds import usual_hops

MODEL = Path(__file__).parents[1] / "examples" / "noise_suppression" / "model.keras"
CORES = {"qemu-m0": "M0+", "qemu-m3": "M3", "qemu-m4": "M4", "qemu-m55": "M55", "qemu-rv32": "RV32"}
FUNCTIONS = {"edgernn_transform": "Forward, with its window", "edgernn_inverse": "Inverse"}
# CMSIS-DSP ec1bb752, arm_rfft_q31 of 512 points. It applies no window.
PEER = {
    "edgernn_transform": {"qemu-m4": 37_123, "qemu-m55": 5_661},
    "edgernn_inverse": {"qemu-m4": 40_240, "qemu-m55": 6_299},
}


def measure(folder: Path, device: str) -> dict[str, int]:
    """Within the denoiser's firmware, for a frame of 512 samples."""
    export, board = open_export(folder), find_board(device)
    with built(export, board) as image:
        log = image.with_name("trace.log")
        with started(board, image, trace_options(image, log)) as (line, check_alive):
            connected = Device(SerialLink(line, TRACING_PATIENCE, check_alive), export)
            connected.from_reset(lambda: connected.feed(np.ravel(usual_hops(1, 256))))
        (call,) = read_trace(image, log, "net_audio_process", FUNCTIONS, board.cycle_model)
    return {function: call[title].instructions for function, title in FUNCTIONS.items()}


def main() -> int:
    counts = {}
    with tempfile.TemporaryDirectory() as temporary:
        for device in CORES:
            folder = Path(temporary, find_board(device).toolchain.target)
            if not folder.exists():
                edgernn.export(MODEL, target=folder.name, out=folder)
            counts[device] = measure(folder, device)
    table = table_of("Instructions for 512 samples", ("Transform",), tuple(CORES.values()))
    is_met = True
    for function, peer in PEER.items():
        cells = {device: f"{counts[device][function]:,}" for device in CORES}
        for device, most in peer.items():
            cells[device] += f", {counts[device][function] / most:.0%} of {most:,}"
            is_met &= counts[device][function] <= most
        table.add_row(FUNCTIONS[function], *cells.values())
    Console(width=120).print(table)
    print("Every target is met." if is_met else "A target is missed.")
    return 0 if is_met else 1


if __name__ == "__main__":
    sys.exit(main())
