"""edgernn bench"""

from dataclasses import replace

import numpy as np

from edgernn.errors import InputError
from edgernn.formats.export_folder import Export, open_export
from edgernn.formats.files import AnyPath
from edgernn.formats.record import Record, optional
from edgernn.graph.front_ends import SAMPLE_RATE
from edgernn.hardware.boards import DEFAULT_BOARD, Board, find_board
from edgernn.hardware.connect import check_link_options, connect
from edgernn.hardware.counting import MEASURED, Counts, LayerCost, count_emulated, count_on_board
from edgernn.hardware.footprint import measure_image
from edgernn.hardware.link import PATIENCE
from edgernn.hardware.wait_states import flash_wait_cycles
from edgernn.messages import note, warn

MOST_WAIT_STATES = 1000  # a serial flash can take some tens


class Benchmark(Record):
    device: str
    emulated: bool
    instructions_per_step: int | None  # None on a real board
    # None for a core with no timing model.
    estimated_cycles_per_step: int | None = optional(kept_with="instructions_per_step")
    cycles_per_step: int | None = optional()  # on a real board
    layers: list[LayerCost] | None = optional()  # for a step
    # A model that cannot stream takes all its steps in one call.
    steps_per_run: int | None = optional()
    instructions_per_run: int | None = optional()
    estimated_cycles_per_run: int | None = optional()
    cycles_per_run: int | None = optional()
    instructions_per_second: int | None = optional()  # of audio, from samples to events
    estimated_cycles_per_second: int | None = optional()
    # The same while the export's gate is shut.
    instructions_per_quiet_second: int | None = optional()
    estimated_cycles_per_quiet_second: int | None = optional()
    cycles_per_second: int | None = optional()  # these two on a real board
    cycles_per_quiet_second: int | None = optional()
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
    real_time_share: float | None = optional(kept_with="clock_mhz")


def bench(
    export: AnyPath,
    *,
    device: AnyPath = DEFAULT_BOARD,
    clock: float | None = None,
    rate: float | None = None,
    flash_of: AnyPath | None = None,
    wait_states: int | None = None,
    port: str | None = None,
    baud: int | None = None,
    timeout: float | None = None,
) -> Benchmark:
    """Count instructions on an emulator or cycles on a real board, and measure flash and RAM.

    `clock` is the core's in MHz, and `rate` the steps in a second, which a keyword model knows.
    An emulator has no slow flash. `flash_of` names a board whose flash to estimate cycles with, and
    `wait_states` sets or replaces its number of those.
    """
    check_link_options(device, port, baud, timeout)
    opened, board = open_export(export), find_board(device)
    if board.native:
        raise InputError(f"{board.name} has no counter. Choose an emulated or a real board.")
    if board.renode_platform and port is None:
        raise InputError(f"{board.name} does not count instructions exactly. Use qemu-m4.")
    flash = _flash(board, flash_of, wait_states, port)
    for option, figure in {"--clock": clock, "--rate": rate, "--timeout": timeout}.items():
        if figure is not None and not 0 < figure < np.inf:
            raise InputError(f"{option} must be a number above 0.")
    clock = clock or board.clock_hz / 1e6  # 0 for an emulator
    if rate is not None and _audio_rate(opened):
        raise InputError(
            f"--rate does not apply to a keyword model, which takes {_audio_rate(opened):g} steps "
            "a second."
        )
    if rate is not None and not clock:
        raise InputError("--rate does not apply without --clock, the core's speed in MHz.")
    if port is None:
        counts = count_emulated(opened, board, timeout or PATIENCE)
    else:
        with connect(opened, device, port, baud, timeout) as connected:
            counts = count_on_board(connected, board)
    report = _benchmark(opened, board, counts)

    cycles, basis = counts.whole_step_cycles, counts.basis
    if flash is not None:
        waits = flash_wait_cycles(opened.model, board.cycle_model, flash) / counts.steps
        base = report.estimated_cycles_per_step or report.instructions_per_step or 0
        report = replace(
            report,
            flash_wait_states=flash.flash_wait_states,
            estimated_cycles_per_step_with_wait_states=round(base + waits),
        )
        cycles, basis = cycles + waits, f"{basis} and estimated flash wait states"
        note("Wait states are an estimate: they are added to each read of weights, not of code.")
    elif clock and basis != MEASURED:
        note(f"Times assume {basis}, and memory with no wait states.")
    if clock:
        return _with_times(report, cycles, basis, clock, _audio_rate(opened) or rate)
    return report


def _benchmark(export: Export, board: Board, counts: Counts) -> Benchmark:
    sizes, per_step = measure_image(export, board), round(counts.network_cycles / counts.steps)
    runs_whole = not export.model.graph.streams
    per_run = round(counts.network_cycles) if runs_whole else 0
    report = Benchmark(
        device=board.name,
        emulated=bool(counts.instructions),
        instructions_per_step=None,
        steps_per_run=counts.steps if runs_whole else None,
        code_bytes=sizes.code,
        weights_bytes=sizes.weights,
        flash_bytes=sizes.code + sizes.weights,
        state_bytes=sizes.state,
        stack_bytes=counts.stack_bytes,
        ram_bytes=sizes.state + counts.stack_bytes,
    )
    cycles, quiet_cycles = _for_a_second(export, counts.cycles)
    if not counts.instructions:
        return replace(
            report,
            cycles_per_step=per_step,
            cycles_per_run=per_run or None,
            cycles_per_second=cycles,
            cycles_per_quiet_second=quiet_cycles,
        )
    network = counts.instructions[0]
    instructions, quiet_instructions = _for_a_second(export, counts.instructions)
    return replace(
        report,
        instructions_per_step=round(network / counts.steps),
        estimated_cycles_per_step=per_step or None,
        layers=counts.layers,
        instructions_per_run=round(network) if runs_whole else None,
        estimated_cycles_per_run=per_run or None,
        instructions_per_second=instructions,
        estimated_cycles_per_second=cycles,
        instructions_per_quiet_second=quiet_instructions,
        estimated_cycles_per_quiet_second=quiet_cycles,
    )


def _audio_rate(export: Export) -> float:
    """A keyword model's steps in a second, and 0 for any other."""
    spotter = export.model.spotter
    return SAMPLE_RATE / spotter.framing.samples_per_step if spotter else 0


def _for_a_second(export: Export, by_workload: list[float]) -> tuple[int | None, int | None]:
    """Of sound, and of quiet where there is a gate."""
    rate, spotter = _audio_rate(export), export.model.spotter
    quiet = by_workload[-2] if spotter and spotter.gate else 0
    return round(by_workload[-1] * rate) or None, round(quiet * rate) or None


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


def _with_times(
    report: Benchmark, cycles: float, basis: str, clock: float, rate: float | None
) -> Benchmark:
    seconds, steps = cycles / (clock * 1e6), report.steps_per_run
    if rate and seconds * rate > 1:
        warn(
            f"At {clock:g} MHz a step takes about {seconds * 1000:.1f} ms, longer than its hop of "
            f"{1000 / rate:.1f} ms, so the model cannot keep up with real time."
        )
    return replace(
        report,
        clock_mhz=clock,
        time_basis=basis,
        milliseconds_per_step=round(seconds * 1000, 4),
        milliseconds_per_run=round(seconds * 1000 * steps, 4) if steps else None,
        real_time_share=round(seconds * rate, 4) if rate else None,
    )
