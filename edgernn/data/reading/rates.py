"""Bring a recording to the model's rate, and put a rate into words."""

import numpy as np
import pandas as pd

TOLERANCE = 0.1  # rates that differ by less than this share count as one
MOST_UPSAMPLING = 16
PERIODS = {"days": 86_400, "hours": 3600, "minutes": 60, "seconds": 1}


def differ(step: float, other: float) -> bool:
    return max(step, other) > (1 + TOLERANCE) * min(step, other)


def positions_at(rows: int, stride: float) -> np.ndarray:
    """Where the new rows lie among the old ones, if there are `stride` old rows to a new one."""
    return np.arange(int((rows - 1) / stride + 1e-9) + 1) * stride


def resampled(values: np.ndarray, stride: float) -> np.ndarray:
    """(rows, columns), interpolated. Rows that merge are averaged first, against aliasing."""
    positions = positions_at(len(values), stride)
    if stride > 1.9:
        width = round(stride) | 1  # odd, so that the average is centred
        means = pd.DataFrame(values).rolling(width, center=True).mean().to_numpy()
        values = np.where(np.isnan(means), values, means)  # the ends stay as they are
    old = np.arange(len(values))
    return np.column_stack([np.interp(positions, old, x) for x in values.T]).astype(np.float32)


def described(rate: float) -> str:
    """Such as "62.5 Hz" or "a row every 5 minutes"."""
    if rate >= 1:
        return f"{rate:.6g} Hz"
    unit, seconds = next(item for item in PERIODS.items() if 1 / rate > 0.999 * item[1])
    count = f"{1 / rate / seconds:.3g}"
    return f"a row every {unit[:-1]}" if count == "1" else f"a row every {count} {unit}"
