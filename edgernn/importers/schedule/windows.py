"""Schedule windows along time. The earlier frames of a window come from a history."""

import numpy as np

from edgernn.graph.structure import Delay, join, part, size_of, split, whole
from edgernn.importers.schedule import moves, nodes
from edgernn.importers.schedule.builder import FloatGraphBuilder
from edgernn.importers.schedule.placement import Placement, tidy_order
from edgernn.importers.schedule.streams import Stream
from edgernn.importers.tensors.ids import ZERO
from edgernn.importers.tensors.in_time import FrameWindows, Pool
from edgernn.importers.tensors.window import Window


def windows(place: Placement, operation: FrameWindows, frame: np.ndarray) -> np.ndarray:
    order, window = tidy_order(frame[None]), operation.window
    x = place.stream(frame[order])
    if _is_one_window(place.build, x, window):
        return np.where(window.places(1).T == 0, frame, ZERO)
    made = place.add(_windows_of(place.build, x, window))
    return made.reshape(window.taps, -1)[:, order.argsort()]


def pool(place: Placement, operation: Pool, frame: np.ndarray) -> np.ndarray:
    build, window, order = place.build, operation.window, tidy_order(frame[None])
    x = place.stream(frame[order])
    if _is_one_window(build, x, window):
        return frame
    # Repeating the edge frame leaves a maximum as it is, and zeros leave a sum.
    cut = _windows_of(build, x, window, repeats_edges=operation.is_max)
    taps = [
        join(part(each, tap * x.width, x.width) for each in cut.frames)
        for tap in range(window.taps)
    ]
    pooled = cut.holding(taps[0])
    for tap in taps[1:]:
        pooled = nodes.combine(build, pooled, "maximum" if operation.is_max else "add", tap)
    if not operation.is_max:
        pooled = _as_mean(build, pooled, window, x)
    return place.add(pooled)[order.argsort()]


def _as_mean(build: FloatGraphBuilder, sums: Stream, window: Window, x: Stream) -> Stream:
    """Padding does not count towards a mean, so each frame then looks up its divisor."""
    if not window.is_padded:
        return nodes.affine(build, sums, 1 / window.taps)
    counts, group = window.counts(build.fixed_count(x)), sums.frames_in_step
    table = np.ones((1 + -(-(sums.skip + len(counts)) // group)) * group)  # from step 0 on
    table[group + sums.skip :][: len(counts)] = 1 / counts.clip(1)
    shares = split(nodes.by_step(build, sums, table.reshape(-1, group)), 1)
    one_frame = Stream(sums.stage, sums.frames[0], sums.width, sums.length)
    means = (
        nodes.combine(build, one_frame.holding(frame), "multiply", share).vector
        for frame, share in zip(sums.frames, shares, strict=True)
    )
    return sums.holding(join(means))


def _is_one_window(build: FloatGraphBuilder, x: Stream, window: Window) -> bool:
    """Whether a call's one frame gives one window, in which all other taps meet padding."""
    return build.is_lone_frame(x) and len(window.places(1)) == 1


def _windows_of(
    build: FloatGraphBuilder, x: Stream, window: Window, repeats_edges: bool = False
) -> Stream:
    """A stream whose frames are windows of x, each its taps' frames end to end."""
    before, reach, stride = window.before, window.reach, window.stride
    length = window.length_after(x.length)
    # A history starts as zeros, which is padding in front unless warm-up frames come between.
    if window.after or (before and (x.skip or repeats_edges or before > reach)):
        padded_length = x.length.then(before + window.after)
        x, before = moves.shifted(build, x, -before, padded_length, repeats_edges), 0
    x = build.in_strides(x, stride)
    if before:
        build.note_padding(x)

    start = x.skip - before  # where the first window starts, among the frames that steps bring
    skip = (start + reach) // stride
    first = start - skip * stride  # where each step's first window starts, among that step's frames
    frames = x.frames
    if first < 0:
        name, size = build.unique("history"), -first * x.width
        timeline = join([whole(name, size), x.vector])
        newest = part(timeline, size_of(x.vector), size)
        x.stage.nodes.append(Delay(name, build.layer, size, (newest,)))
        frames, first = split(timeline, x.width), 0
    starts = range(first, first + x.frames_in_step, stride)
    vector = join(frames[at + tap * window.dilation] for at in starts for tap in range(window.taps))
    return Stream(x.stage, vector, window.taps * x.width, length, skip)
