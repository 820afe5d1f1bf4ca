"""Record what some exports cost, in the table that the tests hold every change to.

Counts and sizes repeat exactly for one compiler. Run this after a change meant to move them.
"""

import json
import tempfile
from pathlib import Path

import edgernn
from benchmarks.layers import export_depthwise, export_layer
from benchmarks.results import USUAL_SHAPE, target_for

TABLE = Path(__file__).with_name("recorded.json")
COMPILER = "12.2.1"  # the version of arm-none-eabi-gcc that the table is for
KEYWORD_MODEL = Path(__file__).parents[1] / "examples" / "keywords" / "model.keras"
LAYERS = ("gru", "lstm", "depthwise")
CASES = [
    *(f"{layer} on qemu-{core}" for layer in LAYERS for core in ("m0", "m3", "m4", "m55", "rv32")),
    "keywords on qemu-m4",
]
KEYS = ("instructions_per_step", "code_bytes", "stack_bytes")
KEYWORD_KEYS = (*KEYS, "instructions_per_second", "flash_bytes", "ram_bytes")


def exported(folder: Path, model: str, target: str) -> Path:
    """A cell is one layer of 16 inputs and 64 units. The depthwise layer is 64 by 9 taps."""
    if model == "keywords":
        return Path(edgernn.export(KEYWORD_MODEL, out=folder, target=target)["out"])
    if model == "depthwise":
        return export_depthwise(folder, 64, (9,), bands=1, target=target)
    return export_layer(folder, model, *USUAL_SHAPE, target)


def measure(case: str) -> dict[str, int]:
    model, device = case.split(" on ")
    with tempfile.TemporaryDirectory() as folder:
        report = edgernn.bench(exported(Path(folder), model, target_for(device)), device=device)
    return {key: report[key] for key in (KEYWORD_KEYS if model == "keywords" else KEYS)}


if __name__ == "__main__":
    TABLE.write_text(json.dumps({case: measure(case) for case in CASES}, indent=1) + "\n")
