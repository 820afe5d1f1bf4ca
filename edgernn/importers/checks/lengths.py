"""Where a model leaves its length open, hold its graph to its runtime at a longer one too."""

import math
from contextlib import suppress
from dataclasses import replace

import numpy as np

from edgernn.data.arrays import as_given
from edgernn.errors import InputError
from edgernn.graph.buffers import Arrays, thinned
from edgernn.graph.model import FloatGraph
from edgernn.graph.structure import Length
from edgernn.importers.checks.runtimes import gap_to_runtime
from edgernn.importers.checks.samples import with_feedback
from edgernn.importers.schedule.running import average_limits
from edgernn.importers.source import CannotRun, Runtime, Source

MOST_ADDED_STEPS = 512  # to the calibration's length
ODD_STEPS = 3  # so that the two lengths differ in what a stride leaves over


def with_length_checked(
    source: Source, graph: FloatGraph, sequences: Arrays, feedback: str | None
) -> FloatGraph:
    """A model that its runtime cannot run at another length takes no other."""
    shapes = [source.input_shapes[port.name] for port in graph.inputs if port.length == Length()]
    is_open = bool(shapes) and not any(shape and shape[0] for shape in shapes)
    if not source.runtime or not is_open or graph.stateful or graph.fixed_length:
        return graph
    longest = min(average_limits(graph).values(), default=math.inf)  # `run` refuses any longer
    # The second is for a model that needs a multiple of some number, as one that pairs frames does.
    for length in (
        graph.length + min(graph.length + ODD_STEPS, MOST_ADDED_STEPS),
        2 * graph.length,
    ):
        with suppress(CannotRun):
            _hold_at(int(min(length, longest)), source.runtime, graph, sequences, feedback)
            return graph
    return replace(graph, fixed_length=True)


def _hold_at(
    length: int, runtime: Runtime, graph: FloatGraph, sequences: Arrays, feedback: str | None
) -> None:
    inputs = with_feedback(graph, _lengthened(graph, thinned(sequences, 2), length), feedback)
    gap = gap_to_runtime(runtime, graph, inputs)
    if gap and np.isfinite(gap.ours):  # otherwise its state has run away
        raise InputError(
            f"edgernn's reading of the model agrees with {runtime.name} on {graph.length:,} "
            f"steps, but not on {length:,}, so nothing was exported. Give the model's input a "
            "fixed length, and please report this."
        )


def _lengthened(graph: FloatGraph, sequences: Arrays, length: int) -> Arrays:
    """Each sequence repeated, and with either half held at one frame, so that the halves differ."""
    steps = np.arange(length)
    repeated, is_early = steps % graph.length, steps < length // 2
    orders = np.array([repeated, np.where(is_early, 0, repeated), np.where(is_early, repeated, 0)])
    inputs = {}
    for port in graph.inputs:
        x = sequences[port.name]
        x = x[:, orders] if port.length == Length() else np.stack([x] * len(orders), axis=1)
        inputs[port.name] = as_given(port, x.reshape(-1, 1, *x.shape[2:]))
    return inputs
