"""Flash and RAM without a compiler. Weights and state are exact; code and stack are estimates.

The allowances are a little above what gcc 12 takes at -O2, and tests hold them to linked images.
"""

from dataclasses import dataclass

from edgernn.graph import integer
from edgernn.graph.spotter import BANDS, SMOOTHING_FRAMES, WINDOW
from edgernn.graph.structure import Delay, Node
from firmware_export.interface import scratch_buffers, state_offsets
from firmware_export.layouts import Kernel
from firmware_export.steps import StepCode

RUNTIME_CODE_BYTES = 2500
KERNEL_CODE_BYTES = 500  # for each width of matrix
CHAIN_CODE_BYTES = 700  # for each stage of a model that cannot stream
SPOTTER_CODE_BYTES = 6000
FRAME_BYTES = 230  # saved registers and spills, down to the kernel


@dataclass(frozen=True)
class Footprint:
    weights_bytes: int  # in the largest of the layouts
    code_bytes: int
    state_bytes: int  # the state or spotter, and any scratch
    stack_bytes: int

    @property
    def flash_bytes(self) -> int:
        return self.weights_bytes + self.code_bytes

    @property
    def ram_bytes(self) -> int:
        return self.state_bytes + self.stack_bytes


def estimate_footprint(
    model: integer.IntegerModel, steps: list[StepCode], kernels: tuple[Kernel, ...]
) -> Footprint:
    graph = model.graph
    matrices = [linear for step in steps for linear in step.matrices.values()]
    weights = max(sum(kernel.stream(linear).nbytes for linear in matrices) for kernel in kernels)
    weights += sum(table.nbytes for step in steps for table in step.tables.values())
    widths = {linear.weights.shape[2] for linear in matrices}
    code = RUNTIME_CODE_BYTES + KERNEL_CODE_BYTES * len(widths) + sum(map(_code_bytes, graph.nodes))
    state = 2 * state_offsets(graph)[1]
    stack = FRAME_BYTES + max(
        2 * sum(step.values.values())
        + 2 * step.stage.input_size * (model.io == "int8")
        + max([0, *(function.stack_bytes for function in step.body + step.head)])
        for step in steps
    )
    if not graph.streams:
        code += CHAIN_CODE_BYTES * len(steps)
        frames = max(s.input_size for s in graph.stages) + max(s.output_size for s in steps)
        state += 2 * (sum(scratch_buffers(graph).values()) + frames)
        stack += 64
    if model.spotter:
        labels = len(model.spotter.thresholds)
        code += SPOTTER_CODE_BYTES
        state += 2 * (WINDOW + BANDS + (SMOOTHING_FRAMES + 2) * labels) + 8
        stack = max(stack, 4 * WINDOW + FRAME_BYTES) + 2 * (BANDS + 2 * labels) + 64
    return Footprint(weights, code, state, stack)


def _code_bytes(node: Node) -> int:
    match node:
        case integer.Gru() | integer.Lstm():
            return 700
        case integer.Dense():
            return 200 * (node.size // node.linear.bias.shape[1])
        case integer.Constant():
            return 0
        case Delay():
            return 32
    return 100
