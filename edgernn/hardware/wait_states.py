"""Estimate the cycles that a core waits for flash, which an emulator hides.

Every weight is read once for each use, so no cache holds it. The kernels' code is short and loops,
so it is taken to come from a cache or a prefetch buffer.
"""

from edgernn.graph.model import IntegerModel
from edgernn.hardware.boards import Board
from edgernn.hardware.counting import Amounts
from edgernn.pipeline.pipeline import Pipeline
from firmware_export.costs import weight_bytes_read
from firmware_export.kernels import TARGETS
from firmware_export.lower import make_plan


def flash_waits(
    model: IntegerModel, board: Board, flash: Board, steps_per_call: int
) -> tuple[float, Amounts]:
    """The cycles for one step of the network, and those for the whole pipeline."""
    target = board.cycle_model.removesuffix("plus") or board.toolchain.target
    # A Cortex-M with no cycle model has weights of much the same size as the M4's.
    kernels = TARGETS.get(target, ())
    (kernel,) = kernels if len(kernels) == 1 else TARGETS["cortex-m4"]
    read = weight_bytes_read(make_plan(model), kernel)
    call = read / flash.flash_read_bytes * flash.flash_wait_states
    costs = [part.cost(kernel) for part in Pipeline.of(model).parts]
    mean_steps = sum(cost.mean_step.network_steps for cost in costs) or 1
    most_steps = sum(cost.worst_call.network_steps for cost in costs) or 1
    return call / steps_per_call, Amounts(mean_steps * call / steps_per_call, most_steps * call)
