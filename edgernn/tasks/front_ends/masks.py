"""End the network at the mask, in a model that gives its input's spectrum times one.

A spectrum that passes through the network's 16 bits is rounded at a fixed level, which can be
heard in pauses. The way back multiplies bins of 32 bits instead. The model is quantized and
measured whole, since an error in the mask matters only as much as its bin is loud.
"""

from dataclasses import dataclass, replace
from typing import TypeVar

import numpy as np

from edgernn.formats.front_end import FrontEndSpec
from edgernn.graph.audio import SynthesisKind
from edgernn.graph.buffers import gather
from edgernn.graph.floating import Constant, Elementwise
from edgernn.graph.model import FloatGraph, FloatNode, IntegerModel
from edgernn.graph.structure import Delay, Graph, Node, Span, Stage, Vector, join, size_of, split
from edgernn.signal.synthesis import as_complex

AnyNode = TypeVar("AnyNode", bound=Node)
# A sum of products. For each element of the input in it: a sign, and the other factor.
Terms = dict[int, tuple[int, Span]]


@dataclass(frozen=True)
class Mask:
    kind: SynthesisKind
    vector: Vector  # two values for each bin, in the order of the model's output

    def as_output(self, graph: Graph[AnyNode]) -> Graph[AnyNode]:
        (stage,) = graph.stages
        nodes = tuple(stage.needed_for(span.value for span in self.vector))
        result = replace(stage.results[0], vector=self.vector)
        return graph.with_stages([Stage(stage.feeds, nodes, (result,))])

    def as_integer_output(self, model: IntegerModel) -> IntegerModel:
        """Each value keeps the format in which it was measured."""
        graph, name = self.as_output(model.graph), model.graph.outputs[0].name
        scales = {
            node.name: model.scales.get(
                node.name, np.full(node.size, 2.0 ** -model.bits[node.name])
            )
            for node in graph.nodes
        }
        scale = gather(scales, self.vector).astype(np.float32)
        encoding = replace(model.encodings[name], scale=scale, offset=0 * scale)
        return replace(model, graph=graph, encodings=model.encodings | {name: encoding})


def find_mask(graph: FloatGraph, spec: FrontEndSpec | None, io: str) -> Mask | None:
    """`graph` has passed the checks for the way back."""
    if spec is None or spec.gives != "spectrum" or io != "int16":
        return None
    if spec.kind != "spectrum" or spec.power or spec.mean or spec.deviation:
        return None
    (stage,) = graph.stages
    sums, outputs = _Sums(stage), [span for (span,) in split(stage.output, 1)]
    places = as_complex(np.arange(len(outputs))[None], spec.parts == "planar")[..., 0]
    factors, kinds = {}, set[SynthesisKind]()
    for re, im in places.T.tolist():
        real, imaginary = sums.terms(outputs[re]), sums.terms(outputs[im])
        if re not in real or im not in imaginary:
            return None
        a, b = real[re][1], imaginary.get(re, imaginary[im])[1]
        if real == {re: (1, a)} and imaginary == {im: (1, b)}:
            kinds.add("part mask")
        elif real == {re: (1, a), im: (-1, b)} and imaginary == {re: (1, b), im: (1, a)}:
            kinds.add("complex mask")
        else:
            return None
        factors[re], factors[im] = a, b
    if len(kinds) > 1:
        return None
    return Mask(kinds.pop(), join((factors[place],) for place in range(len(outputs))))


class _Sums:
    def __init__(self, stage: Stage[FloatNode]) -> None:
        self._inputs = {feed.name for feed in stage.feeds if not feed.first}  # this step's frame
        # A constant or a delayed input may be stored with an offset, or only as copies.
        self._computed = {n.name for n in stage.nodes if not isinstance(n, Constant | Delay)}
        self._nodes = {
            node.name: (node.operation, [_elements(x, node.size) for x in node.inputs])
            for node in stage.nodes
            if isinstance(node, Elementwise)
        }

    def terms(self, element: Span) -> Terms:
        """Empty unless the element is a product with the input, or a sum of two such."""
        operation, operands = self._made_of(element)
        if operation not in ("add", "subtract"):
            return self._product(element, 1)
        left = self._product(operands[0], 1)
        right = self._product(operands[1], 1 if operation == "add" else -1)
        return left | right if len(left | right) == 2 else {}

    def _product(self, element: Span, sign: int) -> Terms:
        operation, operands = self._made_of(element)
        if operation == "multiply":
            for heard, factor in (operands, operands[::-1]):
                if heard.value in self._inputs and factor.value in self._computed:
                    return {heard.start: (sign, factor)}
        return {}

    def _made_of(self, element: Span) -> tuple[str, list[Span]]:
        operation, operands = self._nodes.get(element.value, ("", []))
        return operation, [operand[element.start] for operand in operands]


def _elements(operand: Vector, size: int) -> list[Span]:
    """What meets each element of the result. A short operand has one for each band."""
    return [span for (span,) in split(operand, 1) for _ in range(size // size_of(operand))]
