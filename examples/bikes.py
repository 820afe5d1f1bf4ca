"""Forecast a day of bike rentals with an encoder-decoder: python examples/bikes.py hour.csv"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd

import edgernn

WINDOW, DAY = 72, 24

hours = pd.read_csv(sys.argv[1])
past, future = hours[: len(hours) * 4 // 5], hours[len(hours) * 4 // 5 :]
Path("build").mkdir(exist_ok=True)
past.to_csv("build/bikes_past.csv", index=False)
future.to_csv("build/bikes_future.csv", index=False)

edgernn.train(
    "build/bikes_past.csv",
    forecast="cnt",
    columns="cnt,hr,weekday,workingday,temp,hum,weathersit",
    window=WINDOW,
    horizon=DAY,
    decoder=True,
    out="build/bikes.keras",
)
edgernn.export("build/bikes.keras", out="build/bikes")
scores = edgernn.evaluate("build/bikes", "build/bikes_future.csv")

spans = np.lib.stride_tricks.sliding_window_view(future["cnt"], WINDOW + DAY)
yesterday = np.abs(spans[:, -DAY:] - spans[:, -2 * DAY : -DAY]).mean()
print(f"Mean absolute error: {scores['mae']:.1f} in int8, {scores['float_mae']:.1f} in float")
print(f"Repeating yesterday: {yesterday:.1f}")
print("Bit-exact on the emulated Cortex-M4:", edgernn.verify("build/bikes")["passed"])
