"""Count what an export's calls take: instructions on an emulator, or cycles on a board."""

import math
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from edgernn.errors import InputError
from edgernn.formats.export_folder import Export
from edgernn.formats.record import Record
from edgernn.hardware.boards import Board
from edgernn.hardware.connect import NANOSECONDS_PER_INSTRUCTION, built, started
from edgernn.hardware.conversions import conversion_ticks
from edgernn.hardware.cycles import OTHER, read_trace, trace_options
from edgernn.hardware.device import MEASURE_STACK, Device
from edgernn.hardware.link import SerialLink
from edgernn.hardware.workloads import Workload, workloads_of
from edgernn.messages import note

TRACED_INSTRUCTIONS = 100_000  # calls are traced until they come to this many
LONGEST_TRACED_WARM_UP = 500_000  # instructions; if it is longer, the first calls are traced
LONGEST_TRACE = 5_000_000  # instructions; a longer step or clip gets no breakdown or cycle estimate
TRACING_PATIENCE = 120  # seconds for one reply
PART_FUNCTIONS = {
    **dict.fromkeys(("edgernn_log_mel", "analyse_frame", "encode_features"), "(front end)"),
    **dict.fromkeys(("apply_output", "edgernn_add_frame"), "(way back)"),
}


class LayerCost(Record):
    layer: str
    instructions: int
    estimated_cycles: int | None


@dataclass(frozen=True)
class Amounts:
    """Of instructions or of cycles. Both are 0 where they are not known."""

    mean_step: float = 0
    worst_call: float = 0

    def times(self, factor: float) -> "Amounts":
        return Amounts(factor * self.mean_step, factor * self.worst_call)


@dataclass(frozen=True)
class Cost:
    """What one workload took."""

    stack_bytes: int
    instructions: Amounts = Amounts()  # on an emulator
    cycles: Amounts = Amounts()  # estimated on an emulator, and measured on a board
    layers: list[LayerCost] = field(default_factory=list)  # for a step


@dataclass(frozen=True)
class Counts:
    costs: dict[str, Cost]  # by workload
    steps_per_run: int | None  # of a model that cannot stream
    conversions: dict[str, float] = field(default_factory=dict)  # instructions, on an emulator

    @property
    def network(self) -> Cost:
        return self.costs["network"]

    @property
    def total(self) -> Cost:
        """Of all that firmware calls. The worst call may come after a quiet."""
        usual = self.costs.get("pipeline", self.network)
        quiet = self.costs.get("quiet", usual)

        def with_worst(amounts: Amounts, other: Amounts) -> Amounts:
            return replace(amounts, worst_call=max(amounts.worst_call, other.worst_call))

        instructions = with_worst(usual.instructions, quiet.instructions)
        stack_bytes = max(cost.stack_bytes for cost in self.costs.values())
        return Cost(stack_bytes, instructions, with_worst(usual.cycles, quiet.cycles), usual.layers)


def count_on_board(device: Device, board: Board) -> Counts:
    workloads, costs = workloads_of(device.export), {}
    cycles_per_tick = (board.clock_hz or board.timer_hz) / board.timer_hz
    for name, workload in workloads.items():
        ticks, stack_bytes = _measure(device, workload)
        if not ticks[workload.counted].any():
            raise InputError("This firmware has no timer: its edgernn_port has no lap function.")
        costs[name] = Cost(stack_bytes, cycles=_amounts(workload, ticks * cycles_per_tick))
    return Counts(costs, _steps_per_run(workloads["network"]))


def count_emulated(export: Export, board: Board, timeout: float) -> Counts:
    """The emulator's clock advances by instructions."""
    workloads, costs = workloads_of(export), {}
    instructions_per_tick = 1e9 / board.timer_hz / NANOSECONDS_PER_INSTRUCTION
    with built(export, board) as image:
        with started(board, image) as (line, check_alive):
            device = Device(SerialLink(line, timeout, check_alive), export)
            measured = {name: _measure(device, workload) for name, workload in workloads.items()}
            conversions = (
                {} if device.pipeline.front_end.takes_samples else conversion_ticks(device)
            )
        for name, (ticks, stack_bytes) in measured.items():
            workload, each_call = workloads[name], ticks * instructions_per_tick
            instructions = _amounts(workload, each_call)
            layers = _trace(export, board, image, workload, each_call)
            cycles = sum(layer.estimated_cycles or 0 for layer in layers)
            estimate = instructions.times(cycles / instructions.mean_step)
            costs[name] = Cost(stack_bytes, instructions, estimate, layers)
    per_conversion = {name: n * instructions_per_tick for name, n in conversions.items()}
    return Counts(costs, _steps_per_run(workloads["network"]), per_conversion)


def _steps_per_run(network: Workload) -> int | None:
    return round(network.steps_per_call) if network.function == "run" else None


def _measure(device: Device, workload: Workload) -> tuple[np.ndarray, int]:
    """The ticks of the board's timer in each call, and the deepest stack."""
    replies = workload.run(device, len(workload.inputs), MEASURE_STACK)
    ticks = np.array([reply.ticks for reply in replies], float)
    return ticks, max(reply.stack_bytes for reply in replies)


def _amounts(workload: Workload, each_call: np.ndarray) -> Amounts:
    mean_call = float(each_call[workload.counted].mean())
    return Amounts(mean_call / workload.steps_per_call, float(each_call.max()))


def _calls_to_trace(workload: Workload, each_call: np.ndarray) -> range:
    """Whole steps, up to one that does the heavy work. A clip's network may run only at its end."""
    counted, calls_per_step = each_call[workload.counted], math.ceil(1 / workload.steps_per_call)
    warm_up = workload.counted.start
    first = warm_up if warm_up * counted.mean() <= LONGEST_TRACED_WARM_UP else 0
    before_heavy = int(np.argmax(each_call[first:] >= counted.max() / 2))
    affordable = int(TRACED_INSTRUCTIONS / counted.mean()) // calls_per_step
    steps = max(min(affordable, len(counted) // calls_per_step), before_heavy // calls_per_step + 1)
    return range(first, first + calls_per_step * steps)


def _trace(
    export: Export, board: Board, image: Path, workload: Workload, each_call: np.ndarray
) -> list[LayerCost]:
    """What each layer takes in the mean step. A trace of a few calls gives their shares of it."""
    traced = _calls_to_trace(workload, each_call)
    if each_call[traced].sum() > LONGEST_TRACE:
        note("It runs too long to trace, so there are no layers and no estimated cycles.")
        return []
    log = image.with_name("trace.log")
    with started(board, image, trace_options(image, log)) as (line, check_alive):
        device = Device(SerialLink(line, TRACING_PATIENCE, check_alive), export)
        workload.run(device, traced.stop)
    layers = PART_FUNCTIONS | export.code.layers
    entry = f"{export.name}_{workload.function}"
    calls = read_trace(image, log, entry, layers, board.cycle_model)[-len(traced) :]
    mean_step = _amounts(workload, each_call).mean_step
    scale = mean_step / sum(cost.instructions for call in calls for cost in call.values())
    return [
        LayerCost(
            layer=layer,
            instructions=round(scale * sum(call[layer].instructions for call in calls)),
            estimated_cycles=round(scale * sum(call[layer].cycles for call in calls)) or None,
        )
        for layer in dict.fromkeys([*layers.values(), OTHER])
        if any(layer in call for call in calls)
    ]
