"""From rows of sensor values to a classifier's events, in the integers that the device uses."""

from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from edgernn.engines.encoding import stored
from edgernn.engines.reference import Reference
from edgernn.formats.notes import Notes
from edgernn.graph.model import IntegerModel
from edgernn.graph.row_spotter import AVERAGE_LAYER, LABEL_HOLDS, Windows, stride_for
from edgernn.graph.spotter import NEVER, SCORE_ONE
from edgernn.messages import progress
from edgernn.signal.detector import logit_terms, probabilities

# Labels that stand for the time between events.
QUIET_LABELS = (
    "none",
    "idle",
    "rest",
    "background",
    "noise",
    "nothing",
    "null",
    "unknown",
    "other",
)
THRESHOLD = 0.8
WINDOWS_AT_ONCE = 512


@dataclass(frozen=True)
class Event:
    """As NAME_detection. All zeros stand for none so far."""

    row: int = 0
    end_row: int = 0
    label: int = 0
    score: int = 0  # the highest so far
    column: int = 0  # that is most to blame, for an alarm
    is_open: bool = False


@dataclass(frozen=True)
class Moment:
    """What a spotter holds after a row at which it has an answer."""

    rows: int  # so far
    scores: np.ndarray  # of each label, or of each column
    event: Event  # the latest


def is_quiet(label: str) -> bool:
    return label.casefold().strip("_ ") in QUIET_LABELS


def make_row_spotter(model: IntegerModel, notes: Notes) -> Windows | None:
    graph, recipe = model.graph, notes.table
    if (
        not (recipe and notes.labels and graph.streams and graph.outputs[0].softmax)
        or recipe.tokens
    ):
        return None
    thresholds = np.array(
        [NEVER if is_quiet(n) else round(THRESHOLD * SCORE_ONE) for n in notes.labels]
    )
    window = 0 if recipe.carry_state else graph.length
    stride = stride_for(window)
    lead, lag = (stride, 0) if graph.answers_every_step else (window - window // 4, window // 4)
    spotter = Windows(window, stride, lead, lag, *logit_terms(model), thresholds)
    if not notes.averaged_rows:
        return spotter
    average = [node for node in graph.nodes if node.layer == AVERAGE_LAYER]
    restarted = tuple(state for node in average for state in node.states)
    return replace(spotter, blocks=-(-notes.averaged_rows // stride), restarted=restarted)


def moments(
    model: IntegerModel, rows: np.ndarray, network: Reference | None = None
) -> Iterator[Moment]:
    """The numpy twin of NAME_spotter_feed, from a reset, on encoded rows."""
    spotter, event = model.row_spotter, Event()
    network = network or Reference(model.graph.stages[0])
    assert isinstance(spotter, Windows)
    for seen, scores in _answers(model, network, spotter, rows):
        label, start = int(scores.argmax()), seen - spotter.lead if seen > spotter.window else 0
        found = Event(start, seen - spotter.lag, label, int(scores[label]), 0, True)
        event = _followed(event, found, int(spotter.thresholds[label]))
        yield Moment(seen, scores, event)


def events_in(followed: Iterator[Event]) -> list[Event]:
    """The last form of each event, given the latest one after each answer."""
    return list({event.row: event for event in followed if event.end_row}.values())


def _followed(latest: Event, found: Event, threshold: int) -> Event:
    holds = 8 * found.score >= LABEL_HOLDS * threshold
    if latest.is_open and found.label == latest.label and holds:
        return replace(latest, end_row=found.end_row, score=max(latest.score, found.score))
    if found.score >= threshold:
        return replace(found, row=max(found.row, latest.end_row))
    return replace(latest, is_open=False)


def _outputs(model: IntegerModel, network: Reference, rows: np.ndarray) -> np.ndarray:
    """After each row, from one reset."""
    outputs = network.run(rows[None])[0] if len(rows) else np.zeros((0, 1))
    return stored(model, outputs).astype(np.int64)


def _answers(
    model: IntegerModel, network: Reference, spotter: Windows, rows: np.ndarray
) -> Iterator[tuple[int, np.ndarray]]:
    """The rows so far, and the probabilities, at the end of each window."""
    if not spotter.window:
        yield from enumerate(probabilities(spotter, _outputs(model, network, rows)), 1)
    if not 0 < spotter.window <= len(rows):
        return
    if spotter.blocks:
        yield from _carried_answers(model, network, spotter, rows)
        return
    windows = sliding_window_view(rows, spotter.window, axis=0)[:: spotter.stride].swapaxes(1, 2)
    for first in progress(range(0, len(windows), WINDOWS_AT_ONCE), "Windows"):
        logits = stored(model, network.run(windows[first : first + WINDOWS_AT_ONCE])[:, -1])
        ends = range(first * spotter.stride + spotter.window, len(rows) + 1, spotter.stride)
        yield from zip(ends, probabilities(spotter, logits), strict=False)


def _carried_answers(
    model: IntegerModel, network: Reference, spotter: Windows, rows: np.ndarray
) -> Iterator[tuple[int, np.ndarray]]:
    recent: deque[np.ndarray] = deque(maxlen=spotter.blocks)
    network.reset(1)
    for end in progress(range(spotter.first_block, len(rows) + 1, spotter.stride), "Rows"):
        block = rows[None, max(end - spotter.stride, 0) : end]
        recent.append(stored(model, network.go_on(block)[0, -1]).astype(np.int64))
        network.states |= {name: 0 * network.states[name] for name in spotter.restarted}
        if end >= spotter.window:
            logits = np.sum(recent, axis=0) // spotter.blocks
            yield end, probabilities(spotter, logits)
