"""Count what an export's calls take: instructions on an emulator, or cycles on a board."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from edgernn.engines.encoding import encode_inputs
from edgernn.errors import InputError
from edgernn.formats.export_folder import Export
from edgernn.formats.record import Record
from edgernn.graph.buffers import input_length
from edgernn.graph.front_ends import HOP
from edgernn.graph.spotter import Spotter
from edgernn.hardware.boards import Board
from edgernn.hardware.connect import NANOSECONDS_PER_INSTRUCTION, built, started
from edgernn.hardware.cycles import OTHER, read_trace, trace_options
from edgernn.hardware.device import MEASURE_STACK, Device, Reply, sequences_of, step_rows
from edgernn.hardware.link import SerialLink
from edgernn.messages import note

STEPS = 49  # that the count is averaged over
TRACED_INSTRUCTIONS = 100_000  # calls are traced until they come to this many
LONGEST_TRACE = 5_000_000  # instructions; a longer call gets no breakdown or cycle estimate
TRACING_PATIENCE = 120  # seconds for one reply
SOUND_LEVEL = 1000  # RMS of noise which, after a reset, holds a gate open for seconds
MEASURED = "measured cycles"


@dataclass(frozen=True)
class Workload:
    """A series of calls to one function of the export, from a reset."""

    function: str
    call: Callable[[Device, int, int], Reply]  # makes the nth call, with these flags
    warm_up: int  # calls that do less than their full work, and so are not counted
    count: int = STEPS
    steps: int = 1  # time steps in a call
    parts: int = 1  # calls of the function that count as one, since only the last ends a step

    def run(self, device: Device, count: int, flags: int = 0) -> list[Reply]:
        indices = range((self.warm_up + count) * self.parts)
        replies = device.from_reset(lambda: [self.call(device, i, flags) for i in indices])
        return replies[self.warm_up * self.parts :]


@dataclass(frozen=True)
class Measurement:
    ticks: float  # of the board's timer, for the mean call
    stack_bytes: int  # for the deepest


class LayerCost(Record):
    layer: str
    instructions: int
    estimated_cycles: int | None


@dataclass(frozen=True)
class Counts:
    steps: int  # in a call of the network
    stack_bytes: int
    network_cycles: float  # for that call; 0 for an emulated core with no timing model
    whole_step_cycles: float  # with any front end and detector
    basis: str  # of that figure
    instructions: list[float] = field(default_factory=list)  # for a call of each workload
    layers: list[LayerCost] = field(default_factory=list)  # for a step
    cycles: list[float] = field(default_factory=list)  # likewise; 0 where there is no estimate


def count_on_board(device: Device, board: Board) -> Counts:
    workloads = _workloads(device.export)
    measured, steps = _measure(device, workloads), workloads[0].steps
    if not measured[0].ticks:
        raise InputError("This firmware has no timer: its edgernn_port has no lap function.")
    cycles = [m.ticks * (board.clock_hz or board.timer_hz) / board.timer_hz for m in measured]
    stack = max(m.stack_bytes for m in measured)
    return Counts(steps, stack, cycles[0], cycles[-1] / steps, MEASURED, cycles=cycles)


def count_emulated(export: Export, board: Board, timeout: float) -> Counts:
    """The emulator's clock advances by instructions."""
    workloads = _workloads(export)
    with built(export, board) as image:
        with started(board, image) as (line, check_alive):
            measured = _measure(Device(SerialLink(line, timeout, check_alive), export), workloads)
        counts = [m.ticks * 1e9 / board.timer_hz / NANOSECONDS_PER_INSTRUCTION for m in measured]
        layers = [
            _trace(export, board, image, *pair) for pair in zip(workloads, counts, strict=True)
        ]
    cycles = [float(sum(layer.estimated_cycles or 0 for layer in rows)) for rows in layers]
    steps, stack = workloads[0].steps, max(m.stack_bytes for m in measured)
    layers_per_step = [
        LayerCost(
            layer=cost.layer,
            instructions=round(cost.instructions / steps),
            estimated_cycles=cost.estimated_cycles and round(cost.estimated_cycles / steps),
        )
        for cost in layers[-1]
    ]
    basis = "estimated cycles" if cycles[-1] else "one instruction a cycle"
    return Counts(
        steps,
        stack,
        cycles[0],
        (cycles[-1] or counts[-1]) / steps,
        basis,
        counts,
        layers_per_step,
        cycles,
    )


def _workloads(export: Export) -> list[Workload]:
    """The last is all that the device must do for a step. Before it comes any step in quiet."""
    if not (spotter := export.model.spotter):
        return [_network(export)]
    levels = [0, SOUND_LEVEL] if spotter.gate else [SOUND_LEVEL]
    return [_network(export), *(_audio(spotter, level) for level in levels)]


def _network(export: Export) -> Workload:
    graph = export.model.graph
    inputs = encode_inputs(export.model, export.samples)[0]
    for port in graph.inputs:
        if port.mask_value is not None:  # a masked step is nearly free, and would flatter the mean
            inputs[port.name][..., -1] = 1
    sequences = sequences_of(inputs)
    if not graph.streams:
        return Workload(
            "run",
            lambda device, _, flags: device.run_whole(sequences[0], flags)[1],
            warm_up=0,
            count=1,
            steps=input_length(graph, inputs),
        )
    rows = np.vstack([step_rows(export, sequence) for sequence in sequences])
    return Workload(
        "step",
        lambda device, index, flags: device.step(rows[index % len(rows)], flags)[1],
        warm_up=max(result.skip for result in graph.stages[0].results),
    )


def _audio(spotter: Spotter, level: float) -> Workload:
    hops = spotter.framing.frames_per_step
    count = STEPS // hops
    noise = np.random.default_rng(0).normal(0, level, ((count + 1) * hops, HOP)).astype(np.int16)
    return Workload(
        "spotter_feed",
        lambda device, index, flags: device.feed(noise[index], flags)[3],
        warm_up=1,  # one hop is short of a window
        count=count,
        parts=hops,
    )


def _measure(device: Device, workloads: list[Workload]) -> list[Measurement]:
    series = [workload.run(device, workload.count, MEASURE_STACK) for workload in workloads]
    return [
        Measurement(sum(r.ticks for r in replies) / own.count, max(r.stack_bytes for r in replies))
        for own, replies in zip(workloads, series, strict=True)
    ]


def _trace(
    export: Export, board: Board, image: Path, workload: Workload, instructions: float
) -> list[LayerCost]:
    """What each layer takes in the mean call."""
    if instructions > LONGEST_TRACE:
        note("A call is too long to trace, so there are no layers and no estimated cycles.")
        return []
    count = int(np.clip(TRACED_INSTRUCTIONS // instructions, 1, workload.count))
    log = image.with_name("trace.log")
    with started(board, image, trace_options(image, log)) as (line, check_alive):
        workload.run(Device(SerialLink(line, TRACING_PATIENCE, check_alive), export), count)
    layers = {"edgernn_log_mel": "(front end)"} | export.code.layers
    entry = f"{export.name}_{workload.function}"
    calls = read_trace(image, log, entry, layers, board.cycle_model)[-count * workload.parts :]
    return [
        LayerCost(
            layer=layer,
            instructions=round(sum(call[layer].instructions for call in calls) / count),
            estimated_cycles=round(sum(call[layer].cycles for call in calls) / count) or None,
        )
        for layer in dict.fromkeys([*layers.values(), OTHER])
        if any(layer in call for call in calls)
    ]
