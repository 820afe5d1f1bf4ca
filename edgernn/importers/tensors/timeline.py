"""The length of a model's input, as a symbol.

A model is read at one length, that of the calibration sequences. The lengths inside it are kept as
functions of the input's length, so the reading holds at any other. Where a reader needs a length as
a plain number, the model's length becomes fixed.
"""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from numbers import Integral
from typing import Any

from edgernn.graph.structure import Length


@dataclass(eq=False)
class Timeline:
    steps: int = 1  # the length at which the model is read
    is_declared: bool = True  # the file states it, so its shapes hold plain numbers
    is_fixed: bool = False  # the reading holds for no other length
    # A tracer made the file, and may have written a number where the model has its length.
    is_traced: bool = True
    graph: Any = field(init=False, repr=False)  # its TensorGraph, for tensors made from a Size
    loop_depth: int = 0
    loop_bounds: set[Length] = field(default_factory=set)  # that the running loop counts up to
    # By their number of frames: the lengths that loops ran over, and those that steps were
    # picked from. They tell how long a sequence is once its steps are put together again.
    looped: dict[int, Length] = field(default_factory=dict)
    picked: dict[int, Length] = field(default_factory=dict)

    def count(self, length: Length | None) -> int:
        """The number of frames in this reading. A vector, which has no length, has one."""
        return 1 if length is None else length.of(self.steps)

    def is_open(self, length: Length) -> bool:
        """Whether the model's framework takes other lengths, and the reading still does."""
        return bool(length.times) and not self.is_declared and not self.is_fixed

    def rely_on(self, *lengths: Length) -> None:
        """The reading takes the present values of these lengths for granted."""
        self.is_fixed |= any(map(self.is_open, lengths))

    def fix(self, length: Length) -> None:
        """Even where the file declares its length, the export may then take no other."""
        self.is_fixed |= bool(length.times)

    def size(self, length: Length, factor: int = 1) -> int | Size:
        """The size of an axis that holds `factor` elements for each frame."""
        if self.is_open(length):
            return Size(self, length.repeated(factor), least=factor)
        return factor * self.count(length)

    def length_of_stack(self, count: int) -> Length:
        """Of a sequence that is put together from so many single steps."""
        if count in self.looped:
            return self.looped[count]
        length = self.picked.get(count, Length.fixed(count))
        self.rely_on(length)
        return length


@dataclass(frozen=True, eq=False)
class Size:
    """An open length. It stands in a shape, and a model computes with it.

    Adding, multiplying and dividing by whole numbers keep it a symbol. Any other use makes it the
    number that it is in this reading, and so fixes the model's length.
    """

    timeline: Timeline
    length: Length
    least: int  # at any length that the model can take

    @property
    def example(self) -> int:
        """Its value in this reading. Asking fixes nothing."""
        return self.timeline.count(self.length)

    def excess_over(self, length: Length) -> int | None:
        """How much larger it is than that length, if always by as much."""
        excess = self.example - self.timeline.count(length)
        return excess if length.then(excess) == self.length else None

    def at_most(self, limit: int) -> int | Size:
        return limit if limit <= self.least else replace(self, length=self.length.at_most(limit))

    def __index__(self) -> int:
        self.timeline.rely_on(self.length)
        return self.example

    def __float__(self) -> float:
        return float(int(self))

    def __repr__(self) -> str:
        return str(self.example)

    def __add__(self, other: Any) -> Any:
        if isinstance(other, Integral):
            return Size(self.timeline, self.length.then(int(other)), self.least + int(other))
        if isinstance(other, Size):
            return Size(self.timeline, self.length.plus(other.length), self.least + other.least)
        return int(self) + other

    def __sub__(self, other: Any) -> Any:
        if not isinstance(other, Size):
            return self + -other
        excess = self.excess_over(other.length)
        return int(self) - int(other) if excess is None else excess

    def __mul__(self, other: Any) -> Any:
        if isinstance(other, Integral) and int(other) > 0:
            return Size(self.timeline, self.length.repeated(int(other)), self.least * int(other))
        return int(self) * other

    def __floordiv__(self, other: Any) -> Any:
        if isinstance(other, Integral) and int(other) > 0:
            return Size(self.timeline, self.length.then(0, int(other)), self.least // int(other))
        if isinstance(other, Size) and other.example > 0:
            ratio = self.example // other.example
            if ratio > 0 and other.length.repeated(ratio) == self.length:
                return ratio
        return int(self) // other

    __radd__, __rmul__ = __add__, __mul__

    def __neg__(self) -> int:
        return -int(self)

    def __rsub__(self, other: Any) -> Any:
        return other - int(self)

    def __rfloordiv__(self, other: Any) -> Any:
        return other // int(self)

    def __truediv__(self, other: Any) -> Any:
        return int(self) / other

    def __rtruediv__(self, other: Any) -> Any:
        return other / int(self)

    def __mod__(self, other: Any) -> Any:
        return int(self) % other

    def __rmod__(self, other: Any) -> Any:
        return other % int(self)

    def __bool__(self) -> bool:
        return self != 0

    def __eq__(self, other: Any) -> bool:
        return other is not None and self._lead_over(other) == 0

    def __gt__(self, other: Any) -> bool:
        return self._lead_over(other) > 0

    def __ge__(self, other: Any) -> bool:
        return self > other - 1 if isinstance(other, Integral) else self._lead_over(other) >= 0

    def __lt__(self, other: Any) -> bool:
        return not self >= other

    def __le__(self, other: Any) -> bool:
        return not self > other

    def _lead_over(self, other: Any) -> Any:
        """A number with the sign of self - other."""
        if isinstance(other, Size):
            return self - other
        if other < self.least:
            return 1
        if self.timeline.loop_depth:  # a loop asks whether it has come to its end
            self.timeline.loop_bounds.add(self.length)
            return self.example - other
        return int(self) - other


def example_of(size: Any) -> int:
    """The value of a size in this reading, without fixing any length."""
    return size.example if isinstance(size, Size) else int(size)
