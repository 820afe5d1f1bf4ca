"""edgernn bench"""

from collections.abc import Callable
from pathlib import Path

import numpy as np

from edgernn.commands import Report
from edgernn.engines.encoding import encode_inputs
from edgernn.errors import InputError
from edgernn.export_folder import Export, open_export
from edgernn.files import AnyPath
from edgernn.graph.spotter import HOP, SAMPLE_RATE
from edgernn.hardware.boards import DEFAULT_BOARD, Board, find_board
from edgernn.hardware.connect import BAUD, NANOSECONDS_PER_INSTRUCTION, built, connect, started
from edgernn.hardware.cycles import read_trace, trace_options
from edgernn.hardware.device import MEASURE_STACK, Device, Reply, sequences_of, step_rows
from edgernn.hardware.footprint import measure_image
from edgernn.hardware.link import PATIENCE, Link
from edgernn.messages import warn
from firmware_export.steps import StepCode

STEPS = 49  # that the count is averaged over
TRACED_INSTRUCTIONS = 150_000  # calls are traced until they come to this many
LONGEST_TRACE = 5_000_000  # instructions; a longer call gets no breakdown or cycle estimate

Call = Callable[[Device, int, int], Reply]  # makes the nth call of a series, with these flags


def bench(
    export: AnyPath,
    *,
    device: AnyPath = DEFAULT_BOARD,
    clock: float | None = None,
    rate: float | None = None,
    port: str | None = None,
    baud: int = BAUD,
    timeout: float = PATIENCE,
) -> Report:
    """Count instructions on an emulator or cycles on a real board, and measure flash and RAM.

    `clock` is the core's in MHz, and `rate` the steps in a second, which a keyword model knows.
    """
    opened, board = open_export(export), find_board(device)
    if board.native:
        raise InputError(f"{board.name} has no counter. Choose an emulated or a real board.")
    if any(figure is not None and not 0 < figure < np.inf for figure in (clock, rate)):
        raise InputError("--clock and --rate must be above 0.")
    graph = opened.model.graph
    steps_per_call = 1 if graph.streams else graph.length
    calls = {"step": _model_call(opened)} | ({"hop": _audio_call()} if opened.model.spotter else {})
    count = STEPS if graph.streams else 1
    report: Report = {"device": board.name, "emulated": port is None}

    if port is not None:
        with connect(opened, device, port, baud, timeout) as connected:
            ticks, stack = _measure(connected, calls, count)
        if not ticks["step"]:
            raise InputError("This firmware has no timer: its edgernn_port has no lap function.")
        report["instructions_per_step"] = None
        cycles = {
            name: n * (board.clock_hz or board.timer_hz) / board.timer_hz
            for name, n in ticks.items()
        }
        report["cycles_per_step"] = round(cycles["step"] / steps_per_call)
    else:
        with built(opened, board) as image:
            with started(board, image) as (line, check_alive):
                ticks, stack = _measure(
                    Device(Link(line, timeout, check_alive), opened), calls, count
                )
            counts = {
                k: n * 1e9 / board.timer_hz / NANOSECONDS_PER_INSTRUCTION for k, n in ticks.items()
            }
            report["instructions_per_step"] = round(counts["step"] / steps_per_call)
            traced = {
                k: _trace(opened, board, image, k, call, counts[k]) for k, call in calls.items()
            }
        # Without a cycle model, one instruction a cycle is the stated assumption.
        cycles = {
            k: sum(row["estimated_cycles"] or 0 for row in traced[k]) or counts[k] for k in calls
        }
        estimated = bool(board.cycle_model and traced["step"])
        report["estimated_cycles_per_step"] = (
            round(cycles["step"] / steps_per_call) if estimated else None
        )
        report["layers"] = traced.get("hop") or traced["step"]
        if not graph.streams:
            report["instructions_per_run"] = round(counts["step"])
        if "hop" in counts:
            report["instructions_per_second"] = round(counts["hop"] * SAMPLE_RATE / HOP)

    report |= measure_image(opened, board) | {"stack_bytes": stack}
    report["ram_bytes"] = report["state_bytes"] + stack
    clock = clock or board.clock_hz / 1e6
    if clock:
        rate = SAMPLE_RATE / HOP if "hop" in cycles else rate
        report |= _timing(cycles.get("hop") or cycles["step"] / steps_per_call, clock, rate)
    return report


def _timing(cycles: float, clock: float, rate: float | None) -> Report:
    seconds = cycles / (clock * 1e6)
    share = None if rate is None else round(seconds * rate, 4)
    if rate and seconds * rate > 1:
        warn(
            f"At {clock:g} MHz a step takes about {seconds * 1000:.1f} ms, longer than its hop of "
            f"{1000 / rate:.1f} ms, so the model cannot keep up with real time."
        )
    return {
        "clock_mhz": clock,
        "milliseconds_per_step": round(seconds * 1000, 4),
        "real_time_share": share,
    }


def _model_call(export: Export) -> Call:
    sequences = sequences_of(encode_inputs(export.model, export.samples)[0])
    if not export.model.graph.streams:
        return lambda device, _, flags: device.run_whole(sequences[0], flags)[1]
    rows = np.vstack([step_rows(export, sequence) for sequence in sequences])
    return lambda device, index, flags: device.step(rows[index % len(rows)], flags)[1]


def _audio_call() -> Call:
    noise = np.random.default_rng(0).normal(0, 1000, (STEPS, HOP)).astype(np.int16)

    def call(device: Device, index: int, flags: int) -> Reply:
        if index == 0:  # the first hop alone is short of a window
            device.feed(noise[-1])
        return device.feed(noise[index], flags)[3]

    return call


def _measure(device: Device, calls: dict[str, Call], count: int) -> tuple[dict[str, float], int]:
    """The mean ticks of each kind of call, and the deepest stack of any."""
    replies = {
        name: device.from_reset(
            lambda: [call(device, i, MEASURE_STACK * (i < 2)) for i in range(count)]
        )
        for name, call in calls.items()
    }
    ticks = {
        name: float(np.mean([reply.ticks for reply in series])) for name, series in replies.items()
    }
    return ticks, max(reply.stack_bytes for series in replies.values() for reply in series)


def _trace(
    export: Export, board: Board, image: Path, kind: str, call: Call, instructions: float
) -> list[Report]:
    """What each layer takes in one call."""
    if instructions > LONGEST_TRACE:
        return []
    graph = export.model.graph
    count = int(np.clip(TRACED_INSTRUCTIONS // instructions, 1, STEPS if graph.streams else 1))
    log = image.with_name("trace.log")
    with started(board, image, trace_options(image, log)) as (line, check_alive):
        device = Device(Link(line, 120, check_alive), export)
        device.from_reset(lambda: [call(device, index, 0) for index in range(count)])
    steps = [StepCode(stage, index) for index, stage in enumerate(graph.stages)]
    layers = {function.name: function.layer for step in steps for function in step.body + step.head}
    layers["edgernn_log_mel"] = "(front end)"
    entry = "spotter_feed" if kind == "hop" else "step" if graph.streams else "run"
    counted, cycles = read_trace(image, log, f"{export.name}_{entry}", layers, board.cycle_model)
    return [
        {
            "layer": layer,
            "instructions": round(total / count),
            "estimated_cycles": round(cycles[layer] / count) if cycles else None,
        }
        for layer, total in sorted(counted.items(), key=lambda item: item[0] == "(other)")
    ]
