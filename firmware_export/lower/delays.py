"""Give each Delay its next value. In the graph they all change at once, and in C one by one."""

from dataclasses import replace

from edgernn.graph.structure import Delay, Span, Vector, whole
from firmware_export.lower.memory import Memory
from firmware_export.plan import Array, Statement, slices_of, walk


def update_delays(memory: Memory, body: list[Statement], delays: list[Delay]) -> None:
    """Each as early as may be, so that its sources need not stay in memory until the step ends."""
    histories = {memory.read(delay.output[0]).array for delay in delays}
    uses = [_uses(statement) for statement in body]

    def insert_copy(to: Span, vector: Vector) -> None:
        target = memory.write(to)
        copies = memory.copies(target, vector)
        sources = {memory.read(span).array for span in vector} - histories
        waits_for = {(target.array, False), *((source, True) for source in sources)}
        place = max((n + 1 for n, used in enumerate(uses) if used & waits_for), default=0)
        body[place:place], uses[place:place] = copies, map(_uses, copies)

    waiting = delays[::-1]
    while waiting:
        wanted = {s.value for d in waiting for s in d.inputs[0] if s.value != d.name}
        ready = next((d for d in waiting if d.name not in wanted), None)
        delay = ready or next(
            d for d in waiting if _reads_any(d, wanted & {w.name for w in waiting})
        )
        memory.layer = delay.layer
        if ready and _works_in_place(delay):
            insert_copy(delay.output[0], delay.inputs[0])
            waiting.remove(delay)
        else:  # its next value waits in work memory, and it then reads no state
            staged = whole(f"{delay.name}.next", delay.size)
            memory.place(staged[0].value, memory.work_array())
            insert_copy(staged[0], delay.inputs[0])
            waiting[waiting.index(delay)] = replace(delay, inputs=(staged,))


def _reads_any(delay: Delay, values: set[str]) -> bool:
    return any(span.value in values for span in delay.inputs[0])


def _works_in_place(delay: Delay) -> bool:
    """Copies go upward, so none of its own elements may move up."""
    start = 0
    for span in delay.inputs[0]:
        if span.value == delay.name and span.start < start:
            return False
        start += span.size
    return True


def _uses(statement: Statement) -> set[tuple[Array, bool]]:
    return {(s.array, s.is_written) for inner in walk([statement]) for s in slices_of(inner)}
