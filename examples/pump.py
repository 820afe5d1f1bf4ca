"""Raise an alarm on a water pump: python examples/pump.py FOLDER

The folder holds SKAB's experiments as CSV files. The first 400 rows of each are learnt as normal,
and the rest are judged. The scores are pooled by rows. The last export stays in build/pump/export.
"""

import sys
import time
from pathlib import Path

import numpy as np

import edgernn

NORMAL_ROWS = 400
work = Path("build/pump")
work.mkdir(parents=True, exist_ok=True)
confusion, slowest = np.zeros((2, 2), int), 0.0
for experiment in sorted(Path(sys.argv[1]).rglob("*.csv")):
    header, *rows = experiment.read_text().splitlines()
    (work / "normal.csv").write_text("\n".join([header, *rows[:NORMAL_ROWS]]))
    (work / "later.csv").write_text("\n".join([header, *rows[NORMAL_ROWS:]]))
    started = time.monotonic()
    edgernn.train(work / "normal.csv", anomaly=True, out=work / "model.keras")
    slowest = max(slowest, time.monotonic() - started)
    edgernn.export(work / "model.keras", out=work / "export")
    scores = edgernn.evaluate(work / "export", work / "later.csv")
    print(f"{experiment.name}: F1 {scores.f1:.2f}, {scores.confusion}")
    confusion += scores.confusion

(quiet, false), (missed, caught) = confusion
print(f"F1 {2 * caught / (2 * caught + false + missed):.3f}")
print(f"{false / (false + quiet):.1%} false alarms, and {missed / (missed + caught):.1%} missed")
print(f"Learning took at most {slowest:.0f} s")
