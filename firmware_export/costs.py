"""Flash, RAM and instructions, read from a plan without a compiler.

Weights and state are exact. The rest is priced by each kernel's figures, and tests hold the totals
to linked images and to an emulator's counts.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from edgernn.graph.integer import Depthwise, Linear
from firmware_export.kernels.kernel import TILE, Bytes, Instructions, Kernel
from firmware_export.parts import Part, Work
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

CALLER_STACK_BYTES = 64  # of a function between the user's call and the step
MOVE_INSTRUCTIONS, MOVE_BYTES = 2, 6  # of an inlined load and store
DEPTHWISE_STRUCT_BYTES = 28
LOADER_BYTES, LOADER_STATE_BYTES, UPDATE_SPILL_BYTES = 700, 12, 40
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


def footprint(plan: Plan, kernels: Sequence[Kernel], parts: Sequence[Part] = ()) -> Footprint:
    """`parts` are the front end and the back end, if the model has them."""
    each = [_footprint_on(plan, kernel, parts) for kernel in kernels]
    largest = max(each, key=lambda sizes: sizes.flash_bytes)
    return replace(largest, stack_bytes=max(sizes.stack_bytes for sizes in each))


def _footprint_on(plan: Plan, kernel: Kernel, parts: Sequence[Part]) -> Footprint:
    costs = [part.cost(kernel) for part in parts]
    weights = sum(table.nbytes for table in plan.tables.values())
    weights += sum(_weight_bytes(plan, kernel).values())
    code = _code_bytes(plan, kernel.bytes) + sum(cost.code_bytes for cost in costs)
    code += kernel.depthwise.total_code_bytes(list(plan.filters.values()))
    states = 1 + sum(cost.more_states for cost in costs)
    state = 2 * (states * plan.state_size + plan.scratch_size)
    state += sum(cost.state_bytes for cost in costs)
    state += -state % 4 if parts else 0  # the spotter has members of 32 bits
    if plan.members:  # it is updatable
        code += LOADER_BYTES
        state += LOADER_STATE_BYTES + (4 if parts else 0)  # a spotter notes the weights' id
    stack = _stack_bytes(plan, kernel) + sum(cost.network_stack_bytes for cost in costs)
    stack = max([stack, *(cost.passing_stack_bytes for cost in costs)])
    stack += sum(cost.stack_bytes for cost in costs) + _update_stack_bytes(plan)
    stack += CALLER_STACK_BYTES if parts or plan.passes else 0
    return Footprint(weights, code, state, stack)


@dataclass(frozen=True)
class Estimate:
    """Instructions. A model that cannot stream takes its longest sequence as one step."""

    network_step: int
    mean_step: int  # with any front end and back end
    worst_call: int


def instructions(plan: Plan, kernel: Kernel, parts: Sequence[Part] = ()) -> Estimate | None:
    """None for a kernel whose core is unknown."""
    if (prices := kernel.instructions) is None:
        return None
    moves = sum(each.most_steps * len(each.fetches + each.keeps) for each in plan.passes)
    step, step_without_output = (
        sum(times * _instructions(effort, kernel, prices) for effort, times in _efforts(plan, n))
        + (CALLS_IN_A_MOVE - 1) * prices.call * moves
        for n in (1, 0)
    )

    def total(works: list[Work]) -> int:
        return round(
            sum(
                work.instructions
                + work.outputs * step
                + (work.network_steps - work.outputs) * step_without_output
                for work in works or [Work(0, 1, 1)]
            )
        )

    costs = [part.cost(kernel) for part in parts]
    mean_step, worst_call = [c.mean_step for c in costs], [c.worst_call for c in costs]
    return Estimate(round(step), total(mean_step), total(worst_call))


def weight_bytes_read(plan: Plan, kernel: Kernel) -> int:
    """For one step with an output, or for the longest sequence of a model that cannot stream."""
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


def _efforts(plan: Plan, outputs: int = 1) -> Iterator[tuple[Effort, int]]:
    """Each call's effort, and how often it is made. A streaming step may give 0 outputs."""
    if not plan.passes:
        yield from _repeated(plan.steps[0].body, 1, outputs)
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
    elements = effort.elements + -effort.elements % kernel.lane_count
    total += elements * (each + prices.sigmoid * effort.sigmoids)
    for linear in effort.products:
        rows = linear.gates // effort.groups * kernel.stored_rows(linear.rows)
        total += rows // kernel.block_rows * prices.block(linear.columns)
        total += prices.call * effort.product_sites * -(-linear.rows // TILE)
        if linear.residual:
            total += rows * 5 * prices.operation
        if linear.gain is not None:
            total += rows * (5 * prices.operation + prices.rounding)
    return total


def _update_stack_bytes(plan: Plan) -> int:
    """Numbers that are no constants take registers, and a filter's struct is built on the stack."""
    if not plan.members:
        return 0
    filters = (
        {
            s.arguments[0]
            for s in walk(layer.body)
            if isinstance(s, RoutineCall) and s.effort.depthwise
        }
        for layer in plan.layers
    )
    return UPDATE_SPILL_BYTES + DEPTHWISE_STRUCT_BYTES * max(map(len, filters), default=0)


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

    return kernel.bytes.stack + max(
        2 * step.work_size
        + max((declared(s) for s in walk(step.body) if isinstance(s, Scope)), default=0)
        for step in plan.steps
    )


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
