"""The inputs of a model that are state, and the outputs that come back as their next values."""

from dataclasses import dataclass

import numpy as np

from edgernn.graph.buffers import Arrays
from edgernn.importers.ops import example_shape, frames
from edgernn.importers.refusals import Refusal, Unsupported
from edgernn.importers.rules.carried import final_frames, final_states, resumes
from edgernn.importers.tensors.graph import TensorGraph
from edgernn.importers.tensors.ids import OTHER_SEQUENCE, ZERO, places_among
from edgernn.importers.tensors.in_frame import CellSteps
from edgernn.importers.tensors.in_time import Scan
from edgernn.importers.tensors.moves import Last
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
    """In the model's shape for it. The frames of a longer sequence all show the same ids."""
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


def hand_back(
    delays: dict[str, Delayed], outputs: dict[str, Tensor], pairs: dict[str, Pair]
) -> None:
    """Give each state that has a pair its next value."""
    for name, pair in pairs.items():
        vectors = {output: frames.whole(outputs[output]).ids for output in pair.outputs}
        delays[name].following = pair.taken(vectors)


def start_at_zero(graph: TensorGraph, unpaired: list[Delayed]) -> None:
    """For inputs that get no data and are not handed back. They may only start cells."""
    if not unpaired:
        return
    read = list(graph.outputs.values())
    for operation in graph.live():
        if isinstance(operation, Scan | CellSteps):
            read += operation.operands[:-1]
            _check_carries_all_or_none(graph, operation)
        else:
            read += operation.operands
    makers = {maker for ids in read for maker in graph.makers(ids)}
    for delay in unpaired:
        if delay in makers:
            name = delay.name
            raise Refusal(
                f"The input {name!r} gets no data, and no output has its shape {delay.shape}, so "
                "it is not state. Give the calibration an array for it, fix it with --set "
                f"{name}=VALUE, or pair it with --state {name}=OUTPUT."
            )
        graph.replace(delay.ids, np.full(delay.shape, ZERO))
    graph.settle()


def _check_carries_all_or_none(graph: TensorGraph, cell: Scan | CellSteps) -> None:
    starts = [maker for maker in graph.makers(cell.operands[-1]) if isinstance(maker, Delayed)]
    if len({delay.following is None for delay in starts}) > 1:
        raise Refusal(f"Layer {cell.layer!r} carries only one of its h and c. Carry both.")


def check_only_cells_keep_state(graph: TensorGraph) -> None:
    """For a model whose calls have several frames. Any other state would change at each frame."""
    live = graph.live()
    for operation in live:
        makers = (maker for ids in operation.operands for maker in graph.makers(ids))
        if any(isinstance(maker, Delayed) for maker in makers):
            graph.layer = operation.layer
            raise Unsupported(
                "reads state that belongs to no cell, in a call of several frames",
                "Export the model for calls of one frame.",
            )
    if any(isinstance(operation, Delayed) for operation in live):
        raise Unsupported(
            "is state that belongs to no cell, in a call of several frames",
            "Export the model for calls of one frame.",
        )


def states_of_cells(graph: TensorGraph, delays: dict[str, Delayed], written: int) -> set[str]:
    """The inputs that are surely state, since a cell starts from them and ends in them.

    The model has the first `written` operations, and rules have found the later cells among those.
    A plain RNN that was found proves nothing, since any dense layer of two inputs looks like one.
    """
    is_in_cell = np.zeros(graph.size, bool)
    for number, cell in enumerate(graph.operations):
        if isinstance(cell, Scan | CellSteps) and resumes(graph, cell):
            is_in_cell[cell.operands[-1]] = number < written or cell.cell.kind != "rnn"
    found = set()
    for name, delay in delays.items():
        is_unused = delay.following is not None and delay.following == OTHER_SEQUENCE
        if is_in_cell[delay.ids].any() and (is_in_cell[delay.ids] | is_unused).all():
            found.add(name)
    return found


def holding_h_and_c(graph: TensorGraph, outputs: Arrays) -> set[str]:
    """The outputs in which both the final h and the final c of LSTMs lie."""
    # By id: 1 for a final h, and 2 for a final c. Of a scan, only the last frame is final.
    in_scans, finals = np.zeros((2, graph.size + 1), int)
    for operation in graph.operations:
        if isinstance(operation, Scan | CellSteps):
            table = in_scans if isinstance(operation, Scan) else finals
            table[final_states(operation)] = 1 + np.arange(operation.cell.state_count)[:, None]
        elif isinstance(operation, Last):
            finals[operation.ids] = in_scans[operation.operands[0].clip(-1)]
    return {name for name, ids in outputs.items() if np.isin([1, 2], finals[ids.clip(-1)]).all()}
