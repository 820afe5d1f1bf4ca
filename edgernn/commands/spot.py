"""edgernn spot"""

import io
import os
import sys
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, nullcontext, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import cast

import numpy as np
from numpy.typing import ArrayLike

from edgernn.data.audio.arrays import array_blocks
from edgernn.data.audio.files import read_blocks, read_pipe
from edgernn.engines.reference import Reference
from edgernn.errors import InputError
from edgernn.formats.export_folder import Export
from edgernn.formats.files import AnyPath
from edgernn.formats.record import Record, optional
from edgernn.graph.front_ends import HOP, SAMPLE_RATE
from edgernn.graph.model import IntegerModel
from edgernn.graph.spotter import SCORE_ONE
from edgernn.hardware.connect import check_link_options, connect
from edgernn.hardware.device import Device
from edgernn.messages import Pulse, progress
from edgernn.pipeline.keywords import KeywordDetector
from edgernn.pipeline.pipeline import Pipeline
from edgernn.quantizer.saturation import Watch, warn_of_range
from edgernn.signal.alarm import ANOMALY, AlarmEvent, alarm_moments, with_last_rows
from edgernn.signal.detector import Detection
from edgernn.signal.front_end import RunningFrontEnd
from edgernn.signal.row_events import Event, Moment, events_in, moments
from edgernn.signal.words import LATE_SAMPLES
from edgernn.tasks.anomaly.findings import findings_in
from edgernn.tasks.keywords.clip_scores import TAIL_SAMPLES
from edgernn.updates.files import open_with_weights

MICROPHONE = "-"

Feed = Callable[[np.ndarray], list[Detection]]


class Keyword(Record):
    time: float  # in seconds
    label: str
    score: float


class Heard(Record):
    detections: list[Keyword]
    seconds: float
    saturated_layers: list[str] | None = optional()


class RowEvent(Record):
    row: int
    end_row: int  # one past its last
    label: str
    score: float  # a probability, or for an anomaly standard deviations of normal running
    # Of an anomaly, as in Finding.
    column: str | None = optional()
    blamed: list[str] | None = optional()
    kind: str | None = optional()
    band_hz: list[float] | None = optional()
    group: str | None = optional()  # in a table of several machines, people or devices


class Seen(Record):
    detections: list[RowEvent]
    rows: int
    saturated_layers: list[str] | None = optional()


def spot(
    export: AnyPath,
    audio: AnyPath | ArrayLike,
    *,
    weights: AnyPath | None = None,
    device: AnyPath | None = None,
    port: str | None = None,
    baud: int | None = None,
    timeout: float | None = None,
    on_detection: Callable[[Keyword], None] | None = None,
) -> Heard | Seen:
    """The keywords in a file, or with "-" in a WAV or raw 16 kHz 16-bit mono on standard input.

    Each of `detections` has a time in seconds, a label and a score, and is also passed to
    `on_detection` as soon as it is heard. An array holds 16 kHz samples, as int16 or within ±1.

    A model that was trained on tables takes a table instead, or an array of (rows, columns). Each
    of its `detections` has a row, an end_row, a label and a score. An alarm's also has a kind,
    and the column to blame. One that was trained on audio takes audio, and its rows are samples.
    `weights` is a file from `update`, which takes the place of the export's own.
    """
    check_link_options(device, port, baud, timeout)
    opened, on_device = open_with_weights(export, weights), device is not None or port is not None
    connection = partial(connect, opened, device, port, baud, timeout) if on_device else None
    source = Path(audio) if isinstance(audio, str | os.PathLike) else audio
    if opened.model.row_spotter:
        return _in_rows(opened, source, connection)
    if not opened.model.spotter:
        raise InputError(
            f"{export} is not a keyword model, and gives no events. Export one that was trained "
            "on audio, on labelled tables, or with --anomaly."
        )
    is_live = isinstance(audio, str | os.PathLike) and str(audio) == MICROPHONE
    if is_live and on_device:
        raise InputError("A serial line is too slow for live audio. Give a file, or no --device.")
    blocks = _standard_input if is_live else partial(_recording, source)
    if not is_live:  # names a bad file before any firmware is built
        next(blocks())
    watch = Watch(opened.float_graph, opened.model)
    feed_reference = _reference(opened.model, watch.engines[0])
    tail = LATE_SAMPLES if opened.model.spotter.templates else TAIL_SAMPLES
    listener = _Listener(opened.notes.labels, blocks, tail, is_live, on_detection)
    if connection:
        with connection() as connected:
            connected.from_reset(partial(listener.hear, partial(_feed_device, connected)))
        for block in blocks():  # only the reference shows what happens inside
            feed_reference(block)
    else:
        listener.hear(feed_reference)
    warn_of_range(0, watch.saturated_layers)
    return Heard(
        detections=listener.detections,
        seconds=listener.samples / SAMPLE_RATE,
        saturated_layers=watch.saturated_layers or None,
    )


def _reference(model: IntegerModel, network: Reference) -> Feed:
    back_end = Pipeline.of(model).back_end
    assert model.spotter and isinstance(back_end, KeywordDetector)
    front_end, detector = RunningFrontEnd(model.spotter.framing), back_end.running(network)
    return lambda samples: detector.detect(front_end.completed_steps(samples))


def _in_rows(
    export: Export,
    table: Path | ArrayLike,
    connection: Callable[[], AbstractContextManager[Device]] | None,
) -> Seen:
    from edgernn.tasks.sequences.events import encoded_rows, read_streams  # it loads pandas

    model, notes = export.model, export.notes
    streams = read_streams(export, table)
    encoded, clipped = zip(*(encoded_rows(model, stream.values) for stream in streams), strict=True)
    watch, follow = Watch(export.float_graph, model), alarm_moments if notes.normal else moments
    events = [_events(export, follow(model, rows, watch.engines[0])) for rows in encoded]
    if connection:
        with connection() as device:
            events = [device.from_reset(partial(_events_on, device, rows)) for rows in encoded]
    # An alarm's limits make an event of any value that is out of range, so that is no surprise.
    saturated_layers = [] if notes.sensors else watch.saturated_layers
    warn_of_range(0 if notes.sensors else sum(clipped), saturated_layers)
    detections = [
        replace(
            event,
            row=int(stream.places[event.row]),
            end_row=int(stream.places[event.end_row - 1]) + 1,
            group=stream.group,
        )
        for stream, found in zip(streams, events, strict=True)
        for event in found
    ]
    rows = max(int(stream.places[-1]) + 1 for stream in streams)
    return Seen(detections=detections, rows=rows, saturated_layers=saturated_layers or None)


def _events(export: Export, followed: Iterator[Moment]) -> list[RowEvent]:
    """With rows counted from the reset."""
    if export.notes.normal:
        return [RowEvent(**finding, label=ANOMALY) for finding in findings_in(followed, export)]
    return [
        RowEvent(
            row=event.row,
            end_row=event.end_row,
            label=export.notes.labels[event.label],
            score=round(event.score / SCORE_ONE, 4),
        )
        for event in events_in(moment.event for moment in followed)
    ]


def _events_on(device: Device, rows: np.ndarray) -> list[RowEvent]:
    """Each call completes one step at most, so that no event goes unseen."""
    size = device.pipeline.front_end.rows_per_step
    event_type = AlarmEvent if device.export.notes.normal else Event

    def moment_after(start: int) -> Moment:
        shown, _ = device.feed(chunk := rows[start : start + size])
        return Moment(start + len(chunk), shown["score"], event_type(*shown["event"].tolist()))

    followed: Iterator[Moment] = map(moment_after, progress(range(0, len(rows), size), "Rows"))
    if device.export.notes.normal:
        followed = with_last_rows(device.export.model, rows, followed)
    return _events(device.export, followed)


class _Listener:
    def __init__(
        self,
        labels: list[str],
        blocks: Callable[[], Iterator[np.ndarray]],
        tail_samples: int,
        is_live: bool,
        on_detection: Callable[[Keyword], None] | None,
    ) -> None:
        self._labels, self._on_detection = labels, on_detection
        self._blocks, self._tail, self._is_live = blocks, np.zeros(tail_samples, np.int16), is_live
        self.detections: list[Keyword] = []
        self.samples = 0

    def hear(self, feed: Feed) -> None:
        """From the start. After a device's reset it is called again, and repeats no detection."""
        pulse, self.samples = Pulse(), 0
        # Live audio has no other way to end.
        with suppress(KeyboardInterrupt) if self._is_live else nullcontext():
            for block in self._blocks():
                self._report(feed(block))
                self.samples += len(block)
                if not self._is_live:
                    pulse.note(f"Heard {self.samples / SAMPLE_RATE:.0f} s")
        self._report(feed(self._tail))  # a word is named just after it ends

    def _report(self, found: list[Detection]) -> None:
        for detection in found:
            time, score = detection.milliseconds / 1000, round(detection.score / SCORE_ONE, 4)
            if self.detections and time <= self.detections[-1].time:
                continue
            self.detections.append(
                Keyword(time=time, label=self._labels[detection.label], score=score)
            )
            if self._on_detection:
                self._on_detection(self.detections[-1])


def _standard_input() -> Iterator[np.ndarray]:
    return _with_samples(read_pipe(cast(io.BufferedReader, sys.stdin.buffer)), "Standard input")


def _recording(source: Path | ArrayLike) -> Iterator[np.ndarray]:
    if isinstance(source, Path):
        return _with_samples(read_blocks(source), source)
    return array_blocks(source)


def _with_samples(blocks: Iterator[np.ndarray], source: object) -> Iterator[np.ndarray]:
    first = next((block for block in blocks if len(block)), None)
    if first is None:
        raise InputError(f"{source} holds no samples.")
    yield first
    yield from blocks


def _feed_device(device: Device, samples: np.ndarray) -> list[Detection]:
    hops = (samples[start : start + HOP] for start in range(0, len(samples), HOP))
    found = (Detection(*device.feed(hop)[0]["detection"].tolist()) for hop in hops)
    return [detection for detection in found if detection.milliseconds]
