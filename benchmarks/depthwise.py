"""Print a depthwise layer's instructions beside CMSIS-NN's, and fail if a target is missed."""

import math
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path
from statistics import mean

from rich.console import Console

import edgernn
from benchmarks.layers import export_depthwise
from benchmarks.tables import table_of

CORES = {"qemu-m0": "M0+", "qemu-m3": "M3", "qemu-m4": "M4", "qemu-m55": "M55"}
MOST_MEAN_SHARE, MOST_SHARE = 1 / 3, 1 / 2  # of CMSIS-NN's instructions


@dataclass(frozen=True)
class Shape:
    channels: int
    taps: tuple[int, ...]
    peer: dict[str, float]  # CMSIS-NN in int8, for each multiply-add, without moving the history
    bands: int = 1

    def __str__(self) -> str:
        return f"{self.channels} channels, {'x'.join(map(str, self.taps))} taps"


SHAPES = [
    Shape(32, (3,), {"qemu-m4": 22.9, "qemu-m55": 8.4}),
    Shape(64, (9,), {"qemu-m4": 12.0, "qemu-m55": 3.7}),
    Shape(64, (21,), {"qemu-m4": 9.5, "qemu-m55": 2.8}),
    Shape(16, (3, 3), {"qemu-m4": 8.6, "qemu-m55": 3.3}, bands=33),
]


def measure(shape: Shape) -> dict[str, float]:
    """On each device, the instructions of a whole step for each multiply-add."""
    products = shape.bands * shape.channels * math.prod(shape.taps)
    with tempfile.TemporaryDirectory() as folder:
        export = export_depthwise(Path(folder), shape.channels, shape.taps, shape.bands)
        return {
            device: edgernn.bench(export, device=device)["instructions_per_step"] / products
            for device in CORES
        }


def main() -> int:
    table = table_of("Instructions for each multiply-add", ("Layer",), tuple(CORES.values()))
    shares: dict[str, list[float]] = {device: [] for device in SHAPES[0].peer}
    for shape in SHAPES:
        ours, cells = measure(shape), []
        for device in CORES:
            cells.append(f"{ours[device]:.2f}")
            if device in shape.peer:
                shares[device].append(ours[device] / shape.peer[device])
                cells[-1] += f", {shares[device][-1]:.0%} of {shape.peer[device]}"
        table.add_row(str(shape), *cells)
    Console(width=110).print(table)
    is_met = True
    for device, each in shares.items():
        is_met &= mean(each) <= MOST_MEAN_SHARE and max(each) <= MOST_SHARE
        print(f"On the {CORES[device]}, the mean is {mean(each):.1%} of CMSIS-NN's.")
    print("Every target is met." if is_met else "A target is missed.")
    return 0 if is_met else 1


if __name__ == "__main__":
    sys.exit(main())
