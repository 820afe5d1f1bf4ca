"""Recurrent layers in either direction."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from types import SimpleNamespace
from typing import Any, Self

import numpy as np

from edgernn.graph import floating
from edgernn.graph.cells import CELLS, FloatCell
from edgernn.graph.cells.gru import FloatGru
from edgernn.graph.structure import Delay, Select, Vector, whole
from edgernn.importers.lowering.builder import GraphBuilder, Tensor, Unsupported
from edgernn.importers.lowering.frames import bound, constant
from edgernn.importers.lowering.masks import zeroed_where_masked
from edgernn.importers.lowering.windows import (
    by_step,
    counted_frames,
    frame_by_frame,
    need_sequence,
)

GATES = {kind: cell.gates for kind, cell in CELLS.items()}
STATE_COUNTS = {kind: cell.state_count for kind, cell in CELLS.items()}


@dataclass(frozen=True)
class CellWeights:
    """As in floating.Cell: the gates come first, in Keras's order."""

    kind: str  # a key of graph.cells.CELLS
    weights: np.ndarray
    recurrent_weights: np.ndarray
    biases: np.ndarray  # (2, gates, units): for the product with x, and with h
    function: floating.Function
    gate_function: floating.Function
    reset_after: bool = False
    clip: float = 0  # of an LSTM's c. It must be where the function is flat already, or 0 for none

    def node(self, name: str, layer: str, inputs: Sequence[Vector]) -> FloatCell:
        bias, recurrent_bias = self.biases
        if not self.reset_after:
            bias, recurrent_bias = bias + recurrent_bias, 0 * recurrent_bias
        fields: list[Any] = [self.weights, self.recurrent_weights, bias, recurrent_bias]
        fields += [self.function, self.gate_function]
        fields += [self.reset_after] if CELLS[self.kind] is FloatGru else []
        return CELLS[self.kind](name, layer, self.weights.shape[1], tuple(inputs), *fields)

    def after_one_step(self, x: np.ndarray) -> list[np.ndarray]:
        """The states that each row of x leads to from zeros."""
        node = self.node("", "", [])
        zeros = [np.zeros((len(x), node.size))] * node.state_count
        from_x = floating.product(node.weights, node.bias, x)
        from_h = floating.product(node.recurrent_weights, node.recurrent_bias, zeros[0])
        unwatched: Any = SimpleNamespace(observe=lambda node, **parts: None)
        return node.equations(unwatched, from_x, from_h, zeros)

    def equals(self, other: Self, rounding: float) -> bool:
        """`rounding` is a share of the largest value in each array."""
        return all(
            own.shape == theirs.shape and np.abs(own - theirs).max() <= rounding * np.abs(own).max()
            if isinstance(own, np.ndarray)
            else own == theirs
            for own, theirs in zip(vars(self).values(), vars(other).values(), strict=True)
        )


def add_cell(build: GraphBuilder, x: Tensor, cell: CellWeights, *inputs: Vector) -> list[Vector]:
    """Its states. `inputs` are those of a Recurrent node, after x."""
    if cell.clip and build.clips_cells:
        return _clipped(build, x, cell, *inputs)
    name = build.unique(CELLS[cell.kind].saved_as.partition(".")[2].lower())
    x.stage.nodes.append(node := cell.node(name, build.layer, [x.vector, *inputs]))
    x.stage.recurrent = True
    return [whole(state, node.size) for state in node.states]


def _clipped(
    build: GraphBuilder, x: Tensor, cell: CellWeights, mask: Vector, start: Vector, *initial: Vector
) -> list[Vector]:
    """Each step starts from the states of the one before, with c clipped."""
    position, units = len(x.stage.nodes), cell.weights.shape[1]
    before = [whole(build.unique("delay"), units) for _ in "hc"]
    always = constant(build, x, np.ones(1))
    states = before
    if start:
        pairs = zip(initial, before, strict=True)
        states = [build.node(x.stage, Select, units, (start, *pair)) for pair in pairs]
    h, c = add_cell(build, x, replace(cell, clip=0), mask, always, *states)
    c = bound(build, bound(build, x.holding(c), "minimum", cell.clip), "maximum", -cell.clip).vector
    for old, new in zip(before, (h, c), strict=True):
        x.stage.nodes.insert(position, Delay(old[0].value, build.layer, units, (new,)))
    return [h, c]


def recur(
    build: GraphBuilder,
    x: Tensor,
    cell: CellWeights,
    initial: Sequence[Tensor | np.ndarray],
    backwards: bool = False,
    zero_masked: bool = False,
    stateful: bool = False,
) -> tuple[Tensor, list[Tensor]]:
    """The output at every step, in the order computed, and the final states."""
    need_sequence(x)
    gates, units, features = cell.weights.shape
    if features != x.width or cell.recurrent_weights.shape != (gates, units, units):
        raise Unsupported(f"has weights for {features} features, but gets {x.width}")
    state_count = STATE_COUNTS[cell.kind]
    computed = [state for state in initial if isinstance(state, Tensor)]
    if len(initial) not in (0, state_count) or any(
        s.width != units or not s.last for s in computed
    ):
        raise Unsupported(f"needs {state_count} initial states of {units} values each")

    start: Vector = ()
    start_values: list[Vector] = [()] * state_count
    backwards = backwards and not build.is_lone_frame(x)
    if backwards or not build.can_move(computed, x.stage):
        stage = build.new_stage("runs backwards" if backwards else "starts from a computed state")
        x, stage.recurrent = build.move(x, stage, reverse=backwards), True
    x = frame_by_frame(build, x)
    if computed:
        x.stage.reason = x.stage.reason or f"layer {build.layer!r} starts from a computed state"
    if initial:
        start = by_step(build, x, np.array([[0], [1], [0]]))
        start_values = [
            build.move(state, x.stage, edge=True).vector
            if isinstance(state, Tensor)
            else by_step(build, x, np.stack([state, state]))
            for state in initial
        ]

    mask, position = counted_frames(build, x), len(x.stage.nodes)
    vectors = add_cell(build, x, cell, mask, start, *start_values)
    h, states = vectors[0], [x.holding(vector).final() for vector in vectors]
    build.carried.update(s for node in x.stage.nodes[position:] for s in node.states if stateful)

    outputs = x.holding(h)
    if x.mask and zero_masked:
        outputs = zeroed_where_masked(build, outputs)
    elif x.mask and (initial or stateful):  # a masked step repeats the last output: at first 0
        held, shown = build.unique("delay"), build.unique("select")
        x.stage.nodes.append(Delay(held, build.layer, units, (whole(shown, units),)))
        x.stage.nodes.append(Select(shown, build.layer, units, (x.mask, h, whole(held, units))))
        outputs = x.holding(whole(shown, units))
    return outputs, states


def reversed_in_time(build: GraphBuilder, x: Tensor) -> Tensor:
    if build.is_lone_frame(x):
        return x.unmasked()
    buffer = build.store(x.unmasked(), reverse=True)
    return build.feed(build.new_stage("runs backwards"), buffer, x.width, x.length)
