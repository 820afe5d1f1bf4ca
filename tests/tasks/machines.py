"""Made-up machines for alarms: normal running of several kinds, as columns by name."""

import numpy as np


def wandering(rng, rows, memory):
    """Unit variance, and `memory` is the correlation of one row with the next."""
    weights = np.sqrt(1 - memory**2) * memory ** np.arange(2000)
    return np.convolve(rng.normal(size=rows + len(weights) - 1), weights, "valid")


def pump(rng, rows):
    """A pump that warms up, and whose flow changes with demand."""
    time, noise = np.arange(rows), rng.normal(size=(7, rows))
    flow = 50 + 5 * np.sin(time / 25) + 2 * wandering(rng, rows, 0.95)
    return {
        "shake": noise[0],
        "pressure": 3 + noise[1] / 20,
        "temperature": 70 + 9 * (1 - np.exp(-time / 500)) + noise[2] / 10,
        "flow_in": flow + noise[3] / 4,
        "flow_out": flow + noise[4] / 4,
        "voltage": 230 + wandering(rng, rows, 0.98) / 2 + noise[5],
        "level": (40 + rng.normal(size=rows))[time // 10 * 10],  # it is read every ten rows
        "setting": np.where(time // 150 % 2, 2.0, 1.0),
    }


def hum(rng, rows, rate):
    """A sound bearing: two tones over noise that falls with frequency."""
    turns = 2 * np.pi * np.arange(rows) / rate
    return np.sin(157 * turns) + np.sin(1040 * turns) / 2 + wandering(rng, rows, 0.8) / 2


def ringing(rng, rows, rate, hertz):
    """A damaged one, with unit variance: 100 knocks a second, each of which rings."""
    knocks = (np.arange(rows) % (rate // 100) == 0) * rng.uniform(0.5, 1.5, rows)
    time = np.arange(rate // 200) / rate
    rings = np.convolve(knocks, np.sin(2 * np.pi * hertz * time) * np.exp(-1000 * time))[:rows]
    return rings / rings.std()
