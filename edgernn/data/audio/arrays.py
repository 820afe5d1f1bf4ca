"""Audio that is given as an array."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import ArrayLike

from edgernn.data.arrays import numbers
from edgernn.errors import InputError
from edgernn.graph.front_ends import SAMPLE_RATE

BLOCK_SAMPLES = 10 * SAMPLE_RATE
FULL_SCALE = 32768
LOUDEST_FLOAT = 2  # in full scales; resampling and decoding overshoot a little


def array_blocks(audio: ArrayLike) -> Iterator[np.ndarray]:
    """int16 samples a few seconds at a time, from 16 kHz mono as integers or within ±1."""
    samples = np.asarray(numbers(audio, "The audio")).squeeze()
    if samples.ndim != 1:
        raise InputError(f"The audio has the shape {np.shape(audio)}. Give one channel of samples.")
    is_float, peak = samples.dtype.kind == "f", max(float(samples.max()), -float(samples.min()))
    is_signed = samples.dtype.kind in "if"
    if not is_signed or not peak <= (LOUDEST_FLOAT if is_float else FULL_SCALE):
        raise InputError(
            f"The audio holds {samples.dtype} values up to {peak:g}. Give int16 samples, or "
            "floats within ±1."
        )
    for start in range(0, len(samples), BLOCK_SAMPLES):
        block = samples[start : start + BLOCK_SAMPLES].astype(float)
        scaled = np.rint(block * FULL_SCALE) if is_float else block
        yield scaled.clip(-FULL_SCALE, FULL_SCALE - 1).astype(np.int16)
