"""Forecast the next five minutes' traffic from the last hour's: python examples/traffic.py TRAFFIC

The folder holds train.csv and test.csv, from Caltrans PeMS.
"""

import sys

import edgernn

data, flow = sys.argv[1], "Lane 1 Flow (Veh/5 Minutes)"
edgernn.train(data, forecast=flow, columns=[flow], window=12, out="build/traffic.keras")
edgernn.export("build/traffic.keras", out="build/traffic")
scores = edgernn.evaluate("build/traffic", data)
print(f"Mean absolute error: {scores['mae']:.2f} in int8, {scores['float_mae']:.2f} in float")
print("Bit-exact on the emulated Cortex-M4:", edgernn.verify("build/traffic")["passed"])
