"""Whether normal running is a fast signal, and the spectra that an alarm then takes of it."""

import numpy as np

from edgernn.formats.alarm_notes import Sensor, SpectraNote
from edgernn.graph.alarm import ColumnSpectra

SLOWEST_HZ, FAST_HZ = 100, 1000
# A column swings if its correlation with itself, so many rows before at most, falls this far.
SWINGING_ROWS, SWINGING_CORRELATION = 64, -0.2
RESTLESS_CORRELATION = 0.5  # noise stays under this, from a few rows on
JUDGED_ROWS = 1 << 16
FEWEST_POINTS, MOST_POINTS, FRAME_SECONDS = 256, 1024, 0.016
EQUAL_BANDS = 16
FIRST_BIN = 2  # a column's level leaks into those below
SAMPLE_REACH = 32000  # steps from a column's middle to its limits, at most


def vibrating(recordings: list[np.ndarray], rate: float | None) -> np.ndarray:
    """For each column. Only a high rate tells broad vibration from a slow sensor's noise."""
    rows = max(recordings, key=len)[:JUDGED_ROWS].astype(float)
    rows = rows - rows.mean(axis=0)
    lags = range(1, min(SWINGING_ROWS + 1, len(rows)))
    products = np.array([np.mean(rows[lag:] * rows[:-lag], axis=0) for lag in lags])
    variances = rows.var(axis=0)
    least = RESTLESS_CORRELATION if (rate or 0) >= FAST_HZ else SWINGING_CORRELATION
    return np.asarray(products.min(axis=0) < least * variances)


def is_fast(vibrates: np.ndarray, rate: float | None) -> bool:
    if rate and rate >= FAST_HZ:
        return bool(vibrates.any())
    return (rate is None or rate >= SLOWEST_HZ) and 2 * int(vibrates.sum()) > len(vibrates)


def spectra_at(rate: float | None) -> ColumnSpectra:
    """The bands are equal, but the lowest is cut into octaves, where a machine's tones lie."""
    points = FEWEST_POINTS
    while points < min((rate or 0) * FRAME_SECONDS, MOST_POINTS):
        points *= 2
    width = points // 2 // EQUAL_BANDS
    octaves = [edge for edge in (FIRST_BIN << n for n in range(8)) if edge < width]
    return ColumnSpectra(points, points // 2, (*octaves, *range(width, points // 2 + 1, width)))


def spectra_note(
    spectra: ColumnSpectra, sensors: list[Sensor], takes_counts: bool, is_audio: bool
) -> SpectraNote:
    lows, highs = np.array([[sensor.low, sensor.high] for sensor in sensors]).T
    offsets = ((lows + highs) / 2).astype(np.float32)
    scales = 2 ** np.ceil(np.log2((highs - lows) / 2 / SAMPLE_REACH))
    return SpectraNote(
        points=spectra.points,
        hop=spectra.hop,
        edges=list(spectra.edges),
        offsets=[0.0] * len(sensors) if takes_counts else offsets.tolist(),
        scales=[1.0] * len(sensors) if takes_counts else scales.tolist(),
        is_audio=is_audio,
    )
