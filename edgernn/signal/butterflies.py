"""The parts that Fourier transforms are made of. runtime/edgernn_butterfly.h is their twin."""

import numpy as np

# Each value is (real or imaginary, ..., frames), so that numpy's inner loops run over frames.
Complex = np.ndarray


def turned(x: Complex) -> Complex:
    """x * -j"""
    return np.stack([x[1], -x[0]])


def rotated(x: Complex, cosines: np.ndarray, sines: np.ndarray) -> Complex:
    """x * (cosine - j sine) / 2**16, which for Q14 is a quarter. Each product is one SMULWB."""
    return ((x * cosines) >> 16) + turned((x * sines) >> 16)


def butterfly(a: Complex, b: Complex, c: Complex, d: Complex) -> list[Complex]:
    total, gap, other, turn = a + c, a - c, b + d, turned(b - d)
    return [total + other, gap + turn, total - other, gap - turn]
