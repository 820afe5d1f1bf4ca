"""Schedule what is computed over all the frames so far. Each is a running value, so it streams."""

import numpy as np

from edgernn.graph.floating import Counter
from edgernn.graph.model import FloatGraph
from edgernn.importers.schedule import nodes
from edgernn.importers.schedule.builder import FloatGraphBuilder
from edgernn.importers.schedule.placement import Placement, tidy_order
from edgernn.importers.schedule.streams import Stream
from edgernn.importers.tensors.in_time import Accumulate, Attend, Hold, PoolAll

LONGEST_AVERAGE = 2048  # frames, where the model declares no length; then old frames fade out


def average_limits(graph: FloatGraph) -> dict[str, int]:
    """By layer, the most frames that an average over an open length takes in equal shares."""
    counters = [node for node in graph.nodes if isinstance(node, Counter) and not node.restarts]
    return {node.layer: node.limit for node in counters if node.limit >= LONGEST_AVERAGE}


def _one_by_one(
    place: Placement, frame: np.ndarray, beside: np.ndarray | None = None
) -> tuple[Stream, Stream | None, np.ndarray]:
    """The frame in a tidy order, its mask or score if any, and the way back from that order."""
    order = tidy_order(frame[None])
    others = [beside] if beside is not None and beside.size else []
    x, *more = place.build.frame_by_frame(place.streams(frame[order], *others))
    return x, more[0] if more else None, order.argsort()


def pool_all(
    place: Placement, operation: PoolAll, frame: np.ndarray, mask: np.ndarray
) -> np.ndarray:
    build = place.build
    x, flags, back = _one_by_one(place, frame, mask)
    if build.is_lone_frame(x):
        pooled = x
    elif operation.how in ("max", "min"):
        pooled = _running_extreme(build, x, is_max=operation.how == "max")
    else:
        pooled = _running_mean(build, x, flags)
        if operation.how == "sum":  # a running sum would need as many more bits as it has frames
            pooled = nodes.affine(build, pooled, build.fixed_count(x))
    return place.add(pooled.final())[back]


def _running_extreme(build: FloatGraphBuilder, x: Stream, is_max: bool) -> Stream:
    so_far = nodes.Running(build, x)
    started = nodes.after_first_frame(build, x)
    extreme = nodes.combine(build, so_far.before, "maximum" if is_max else "minimum", x.vector)
    return so_far.close(nodes.select(build, started, extreme, x.vector))


def _running_mean(build: FloatGraphBuilder, x: Stream, mask: Stream | None) -> Stream:
    """The nth frame moves the mean by 1 / n of their difference."""
    longest = max(LONGEST_AVERAGE, build.count(x))
    if build.is_declared or not x.length.times:
        longest = build.count(x)
    elif x.length.most is not None:
        longest = x.length.most
    so_far = nodes.Running(build, x)
    counted = nodes.counted_frames(build, x, mask)
    counts = np.arange(min(longest, nodes.LONGEST_COUNT) + 1).clip(1)
    share = nodes.by_step(build, x, 1 / counts[:, None], counted)
    difference = nodes.combine(build, x, "subtract", so_far.before.vector)
    change = nodes.combine(build, difference, "multiply", share)
    mean = nodes.combine(build, so_far.before, "add", change.vector)
    return so_far.close(
        nodes.select(build, counted, mean, so_far.before.vector) if counted else mean
    )


def accumulate(place: Placement, _: Accumulate, frame: np.ndarray) -> np.ndarray:
    build = place.build
    x, _no_mask, back = _one_by_one(place, frame)
    so_far = nodes.Running(build, x)
    total = nodes.combine(build, so_far.before, "add", x.vector)
    if counted := nodes.counted_frames(build, x):
        total = nodes.select(build, counted, total, so_far.before.vector)
    return place.add(so_far.close(total))[back]


def hold(place: Placement, _: Hold, frame: np.ndarray, mask: np.ndarray) -> np.ndarray:
    x, flags, back = _one_by_one(place, frame, mask)
    held = nodes.Running(place.build, x)
    counted = nodes.counted_frames(place.build, x, flags)
    return place.add(held.close(nodes.select(place.build, counted, x, held.before.vector)))[back]


def attend(place: Placement, _: Attend, frame: np.ndarray, score: np.ndarray) -> np.ndarray:
    """Attention pooling as a running average, which stores no sequence.

    If `total` is the logarithm of the sum of e**score so far, a new frame's share of the average
    is sigmoid(score - total), and it adds softplus(score - total) to the total.
    """
    build = place.build
    values, scores, back = _one_by_one(place, frame, score)
    assert scores
    total, pooled = nodes.Running(build, scores), nodes.Running(build, values)
    lead = nodes.combine(build, scores, "subtract", total.before.vector)
    difference = nodes.combine(build, values, "subtract", pooled.before.vector)
    total_growth = nodes.apply(build, lead, "softplus")
    share = nodes.apply(build, lead, "sigmoid")
    pooled_growth = nodes.combine(build, difference, "multiply", share.vector)
    started = nodes.after_first_frame(build, values)

    def grown(loop: nodes.Running, growth: Stream, first: Stream) -> Stream:
        after = nodes.combine(build, loop.before, "add", growth.vector)
        return loop.close(nodes.select(build, started, after, first.vector))

    grown(total, total_growth, scores)
    return place.add(grown(pooled, pooled_growth, values).final())[back]
