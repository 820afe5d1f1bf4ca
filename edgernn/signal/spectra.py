"""Spectra and bands in integers. runtime/edgernn_fft.h and edgernn_bands.h are the twins.

Arrays are int64 here, but every sample and bin fits int32, and every band's sum fits 63 bits.
"""

import numpy as np

from edgernn.graph.spectra import (
    LOG_BITS,
    LOG_TABLE,
    ROOT_TABLE,
    TABLE_BITS,
    Bands,
    FftPass,
    Transform,
)
from edgernn.signal.butterflies import Complex, butterfly, rotated, turned

POINTS_AT_ONCE = 1 << 14  # of all frames together, which keeps the FFT's arrays in cache
BIN_BITS = 29  # no part of a bin is larger than 2**this


def spectra(frames: np.ndarray, transform: Transform) -> Complex:
    """(frames, window) int16 samples to (2, bins, frames)."""
    tapered = np.zeros((transform.points, len(frames)), np.int64)
    tapered[: transform.window] = frames.T * transform.taper[:, None]
    if not transform.pairs_samples:
        return _fft(np.stack([tapered, 0 * tapered]), transform)[:, : transform.bins] >> 1
    pairs = _fft(np.stack([tapered[0::2], tapered[1::2]]), transform)
    return _parted(np.concatenate([pairs, pairs[:, :1]], axis=1), transform)


def inverses(spectrum: Complex, transform: Transform) -> tuple[np.ndarray, np.ndarray]:
    """(frames, points) values, of which the odd ones are negated, and each frame's shift.

    The values are 2**(shift - scaled_bits - 2) * points times those of a plain inverse DFT. The
    shift makes room for as many bits in a faint frame as in a loud one.
    """
    conjugate = np.stack([spectrum[0], -spectrum[1]])
    conjugate[1, [0, -1]] = 0
    sizes = np.bitwise_or.reduce(np.abs(conjugate), axis=(0, 1))
    shifts = (BIN_BITS - bit_lengths(sizes)).clip(0)
    pairs = _fft(_parted(conjugate << shifts, transform)[:, :-1], transform)
    return pairs.transpose(2, 1, 0).reshape(len(shifts), transform.points), shifts


def _fft(points: Complex, transform: Transform) -> Complex:
    """Stockham's, in which no point needs reordering. It divides by 2**scaled_bits."""
    result, at_once = np.empty_like(points), max(POINTS_AT_ONCE // points.shape[1], 1)
    for first in range(0, points.shape[2], at_once):
        part = points[..., first : first + at_once]
        for each in transform.passes:
            part = _joined(part, each)
        result[..., first : first + at_once] = part
    return result


def _joined(points: Complex, fft_pass: FftPass) -> Complex:
    first, *others = np.moveaxis(points.reshape(2, fft_pass.span, fft_pass.radix, -1), 2, 0)
    cosines, sines = (table.T[..., None] for table in fft_pass.twiddles)
    legs = [first >> 2, *map(rotated, others, cosines, sines)]
    if fft_pass.radix == 4:
        results = butterfly(*legs)
    elif fft_pass.radix == 2:
        results = [legs[0] + legs[1], legs[0] - legs[1]]
    else:
        results = _odd_butterfly(legs, fft_pass)
    return np.stack(results, axis=1).reshape(points.shape)


def _odd_butterfly(legs: list[Complex], fft_pass: FftPass) -> list[Complex]:
    """Opposite legs share their cosines and sines, and so do opposite results."""
    radix, shift, (cosines, sines) = fft_pass.radix, fft_pass.bits - 2, fft_pass.roots
    pairs = range(1, radix // 2 + 1)
    first = legs[0] >> shift
    sums = np.stack([(legs[leg] + legs[-leg]) >> shift for leg in pairs])
    gaps = np.stack([(legs[leg] - legs[-leg]) >> shift for leg in pairs])
    results = [first + sums.sum(axis=0)] * radix
    for result in pairs:
        roots = (np.array(pairs) * result % radix)[:, None, None, None]
        even = first + ((4 * sums * cosines[roots]) >> 16).sum(axis=0)
        odd = turned(((4 * gaps * sines[roots]) >> 16).sum(axis=0))
        results[result], results[-result] = even + odd, even - odd
    return results


def _parted(points: Complex, transform: Transform) -> Complex:
    """From the spectrum of pairs of samples to half that of the samples, and back again."""
    cosines, sines = (table[:, None] for table in transform.parting_twiddles)
    conjugating, count = np.array([1, -1])[:, None, None], len(cosines)
    rising, falling = points[:, :count], points[:, ::-1][:, :count] * conjugating
    even, odd = (rising + falling) >> 2, rotated(rising - falling, cosines, sines)
    result = np.empty_like(points)
    result[:, ::-1][:, :count] = (even - odd) * conjugating
    result[:, :count] = even + odd  # a middle point is in both halves
    return result


def band_sums(spectrum: Complex, bands: Bands) -> np.ndarray:
    """(2, bins, frames) to (frames, bands)."""
    weights = bands.weights[:, None]
    if bands.power == 2:
        terms = (((spectrum[:, bands.bins] * weights) >> 16) ** 2).sum(axis=0)
    else:
        terms = square_roots((spectrum**2).sum(axis=0))[bands.bins] * weights
    sums, has_bins = np.zeros((len(bands.counts), terms.shape[1]), np.int64), bands.counts > 0
    sums[has_bins] = np.add.reduceat(terms, (np.cumsum(bands.counts) - bands.counts)[has_bins])
    return sums.T


def band_logs(spectrum: Complex, bands: Bands) -> np.ndarray:
    """(2, bins, frames) to (frames, bands) logarithms in Q16."""
    sums = band_sums(spectrum, bands) + bands.added
    exponents = bit_lengths(sums) - 1
    fractions = _interpolated(LOG_TABLE, _leading_bits(sums, exponents + 1, 17) & 65535)
    logs = (exponents << LOG_BITS) + 2 * fractions + bands.log_offsets
    return np.where(sums > 0, np.maximum(logs, bands.floor), bands.floor)


def square_roots(x: np.ndarray) -> np.ndarray:
    """To within a part in 5,000, or one."""
    halves = (bit_lengths(x) + 1) // 2
    return (_interpolated(ROOT_TABLE, _leading_bits(x, 2 * halves, 16)) << halves) >> 15


def bit_lengths(x: np.ndarray) -> np.ndarray:
    is_large = x >> 32 > 0  # float64 holds either half exactly
    return np.frexp(np.where(is_large, x >> 32, x))[1].astype(np.int64) + 32 * is_large


def _leading_bits(x: np.ndarray, length: np.ndarray, count: int) -> np.ndarray:
    """The first `count` bits of x, taken as a number of `length` bits."""
    return (x << (count - length).clip(0)) >> (length - count).clip(0)


def _interpolated(table: np.ndarray, x: np.ndarray) -> np.ndarray:
    """For x from 0 to 1 in Q16."""
    index, share = np.divmod(x, 1 << (16 - TABLE_BITS))
    return table[index] + (((table[index + 1] - table[index]) * share) >> (16 - TABLE_BITS))
