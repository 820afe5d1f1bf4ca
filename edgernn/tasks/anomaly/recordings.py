"""An alarm's data, from tables or sound files, and the network's inputs for it."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from edgernn.data.data_sets import read_later_data, read_later_inputs, read_training_data
from edgernn.data.guessing.goal import LearningGoal
from edgernn.data.guessing.ranges import thinned, usual_ranges
from edgernn.data.options import FOR_TABLES
from edgernn.data.reading.recordings import Recordings
from edgernn.data.sounds import holds_sound, read_sounds
from edgernn.data.splits import Part
from edgernn.engines.encoding import encode, sample_encoding
from edgernn.errors import InputError
from edgernn.formats.alarm_notes import SpectraNote
from edgernn.formats.notes import Notes
from edgernn.formats.recipe import Recipe
from edgernn.messages import note, warn
from edgernn.signal.column_spectra import band_features
from edgernn.signal.sensors import with_readings_held
from edgernn.tasks.anomaly.settings import AnomalySettings

MOST_READINGS = 32_000_000


@dataclass(frozen=True)
class NormalRunning:
    recipe: Recipe
    recordings: list[np.ndarray]  # each (rows, columns)
    is_audio: bool


def read_normal_running(path: Path, settings: AnomalySettings) -> NormalRunning:
    """Without the rows that are labelled as anomalies. A recording ends at each of those."""
    if is_audio := holds_sound(path, "train"):
        settings.data.refuse(FOR_TABLES, "to audio")
        settings.refuse(["watch"], "to audio")
        recipe, read = read_sounds(path, "train", settings.data.rate)
    else:
        data = read_training_data(path, settings.data, LearningGoal(is_normal_running=True))
        recipe, read = data.recipe, data.everything
    values, is_marked = read.sequences.values, read.sequences.targets == 1
    if values.size > MOST_READINGS:
        raise InputError(f"{path} has over {MOST_READINGS:,} values, the limit. Give part of it.")
    if is_marked.all():  # such as a label that names the machine's state
        warn(f"No row of {path} is labelled 0 or normal, so all of it is learnt as normal.")
        is_marked[:] = False
    if is_marked.any():
        note(f"Left out: {is_marked.sum():,} rows that are labelled as anomalies.")
        recipe = replace(recipe, ranges=usual_ranges(thinned([values[~is_marked]])))
    starts = np.union1d(read.sequences.starts, np.flatnonzero(np.diff(is_marked)) + 1)
    parts = zip(starts, np.split(values, starts[1:]), strict=True)
    return NormalRunning(recipe, [rows for start, rows in parts if not is_marked[start]], is_audio)


def later_recordings(path: Path, notes: Notes, part: Part | None = None) -> Recordings:
    """A part without its labels, or else the test part with them. A missing value is NaN."""
    assert notes.table
    if notes.column_spectra and notes.column_spectra.is_audio and holds_sound(path, part or "test"):
        return read_sounds(path, part or "test", notes.table.rate)[1]
    return read_later_inputs(path, part, notes) if part else read_later_data(path, notes)


def network_inputs(recordings: Recordings, notes: Notes, path: Path) -> list[np.ndarray]:
    """For each recording. As on the device, a missing value is the reading before it."""
    sequences = recordings.sequences
    parts = np.split(sequences.values, sequences.starts[1:])
    if notes.sensors and np.isnan(sequences.values).any():
        middles = [(sensor.low + sensor.high) / 2 for sensor in notes.sensors]
        parts = [_held(rows, middles) for rows in parts]
    if not (spectra := notes.column_spectra):
        return parts
    assert notes.normal
    needed = spectra.spectra.rows_for((notes.normal.lags or 0) + 2)
    if short := [n for n, rows in enumerate(parts) if len(rows) < needed]:
        name = sequences.names[short[0]] if sequences.names else path
        raise InputError(f"{name} is too short: the model needs {needed:,} rows.")
    return [band_inputs(spectra, rows) for rows in parts]


def band_inputs(spectra: SpectraNote, rows: np.ndarray) -> np.ndarray:
    """The front end's very integers."""
    samples, _ = encode(sample_encoding(spectra.offsets, spectra.scales), rows)
    return band_features(spectra.spectra, samples).astype(np.float32)


def _held(rows: np.ndarray, firsts: list[float]) -> np.ndarray:
    columns = zip(rows.T, ~np.isnan(rows.T), firsts, strict=True)
    return np.column_stack([with_readings_held(*column) for column in columns])
