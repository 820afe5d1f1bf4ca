"""Learn normal running: choose what to watch, fit the predictor, and say what was found."""

import math
from dataclasses import replace
from pathlib import Path

import numpy as np

from edgernn.data.marks import marks_of
from edgernn.data.splits import ARRAY_SUFFIXES, part_of
from edgernn.errors import InputError
from edgernn.formats.alarm_notes import Sensor, SpectraNote
from edgernn.formats.notes import Notes
from edgernn.formats.scores import Scores
from edgernn.graph.alarm import BAND_SMOOTHING_BITS, SMOOTHING_BITS
from edgernn.messages import listed, note, warn
from edgernn.quantizer.counts import MOST, are_counts
from edgernn.tasks.anomaly import account, limits, vibration
from edgernn.tasks.anomaly.compiling import CALIBRATED_SHARE
from edgernn.tasks.anomaly.fitting import LEAST_BAND_SHIFT, LinearFit
from edgernn.tasks.anomaly.normal import normal_running
from edgernn.tasks.anomaly.predictor import rms
from edgernn.tasks.anomaly.recordings import band_inputs, read_normal_running
from edgernn.tasks.anomaly.settings import AnomalySettings
from edgernn.training.trained import Trained

FEWEST_STEPS = 100  # on end
MOST_VALUES = 4_000_000  # that the network takes
STEPS_FOR_A_GRU, FEWEST_GRU_STEPS = 5000, 500  # to try one by default, and with --predictor gru
BAND_REACH = 16  # doublings of a band's energy, either way, that calibration goes to
JOLT = 8  # deviations by which calibration moves each input alone
STRETCH_STEPS, MOST_STRETCHES = 96, 256


class AlarmTrainer:
    def __init__(self, path: Path, settings: AnomalySettings) -> None:
        if part_of(path, "train").suffix.lower() in ARRAY_SUFFIXES:
            settings.refuse(["anomaly"], "to arrays")
        self._path, self._normal = path, read_normal_running(path, settings)
        recordings = self._normal.recordings
        self._check_length(FEWEST_STEPS)
        self._rows = np.concatenate(recordings)
        columns = zip(self._normal.recipe.input_names, self._rows.T, strict=True)
        if still := [name for name, values in columns if not np.ptp(values)]:
            warn(f"These never change, so how far they may stray is a guess: {listed(still)}.")
        # The ends of int16 must be free: one marks a missing value, and the others are past limits.
        self._are_counts = are_counts(self._rows) and np.abs(self._rows).max() < MOST
        self._spectra, self._sensors = self._front_end(settings)
        steps = [band_inputs(self._spectra, x) for x in recordings] if self._spectra else recordings
        self._inputs = [x for x in steps if len(x) >= FEWEST_STEPS // 10]
        if sum(x.size for x in self._inputs) > MOST_VALUES:
            raise InputError(f"{path} has over {MOST_VALUES:,} values, the limit. Give part of it.")

    def _check_length(self, needed: int) -> None:
        if max(map(len, self._normal.recordings)) < needed:
            raise InputError(
                f"{self._path} is too short: normal running needs {needed:,} rows on end."
            )

    def _front_end(self, settings: AnomalySettings) -> tuple[SpectraNote | None, list[Sensor]]:
        """The limits of slow sensors are not known until their predictor is."""
        recordings, rate = self._normal.recordings, self._normal.recipe.rate
        vibrates, spectra = vibration.vibrating(recordings, rate), vibration.spectra_at(rate)
        needed, is_audio = spectra.rows_for(FEWEST_STEPS), self._normal.is_audio
        if not (is_audio or settings.watch == "spectra"):
            if settings.watch == "rows" or not vibration.is_fast(vibrates, rate):
                return None, []
            if max(map(len, recordings)) < needed:
                if rate or len(self._rows) > needed // 4:  # many short, slow logs swing too
                    note(f"If this is vibration, give {needed:,} rows on end, for its spectrum.")
                return None, []
        self._check_length(needed)
        sensors = limits.fast_sensors(self._rows, vibrates | is_audio, spectra.points)
        takes_counts = is_audio or self._are_counts
        return vibration.spectra_note(spectra, sensors, takes_counts, is_audio), sensors

    def train(self, settings: AnomalySettings) -> Trained:
        fit, correction = self._fit(settings.lags), None
        if self._tries_a_gru(settings):
            from edgernn.tasks.anomaly.modes import LAGS, tried_correction

            short = self._fit(settings.lags or LAGS)
            correction = tried_correction(short, fit, is_demanded=settings.predictor == "gru")
        if correction:
            fit, departures = correction.fit, correction.departures
            unseen = correction.held_out_departures
            least = np.maximum(fit.least_departures, rms(unseen))  # it has seen most of the data
        else:
            departures, unseen = fit.departures, fit.held_out_departures
            least = fit.least_departures

        if self._spectra:
            sensors, reaches = self._sensors, np.full(len(fit.sizes), float(BAND_REACH))
        else:
            drifts, sizes = map(fit.of_each_column, (fit.predictor.drifts, fit.sizes))
            sensors = limits.slow_sensors(self._rows, drifts, sizes * fit.inputs.deviation)
            reaches = np.array([(s.high - s.low) / 2 for s in sensors]) / fit.inputs.deviation
        account.tell(self._normal.recipe, fit, sensors, self._spectra)

        shifts = fit.departures_after_shift(LEAST_BAND_SHIFT if self._spectra else 0)
        smoothing_bits = BAND_SMOOTHING_BITS if self._spectra else SMOOTHING_BITS
        notes = Notes(
            table=self._normal.recipe,
            history=correction.history if correction else [],
            validation=Scores(examples=len(unseen), mae=float(np.abs(unseen).mean())),
            normal=replace(
                normal_running(departures, least, shifts, smoothing_bits),
                lags=fit.predictor.lags,
                predictor="gru" if correction else "linear",
            ),
            sensors=sensors,
            column_spectra=self._spectra,
            seen=marks_of(self._rows),
            takes_counts=bool(self._spectra or self._are_counts) or None,
        )

        from edgernn.tasks.anomaly.network import alarm_network  # Keras loads only now

        model = alarm_network(fit, reaches, correction.model if correction else None)
        swing = _swing(reaches) * fit.inputs.deviation
        return Trained(model, notes, self._stretches(), units=0, swing=swing)

    def _fit(self, lags: int | None) -> LinearFit:
        return (LinearFit.of_bands if self._spectra else LinearFit.of_columns)(self._inputs, lags)

    def _tries_a_gru(self, settings: AnomalySettings) -> bool:
        steps = sum(len(x) for x in self._inputs if len(x) >= FEWEST_STEPS)
        if settings.predictor == "gru" and steps < FEWEST_GRU_STEPS:
            raise InputError(
                f"--predictor gru needs {FEWEST_GRU_STEPS} steps, and {self._path} gives {steps}."
            )
        return settings.predictor == "gru" or (not settings.predictor and steps >= STEPS_FOR_A_GRU)

    def _stretches(self) -> np.ndarray:
        """Overlapping pieces of normal running, to calibrate on."""
        stretches = [
            steps[start : start + STRETCH_STEPS]
            for steps in self._inputs
            for start in range(0, len(steps) - STRETCH_STEPS + 1, STRETCH_STEPS // 4)
        ]
        return np.array(stretches[:: math.ceil(len(stretches) / MOST_STRETCHES)])


def _swing(reaches: np.ndarray) -> np.ndarray:
    """A stretch that strays as faults will: all inputs towards both limits, and each alone."""
    ramp = np.interp(np.linspace(0, 4, STRETCH_STEPS), [0, 1, 3, 4], [0, 1, -1, 0])
    swing = CALIBRATED_SHARE * ramp[:, None] * reaches
    inputs = np.arange(len(reaches))
    steps = STRETCH_STEPS // 2 + 4 * inputs % (STRETCH_STEPS // 2 - 1)  # past the longest warm-up
    swing[steps, inputs] += JOLT
    return swing
