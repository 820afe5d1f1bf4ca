"""An alarm's front end for fast signals. templates/part_column_spectra.jinja is its twin."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from edgernn.graph.alarm import FEATURE_BITS, ColumnSpectra
from edgernn.graph.spectra import LOG_BITS
from edgernn.messages import progress
from edgernn.signal.spectra import band_logs, spectra

FRAMES_AT_ONCE = 1024


def band_features(front_end: ColumnSpectra, rows: np.ndarray) -> np.ndarray:
    """From int16 (rows, columns) to (frames, columns * bands), with a column's bands together."""
    width = rows.shape[1] * front_end.band_count
    if len(rows) < front_end.points:
        return np.zeros((0, width), np.int32)
    frames = sliding_window_view(rows, front_end.points, axis=0)[:: front_end.hop]
    features = []
    for first in progress(range(0, len(frames), FRAMES_AT_ONCE), "Taking spectra"):
        part = frames[first : first + FRAMES_AT_ONCE].reshape(-1, front_end.points)
        logs = band_logs(spectra(part, front_end.transform), front_end.bands)
        features.append(logs.reshape(-1, width) >> (LOG_BITS - FEATURE_BITS))
    return np.concatenate(features).astype(np.int32)
