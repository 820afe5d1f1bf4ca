"""Estimate the cycles that a core waits for flash, which an emulator hides.

Every weight is read once for each use, so no cache holds it. The kernels' code is short and loops,
so it is taken to come from a cache or a prefetch buffer.
"""

from edgernn.graph import integer
from edgernn.graph.model import IntegerModel
from edgernn.hardware.boards import Board
from firmware_export.layouts import DSP, THUMB1, THUMB2

KERNELS = {"cortex-m0plus": THUMB1, "cortex-m3": THUMB2}  # by cycle model; the others differ little


def flash_wait_cycles(model: IntegerModel, cycle_model: str, flash: Board) -> float:
    """For one step, or for one whole sequence of a model that cannot stream."""
    graph, kernel, read = model.graph, KERNELS.get(cycle_model, DSP), 0
    for stage in graph.stages:
        for node in stage.nodes:
            matrices = [field for field in vars(node).values() if isinstance(field, integer.Linear)]
            frames = node.size // matrices[0].bias.shape[1] if matrices else 0
            steps = 1 if graph.streams else stage.steps(graph.length)
            read += steps * frames * sum(kernel.stream(matrix).nbytes for matrix in matrices)
    return read / flash.flash_read_bytes * flash.flash_wait_states
