"""Fit the predictor, and make it a Keras model whose outputs are each column's departure."""

import math
from pathlib import Path

import numpy as np

from edgernn.data.data_sets import read_training_data
from edgernn.data.guessing.goal import LearningGoal
from edgernn.data.marks import marks_of
from edgernn.data.splits import ARRAY_SUFFIXES, VALIDATION_SHARE, part_of
from edgernn.errors import InputError
from edgernn.formats.notes import Notes
from edgernn.formats.scores import Scores
from edgernn.messages import listed, note, warn
from edgernn.quantizer.counts import are_counts
from edgernn.tasks.anomaly import predictor
from edgernn.tasks.anomaly.score import Departures
from edgernn.tasks.anomaly.settings import AnomalySettings
from edgernn.tasks.sequences.batches import Spread
from edgernn.training.trained import Trained

FEWEST_ROWS, MOST_VALUES = 100, 4_000_000
REACH = 8  # deviations from normal that calibration goes to; the export adds headroom
STRETCH_ROWS, MOST_STRETCHES = 96, 256


class AlarmTrainer:
    def __init__(self, path: Path, settings: AnomalySettings) -> None:
        if part_of(path, "train").suffix.lower() in ARRAY_SUFFIXES:
            settings.refuse(["anomaly"], "to arrays")
        data = read_training_data(path, settings.data, LearningGoal(is_normal_running=True))
        read, self._recipe = data.everything.sequences, data.recipe
        if marked := np.count_nonzero(read.targets == 1):
            warn(
                f"{marked:,} rows of {path} are labelled as anomalies, but all is learnt as normal."
            )
        if read.steps < FEWEST_ROWS:
            raise InputError(
                f"{path} is too short: normal running needs {FEWEST_ROWS} rows on end."
            )
        if read.values.size > MOST_VALUES:
            raise InputError(f"{path} has over {MOST_VALUES:,} values, the limit. Give part of it.")
        columns = zip(self._recipe.input_names, read.values.T, strict=True)
        if still := [name for name, values in columns if not np.ptp(values)]:
            warn(f"These never change, so how far they may stray is a guess: {listed(still)}.")
        self._spread, self._seen = Spread.of(read.values), marks_of(read.values)
        self._values = np.split(read.values, read.starts[1:])
        self._standard = [(x - self._spread.mean) / self._spread.deviation for x in self._values]
        self.validation = Departures(self._values)

    def untrained(self, settings: AnomalySettings) -> Trained:
        return self.train(settings)

    def train(self, settings: AnomalySettings) -> Trained:
        cuts = [round(len(rows) * (1 - VALIDATION_SHARE)) for rows in self._standard]
        earlier = [rows[:cut] for rows, cut in zip(self._standard, cuts, strict=True)]
        later = [rows[cut:] for rows, cut in zip(self._standard, cuts, strict=True)]
        lags = settings.lags or predictor.best_lags(earlier, later)
        if lags >= max(map(len, later)):
            raise InputError(f"--lags {lags} needs longer recordings. Record more normal running.")
        taps = predictor.fitted_taps(self._standard, lags)
        departures = predictor.departures(predictor.windows_of(self._standard, lags), taps)
        sizes = predictor.rms(departures).clip(predictor.LEAST_DEPARTURE)
        normal = predictor.normal_running(departures / sizes)
        note(
            f"Each column is predicted from its last {lags} rows. The threshold is "
            f"{normal.threshold:.1f} deviations."
        )
        unseen = predictor.departures(
            predictor.windows_of(later, lags), predictor.fitted_taps(earlier, lags)
        )
        scores = Scores(examples=len(unseen), mae=float(np.abs(unseen / sizes).mean()))
        notes = Notes(
            table=self._recipe,
            validation=scores,
            normal=normal,
            seen=self._seen,
            takes_counts=all(map(are_counts, self._values)) or None,
        )

        import keras  # only now, so that a mistake in the data is named at once

        from edgernn.tasks.sequences.networks import normalization

        given = keras.Input((None, len(taps)), name="input")
        departure = keras.layers.DepthwiseConv1D(lags + 1, use_bias=False, name="departure")
        model = keras.Model(given, departure(normalization(self._spread, "scale_in")(given)))
        departure.set_weights([(taps.T / sizes)[..., None]])
        return Trained(model, notes, self._stretches(), units=0, swing=self._swing())

    def _stretches(self) -> np.ndarray:
        """Overlapping pieces of normal running, to calibrate on."""
        stretches = [
            rows[start : start + STRETCH_ROWS]
            for rows in self._values
            for start in range(0, len(rows) - STRETCH_ROWS + 1, STRETCH_ROWS // 4)
        ]
        return np.array(stretches[:: math.ceil(len(stretches) / MOST_STRETCHES)])

    def _swing(self) -> np.ndarray:
        """A stretch that strays far to each side, as anomalies will."""
        reach = np.maximum(REACH, np.abs(np.concatenate(self._standard)).max(axis=0))
        sides = np.sin(np.linspace(0, 2 * np.pi, STRETCH_ROWS))[:, None].round()  # 0, 1, 0, -1, 0
        return sides * reach * self._spread.deviation
