"""Check a graph at other lengths than the calibration's, where its model leaves the length open.

Tracing follows one length, so it takes "step 5" for "the last" on sequences of six, and `x[:, :50]`
for all of `x` on sequences of twenty.
"""

from contextlib import suppress
from dataclasses import replace

import numpy as np

from edgernn.data.arrays import as_given
from edgernn.errors import InputError
from edgernn.graph.buffers import Arrays, thinned
from edgernn.graph.model import FloatGraph
from edgernn.graph.structure import Length
from edgernn.importers.agreement import gap_between, gap_to_runtime, outputs_of_calls, with_feedback
from edgernn.importers.lowering.windows import average_limits
from edgernn.importers.models import float_graph
from edgernn.importers.source import TOLERANCE, CannotRun, Counts, Source

MOST_ADDED_STEPS = 512  # to the calibration's length, where the model names no larger number
LONGEST_CHECK = 20_000  # steps
FEWEST_STEPS = 3  # with fewer, tracing cannot tell which axis is time
ADVICE = (
    "so nothing was exported. Give the model's input a fixed length, or leave that slice or count "
    "of steps out of the model and do it in your firmware."
)


def with_length_checked(
    source: Source, graph: FloatGraph, sequences: Arrays, feedback: str | None
) -> FloatGraph:
    """A graph that holds for one length alone takes no other. One that fails later is refused."""
    shapes = [source.input_shapes[port.name] for port in graph.inputs if port.length == Length()]
    is_open = bool(shapes) and not any(shape and shape[0] for shape in shapes)
    if not is_open or graph.stateful or graph.fixed_length:
        return graph
    trial = _Trial(source, graph, thinned(sequences, 2), feedback)
    length = graph.length + min(graph.length + FEWEST_STEPS, MOST_ADDED_STEPS)
    length = min([length, *average_limits(graph).values()])  # `run` names a longer average
    if not source.is_traced:
        return trial.held_to_runtime(length)
    near = {max(graph.shortest_length, FEWEST_STEPS), graph.length - 1, graph.length + 1}
    try:
        for steps in sorted(near - {graph.length}):
            if steps >= graph.shortest_length and not trial.is_read_alike(steps):
                return replace(graph, fixed_length=True)
        counts = source.latest_counts()
        is_alike = trial.is_read_alike(length)
    except InputError:  # the model cannot be traced at that length
        return replace(graph, fixed_length=True)
    while is_alike and (far := _length_past_counts(counts, source.latest_counts(), length)):
        length, is_alike = far, False
        with suppress(InputError):
            is_alike = far <= LONGEST_CHECK and trial.is_read_alike(far)
    if not is_alike:
        raise InputError(
            f"The model treats sequences of {length:,} steps in another way than the calibration's "
            f"of {graph.length:,}, as a slice such as x[:, :50] or h[:, -50:] does. edgernn cannot "
            f"follow that on an open length, {ADVICE}"
        )
    return trial.held_to_runtime(length)


def _length_past_counts(before: Counts, after: Counts, length: int) -> int:
    """A length well past any number of steps that the model names and has not come to, or 0.

    `after` is from a trace of `length` steps, and `before` from a shorter one. A number in both is
    the model's own, and the one beside it that grew is a size that it is compared with.
    """
    ratio = 0.0
    for place in before.keys() & after.keys():
        if before[place] != after[place]:
            named = max(before[place] & after[place], default=0)
            size = max(after[place] - before[place], default=named)
            ratio = max(ratio, named / max(size, 1))
    return int(2 * length * ratio) if ratio >= 1 else 0


class _Trial:
    def __init__(
        self, source: Source, graph: FloatGraph, sequences: Arrays, feedback: str | None
    ) -> None:
        self._source, self._graph = source, graph
        self._sequences, self._feedback = sequences, feedback

    def is_read_alike(self, length: int) -> bool:
        """Whether the model, traced anew at this length, computes what the graph does."""
        inputs = self._inputs(length)
        shapes = {name: x.shape[2:] for name, x in inputs.items()}
        other = float_graph(self._source, shapes, self._feedback)
        ours, theirs = (outputs_of_calls(graph, inputs) for graph in (self._graph, other))
        if not all(np.isfinite(y).all() for y in theirs.values()):  # its state has run away
            return True
        return gap_between(self._graph, ours, theirs, TOLERANCE) is None

    def held_to_runtime(self, length: int) -> FloatGraph:
        """A traced model's runtime follows its latest trace, which must be of this length."""
        runtime, graph = self._source.runtime, self._graph
        if runtime is None:
            return graph
        inputs = with_feedback(graph, self._inputs(length), self._feedback)
        try:
            gap = gap_to_runtime(runtime, graph, inputs)
        except CannotRun:  # it has run the calibration's length, so the model takes no other
            return replace(graph, fixed_length=True)
        if gap and np.isfinite(gap.ours):
            raise InputError(
                f"edgernn's reading of the model agrees with {runtime.name} on {graph.length:,} "
                f"steps, but not on {length:,}, {ADVICE}"
            )
        return graph

    def _inputs(self, length: int) -> Arrays:
        """Each sequence repeated, and with either half held at one frame, so that halves differ."""
        steps = np.arange(length)
        repeated, is_early = steps % self._graph.length, steps < length // 2
        orders = np.array(
            [repeated, *(np.where(half, 0, repeated) for half in (is_early, ~is_early))]
        )
        inputs = {}
        for port in self._graph.inputs:
            x = self._sequences[port.name]
            x = x[:, orders] if port.length == Length() else np.stack([x] * len(orders), axis=1)
            inputs[port.name] = as_given(port, x.reshape(-1, 1, *x.shape[2:]))
        return inputs
