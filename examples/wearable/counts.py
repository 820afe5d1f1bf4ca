"""Write MotionSense as an IMU would give it: python counts.py MOTIONSENSE OUT

OUT gets the tables `all/{train,test}` and `pilot`, which has a third of the training people. It
also gets `imu.bin`, one test person's activities end to end as rows of six int16.
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd

PARTS = ("train", "test")
COUNTS_PER_G, COUNTS_PER_RADIAN_A_SECOND = 8192, 939  # for ranges of ±4 g and ±2,000 °/s


def counts_of(path: Path) -> pd.DataFrame:
    table = pd.read_csv(path)
    counts = {
        f"acc_{axis}": COUNTS_PER_G * (table[f"gravity.{axis}"] + table[f"userAcceleration.{axis}"])
        for axis in "xyz"
    }
    for axis in "xyz":
        counts[f"gyro_{axis}"] = COUNTS_PER_RADIAN_A_SECOND * table[f"rotationRate.{axis}"]
    return pd.DataFrame(counts).round().clip(-32768, 32767).astype(np.int16)


def save(table: pd.DataFrame, path: Path) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    table.to_csv(path, index=False)


def main(source: Path, out: Path) -> None:
    tables = {
        path.relative_to(source): counts_of(path) for path in sorted(source.glob("*/*/*.csv"))
    }
    people = {part: sorted({p.name for p in tables if p.parts[0] == part}) for part in PARTS}
    if not all(people.values()):
        sys.exit(f"{source} must hold train/ACTIVITY/*.csv and test/ACTIVITY/*.csv.")
    for path, table in tables.items():
        save(table, out / "all" / path)
        if path.parts[0] == "train" and path.name in people["train"][::3]:
            save(table, out / "pilot" / path.relative_to("train"))
    day = [t for p, t in tables.items() if p.parts[0] == "test" and p.name == people["test"][0]]
    np.concatenate(day).astype("<i2").tofile(out / "imu.bin")


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    main(*map(Path, sys.argv[1:]))
