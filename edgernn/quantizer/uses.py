"""Which values can have a scale for each element, judging by the nodes that read them.

A matrix takes any scales into its weights for nothing. Most other nodes would need a pass first.
"""

from dataclasses import dataclass

import numpy as np

from edgernn.graph import floating
from edgernn.graph.buffers import Arrays, gather
from edgernn.graph.integer import OPERAND_LIMIT
from edgernn.graph.model import FloatNode
from edgernn.graph.structure import Delay, Node, Stage, Vector, size_of
from edgernn.quantizer.formats import ARGUMENT_BITS, element_ranges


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
    limits = dict.fromkeys(outputs, 32767)
    for node in reversed(stage.nodes):
        vectors, limit = _takes_any_scale(node, limits.get(node.name))
        for span in (span for vector in vectors for span in vector):
            limits[span.value] = min(limit, limits.get(span.value, limit))
    twins = {node.name: np.arange(node.size) for node in stage.nodes}
    for node in stage.nodes:
        if isinstance(node, floating.Magnitude):
            _pair(twins, *node.inputs)
    exposed, shared_by_bands = _exposed(stage), _products_read_in_bands(stage)
    return {
        name: Use(limit, twins[name], name not in exposed)
        for name, limit in limits.items()
        if name in twins and name not in shared_by_bands
    }


def _products_read_in_bands(stage: Stage[FloatNode]) -> set[str]:
    """A layer's bands share their weights, so what they read must be alike in all of them."""
    read: set[str] = set()
    for node in reversed(stage.nodes):
        if _has_bands(node) or (node.name in read and isinstance(node, Delay | floating.LeakyRelu)):
            read |= {span.value for vector in node.inputs for span in vector}
    return {node.name for node in stage.nodes if isinstance(node, floating.Elementwise)} & read


def _has_bands(node: Node) -> bool:
    if isinstance(node, floating.Depthwise):
        return node.size > len(node.bias)
    return isinstance(node, floating.Dense | floating.Cell) and size_of(node.inputs[0]) > node.width


def _takes_any_scale(node: Node, result_limit: int | None) -> tuple[tuple[Vector, ...], int]:
    """The inputs that may, and their limit. Some nodes only hand the scales on to their readers."""
    match node:
        case floating.Dense() | floating.Cell():
            return node.inputs[:1], OPERAND_LIMIT
        case floating.Magnitude() | floating.Depthwise():
            return node.inputs, OPERAND_LIMIT
        case Delay() | floating.LeakyRelu() if result_limit:
            return node.inputs, result_limit
        case floating.Elementwise(operation="multiply") if result_limit:
            return node.inputs, 32767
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
