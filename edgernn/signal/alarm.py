"""From an alarm's departures and sensor faults to events, in the integers that the device uses."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from edgernn.engines.encoding import missing_mark, stored
from edgernn.engines.reference import Reference
from edgernn.graph.alarm import (
    AVERAGE_BITS,
    BASELINE_BITS,
    HIGHEST_SCORE,
    SETTLING_BITS,
    Alarm,
    Kind,
)
from edgernn.graph.model import IntegerModel
from edgernn.messages import progress
from edgernn.signal.row_events import Event, Moment
from edgernn.signal.sensors import Steps, checked_rows, steps_of

ANOMALY = "anomaly"  # the label of every event
STEPS_AT_ONCE = 1024


@dataclass(frozen=True)
class AlarmEvent(Event):
    kind: int = 0
    band: int = 0  # of a spectrum


def alarm_moments(
    model: IntegerModel, rows: np.ndarray, network: Reference | None = None
) -> Iterator[Moment]:
    """The numpy twin of NAME_spotter_feed, from a reset, on a recording's encoded rows."""
    assert isinstance(model.row_spotter, Alarm)
    steps = steps_of(model.row_spotter, rows, missing_mark(model))
    return with_last_rows(model, rows, moments_after(model, steps, network))


def with_last_rows(
    model: IntegerModel, rows: np.ndarray, moments: Iterable[Moment]
) -> Iterator[Moment]:
    """Adds a moment for a recording's rows after its last whole frame.

    A device judges such rows with its next frame. Here none comes, so the last spectrum stands for
    them, and their sensors' faults count as they would then.
    """
    alarm, last = model.row_spotter, None
    assert isinstance(alarm, Alarm)
    for last in moments:
        yield last
    if not last or not (left := alarm.rows_after_last_step(len(rows))):
        return
    faults = checked_rows(alarm, rows, missing_mark(model))[1][-left:].max(axis=0)
    event, kind = last.event, int(faults.max())
    assert isinstance(event, AlarmEvent)
    if kind and not event.is_open:
        event = AlarmEvent(len(rows) - left, is_open=True)
    if kind > event.kind:
        event = replace(event, score=HIGHEST_SCORE, column=int(faults.argmax()), kind=kind, band=0)
    if event.is_open:
        event = replace(event, end_row=len(rows))
    yield Moment(len(rows), np.where(faults > 0, HIGHEST_SCORE, last.scores), event)


def moments_after(
    model: IntegerModel, steps: Steps, network: Reference | None = None
) -> Iterator[Moment]:
    assert isinstance(model.row_spotter, Alarm)
    network, judge = network or Reference(model.graph.stages[0]), _Judge(model.row_spotter)
    network.reset(1)
    for first in progress(range(0, len(steps.ends), STEPS_AT_ONCE), "Watching"):
        part = slice(first, first + STEPS_AT_ONCE)
        outputs = stored(model, network.go_on(steps.inputs[None, part])[0]).astype(np.int64)
        yield from map(judge.take, outputs, steps.faults[part], steps.ends[part].tolist())


class _Judge:
    """As the C of templates/part_alarm.jinja."""

    def __init__(self, alarm: Alarm) -> None:
        self._alarm, self._threshold = alarm, int(alarm.thresholds[0])
        self._levels = self._baselines = np.zeros(len(alarm.usual_sizes), np.int64)
        self._sizes = alarm.usual_sizes.astype(np.int64) << AVERAGE_BITS
        self._reach = 0 if alarm.wanders is None else alarm.wanders.astype(int) << AVERAGE_BITS
        places = np.arange(len(alarm.usual_sizes)) % alarm.signals_per_column
        self._is_relation = (places > 0) & (alarm.spectra is None)
        self._event, self._blame = AlarmEvent(), (0, 0)
        self._steps = self._rows = 0

    def take(self, outputs: np.ndarray, faults: np.ndarray, rows: int) -> Moment:
        alarm, first_row = self._alarm, self._rows
        self._steps, self._rows = self._steps + 1, rows
        scores = self._scores(outputs) if self._steps > alarm.warm_up else 0 * outputs
        by_column = scores.reshape(alarm.columns, -1).max(axis=1)
        by_column[faults > 0] = HIGHEST_SCORE
        score, event = int(by_column.max()), self._event
        if event.is_open and 8 * score >= alarm.holds * self._threshold:
            event = replace(event, end_row=rows, score=max(event.score, score))
        elif score >= self._threshold:
            event, self._blame = AlarmEvent(first_row, rows, 0, score, is_open=True), (-1, 0)
        elif event.is_open:
            event = replace(event, is_open=False)
        self._event = self._with_blame(event, scores, faults) if event.is_open else event
        return Moment(rows, by_column, self._event)

    def _scores(self, outputs: np.ndarray) -> np.ndarray:
        alarm, departures = self._alarm, (outputs << AVERAGE_BITS) - self._baselines
        self._levels = self._levels + ((departures - self._levels) >> alarm.smoothing_bits)
        self._sizes = self._sizes + ((np.abs(departures) - self._sizes) >> alarm.smoothing_bits)
        by_level = (np.abs(self._levels) >> AVERAGE_BITS) * alarm.level_gains
        by_size = ((self._sizes >> AVERAGE_BITS) - alarm.usual_sizes) * alarm.size_gains
        scores = np.minimum(np.maximum(by_level, by_size) >> alarm.shift, HIGHEST_SCORE)
        if not self._event.is_open:  # a baseline must not learn a fault, or its first jolt
            is_settling = self._steps <= alarm.settled_after
            moved = departures >> (SETTLING_BITS if is_settling else BASELINE_BITS)
            moved[scores >= self._threshold] = 0
            self._baselines = (self._baselines + moved).clip(-self._reach, self._reach)
        return scores

    def _with_blame(self, event: AlarmEvent, scores: np.ndarray, faults: np.ndarray) -> AlarmEvent:
        """A sensor's fault comes first, then a column that departs by itself, then a relation.

        A relation shows in all its columns, so it says least about which of them is wrong.
        """
        if faults.any():
            blame, column, band = (int(faults.max()), 0), int(faults.argmax()), 0
            kind = int(faults.max())
        else:
            ranks = (scores >= self._threshold) & ~self._is_relation
            signal = int((ranks * (HIGHEST_SCORE + 1) + scores).argmax())
            blame, kind = (int(ranks[signal]), int(scores[signal])), self._kind_of(signal)
            column, band = divmod(signal, self._alarm.signals_per_column)
        if blame <= self._blame:
            return event
        self._blame = blame
        return replace(event, column=column, kind=kind, band=band if kind == Kind.SPECTRUM else 0)

    def _kind_of(self, signal: int) -> Kind:
        if self._alarm.spectra:
            return Kind.SPECTRUM
        if self._is_relation[signal]:
            return Kind.RELATION
        is_one_sided = 4 * abs(self._levels[signal]) >= 3 * self._sizes[signal]
        return Kind.SHIFT if is_one_sided else Kind.NOISE
