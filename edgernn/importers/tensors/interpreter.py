"""Run a tensor graph in numpy, as it was read and before any scheduling."""

from collections.abc import Iterable, Mapping

import numpy as np

from edgernn.importers.tensors.graph import TensorGraph, places_in
from edgernn.importers.tensors.ids import OTHER_SEQUENCE, ZERO, constants_of, places_among
from edgernn.importers.tensors.in_frame import CellSteps
from edgernn.importers.tensors.in_time import Scan
from edgernn.importers.tensors.moves import Last, Pick, Reverse
from edgernn.importers.tensors.operation import Data, Delayed, Operation

DEEPEST_PROBE = 12  # operations


class GraphInterpreter:
    """It runs several sequences side by side, and carries their state from call to call.

    It computes the outputs, or else the `wanted` arrays of ids.
    """

    def __init__(self, graph: TensorGraph, wanted: Iterable[np.ndarray] | None = None) -> None:
        self._graph = graph
        self._operations = graph.live() if wanted is None else graph.needed_for(wanted)
        self._results: dict[Operation, np.ndarray] = {}  # each as (sequences, frames, elements)
        self._states: dict[Operation, np.ndarray] = {}
        self._sequences = 0

    def call(self, inputs: Mapping[str, np.ndarray]) -> None:
        """Each input is (sequences, frames, width). A vector has one frame."""
        timeline = self._graph.timeline
        self._sequences = len(next(iter(inputs.values())))
        sequences = [data for data in self._graph.inputs if data.length and data.length.times]
        steps = inputs[sequences[0].name].shape[1] if sequences else timeline.steps
        for operation in self._operations:
            frames = operation.length.of(steps) if operation.length else 1
            with np.errstate(all="ignore"):
                result = self._result(operation, inputs, frames)
            self._results[operation] = result.reshape(self._sequences, frames, -1)
        for operation in self._operations:
            if isinstance(operation, Delayed) and operation.following is not None:
                self._states[operation] = self.values(operation.following)

    def values(self, ids: np.ndarray) -> np.ndarray:
        """In the latest call, as (sequences, frames) + ids.shape."""
        makers, numbers = self._graph.makers(ids), self._graph.maker_numbers(ids)
        frames = max((self._results[maker].shape[1] for maker in makers), default=1)
        values = np.zeros((self._sequences, frames, *ids.shape))
        values[:, :, ids <= ZERO] = constants_of(ids[ids <= ZERO])
        for number, maker in zip(np.unique(numbers[numbers >= 0]), makers, strict=True):
            is_its = numbers == number
            values[:, :, is_its] = self._results[maker][:, :, places_in(maker, ids[is_its])]
        return values

    def _result(
        self, operation: Operation, inputs: Mapping[str, np.ndarray], frames: int
    ) -> np.ndarray:
        if isinstance(operation, Data):
            return np.asarray(inputs[operation.name], float)
        if isinstance(operation, Delayed):
            return self._states.get(operation, np.zeros((self._sequences, operation.ids.size)))
        values = list(map(self.values, operation.operands))
        if not (isinstance(operation, Scan | CellSteps) and operation.is_carried):
            return operation.compute(values, frames)
        values[-1] = self._states.get(operation, values[-1])
        result = operation.compute(values, frames)
        self._states[operation] = (
            result[:, -1:] if isinstance(operation, Scan) else result[:, :, :, -1]
        )
        return result


def probe(
    graph: TensorGraph,
    wanted: np.ndarray,
    given: np.ndarray,
    samples: np.ndarray,
    depth: int = DEEPEST_PROBE,
) -> np.ndarray:
    """The values of `wanted` within one frame, for each row of samples of the vector `given`.

    A value is NaN if it depends on anything else. Rules use this to know an idiom by its values.
    """
    distinct, spread = np.unique(wanted, return_inverse=True)
    values = np.full((len(samples), distinct.size), np.nan)
    values[:, distinct <= ZERO] = constants_of(distinct[distinct <= ZERO])
    places = places_among(distinct, given)
    values[:, places >= 0] = samples[:, places[places >= 0]]
    numbers = np.where(places >= 0, -1, graph.maker_numbers(distinct))
    for number in np.unique(numbers[numbers >= 0]) if depth else []:
        ids = distinct[numbers == number]
        values[:, numbers == number] = _probed(graph, ids, given, samples, depth - 1)
    return values[:, spread.reshape(wanted.shape)]


def _probed(
    graph: TensorGraph, ids: np.ndarray, given: np.ndarray, samples: np.ndarray, depth: int
) -> np.ndarray | float:
    """For the results of one operation."""
    maker = graph.maker(ids)
    if isinstance(maker, Pick | Last | Reverse):  # `given` may be another sequence, moved alike
        step = graph.steps_of(ids[0])
        sources = np.full_like(given, OTHER_SEQUENCE)
        for move in graph.makers(given):
            if type(move) is type(maker) and graph.steps_of(move.ids[0]) == step:
                is_its = np.isin(given, move.ids)
                sources[is_its] = move.operands[0][places_in(move, given[is_its])]
        return probe(graph, maker.operands[0][places_in(maker, ids)], sources, samples, depth)
    source = graph.source_of(ids)
    if source is None:
        return np.nan
    operands = [probe(graph, x, given, samples, depth)[:, None] for x in source.operands]
    if any(np.isnan(x).all(axis=0).any() for x in operands):
        return np.nan
    with np.errstate(all="ignore"):
        return source.compute(operands, 1).reshape(len(samples), -1)
