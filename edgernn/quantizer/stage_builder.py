"""Collects one stage's integer nodes, and knows the format of every value."""

import math
from collections import defaultdict
from itertools import compress

import numpy as np

from edgernn.graph import floating, integer
from edgernn.graph.buffers import Arrays, as_index, gather
from edgernn.graph.integer import OPERAND_LIMIT
from edgernn.graph.model import IntegerNode
from edgernn.graph.structure import Node, Span, Vector, join, part, size_of, whole
from edgernn.quantizer.calibration import Statistics
from edgernn.quantizer.formats import Format, bits_for
from edgernn.quantizer.precision import FormatChoice, Precision
from edgernn.quantizer.uses import Use

MOST_SPANS = 8  # with more to convert, a vector is done in one piece, since each costs code
MOST_SURPLUS = 2  # times a vector's elements, that may be converted to keep its sources whole


class StageBuilder:
    def __init__(self, statistics: Statistics, choice: FormatChoice, uses: dict[str, Use]) -> None:
        self.statistics, self.choice = statistics, choice
        self.uses = uses  # of the values that are to have a scale for each element
        self.nodes: list[IntegerNode] = []
        self.formats: dict[str, Format] = {}
        self.source: Node = Node("input", "input", 0, ())  # the float node being translated
        self._scales: Arrays = {}  # those formats again, as `gather` takes them
        self._offsets: Arrays = {}
        self._conversions: dict[tuple[Span, int], Span] = {}  # by what, and to which bits
        self._fixed: Arrays = {}  # the real values of the float graph's constants

    @property
    def precision(self) -> Precision:
        return self.choice.of(self.source.layer)

    def helper_name(self) -> str:
        return f"{self.source.name}.{len(self.nodes)}"

    def add(self, node: IntegerNode, value_format: Format | int) -> Vector:
        if isinstance(value_format, int):
            value_format = Format.of_bits(value_format, node.size)
        self.nodes.append(node)
        self.set_format(node.name, value_format)
        return whole(node.name, node.size)

    def set_format(self, value: str, value_format: Format) -> None:
        self.formats[value] = value_format
        self._scales[value], self._offsets[value] = value_format.scale, value_format.offset

    def format_of(self, vector: Vector) -> Format:
        return Format(gather(self._scales, vector), gather(self._offsets, vector))

    def constant(self, elements: np.ndarray | int, bits: int = 0) -> Vector:
        array = np.rint(np.atleast_1d(elements)).clip(-32768, 32767).astype(np.int16)
        array = array[:1] if (array == array[0]).all() else array
        node = integer.Constant(self.helper_name(), self.source.layer, len(array), (), array)
        return self.add(node, bits)

    def fixed(self, real: np.ndarray, stored: Format, name: str = "") -> Vector:
        """A constant that can later be had in any other format, at no cost in instructions."""
        name = name or self.helper_name()
        self._fixed[name] = real
        elements = np.rint((real - stored.offset) / stored.scale).clip(-32768, 32767)
        node = integer.Constant(name, self.source.layer, len(real), (), elements.astype(np.int16))
        return self.add(node, stored)

    def is_fixed(self, vector: Vector) -> bool:
        return all(span.value in self._fixed for span in vector)

    def are_fixed(self, vector: Vector) -> np.ndarray:
        """For each element."""
        return np.repeat([s.value in self._fixed for s in vector], [s.size for s in vector])

    def holds(self, vector: Vector, wanted: Format) -> bool:
        """Whether the constants in the vector are within a matrix's reach in this format."""
        constants = tuple(span for span in vector if span.value in self._fixed)
        if not constants:
            return True
        of_constants = wanted[self.are_fixed(vector)]
        distances = np.abs(gather(self._fixed, constants) - of_constants.offset)
        return bool((distances <= OPERAND_LIMIT * of_constants.scale).all())

    def elementwise(
        self,
        operation: floating.Operation,
        a: Vector,
        b: Vector,
        result: Format | int,
        shift: int = 0,
        name: str = "",
    ) -> Vector:
        name, layer = name or self.helper_name(), self.source.layer
        return self.add(
            integer.Elementwise(name, layer, size_of(a), (a, b), operation, shift), result
        )

    def activate(self, x: Vector, activation: integer.Activation, name: str = "") -> Vector:
        node = integer.Activate(
            name or self.helper_name(), self.source.layer, size_of(x), (x,), activation
        )
        return self.add(node, activation.output_bits)

    def lookup(
        self, index: Vector, table: np.ndarray, result: Format | int, name: str = ""
    ) -> Vector:
        size = size_of(index) * table.shape[1]
        node = integer.Lookup(name or self.helper_name(), self.source.layer, size, (index,), table)
        return self.add(node, result)

    def plain_bits(self, vector: Vector) -> int:
        """The fraction bits that the vector has, or if it has no such, bits that would hold it."""
        by_value: dict[str, list[Span]] = defaultdict(list)
        for span in vector:
            by_value[span.value].append(span)
        parts = [(spans, self.format_of(spans)) for spans in map(tuple, by_value.values())]
        return min(
            given.nominal_bits if given.is_plain else bits_for(self.statistics.peak(spans))
            for spans, given in parts
        )

    def with_bits(self, vector: Vector, bits: int) -> Vector:
        """The same real values with no offset and these fraction bits.

        Each value is converted once, however often overlapping windows or other nodes read it.
        """
        sources = as_index(vector)[0]
        if size_of(sources) > MOST_SURPLUS * size_of(vector):
            return self.in_format(vector, Format.of_bits(bits, size_of(vector)))
        for source in sources:
            if (source, bits) not in self._conversions:
                wanted = Format.of_bits(bits, source.size)
                self._conversions[source, bits] = self._converted((source,), wanted)[0]
        by_value = {source.value: source for source in sources}

        def converted(span: Span) -> Vector:
            source = by_value[span.value]
            return part((self._conversions[source, bits],), span.start - source.start, span.size)

        return join(map(converted, vector))

    def in_format(self, vector: Vector, wanted: Format) -> Vector:
        """The same real values in this format."""
        current = self.format_of(vector)
        differs = (current.scale != wanted.scale) | (current.offset != wanted.offset)
        if not differs.any():
            return vector
        sizes = np.array([span.size for span in vector])
        is_changed = np.logical_or.reduceat(differs, sizes.cumsum() - sizes)
        if sum(span.value not in self._fixed for span in compress(vector, is_changed)) > MOST_SPANS:
            return self._converted(vector, wanted)
        return join(
            self._converted((span,), wanted[stop - span.size : stop]) if changes else (span,)
            for span, stop, changes in zip(vector, sizes.cumsum(), is_changed, strict=True)
        )

    def _converted(self, x: Vector, wanted: Format) -> Vector:
        current = self.format_of(x)
        if current == wanted:
            return x
        if self.is_fixed(x):
            return self.fixed(gather(self._fixed, x), wanted)
        if current.is_plain and wanted.is_plain:
            shift = integer.Activation("linear", current.nominal_bits, wanted.nominal_bits)
            return self.activate(x, shift)
        return self.affine(x, 1.0, 0.0, wanted)

    def affine(
        self,
        x: Vector,
        gain: np.ndarray | float,
        offset: np.ndarray | float,
        result: Format,
        name: str = "",
    ) -> Vector:
        """x * gain + offset in the format `result`: a product, and a sum where one is needed."""
        current = self.format_of(x)
        factor = gain * current.scale / result.scale
        addend = np.rint((gain * current.offset + offset - result.offset) / result.scale)
        shift = max(min(math.floor(math.log2(32767 / max(np.abs(factor).max(), 1e-9))), 30), 0)
        factors = self.constant(
            factor * 2**shift, shift + result.nominal_bits - current.nominal_bits
        )
        if not addend.any():
            return self.elementwise("multiply", x, factors, result, shift, name)
        scaled = self.elementwise("multiply", x, factors, result, shift)
        addends = self.constant(addend, result.nominal_bits)
        return self.elementwise("add", scaled, addends, result, name=name)
