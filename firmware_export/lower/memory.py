"""Where each value of a stage lies, and the calls that move vectors of them."""

from collections.abc import Iterator
from dataclasses import replace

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


class Memory:
    def __init__(self, symbols: Symbols) -> None:
        self.symbols = symbols
        self.layer = "input"  # that is being lowered
        self.owners: dict[Array, str] = {}  # the layer of each work array
        self.constants: dict[str, np.ndarray] = {}
        self._places: dict[str, tuple[Array, int]] = {}  # where each value's element 0 is

    def work_array(self) -> Array:
        """It gets its offset and its real name once the whole step is known."""
        array = Array(f"work{len(self.owners)}", "work")
        self.owners[array] = self.layer
        return array

    def place(self, value: str, array: Array, start: int = 0) -> None:
        self._places[value] = array, start

    def read(self, span: Span) -> Slice:
        if span.value in self.constants:
            table = self.symbols.table(self.layer, self.constants[span.value][span.elements])
            return Slice(table, Index(0), span.size)
        array, start = self._places[span.value]
        return Slice(array, Index(start + span.start), span.size)

    def write(self, span: Span) -> Slice:
        return replace(self.read(span), is_written=True)

    def store(self, span: Span) -> Slice:
        """As `write`, for a routine that stores whole vectors and so runs past the end."""
        return replace(self.write(span), size=padded(span.size))

    def copies(self, to: Slice, vector: Vector, routine: str = "edgernn_copy") -> list[Statement]:
        calls: list[Statement] = []
        for start, source in self._pieces(vector):
            target = Slice(to.array, Index(to.start.start + start), source.size, is_written=True)
            calls.append(move(routine, target, source))
        return calls

    def appends(self, operand: str, vector: Vector) -> list[Statement]:
        """The calls that fill an operand."""
        return [
            RoutineCall(
                "edgernn_append",
                (AddressOf(operand), Index(start), source, Index(source.size)),
                Effort(appended=source.size),
            )
            for start, source in self._pieces(vector)
        ]

    def gathered(self, vector: Vector, before: list[Statement]) -> Slice:
        """The vector in one piece. Any copies that this takes are added to `before`."""
        if len(vector) == 1:
            return self.read(vector[0])
        joined = Slice(self.work_array(), Index(0), size_of(vector))
        before += self.copies(joined, vector)
        return joined

    def _pieces(self, vector: Vector) -> Iterator[tuple[int, Slice]]:
        start = 0
        for span in vector:
            yield start, self.read(span)
            start += span.size


def move(routine: str, to: Slice, source: Slice) -> RoutineCall:
    return RoutineCall(
        routine, (to, source, Index(source.size)), Effort(copied=source.size), sweeps=True
    )
