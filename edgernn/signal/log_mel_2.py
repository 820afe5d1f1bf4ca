"""The integer arithmetic of log-mel-2. runtime/edgernn_log_mel_2.h is its twin.

The windowed frame is folded in half, which leaves every second bin of its spectrum. Its 256 samples
are dealt into four sequences, and two complex FFTs of 64 points take two of those each. A last
radix-4 pass joins the four spectra. Every value before the power fits int32.
"""

import numpy as np

from edgernn.graph.front_ends import FEATURE_BITS, HANN, LOG_MEL_2, ROWS, WINDOW, twiddles
from edgernn.signal.butterflies import Complex, butterfly, rotated, turned

FLOOR_BITS = LOG_MEL_2.floor_bits + 8  # the bins are in Q4
HALF = WINDOW // 2

_TWIDDLES = {4: twiddles(4, 4), 16: twiddles(16, 16), ROWS: twiddles(ROWS, ROWS // 2 + 1)}
_DIGITS_REVERSED = np.arange(ROWS).reshape(4, 4, 4).transpose().ravel()


def log_mel(frames: np.ndarray) -> np.ndarray:
    """(frames, WINDOW) int64 samples to Q8 features."""
    early, late = frames.T[:HALF], frames.T[HALF:]
    # The two halves of a Hann window sum to 1. Q9 from here on, less 2 bits for each twiddle.
    folded = ((late << 14) + (early - late) * HANN[:HALF, None]) >> 5
    rows = folded.reshape(ROWS, 2, 2, -1)[_DIGITS_REVERSED].transpose(2, 1, 0, 3)
    for span in (1, 4, 16):
        legs = np.moveaxis(rows.reshape(2, 2, -1, 4, span, len(frames)), 3, 0)
        rows = np.stack(butterfly(*(_twiddled(list(legs), span) if span > 1 else legs)), axis=3)
    power = _power(rows.reshape(2, 2, ROWS, -1))
    energy = power.T @ LOG_MEL_2.mel_weights + (1 << FLOOR_BITS)  # below 2**63, by Parseval
    return _log2(energy) - (FLOOR_BITS << FEATURE_BITS)


def _twiddled(legs: list[Complex], span: int) -> list[Complex]:
    """A quarter of each, rotated."""
    cosines, sines = (table.T[..., None] for table in _TWIDDLES[span])
    return [legs[0] >> 2, *map(rotated, legs[1:], cosines, sines)]


def _power(rows: np.ndarray) -> np.ndarray:
    """(bins, frames). Rows k and ROWS - k give twice each real sequence's bin k, then four bins."""
    k = np.arange(ROWS // 2 + 1)
    own, mirrored = rows[:, :, k], rows[:, :, -k]
    mirrored[1] *= -1
    even, odd = own + mirrored, turned(own - mirrored)
    bins = butterfly(*_twiddled([even[:, 0], odd[:, 0], even[:, 1], odd[:, 1]], ROWS))
    power = np.empty((2 * ROWS + 1, rows.shape[-1]), np.int64)
    # Where two legs give the same bin, the earlier one's rounding stands.
    for leg, place in reversed(list(enumerate([k, ROWS + k, 2 * ROWS - k, ROWS - k]))):
        power[place] = (bins[leg] ** 2).sum(axis=0)
    return power[:-1]


def _log2(energy: np.ndarray) -> np.ndarray:
    """Q8, from the leading bit's place and a parabola in the eight bits after it."""
    # Dropping 12 bits, all below those used, makes the conversion to float64 exact.
    leading = np.frexp((energy >> 12).astype(np.float64))[1].astype(np.int64) + 11
    x = (energy >> (leading - 8)) & 255
    logarithm: np.ndarray = (leading << FEATURE_BITS) + x + ((x * (256 - x) * 91 + 65535) >> 16)
    return logarithm
