"""From recordings of normal running to the linear part of an alarm. It needs no TensorFlow."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from edgernn.data.splits import VALIDATION_SHARE
from edgernn.errors import InputError
from edgernn.graph.alarm import FEATURE_BITS
from edgernn.tasks.anomaly import relations
from edgernn.tasks.anomaly.limits import Habit
from edgernn.tasks.anomaly.predictor import Predictor, best_lags, drifting, rms
from edgernn.tasks.sequences.batches import Spread

LEAST_DEPARTURE = 1 / 32  # of a column's deviation; int16 could not show less beside its range
# In doublings of a band's energy, each of 3 dB. Even a steady tone varies by this much in use.
LEAST_BAND_DEPARTURE, LEAST_BAND_SHIFT = 1 / 3, 2 / 3
MOST_RELATED_COLUMNS = 64  # the weights for relations grow with the square of their number


@dataclass(frozen=True)
class LinearFit:
    inputs: Spread
    kernel: np.ndarray | None  # from standardized inputs to signals, where there are relations
    signals: list[np.ndarray]  # of each recording
    predictor: Predictor
    sizes: np.ndarray  # of each signal's usual departure
    least_departures: np.ndarray  # that count, as shares of those

    @classmethod
    def of_columns(cls, recordings: list[np.ndarray], lags: int | None) -> Self:
        rows = np.concatenate(recordings)
        inputs = Spread.of(rows)
        signals = [(recording - inputs.mean) / inputs.deviation for recording in recordings]
        rests = np.array([Habit.of(x).may_rest() and np.ptp(x) > 0 for x in rows.T])
        kernel = None
        if 1 < rows.shape[1] <= MOST_RELATED_COLUMNS:
            kernel = relations.signal_kernel(signals, LEAST_DEPARTURE)
            signals = [relations.signals_of(recording, kernel) for recording in signals]
            rests = rests.repeat(2)
        least = np.full(len(rests), LEAST_DEPARTURE)
        return cls._of(inputs, kernel, signals, drifting(signals) | rests, least, lags)

    @classmethod
    def of_bands(cls, recordings: list[np.ndarray], lags: int | None) -> Self:
        """No band counts as drifting: a sound that stays must stay an alarm."""
        mean = np.concatenate(recordings).mean(axis=0, dtype=float)
        inputs = Spread(mean, np.full(len(mean), float(2**FEATURE_BITS)))
        signals = [(recording - inputs.mean) / inputs.deviation for recording in recordings]
        least = np.full(len(inputs.mean), LEAST_BAND_DEPARTURE)
        return cls._of(inputs, None, signals, np.zeros(len(least), bool), least, lags)

    @classmethod
    def _of(
        cls,
        inputs: Spread,
        kernel: np.ndarray | None,
        signals: list[np.ndarray],
        drifts: np.ndarray,
        least: np.ndarray,
        lags: int | None,
    ) -> Self:
        earlier, later = earlier_and_later(signals)
        lags = lags or best_lags(earlier, later, drifts, least)
        if lags + 1 >= max(map(len, later)):
            raise InputError(f"--lags {lags} needs longer recordings. Record more normal running.")
        predictor = Predictor.fitted(signals, lags, drifts)
        sizes = rms(predictor.departures(signals)).clip(least)
        return cls(inputs, kernel, signals, predictor, sizes, least / sizes)

    @property
    def departures(self) -> np.ndarray:
        """Of all the data, in usual departures."""
        return np.asarray(self.predictor.departures(self.signals) / self.sizes)

    @property
    def held_out_departures(self) -> np.ndarray:
        """Of each recording's end, from a predictor that is fitted to the rest."""
        earlier, later = earlier_and_later(self.signals)
        predictor = Predictor.fitted(earlier, self.predictor.lags, self.predictor.drifts)
        return np.asarray(predictor.departures(later) / self.sizes)

    def departures_after_shift(self, shift: float) -> np.ndarray:
        """The mean departures once every signal has stayed that much higher."""
        return np.asarray(shift * np.abs(self.predictor.taps.sum(axis=1)) / self.sizes)

    def of_each_column(self, by_signal: np.ndarray) -> np.ndarray:
        return by_signal if self.kernel is None else by_signal[::2]


def earlier_and_later(recordings: list[np.ndarray]) -> tuple[list[np.ndarray], list[np.ndarray]]:
    cut = [np.split(rows, [round(len(rows) * (1 - VALIDATION_SHARE))]) for rows in recordings]
    return [parts[0] for parts in cut], [parts[1] for parts in cut]
