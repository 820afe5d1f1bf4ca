"""Run a device beside the reference, and find the first place where they differ."""

from dataclasses import astuple, dataclass
from itertools import cycle

import numpy as np

from edgernn.engines.chain import run_chain
from edgernn.engines.encoding import stored
from edgernn.engines.reference import Reference
from edgernn.formats.record import Record
from edgernn.graph.buffers import Arrays
from edgernn.graph.front_ends import HOP
from edgernn.graph.structure import Delay, Node, Stage
from edgernn.hardware.device import Device, step_rows
from edgernn.messages import progress
from edgernn.signal.detector import ReferenceSpotter
from edgernn.signal.row_events import Event, Moment, moments
from firmware_export.interface import output_slots

# Samples in each request, a hop at most. Frames then end at every kind of place in a chunk.
CHUNK_SIZES = (HOP, HOP, 1, HOP - 1, 7, HOP, HOP // 2, HOP)


class Difference(Record):
    step: int
    layer: str
    what: str  # such as "state", "cell state" or "output"
    unit: int
    expected: float  # raw integers, except from NAME_dequantize
    actual: float | None  # None where a file gives no value at all
    judged: str = "the device"


class Differs(Exception):
    def __init__(self, difference: Difference) -> None:
        self.difference = difference


@dataclass
class Tally:
    steps: int = 0
    values: int = 0

    def compare(
        self,
        step: int,
        layer: str,
        what: str,
        expected: np.ndarray,
        actual: np.ndarray,
        first_unit: int = 0,
    ) -> None:
        expected, actual = np.ravel(expected), np.ravel(actual)
        self.values += len(expected)
        for index in np.flatnonzero(expected != actual)[:1].tolist():
            wanted, found, unit = int(expected[index]), int(actual[index]), first_unit + index
            raise Differs(
                Difference(
                    step=step, layer=layer, what=what, unit=unit, expected=wanted, actual=found
                )
            )

    def compare_states(self, step: int, reference: Reference, actual: Arrays) -> None:
        for node in reference.stage.nodes:
            if isinstance(node, Delay):
                self._compare_history(step, reference, node, actual[node.name])
                continue
            for name, what in zip(node.states, ("state", "cell state"), strict=False):
                self.compare(step, node.layer, what, reference.states[name], actual[name])

    def _compare_history(
        self, step: int, reference: Reference, delay: Delay, actual: np.ndarray
    ) -> None:
        """The newest part of a history is another layer's output, and is reported as that."""
        expected, start = reference.states[delay.name][0], 0
        for span in delay.inputs[0]:
            maker = _maker(reference.stage, span.value) or delay
            what, place = "history" if maker is delay else "output", slice(start, start + span.size)
            first_unit = start if maker is delay else span.start
            self.compare(step, maker.layer, what, expected[place], actual[place], first_unit)
            start += span.size


def _maker(stage: Stage[Node], value: str) -> Node | None:
    return next((node for node in stage.nodes if value in node.values), None)


def _output_layer(device: Device, port: str) -> str:
    for stage in device.export.model.graph.stages:
        for result in stage.results:
            if result.buffer == port and (maker := _maker(stage, result.vector[0].value)):
                return maker.layer
    return port


def compare_sequence(device: Device, sequence: Arrays) -> Tally:
    """Every state and output at every step; for a model that cannot stream, at the end."""
    model, tally = device.export.model, Tally()
    graph = model.graph
    references = [Reference(stage) for stage in graph.stages]
    layers = {port.name: _output_layer(device, port.name) for port in graph.outputs}
    if graph.streams:
        references[0].reset(1)
        for step, row in enumerate(progress(list(step_rows(device.export, sequence)), "Steps")):
            expected = stored(model, references[0].step(row[None]))[0]
            actual, reply = device.step(row)
            tally.compare_states(step, references[0], reply.states)
            for slot in output_slots(graph):
                layer, place = layers[slot.port.name], slice(slot.offset, slot.offset + slot.size)
                tally.compare(step, layer, "output", expected[place], actual[place])
            tally.steps += 1
        return tally

    outputs, reply = device.run_whole(sequence)
    wanted = run_chain(graph, references, sequence)
    tally.steps = max(buffer.shape[1] for buffer in sequence.values())
    for reference in references:
        tally.compare_states(tally.steps - 1, reference, reply.states)
    for name, frames in wanted.items():
        for step, frame in enumerate(stored(model, frames[0])):
            tally.compare(step, layers[name], "output", frame, outputs[name][0, step])
    return tally


def compare_audio(device: Device, samples: np.ndarray) -> Tally:
    """Features, state, scores and detections, after every chunk of samples."""
    reference, tally = ReferenceSpotter(device.export.model), Tally()
    head = _output_layer(device, device.export.model.graph.outputs[0].name)
    sizes, ends = cycle(CHUNK_SIZES), [0]
    while ends[-1] < len(samples):
        ends.append(ends[-1] + next(sizes))
    for chunk in progress(np.split(samples, ends[1:-1]), "Chunks of audio"):
        expected = reference.feed(chunk)
        features, scores, detections, reply = device.feed(chunk)
        step = max(reference.steps - 1, 0)
        tally.compare(step, "front end", "feature", reference.features, features)
        tally.compare_states(step, reference.network, reply.states)
        tally.compare(step, head, "score", reference.scores, scores)
        wanted, found = (
            np.array(astuple(d[0]) if d else (0, 0, 0)) for d in (expected, detections)
        )
        tally.compare(step, "detector", "time, label or score", wanted, found)
    tally.steps = reference.steps
    return tally


def compare_rows(device: Device, rows: np.ndarray) -> Tally:
    """The row spotter's scores and latest event, after every row."""
    model, tally = device.export.model, Tally()
    head = _output_layer(device, model.graph.outputs[0].name)
    answers = {moment.rows: moment for moment in moments(model, rows)}
    expected = Moment(0, np.zeros(model.graph.outputs[0].width, int), Event())
    for step, row in enumerate(progress(list(rows), "Rows")):
        expected, (scores, event) = answers.get(step + 1, expected), device.feed_row(row)
        tally.compare(step, head, "score", expected.scores, scores)
        wanted, found = (np.array(astuple(own)) for own in (expected.event, event))
        tally.compare(step, "spotter", "event", wanted, found)
    return tally
