"""Put rows of a table through an export's row spotter."""

from pathlib import Path

import numpy as np

from edgernn.data.tables.text_layouts import read_unlabelled
from edgernn.engines.encoding import encode_inputs
from edgernn.errors import InputError
from edgernn.formats.export_folder import Export
from edgernn.graph.model import IntegerModel
from edgernn.messages import warn
from edgernn.tasks.task import EventScore, Timeline

SHOWN_EVENTS = 100


def encoded_rows(model: IntegerModel, values: np.ndarray) -> tuple[np.ndarray, int]:
    """From (rows, columns), as NAME_quantize makes them; and how many values were clipped."""
    port = model.graph.inputs[0]
    if port.mask_value is not None:
        used = (values != np.float32(port.mask_value)).any(axis=1, keepdims=True)
        values = np.hstack([values * used, used])
    buffers, clipped = encode_inputs(model, {port.name: values})
    return buffers[port.name], clipped


def read_rows(export: Export, table: Path) -> np.ndarray:
    recipe = export.notes.table
    assert recipe
    if table.is_dir():
        raise InputError(f"{table} is a folder. Give one table, with a row for each moment.")
    if not recipe.columns:
        raise InputError(
            "The model was not trained on tables with named columns, so it reads none."
        )
    rows, clipped = encoded_rows(export.model, read_unlabelled(table, recipe).values)
    needed = export.manifest.window or export.model.graph.shortest_length
    if len(rows) < needed:
        raise InputError(f"{table} is too short: the model needs {needed} rows.")
    if clipped:
        warn(f"{clipped:,} input values lay outside the calibrated range and were clipped.")
    return rows


def spans_of(labels: np.ndarray) -> np.ndarray:
    """Each run of one label, as its first row, one past its last, and the label."""
    edges = np.concatenate([[0], np.flatnonzero(np.diff(labels)) + 1, [len(labels)]])
    return np.column_stack([edges[:-1], edges[1:], labels[edges[:-1]]]).astype(int)


def event_score(label: str, true: np.ndarray, found: np.ndarray) -> EventScore:
    """Each array has one label's spans, in order."""

    def unmatched(spans: np.ndarray, others: np.ndarray) -> int:
        begun = np.searchsorted(others[:, 0], spans[:, 1])
        return int(np.sum(begun <= np.searchsorted(others[:, 1], spans[:, 0], "right")))

    return EventScore(
        label=label,
        events=len(true),
        missed=unmatched(true, found),
        false_events=unmatched(found, true),
    )


def timeline(rows: int, true: np.ndarray, found: np.ndarray) -> Timeline:
    shown = min(
        [rows, *(int(own[SHOWN_EVENTS, 0]) for own in (true, found) if len(own) > SHOWN_EVENTS)]
    )
    true, found = (own[own[:, 0] < shown] for own in (true, found))
    return Timeline(rows=shown, true=true.tolist(), found=found.tolist())
