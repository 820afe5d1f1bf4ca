"""Collects one stage's integer nodes, and knows the format of every value."""

import math
from collections import defaultdict
from collections.abc import Container
from itertools import compress

import numpy as np

from edgernn.graph import floating, integer
from edgernn.graph.buffers import Arrays, as_index, gather
from edgernn.graph.integer import OPERAND_LIMIT
from edgernn.graph.model import IntegerNode
from edgernn.graph.structure import Node, Span, Vector, join, part, size_of, whole
from edgernn.quantizer.calibration import Statistics
from edgernn.quantizer.decisions import Decisions
from edgernn.quantizer.formats import Format, bits_for
from edgernn.quantizer.precision import FormatChoice, Precision
from edgernn.quantizer.uses import Use

MOST_SPANS = 8  # with more to convert, a vector is done in one piece, since each costs code
SETTLED = "settled"  # the origin of a format that is the same in every update, as that of a tanh
MOST_SURPLUS = 2  # times a vector's elements, that may be converted to keep its sources whole


class StageBuilder:
    def __init__(
        self,
        statistics: Statistics,
        choice: FormatChoice,
        uses: dict[str, Use],
        decisions: Decisions,
    ) -> None:
        self.statistics, self.choice, self.decisions = statistics, choice, decisions
        self.uses = uses  # of the values that are to have a scale for each element
        self.nodes: list[IntegerNode] = []
        self.formats: dict[str, Format] = {}
        self.source: Node = Node("input", "input", 0, ())  # the float node being translated
        self._scales: Arrays = {}  # those formats again, as `gather` takes them
        self._offsets: Arrays = {}
        # By what, to which bits, and for which node where others may come to want other bits.
        self._conversions: dict[tuple[Span, int, str], Span] = {}
        self._origins: dict[str, set[str]] = {}
        self._adjustable: set[str] = set()  # the values that could have fewer bits just as well
        self._fixed: Arrays = {}  # the real values of the float graph's constants

    @property
    def precision(self) -> Precision:
        return self.choice.of(self.source.layer)

    @property
    def is_updatable(self) -> bool:
        return self.decisions.is_updatable

    def settled(self, question: str, preferred: int | np.bool_) -> int:
        return self.decisions.settled(self.source, question, int(preferred))

    def has(self, part: str, is_needed: bool | np.bool_, may_be_needed: bool = False) -> bool:
        return self.decisions.has(self.source, part, bool(is_needed), may_be_needed)

    def origins(self, vector: Vector) -> set[str]:
        """The values that the vector has its formats from. With one, they match in any update."""
        values = {span.value for span in vector}
        return {origin for value in values for origin in self._origins.get(value, {value})}

    def set_origins(self, value: str, origins: set[str]) -> None:
        self._origins[value] = origins

    def adjustable(self, bits: int) -> int:
        """The bits for the current node's value, where any fewer than these would also work."""
        self._adjustable.add(self.source.name)
        return min(bits, self.decisions.most_bits.get(self.source.name, bits))

    def is_adjustable(self, vector: Vector) -> bool:
        return self.origins(vector) <= self._adjustable

    def with_fixed_shift(self, made: Vector) -> Vector:
        """Notes that the nodes that made this have the same shifts in every update."""
        self.decisions.fixed_shifts += dict.fromkeys(span.value for span in made)
        return made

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
        if (array == array[0]).all() and not self.is_updatable:
            array = array[:1]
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

    def with_bits(self, vector: Vector, bits: int, may_change: bool = False) -> Vector:
        """The same real values with no offset and these fraction bits.

        Each value is converted once, however often overlapping windows or other nodes read it.
        `may_change` says that the bits do not follow from the vector's format alone. An updatable
        export then converts a value even if its format happens to match, unless it is adjustable.
        """
        sources = as_index(vector)[0]
        may_change = self.is_updatable and (may_change or len(self.origins(vector)) > 1)
        kept = {s.value for s in sources if may_change and not self.is_adjustable((s,))}
        reader = self.source.name if may_change else ""
        if size_of(sources) > MOST_SURPLUS * size_of(vector):
            return self.in_format(vector, Format.of_bits(bits, size_of(vector)), kept)
        for source in sources:
            if (source, bits, reader) not in self._conversions:
                wanted = Format.of_bits(bits, source.size)
                (self._conversions[source, bits, reader],) = self.in_format((source,), wanted, kept)
        by_value = {source.value: source for source in sources}

        def converted(span: Span) -> Vector:
            source = by_value[span.value]
            whole_source = (self._conversions[source, bits, reader],)
            return part(whole_source, span.start - source.start, span.size)

        return join(map(converted, vector))

    def as_term(self, vector: Vector, bits: int) -> Vector:
        """As `with_bits`, for a term of the current node, whose own bits are adjustable.

        An update keeps the export's shift where it can, since a constant one is quicker.
        """
        origins, given = self.origins(vector), self.format_of(vector)
        if not (self.is_updatable and len(origins) == 1 and self.is_adjustable(vector)):
            return self.with_bits(vector, bits, may_change=True)
        shift = self.settled("shift of a term", given.nominal_bits - bits)
        if given.nominal_bits > bits + shift:
            self.decisions.limit(self.source, origins, bits + shift)
        elif given.nominal_bits < bits + shift:
            self.decisions.limit(self.source, [self.source.name], given.nominal_bits - shift)
        term = self.with_bits(vector, bits, may_change=True)
        return self.with_fixed_shift(term) if shift else term

    def in_format(self, vector: Vector, wanted: Format, kept: Container[str] = ()) -> Vector:
        """The same real values in this format.

        An updatable export converts the values in `kept` even where they have that format.
        """
        current = self.format_of(vector)
        differs = (current.scale != wanted.scale) | (current.offset != wanted.offset)
        if not differs.any() and not self.is_updatable:
            return vector
        sizes = np.array([span.size for span in vector])
        is_changed = np.logical_or.reduceat(differs, sizes.cumsum() - sizes)
        if self.is_updatable:
            is_changed[:] = [
                self._is_converted(span, wanted[stop - span.size : stop], span.value in kept)
                for span, stop in zip(vector, sizes.cumsum(), strict=True)
            ]
            if not is_changed.any():
                return vector
        if sum(span.value not in self._fixed for span in compress(vector, is_changed)) > MOST_SPANS:
            return self._converted(vector, wanted)
        return join(
            self._converted((span,), wanted[stop - span.size : stop]) if changes else (span,)
            for span, stop, changes in zip(vector, sizes.cumsum(), is_changed, strict=True)
        )

    def _is_converted(self, span: Span, wanted: Format, is_kept: bool) -> bool:
        """In an updatable export, or one of its updates."""
        current = self.format_of((span,))
        # A constant that has no format from another value has one from its own size.
        is_kept |= span.value in self._fixed and span.value not in self._origins
        if self.settled("a conversion", current != wanted or is_kept):
            return True
        if current != wanted:
            finer = (span,) if current.nominal_bits > wanted.nominal_bits else self.source.output
            bits = min(current.nominal_bits, wanted.nominal_bits)
            self.decisions.limit(self.source, self.origins(finer), bits)
        return False

    def _converted(self, x: Vector, wanted: Format) -> Vector:
        current = self.format_of(x)
        if self.is_fixed(x):
            return self.fixed(gather(self._fixed, x), wanted)
        if not self.has("a scale for each element", not (current.is_plain and wanted.is_plain)):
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
        is_learnt: bool = False,
    ) -> Vector:
        """x * gain + offset in the format `result`: a product, and a sum where one is needed.

        If the offset `is_learnt`, an update may have one where this model has none.
        """
        current = self.format_of(x)
        factor = gain * current.scale / result.scale
        exact_addend = (gain * current.offset + offset - result.offset) / result.scale
        addend = np.rint(exact_addend)
        shift = max(min(math.floor(math.log2(32767 / max(np.abs(factor).max(), 1e-9))), 30), 0)
        factors = self.constant(
            factor * 2**shift, shift + result.nominal_bits - current.nominal_bits
        )
        if not self.has(
            "an offset", addend.any(), may_be_needed=is_learnt or bool(exact_addend.any())
        ):
            return self.elementwise("multiply", x, factors, result, shift, name)
        scaled = self.elementwise("multiply", x, factors, result, shift)
        addends = self.constant(addend, result.nominal_bits)
        return self.elementwise("add", scaled, addends, result, name=name)
