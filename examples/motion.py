"""Tell six activities from a phone's motion sensors: python examples/motion.py MOTIONSENSE

The folder holds train/ACTIVITY/*.csv and test/ACTIVITY/*.csv, from different people.
"""

import sys

import edgernn

data = sys.argv[1]
sensors = ("gravity", "rotationRate", "userAcceleration")  # attitude only tells how the phone lies
edgernn.train(
    data,
    window=128,
    columns=[f"{sensor}.{axis}" for sensor in sensors for axis in "xyz"],
    rotate="y",  # in a trouser pocket, y lies along the thigh and the screen faces any way
    mirror="gravity.x,userAcceleration.x,rotationRate.y,rotationRate.z",  # the other pocket
    vigour=0.3,
    epochs=15,
    out="build/motion.keras",
)
edgernn.export("build/motion.keras", out="build/motion")
scores = edgernn.evaluate("build/motion", data)
print(f"Accuracy: {scores['accuracy']:.1%} in int8, {scores['float_accuracy']:.1%} in float")
print("Bit-exact on the emulated Cortex-M4:", edgernn.verify("build/motion")["passed"])
