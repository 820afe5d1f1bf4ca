"""Flash and RAM without a compiler. Weights and state are exact; code and stack are estimates.

The costs are fitted to what gcc 12 makes at -O2, and tests hold the totals to linked images.
"""

from collections.abc import Callable
from dataclasses import dataclass

from edgernn.graph import integer
from edgernn.graph.cells.gru import IntegerGru
from edgernn.graph.cells.lstm import IntegerLstm
from edgernn.graph.cells.simple_rnn import IntegerSimpleRnn
from edgernn.graph.model import IntegerModel
from edgernn.graph.spotter import BANDS, SMOOTHING_FRAMES, WINDOW
from edgernn.graph.structure import Node, split
from firmware_export.interface import scratch_buffers, state_offsets
from firmware_export.layouts import DSP, HELIUM, PORTABLE, THUMB1, THUMB2, TILE, Kernel
from firmware_export.steps import Scope, StepCode, padded


@dataclass(frozen=True)
class Footprint:
    """The flash of the kernel that takes most flash, and the RAM of the one that takes most RAM."""

    weights_bytes: int
    code_bytes: int
    state_bytes: int  # the state or spotter, and any scratch
    stack_bytes: int

    @property
    def flash_bytes(self) -> int:
        return self.weights_bytes + self.code_bytes

    @property
    def ram_bytes(self) -> int:
        return self.state_bytes + self.stack_bytes

    def stack_bound(self, optimized: bool) -> int:
        """With room for other compilers and flags. The tests measure each against it."""
        return padded(self.stack_bytes + (256 if optimized else 1280))


@dataclass(frozen=True)
class Costs:
    """In bytes, for one kernel."""

    base: int
    table: int  # the sigmoid's
    product: Callable[[int], int]  # what a kernel for this many columns adds
    # Code that is inlined at each use.
    loop: int
    call: int
    sigmoid: int
    rounding: int
    # What some models add.
    chain: int
    spotter: int
    # Saved registers and spills, from the step function down to the kernel.
    stack: int


def _dsp_product(columns: int) -> int:
    eights, pairs = divmod((columns + 1) // 2, 4)
    passes = max(-(-eights // 6), 1)
    return 112 + 108 * -(-eights // passes) + 30 * pairs


def _helium_product(columns: int) -> int:
    chunks = -(-columns // 16)
    return 90 + 56 * (chunks if chunks < 12 else 12 + (chunks - 2) % 10)


# fmt: off
COSTS = {
    #               base table product          loop call sigmoid rounding chain spotter stack
    HELIUM:   Costs( 300, 1026, _helium_product,  40,  44,    110,      40,  560,   5820,  300),
    DSP:      Costs( 300, 2048, _dsp_product,     24,  16,     62,      18,  630,   5800,  144),
    THUMB1:   Costs(1420, 1026, lambda _: 0,      26,  26,    100,      22, 1280,   7480,  152),
    THUMB2:   Costs(1280, 1026, lambda _: 0,      22,  20,     76,      14,  640,   5840,  140),
    PORTABLE: Costs( 540, 1026, lambda _: 0,      22,  20,    118,      14,  640,   5840,  140),
}
# fmt: on
FRONT_END_STACK_BYTES = 4 * WINDOW + 176


def estimate_footprint(
    model: IntegerModel, steps: list[StepCode], kernels: tuple[Kernel, ...]
) -> Footprint:
    matrices = [linear for step in steps for linear in step.matrices.values()]
    tables = sum(table.nbytes for step in steps for table in step.tables.values())
    weights = {k: tables + sum(k.stream(linear).nbytes for linear in matrices) for k in kernels}
    code = {kernel: _code_bytes(model, steps, COSTS[kernel]) for kernel in kernels}
    largest = max(kernels, key=lambda kernel: weights[kernel] + code[kernel])
    stack = max(_stack_bytes(model, steps, kernel) for kernel in kernels)
    return Footprint(weights[largest], code[largest], _state_bytes(model, steps), stack)


def _state_bytes(model: IntegerModel, steps: list[StepCode]) -> int:
    graph = model.graph
    elements = state_offsets(graph)[1]
    if not graph.streams:
        elements += sum(scratch_buffers(graph).values())
        elements += max(s.input_size for s in graph.stages) + max(s.output_size for s in steps)
    if model.spotter:
        elements += WINDOW + BANDS + (SMOOTHING_FRAMES + 2) * len(model.spotter.thresholds) + 4
    return 2 * elements


def _stack_bytes(model: IntegerModel, steps: list[StepCode], kernel: Kernel) -> int:
    def operand(columns: int) -> int:
        """Its elements, their padding and its struct."""
        return 2 * (columns + -columns % kernel.column_multiple) + (28 if kernel is HELIUM else 16)

    def declared(scope: Scope) -> int:
        return 2 * scope.elements + sum(map(operand, scope.operands))

    widened = model.graph.streams and model.io == "int8"
    stack = COSTS[kernel].stack + max(
        2 * (sum(step.values.values()) + widened * step.stage.input_size)
        + max(map(declared, step.scopes), default=0)
        for step in steps
    )
    if model.spotter:  # the FFT's array has gone before the network runs
        stack = max(stack, FRONT_END_STACK_BYTES) + 2 * BANDS + 4 * len(model.spotter.thresholds)
    return stack + (64 if model.spotter or not model.graph.streams else 0)  # for one more caller


def _code_bytes(model: IntegerModel, steps: list[StepCode], costs: Costs) -> int:
    nodes = model.graph.nodes
    widths = {linear.weights.shape[2] for step in steps for linear in step.matrices.values()}
    code = costs.base + sum(map(costs.product, widths)) + sum(_node_bytes(n, costs) for n in nodes)
    code += costs.table * any(_uses_table(a) for node in nodes for a in _activations(node))
    if not model.graph.streams:
        moves = sum(len(stage.feeds) + len(stage.results) for stage in model.graph.stages)
        code += costs.chain + 2 * costs.loop * moves
    return code + (costs.spotter if model.spotter else 0)


def _node_bytes(node: Node, costs: Costs) -> int:
    activations = _activations(node)
    roundings = sum(
        (a.input_shift != 0) + (a.output_shift != 0) + 2 * (a.function == "hard_sigmoid")
        for a in activations
    )
    calls, loops, copies = sum(map(len, node.inputs)), 0, 1
    products: list[integer.Linear] = []
    match node:
        case integer.Dense():
            products, copies = [node.linear], node.size // node.linear.bias.shape[1]
            calls = sum(map(len, split(node.inputs[0], node.linear.weights.shape[2]))) // copies
        case IntegerSimpleRnn():
            products, calls = [node.linear], calls + 1
        case IntegerLstm():
            products, calls, roundings = [node.linear], calls + 1, roundings + 3
        case IntegerGru():
            products = [node.input_linear, node.recurrent_linear] * (1 if node.reset_after else 3)
            calls, roundings = calls + 1, roundings + 2
        case integer.Activate():
            loops = 1
        case integer.Elementwise():
            loops, roundings = 1, node.operation == "multiply"
    for linear in products:
        rows, has_gains = linear.bias.shape[1], linear.gain is not None
        # Tiles need a loop, and a last tile that is short needs another.
        loops += 1 + (rows > TILE) + (rows > TILE and rows % TILE > 0) + has_gains
        roundings += has_gains
    inlined = costs.sigmoid * sum(map(_uses_table, activations)) + costs.rounding * roundings
    return copies * (inlined + costs.loop * loops + costs.call * calls)


def _activations(node: Node) -> list[integer.Activation]:
    match node:
        case IntegerLstm():
            return [node.gate] * 3 + [node.candidate, node.squash]
        case IntegerGru():
            return [node.gate] * 2 + [node.candidate]
        case integer.Dense() | IntegerSimpleRnn() | integer.Activate():
            return [node.activation]
    return []


def _uses_table(activation: integer.Activation) -> bool:
    return activation.function in ("sigmoid", "tanh")
