"""Tell six activities from a phone's motion sensors: python examples/motion.py MOTIONSENSE [SEED]

The folder holds train/ACTIVITY/*.csv and test/ACTIVITY/*.csv, from different people.
"""

import sys

import numpy as np

import edgernn

data, seed = sys.argv[1], int(sys.argv[2]) if sys.argv[2:] else 0
edgernn.train(data, window=128, seed=seed, out="build/motion.keras")
edgernn.export("build/motion.keras", out="build/motion")
scores = edgernn.evaluate("build/motion", data)
print(f"Accuracy: {scores['accuracy']:.1%} in int8, {scores['float_accuracy']:.1%} in float")
events, missed, false = np.sum(
    [(e.events, e.missed, e.false_events) for e in scores.events], axis=0
)
print(f"As one stream: {missed} of {events} recordings missed, and {false} false events")
print("Bit-exact on the emulated Cortex-M4:", edgernn.verify("build/motion")["passed"])
