"""Spare a buffer where frames are padded or picked."""

from collections import defaultdict
from dataclasses import replace

import numpy as np

from edgernn.importers.refusals import Unsupported
from edgernn.importers.tensors.graph import TensorGraph, places_in
from edgernn.importers.tensors.in_time import FrameWindows
from edgernn.importers.tensors.moves import Flatten, Last, Pick, Shift
from edgernn.importers.tensors.operation import Operation

FEWEST_FLATTENED = 3  # picks of one sequence. Fewer keep its length open
MOST_STEP_READERS = 64  # operations that read single steps of one sequence


def padded_windows(graph: TensorGraph, operation: FrameWindows) -> np.ndarray | None:
    """FrameWindows(x with zeros round it)  ->  FrameWindows(x, with padding)

    A causal convolution then streams.
    """
    (frame,) = operation.operands
    shift = graph.maker(frame)
    if not isinstance(shift, Shift) or shift.repeats_edges:
        return None
    x, window = shift.operands[0][places_in(shift, frame)], operation.window
    length = graph.length_of(x)
    if length is None:
        return None
    added = graph.timeline.count(shift.frames) - graph.timeline.count(length)
    before, after = -shift.first, added + shift.first
    if min(before, after) < 0 or length.then(added) != shift.frames:
        return None
    padded = replace(window, before=window.before + before, after=window.after + after)
    return graph.add(FrameWindows((x,), padded), like=operation)


def flatten_picks(graph: TensorGraph) -> None:
    """Pick(x, 0), Pick(x, 1), Pick(x, 2), ...  ->  parts of one Flatten(x)"""
    timeline, live = graph.timeline, graph.live()
    by_sequence: dict[bytes, list[Pick | Last]] = defaultdict(list)
    for operation in live:
        if isinstance(operation, Pick | Last):
            by_sequence[operation.operands[0].tobytes()].append(operation)
    for picks in by_sequence.values():
        length = graph.length_of(*picks[0].operands)
        count, earlier = timeline.count(length), sum(isinstance(pick, Pick) for pick in picks)
        if not length or not earlier:
            continue
        if timeline.looped:  # a loop's steps are counted at this length only
            timeline.rely_on(length)
        is_few = earlier < FEWEST_FLATTENED if timeline.is_open(length) else len(picks) == 1
        if is_few and len(picks) < count:
            continue
        # A cell's layer takes the last frame, whether or not anything reads it.
        first = next(pick for pick in picks if isinstance(pick, Pick))
        graph.layer = first.layer
        _check_few_readers(graph, live, picks)
        frames = graph.add(Flatten(first.operands, count), like=first)
        for pick in picks:
            graph.replace(pick.ids, frames[pick.step if isinstance(pick, Pick) else -1])
    graph.settle()


def _check_few_readers(graph: TensorGraph, live: list[Operation], picks: list[Pick | Last]) -> None:
    """Each reader would get separate code, and a copy of its weights."""
    picked = set(picks)
    readers = [op for op in live if any(picked.intersection(graph.makers(x)) for x in op.operands)]
    if len(readers) > MOST_STEP_READERS:
        graph.layer = readers[0].layer
        raise Unsupported(
            "treats each step apart, in a way that is not a GRU, an LSTM or a plain RNN",
            "Export it as a step model, which takes one frame and its state.",
        )
