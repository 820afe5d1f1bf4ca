"""edgernn bench"""

from dataclasses import replace
from typing import Any

import numpy as np

from edgernn.errors import CheckError, InputError
from edgernn.exporter.budget import Budget
from edgernn.formats.export_folder import Export, open_export
from edgernn.formats.files import AnyPath
from edgernn.formats.record import Record, optional
from edgernn.hardware.boards import Board, default_board, find_board
from edgernn.hardware.connect import check_link_options, connect
from edgernn.hardware.counting import Amounts, Counts, LayerCost, count_emulated, count_on_board
from edgernn.hardware.footprint import measure_image
from edgernn.hardware.link import PATIENCE
from edgernn.hardware.wait_states import flash_waits
from edgernn.messages import note, warn
from edgernn.pipeline.pipeline import Pipeline

MOST_WAIT_STATES = 1000  # a serial flash can take some tens


class Benchmark(Record):
    """A figure in instructions is None on a real board, and one in plain cycles on an emulator.

    One in estimated cycles is None for a core with no timing model.
    """

    device: str
    emulated: bool
    # All that firmware calls: the network, with any front end and back end.
    total_instructions_per_step: int | None = optional()
    total_estimated_cycles_per_step: int | None = optional()
    total_cycles_per_step: int | None = optional()
    worst_call_instructions: int | None = optional()
    worst_call_estimated_cycles: int | None = optional()
    worst_call_cycles: int | None = optional()
    instructions_per_second: int | None = optional()  # where the rate is known
    estimated_cycles_per_second: int | None = optional()
    cycles_per_second: int | None = optional()
    instructions_per_quiet_second: int | None = optional()  # while the export's gate is shut
    estimated_cycles_per_quiet_second: int | None = optional()
    cycles_per_quiet_second: int | None = optional()
    layers: list[LayerCost] | None = optional()  # for a step
    # One step of the network alone.
    instructions_per_step: int | None
    estimated_cycles_per_step: int | None = optional(kept_with="instructions_per_step")
    cycles_per_step: int | None = optional()
    # A model that cannot stream takes all its steps in one call.
    steps_per_run: int | None = optional()
    instructions_per_run: int | None = optional()
    estimated_cycles_per_run: int | None = optional()
    cycles_per_run: int | None = optional()
    # For one row, in firmware that calls them. No other figure includes these.
    quantize_instructions: int | None = optional()
    quantize_int32_instructions: int | None = optional()
    dequantize_instructions: int | None = optional()
    code_bytes: int
    weights_bytes: int
    flash_bytes: int
    state_bytes: int
    stack_bytes: int
    ram_bytes: int
    flash_wait_states: int | None = optional()
    estimated_cycles_per_step_with_wait_states: int | None = optional()
    clock_mhz: float | None = optional()
    time_basis: str | None = optional()
    milliseconds_per_step: float | None = optional()
    milliseconds_per_run: float | None = optional()
    worst_call_milliseconds: float | None = optional()
    real_time_share: float | None = optional(kept_with="clock_mhz")


def bench(
    export: AnyPath,
    *,
    device: AnyPath | None = None,
    clock: float | None = None,
    rate: float | None = None,
    flash_of: AnyPath | None = None,
    wait_states: int | None = None,
    max_flash: float | None = None,
    max_ram: float | None = None,
    max_instructions: float | None = None,
    port: str | None = None,
    baud: int | None = None,
    timeout: float | None = None,
) -> Benchmark:
    """Count instructions on an emulator or cycles on a real board, and measure flash and RAM.

    `clock` is the core's in MHz, and `rate` the steps in a second, if the model does not know it.
    An emulator has no slow flash. `flash_of` names a board whose flash to estimate cycles with, and
    `wait_states` sets or replaces its number of those.

    It raises CheckError if the model cannot keep up with `clock`, or is beyond `max_flash` or
    `max_ram`, in KB, or `max_instructions`, for a step and for the worst call.
    """
    opened = open_export(export)
    device = device or default_board(opened, port)
    check_link_options(device, port, baud, timeout)
    budget = Budget(max_flash, max_ram, max_instructions)
    board = find_board(device)
    if board.native:
        raise InputError(f"{board.name} has no counter. Choose an emulated or a real board.")
    if board.renode_platform and port is None:
        raise InputError(f"{board.name} does not count instructions exactly. Use qemu-m4.")
    flash = _flash(board, flash_of, wait_states, port)
    for option, figure in {"--clock": clock, "--rate": rate, "--timeout": timeout}.items():
        if figure is not None and not 0 < figure < np.inf:
            raise InputError(f"{option} must be a number above 0.")
    # An emulated core stands for any chip that has it, so the clock of its image decides nothing.
    must_keep_up = clock is not None or port is not None
    clock = clock or board.clock_hz / 1e6  # 0 for most emulators
    if max_instructions is not None and port is not None:
        raise InputError("A real board counts cycles, so --max-instructions needs an emulator.")
    if rate is not None and not clock:
        raise InputError("--rate does not apply without --clock, the core's speed in MHz.")
    is_rate_given, rate = rate is not None, _steps_per_second(opened, rate)
    if must_keep_up and clock and not rate:
        warn("The model's rate is not known. Give --rate to check that it keeps up.")
    elif rate and not is_rate_given and _needs_windows(opened):
        note("The load is for windows that do not overlap. For others, give their steps as --rate.")

    if port is None:
        counts = count_emulated(opened, board, timeout or PATIENCE)
    else:
        with connect(opened, device, port, baud, timeout) as connected:
            counts = count_on_board(connected, board)
    report, waits = _benchmark(opened, board, counts, rate), None
    if flash is not None:
        network_waits, waits = flash_waits(opened.model, board, flash, counts.steps_per_run or 1)
        network = report.estimated_cycles_per_step or report.instructions_per_step or 0
        report = replace(
            report,
            flash_wait_states=flash.flash_wait_states,
            estimated_cycles_per_step_with_wait_states=round(network + network_waits),
        )
        note("Wait states are an estimate: they are added to each read of weights, not of code.")
    if clock:
        cycles, basis = _step_time(report, counts, waits)
        report = _with_times(report, cycles, basis, clock, rate)
        if report.emulated and flash is None:
            note(f"Times assume {basis}, and memory with no wait states.")

    failures, delays = _excesses(report, budget), _delays(report, rate)
    if must_keep_up:
        failures += delays
    elif delays:
        warn(*delays)
    if failures:
        raise CheckError(" ".join(failures), report)
    return report


def _steps_per_second(export: Export, given: float | None) -> float:
    """0 where it is not known."""
    pipeline, recipe = Pipeline.of(export.model), export.notes.table
    fixed = pipeline.front_end.steps_per_second
    if fixed and given is not None:
        raise InputError(
            f"--rate does not apply to a model of audio. It takes {fixed:g} steps a second."
        )
    rows_per_second = recipe.rate if recipe else None
    rate = given or fixed or (rows_per_second or 0) / export.manifest.frames_per_step
    return rate / pipeline.front_end.rows_per_step


def _needs_windows(export: Export) -> bool:
    """Whether firmware chooses how often to run the model over its latest rows."""
    is_cut = bool(export.manifest.window) or not export.manifest.streams
    return is_cut and not Pipeline.of(export.model).back_end


def _benchmark(export: Export, board: Board, counts: Counts, rate: float) -> Benchmark:
    sizes, total = measure_image(export, board), counts.total
    is_emulated = total.instructions.mean_step > 0
    figures: dict[str, Any] = {}
    for kind, unit in {
        "instructions": "instructions",
        "cycles": "estimated_cycles" if is_emulated else "cycles",
    }.items():
        network, whole = getattr(counts.network, kind), getattr(total, kind)
        quiet = getattr(counts.costs["quiet"], kind).mean_step if "quiet" in counts.costs else 0
        figures |= {
            f"total_{unit}_per_step": whole.mean_step,
            f"worst_call_{unit}": whole.worst_call,
            f"{unit}_per_second": rate * whole.mean_step,
            f"{unit}_per_quiet_second": rate * quiet,
            f"{unit}_per_step": network.mean_step,
            f"{unit}_per_run": (counts.steps_per_run or 0) * network.mean_step,
        }
    figures |= {f"{name}_instructions": count for name, count in counts.conversions.items()}
    figures = {key: round(figure) or None for key, figure in figures.items()}
    return Benchmark(
        **figures,
        device=board.name,
        emulated=is_emulated,
        layers=total.layers if is_emulated else None,
        steps_per_run=counts.steps_per_run,
        code_bytes=sizes.code,
        weights_bytes=sizes.weights,
        flash_bytes=sizes.code + sizes.weights,
        state_bytes=sizes.state,
        stack_bytes=total.stack_bytes,
        ram_bytes=sizes.state + total.stack_bytes,
    )


def _excesses(report: Benchmark, budget: Budget) -> list[str]:
    mean_step, worst_call = report.total_instructions_per_step, report.worst_call_instructions
    excesses = budget.memory_excesses(report.flash_bytes, report.ram_bytes)
    return excesses + budget.instruction_excesses(mean_step or 0, worst_call or 0, report.device)


def _delays(report: Benchmark, rate: float) -> list[str]:
    if (report.real_time_share or 0) <= 1:
        return []
    return [
        f"At {report.clock_mhz:g} MHz a step takes about {report.milliseconds_per_step:.3g} ms, "
        f"and one comes every {1000 / rate:.3g} ms, so the model cannot keep up."
    ]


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


def _step_time(report: Benchmark, counts: Counts, waits: Amounts | None) -> tuple[Amounts, str]:
    """The cycles that times are worked out from, and what kind of figure they are."""
    cycles, basis = (
        counts.total.cycles,
        "estimated cycles" if report.emulated else "measured cycles",
    )
    if not cycles.mean_step:
        cycles, basis = counts.total.instructions, "one instruction a cycle"
    if waits is None:
        return cycles, basis
    slowed = Amounts(cycles.mean_step + waits.mean_step, cycles.worst_call + waits.worst_call)
    return slowed, f"{basis} and estimated flash wait states"


def _with_times(
    report: Benchmark, cycles: Amounts, basis: str, clock: float, rate: float
) -> Benchmark:
    milliseconds, steps = cycles.times(1 / (1000 * clock)), report.steps_per_run
    return replace(
        report,
        clock_mhz=clock,
        time_basis=basis,
        milliseconds_per_step=round(milliseconds.mean_step, 4),
        milliseconds_per_run=round(milliseconds.mean_step * steps, 4) if steps else None,
        worst_call_milliseconds=round(milliseconds.worst_call, 4),
        real_time_share=round(milliseconds.mean_step / 1000 * rate, 4) if rate else None,
    )
