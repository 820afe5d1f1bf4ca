"""Lower a layer band by band, so that what repeats in it can become a loop."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import accumulate, pairwise

from edgernn.graph import integer
from edgernn.graph.model import IntegerNode
from edgernn.graph.structure import Stage, Vector, part, size_of, split
from firmware_export.loops import FEWEST_REPEATS, rolled
from firmware_export.lower.memory import Memory
from firmware_export.lower.nodes import lower_node
from firmware_export.plan import VECTOR, RoutineCall, Statement, walk

SHORTEST_PIECE = 32  # elements; in shorter pieces, a loop's own instructions would show
MOST_INLINED = 4  # copies of one node's loop over elements

ByElement = integer.Activate | integer.Elementwise


def lower_layer(
    memory: Memory, nodes: Sequence[IntegerNode], stage: Stage[IntegerNode]
) -> list[Statement]:
    helpers = {n: _helpers(n, nodes, stage) for n in nodes if isinstance(n, integer.Dense)}
    postponed = {helper for of_dense in helpers.values() for helper in of_dense}
    statements = []
    for node in (node for node in nodes if node not in postponed):
        if isinstance(node, integer.Dense):
            statements += _band_by_band(memory, node, node.bands, helpers[node])
        elif isinstance(node, ByElement):
            statements += _by_element(memory, node)
        else:
            statements += lower_node(memory, node)
    return statements


def _band_by_band(
    memory: Memory, node: integer.Dense | ByElement, count: int, helpers: Sequence[ByElement] = ()
) -> list[Statement]:
    """The helpers' values are only ever held for one band."""
    arrays, statements = [memory.work_array() for _ in helpers], []
    inputs = {each: [_bands(x, count) for x in each.inputs] for each in (*helpers, node)}
    for band in range(count):
        for helper, array in zip(helpers, arrays, strict=True):
            memory.place(helper.name, array, -band * helper.size // count)
        for each, vectors in inputs.items():
            piece = replace(each, size=each.size // count, inputs=tuple(x[band] for x in vectors))
            statements += lower_node(memory, piece, band * piece.size)
    return statements


def _bands(vector: Vector, count: int) -> list[Vector]:
    size = size_of(vector) // count
    return split(vector, size) if size else [vector] * count  # one element serves them all


def _by_element(memory: Memory, node: ByElement) -> list[Statement]:
    """Inputs that lie in pieces are used where they are, unless that would take much code."""
    if 1 < size_of(node.inputs[-1]) < node.size:
        return _band_by_band(memory, node, size_of(node.inputs[-1]))
    edges = {0, node.size}
    for vector in (vector for vector in node.inputs if size_of(vector) == node.size):
        edges.update(accumulate(span.size for span in memory.in_pieces(vector)))
    if 1 < len(edges) - 1 <= node.size // VECTOR:
        statements = []
        for start, stop in pairwise(sorted(edges)):
            inputs = (x if size_of(x) == 1 else part(x, start, stop - start) for x in node.inputs)
            piece = replace(node, size=stop - start, inputs=tuple(inputs))
            statements += lower_node(memory, piece, start)
        if sum(isinstance(s, RoutineCall) for s in walk(rolled(tuple(statements)))) <= MOST_INLINED:
            return statements
    return _band_by_band(memory, node, _repeats(memory, node) if len(edges) == 2 else 1)


def _helpers(
    dense: integer.Dense, layer: Sequence[IntegerNode], stage: Stage[IntegerNode]
) -> list[ByElement]:
    """The nodes that only prepare each band of the input, as column gains do."""
    count, group = dense.bands, list[integer.Dense | ByElement]([dense])
    helpers: list[ByElement] = []
    for node in reversed(layer[: layer.index(dense)] if count > 1 else []):
        if not isinstance(node, ByElement) or node.size % count:
            continue
        size = node.size // count
        reads_other_band = any(
            span.value == node.name
            and not band * size <= span.start <= (band + 1) * size - span.size
            for vector in (vector for reader in group for vector in reader.inputs)
            for band, piece in enumerate(_bands(vector, count))
            for span in piece
        )
        if reads_other_band or size_of(node.inputs[-1]) not in (1, count, node.size):
            continue
        others = [v for n in stage.nodes if n not in group for v in n.inputs] + [stage.output]
        if all(span.value != node.name for vector in others for span in vector):
            group.append(node)
            helpers.insert(0, node)
    return helpers


def _repeats(memory: Memory, node: ByElement) -> int:
    """How many pieces have the same constant, so that flash need hold only one of them."""
    (span,) = node.inputs[-1]
    if span.value not in memory.constants or span.size != node.size:
        return 1
    for count in range(node.size // SHORTEST_PIECE, FEWEST_REPEATS - 1, -1):
        if node.size % (count * memory.period(span.value)) == 0:
            return count
    return 1
