"""Estimate the cycles that a core waits for flash, which an emulator hides.

Every weight is read once for each use, so no cache holds it. The kernels' code is short and loops,
so it is taken to come from a cache or a prefetch buffer.
"""

from edgernn.graph.model import IntegerModel
from edgernn.hardware.boards import Board
from firmware_export.costs import weight_bytes_read
from firmware_export.kernels import TARGETS
from firmware_export.lower import make_plan


def flash_wait_cycles(model: IntegerModel, cycle_model: str, flash: Board) -> float:
    """For one step, or for one whole sequence of a model that cannot stream."""
    # Cores with no cycle model have weights of much the same size as the M4's.
    (kernel,) = TARGETS.get(cycle_model.removesuffix("plus"), TARGETS["cortex-m4"])
    read = weight_bytes_read(make_plan(model), kernel)
    return read / flash.flash_read_bytes * flash.flash_wait_states
