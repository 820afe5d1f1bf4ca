"""Put rows of a table through an export's row spotter."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from edgernn.data.arrays import buffer_of, named_inputs, numbers, read_arrays
from edgernn.data.data_sets import read_later_inputs
from edgernn.data.sounds import holds_sound, read_sounds
from edgernn.engines.encoding import encode_inputs, encode_readings, row_encoding
from edgernn.errors import InputError
from edgernn.formats.export_folder import Export
from edgernn.graph.alarm import Alarm
from edgernn.graph.model import IntegerModel
from edgernn.messages import listed, warn
from edgernn.tasks.running import check_counts
from edgernn.tasks.task import EventScore, EventTimeline

SHOWN_EVENTS = 100


def encoded_rows(model: IntegerModel, values: np.ndarray) -> tuple[np.ndarray, int]:
    """From (rows, columns), as NAME_quantize makes them; and how many values were clipped."""
    if isinstance(model.row_spotter, Alarm) and model.row_spotter.checks_sensors:
        return encode_readings(model, values)
    (port,) = model.graph.inputs
    buffers, clipped = encode_inputs(model, {port.name: buffer_of(port, values[None])})
    return buffers[port.name][0], clipped


@dataclass(frozen=True)
class RowStream:
    """Rows that a spotter is fed from a reset."""

    values: np.ndarray  # (rows, columns), in the model's own units
    places: np.ndarray  # of each row, among the rows of its table
    group: str | None = None


def read_streams(export: Export, table: Path | ArrayLike) -> list[RowStream]:
    """From a table, which has one for each group; or from a .npy file, an array or a sound file."""
    what = str(table) if isinstance(table, Path) else "The array"
    spectra = export.notes.column_spectra
    is_audio = bool(spectra and spectra.is_audio)
    if is_audio and isinstance(table, Path) and table.is_file() and holds_sound(table, "test"):
        assert export.notes.table
        sound = read_sounds(table, "test", export.notes.table.rate)[1]
        streams = [RowStream(sound.sequences.values, sound.table_rows)]
    elif isinstance(table, Path) and table.suffix.lower() != ".npy":
        streams = _streams_in_table(export, table)
    else:
        given = next(iter(read_arrays(table).values())) if isinstance(table, Path) else table
        values = _checked_rows(export, given, what)
        if is_audio and np.asarray(given).dtype.kind == "f" and not (np.abs(values) > 1).any():
            values = values * 32768
        streams = [RowStream(values, np.arange(len(values)))]
    for stream in streams:
        check_counts(export, np.nan_to_num(stream.values))
    needed = export.manifest.window or export.model.graph.shortest_length
    needed = spectra.spectra.rows_for(needed) if spectra else needed
    long_enough = [stream for stream in streams if len(stream.values) >= needed]
    if not long_enough:
        raise InputError(f"{what} is too short: the model needs {needed} rows.")
    if short := [str(stream.group) for stream in streams if len(stream.values) < needed]:
        warn(f"Left out, as shorter than {needed:,} rows: {listed(short)}.")
    return long_enough


def _checked_rows(export: Export, rows: ArrayLike, what: str) -> np.ndarray:
    (port,), given = export.model.graph.inputs, numbers(rows, what)
    width = len(row_encoding(export.model).scale) if export.notes.column_spectra else port.width
    is_one_column = len(given.shape) == 1 and width == 1
    if given.shape[1:] != (width,) and not is_one_column:
        raise InputError(
            f"{what} has the shape {given.shape}, but the model takes (rows, {width})."
        )
    if export.notes.sensors:  # an alarm, for which NaN is a missing value
        return np.asarray(given, np.float32).reshape(-1, width)
    sequence = np.asarray(given)[None]
    return named_inputs(sequence, {port.name: (None, width)}, what)[port.name][0]


def _streams_in_table(export: Export, path: Path) -> list[RowStream]:
    """A stream runs on where the clock breaks off, as it would on the device."""
    recipe = export.notes.table
    assert recipe
    if path.is_dir():
        raise InputError(f"{path} is a folder. Give one table, with a row for each moment.")
    if not recipe.columns and not (recipe.layout == "lines" and recipe.target is None):
        raise InputError(
            "The model was not trained on tables with named columns. Give its rows as a .npy file."
        )
    recordings = read_later_inputs(path, "test", export.notes)
    groups, sequences = recordings.series or recordings.groups, recordings.sequences
    firsts = [n for n in range(len(groups)) if n == 0 or groups[n] != groups[n - 1]]
    edges = sequences.starts[firsts[1:]]
    has_groups = len(firsts) > 1 and recipe.layout != "lines"
    return [
        RowStream(values, np.sort(places), groups[first] if has_groups else None)
        for first, values, places in zip(
            firsts,
            np.split(sequences.values, edges),
            np.split(recordings.table_rows, edges),
            strict=True,
        )
    ]


def spans_of(labels: np.ndarray) -> np.ndarray:
    """Each run of one label, as its first row, one past its last, and the label."""
    edges = np.concatenate([[0], np.flatnonzero(np.diff(labels)) + 1, [len(labels)]])
    return np.column_stack([edges[:-1], edges[1:], labels[edges[:-1]]]).astype(int)


def event_score(label: str, true: np.ndarray, found: np.ndarray) -> EventScore:
    """Each array has one label's spans, in order."""

    def unmatched(spans: np.ndarray, others: np.ndarray) -> int:
        """A span overlaps no other if all those that begin before its end are over by its start."""
        begun = np.searchsorted(others[:, 0], spans[:, 1])
        ended = np.searchsorted(others[:, 1], spans[:, 0], "right")
        return int(np.sum(begun <= ended))

    return EventScore(
        label=label,
        events=len(true),
        missed=unmatched(true, found),
        false_events=unmatched(found, true),
    )


def timeline(rows: int, true: np.ndarray, found: np.ndarray) -> EventTimeline:
    """The stream's start, up to where either kind of span would number over SHOWN_EVENTS."""
    shown = rows
    for spans in (true, found):
        if len(spans) > SHOWN_EVENTS:
            shown = min(shown, int(spans[SHOWN_EVENTS, 0]))
    return EventTimeline(
        rows=shown,
        true=true[true[:, 0] < shown].tolist(),
        found=found[found[:, 0] < shown].tolist(),
    )
