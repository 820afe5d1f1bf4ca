"""Choose the histories that are kept as rings, and give a ring its newest frame.

A plain history moves all its frames at every step. A ring moves none, but whatever reads it must
take it a frame at a time.
"""

from edgernn.graph.integer import Depthwise
from edgernn.graph.structure import Delay, Node, Span, Stage, Vector
from firmware_export.lower.memory import Memory, cut_at_frames
from firmware_export.plan import Array, Effort, Index, Ring, RoutineCall, Slice, Statement

# What a ring costs, in elements that could be copied instead.
TURN_PRICE, CALL_PRICE, ADDRESS_PRICE = 32, 32, 4
MOST_FRAMES = 32767  # the oldest one's place is an int16


def ring_for(node: Node, stage: Stage[Node]) -> Ring | None:
    if not isinstance(node, Delay):
        return None
    older, *newest = node.inputs[0]
    width = older.start
    is_history = width and older == Span(node.name, width, node.size - width)
    if not is_history or node.size % width or any(span.value == node.name for span in newest):
        return None
    price = TURN_PRICE
    readers: list[tuple[Node | None, Vector]] = [(None, stage.output)]
    readers += [(other, x) for other in stage.nodes if other is not node for x in other.inputs]
    for reader, vector in readers:
        for span in (span for span in vector if span.value == node.name):
            cuts = 0 if isinstance(reader, Depthwise) else len(cut_at_frames(span, width)) - 1
            price += ADDRESS_PRICE + CALL_PRICE * cuts
    frames = node.size // width
    return Ring(frames, width) if price < older.size and frames <= MOST_FRAMES else None


def turn(memory: Memory, array: Array, ring: Ring, newest: Vector) -> list[Statement]:
    """The newest frame takes the oldest one's place."""
    oldest = Slice(array, Index(0), ring.width, is_written=True, frame=Index(0))
    arguments = (Slice(array, Index(0), 0, is_written=True), ring.frames, ring.width)
    advance = RoutineCall("edgernn_turn", arguments, Effort(inlined_moves=3))
    return [*memory.copies(oldest, newest), advance]
