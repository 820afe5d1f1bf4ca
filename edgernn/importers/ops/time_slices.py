"""Indices and slices along time, which hold at every length where they can."""

from dataclasses import replace
from typing import Any

from edgernn.graph.structure import Length
from edgernn.importers.ops import frames
from edgernn.importers.tensors.in_time import FrameWindows
from edgernn.importers.tensors.tensor import Tensor
from edgernn.importers.tensors.timeline import Size, example_of
from edgernn.importers.tensors.window import Window

ENDLESS = 1_000_000_000  # exporters write this or more for a slice that has no end


def frame_of(x: Tensor, step: Any) -> Tensor:
    """x[step] along time. The axis stays, with a size of 1."""
    assert x.time
    timeline, length = x.graph.timeline, x.time.length
    if timeline.loop_depth:  # the loop answers for the length
        return frames.frame_at(x, example_of(step) % x.frames)
    step = _as_number(step, length)
    if step == x.frames - 1 and timeline.is_open(length) and not timeline.is_traced:
        return frames.frame_at(frames.shifted(x, step, length.then(-step).at_most(1)), 0)
    if step is None or step == x.frames - 1:  # a tracer may have written the number for -1
        timeline.rely_on(length)
    if step is None or step >= 0 or step == -1 or not timeline.is_open(length):
        return frames.frame_at(x, (step or 0) % x.frames)
    up_to_it = frames.shifted(x, 0, length.then(step + 1))
    return frames.frame_at(up_to_it, up_to_it.frames - 1)


def slice_of_frames(x: Tensor, span: slice) -> Tensor | None:
    """x[span] along time, or None if only single steps can say it."""
    assert x.time
    length, step = x.time.length, int(span.step or 1)
    start, stop = (_as_number(bound, length) for bound in (span.start, span.stop))
    if span.start is not None and start is None and step > 0:
        return None  # it starts at the end
    if step < 0:
        is_all = start in (None, -1) and stop is None
        is_all = is_all or (start in (None, -1) and stop is not None and stop <= -ENDLESS)
        return _strided(frames.reversed_in_time(x), -step) if is_all else None
    if not range(x.frames)[start:stop]:
        return None
    if stop == x.frames and x.graph.timeline.is_traced:  # the number may stand for the end
        x.graph.timeline.rely_on(length)
        stop = None
    return _strided(_cropped(x, start or 0, stop), step)


def _as_number(bound: Any, length: Length) -> int | None:
    """Counted from the start, or if negative from the end. None is the end itself."""
    if isinstance(bound, Size):
        excess = bound.excess_over(length)
        if excess is not None:
            return excess if excess < 0 else None
        most = bound.length.most
        if most is not None and bound.length == length.at_most(most):
            return most
    return None if bound is None or int(bound) >= ENDLESS else int(bound)


def _cropped(x: Tensor, start: int, stop: int | None) -> Tensor:
    assert x.time
    timeline, length = x.graph.timeline, x.time.length
    if start == 0 and stop is None:
        return x
    if start < 0 and stop is not None and stop >= 0:
        timeline.rely_on(length)
    if not timeline.is_open(length):
        return _cropped_at_this_length(x, start, stop)
    if start == -1 or (start >= 0 and stop == start + 1):
        return frame_of(x, start)
    if start < 0:  # the last frames are the first ones of the sequence reversed
        newest_first = frames.shifted(frames.reversed_in_time(x), 0, length.at_most(-start))
        return _cropped(frames.reversed_in_time(newest_first), 0, stop)
    rest = length.then(-start)
    if stop is None:
        return frames.shifted(x, start, rest)
    return frames.shifted(x, start, rest.then(stop) if stop < 0 else rest.at_most(stop - start))


def _cropped_at_this_length(x: Tensor, start: int, stop: int | None) -> Tensor:
    assert x.time
    kept = range(x.frames)[start:stop]
    if len(kept) == x.frames:
        return x
    if len(kept) == 1:
        return frames.frame_at(x, kept.start)
    if start < 0 or (stop is not None and 0 <= stop < x.frames):
        x.graph.timeline.fix(x.time.length)  # the file does not show which end it counts from
    return frames.shifted(x, kept.start, x.time.length.then(len(kept) - x.frames))


def _strided(x: Tensor, stride: int) -> Tensor:
    if stride == 1 or x.time is None:
        return x
    window = Window(1, stride)
    window.check(x.frames)
    ids = frames.through(x, lambda columns: FrameWindows((columns,), window)).reshape(x.ids.shape)
    return replace(x, ids=ids, time=replace(x.time, length=window.length_after(x.time.length)))
