"""Break a pump's sensors: python examples/sensor_faults.py EXPERIMENT.csv

The file is one of SKAB's. Its first 400 rows are learnt, with a made-up inflow and outflow beside
them. Those rows, forwards and backwards in turn, then make an hour in which one thing goes wrong.
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd

import edgernn

NORMAL_ROWS, HOUR, START = 400, 3600, 200
work = Path("build/sensor_faults")
work.mkdir(parents=True, exist_ok=True)
rows = pd.read_csv(sys.argv[1], sep=";").iloc[:NORMAL_ROWS, 1:9]
rows = pd.concat([rows, rows[::-1]] * 6, ignore_index=True)[: NORMAL_ROWS + START + HOUR]
rng, time = np.random.default_rng(0), np.arange(len(rows))
demand = 50 + 5 * np.sin(time / 30) + 3 * np.sin(time / 11)
rows = rows.assign(**{name: demand + rng.normal(0, 0.3, len(rows)) for name in ("In", "Out")})
rows[:NORMAL_ROWS].to_csv(work / "normal.csv", index=False)
edgernn.train(work / "normal.csv", anomaly=True, out=work / "model.keras")
edgernn.export(work / "model.keras", out=work / "export")

seconds = np.arange(HOUR)
FAULTS = {
    "Nothing": ("Temperature", lambda x: x),
    "Warms up by 8 degrees": ("Temperature", lambda x: x + 8 * (1 - np.exp(-seconds / 900))),
    "Heats by 60 degrees in an hour": ("Temperature", lambda x: x + 60 * seconds / HOUR),
    "Heats by 100 degrees in 5 minutes": ("Temperature", lambda x: x + (seconds / 3).clip(0, 100)),
    "Freezes": ("Current", lambda x: x[0]),
    "Reads 0": ("Voltage", lambda x: 0),
    "Is missing": ("Pressure", lambda x: np.nan),
    "Leaks, by 10% in an hour": ("Out", lambda x: x * (1 - 0.1 * seconds / HOUR)),
}
for fault, (column, change) in FAULTS.items():
    later = rows[NORMAL_ROWS:].reset_index(drop=True)
    later.loc[START:, column] = change(later[column].to_numpy()[START:])
    later.to_csv(work / "later.csv", index=False)
    events = edgernn.spot(work / "export", work / "later.csv").detections
    if not events:
        print(f"{fault}: no alarm")
        continue
    first, last = events[0], events[-1]
    print(
        f"{fault}: first alarm after {first.row - START} s; {last.kind} in {last.column} from "
        f"{last.row - START} to {last.end_row - START} s"
    )
