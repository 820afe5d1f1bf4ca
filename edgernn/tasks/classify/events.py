"""Score a classifier by the events that its spotter gives on a stream."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from edgernn.data.data_sets import read_later_data
from edgernn.formats.export_folder import Export
from edgernn.signal.row_events import events_in, is_quiet, moments
from edgernn.tasks.sequences.events import encoded_rows, event_score, spans_of, timeline
from edgernn.tasks.task import Evaluation


def with_events(evaluation: Evaluation, export: Export, path: Path) -> Evaluation:
    """The recordings go end to end, in an order that mixes the labels."""
    recipe, labels = export.notes.table, export.notes.labels
    if not recipe or not recipe.columns:
        return evaluation
    recordings = read_later_data(path, export.notes).sequences
    parts, spans, rows = [], [], 0
    for place in np.random.default_rng(0).permutation(len(recordings)):
        start, length = recordings.starts[place], recordings.lengths[place]
        parts.append(recordings.values[start : start + length])
        if recordings.rule == "every":
            labelled = spans_of(recordings.targets[start : start + length])
        else:
            labelled = np.array([[0, length, recordings.targets[place]]])
        spans.append(labelled + np.array([rows, rows, 0]))
        rows += int(length)
    encoded = encoded_rows(export.model, np.concatenate(parts))[0]
    events = events_in(moment.event for moment in moments(export.model, encoded))
    true = np.concatenate(spans)
    found = np.array([[e.row, e.end_row, e.label] for e in events], int).reshape(-1, 3)
    scores = [
        event_score(label, true[true[:, 2] == place], found[found[:, 2] == place])
        for place, label in enumerate(labels)
        if not is_quiet(label)
    ]
    return replace(evaluation, events=scores, timeline=timeline(rows, true, found))
