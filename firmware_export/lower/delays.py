"""Give each Delay its next value. In the graph they all change at once, and in C one by one."""

from dataclasses import replace

from edgernn.graph.structure import Delay, Span, Vector, size_of
from firmware_export.lower.memory import Memory
from firmware_export.lower.rings import turn
from firmware_export.plan import Array, Statement, touched_by, walk


def update_delays(memory: Memory, body: list[Statement], delays: list[Delay]) -> None:
    """Each as early as may be, so that its sources need not stay in memory until the step ends."""
    histories = {memory.array_of(delay.name) for delay in delays}
    uses = [_uses(statement) for statement in body]

    def insert_copy(to: str, vector: Vector) -> None:
        target = memory.array_of(to)
        if target.ring:
            copies = turn(memory, target, target.ring, vector[1:])
        else:
            copies = memory.copies(memory.write(Span(to, 0, size_of(vector))), vector)
        sources = {memory.read(span).array for span in memory.in_pieces(vector)} - histories
        waits_for = {(target, False), *((source, True) for source in sources)}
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
            insert_copy(delay.name, delay.inputs[0])
            waiting.remove(delay)
        else:  # its next value waits in work memory, and it then reads no other state
            kept = delay.inputs[0][:1] if memory.array_of(delay.name).ring else ()
            staged = Span(f"{delay.name}.next", 0, delay.size - size_of(kept))
            memory.place(staged.value, memory.work_array())
            insert_copy(staged.value, delay.inputs[0][len(kept) :])
            waiting[waiting.index(delay)] = replace(delay, inputs=((*kept, staged),))


def _reads_any(delay: Delay, values: set[str]) -> bool:
    return any(span.value in values - {delay.name} for span in delay.inputs[0])


def _works_in_place(delay: Delay) -> bool:
    """Copies go upward, so none of its own elements may move up."""
    start = 0
    for span in delay.inputs[0]:
        if span.value == delay.name and span.start < start:
            return False
        start += span.size
    return True


def _uses(statement: Statement) -> set[tuple[Array, bool]]:
    return {(s.array, s.is_written) for inner in walk([statement]) for s in touched_by(inner)}
