"""The shape of a graph, which is the same before and after quantization.

A graph is a chain of stages. A stage is a list of nodes that runs once for each time step: feeds
bring it frames from buffers, and results put frames into buffers. A model that can stream is one
stage, from its input buffers to its output buffers.

Field names are part of the saved format; see formats/graphs.py before changing one.
"""

from __future__ import annotations

import math
from bisect import bisect_left
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from typing import ClassVar, Generic, Protocol, TypeVar, cast


@dataclass(frozen=True)
class Span:
    """Some consecutive elements of a named value: a feed, or what a node computed."""

    value: str
    start: int
    size: int

    @property
    def elements(self) -> slice:
        return slice(self.start, self.start + self.size)


# Spans end to end. Nodes read vectors, so slicing and concatenating need no node.
Vector = tuple[Span, ...]


def whole(value: str, size: int) -> Vector:
    return (Span(value, 0, size),)


def size_of(vector: Vector) -> int:
    return sum(span.size for span in vector)


def join(vectors: Iterable[Vector]) -> Vector:
    """The vectors end to end, in as few spans as possible."""
    spans: list[Span] = []
    for span in (span for vector in vectors for span in vector):
        if spans and (spans[-1].value, spans[-1].elements.stop) == (span.value, span.start):
            spans[-1] = Span(span.value, spans[-1].start, spans[-1].size + span.size)
        else:
            spans.append(span)
    return tuple(spans)


def part(vector: Vector, start: int, size: int) -> Vector:
    spans = []
    for span in vector:
        first, last = max(start, 0), min(start + size, span.size)
        if first < last:
            spans.append(Span(span.value, span.start + first, last - first))
        start -= span.size
    return tuple(spans)


def split(vector: Vector, size: int) -> list[Vector]:
    """Pieces of this size. The last may be shorter."""
    pieces: list[list[Span]] = []
    room = 0  # in the last piece
    for span in vector:
        start = span.start
        while start < span.elements.stop:
            if not room:
                pieces.append([])
                room = size
            count = min(room, span.elements.stop - start)
            pieces[-1].append(Span(span.value, start, count))
            start, room = start + count, room - count
    return list(map(tuple, pieces))


@dataclass(frozen=True)
class Length:
    """A number of frames: (times * n + add) // divisor, where n is the length of the model's input.

    Where it has `parts`, n is their sum instead.
    """

    times: int = 1  # 0 makes the length a constant
    add: int = 0
    divisor: int = 1
    most: int | None = None  # it grows no further, as the length of x[:, :50] stops at 50
    parts: tuple[Length, ...] = ()

    @classmethod
    def fixed(cls, frames: int) -> Length:
        return cls(0, frames)

    def of(self, input_length: int) -> int:
        n = sum(part.of(input_length) for part in self.parts) if self.parts else input_length
        frames = (self.times * n + self.add) // self.divisor
        return frames if self.most is None else min(frames, self.most)

    def then(self, add: int, divisor: int = 1) -> Length:
        """The length (self + add) // divisor, in its simplest form, so that lengths compare."""
        if not self.times:
            return Length.fixed((self.of(0) + add) // divisor)
        most = None if self.most is None else (self.most + add) // divisor
        add, divisor = self.add + add * self.divisor, self.divisor * divisor
        common = math.gcd(self.times, divisor)
        result = Length(self.times // common, add // common, divisor // common, most, self.parts)
        if len(self.parts) == 1 and result.times == 1 and most is None:
            return self.parts[0].then(result.add, result.divisor)
        return result

    def at_most(self, frames: int) -> Length:
        if not self.times:
            return Length.fixed(min(self.of(0), frames))
        return replace(self, most=frames if self.most is None else min(self.most, frames))

    def repeated(self, times: int) -> Length:
        if self.divisor > 1 and times > 1:
            return Length(times, parts=(self,))
        most = None if self.most is None else times * self.most
        return replace(self, times=times * self.times, add=times * self.add, most=most)

    def plus(self, other: Length) -> Length:
        if not self.times or not other.times:
            constant, varying = (other, self) if self.times else (self, other)
            return varying.then(constant.of(0))
        if self == other:
            return self.repeated(2)
        if all(n.divisor == 1 and n.most is None and not n.parts for n in (self, other)):
            return Length(self.times + other.times, self.add + other.add)
        return Length(parts=(self, other))


@dataclass(frozen=True)
class Port:
    """An input or output of the model, and the buffer of the same name.

    The graph leaves out an output's final softmax or argmax, and computes the scores that go into
    it. Decoding finishes the job. Where an output has both, the softmax comes first.
    """

    name: str
    width: int  # elements in a frame, without a mask; for an argmax, the scores
    length: Length | None  # None where there is no time axis
    vocabulary: int = 0  # above 0 for an input of token ids
    mask_value: float | None = None  # a frame of just this value is masked
    softmax: bool = False
    padded: bool = False  # zeros are put beside it, so its integer 0 must be real 0
    argmax: bool = False

    @property
    def scores_classes(self) -> bool:
        """Whether its elements are weighed against each other, and so must share one scale."""
        return self.softmax or self.argmax

    @property
    def may_be_masked(self) -> bool:
        """Token id 0 is padding in a model that masks it."""
        return bool(self.vocabulary) or self.mask_value is not None

    @property
    def buffer_width(self) -> int:
        """A masked input has one more element: 1 to use the frame, or 0 to skip it."""
        return self.width if self.mask_value is None else self.width + 1

    def frames(self, input_length: int) -> int:
        return self.length.of(input_length) if self.length else 1


@dataclass(frozen=True)
class Feed:
    """At step t, the value `name` is `frames` frames of `buffer` from frame first + t * frames."""

    name: str
    buffer: str
    width: int
    length: Length  # in frames of this width; anything after them in the buffer is not read
    frames: int = 1
    first: int = 0
    reverse: bool = False  # frames count from the end
    edge: bool = False  # beyond either end lies the nearest frame, not zeros

    @property
    def size(self) -> int:
        return self.width * self.frames


@dataclass(frozen=True)
class Result:
    """Each step makes `vector`, some whole frames. `length` of them, after `skip`, are kept."""

    buffer: str
    vector: Vector
    width: int
    length: Length
    skip: int = 0  # frames made while convolutions still wait for their first full window
    last: bool = False  # only the last is kept
    reverse: bool = False

    @property
    def frames(self) -> int:
        return size_of(self.vector) // self.width

    def steps(self, input_length: int) -> int:
        return -(-(self.skip + self.length.of(input_length)) // self.frames)

    def kept(self, input_length: int) -> int:
        return 1 if self.last else self.length.of(input_length)


Value = TypeVar("Value")  # an array of numpy's, or a tensor of a .tflite file
Equations = Callable[[Value, list[Value]], list[Value]]  # from a cell's x and states to its next


class Step(Protocol[Value]):
    """A time step under way, as any engine shows it to a node.

    A band is one of several equal parts of a value that are treated alike: the frequencies of a
    Conv2D, say, or the frames that one step brings.
    """

    def read(self, vector: Vector) -> Value:
        """Until its node has run, a state is what the last step left."""

    def select(self, flag: Value, chosen: Value, other: Value) -> Value: ...

    def in_bands(self, x: Value, bands: int) -> Value:
        """With a row for each band, so that what follows treats each by itself."""

    def whole_again(self, x: Value, bands: int) -> Value:
        """The inverse of `in_bands`."""

    def pieces(self, x: Value, count: int) -> list[Value]:
        """Equal parts of each row."""

    def concatenate(self, parts: list[Value]) -> Value: ...


@dataclass(frozen=True, eq=False)
class Node:
    """Computes the value `name`, of `size` elements, from `inputs`.

    Each kind has a method `compute`, which holds its equations and returns its `values`.
    """

    saved_as: ClassVar[str]  # each kind's name in saved graphs, which never changes

    name: str
    layer: str  # the user's name for the layer that this is part of
    size: int
    inputs: tuple[Vector, ...]

    @property
    def states(self) -> tuple[str, ...]:
        """The values, each of `size` elements, that last to the next step. Zero at reset."""
        return ()

    @property
    def values(self) -> tuple[str, ...]:
        return self.states or (self.name,)

    @property
    def output(self) -> Vector:
        return whole(self.name, self.size)

    @property
    def next_states(self) -> dict[str, Vector]:
        """What each state is to be, once every node has run."""
        return {name: whole(name, self.size) for name in self.states}


@dataclass(frozen=True, eq=False)
class Delay(Node):
    """What its input was when the last step ended. The input may be computed later."""

    saved_as = "structure.Delay"

    @property
    def states(self) -> tuple[str, ...]:
        return (self.name,)

    @property
    def next_states(self) -> dict[str, Vector]:
        return {self.name: self.inputs[0]}

    def compute(self, step: Step[Value]) -> list[Value]:
        return [step.read(self.output)]


@dataclass(frozen=True, eq=False)
class Select(Node):
    """The second input if the first, one element and never negative, is above 0; else the third."""

    saved_as = "structure.Select"

    def compute(self, step: Step[Value]) -> list[Value]:
        return [step.select(*map(step.read, self.inputs))]


@dataclass(frozen=True, eq=False)
class Recurrent(Node):
    """A recurrent layer, whose value is its state h.

    `inputs` are x, a mask, a start flag and an initial value for each state; all but x may be
    empty. A start flag above 0 loads the initial values first. A mask of 0 leaves the states alone.

    With several `bands`, each has its part of x and of the states, and all share the weights.

    A cell with `inner_steps` takes that many within each time step, as one that runs along the
    frequencies does. It starts from its initial values every time, and keeps nothing. Its values
    hold the states after each of those steps, band by band.
    """

    state_count: ClassVar[int] = 1  # 2 for a cell that also has c

    bands: int = field(default=1, kw_only=True)
    inner_steps: int = field(default=0, kw_only=True)

    @property
    def units(self) -> int:
        return self.size // self.repeats

    @property
    def repeats(self) -> int:
        """How often the equations are computed in one time step."""
        return self.bands * max(self.inner_steps, 1)

    @property
    def values(self) -> tuple[str, ...]:
        return (self.name, cell_state(self.name))[: self.state_count]

    @property
    def states(self) -> tuple[str, ...]:
        return () if self.inner_steps else self.values

    def advance(self, step: Step[Value], equations: Equations[Value]) -> list[Value]:
        if self.inner_steps:
            return self._take_inner_steps(step, equations)
        x, mask, start, *initial = self.inputs
        old = [step.read(whole(name, self.size)) for name in self.states]
        if start:
            pairs = zip(initial, old, strict=True)
            old = [step.select(step.read(start), step.read(first), s) for first, s in pairs]
        x_by_band, *old_by_band = (step.in_bands(v, self.bands) for v in (step.read(x), *old))
        new = [step.whole_again(s, self.bands) for s in equations(x_by_band, old_by_band)]
        if mask:
            new = [step.select(step.read(mask), n, o) for n, o in zip(new, old, strict=True)]
        return new

    def _take_inner_steps(self, step: Step[Value], equations: Equations[Value]) -> list[Value]:
        x, _, _, *initial = self.inputs
        x_by_band, *states = (step.in_bands(step.read(v), self.bands) for v in (x, *initial))
        after_each = []
        for features in step.pieces(x_by_band, self.inner_steps):
            states = equations(features, states)
            after_each.append(states)
        by_state = zip(*after_each, strict=True)
        return [step.whole_again(step.concatenate(list(each)), self.bands) for each in by_state]


def cell_state(name: str) -> str:
    """The name of a cell's other state, c."""
    return f"{name}.c"


AnyNode = TypeVar("AnyNode", bound=Node, covariant=True)
OtherNode = TypeVar("OtherNode", bound=Node)


@dataclass(frozen=True)
class Stage(Generic[AnyNode]):
    feeds: tuple[Feed, ...]  # end to end, these are the step's input
    nodes: tuple[AnyNode, ...]
    results: tuple[Result, ...]  # and these its output

    @property
    def input_size(self) -> int:
        return sum(feed.size for feed in self.feeds)

    @property
    def output(self) -> Vector:
        return join(result.vector for result in self.results)

    @property
    def state_sizes(self) -> dict[str, int]:
        return {state: node.size for node in self.nodes for state in node.states}

    def steps(self, input_length: int) -> int:
        return max(result.steps(input_length) for result in self.results)

    def needed_for(self, values: Iterable[str]) -> list[AnyNode]:
        """The nodes that these values depend on, in order."""
        maker = {value: node for node in self.nodes for value in node.values}
        needed: set[Node] = set()
        waiting = list(values)
        while waiting:
            node = maker.get(waiting.pop())
            if node is not None and node not in needed:
                needed.add(node)
                waiting += [span.value for vector in node.inputs for span in vector]
        return [node for node in self.nodes if node in needed]


@dataclass(frozen=True)
class Graph(Generic[AnyNode]):
    inputs: tuple[Port, ...]
    outputs: tuple[Port, ...]
    stages: tuple[Stage[AnyNode], ...]
    length: int  # the input's usual length, and the limit for a model that cannot stream
    fixed_length: bool = False  # no other length will do
    whole_sequence_reason: str = ""  # why the model cannot stream, if so
    # Its framework carries state from one call, of `length` frames, to the next.
    stateful: bool = False

    def with_stages(self, stages: Iterable[Stage[OtherNode]]) -> Graph[OtherNode]:
        return replace(cast("Graph[OtherNode]", self), stages=tuple(stages))

    @property
    def streams(self) -> bool:
        return not self.whole_sequence_reason

    @property
    def frames_per_step(self) -> int:
        return self.stages[0].feeds[0].frames if self.streams else 1

    @property
    def nodes(self) -> list[AnyNode]:
        return [node for stage in self.stages for node in stage.nodes]

    @property
    def answers_every_step(self) -> bool:
        return all(port.length for port in self.outputs)

    @property
    def shortest_length(self) -> int:
        """The shortest input that leaves every buffer with a frame."""
        if self.fixed_length:
            return self.length
        lengths = [feed.length for stage in self.stages for feed in stage.feeds]
        lengths += [result.length for stage in self.stages for result in stage.results]
        candidates = range(1, self.length)
        return 1 + bisect_left(candidates, 1, key=lambda n: min(length.of(n) for length in lengths))
