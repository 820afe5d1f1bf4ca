"""Which values can have a scale for each element, judging by the nodes that read them.

A matrix takes any scales into its weights for nothing. Most other nodes would need a pass first.
"""

from dataclasses import dataclass

import numpy as np

from edgernn.graph import floating
from edgernn.graph.buffers import Arrays, gather
from edgernn.graph.integer import OPERAND_LIMIT
from edgernn.graph.model import FloatNode
from edgernn.graph.structure import Delay, Node, Stage, Vector
from edgernn.quantizer.formats import ARGUMENT_BITS, INT16_MAX, element_ranges

ANY_SCALE = -1  # of padding, and of inputs, whose scales are chosen to suit


@dataclass(frozen=True)
class Use:
    limit: int  # the largest integer that its readers take
    twins: np.ndarray  # for each element, another that is best given the same scale, or itself
    is_squashed: bool  # a bounded function lies on every way from it to a result

    def finest_scales(self, peaks: np.ndarray) -> np.ndarray:
        return element_ranges(self.with_twins(peaks), self.is_squashed) / self.limit

    def with_twins(self, elements: np.ndarray) -> np.ndarray:
        larger: np.ndarray = np.maximum(elements, elements[self.twins])
        return larger


def uses_of(stage: Stage[FloatNode], outputs: set[str]) -> dict[str, Use]:
    """`outputs` are the values that only the user reads."""
    limits = dict.fromkeys(outputs, INT16_MAX)
    for node in reversed(stage.nodes):
        vectors, limit = _takes_any_scale(node, limits.get(node.name))
        for span in (span for vector in vectors for span in vector):
            limits[span.value] = min(limit, limits.get(span.value, limit))
    twins = {node.name: np.arange(node.size) for node in stage.nodes}
    for node in stage.nodes:
        if isinstance(node, floating.Magnitude):
            _pair(twins, *node.inputs)
    exposed, uneven = _exposed(stage), _unevenly_read(stage)
    return {
        name: Use(limit, twins[name], name not in exposed)
        for name, limit in limits.items()
        if name in twins and name not in uneven
    }


def _unevenly_read(stage: Stage[FloatNode]) -> set[str]:
    """The values whose elements cannot differ in scale, since a layer's bands share their weights.

    Each scale that could be chosen gets a number, and a column must meet the same in every band.
    """
    numbers: Arrays = {feed.name: np.full(feed.size, ANY_SCALE) for feed in stage.feeds}
    numbers |= {v: np.full(node.size, ANY_SCALE) for node in stage.nodes for v in node.values}
    makers: list[str] = []  # by number
    uneven = set[str]()
    for node in stage.nodes:
        for vector, width in _bands_read(node):
            by_band = gather(numbers, vector).reshape(-1, width)
            differs = ((by_band != by_band.max(axis=0)) & (by_band != ANY_SCALE)).any(axis=0)
            uneven |= {makers[n] for n in np.unique(by_band[:, differs]) if n != ANY_SCALE}
        if isinstance(node, Delay | floating.LeakyRelu):  # these hand their scales on
            handed = tuple(span for span in node.inputs[0] if span.value != node.name)
            numbers[node.name] = np.resize(gather(numbers, handed or node.output), node.size)
        elif not isinstance(node, floating.Constant):
            count = _scale_count(node)
            numbers[node.name] = len(makers) + np.arange(node.size) % count
            makers += [node.name] * count
    return uneven


def _bands_read(node: Node) -> list[tuple[Vector, int]]:
    """Each vector that meets the node's weights, and the width of its bands."""
    if isinstance(node, floating.Depthwise):
        return [(tap, len(node.bias)) for tap in node.inputs]
    return (
        [(node.inputs[0], node.width)] if isinstance(node, floating.Dense | floating.Cell) else []
    )


def _scale_count(node: Node) -> int:
    if isinstance(node, floating.Dense | floating.Depthwise):
        return len(node.bias)
    return node.units if isinstance(node, floating.Cell) else node.size


def _takes_any_scale(node: Node, result_limit: int | None) -> tuple[tuple[Vector, ...], int]:
    """The inputs that may, and their limit. Some nodes only hand the scales on to their readers."""
    match node:
        case floating.Dense() | floating.Cell():
            return node.inputs[:1], OPERAND_LIMIT
        case floating.Magnitude() | floating.Depthwise():
            return node.inputs, OPERAND_LIMIT
        case Delay() | floating.LeakyRelu() if result_limit:
            return node.inputs, result_limit
        case floating.Curve(is_steep=True):
            return node.inputs, INT16_MAX
        case floating.Elementwise(operation="maximum" | "minimum") if result_limit:
            return node.inputs[:1], result_limit
        case floating.Elementwise(operation="multiply") if result_limit:
            return node.inputs, INT16_MAX
    return (), 0


def _pair(twins: Arrays, real: Vector, imaginary: Vector) -> None:
    names = {span.value for span in real + imaginary}
    if len(names) == 1 and (name := names.pop()) in twins:
        places = {name: np.arange(len(twins[name]))}
        a, b = gather(places, real), gather(places, imaginary)
        twins[name][a], twins[name][b] = b, a


def _exposed(stage: Stage[FloatNode]) -> set[str]:
    """The values whose saturation would show in a result as it is."""
    exposed, count = {span.value for span in stage.output}, 0
    while count < len(exposed):  # a Delay's input may come after it
        count = len(exposed)
        for node in reversed(stage.nodes):
            if node.name in exposed and vars(node).get("function") not in ARGUMENT_BITS:
                exposed |= {span.value for vector in node.inputs for span in vector}
    return exposed
