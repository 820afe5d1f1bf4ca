"""An alarm's events in the user's terms: names, kinds and frequencies."""

from collections.abc import Iterable

import numpy as np

from edgernn.formats.export_folder import Export
from edgernn.formats.record import Record, optional
from edgernn.graph.alarm import DEVIATION_ONE, Alarm, Kind
from edgernn.signal.alarm import AlarmEvent
from edgernn.signal.row_events import Moment
from edgernn.tasks.task import EventTimeline

MOST_BLAMED = 3


class Finding(Record):
    row: int
    end_row: int  # one past its last
    score: float  # in standard deviations of normal running
    column: str  # that is most to blame
    blamed: list[str]  # that one, and then any others that passed the threshold, the worst first
    kind: str | None = optional()  # which an export from before sensors were checked does not say
    band_hz: list[float] | None = optional()  # for a new spectrum, the band that departed most


class AlarmTimeline(EventTimeline):
    columns: list[str]  # that scored highest
    column_scores: list[list[float]]  # for each of those, as `scores`
    findings: list[Finding]


def findings_in(moments: Iterable[Moment], export: Export) -> list[Finding]:
    """The moments are from one reset."""
    events: dict[int, AlarmEvent] = {}
    peaks: dict[int, np.ndarray] = {}
    for moment in moments:
        event = moment.event
        assert isinstance(event, AlarmEvent)
        if event.is_open:
            events[event.row] = event
            peaks[event.row] = np.maximum(peaks.get(event.row, 0), moment.scores)
    return [_finding(events[row], peaks[row], export) for row in events]


def _finding(event: AlarmEvent, peaks: np.ndarray, export: Export) -> Finding:
    alarm, recipe = export.model.row_spotter, export.notes.table
    assert isinstance(alarm, Alarm) and recipe
    worst_first = np.argsort(-peaks, kind="stable").tolist()
    others = [n for n in worst_first if n != event.column and peaks[n] >= alarm.thresholds[0]]
    band_hz = None
    if event.kind == Kind.SPECTRUM and alarm.spectra and recipe.rate:
        edges = alarm.spectra.edges[event.band : event.band + 2]
        band_hz = [round(edge * recipe.rate / alarm.spectra.points, 2) for edge in edges]
    return Finding(
        row=event.row,
        end_row=event.end_row,
        score=round(event.score / DEVIATION_ONE, 4),
        column=recipe.input_names[event.column],
        blamed=[recipe.input_names[n] for n in [event.column, *others][:MOST_BLAMED]],
        kind=Kind(event.kind).name.lower() if alarm.checks_sensors else None,
        band_hz=band_hz,
    )
