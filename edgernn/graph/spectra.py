"""The numbers of a Fourier transform and of a bank of bands, shared by numpy and the C emitter."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

TAPER_BITS = TWIDDLE_BITS = 14
WEIGHT_ONE = 32767  # the largest weight of each band
LOG_BITS = 16  # fraction bits of a logarithm, whose base is 2
TABLE_BITS = 6  # a table of a smooth function has an entry for each value of so many leading bits
FEWEST_POINTS, MOST_POINTS = 16, 4096

_steps = np.arange((1 << TABLE_BITS) + 1) / (1 << TABLE_BITS)
LOG_TABLE = np.rint(np.log2(1 + _steps) * 32768).astype(np.int64)  # from 1 to 2, in Q15
ROOT_TABLE = np.rint(np.sqrt(_steps) * 32768).astype(np.int64)  # from 0 to 1, in Q15


def rotations(turns: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The Q14 cosines and sines of these shares of a circle."""
    angles = 2 * np.pi * turns
    cosines, sines = np.rint(np.stack([np.cos(angles), np.sin(angles)]) * (1 << TWIDDLE_BITS))
    return cosines.astype(np.int64), sines.astype(np.int64)


@dataclass(frozen=True)
class FftPass:
    """Joins `radix` spectra of `span` points into one, for each of `columns` sequences."""

    radix: int
    span: int
    columns: int

    @property
    def bits(self) -> int:
        """It divides its results by 2**bits, so that none is larger than the largest input."""
        return max((self.radix - 1).bit_length(), 2)

    @property
    def twiddles(self) -> tuple[np.ndarray, np.ndarray]:
        """(span, radix - 1): for each point, those of every leg but the first."""
        legs = np.arange(1, self.radix)
        return rotations(np.outer(np.arange(self.span), legs) / (self.radix * self.span))

    @property
    def roots(self) -> tuple[np.ndarray, np.ndarray]:
        """Of the butterfly of an odd radix."""
        return rotations(np.arange(self.radix) / self.radix)


@dataclass(frozen=True, eq=False)
class Transform:
    """From frames of int16 samples to spectra. A frame under `points` long is padded at its end."""

    points: int
    hop: int  # samples from one frame to the next
    taper: np.ndarray  # Q14, for each sample of a frame

    @classmethod
    def of(cls, points: int, hop: int, taper: np.ndarray) -> Self:
        """`taper` is from 0 to 1."""
        return cls(points, hop, np.rint(taper * (1 << TAPER_BITS)).astype(np.int64))

    @property
    def window(self) -> int:
        return len(self.taper)

    @property
    def bins(self) -> int:
        return self.points // 2 + 1

    @property
    def coverage(self) -> np.ndarray:
        """For each sample of a frame: its squared tapers, summed over all frames that hold it."""
        places = np.arange(self.window) % self.hop
        return np.bincount(places, (self.taper / (1 << TAPER_BITS)) ** 2)[places]

    @property
    def pairs_samples(self) -> bool:
        """Whether each two samples make one complex point, which halves the work."""
        return self.points % 2 == 0

    @property
    def complex_points(self) -> int:
        return self.points // 2 if self.pairs_samples else self.points

    @cached_property
    def passes(self) -> list[FftPass]:
        """Odd primes come first and fours last, so that most passes have columns in pairs."""
        radices, rest = [], self.complex_points
        for prime in range(3, rest + 1, 2):
            while rest % prime == 0:
                radices.append(prime)
                rest //= prime
        fours, twos = divmod(rest.bit_length() - 1, 2)
        radices += [2] * twos + [4] * fours
        return [
            FftPass(radix, math.prod(radices[:index]), math.prod(radices[index + 1 :]))
            for index, radix in enumerate(radices)
        ]

    @property
    def scaled_bits(self) -> int:
        """The complex FFT divides by 2**this."""
        return sum(each.bits for each in self.passes)

    @property
    def spectrum_bits(self) -> int:
        """A bin is that of a plain DFT of the tapered samples, times 2**this."""
        return TAPER_BITS - self.scaled_bits - 1

    @property
    def parting_twiddles(self) -> tuple[np.ndarray, np.ndarray]:
        """For the step between the spectrum of the pairs and that of the samples."""
        return rotations(np.arange(self.complex_points // 2 + 1) / self.points + 0.25)

    @property
    def has_even_columns(self) -> bool:
        """Whether every pass can take its points in twos, and the parting in fours."""
        return self.points % 16 == 0


@dataclass(frozen=True, eq=False)
class Bands:
    """Weighted sums of neighbouring bins' magnitudes or powers, and their logarithms.

    The weights of powers are stored as their square roots, and scale each bin before it is squared.
    A band's logarithm is the larger of `floor` and log2(sum + added) + log_offset.
    """

    power: int  # 1 for magnitudes, or 2
    firsts: np.ndarray  # each band's first bin
    counts: np.ndarray  # and how many it has
    weights: np.ndarray  # of all bands, end to end
    units: np.ndarray  # what 1 in each band's sum is worth, as a float
    added: np.ndarray
    log_offsets: np.ndarray
    floor: int

    @classmethod
    def of(
        cls, matrix: np.ndarray, power: int, bin_unit: float, added: float = 0, floor: float = 0
    ) -> Self:
        """Bands that stand for `matrix @ (bin_unit * abs(spectrum)) ** power`, which is x.

        `matrix` is (bands, bins). Their logarithms stand for log2(max(x + added, floor)).
        """
        peaks = matrix.max(axis=1)
        peaks = np.where(peaks > 0, peaks, 1)
        rows = np.rint((matrix / peaks[:, None]) ** (1 / power) * WEIGHT_ONE).astype(np.int64)
        firsts = (rows > 0).argmax(axis=1)
        weights = [np.trim_zeros(row) for row in rows]
        # A weight's product with a bin drops 16 bits, and one with a magnitude drops none.
        units = peaks * (bin_unit * (2**16 if power == 2 else 1) / WEIGHT_ONE) ** power
        return cls(
            power=power,
            firsts=firsts,
            counts=np.array([len(row) for row in weights]),
            weights=np.concatenate(weights),
            units=units,
            added=np.rint(added / units).astype(np.int64),
            log_offsets=np.rint(np.log2(units) * 2**LOG_BITS).astype(np.int64),
            floor=round(math.log2(max(added, floor) or units.min()) * 2**LOG_BITS),
        )

    @property
    def bins(self) -> np.ndarray:
        """The bin of each weight."""
        return np.concatenate(
            [first + np.arange(n) for first, n in zip(self.firsts, self.counts, strict=True)]
        )


def hann(length: int) -> np.ndarray:
    """The periodic one."""
    return np.sin(np.pi * np.arange(length) / length) ** 2


def triangles(corners: np.ndarray, places: np.ndarray) -> np.ndarray:
    """(bands, places): band b rises from corner b to 1 at the next, and falls to the one after."""
    low, top, high = corners[:-2, None], corners[1:-1, None], corners[2:, None]
    return np.minimum((places - low) / (top - low), (high - places) / (high - top)).clip(0)
