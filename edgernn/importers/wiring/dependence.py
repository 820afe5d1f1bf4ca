"""How each output of a call depends on each input that may be state."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from edgernn.graph.buffers import Arrays
from edgernn.importers.rules.carried import final_states
from edgernn.importers.tensors.graph import TensorGraph
from edgernn.importers.tensors.ids import NO_IDS
from edgernn.importers.tensors.in_frame import Apply, ByElement, CellSteps, Combine, Scale
from edgernn.importers.tensors.in_time import FrameWindows, Scan
from edgernn.importers.tensors.moves import Last, Move
from edgernn.importers.tensors.operation import Given, Operation

# A distance counts operations. One that works element by element counts 1, and a move nothing.
MIXING = 1000  # any other, such as a product with a matrix
UNRELATED = 1000 * MIXING
CELL_ACTIVATIONS = ("tanh", "relu")
LARGEST_TABLE = 16_000_000  # ids times inputs. More inputs are followed in several turns


@dataclass(frozen=True)
class Link:
    """From an input to an output."""

    distance: float
    is_read: bool  # the output depends on the input
    stays_zero: bool  # it is a multiple of the input, so as its next value it would never leave 0

    @property
    def mixings(self) -> int:
        return int(self.distance // MIXING)


@dataclass(frozen=True)
class OutputFacts:
    links: dict[str, Link]  # by input
    values: bytes  # equal for outputs that are copies of each other
    reads_data: bool
    is_computed_from: bool  # the model goes on to use it
    is_activated: bool  # it comes, element by element, from a cell or from a cell's activation


def describe_outputs(graph: TensorGraph, outputs: Arrays, states: Arrays) -> dict[str, OutputFacts]:
    """`states` are the ids of the inputs that get no data."""
    data = np.concatenate([NO_IDS, *(x.ids for x in graph.inputs)])
    links: dict[str, list[Link]] = {name: [] for name in outputs}
    for paths in _paths_from(graph, [data, *states.values()]):
        for name, ids in outputs.items():
            links[name] += paths.links_to(ids[ids >= 0])
    same_as, is_used, is_activated = _uses(graph)
    described = {}
    for name, ids in outputs.items():
        from_data, *from_states = links[name]
        values = same_as[ids[ids >= 0]]
        described[name] = OutputFacts(
            dict(zip(states, from_states, strict=True)),
            values.tobytes(),
            from_data.is_read,
            bool(is_used[values].any()),
            bool(is_activated[values].any()),
        )
    return described


def _rows_of(operation: Operation) -> list[np.ndarray]:
    """Its operands, as rows of a table by id. Each table has a last row for all ids below 0."""
    return [ids.clip(-1) for ids in operation.operands]


def _by_place(
    operation: Operation, table: np.ndarray, combine: Callable[..., np.ndarray]
) -> np.ndarray:
    """For an operation in which each place of a frame comes from that place of its operands."""
    width = operation.ids.shape[-1]
    return combine(table[np.concatenate([x.reshape(-1, width) for x in _rows_of(operation)])], 0)


def _uses(graph: TensorGraph) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """By id: what it is the last frame of or else itself, `is_computed_from` and `is_activated`."""
    same_as = np.append(np.arange(graph.size), -1)
    is_used, is_activated = np.zeros((2, graph.size + 1), bool)
    for operation in graph.operations:
        for rows in _rows_of(operation):
            if isinstance(operation, Last):
                same_as[operation.ids] = rows
            else:
                is_used[same_as[rows]] = True
        is_activation = isinstance(operation, Apply) and operation.function in CELL_ACTIVATIONS
        if is_activation or isinstance(operation, Scan | CellSteps):
            is_activated[operation.ids] = True
        elif isinstance(operation, ByElement | Move):
            is_activated[operation.ids] = _by_place(operation, is_activated, np.any)
    return same_as, is_used, is_activated


class _Paths:
    """From some inputs to all else. A table has a row for each id and a column for each input."""

    def __init__(self, graph: TensorGraph, inputs: list[np.ndarray]) -> None:
        self._graph, shape = graph, (graph.size + 1, len(inputs))
        self._distances = np.full(shape, np.inf, np.float32)
        self._is_multiple = np.zeros(shape, bool)
        self._is_read_beside = np.zeros(shape, bool)  # as a convolution reads a frame and a cache
        for column, ids in enumerate(inputs):
            self._distances[ids, column], self._is_multiple[ids, column] = 0, True
        for operation in graph.operations:
            if isinstance(operation, Move | FrameWindows):
                self._follow_move(operation)
            elif isinstance(operation, ByElement):
                self._follow_by_element(operation)
            elif operation.operands:
                self._follow_mixing(operation)

    def _follow_move(self, operation: Operation) -> None:
        self._distances[operation.ids] = _by_place(operation, self._distances, np.min)
        self._is_multiple[operation.ids] = _by_place(operation, self._is_multiple, np.all)

    def _follow_by_element(self, operation: Operation) -> None:
        self._distances[operation.ids] = _by_place(operation, self._distances, np.min) + 1
        is_product = isinstance(operation, Combine) and operation.how == "multiply"
        if is_product or (isinstance(operation, Scale) and not operation.offset.any()):
            self._is_multiple[operation.ids] = _by_place(operation, self._is_multiple, np.any)

    def _follow_mixing(self, operation: Operation) -> None:
        operands = _rows_of(operation)
        read = np.unique(np.concatenate([rows.ravel() for rows in operands]))
        nearest = self._distances[read].min(axis=0)
        self._distances[operation.ids] = nearest + MIXING
        if isinstance(operation, Scan | CellSteps):  # each state goes straight on to its next value
            final, first = final_states(operation), operands[-1]
            self._distances[final] = np.minimum(self._distances[final], self._distances[first] + 1)
        else:
            self._is_read_beside[read] |= nearest == 0

    def links_to(self, ids: np.ndarray) -> list[Link]:
        """From each of the inputs."""
        distances = self._distances[ids].min(axis=0, initial=np.inf)
        is_read, stays_zero = distances < np.inf, self._is_multiple[ids].all(axis=0)
        # A frame that is read beside a cache is that cache's next value, though it never reads it.
        is_copy = all(isinstance(maker, Given | Move) for maker in self._graph.makers(ids))
        distances[~is_read & self._is_read_beside[ids].all(axis=0)] = 0 if is_copy else MIXING + 2
        distances[stays_zero] = UNRELATED
        facts = distances.clip(max=UNRELATED).tolist(), is_read.tolist(), stays_zero.tolist()
        return list(map(Link, *facts))


def _paths_from(graph: TensorGraph, inputs: list[np.ndarray]) -> Iterator[_Paths]:
    at_once = max(LARGEST_TABLE // graph.size, 1)
    return (_Paths(graph, inputs[n : n + at_once]) for n in range(0, len(inputs), at_once))
