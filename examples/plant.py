"""Raise an alarm in a chemical plant: python examples/plant.py FOLDER

The folder holds Tennessee Eastman's test runs. d00_te.dat is learnt as normal. In each other file,
a fault begins at row 160.
"""

import sys
from pathlib import Path

import numpy as np

import edgernn

FIRST_FAULTY_ROW = 160
work = Path("build/plant")
work.mkdir(parents=True, exist_ok=True)
normal, *runs = sorted(Path(sys.argv[1]).glob("d??_te.dat"))
edgernn.train(normal, anomaly=True, out=work / "model.keras")
edgernn.export(work / "model.keras", out=work / "export")
found, false = [], []
for run in runs:
    seen = edgernn.spot(work / "export", run)
    is_raised = np.zeros(seen.rows, bool)
    for event in seen.detections:
        is_raised[event.row : event.end_row] = True
    false.append(is_raised[:FIRST_FAULTY_ROW].mean())
    found.append(is_raised[FIRST_FAULTY_ROW:].mean())
    print(f"{run.name}: {found[-1]:.1%} of the faulty rows")

print(f"{np.mean(found):.1%} of all faulty rows, with {np.mean(false):.1%} false alarms")
for device in ("qemu-m0", "qemu-m4"):
    print(f"Bit-exact on {device}:", edgernn.verify(work / "export", device=device).passed)
