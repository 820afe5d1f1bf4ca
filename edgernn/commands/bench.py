"""edgernn bench"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from edgernn.commands import Report
from edgernn.engines.encoding import encode_inputs
from edgernn.errors import InputError
from edgernn.formats.export_folder import Export, open_export
from edgernn.formats.files import AnyPath
from edgernn.graph.buffers import input_length
from edgernn.graph.spotter import HOP, SAMPLE_RATE
from edgernn.hardware.boards import DEFAULT_BOARD, Board, find_board
from edgernn.hardware.connect import BAUD, NANOSECONDS_PER_INSTRUCTION, built, connect, started
from edgernn.hardware.cycles import OTHER, read_trace, trace_options
from edgernn.hardware.device import MEASURE_STACK, Device, Reply, sequences_of, step_rows
from edgernn.hardware.footprint import measure_image
from edgernn.hardware.link import PATIENCE, Link
from edgernn.hardware.wait_states import flash_wait_cycles
from edgernn.messages import note, warn
from firmware_export.steps import StepCode

STEPS = 49  # that the count is averaged over
TRACED_INSTRUCTIONS = 100_000  # calls are traced until they come to this many
LONGEST_TRACE = 5_000_000  # instructions; a longer call gets no breakdown or cycle estimate
TRACING_PATIENCE = 120  # seconds for one reply
HOPS_PER_SECOND = SAMPLE_RATE / HOP
MOST_WAIT_STATES = 1000  # a serial flash can take some tens
MEASURED = "measured cycles"


@dataclass(frozen=True)
class Workload:
    """A series of calls to one function of the export, from a reset."""

    function: str
    call: Callable[[Device, int, int], Reply]  # makes the nth call, with these flags
    warm_up: int  # calls that do less than their full work, and so are not counted
    count: int = STEPS
    steps: int = 1  # time steps in a call

    def run(self, device: Device, count: int, flags: int = 0) -> list[Reply]:
        indices = range(self.warm_up + count)
        replies = device.from_reset(lambda: [self.call(device, i, flags) for i in indices])
        return replies[self.warm_up :]


@dataclass(frozen=True)
class Measurement:
    ticks: float  # of the board's timer, for the mean call
    stack_bytes: int  # for the deepest


def bench(
    export: AnyPath,
    *,
    device: AnyPath = DEFAULT_BOARD,
    clock: float | None = None,
    rate: float | None = None,
    flash_of: AnyPath | None = None,
    wait_states: int | None = None,
    port: str | None = None,
    baud: int = BAUD,
    timeout: float = PATIENCE,
) -> Report:
    """Count instructions on an emulator or cycles on a real board, and measure flash and RAM.

    `clock` is the core's in MHz, and `rate` the steps in a second, which a keyword model knows.
    An emulator has no slow flash. `flash_of` names a board whose flash to estimate cycles with, and
    `wait_states` sets or replaces its number of those.
    """
    opened, board = open_export(export), find_board(device)
    if board.native:
        raise InputError(f"{board.name} has no counter. Choose an emulated or a real board.")
    if board.renode_platform and port is None:
        raise InputError(f"{board.name} does not count instructions exactly. Use qemu-m4.")
    flash = _flash(board, flash_of, wait_states, port)
    for option, figure in {"--clock": clock, "--rate": rate, "--timeout": timeout}.items():
        if figure is not None and not 0 < figure < np.inf:
            raise InputError(f"{option} must be a number above 0.")
    # The last workload is all that the device must do for a step.
    workloads = [_network(opened), *([_audio()] if opened.model.spotter else [])]
    report: Report = {"device": board.name, "emulated": port is None}

    if port is None:
        with built(opened, board) as image:
            with started(board, image) as (line, check_alive):
                measured = _measure(Device(Link(line, timeout, check_alive), opened), workloads)
            counts, cycles, basis = _emulated_counts(opened, board, image, workloads, measured)
    else:
        with connect(opened, device, port, baud, timeout) as connected:
            measured = _measure(connected, workloads)
        counts, cycles, basis = _timer_counts(board, workloads, measured)

    stack = max(measurement.stack_bytes for measurement in measured)
    report |= counts | measure_image(opened, board) | {"stack_bytes": stack}
    report["ram_bytes"] = report["state_bytes"] + stack
    if flash is not None:
        steps = workloads[0].steps
        waits = flash_wait_cycles(opened.model, board.cycle_model, flash) / steps
        report["flash_wait_states"] = flash.flash_wait_states
        base = report["estimated_cycles_per_step"] or report["instructions_per_step"]
        report["estimated_cycles_per_step_with_wait_states"] = round(base + waits)
        cycles, basis = cycles + waits, f"{basis} and estimated flash wait states"
        note("Wait states are an estimate: they are added to each read of weights, not of code.")
    elif clock and basis != MEASURED:
        note(f"Times assume {basis}, and memory with no wait states.")
    if clock := clock or board.clock_hz / 1e6:
        report |= _timing(cycles, basis, clock, HOPS_PER_SECOND if opened.model.spotter else rate)
    elif rate:
        note("The share of real time needs the core's clock too: give --clock, in MHz.")
    return report


def _flash(
    board: Board, flash_of: AnyPath | None, wait_states: int | None, port: str | None
) -> Board | None:
    if flash_of is None and wait_states is None:
        return None
    if port is not None:
        raise InputError(
            "A real board's cycles include its wait states. Leave out --port for an estimate."
        )
    if wait_states is not None and not 0 <= wait_states <= MOST_WAIT_STATES:
        raise InputError(f"--wait-states must be from 0 to {MOST_WAIT_STATES}.")
    flash = find_board(flash_of) if flash_of else board
    return flash if wait_states is None else replace(flash, flash_wait_states=wait_states)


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


def _audio() -> Workload:
    noise = np.random.default_rng(0).normal(0, 1000, (STEPS + 1, HOP)).astype(np.int16)
    return Workload(
        "spotter_feed",
        lambda device, index, flags: device.feed(noise[index], flags)[3],
        warm_up=1,  # one hop is short of a window
    )


def _measure(device: Device, workloads: list[Workload]) -> list[Measurement]:
    series = [workload.run(device, workload.count, MEASURE_STACK) for workload in workloads]
    return [
        Measurement(float(np.mean([r.ticks for r in replies])), max(r.stack_bytes for r in replies))
        for replies in series
    ]


def _timer_counts(
    board: Board, workloads: list[Workload], measured: list[Measurement]
) -> tuple[Report, float, str]:
    """The report's counts, the cycles of a whole step, and where that figure comes from."""
    if not measured[0].ticks:
        raise InputError("This firmware has no timer: its edgernn_port has no lap function.")
    per_tick = (board.clock_hz or board.timer_hz) / board.timer_hz
    cycles = [m.ticks * per_tick / w.steps for w, m in zip(workloads, measured, strict=True)]
    counts = {"instructions_per_step": None, "cycles_per_step": round(cycles[0])}
    return counts, cycles[-1], MEASURED


def _emulated_counts(
    export: Export,
    board: Board,
    image: Path,
    workloads: list[Workload],
    measured: list[Measurement],
) -> tuple[Report, float, str]:
    """As _timer_counts, from an emulator whose clock advances by instructions."""
    instructions = [m.ticks * 1e9 / board.timer_hz / NANOSECONDS_PER_INSTRUCTION for m in measured]
    layers = [
        _trace(export, board, image, *pair) for pair in zip(workloads, instructions, strict=True)
    ]
    cycles = [sum(layer["estimated_cycles"] or 0 for layer in rows) for rows in layers]
    steps = workloads[0].steps
    counts: Report = {
        "instructions_per_step": round(instructions[0] / steps),
        "estimated_cycles_per_step": round(cycles[0] / steps) or None,
        "layers": layers[-1],
    }
    if not export.model.graph.streams:
        counts["instructions_per_run"] = round(instructions[0])
    if export.model.spotter:
        counts["instructions_per_second"] = round(instructions[-1] * HOPS_PER_SECOND)
    if cycles[-1]:
        return counts, cycles[-1] / steps, "estimated cycles"
    return counts, instructions[-1] / steps, "one instruction a cycle"


def _trace(
    export: Export, board: Board, image: Path, workload: Workload, instructions: float
) -> list[Report]:
    """What each layer takes in the mean call."""
    if instructions > LONGEST_TRACE:
        note("A call is too long to trace, so there are no layers and no estimated cycles.")
        return []
    count = int(np.clip(TRACED_INSTRUCTIONS // instructions, 1, workload.count))
    log = image.with_name("trace.log")
    with started(board, image, trace_options(image, log)) as (line, check_alive):
        workload.run(Device(Link(line, TRACING_PATIENCE, check_alive), export), count)
    steps = [StepCode(stage, index) for index, stage in enumerate(export.model.graph.stages)]
    layers = {"edgernn_log_mel": "(front end)"}
    layers |= {function.name: function.layer for s in steps for function in s.body + s.head}
    entry = f"{export.name}_{workload.function}"
    calls = read_trace(image, log, entry, layers, board.cycle_model)[-count:]
    return [
        {
            "layer": layer,
            "instructions": round(sum(call[layer].instructions for call in calls) / count),
            "estimated_cycles": round(sum(call[layer].cycles for call in calls) / count) or None,
        }
        for layer in dict.fromkeys([*layers.values(), OTHER])
        if any(layer in call for call in calls)
    ]


def _timing(cycles: float, basis: str, clock: float, rate: float | None) -> Report:
    seconds = cycles / (clock * 1e6)
    if rate and seconds * rate > 1:
        warn(
            f"At {clock:g} MHz a step takes about {seconds * 1000:.1f} ms, longer than its hop of "
            f"{1000 / rate:.1f} ms, so the model cannot keep up with real time."
        )
    return {
        "clock_mhz": clock,
        "time_basis": basis,
        "milliseconds_per_step": round(seconds * 1000, 4),
        "real_time_share": rate and round(seconds * rate, 4),
    }
