"""An alarm scores by its rows, where they have labels."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from edgernn.data.answers import Answers, Network
from edgernn.formats.export_folder import Export
from edgernn.messages import progress
from edgernn.signal.alarm import ANOMALY, alarm_moments
from edgernn.tasks.anomaly.findings import AlarmTimeline, Finding, findings_in
from edgernn.tasks.anomaly.recordings import later_recordings
from edgernn.tasks.sequences.events import encoded_rows, event_score, spans_of, timeline
from edgernn.tasks.task import Evaluation

SHOWN_SCORES, SHOWN_COLUMN_SCORES, SHOWN_COLUMNS = 1200, 300, 12


@dataclass(frozen=True)
class Departures:
    """The network's inputs for some recordings, to which the right answer is no departure."""

    inputs: list[np.ndarray]
    rows: np.ndarray  # that they were made of

    def answers(self, network: Network) -> Answers:
        outputs = np.concatenate([network(x[None])[0] for x in progress(self.inputs, "Scoring")])
        return Answers(outputs, np.zeros_like(outputs), [])


def with_alarms(evaluation: Evaluation, export: Export, path: Path) -> Evaluation:
    """Each recording starts from a reset."""
    recordings = later_recordings(path, export.notes).sequences
    findings, ends, scores = list[Finding](), list[int](), list[np.ndarray]()
    for start, length in zip(recordings.starts.tolist(), recordings.lengths, strict=True):
        encoded, _ = encoded_rows(export.model, recordings.values[start : start + length])
        moments = list(alarm_moments(export.model, encoded))
        ends += [start + moment.rows for moment in moments]
        scores += [moment.scores for moment in moments]
        findings += [
            replace(finding, row=start + finding.row, end_row=start + finding.end_row)
            for finding in findings_in(moments, export)
        ]
    marks, is_raised = recordings.targets, np.zeros(len(recordings.values), bool)
    for finding in findings:
        is_raised[finding.row : finding.end_row] = True
    true, found = _spans_where(marks == 1), _spans_where(is_raised)
    shown = timeline(len(marks), true, found)
    names, peaks, by_column = _shown_scores(export, np.array(ends), np.array(scores), shown.rows)
    evaluation = replace(
        evaluation,
        timeline=AlarmTimeline(
            **shown,
            scores=peaks,
            columns=names,
            column_scores=by_column,
            findings=[finding for finding in findings if finding.row < shown.rows],
        ),
    )
    is_labelled = ~np.isnan(marks)
    if not is_labelled.any():
        return evaluation
    cases = 2 * marks[is_labelled].astype(int) + is_raised[is_labelled]
    quiet, false, missed, caught = np.bincount(cases, minlength=4).tolist()
    return replace(
        evaluation,
        labels=["normal", ANOMALY],
        confusion=[[quiet, false], [missed, caught]],
        events=[event_score(ANOMALY, true, found)],
        f1=2 * caught / max(2 * caught + false + missed, 1),
        false_alarm_rate=false / max(false + quiet, 1),
        missed_alarm_rate=missed / max(missed + caught, 1),
    )


def _shown_scores(
    export: Export, ends: np.ndarray, scores: np.ndarray, rows: int
) -> tuple[list[str], list[float], list[list[float]]]:
    """The columns that score highest, the peaks of all columns over time, and those of each."""
    assert export.model.row_spotter and export.notes.table
    shares = scores[ends <= rows] / export.model.row_spotter.thresholds[0]

    def peaks(most: int) -> np.ndarray:
        count = min(len(shares), most)
        return np.maximum.reduceat(shares, np.arange(count) * len(shares) // count).round(3)

    chosen = np.sort(np.argsort(-shares.max(axis=0), kind="stable")[:SHOWN_COLUMNS])
    names = [export.notes.table.input_names[column] for column in chosen]
    by_column = peaks(SHOWN_COLUMN_SCORES).T[chosen]
    return names, peaks(SHOWN_SCORES).max(axis=1).tolist(), by_column.tolist()


def _spans_where(is_set: np.ndarray) -> np.ndarray:
    spans = spans_of(is_set.astype(int))
    return spans[spans[:, 2] == 1]
