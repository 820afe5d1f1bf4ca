"""Measure the layers, and hold the figures to their targets."""

import tempfile
import tomllib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import edgernn
from benchmarks.layers import export_layer
from edgernn.commands.bench import Benchmark
from edgernn.hardware.boards import find_board

Shape = tuple[int, int]  # inputs and units
Results = dict[Shape, Benchmark]  # what `bench` reports for one cell on one device

ARM_CORES = {"qemu-m0": "Cortex-M0+", "qemu-m4": "Cortex-M4", "qemu-m55": "Cortex-M55"}
CORES = ARM_CORES | {"qemu-rv32": "RV32IMC"}
PEER_SHAPES = ((10, 32), (16, 64), (40, 128))
USUAL_SHAPE, ODD_SHAPE = (16, 64), (15, 61)
PEERS: dict[str, dict[str, Any]] = tomllib.loads(Path(__file__).with_name("peers.toml").read_text())

MOST_ODD_COST = 1.1  # times the usual shape's
MOST_BYTES = {"code_bytes": 4096, "ram_bytes": 1024}  # at the usual shape
MOST_INSTRUCTIONS = {("gru", "qemu-rv32"): 60_000}  # likewise, where no peer sets a target


def target_for(device: str) -> str:
    return find_board(device).toolchain.target


def peer_counts(peer: dict[str, Any], key: str = "stated") -> dict[Shape, int]:
    shapes = [(inputs, units) for inputs, units in peer.get("shapes", PEER_SHAPES)]
    return dict(zip(shapes, peer[key], strict=True)) if key in peer else {}


def measure(cell: str, device: str) -> Results:
    shapes = (*PEER_SHAPES, ODD_SHAPE) if cell in PEERS else (USUAL_SHAPE, ODD_SHAPE)
    with tempfile.TemporaryDirectory() as folder:
        return {
            shape: edgernn.bench(
                export_layer(Path(folder), cell, *shape, target_for(device)), device=device
            )
            for shape in shapes
        }


def misses(cell: str, device: str, results: Results) -> Iterator[str]:
    counts = {shape: report["instructions_per_step"] for shape, report in results.items()}
    if peer := PEERS.get(cell, {}).get(device):
        for shape, stated in peer_counts(peer).items():
            if (ratio := stated / counts[shape]) < peer["target"]:
                yield f"{label(shape)} is {ratio:.2f} times as fast, not {peer['target']}"
    if (limit := MOST_INSTRUCTIONS.get((cell, device))) and counts[USUAL_SHAPE] > limit:
        yield f"{label(USUAL_SHAPE)} takes {counts[USUAL_SHAPE]} instructions, over {limit}"
    if (cost := counts[ODD_SHAPE] / counts[USUAL_SHAPE]) > MOST_ODD_COST:
        yield f"{label(ODD_SHAPE)} costs {cost:.2f} times what {label(USUAL_SHAPE)} does"
    for key, most in MOST_BYTES.items():
        if results[USUAL_SHAPE][key] > most:
            yield f"{key} is {results[USUAL_SHAPE][key]}, over {most}"


def label(shape: Shape) -> str:
    return "{}x{}".format(*shape)
