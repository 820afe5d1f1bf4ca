"""Loops, which a reader unrolls. Rules then make a scan of the steps."""

from collections.abc import Callable, Sequence
from typing import Any

from edgernn.importers.ops import frames
from edgernn.importers.tensors.graph import TensorGraph
from edgernn.importers.tensors.tensor import Tensor, simplest


def loop(
    graph: TensorGraph,
    values: Sequence[Any],
    goes_on: Callable[[int, list[Any]], bool],
    body: Callable[[int, list[Any]], list[Any]],
) -> list[Any]:
    """The values after the last turn. Both functions get the turn's number and the values.

    Inside, the values have no time axis, but a vector for each step. A loop that counts up to an
    open length holds at any length, so neither that comparison nor picking a step fixes it.
    """
    timeline, turns = graph.timeline, 0
    lengths = [x.time.length for x in values if isinstance(x, Tensor) and x.time]
    # A single step shows neither which step a turn takes, nor what it hands to the next turn.
    timeline.rely_on(*(length for length in lengths if timeline.count(length) == 1))
    values = [simplest(frames.step_by_step(x)) if isinstance(x, Tensor) else x for x in values]
    outer_bounds, timeline.loop_bounds = timeline.loop_bounds, set()
    timeline.loop_depth += 1
    while goes_on(turns, values):
        graph.enter(graph.layer)
        values, turns = body(turns, values), turns + 1
    timeline.loop_depth -= 1
    bounds, timeline.loop_bounds = timeline.loop_bounds, outer_bounds
    if [timeline.count(length) for length in bounds] == [turns]:
        timeline.looped[turns] = bounds.pop()
        if turns == 1:
            timeline.rely_on(timeline.looped[turns])
    elif bounds or lengths or turns > 1:
        timeline.rely_on(*bounds, *timeline.picked.values())
    return [frames.with_time_found(x) if isinstance(x, Tensor) else x for x in values]
