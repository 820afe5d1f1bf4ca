"""Show what gates are for: python examples/long_memory.py

Somewhere in a run of random tokens comes a marker. The answer is the token after it, which has to
outlast up to 78 others that look just like it.
"""

from pathlib import Path

import numpy as np

import edgernn

SEQUENCES, STEPS, SYMBOLS = 8000, 80, 6
MARKER = SYMBOLS + 1

rng = np.random.default_rng(0)
x = rng.integers(1, SYMBOLS + 1, (SEQUENCES, STEPS))
each, place = np.arange(SEQUENCES), rng.integers(STEPS - 1, size=SEQUENCES)
x[each, place] = MARKER
y = x[each, place + 1]
Path("build").mkdir(exist_ok=True)
np.savez("build/memory.npz", x_train=x[1000:], y_train=y[1000:], x_test=x[:1000], y_test=y[:1000])

comparison = edgernn.compare("build/memory.npz", units=32, out="build/memory.keras")
for model in comparison["models"]:
    print(
        "{cell}: {accuracy:.1%} in int8, {instructions_per_step} instructions a step".format(
            **model
        )
    )
edgernn.export("build/memory.keras", out="build/memory")
accuracy = edgernn.evaluate("build/memory", "build/memory.npz")["accuracy"]
print(f"The {comparison['best']} on the test sequences: {accuracy:.1%}")
print("Bit-exact on the emulated Cortex-M4:", edgernn.verify("build/memory")["passed"])
