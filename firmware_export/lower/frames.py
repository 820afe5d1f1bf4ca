"""Lower a layer frame by frame, so that what repeats in it can become a loop."""

from collections.abc import Sequence
from dataclasses import replace

from edgernn.graph import integer
from edgernn.graph.model import IntegerNode
from edgernn.graph.structure import Stage, Vector, part, size_of
from firmware_export.loops import FEWEST_REPEATS
from firmware_export.lower.memory import Memory
from firmware_export.lower.nodes import lower_node
from firmware_export.plan import Statement

SHORTEST_PIECE = 32  # elements; in shorter pieces, a loop's own instructions would show

Divisible = integer.Dense | integer.Activate | integer.Elementwise


def lower_layer(
    memory: Memory, nodes: Sequence[IntegerNode], stage: Stage[IntegerNode]
) -> list[Statement]:
    helpers = {n: _helpers(n, nodes, stage) for n in nodes if isinstance(n, integer.Dense)}
    postponed = {helper for own in helpers.values() for helper in own}
    statements = []
    for node in (node for node in nodes if node not in postponed):
        if isinstance(node, integer.Dense):
            statements += _in_pieces(memory, node, _frames(node), helpers[node])
        elif isinstance(node, integer.Elementwise):
            statements += _in_pieces(memory, node, _repeats(memory, node))
        else:
            statements += lower_node(memory, node)
    return statements


def _in_pieces(
    memory: Memory, node: Divisible, count: int, helpers: Sequence[Divisible] = ()
) -> list[Statement]:
    """The helpers' values are only ever held for one piece."""
    arrays, statements = [memory.work_array() for _ in helpers], []
    for index in range(count):
        for helper, array in zip(helpers, arrays, strict=True):
            memory.place(helper.name, array, -index * helper.size // count)
        for whole in (*helpers, node):
            inputs = tuple(_piece(vector, index, count) for vector in whole.inputs)
            piece = replace(whole, size=whole.size // count, inputs=inputs)
            statements += lower_node(memory, piece, index * piece.size)
    return statements


def _piece(vector: Vector, index: int, count: int) -> Vector:
    size = size_of(vector) // count
    return part(vector, index * size, size) if size else vector  # one element serves them all


def _frames(dense: integer.Dense) -> int:
    return dense.size // dense.linear.rows


def _helpers(
    dense: integer.Dense, layer: Sequence[IntegerNode], stage: Stage[IntegerNode]
) -> list[Divisible]:
    """The nodes that only prepare each frame of the input, as column gains do."""
    count, group = _frames(dense), list[Divisible]([dense])
    for node in reversed(layer[: layer.index(dense)] if count > 1 else []):
        if not isinstance(node, integer.Activate | integer.Elementwise) or node.size % count:
            continue
        others = [v for n in stage.nodes if n not in group for v in n.inputs] + [stage.output]
        size = node.size // count
        frames_read = [
            (index, span.start // size, (span.start + span.size - 1) // size)
            for vector in (vector for reader in group for vector in reader.inputs)
            for index in range(count)
            for span in _piece(vector, index, count)
            if span.value == node.name
        ]
        is_private = all(span.value != node.name for vector in others for span in vector)
        if is_private and all(own == first == last for own, first, last in frames_read):
            group.insert(0, node)
    return group[:-1]


def _repeats(memory: Memory, node: integer.Elementwise) -> int:
    """How many pieces have the same constant, so that flash need hold only one of them."""
    (span, *others) = node.inputs[1]
    if others or span.value not in memory.constants or span.size != node.size:
        return 1
    elements = memory.constants[span.value][span.elements]
    for count in range(node.size // SHORTEST_PIECE, FEWEST_REPEATS - 1, -1):
        if (
            node.size % count == 0
            and (elements.reshape(count, -1) == elements[: node.size // count]).all()
        ):
            return count
    return 1
