"""Spot gestures in a stream: python examples/gestures.py GESTURES [SEED]

The folder holds one CSV file for each gesture, with recordings of 119 rows end to end. The last
five of each are kept back, and spliced into a stream with rest between them.
"""

import sys
from pathlib import Path

import numpy as np

import edgernn

ROWS, KEPT_BACK = 119, 5
work, seed = Path("build/gestures"), int(sys.argv[2]) if sys.argv[2:] else 0
(work / "train").mkdir(parents=True, exist_ok=True)
unseen = []
for file in sorted(Path(sys.argv[1]).glob("*.csv")):
    header, *lines = file.read_text().split()
    (work / "train" / file.name).write_text("\n".join([header, *lines[: -KEPT_BACK * ROWS]]))
    values = np.loadtxt(lines[-KEPT_BACK * ROWS :], delimiter=",")
    unseen += [(file.stem, rows) for rows in np.split(values, KEPT_BACK)]
edgernn.train(work / "train", seed=seed, out=work / "model.keras")
edgernn.export(work / "model.keras", out=work / "export")

rng, parts, truth = np.random.default_rng(0), [], []
for label, rows in (unseen[place] for place in rng.permutation(len(unseen))):
    truth.append((label, sum(map(len, parts))))
    tremor = rng.normal(size=(rng.integers(100, 400), rows.shape[1])) * rows.std(axis=0) / 50
    parts += [rows, rows[-1] + tremor]
np.savetxt(work / "stream.csv", np.concatenate(parts), "%.4f", ",", header=header, comments="")
events = edgernn.spot(work / "export", work / "stream.csv").detections
found = sum(
    any(e.label == label and e.row < start + ROWS and start < e.end_row for e in events)
    for label, start in truth
)
print(f"{found} of {len(truth)} gestures found, among {len(events)} events")
for device in ("qemu-m0", "qemu-m4"):
    on_device = edgernn.spot(work / "export", work / "stream.csv", device=device).detections
    passed = edgernn.verify(work / "export", device=device).passed
    print(f"Bit-exact on {device}:", passed and on_device == events)
