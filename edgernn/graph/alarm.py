"""The numbers of an alarm on the device, for numpy and the C.

The network gives a departure for each signal. A column's signals lie side by side: the column
itself and its remainder beside its partners, or else the bands of its spectrum.
"""

from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property

import numpy as np

from edgernn.graph.spectra import Bands, Transform, hann

# The averages of a departure move 2**-this of the way at each step. Frames overlap, and their bands
# are noisy, so those get longer averages.
SMOOTHING_BITS, BAND_SMOOTHING_BITS = 3, 4
AVERAGE_BITS = 8  # their fraction bits
# Likewise for a signal's baseline: for so many rows after a reset, and from then on.
SETTLING_STEPS, SETTLING_BITS, BASELINE_BITS = 32, 4, 7
DEVIATION_ONE = 256  # a score of one standard deviation
HIGHEST_SCORE = 65535  # which is also that of any sensor fault
# In 2**-this of the span between a column's limits: a larger step past one is no drift, and a
# column that is outside must come back in by as much.
MARGIN_BITS = 4
FEATURE_BITS = 8  # fraction bits of a band's logarithm, whose base is 2
RELATION_LAYER = "relations"  # of a trained alarm


class Kind(IntEnum):
    """From FROZEN on they are faults of a sensor, and a later one outranks an earlier."""

    SHIFT = 0
    NOISE = 1
    RELATION = 2
    SPECTRUM = 3
    FROZEN = 4
    DRIFT = 5
    RANGE = 6
    DEAD = 7
    MISSING = 8


@dataclass(frozen=True)
class ColumnSpectra:
    """The front end for fast signals: the logarithms of each column's energy in some bands."""

    points: int  # rows in a frame
    hop: int
    edges: tuple[int, ...]  # band b has the bins from edges[b] up to edges[b + 1]

    @property
    def band_count(self) -> int:
        return len(self.edges) - 1

    @cached_property
    def transform(self) -> Transform:
        return Transform.of(self.points, self.hop, hann(self.points))

    @cached_property
    def bands(self) -> Bands:
        """White noise has its variance in each. One step's worth is added, to steady silence."""
        edges, bins = np.array(self.edges)[:, None], np.arange(self.transform.bins)
        is_in = (edges[:-1] <= bins) & (bins < edges[1:])
        means = is_in / is_in.sum(axis=1, keepdims=True) / np.sum(hann(self.points) ** 2)
        return Bands.of(means, power=2, bin_unit=2.0**-self.transform.spectrum_bits, added=1)

    def rows_for(self, frames: int) -> int:
        return self.points + (frames - 1) * self.hop


@dataclass(frozen=True, eq=False)
class Alarm:
    """A signal's score is the larger of |mean departure| and (mean |departure| - usual size), each
    times its gain and over 2**shift.

    An export from before sensors were checked has only the fields without a default.
    """

    level_gains: np.ndarray
    size_gains: np.ndarray
    usual_sizes: np.ndarray
    shift: int
    thresholds: np.ndarray  # just one
    warm_up: int  # steps before the first prediction
    holds: int = 5  # an event goes on while its score is so many eighths of the threshold
    wanders: np.ndarray | None = None  # how far each signal's baseline may follow its departures
    # For each column, in the integers of a row.
    lows: np.ndarray | None = None
    highs: np.ndarray | None = None
    frozen_rows: np.ndarray | None = None  # repeats of one value that are a fault; 0 for never
    rests: np.ndarray | None = None  # a value that it may repeat for ever, or the missing mark
    # With spectra, a row is not the network's input, and so has an encoding of its own.
    spectra: ColumnSpectra | None = None
    row_offsets: np.ndarray | None = None
    row_halves_per_unit: np.ndarray | None = None

    @property
    def checks_sensors(self) -> bool:
        return self.lows is not None

    @property
    def columns(self) -> int:
        return len(self.level_gains if self.lows is None else self.lows)

    @property
    def signals_per_column(self) -> int:
        return len(self.level_gains) // self.columns

    @property
    def smoothing_bits(self) -> int:
        return BAND_SMOOTHING_BITS if self.spectra else SMOOTHING_BITS

    @property
    def settled_after(self) -> int:
        """Steps. A spectrum gets none to settle in, as it may have a faint fault from the start."""
        return self.warm_up + (0 if self.spectra else SETTLING_STEPS)

    def rows_for(self, steps: int) -> int:
        """From a reset."""
        return self.spectra.rows_for(steps) if self.spectra else steps

    def rows_after_last_step(self, rows: int) -> int:
        """Of a recording that has at least one step."""
        return (rows - self.spectra.points) % self.spectra.hop if self.spectra else 0
