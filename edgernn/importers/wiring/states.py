"""The inputs of a model that are state, and the outputs that come back as their next values."""

from dataclasses import dataclass

import numpy as np

from edgernn.graph.buffers import Arrays
from edgernn.importers.ops import example_shape, frames
from edgernn.importers.refusals import Refusal
from edgernn.importers.rules.carried import final_frames, final_states, resumes
from edgernn.importers.tensors.graph import TensorGraph
from edgernn.importers.tensors.ids import NO_IDS, OTHER_SEQUENCE, ZERO, places_among
from edgernn.importers.tensors.in_frame import CellSteps
from edgernn.importers.tensors.in_time import Scan
from edgernn.importers.tensors.operation import Delayed
from edgernn.importers.tensors.tensor import Tensor


@dataclass(frozen=True)
class Pair:
    outputs: tuple[str, ...]
    places: np.ndarray  # for each element of the input, in those outputs flattened end to end

    def taken(self, outputs: Arrays) -> np.ndarray:
        return np.concatenate([outputs[name].ravel() for name in self.outputs])[self.places]


def cells_in(graph: TensorGraph) -> list[Scan | CellSteps]:
    return [operation for operation in graph.operations if isinstance(operation, Scan | CellSteps)]


def ids_for_pairing(x: Tensor) -> np.ndarray:
    """In the output's own shape. The frames of a longer sequence all show the same ids."""
    if x.time is None or x.frames == 1:
        return frames.unrolled(x).ids
    return np.broadcast_to(x.ids.repeat(x.frames, x.time.axis), example_shape(x))


def repacked(graph: TensorGraph, outputs: Arrays, state: np.ndarray) -> Pair | None:
    """For cells' state that goes in as one tensor and comes back as several, or the reverse."""
    names, held = list(outputs), np.concatenate([ids.ravel() for ids in outputs.values()])
    places = np.full(state.size, -1)
    for cell in cells_in(graph):
        among_state = places_among(cell.operands[-1], state.ravel())
        if (among_state >= 0).any():
            # Where a result equals a state, the state is the later of the two.
            from_end = places_among(final_states(cell), final_frames(graph, held, cell)[::-1])
            found = np.where(from_end < 0, -1, len(held) - 1 - from_end)
            places[among_state[among_state >= 0]] = found[among_state >= 0]
    if (places < 0).any():
        return None
    owners = np.repeat(np.arange(len(names)), [ids.size for ids in outputs.values()])
    used = np.unique(owners[places])
    within_used = np.cumsum(np.isin(owners, used)) - 1
    return Pair(tuple(names[owner] for owner in used), within_used[places].reshape(state.shape))


def start_at_zero(graph: TensorGraph, delay: Delayed) -> None:
    """For an input that gets no data and is not handed back. It may only start cells."""
    read = list(graph.outputs.values())
    for operation in graph.live():
        is_cell = isinstance(operation, Scan | CellSteps)
        read += operation.operands[:-1] if is_cell else operation.operands
        starts = graph.makers(operation.operands[-1]) if is_cell else []
        is_carried = [isinstance(m, Delayed) and m.following is not None for m in starts]
        if delay in starts and any(is_carried):
            raise Refusal(f"Layer {operation.layer!r} carries only one of its h and c. Carry both.")
    if any(delay in graph.makers(ids) for ids in read):
        name = delay.name
        raise Refusal(
            f"The input {name!r} gets no data, and no output has its shape {delay.shape}, so it is "
            f"not state. Give the calibration an array for it, fix it with --set {name}=VALUE, or "
            f"pair it with --state {name}=OUTPUT."
        )
    graph.replace(delay.ids, np.full(delay.shape, ZERO))


def states_of_cells(graph: TensorGraph, states: Arrays, written: int) -> set[str]:
    """The inputs that are surely state, since a cell starts from them and ends in them.

    The first `written` operations are the model's own, and later cells were found among those. A
    plain RNN that was found proves nothing, since any dense layer of two inputs looks like one.
    """
    in_cells = np.zeros(graph.size, bool)
    for number, cell in enumerate(graph.operations):
        if not isinstance(cell, Scan | CellSteps) or (
            number >= written and cell.cell.kind == "rnn"
        ):
            continue
        if resumes(graph, cell):
            in_cells[cell.operands[-1]] = True
    unused = {name: _next_values(graph, ids) == OTHER_SEQUENCE for name, ids in states.items()}
    return {
        name
        for name, ids in states.items()
        if in_cells[ids].any() and (in_cells[ids] | unused[name]).all()
    }


def _next_values(graph: TensorGraph, ids: np.ndarray) -> np.ndarray:
    delay = graph.maker(ids)
    return ids if not isinstance(delay, Delayed) or delay.following is None else delay.following


def bundles_states(graph: TensorGraph, ids: np.ndarray) -> bool:
    """Whether an output holds both an h and a c."""
    kinds = set()
    for cell in cells_in(graph):
        held = np.concatenate([NO_IDS, final_frames(graph, ids.ravel(), cell)])
        kinds.update(np.flatnonzero(np.isin(final_states(cell), held).any(axis=(0, 2))).tolist())
    return len(kinds) > 1
