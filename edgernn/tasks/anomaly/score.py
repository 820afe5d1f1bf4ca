"""An alarm scores by its rows, where they have labels."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from edgernn.data.answers import Answers, Network
from edgernn.data.data_sets import read_later_data
from edgernn.formats.export_folder import Export
from edgernn.messages import progress
from edgernn.signal.row_events import ANOMALY, events_in, moments
from edgernn.tasks.sequences.events import encoded_rows, event_score, spans_of, timeline
from edgernn.tasks.task import Evaluation

SHOWN_SCORES = 1200


@dataclass(frozen=True)
class Departures:
    """Recordings, for which the right answer is no departure at all."""

    recordings: list[np.ndarray]

    @property
    def rows(self) -> np.ndarray:
        return np.concatenate(self.recordings)

    def answers(self, network: Network) -> Answers:
        outputs = np.concatenate(
            [network(rows[None])[0] for rows in progress(self.recordings, "Scoring")]
        )
        return Answers(outputs, np.zeros_like(outputs), [])


def with_alarms(evaluation: Evaluation, export: Export, path: Path) -> Evaluation:
    """Each recording starts from a reset."""
    model = export.model
    assert model.row_spotter
    recordings = read_later_data(path, export.notes).sequences
    is_raised, scores = np.zeros(len(recordings.values), bool), np.zeros(len(recordings.values))
    for start, length in zip(recordings.starts, recordings.lengths, strict=True):
        encoded, _ = encoded_rows(model, recordings.values[start : start + length])
        events_by_row = []
        for moment in moments(model, encoded):
            scores[start + moment.rows - 1] = moment.scores.max() / model.row_spotter.thresholds[0]
            events_by_row.append(moment.event)
        for event in events_in(iter(events_by_row)):
            is_raised[start + event.row : start + event.end_row] = True
    marks = recordings.targets
    true, found = _spans_where(marks == 1), _spans_where(is_raised)
    shown = timeline(len(marks), true, found)
    parts = np.array_split(scores[: shown.rows], min(shown.rows, SHOWN_SCORES))
    peaks = [round(float(part.max()), 3) for part in parts]
    evaluation = replace(evaluation, timeline=replace(shown, scores=peaks))
    is_labelled = ~np.isnan(marks)
    if not is_labelled.any():
        return evaluation
    confusion = np.zeros((2, 2), int)
    np.add.at(confusion, (marks[is_labelled].astype(int), is_raised[is_labelled].astype(int)), 1)
    (quiet, false), (missed, caught) = confusion.tolist()
    return replace(
        evaluation,
        labels=["normal", ANOMALY],
        confusion=confusion.tolist(),
        events=[event_score(ANOMALY, true, found)],
        f1=2 * caught / max(2 * caught + false + missed, 1),
        false_alarm_rate=false / max(false + quiet, 1),
        missed_alarm_rate=missed / max(missed + caught, 1),
    )


def _spans_where(is_set: np.ndarray) -> np.ndarray:
    spans = spans_of(is_set.astype(int))
    return spans[spans[:, 2] == 1]
