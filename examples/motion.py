"""Tell six activities from a phone's motion sensors: python examples/motion.py MOTIONSENSE

The folder holds train/ACTIVITY/*.csv and test/ACTIVITY/*.csv, from different people.
"""

import sys

import edgernn

# A phone in a trouser pocket keeps its y axis along the thigh, but may face any way around it.
# The attitude columns mostly tell which way it faces, so they are left out.
SENSORS = ("gravity", "rotationRate", "userAcceleration")

data, columns = sys.argv[1], [f"{sensor}.{axis}" for sensor in SENSORS for axis in "xyz"]
edgernn.train(data, window=128, columns=columns, rotate="y", out="build/motion.keras")
edgernn.export("build/motion.keras", out="build/motion")
scores = edgernn.evaluate("build/motion", data)
print(f"Accuracy: {scores['accuracy']:.1%} in int8, {scores['float_accuracy']:.1%} in float")
print("Bit-exact on the emulated Cortex-M4:", edgernn.verify("build/motion")["passed"])
