"""Read tables in which each row is one moment."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from edgernn.data.files import Files
from edgernn.data.names import pieces_of, plain, vocabulary
from edgernn.data.reading import clocks, rates
from edgernn.data.reading.labels import labels_in_paths, numbered
from edgernn.data.reading.recordings import Recordings, end_to_end
from edgernn.data.reading.tracks import Track, recordings_in, tracks_of
from edgernn.data.tables.sequences import Rule
from edgernn.data.tables.table import Table
from edgernn.errors import InputError
from edgernn.formats.recipe import Recipe

NORMAL_WORDS = vocabulary("0 normal false no ok good healthy none")


@dataclass(frozen=True)
class Stretch:
    """One recording, as rows of a table."""

    table: Table
    rows: np.ndarray
    name: str
    keys: tuple[str, ...]  # of its track
    number: int  # among the recordings of its track
    positions: np.ndarray | None  # of the model's rows among its own, if their rates differ

    def of(self, values: np.ndarray) -> np.ndarray:
        """Its part of a table's (rows, columns), at the model's rate."""
        if self.positions is None:
            return values[self.rows]
        values = values[self.rows]
        is_missing = np.isnan(values)
        if not is_missing.any():
            return rates.resampled(values, self.positions)
        is_touched = rates.resampled(is_missing.astype(float), self.positions) > 0
        return np.where(is_touched, np.nan, rates.resampled(np.nan_to_num(values), self.positions))

    @property
    def nearest_rows(self) -> np.ndarray:
        """For each row at the model's rate."""
        if self.positions is None:
            return self.rows
        return self.rows[np.rint(self.positions).astype(int)]


class RowReader:
    """The inputs of all recordings, to which each method adds one kind of answer."""

    def __init__(self, files: Files, recipe: Recipe) -> None:
        self._files, self._recipe = files, recipe
        self._stretches = {table: _stretches_of(table, recipe) for table in files.tables}
        self._all = [stretch for found in self._stretches.values() for stretch in found]
        self._rows = [stretch.nearest_rows for stretch in self._all]
        self._lengths = np.array([len(rows) for rows in self._rows])

    def without_answers(self) -> Recordings:
        return self._recordings(np.zeros(len(self._all)), "whole", [])

    def with_answers(self, labels: list[str] | None) -> Recordings:
        """`labels` are the model's, or None to take them from the data."""
        recipe = self._recipe
        if recipe.layout == "folders":
            return self._with_file_labels(labels)
        if recipe.remaining:
            left = np.concatenate([np.arange(length)[::-1] for length in self._lengths])
            capped = np.minimum(left, recipe.remaining).astype(np.float32)
            return self._recordings(capped[:, None], "every", [])
        if recipe.outputs:
            return self._recordings(self._numbers(recipe.outputs), "every", [])
        assert recipe.target
        if recipe.horizon:
            return self._with_forecasts(recipe.target)
        return self._with_row_labels(recipe.target, labels)

    def with_anomalies(self) -> Recordings:
        """A row's answer is 1 in an anomaly, 0 where it is normal, and NaN if no column says."""
        marks = self._at_each_row(lambda table: _anomaly_marks(table, self._recipe.target))
        return self._recordings(marks, "every", [])

    def _with_file_labels(self, known: list[str] | None) -> Recordings:
        words = labels_in_paths(self._files, known or self._recipe.classes)
        labels, indices = numbered(words, known, self._files.path)
        targets = np.repeat(indices, [len(found) for found in self._stretches.values()])
        if self._recipe.carry_state:
            recordings = self._recordings(np.repeat(targets, self._lengths), "every", labels)
        else:
            recordings = self._recordings(targets, "whole", labels)
        groups = [
            self._group_in_folder(stretch, labels[target])
            for stretch, target in zip(self._all, targets, strict=True)
        ]
        return replace(recordings, groups=groups)

    def _group_in_folder(self, stretch: Stretch, label: str) -> str:
        """One person's recordings usually share a folder or a name, apart from the label."""
        if stretch.keys:
            return stretch.keys[0]
        folders = self._files.folders[stretch.table]
        if others := [name for name in folders if not _holds(name, label)]:
            return plain(others[0])
        name = plain(stretch.table.path.stem).replace(plain(label), "")
        is_a_take = self._recipe.recording_rows or "empty lines" in self._recipe.cuts
        return f"{name}, recording {stretch.number + 1}" if is_a_take else name

    def _with_row_labels(self, column: str, known: list[str] | None) -> Recordings:
        words: list[str] = []

        def codes_of(table: Table) -> np.ndarray:
            distinct, codes = table.words(column)
            words.extend(distinct)
            return codes + len(words) - len(distinct)

        codes = self._at_each_row(codes_of)
        labels, indices = numbered(words, known, f"The column {column!r} of {self._files.path}")
        return self._recordings(indices[codes], "every", labels)

    def _with_forecasts(self, column: str) -> Recordings:
        horizon, series = self._recipe.horizon, self._numbers([column])[:, 0]
        ahead = sliding_window_view(np.pad(series[1:], (0, horizon)), horizon)
        recordings = self._recordings(ahead, "every" if self._recipe.carry_state else "last", [])
        # A recording's last rows are answers only.
        shortened = replace(recordings.sequences, lengths=self._lengths - horizon)
        return replace(recordings, sequences=shortened, groups=recordings.series)

    def _numbers(self, columns: list[str]) -> np.ndarray:
        parts = []
        for table, stretches in self._stretches.items():
            values = (
                table.readings(columns) if self._files.may_lack_values else table.numbers(columns)
            )
            parts += [stretch.of(values) for stretch in stretches]
        return np.concatenate(parts)

    def _at_each_row(self, column_of: Callable[[Table], np.ndarray]) -> np.ndarray:
        """For values that cannot be interpolated."""
        columns = {table: column_of(table) for table in self._stretches}
        pairs = zip(self._all, self._rows, strict=True)
        return np.concatenate([columns[stretch.table][rows] for stretch, rows in pairs])

    def _recordings(self, targets: np.ndarray, rule: Rule, labels: list[str]) -> Recordings:
        values, names = self._numbers(self._recipe.columns), [s.name for s in self._all]
        keys = [s.keys or (s.table.path.name,) for s in self._all]
        groups, series = [key[0] for key in keys], list(map(", ".join, keys))
        sequences = end_to_end(values, self._lengths, names, targets, rule, labels)
        return Recordings(sequences, groups, np.concatenate(self._rows), series)


def _holds(name: str, label: str) -> bool:
    return set(map(plain, pieces_of(label))) <= set(map(plain, pieces_of(name)))


def _stretches_of(table: Table, recipe: Recipe) -> list[Stretch]:
    stretches = []
    for track in tracks_of(table, recipe):
        steps = _steps_to_resample(track, recipe)
        parts = recordings_in(track, recipe)
        for number, part in enumerate(parts):
            name = f"{track}, recording {number + 1}" if len(parts) > 1 else str(track)
            positions = None if steps is None else rates.positions_at(steps[part][1:])
            stretches.append(Stretch(table, track.rows[part], name, track.keys, number, positions))
    return stretches


def _steps_to_resample(track: Track, recipe: Recipe) -> np.ndarray | None:
    """The time before each of its rows, in the model's rows. None if it has the model's rate."""
    if not recipe.resamples or not recipe.step or track.times is None:
        return None
    paces = [part.step for part in track.by_pace() if part.step]
    if not paces:
        return None
    usual = float(np.median(paces))
    scale = (1 if recipe.has_unit else rates.in_unit_of(recipe.step, usual) / usual) / recipe.step
    if (slowest := scale * max(paces)) > rates.MOST_UPSAMPLING:
        raise InputError(
            f"{track} has {slowest:,.0f} times too few rows a second to be resampled; the "
            f"limit is {rates.MOST_UPSAMPLING}. Record it faster, or train with a lower --rate."
        )
    if len(paces) > 1:  # its rate changes, so each row goes by its own time
        steps = np.diff(track.times, prepend=track.times[0])
        return scale * np.clip(steps, 0, clocks.GAP_STEPS * max(paces))
    return np.full(len(track.rows), scale * usual) if rates.differ(scale * usual, 1) else None


def _anomaly_marks(table: Table, column: str | None) -> np.ndarray:
    if column is None or not table.has(column):
        return np.full(len(table), np.nan)
    words, codes = table.words(column)
    is_normal = np.array([plain(word) in NORMAL_WORDS for word in words])
    if not is_normal.any() and len(words) > 1:
        raise InputError(
            f"The column {column!r} of {table.path} holds {', '.join(words[:5])}. Write 0 or "
            "normal in the rows that are normal."
        )
    return 1.0 - is_normal[codes]
