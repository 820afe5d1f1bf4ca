"""How each output of a call depends on each input that may be state."""

from dataclasses import dataclass

import numpy as np

from edgernn.graph.buffers import Arrays
from edgernn.importers.tracing.entries import ByElement, Combine, Function, Recur, Scale
from edgernn.importers.tracing.tape import Tape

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


def describe_outputs(tape: Tape, data: Arrays, states: Arrays) -> dict[str, Output]:
    """`data` and `states` are the ids of the inputs that get data, and of those that get none."""
    links = {name: _links(tape, ids) for name, ids in states.items()}
    from_data = _links(tape, np.concatenate([ids.ravel() for ids in data.values()]))
    # Each table has a last place for the ids below 0, which are not of any operation.
    same_as = np.append(np.arange(tape.size), -1)
    is_used, is_activated = np.zeros((2, tape.size + 1), bool)
    for entry in tape.entries:
        if isinstance(entry, Recur):  # its last output is its final h
            last_output = entry.ids[0 if entry.backwards else entry.steps - 1]
            same_as[last_output] = entry.ids[entry.steps]
        for x in entry.inputs:
            is_used[same_as[x[x >= 0]]] = True
        made = is_activated[entry.first :][: entry.ids.size]
        if isinstance(entry, Recur) or (
            isinstance(entry, Function) and entry.name in CELL_ACTIVATIONS
        ):
            made[:] = True
        elif isinstance(entry, ByElement):
            made[:] = np.any([is_activated[x.clip(-1)].ravel() for x in entry.inputs], axis=0)

    described = {}
    for name, ids in tape.outputs.items():
        values = same_as[ids[ids >= 0]]
        described[name] = Output(
            {state: links[state][name] for state in states},
            values.tobytes(),
            from_data[name].is_read,
            bool(is_used[values].any()),
            bool(is_activated[values].any()),
        )
    return described


def _links(tape: Tape, given: np.ndarray) -> dict[str, Link]:
    """From some ids of the inputs to each output."""
    distances = np.full(tape.size + 1, np.inf, np.float32)
    distances[given] = 0
    is_multiple, is_read_beside = np.zeros((2, tape.size + 1), bool)
    is_multiple[given] = True
    for entry in tape.entries:
        near = [distances[x.clip(-1)] for x in entry.inputs]
        nearest = min((x.min(initial=np.inf) for x in near), default=np.inf)
        if nearest == np.inf:
            continue
        made = distances[entry.first :][: entry.ids.size].reshape(entry.ids.shape)
        made[...] = np.min(near, axis=0) + 1 if isinstance(entry, ByElement) else nearest + MIXING
        if isinstance(entry, Recur):
            made[entry.steps :] = np.minimum(made[entry.steps :], np.add(near[1:], 1))
            made[entry.steps - 1] = np.minimum(made[entry.steps - 1], near[1] + 1.5)
        elif nearest == 0 and not isinstance(entry, ByElement):
            for x in entry.inputs:
                is_read_beside[x[x >= 0]] = True
        is_product = isinstance(entry, Combine) and entry.operation == "multiply"
        if is_product or (isinstance(entry, Scale) and not entry.offset.any()):
            factors = [is_multiple[x.clip(-1)].ravel() for x in entry.inputs]
            is_multiple[entry.first :][: entry.ids.size] = np.any(factors, axis=0)

    def link(output: np.ndarray) -> Link:
        ids = output[output >= 0]
        distance = float(distances[ids].min(initial=np.inf))
        is_read = distance < np.inf
        if is_multiple[ids].all():
            return Link(UNRELATED, is_read, stays_zero=True)
        if not is_read and is_read_beside[ids].all():  # as a convolution reads a frame and a cache
            is_computed = any(maker.inputs for maker in tape.makers(ids))
            distance = MIXING + 2 if is_computed else 0
        return Link(min(distance, UNRELATED), is_read, stays_zero=False)

    return {name: link(ids) for name, ids in tape.outputs.items()}
