"""How each output of a call depends on each input that may be state."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from edgernn.graph.buffers import Arrays
from edgernn.importers.rules.carried import final_states
from edgernn.importers.tensors.graph import TensorGraph
from edgernn.importers.tensors.ids import NO_IDS
from edgernn.importers.tensors.in_frame import Apply, ByElement, CellSteps, Combine, Scale
from edgernn.importers.tensors.in_time import Scan, Windows
from edgernn.importers.tensors.moves import Last, Move
from edgernn.importers.tensors.operation import Given, Operation

# A distance counts operations. One that works element by element counts 1.
MIXING = 1000  # any other, such as a product with a matrix
UNRELATED = 1000 * MIXING
CELL_ACTIVATIONS = ("tanh", "relu")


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
class Output:
    links: dict[str, Link]  # by input
    values: bytes  # equal for outputs that are copies of each other
    reads_data: bool
    is_computed_from: bool  # the model goes on to use it
    is_activated: bool  # it comes, element by element, from a cell or from a cell's activation


def describe_outputs(graph: TensorGraph, outputs: Arrays, states: Arrays) -> dict[str, Output]:
    """`states` are the ids of the inputs that get no data."""
    links = {name: _links(graph, outputs, ids) for name, ids in states.items()}
    from_data = _links(graph, outputs, np.concatenate([NO_IDS, *(x.ids for x in graph.inputs)]))
    # Each table has a last place for the ids below 0, which are not of any operation.
    same_as = np.append(np.arange(graph.size), -1)
    is_used, is_activated = np.zeros((2, graph.size + 1), bool)
    for operation in graph.operations:
        ids, operands = operation.ids, [x.clip(-1) for x in operation.operands]
        if isinstance(operation, Last):
            same_as[ids] = operands[0]
        else:
            for x in operands:
                is_used[same_as[x]] = True
        is_activation = isinstance(operation, Apply) and operation.function in CELL_ACTIVATIONS
        if is_activation or isinstance(operation, Scan | CellSteps):
            is_activated[ids] = True
        elif isinstance(operation, ByElement | Move):
            is_activated[ids] = _by_place(operation, [is_activated[x] for x in operands], np.max)

    described = {}
    for name, ids in outputs.items():
        values = same_as[ids[ids >= 0]]
        described[name] = Output(
            {state: links[state][name] for state in states},
            values.tobytes(),
            from_data[name].is_read,
            bool(is_used[values].any()),
            bool(is_activated[values].any()),
        )
    return described


def _by_place(operation: Operation, values: list[np.ndarray], combine: Any) -> np.ndarray:
    """For an operation in which each place of a frame comes from that place of its operands."""
    width = operation.ids.shape[-1]
    return combine(np.concatenate([x.reshape(-1, width) for x in values]), axis=0)


def _links(graph: TensorGraph, outputs: Arrays, given: np.ndarray) -> dict[str, Link]:
    """From some ids of the inputs to each output."""
    distances = np.full(graph.size + 1, np.inf, np.float32)
    distances[given] = 0
    is_multiple, is_read_beside = np.zeros((2, graph.size + 1), bool)
    is_multiple[given] = True
    for operation in graph.operations:
        ids, operands = operation.ids, [x.clip(-1) for x in operation.operands]
        near = [distances[x] for x in operands]
        nearest = min((x.min(initial=np.inf) for x in near), default=np.inf)
        if nearest == np.inf:
            continue
        if isinstance(operation, Move | Windows):
            distances[ids] = _by_place(operation, near, np.min)
            is_multiple[ids] = _by_place(operation, [is_multiple[x] for x in operands], np.min)
        elif isinstance(operation, ByElement):
            distances[ids] = np.min(near, axis=0) + 1
            is_product = isinstance(operation, Combine) and operation.how == "multiply"
            if is_product or (isinstance(operation, Scale) and not operation.offset.any()):
                is_multiple[ids] = np.any([is_multiple[x] for x in operands], axis=0)
        else:
            distances[ids] = nearest + MIXING
            if isinstance(operation, Scan | CellSteps):
                final = final_states(operation)
                distances[final] = np.minimum(distances[final], near[-1] + 1)
            elif nearest == 0:
                for x in operands:
                    is_read_beside[x[x >= 0]] = True

    def link(output: np.ndarray) -> Link:
        ids = output[output >= 0]
        distance = float(distances[ids].min(initial=np.inf))
        is_read = distance < np.inf
        if is_multiple[ids].all():
            return Link(UNRELATED, is_read, stays_zero=True)
        if not is_read and is_read_beside[ids].all():  # as a convolution reads a frame and a cache
            is_computed = not all(isinstance(maker, Given | Move) for maker in graph.makers(ids))
            distance = MIXING + 2 if is_computed else 0
        return Link(min(distance, UNRELATED), is_read, stays_zero=False)

    return {name: link(ids) for name, ids in outputs.items()}
