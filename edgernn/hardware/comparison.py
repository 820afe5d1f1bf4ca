"""Run a device beside the reference, and find the first place where they differ."""

from dataclasses import dataclass

import numpy as np

from edgernn.engines.chain import run_chain
from edgernn.engines.encoding import stored
from edgernn.engines.reference import Reference
from edgernn.formats.record import Record
from edgernn.graph.buffers import Arrays
from edgernn.graph.structure import Delay, Node, Stage
from edgernn.hardware.device import Device, step_rows
from edgernn.messages import progress
from firmware_export.interface import output_slots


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


def compare_stream(device: Device, stream: np.ndarray) -> Tally:
    """All that the pipeline shows, and any state that the device sends, after every chunk."""
    pipeline, graph, tally = device.pipeline, device.export.model.graph, Tally()
    head, network = _output_layer(device, graph.outputs[0].name), Reference(graph.stages[0])
    layers = {reading.what: reading.layer or head for reading in pipeline.readings}
    chunks = pipeline.front_end.awkward_chunks(stream)
    expected = pipeline.follow(chunks, network)
    for chunk, moment in zip(progress(chunks, "Feeding"), expected, strict=True):
        (shown, reply), step = device.feed(chunk), max(moment.steps - 1, 0)
        for what, values in moment.front_end.items():
            tally.compare(step, layers[what], what, values, shown[what])
        if reply.states:
            tally.compare_states(step, network, reply.states)
        for what, values in moment.back_end.items():
            tally.compare(step, layers[what], what, values, shown[what])
        tally.steps = moment.steps
    return tally
