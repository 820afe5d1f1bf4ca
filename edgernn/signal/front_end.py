"""The log-mel front end, defined in integers so that a device can match it bit for bit.

A feature is log2(1 + energy / floor) for one mel band of one frame, so digital silence gives 0,
which is also what a causal convolution pads with.
"""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from edgernn.graph.spotter import (
    BANDS,
    BIN_HEIGHT,
    BIN_PLACE,
    BIN_SEGMENT,
    COSINE,
    FEATURE_BITS,
    FLOOR_BITS,
    HANN,
    HOP,
    LOG2_FRACTION,
    POINTS,
    SINE,
    WINDOW,
)

FRAMES_AT_ONCE = 128  # keeps the FFT's arrays in cache

Complex = tuple[np.ndarray, np.ndarray]


MEL_WEIGHTS = np.stack(
    [
        (band == BIN_SEGMENT) * BIN_HEIGHT + (band + 1 == BIN_SEGMENT) * (256 - BIN_HEIGHT)
        for band in range(BANDS)
    ],
    axis=1,
)


def frames_of(samples: np.ndarray) -> np.ndarray:
    """Every whole frame, as a view. Frame i ends at sample WINDOW + i * HOP."""
    if len(samples) < WINDOW:
        return np.empty((0, WINDOW), samples.dtype)
    return sliding_window_view(samples, WINDOW)[::HOP]


def integer_features(samples: np.ndarray) -> np.ndarray:
    """int16 samples to (frames, BANDS) features in Q8: exactly what the device computes."""
    frames = frames_of(samples)
    result = np.empty((len(frames), BANDS), np.int16)
    for start in range(0, len(frames), FRAMES_AT_ONCE):
        chunk = frames[start : start + FRAMES_AT_ONCE].astype(np.int64)
        centred = chunk - chunk.sum(axis=1, keepdims=True) // WINDOW
        windowed = (centred * HANN) >> 6  # Q8
        power = _power(_fft((windowed[:, 0::2], windowed[:, 1::2])))
        energy = power @ MEL_WEIGHTS + (1 << FLOOR_BITS)  # below 2**60, by Parseval's theorem
        result[start : start + FRAMES_AT_ONCE] = _log2(energy) - (FLOOR_BITS << FEATURE_BITS)
    return result


def features(samples: np.ndarray) -> np.ndarray:
    """The integer features in the units that a model takes. float32 holds them exactly."""
    return integer_features(samples).astype(np.float32) / (1 << FEATURE_BITS)


def _rotate(value: Complex, angle: np.ndarray) -> Complex:
    """Half of value * exp(-2 pi j angle / WINDOW). Each product is one SMULWB."""
    (re, im), cosine, sine = value, COSINE[angle], SINE[angle]
    return ((re * cosine) >> 16) + ((im * sine) >> 16), ((im * cosine) >> 16) - ((re * sine) >> 16)


def _fft(signal: Complex) -> Complex:
    """Radix-4 decimation in frequency. All passes but the last halve, so Q8 becomes Q5."""
    re, im = signal
    count = len(re)
    for span in (64, 16, 4, 1):
        ar, br, cr, dr = re.reshape(-1, 4, span).swapaxes(0, 1)
        ai, bi, ci, di = im.reshape(-1, 4, span).swapaxes(0, 1)
        legs = [
            (ar + cr + br + dr, ai + ci + bi + di),
            (ar - cr + bi - di, ai - ci - br + dr),
            (ar + cr - br - dr, ai + ci - bi - di),
            (ar - cr - bi + di, ai - ci + br - dr),
        ]
        if span > 1:
            angle = np.arange(span) * (WINDOW // (4 * span))
            legs = [
                (legs[0][0] >> 1, legs[0][1] >> 1),
                *(_rotate(legs[leg], leg * angle) for leg in (1, 2, 3)),
            ]
        re, im = (np.stack(parts, axis=1) for parts in zip(*legs, strict=True))
    return re.reshape(count, POINTS)[:, BIN_PLACE], im.reshape(count, POINTS)[:, BIN_PLACE]


def _power(spectrum: Complex) -> np.ndarray:
    """Untangle the real signal's bins k and POINTS - k, and square them, from Q1 parts."""
    re, im = spectrum
    low = np.arange(1, POINTS // 2 + 1)
    high = POINTS - low
    even_re, even_im = (re[:, low] + re[:, high]) >> 1, (im[:, low] - im[:, high]) >> 1
    odd_re, odd_im = _rotate((im[:, low] + im[:, high], re[:, high] - re[:, low]), low)
    power = np.zeros_like(re)
    power[:, low] = ((even_re + odd_re) >> 4) ** 2 + ((even_im + odd_im) >> 4) ** 2
    power[:, high] = ((even_re - odd_re) >> 4) ** 2 + ((even_im - odd_im) >> 4) ** 2
    return power


def _log2(energy: np.ndarray) -> np.ndarray:
    """Q8 logarithm from the leading bit's place and the eight bits after it."""
    # Dropping 12 bits, all below those used, makes the conversion to float64 exact.
    leading = np.frexp((energy >> 12).astype(np.float64))[1].astype(np.int64) + 11
    return (leading << FEATURE_BITS) + LOG2_FRACTION[(energy >> (leading - 8)) & 255]
