"""edgernn spot"""

import io
import sys
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, suppress
from functools import partial
from pathlib import Path
from typing import cast

import numpy as np

from edgernn.data.audio.files import read_blocks, read_pipe
from edgernn.errors import InputError
from edgernn.formats.export_folder import Export, open_export
from edgernn.formats.files import AnyPath
from edgernn.formats.record import Record, optional
from edgernn.graph.row_spotter import DEVIATION_ONE
from edgernn.graph.spotter import HOP, SAMPLE_RATE, SCORE_ONE
from edgernn.hardware.connect import BAUD, connect
from edgernn.hardware.device import Device
from edgernn.hardware.link import PATIENCE
from edgernn.messages import Pulse, progress
from edgernn.signal.detector import Detection, ReferenceSpotter
from edgernn.signal.row_events import ANOMALY, events_in, moments
from edgernn.tasks.keywords.clip_scores import TAIL_SAMPLES

MICROPHONE = "-"

Feed = Callable[[np.ndarray], list[Detection]]


class Keyword(Record):
    time: float  # in seconds
    label: str
    score: float


class Heard(Record):
    detections: list[Keyword]
    seconds: float


class RowEvent(Record):
    row: int
    end_row: int  # one past its last
    label: str
    score: float  # a probability, or for an anomaly standard deviations of normal running
    column: str | None = optional()  # that departed most


class Seen(Record):
    detections: list[RowEvent]
    rows: int


def spot(
    export: AnyPath,
    audio: AnyPath,
    *,
    device: AnyPath | None = None,
    port: str | None = None,
    baud: int = BAUD,
    timeout: float = PATIENCE,
    on_detection: Callable[[Keyword], None] | None = None,
) -> Heard | Seen:
    """The keywords in a file, or with "-" in a WAV or raw 16 kHz 16-bit mono on standard input.

    Each of `detections` has a time in seconds, a label and a score, and is also passed to
    `on_detection` as soon as it is heard.

    A model that was trained on tables takes a table instead. Each of its `detections` has a row,
    an end_row, a label and a score.
    """
    opened, on_device = open_export(export), device is not None or port is not None
    if opened.model.row_spotter:
        return _in_rows(
            opened,
            Path(audio),
            partial(connect, opened, device, port, baud, timeout) if on_device else None,
        )
    if not opened.model.spotter:
        raise InputError(
            f"{export} is not a keyword model, and gives no events. Export one that was trained "
            "on audio, on labelled tables, or with --anomaly."
        )
    is_live = str(audio) == MICROPHONE
    if is_live and on_device:
        raise InputError("A serial line is too slow for live audio. Give a file, or no --device.")
    if not is_live:  # names a bad file before any firmware is built
        next(_with_samples(read_blocks(Path(audio)), audio))
    listener = _Listener(opened.notes.labels, audio, on_detection)
    if on_device:
        with connect(opened, device, port, baud, timeout) as connected:
            connected.from_reset(partial(listener.hear, partial(_feed_device, connected)))
    else:
        listener.hear(ReferenceSpotter(opened.model).feed)
    return Heard(detections=listener.detections, seconds=listener.samples / SAMPLE_RATE)


def _in_rows(
    export: Export, table: Path, connection: Callable[[], AbstractContextManager[Device]] | None
) -> Seen:
    from edgernn.tasks.sequences.events import read_rows  # it loads pandas

    rows, notes = read_rows(export, table), export.notes
    if connection:
        with connection() as device:
            events = device.from_reset(
                lambda: events_in(device.feed_row(row)[1] for row in progress(list(rows), "Rows"))
            )
    else:
        events = events_in(moment.event for moment in moments(export.model, rows))
    detections = [
        RowEvent(
            row=event.row,
            end_row=event.end_row,
            label=ANOMALY if notes.normal else notes.labels[event.label],
            score=round(event.score / (DEVIATION_ONE if notes.normal else SCORE_ONE), 4),
            column=notes.table.columns[event.column] if notes.normal and notes.table else None,
        )
        for event in events
    ]
    return Seen(detections=detections, rows=len(rows))


class _Listener:
    def __init__(
        self, labels: list[str], audio: AnyPath, on_detection: Callable[[Keyword], None] | None
    ) -> None:
        self._labels, self._audio, self._on_detection = labels, audio, on_detection
        self.detections: list[Keyword] = []
        self.samples = 0

    def hear(self, feed: Feed) -> None:
        """From the start. After a device's reset it is called again, and repeats no detection."""
        is_live, pulse, self.samples = str(self._audio) == MICROPHONE, Pulse(), 0
        stdin = cast(io.BufferedReader, sys.stdin.buffer) if is_live else None
        with suppress(*[KeyboardInterrupt] * is_live):  # live audio has no other way to end
            blocks = read_pipe(stdin) if stdin else read_blocks(Path(self._audio))
            for block in _with_samples(blocks, "Standard input" if is_live else self._audio):
                self._report(feed(block))
                self.samples += len(block)
                if not is_live:
                    pulse.note(f"Heard {self.samples / SAMPLE_RATE:.0f} s")
        self._report(feed(np.zeros(TAIL_SAMPLES, np.int16)))  # a word is named just after it ends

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


def _with_samples(blocks: Iterator[np.ndarray], source: object) -> Iterator[np.ndarray]:
    first = next((block for block in blocks if len(block)), None)
    if first is None:
        raise InputError(f"{source} holds no samples.")
    yield first
    yield from blocks


def _feed_device(device: Device, samples: np.ndarray) -> list[Detection]:
    hops = (samples[start : start + HOP] for start in range(0, len(samples), HOP))
    return [detection for hop in hops for detection in device.feed(hop)[2]]
