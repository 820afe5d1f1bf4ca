"""Estimate a cell's state of charge: python examples/battery.py BATTERY [SEED]

The folder holds train/*.csv and test/*.csv: drive cycles with a row each second, and the columns
Voltage [V], Current [A], Temperature [degC] and SOC [-].
"""

import sys
import time
from pathlib import Path

import edgernn

data, seed = Path(sys.argv[1]), int(sys.argv[2]) if sys.argv[2:] else 0
started = time.monotonic()
edgernn.train(data, predict="SOC [-]", seed=seed, out="build/battery.keras")
print(f"Trained in {time.monotonic() - started:.0f} s")
edgernn.export("build/battery.keras", out="build/battery")

halves = Path("build/battery_halves")
halves.mkdir(exist_ok=True)
for cycle in (data / "test").glob("*.csv"):
    header, *rows = cycle.read_text().splitlines()
    (halves / cycle.name).write_text("\n".join([header, *rows[len(rows) // 2 :]]))
for start, cycles in (("the start", data), ("half way", halves)):
    scores = edgernn.evaluate("build/battery", cycles)
    print(f"From {start}: off by {scores.mae:.2%} in int8, and by {scores.float_mae:.2%} in float")
for device in ("qemu-m0", "qemu-m4"):
    print(f"Bit-exact on {device}:", edgernn.verify("build/battery", device=device).passed)
