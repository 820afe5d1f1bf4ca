"""Add nodes to stages, and move streams from one stage to another through buffers."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from edgernn.graph.model import FloatNode
from edgernn.graph.structure import Feed, Length, Port, Result, Vector, whole
from edgernn.importers.refusals import Unsupported
from edgernn.importers.schedule.streams import OpenStage, Stream

LONGEST_SEQUENCE = 1_000_000  # frames in a buffer


class FloatGraphBuilder:
    def __init__(self, steps: int, is_declared: bool, is_stateful: bool) -> None:
        self.steps = steps  # the length of the model's input
        self.is_declared = is_declared  # the model states that length
        self.is_fixed = False  # the stages hold for no other length
        self.is_stateful = is_stateful  # the model carries some state from call to call
        self.repeats_vectors = False  # along time, so the model cannot stream in any case
        self.carried: set[str] = set()  # the values that are that state
        self.layer = "input"  # the name of the layer being scheduled
        self.group = 1  # frames in a step, for a stage that this layer starts
        self.stages: list[OpenStage] = []
        self.inputs: dict[str, Port] = {}
        self.writers: dict[str, OpenStage] = {}  # by buffer
        self._count = 0

    def unique(self, kind: str) -> str:
        """A name for a value or buffer. No user's text is in it, so it is safe anywhere."""
        self._count += 1
        name = f"{kind}{self._count}"
        return self.unique(kind) if name in self.inputs else name

    def name_for(self, kind: type[FloatNode]) -> str:
        return self.unique(kind.saved_as.partition(".")[2].lower())

    def node(
        self,
        stage: OpenStage,
        kind: type[FloatNode],
        size: int,
        inputs: Sequence[Vector],
        *fields: Any,
    ) -> Vector:
        name = self.name_for(kind)
        stage.nodes.append(kind(name, self.layer, size, tuple(inputs), *fields))
        return whole(name, size)

    def new_stage(self, reason: str, group: int | None = None) -> OpenStage:
        """`reason` says what the current layer does that a stream cannot."""
        text = f"layer {self.layer!r} {reason}" if reason else ""
        self.stages.append(OpenStage(text, group or self.group))
        return self.stages[-1]

    def count(self, x: Stream) -> int:
        """Its number of frames at the model's usual length."""
        return x.length.of(self.steps)

    def fixed_count(self, x: Stream) -> int:
        """Its number of frames, which from now on may not vary."""
        self.is_fixed |= bool(x.length.times)
        return self.count(x)

    def is_lone_frame(self, x: Stream) -> bool:
        """Whether this is all that a call of a stateful model holds: one frame, or a vector.

        A layer that needs the whole sequence then has it at every step, and need not end a stream.
        """
        is_single = self.count(x) == 1 and x.frames_in_step == 1 and not x.skip
        return self.is_stateful and self.steps == 1 and is_single

    def note_padding(self, x: Stream) -> None:
        """Zeros will be put beside the stream, which matters to any input that it is a copy of."""
        values = {span.value for span in x.vector}
        for feed in x.stage.feeds:
            if feed.buffer in self.inputs and feed.name in values:
                self.inputs[feed.buffer] = replace(self.inputs[feed.buffer], padded=True)

    def store(self, x: Stream, buffer: str = "", reverse: bool = False) -> str:
        """The name of a buffer that holds all of the stream. An output gives the name."""
        feed = x.feed
        is_all_of_buffer = feed and feed.length == x.length and not feed.first and not feed.reverse
        if feed and is_all_of_buffer and not buffer and not reverse:
            return feed.buffer
        if not 0 < self.count(x) <= LONGEST_SEQUENCE:
            raise Unsupported(f"must make between 1 and {LONGEST_SEQUENCE:,} frames")
        result = Result(buffer, x.vector, x.width, x.length, x.skip, x.is_vector, reverse)
        for stored in x.stage.results:
            if not buffer and replace(stored, buffer="") == result:
                return stored.buffer
        result = replace(result, buffer=buffer or self.unique("buffer"))
        self.writers[result.buffer] = x.stage
        x.stage.results.append(result)
        return result.buffer

    def feed(
        self, stage: OpenStage, buffer: str, width: int, length: Length | None, **how: Any
    ) -> Stream:
        """Read a buffer as frames of `width`, or as one such vector where `length` is None.

        `how` are the further fields of the Feed.
        """
        frames, count = (stage.group, length) if length else (1, Length.fixed(1))
        feed = Feed("", buffer, width, count, frames, **how)
        known = [other for other in stage.feeds if replace(other, name="") == feed]
        feed = known[0] if known else replace(feed, name=self.unique("feed"))
        if not known:
            stage.feeds.append(feed)
        if buffer in self.writers:
            stage.sources.append(self.writers[buffer])
        return Stream(stage, whole(feed.name, feed.size), width, count, 0, not length, feed)

    def fed_from_buffer(self, x: Stream, stage: OpenStage, **how: Any) -> Stream:
        """All of x, stored and read by a later stage."""
        length = None if x.is_vector else x.length
        return self.feed(stage, self.store(x), x.width, length, **how)

    def move(self, x: Stream, stage: OpenStage) -> Stream:
        """The same stream in another stage."""
        if x.feed is None:
            return self.fed_from_buffer(x, stage)
        stage.reason = stage.reason or x.stage.reason
        length = None if x.is_vector else x.feed.length
        how = {"first": x.feed.first, "reverse": x.feed.reverse, "edge": x.feed.edge}
        return replace(self.feed(stage, x.feed.buffer, x.width, length, **how), length=x.length)

    def can_move(self, streams: Sequence[Stream], stage: OpenStage) -> bool:
        """Whether all the streams can be complete before the stage starts."""
        for x in streams:
            writer = self.writers.get(x.feed.buffer) if x.feed else x.stage
            if writer and stage in writer.lineage():
                return False
        return True

    def align(self, streams: list[Stream]) -> list[Stream]:
        """The streams in one stage, frame for frame."""
        if len({x.timing for x in streams}) == 1:
            return streams
        lengths = {x.length for x in streams if not x.is_vector}
        if len(lengths) > 1:
            for x in streams:
                self.fixed_count(x)
        for host in streams:  # joining a stage spares the buffer that its stream would need
            guests = [x for x in streams if x.timing != host.timing]
            is_in_step = not host.skip and host.frames_in_step == host.stage.group
            can_host = is_in_step and not host.is_vector and not host.feed
            if can_host and self.can_move(guests, host.stage):
                return [self.move(x, host.stage) if x in guests else x for x in streams]
        stage = self.new_stage("combines parts that are ready at different times")
        reasons = [x.stage.reason for x in streams if x.feed and x.stage.reason]
        stage.reason = reasons[0] if reasons else stage.reason
        return [self.move(x, stage) for x in streams]

    def frame_by_frame(self, streams: list[Stream]) -> list[Stream]:
        """The streams aligned, and with one frame in each step."""
        streams = self.align(streams)
        if streams[0].frames_in_step == 1:
            return streams
        stage = self.new_stage("runs faster than another branch", group=1)
        return [self.move(x, stage) for x in streams]

    def in_strides(self, x: Stream, stride: int) -> Stream:
        """The stream with a whole number of strides in each step."""
        if x.frames_in_step % stride == 0:
            return x
        return self.move(x, self.new_stage("strides over the output of an earlier layer"))
