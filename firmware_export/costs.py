"""Flash, RAM and instructions, read from a plan without a compiler.

Weights and state are exact. The rest is priced by each kernel's figures, and tests hold the totals
to linked images and to an emulator's counts.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from edgernn.graph.front_ends import WINDOW
from edgernn.graph.integer import Depthwise, Linear
from edgernn.graph.spotter import GATE_GROUP_BANDS, Spotter
from firmware_export.kernels.kernel import TILE, Bytes, Instructions, Kernel
from firmware_export.plan import (
    Array,
    Body,
    Effort,
    If,
    Loop,
    Plan,
    RoutineCall,
    Scope,
    padded,
    walk,
)

FRONT_END_STACK_BYTES = 4 * WINDOW + 200
GATE_CODE_BYTES = 320
CALLER_STACK_BYTES = 64  # of a function between the user's call and the step
MOVE_INSTRUCTIONS, MOVE_BYTES = 2, 6  # of an inlined load and store
DEPTHWISE_STRUCT_BYTES = 28
CALLS_IN_A_MOVE = 3  # what fetching or keeping a frame of a chain costs, beside its elements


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


def footprint(plan: Plan, kernels: Sequence[Kernel]) -> Footprint:
    tables = sum(table.nbytes for table in plan.tables.values())
    filters = list(plan.filters.values())
    flashes = [
        (
            tables + sum(_weight_bytes(plan, kernel).values()),
            _code_bytes(plan, kernel.bytes) + kernel.depthwise.total_code_bytes(filters),
        )
        for kernel in kernels
    ]
    stack = max(_stack_bytes(plan, kernel) for kernel in kernels)
    return Footprint(*max(flashes, key=sum), _state_bytes(plan), stack)


def instructions(plan: Plan, kernel: Kernel) -> int | None:
    """For a step with an output, or for the longest sequence of a model that cannot stream."""
    if (prices := kernel.instructions) is None:
        return None
    total = sum(times * _instructions(effort, kernel, prices) for effort, times in _efforts(plan))
    moves = sum(each.most_steps * len(each.fetches + each.keeps) for each in plan.passes)
    return round(total + (CALLS_IN_A_MOVE - 1) * prices.call * moves)


def weight_bytes_read(plan: Plan, kernel: Kernel) -> int:
    """Over as long as `instructions` counts."""
    sizes, total = _weight_bytes(plan, kernel), 0
    for effort, times in _efforts(plan):
        total += times * (
            sum(sizes[m] for m in effort.products) // effort.groups + 2 * effort.dotted
        )
        if effort.depthwise:
            node, bands = effort.depthwise
            total += times * bands * sizes[node]
    return total


def _weight_bytes(plan: Plan, kernel: Kernel) -> dict[Linear | Depthwise, int]:
    sizes: dict[Linear | Depthwise, int] = {}
    sizes |= {linear: kernel.stream(linear).nbytes for linear in plan.matrices.values()}
    sizes |= {node: kernel.depthwise.stream(node).nbytes for node in plan.filters.values()}
    return sizes


def _efforts(plan: Plan) -> Iterator[tuple[Effort, int]]:
    """Each call's effort, and how often it is made."""
    if not plan.passes:
        yield from _repeated(plan.steps[0].body, 1, 1)
    for each in plan.passes:
        outputs = 1 if each.only_last_output else each.most_steps
        yield from _repeated(
            (*each.fetches, *each.step.body, *each.keeps), each.most_steps, outputs
        )


def _repeated(body: Body, times: int, outputs: int) -> Iterator[tuple[Effort, int]]:
    """A test of an element counts as true."""
    for statement in body:
        if isinstance(statement, RoutineCall):
            yield statement.effort, times
        elif isinstance(statement, Loop):
            yield from _repeated(statement.body, times * statement.count, outputs)
        elif isinstance(statement, If) and isinstance(statement.flag, Array):
            yield from _repeated(statement.body, outputs, outputs)
        else:
            yield from _repeated(statement.body, times, outputs)


def _instructions(effort: Effort, kernel: Kernel, prices: Instructions) -> float:
    if effort.inlined_moves:
        return MOVE_INSTRUCTIONS * effort.inlined_moves
    total = prices.call + prices.appended * effort.appended + prices.copied * effort.copied
    total += prices.dotted * effort.dotted
    if effort.depthwise:
        node, bands = effort.depthwise
        total += bands * kernel.depthwise.instructions(node)
    each = prices.operation * effort.operations + prices.rounding * effort.roundings
    total += effort.elements * (each + prices.sigmoid * effort.sigmoids)
    for linear in effort.products:
        rows = linear.gates // effort.groups * kernel.stored_rows(linear.rows)
        total += rows // kernel.block_rows * prices.block(linear.columns)
        total += prices.call * effort.product_sites * -(-linear.rows // TILE)
        if linear.residual:
            total += rows * 5 * prices.operation
        if linear.gain is not None:
            total += rows * (5 * prices.operation + prices.rounding)
    return total


def _state_bytes(plan: Plan) -> int:
    elements = plan.state_size + plan.scratch_size
    return 2 * (elements + (_spotter_elements(plan.spotter) if plan.spotter else 0))


def _spotter_elements(spotter: Spotter) -> int:
    framing, labels = spotter.framing, len(spotter.thresholds)
    elements = WINDOW + framing.width + (framing.smoothing_steps + 2) * labels + 4
    if spotter.gate:
        groups = framing.front_end.bands // GATE_GROUP_BANDS
        elements += 2 + spotter.lead_steps * framing.width + 4 * groups
    return elements + elements % 2  # the struct ends in 32 bits


def _stack_bytes(plan: Plan, kernel: Kernel) -> int:
    def declared(scope: Scope) -> int:
        sizes = {
            kind: [v.size or 1 for v in scope.variables if v.kind == kind]
            for kind in ("OPERAND", "TAPS")
        }
        columns = [n + -n % kernel.column_multiple for n in sizes["OPERAND"]]
        efforts = [call.effort for call in scope.body if isinstance(call, RoutineCall)]
        sums = max(effort.stack_elements for effort in efforts)
        sums += TILE * any(linear.residual for effort in efforts for linear in effort.products)
        operands = 2 * sum(columns) + kernel.bytes.operand * len(columns)
        return 2 * sums + operands + 4 * sum(sizes["TAPS"])

    stack = kernel.bytes.stack + max(
        2 * step.work_size
        + max((declared(s) for s in walk(step.body) if isinstance(s, Scope)), default=0)
        for step in plan.steps
    )
    if spotter := plan.spotter:  # the FFT's arrays have gone before the network runs
        stack = max(stack, FRONT_END_STACK_BYTES)
        stack += 2 * spotter.framing.width + 4 * len(spotter.thresholds)
    return stack + (CALLER_STACK_BYTES if plan.spotter or plan.passes else 0)


def _code_bytes(plan: Plan, prices: Bytes) -> int:
    efforts = [call.effort for call in plan.calls]
    loops = sum(isinstance(s, Loop) for step in plan.steps for s in walk(step.body))
    code = prices.base + sum(map(prices.for_width, plan.widths)) + prices.loop * loops
    code += sum(_inlined_bytes(effort, prices) for effort in efforts)
    if any(effort.sigmoids for effort in efforts):
        code += prices.table
    if any(effort.dotted for effort in efforts):
        code += prices.dot
    if plan.passes:
        code += prices.chain + prices.loop * sum(len(p.fetches + p.keeps) for p in plan.passes)
    if spotter := plan.spotter:
        code += prices.spotter[spotter.framing.front_end.name] + 4 * spotter.framing.width
        code += GATE_CODE_BYTES if spotter.gate else 0
    return code


def _inlined_bytes(effort: Effort, prices: Bytes) -> int:
    if effort.inlined_moves:
        return MOVE_BYTES * effort.inlined_moves
    if effort.depthwise:
        return prices.call + DEPTHWISE_STRUCT_BYTES
    if not effort.elements:
        return prices.call
    code = prices.sigmoid * effort.sigmoids + prices.rounding * effort.roundings
    products = sum(_product_bytes(linear, prices) for linear in effort.products)
    return code + (effort.product_sites * products if products else prices.loop)


def _product_bytes(linear: Linear, prices: Bytes) -> int:
    """Tiles need a loop, a last tile that is short needs another, and gains a third."""
    is_tiled = linear.rows > TILE
    loops = 1 + is_tiled + (is_tiled and linear.rows % TILE > 0)
    gains = prices.loop + prices.rounding if linear.gain is not None else 0
    return prices.loop * loops + gains
