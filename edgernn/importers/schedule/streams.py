"""A stage that is still being built, and the values that flow through it."""

from __future__ import annotations

from dataclasses import dataclass, field, replace

from edgernn.graph.model import FloatNode
from edgernn.graph.structure import Feed, Length, Result, Vector, size_of, split


@dataclass(eq=False)
class OpenStage:
    reason: str  # why it cannot be part of a stream, if so
    group: int  # frames that each feed brings in a step
    sources: list[OpenStage] = field(default_factory=list)  # the stages whose results it reads
    feeds: list[Feed] = field(default_factory=list)
    nodes: list[FloatNode] = field(default_factory=list)
    results: list[Result] = field(default_factory=list)

    def lineage(self, found: list[OpenStage] | None = None) -> list[OpenStage]:
        """This stage and all that it waits for, in an order that they can run in."""
        found = [] if found is None else found
        if self not in found:
            for source in self.sources:
                source.lineage(found)
            found.append(self)
        return found


@dataclass(frozen=True)
class Stream:
    """A sequence, as the frames of it that each step of a stage computes."""

    stage: OpenStage
    vector: Vector  # those frames, end to end
    width: int
    length: Length
    skip: int = 0  # frames of warm-up before the first real one
    is_vector: bool = False  # only its final frame counts
    feed: Feed | None = None  # where it is just this feed, which any other stage can have too

    @property
    def frames(self) -> list[Vector]:
        return split(self.vector, self.width)

    @property
    def frames_in_step(self) -> int:
        return size_of(self.vector) // self.width

    @property
    def timing(self) -> tuple[object, ...]:
        """Streams that agree in this can be combined frame by frame."""
        return self.stage, self.frames_in_step, self.length, self.skip, self.is_vector

    def holding(self, vector: Vector) -> Stream:
        """A stream with the same timing and other contents."""
        width = size_of(vector) // self.frames_in_step
        return replace(self, vector=vector, width=width, feed=None)

    def final(self) -> Stream:
        if self.is_vector:
            return self
        return replace(self, length=self.length.then(self.skip), skip=0, is_vector=True, feed=None)
