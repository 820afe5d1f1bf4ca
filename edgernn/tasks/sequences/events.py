"""Put rows of a table through an export's row spotter."""

from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from edgernn.data.arrays import buffer_of, named_inputs, numbers, read_arrays
from edgernn.data.tables.text_layouts import read_unlabelled
from edgernn.engines.encoding import encode_inputs
from edgernn.errors import InputError
from edgernn.formats.export_folder import Export
from edgernn.graph.model import IntegerModel
from edgernn.tasks.task import EventScore, Timeline

SHOWN_EVENTS = 100


def encoded_rows(model: IntegerModel, values: np.ndarray) -> tuple[np.ndarray, int]:
    """From (rows, columns), as NAME_quantize makes them; and how many values were clipped."""
    (port,) = model.graph.inputs
    buffers, clipped = encode_inputs(model, {port.name: buffer_of(port, values[None])})
    return buffers[port.name][0], clipped


def read_rows(export: Export, table: Path | ArrayLike) -> np.ndarray:
    """(rows, columns) in the model's own units, from a table, a .npy file or an array."""
    recipe, (port,) = export.notes.table, export.model.graph.inputs
    assert recipe
    what = str(table) if isinstance(table, Path) else "The array"
    if not isinstance(table, Path) or table.suffix.lower() == ".npy":
        given = numbers(
            next(iter(read_arrays(table).values())) if isinstance(table, Path) else table, what
        )
        if given.shape[1:] != (port.width,) and (given.shape[1:], port.width) != ((), 1):
            raise InputError(
                f"{what} has the shape {given.shape}, but the model takes (rows, {port.width})."
            )
        sequence = np.asarray(given)[None]
        values = named_inputs(sequence, {port.name: (None, port.width)}, what)[port.name][0]
    elif table.is_dir():
        raise InputError(f"{table} is a folder. Give one table, with a row for each moment.")
    elif not recipe.columns:
        raise InputError(
            "The model was not trained on tables with named columns. Give its rows as a .npy file."
        )
    else:
        values = read_unlabelled(table, recipe).values
    needed = export.manifest.window or export.model.graph.shortest_length
    if len(values) < needed:
        raise InputError(f"{what} is too short: the model needs {needed} rows.")
    return values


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


def timeline(rows: int, true: np.ndarray, found: np.ndarray) -> Timeline:
    """The stream's start, up to where either kind of span would number over SHOWN_EVENTS."""
    shown = rows
    for spans in (true, found):
        if len(spans) > SHOWN_EVENTS:
            shown = min(shown, int(spans[SHOWN_EVENTS, 0]))
    return Timeline(
        rows=shown,
        true=true[true[:, 0] < shown].tolist(),
        found=found[found[:, 0] < shown].tolist(),
    )
