"""A sensor's raw counts go into the network as they are, with a scale of 1 and no offset.

The network's first two operations then centre and scale them, as NAME_quantize does other inputs.
"""

import math
from dataclasses import replace

import numpy as np

from edgernn.graph.buffers import Arrays, used_frames
from edgernn.graph.model import FloatGraph
from edgernn.graph.structure import Port
from edgernn.quantizer.calibration_data import CalibrationData

COUNTS = 1.0  # the input grid of a model that takes them
LEAST, MOST = -32768, 32767
# Calibration data that is whole by chance, as flags are, may have fractions in use. Rounding them
# is harmless to a feature that spans this many counts.
WIDE_SPAN = 256
LEAST_SHIFT = 2  # fraction bits of the factors; a feature that fills int16 needs one under 1/2


def are_counts(values: np.ndarray) -> bool:
    """Whether all are whole numbers that fit int16."""
    return bool(values.min() >= LEAST and values.max() <= MOST and not (values % 1).any())


def calibrates_counts(graph: FloatGraph, data: CalibrationData, was_trained_so: bool) -> bool:
    """Whether a model is to take counts, going by real calibration data."""

    def suits(port: Port) -> bool:
        sample = used_frames(port, data.sequences[port.name])
        extremes = data.extremes[port.name].reshape(-1, port.buffer_width)
        frames = np.vstack([sample, extremes])[:, : port.width]
        if not len(frames) or not are_counts(frames):
            return False
        return was_trained_so or bool((np.ptp(frames, axis=0) >= WIDE_SPAN).all())

    return all(suits(port) for port in graph.inputs if not port.vocabulary)


def as_counts(data: CalibrationData) -> CalibrationData:
    """Stand-ins have fractions, and may stray beyond int16. The sensor gives neither."""

    def whole(arrays: Arrays) -> Arrays:
        return {name: np.rint(x).clip(LEAST, MOST) for name, x in arrays.items()}

    return replace(
        data, sequences=whole(data.sequences), runs=whole(data.runs), extremes=whole(data.extremes)
    )


def within_int16(offset: np.ndarray, reach: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The middle and the reach of what int16 leaves of a range. No count in it is further from
    that middle than int16 holds, so subtracting the middle cannot saturate.
    """
    low, high = np.maximum(offset - reach, LEAST), np.minimum(offset + reach, MOST)
    return np.ceil((low + high) / 2), (high - low) / 2


def whole_factors(scale: np.ndarray) -> np.ndarray:
    """Scales close to these, whose inverses are int16 factors that share one shift."""
    shift = min(max(math.floor(math.log2(MOST * scale.min())), LEAST_SHIFT), 24)
    exact: np.ndarray = 2.0**shift / np.floor(2.0**shift / scale).clip(1, MOST)
    return exact
