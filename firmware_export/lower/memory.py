"""Where each value of a stage lies, and the calls that move vectors of them."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise

import numpy as np

from edgernn.graph.structure import Span, Vector, size_of
from firmware_export.lower.symbols import Symbols
from firmware_export.plan import (
    AddressOf,
    Array,
    Effort,
    Index,
    RoutineCall,
    Slice,
    Statement,
    padded,
)

FEW_ELEMENTS = 8  # up to here, a copy takes fewer instructions inlined than its call would
SHORT_PIECE = 6  # elements; shorter pieces are cheaper to gather than to append one by one


class Memory:
    def __init__(self, symbols: Symbols) -> None:
        self.symbols = symbols
        self.layer = self.node = "input"  # the names of those that are being lowered
        self.owners: dict[Array, str] = {}  # the layer of each work array
        self.constants: dict[str, np.ndarray] = {}
        self._gathering: dict[tuple[str, str], Array] = {}
        self._periods: dict[str, int] = {}  # of the constants
        self._places: dict[str, tuple[Array, int]] = {}  # where each value's element 0 is

    @property
    def is_updatable(self) -> bool:
        """If so, nothing may depend on what a constant holds."""
        return bool(self.symbols.members)

    def work_array(self) -> Array:
        """It gets its offset and its real name once the whole step is known."""
        array = Array(f"work{len(self.owners)}", "work")
        self.owners[array] = self.layer
        return array

    def place(self, value: str, array: Array, start: int = 0) -> None:
        self._places[value] = array, start

    def place_constant(self, value: str, elements: np.ndarray) -> None:
        self.constants[value] = elements
        self._periods[value] = len(elements) if self.is_updatable else _period(elements)

    def period(self, value: str) -> int:
        """After how many elements a constant repeats, as a gain for each channel does."""
        return self._periods[value]

    def read(self, span: Span) -> Slice:
        """In a ring, the span must lie within one frame."""
        if span.value in self.constants:
            start = span.start % self.period(span.value)
            stored = self.constants[span.value][: max(self.period(span.value), start + span.size)]
            return Slice(
                self.symbols.table(span.value, self.layer, stored), Index(start), span.size
            )
        array, first = self._places[span.value]
        if not array.ring:
            return Slice(array, Index(first + span.start), span.size)
        frame, start = divmod(span.start, array.ring.width)
        assert start + span.size <= array.ring.width
        return Slice(array, Index(start), span.size, frame=Index(frame))

    def array_of(self, value: str) -> Array:
        return self.read(Span(value, 0, 1)).array

    def in_pieces(self, vector: Vector) -> Vector:
        """With each span in one piece of memory, which cuts those in a ring at every frame."""
        pieces: list[Span] = []
        for span in vector:
            ring = span.value not in self.constants and self._places[span.value][0].ring
            pieces += cut_at_frames(span, ring.width) if ring else [span]
        return tuple(pieces)

    def write(self, span: Span) -> Slice:
        return replace(self.read(span), is_written=True)

    def store(self, span: Span) -> Slice:
        """As `write`, for a routine that stores whole vectors and so runs past the end."""
        return replace(self.write(span), size=padded(span.size))

    def copies(self, to: Slice, vector: Vector, routine: str = "edgernn_copy") -> list[Statement]:
        calls: list[Statement] = []
        for start, source in self.slices(vector):
            target = replace(
                to, start=Index(to.start.start + start), size=source.size, is_written=True
            )
            calls.append(move(routine, target, source))
        return calls

    def appends(self, operand: str, vector: Vector) -> list[Statement]:
        """The calls that fill an operand."""
        calls: list[Statement] = []
        for start, source in self.long_slices(vector, calls):
            arguments = (AddressOf(operand), Index(start), source, Index(source.size))
            calls.append(RoutineCall("edgernn_append", arguments, Effort(appended=source.size)))
        return calls

    def gathered(self, vector: Vector, before: list[Statement], role: str = "") -> Slice:
        """The vector in one piece. Any copies that this takes are added to `before`.

        A node's bands share one array for each `role`, so that they can become a loop.
        """
        if len(self.in_pieces(vector)) == 1:
            return self.read(vector[0])
        if (self.node, role) not in self._gathering:
            self._gathering[self.node, role] = self.work_array()
        joined = Slice(self._gathering[self.node, role], Index(0), size_of(vector))
        before += self.copies(joined, vector)
        return joined

    def slices(self, vector: Vector) -> Iterator[tuple[int, Slice]]:
        """Each piece, after its place in the vector."""
        start = 0
        for span in self.in_pieces(vector):
            yield start, self.read(span)
            start += span.size

    def long_slices(self, vector: Vector, before: list[Statement]) -> list[tuple[int, Slice]]:
        """As `slices`, for a routine whose call costs much. Many short ones are gathered first."""
        if len(vector) < 3 or size_of(vector) >= SHORT_PIECE * len(vector):
            return list(self.slices(vector))
        return [(0, self.gathered(vector, before))]


def cut_at_frames(span: Span, width: int) -> list[Span]:
    stop = span.elements.stop
    edges = [span.start, *range((span.start // width + 1) * width, stop, width), stop]
    return [Span(span.value, start, end - start) for start, end in pairwise(edges)]


def _period(elements: np.ndarray) -> int:
    divisors = (n for n in range(1, len(elements) + 1) if len(elements) % n == 0)
    return next(n for n in divisors if np.array_equal(elements[n:], elements[:-n]))


def move(routine: str, to: Slice, source: Slice) -> RoutineCall:
    if routine == "edgernn_copy" and source.size <= FEW_ELEMENTS:
        effort = Effort(inlined_moves=source.size)
        return RoutineCall("edgernn_copy_few", (to, source, source.size), effort, sweeps=True)
    return RoutineCall(
        routine, (to, source, Index(source.size)), Effort(copied=source.size), sweeps=True
    )
