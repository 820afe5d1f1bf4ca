"""Schedule the recurrent cells."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from edgernn.graph import floating
from edgernn.graph.cells import CELLS
from edgernn.graph.structure import Vector, whole
from edgernn.importers.schedule import nodes
from edgernn.importers.schedule.builder import FloatGraphBuilder
from edgernn.importers.schedule.placement import Placement, tidy_order
from edgernn.importers.schedule.streams import Stream
from edgernn.importers.tensors.cells import CellWeights
from edgernn.importers.tensors.ids import ZERO, are_constants, constants_of
from edgernn.importers.tensors.in_frame import CellSteps
from edgernn.importers.tensors.in_time import Scan

FIRST_STEP = np.array([[0], [1], [0]])  # a table for nodes.by_step


def scan(
    place: Placement, operation: Scan, bands: np.ndarray, mask: np.ndarray, first: np.ndarray
) -> np.ndarray:
    order = tidy_order(bands)
    cell = replace(operation.cell, weights=operation.cell.weights[..., order])
    states = _scan(place, cell, bands[:, order], mask, first.swapaxes(0, 1), operation.is_carried)
    return np.stack([state.reshape(len(bands), -1) for state in states], axis=1)


def _scan(
    place: Placement,
    cell: CellWeights,
    features: np.ndarray,
    mask: np.ndarray,
    first: np.ndarray,
    is_carried: bool,
) -> list[np.ndarray]:
    """`first` is (states, bands, units)."""
    build = place.build
    streams = place.streams(features, *([mask] if mask.size else []))
    computed = [] if are_constants(first) else place.pieces(first)
    if not build.can_move(computed, streams[0].stage):
        stage = build.new_stage("starts from a computed state")
        streams = [build.move(x, stage) for x in streams]
    x, *masks = build.frame_by_frame(streams)
    if computed and not x.stage.reason:
        x.stage.reason = f"layer {build.layer!r} starts from a computed state"

    start: list[Vector] = [()] * (1 + cell.state_count)
    if (first != ZERO).any():
        start = [nodes.by_step(build, x, FIRST_STEP)]
        fetch = partial(build.fed_from_buffer, stage=x.stage, edge=True)
        for state in first:
            if are_constants(state):
                start.append(nodes.by_step(build, x, np.stack([constants_of(state.ravel())] * 2)))
            else:
                start.append(place.fetched(state, fetch).vector)
    counted = nodes.counted_frames(build, x, masks[0] if masks else None)
    states = _add_cell(build, x, cell, counted, start, is_carried)
    return [place.add(x.holding(state)) for state in states]


def cell_steps(
    place: Placement, operation: CellSteps, bands: np.ndarray, first: np.ndarray
) -> np.ndarray:
    build, order = place.build, tidy_order(bands.reshape(-1, bands.shape[2]))
    cell = replace(operation.cell, weights=operation.cell.weights[..., order])
    bands, states = bands[..., order], list(first.swapaxes(0, 1))
    if not (operation.is_carried or cell.clip or cell.gate_limit):
        x, *told = build.frame_by_frame(place.streams(bands, *states))
        made = _plain_cell(build, x, cell, (), [(), *(s.vector for s in told)], bands.shape[1])
        return np.stack([place.add(x.holding(v)).reshape(*bands.shape[:2], -1) for v in made], 2)

    after_each = []  # a clip needs nodes between the steps
    for features in bands.swapaxes(0, 1):
        given = [] if operation.is_carried else states
        x, *told = build.frame_by_frame(place.streams(features, *given))
        start: list[Vector] = [()] * (1 + cell.state_count)
        if told:
            start = [nodes.constant(build, x, np.ones(1)), *(state.vector for state in told)]
        # A cell that is told its states need not be cleared between calls.
        made = _add_cell(build, x, cell, (), start, is_carried=build.is_stateful)
        states = [place.add(x.holding(state)).reshape(len(bands), -1) for state in made]
        after_each.append(np.stack(states, axis=1))
    return np.stack(after_each, axis=1)


def _add_cell(
    build: FloatGraphBuilder,
    x: Stream,
    cell: CellWeights,
    mask: Vector,
    start: list[Vector],
    is_carried: bool,
) -> list[Vector]:
    """Its states. `start` is a flag and the states that it loads, all of which may be empty."""
    position = len(x.stage.nodes)
    add = _clipped_cell if cell.clip or cell.gate_limit else _plain_cell
    states = add(build, x, cell, mask, start)
    if is_carried:
        build.carried.update(state for node in x.stage.nodes[position:] for state in node.states)
    return states


def _plain_cell(
    build: FloatGraphBuilder,
    x: Stream,
    cell: CellWeights,
    mask: Vector,
    start: list[Vector],
    inner_steps: int = 0,
) -> list[Vector]:
    name = build.name_for(CELLS[cell.kind])
    node = cell.node(name, build.layer, [x.vector, mask, *start], inner_steps)
    x.stage.nodes.append(node)
    return [whole(value, node.size) for value in node.values]


def _clipped_cell(
    build: FloatGraphBuilder, x: Stream, cell: CellWeights, mask: Vector, start: list[Vector]
) -> list[Vector]:
    """The stage holds its states, so that nodes can clip an LSTM's c or any cell's gates."""
    bands = x.width // cell.weights.shape[2]
    like, on_nodes = x.holding(whole("", bands * cell.units)), _OnNodes(build)
    loops = [nodes.Running(build, like) for _ in range(cell.state_count)]
    before = [loop.before for loop in loops]
    flag, *first = start
    if flag:
        pairs = zip(first, before, strict=True)
        before = [nodes.select(build, flag, like.holding(new), old.vector) for new, old in pairs]
    if cell.gate_limit:
        after = cell.spelt_out(on_nodes, x, before)
        if mask:
            choices = zip(after, before, strict=True)
            after = [nodes.select(build, mask, new, old.vector) for new, old in choices]
    else:
        told = [nodes.constant(build, x, np.ones(1)), *(state.vector for state in before)]
        after = list(map(x.holding, _plain_cell(build, x, cell, mask, told)))
    if cell.clip:
        after[1] = on_nodes.clip(after[1], cell.clip)
    return [loop.close(state).vector for loop, state in zip(loops, after, strict=True)]


@dataclass(frozen=True)
class _OnNodes:
    """A CellArithmetic for streams of one frame in a step."""

    build: FloatGraphBuilder

    def dense(self, x: Stream, weights: np.ndarray, bias: np.ndarray) -> Stream:
        size = x.width // weights.shape[1] * len(bias)
        return x.holding(self.build.node(x.stage, floating.Dense, size, [x.vector], weights, bias))

    def combine(self, a: Stream, how: floating.Operation, b: Stream) -> Stream:
        return nodes.combine(self.build, a, how, b.vector)

    def apply(self, function: floating.Function, x: Stream) -> Stream:
        return nodes.apply(self.build, x, function)

    def clip(self, x: Stream, limit: float) -> Stream:
        capped = nodes.bound(self.build, x, "minimum", limit)
        return nodes.bound(self.build, capped, "maximum", -limit)
