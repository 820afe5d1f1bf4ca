"""A model running on a device, as Python calls."""

import struct
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import TypeVar

import numpy as np

from edgernn.engines.chain import by_call, keep_results, stage_inputs
from edgernn.errors import InputError, ToolError
from edgernn.formats.export_folder import Export
from edgernn.graph.buffers import Arrays, input_length
from edgernn.hardware.link import Command, DeviceRestarted, SerialLink
from edgernn.hardware.weights import use_weights
from edgernn.messages import progress, warn
from edgernn.pipeline.parts import Shown
from edgernn.pipeline.pipeline import Pipeline
from firmware_export import interface

SKIP_HEAD, MEASURE_STACK = 1, 2
MOST_RESTARTS = 3  # in one sequence
COST = struct.Struct("<II")

Result = TypeVar("Result")


@dataclass(frozen=True)
class Reply:
    ticks: int  # of the board's timer, for the call alone
    stack_bytes: int  # 0 unless it was asked for
    states: Arrays
    rest: bytes


class Device:
    def __init__(self, link: SerialLink, export: Export) -> None:
        self.link, self.export = link, export
        self.pipeline, self.restarts = Pipeline.of(export.model), 0
        self._graph = export.model.graph
        self._io = np.dtype(export.model.io).newbyteorder("<")
        self._offsets, self._state_size = export.code.state_offsets, export.code.state_size
        self._ring_widths = export.code.ring_widths
        self._inputs = interface.input_slots(self._graph)
        self._outputs = interface.output_slots(self._graph)
        self._greet()

    def _greet(self) -> None:
        self.link.handshake(self.export.manifest.fingerprint)
        if self.export.model.is_updatable:
            use_weights(self.link, self.export.update)

    def from_reset(self, work: Callable[[], Result]) -> Result:
        """Reset the model and do the work; if the device restarts meanwhile, do both again."""

        def attempt(has_restarted: bool) -> Result:
            if has_restarted:
                self._greet()
            self.link.request(Command.RESET)
            return work()

        for restarts in range(MOST_RESTARTS):
            try:
                return attempt(restarts > 0)
            except DeviceRestarted:
                warn("The device was reset, so this sequence starts again.")
                self.restarts += 1
        return attempt(has_restarted=True)

    def step(self, row: np.ndarray, flags: int = 0) -> tuple[np.ndarray, Reply]:
        size = interface.row_size(self._outputs) * self._io.itemsize
        reply = self._call(Command.STEP, row.astype(self._io).tobytes(), flags, size)
        return np.frombuffer(reply.rest, self._io), reply

    def run_whole(self, sequence: Arrays, flags: int = 0) -> tuple[Arrays, Reply]:
        """One sequence, as buffers with a batch of one, through a model that cannot stream."""
        graph, length = self._graph, input_length(self._graph, sequence)
        if length > graph.length:
            raise InputError(
                f"The export's buffers hold {graph.length} steps, but the data has {length}. "
                "Export again with calibration data that is as long."
            )
        shape = interface.row_count(self._inputs, length), interface.row_size(self._inputs)
        rows = np.zeros(shape, self._io)
        for slot in self._inputs:
            frames = sequence[slot.port.name][0]
            rows[: len(frames), slot.offset : slot.offset + slot.size] = frames
        shape = interface.row_count(self._outputs, graph.length), interface.row_size(self._outputs)
        payload = length.to_bytes(4, "little") + rows.tobytes()
        reply = self._call(Command.RUN, payload, flags, shape[0] * shape[1] * self._io.itemsize)
        table = np.frombuffer(reply.rest, self._io).reshape(1, *shape)
        outputs = {
            s.port.name: table[:, : s.port.frames(length), s.offset : s.offset + s.size]
            for s in self._outputs
        }
        return outputs, reply

    def feed(self, chunk: np.ndarray, flags: int = 0) -> tuple[Shown, Reply]:
        """One call of the pipeline, with a row or at most one hop of samples."""
        layouts = {r.what: struct.Struct(f"<{r.layout}") for r in self.pipeline.readings}
        size = sum(layout.size for layout in layouts.values())
        takes_samples = self.pipeline.front_end.takes_samples
        payload = chunk.astype("<i2" if takes_samples else self._io).tobytes()
        if self.export.model.spotter:
            reply = self._call(Command.FEED, payload, flags, size)
        else:  # the others send no state
            command = Command.FEED_AUDIO if takes_samples else Command.FEED_ROW
            data = self._request(command, payload, flags, COST.size + size)
            ticks, stack_bytes = COST.unpack_from(data)
            reply = Reply(ticks, stack_bytes, {}, data[COST.size :])
        shown, offset = {}, 0
        for what, layout in layouts.items():
            shown[what] = np.array(layout.unpack_from(reply.rest, offset))
            offset += layout.size
        return shown, reply

    def quantize(self, values: np.ndarray) -> tuple[np.ndarray, int]:
        """NAME_quantize of floats, or NAME_quantize_int32 of integers: the row, and the clipped."""
        is_whole = values.dtype.kind == "i"
        command = Command.QUANTIZE_INT32 if is_whole else Command.QUANTIZE
        size = interface.row_size(self._inputs)  # masks have no float, so the rest is filler
        payload = (
            np.pad(values, (0, size - len(values))).astype("<i4" if is_whole else "<f4").tobytes()
        )
        data = self._request(command, payload, 0, 4 + size * self._io.itemsize)
        return np.frombuffer(data, self._io, offset=4), int.from_bytes(data[:4], "little")

    def dequantize(self, row: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """NAME_dequantize of one row, and the index for each output that ends in an argmax."""
        ports = [port for port in self._graph.outputs if port.argmax]
        payload = row.astype(self._io).tobytes()
        data = self._request(Command.DEQUANTIZE, payload, 0, 4 * (len(row) + len(ports)))
        return np.frombuffer(data, "<f4", len(row)), np.frombuffer(data[4 * len(row) :], "<i4")

    def last_ticks(self) -> int:
        """Of the latest call that was timed, as each conversion is."""
        return COST.unpack(self._request(Command.LAST_COST, b"", 0, COST.size))[0]

    def run(self, inputs: Arrays) -> Arrays:
        """Encoded input buffers to output buffers, each sequence from a reset."""
        outputs = [
            self.from_reset(partial(self._run_one, sequence))
            for sequence in progress(sequences_of(inputs), "Running on the device")
        ]
        return {name: np.concatenate([output[name] for output in outputs]) for name in outputs[0]}

    def _run_one(self, sequence: Arrays) -> Arrays:
        if not self._graph.streams:
            return self.run_whole(sequence)[0]
        outputs = np.stack([self.step(row)[0] for row in step_rows(self.export, sequence)])
        length = input_length(self._graph, sequence)
        return keep_results(self._graph.stages[0].results, by_call(outputs, sequence), length)

    def _request(self, command: Command, payload: bytes, flags: int, size: int) -> bytes:
        data = self.link.request(command, payload, flags, size)
        if len(data) != size:
            raise ToolError(
                f"The firmware's reply has {len(data)} bytes, not {size}. Build it again from "
                "this export."
            )
        return data

    def _call(self, command: Command, payload: bytes, flags: int, rest_size: int) -> Reply:
        size = COST.size + 2 * self._state_size + rest_size
        data = self._request(command, payload, flags, size)
        state = np.frombuffer(data, "<i2", self._state_size, COST.size)
        states = interface.named_states(state, self._graph, self._offsets, self._ring_widths)
        ticks, stack_bytes = COST.unpack_from(data)
        return Reply(ticks, stack_bytes, states, data[size - rest_size :])


def sequences_of(inputs: Arrays) -> list[Arrays]:
    count = len(next(iter(inputs.values())))
    return [
        {name: array[index : index + 1] for name, array in inputs.items()} for index in range(count)
    ]


def step_rows(export: Export, sequence: Arrays) -> np.ndarray:
    """What each step of a streaming model takes, for one sequence."""
    graph = export.model.graph
    return stage_inputs(graph.stages[0], sequence, input_length(graph, sequence))[0]
