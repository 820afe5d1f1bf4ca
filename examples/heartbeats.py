"""Tell normal heartbeats from ischemic ones: python examples/heartbeats.py ECG200

The folder holds ECG200_TRAIN.txt and ECG200_TEST.txt: a beat on each line, after its label.
"""

import sys
from statistics import mean

import edgernn

data, accuracies = sys.argv[1], []
for seed in range(3):  # with only 100 beats to learn from, one run says little
    edgernn.train(data, seed=seed, out="build/heartbeats.keras")
    edgernn.export("build/heartbeats.keras", out="build/heartbeats")
    accuracies.append(edgernn.evaluate("build/heartbeats", data)["accuracy"])
    print("Bit-exact on the emulated Cortex-M4:", edgernn.verify("build/heartbeats")["passed"])
print(f"Accuracy in int8: {accuracies}, mean {mean(accuracies):.1%}")
