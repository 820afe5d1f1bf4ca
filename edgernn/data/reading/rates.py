"""Bring a recording to the model's rate, and put a rate into words."""

import numpy as np

TOLERANCE = 0.1  # rates that differ by less than this share count as one
MOST_UPSAMPLING = 16
MOST_RATIO = 50  # steps that are further apart are in other units, if a clock does not state them
PERIODS = {"days": 86_400, "hours": 3600, "minutes": 60, "seconds": 1}


def differ(step: float, other: float) -> bool:
    return max(step, other) > (1 + TOLERANCE) * min(step, other)


def ratio(value: float, other: float) -> float:
    return max(value, other) / min(value, other)


def in_unit_of(other: float, step: float) -> float:
    """For clocks that do not say whether they count seconds, milliseconds or microseconds."""
    if ratio(step, other) <= MOST_RATIO:
        return step
    return float(step * 1000.0 ** round(np.log10(other / step) / 3))


def positions_at(steps: np.ndarray) -> np.ndarray:
    """Where the new rows lie among the old ones. `steps` are those of the old, in new rows."""
    times = np.append(0, np.cumsum(steps))
    return np.interp(np.arange(int(times[-1] + 1e-6) + 1), times, np.arange(len(times)))


def resampled(values: np.ndarray, positions: np.ndarray) -> np.ndarray:
    """(rows, columns), interpolated. Rows that merge are averaged first, against aliasing."""
    old = np.arange(len(values))
    if len(positions) > 1:
        strides = np.interp(old, positions, np.gradient(positions))
        reach = np.where(strides > 1.9, np.rint(strides).astype(int) // 2, 0)
        reach = np.minimum(reach, np.minimum(old, old[::-1]))  # so that the average is centred
        sums = np.pad(np.cumsum(values, axis=0, dtype=float), [(1, 0), (0, 0)])
        means = (sums[old + reach + 1] - sums[old - reach]) / (2 * reach[:, None] + 1)
        values = np.where(reach[:, None] > 0, means, values)
    return np.column_stack([np.interp(positions, old, x) for x in values.T]).astype(np.float32)


def described(rate: float) -> str:
    """Such as "62.5 Hz" or "a row every 5 minutes"."""
    if rate >= 1:
        return f"{rate:.6g} Hz"
    unit, seconds = next(item for item in PERIODS.items() if 1 / rate > 0.999 * item[1])
    count = f"{1 / rate / seconds:.3g}"
    return f"a row every {unit[:-1]}" if count == "1" else f"a row every {count} {unit}"
