"""What a value's integers stand for."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from edgernn.graph.integer import OPERAND_LIMIT

HEADROOM = 2  # values may come to this many times what calibration saw before they saturate
STATE_HEADROOM = 4  # state builds up further on a stream than on calibration's short sequences
FINEST_BITS = 24
# The bits that suit each bounded function's argument. All are flat beyond FLAT_BEYOND.
ARGUMENT_BITS = {"sigmoid": 9, "tanh": 10, "hard_sigmoid": 10, "hard_sigmoid_5": 10}
FLAT_BEYOND = 11
INT16_MAX = 32767
# For a value with a scale for each element: the headroom of each over its peak, which says less of
# unseen data than the whole value's does, and how many times finer than the coarsest it may be.
ELEMENT_HEADROOM, WIDEST_SPREAD = 5, 16
SQUASHED_HEADROOM, SQUASHED_SPREAD = 2, 64  # where a bounded function will hide most saturation


@dataclass(frozen=True, eq=False)
class Format:
    """Element i stands for q * scale[i] + offset[i]."""

    scale: np.ndarray
    offset: np.ndarray

    @classmethod
    def of_bits(cls, bits: int, size: int) -> Format:
        return cls(np.full(size, 2.0**-bits), np.zeros(size))

    @classmethod
    def of_scales(cls, scales: np.ndarray) -> Format:
        return cls(scales, np.zeros(len(scales)))

    @classmethod
    def join(cls, formats: list[Format]) -> Format:
        return cls(np.hstack([f.scale for f in formats]), np.hstack([f.offset for f in formats]))

    def __getitem__(self, elements: slice | np.ndarray) -> Format:
        return Format(self.scale[elements], self.offset[elements])

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Format) and np.array_equal(
            [self.scale, self.offset], [other.scale, other.offset]
        )

    def tiled(self, times: int) -> Format:
        return self.resized(times * len(self.scale))

    def resized(self, size: int) -> Format:
        """Repeated as often as that takes, the last time perhaps in part."""
        return Format(np.resize(self.scale, size), np.resize(self.offset, size))

    @property
    def nominal_bits(self) -> int:
        return round(-math.log2(self.scale.max()))

    @property
    def is_plain(self) -> bool:
        """Whether `nominal_bits` tells the whole story."""
        return bool((self.scale == 2.0**-self.nominal_bits).all() and not self.offset.any())


def element_ranges(peaks: np.ndarray, is_squashed: bool) -> np.ndarray:
    """The range to give each element of a value."""
    headroom = SQUASHED_HEADROOM if is_squashed else ELEMENT_HEADROOM
    spread = SQUASHED_SPREAD if is_squashed else WIDEST_SPREAD
    widest = HEADROOM * (peaks.max() or 1)
    reach: np.ndarray = (headroom * peaks).clip(widest / spread, widest)
    return reach


def bits_for(peak: float, headroom: float = HEADROOM, limit: int = OPERAND_LIMIT) -> int:
    """The most fraction bits that keep `headroom * peak` within `limit`."""
    return min(math.floor(math.log2(limit / (headroom * peak))), FINEST_BITS) if peak else 14
