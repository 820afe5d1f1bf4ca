"""What training notes of an alarm."""

from edgernn.formats.record import Record, optional
from edgernn.graph.alarm import ColumnSpectra


class Normal(Record):
    """How far each signal's smoothed departures go in normal running, in the network's units."""

    level_deviations: list[float]
    usual_sizes: list[float]
    size_deviations: list[float]
    threshold: float  # in those deviations
    wanders: list[float] | None = optional()  # how far their mean may slowly move
    # As the options of these names would state them.
    lags: int | None = optional()
    predictor: str | None = optional()


class Sensor(Record):
    """What a sound sensor reads, in the column's units."""

    low: float
    high: float
    frozen_rows: int  # repeats of one value that are a fault; 0 for never
    rest: float | None = optional()  # which it may repeat for ever, as while the machine is off


class SpectraNote(Record):
    """How rows become the network's input. A column is first stored as (x - offset) / scale."""

    points: int
    hop: int
    edges: list[int]
    offsets: list[float]
    scales: list[float]  # powers of two
    is_audio: bool = False  # its one column is the int16 samples of sound files

    @property
    def spectra(self) -> ColumnSpectra:
        return ColumnSpectra(self.points, self.hop, tuple(self.edges))

    @property
    def takes_counts(self) -> bool:
        return set(self.scales) == {1} and not any(self.offsets)
