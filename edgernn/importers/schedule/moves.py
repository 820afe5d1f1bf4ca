"""Schedule the operations that move frames. Most store a sequence, and read it in a new stage."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from edgernn.graph.structure import Length
from edgernn.importers.schedule import nodes
from edgernn.importers.schedule.builder import FloatGraphBuilder
from edgernn.importers.schedule.placement import Placement, tidy_order
from edgernn.importers.schedule.streams import Stream
from edgernn.importers.tensors import moves

PADS_OR_CROPS = "pads or crops the sequence"
RESHAPES = "reshapes the whole sequence"


def _moved(place: Placement, frame: np.ndarray, move: Callable[[Stream], Stream]) -> np.ndarray:
    """For a move whose frames are one or more of the operand's, each with its elements in order."""
    order = tidy_order(frame[None])
    made = place.add(move(place.stream(frame[order])))
    return made.reshape(-1, len(frame))[:, order.argsort()]


def last(place: Placement, _: moves.Last, frame: np.ndarray) -> np.ndarray:
    return _moved(place, frame, lambda x: place.build.frame_by_frame([x])[0].final())


def pick(place: Placement, operation: moves.Pick, frame: np.ndarray) -> np.ndarray:
    build, step = place.build, operation.step

    def move(x: Stream) -> Stream:
        if build.is_declared:  # the file does not show which end it counts from
            build.fixed_count(x)
        return shifted(build, x, step, x.length.then(-step).at_most(1)).final()

    return _moved(place, frame, move)


def flatten(place: Placement, _: moves.Flatten, frame: np.ndarray) -> np.ndarray:
    build = place.build

    def move(x: Stream) -> Stream:
        size = build.fixed_count(x) * x.width
        return build.feed(build.new_stage(RESHAPES), build.store(x), size, None)

    return _moved(place, frame, move)


def reverse(place: Placement, _: moves.Reverse, frame: np.ndarray) -> np.ndarray:
    build = place.build
    if all(map(build.is_lone_frame, place.pieces(frame))):
        return _moved(place, frame, lambda x: x)
    stage, order = build.new_stage("runs backwards"), tidy_order(frame[None])

    def backwards(x: Stream) -> Stream:
        feed = x.feed
        if feed and feed.reverse and not feed.first and feed.length == x.length:
            return build.feed(stage, feed.buffer, x.width, x.length)
        return build.fed_from_buffer(x, stage, reverse=True)

    return place.add(place.fetched(frame[order], backwards))[order.argsort()]


def shift(place: Placement, operation: moves.Shift, frame: np.ndarray) -> np.ndarray:
    settings = operation.first, operation.frames, operation.repeats_edges
    return _moved(place, frame, lambda x: shifted(place.build, x, *settings))


def shifted(
    build: FloatGraphBuilder, x: Stream, first: int, length: Length, repeats_edges: bool = False
) -> Stream:
    only_ends_early = (
        not first and length.most is not None and length == x.length.at_most(length.most)
    )
    if only_ends_early and x.feed and x.stage.reason and x.stage.group == build.group:
        return replace(x, length=length)
    moved = build.fed_from_buffer(
        x, build.new_stage(PADS_OR_CROPS), first=first, edge=repeats_edges
    )
    pads = first < 0 or first + length.of(build.steps) > build.count(x)
    if pads and not repeats_edges:
        build.note_padding(x)
    return replace(moved, length=length)


def repeat(place: Placement, operation: moves.Repeat, vector: np.ndarray) -> np.ndarray:
    return _moved(place, vector, lambda x: _repeated(place.build, x, operation.frames))


def _repeated(build: FloatGraphBuilder, x: Stream, length: Length) -> Stream:
    if length.of(build.steps) == 1 and build.is_lone_frame(x):
        return replace(x, is_vector=False, feed=None)
    stage = build.new_stage("repeats the result of a whole sequence")
    repeated = build.feed(stage, build.store(x), x.width, Length.fixed(1), edge=True)
    return replace(repeated, length=length)


def from_rows(place: Placement, operation: moves.FromRows, rows: np.ndarray) -> np.ndarray:
    build, order = place.build, tidy_order(rows)
    x, length = place.stream(rows[:, order]), operation.frames
    if x.is_vector:  # it has just so many rows
        build.is_fixed |= bool(length.times) and not build.is_lone_frame(x)
        length = Length.fixed(len(rows))
    if len(rows) == 1 and build.is_lone_frame(x):
        sequence = _repeated(build, x, length)
    else:
        sequence = build.feed(build.new_stage(RESHAPES), build.store(x), len(order), length)
    return place.add(sequence)[order.argsort()]


def join(
    place: Placement, operation: moves.Join, first: np.ndarray, second: np.ndarray
) -> np.ndarray:
    """The sum of the first with zeros after it and the second with zeros before it."""
    build, length, order = place.build, operation.frames, tidy_order(np.stack([first, second]))
    head, tail = place.stream(first[order]), place.stream(second[order])
    build.note_padding(head)
    build.note_padding(tail)
    reason = "joins sequences end to end"
    stage = build.new_stage(reason)
    if head.length.times:  # a feed starts at a fixed frame, so the tail is padded in reverse
        backwards = build.fed_from_buffer(tail, build.new_stage(reason, group=1), reverse=True)
        buffer = build.store(replace(backwards, length=length), reverse=True)
        late = build.feed(stage, buffer, tail.width, length)
    else:
        late = build.fed_from_buffer(tail, stage, first=-build.count(head))
    early = replace(build.fed_from_buffer(head, stage), length=length)
    return place.add(nodes.combine(build, early, "add", late.vector))[order.argsort()]
