"""A model that takes one frame and its state, and gives a result and its next state.

A call is then one step of one stage, and any state at all is a Delay. A cell whose next state is
simply handed back to it keeps that state itself, which is cheaper.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from edgernn.graph.structure import Delay, Vector, whole
from edgernn.importers.lowering import frames
from edgernn.importers.lowering.builder import GraphBuilder, Tensor
from edgernn.importers.lowering.elements import Elements
from edgernn.importers.lowering.ids import ZERO, constants_of, first_appearances
from edgernn.importers.lowering.recurrent import STATE_COUNTS, CellWeights, add_cell


class StepElements(Elements):
    """`frame` is any input. The first `state_size` ids are the state as the call finds it."""

    is_step = True

    def __init__(self, build: GraphBuilder, frame: Tensor, state_size: int) -> None:
        super().__init__(build)
        self._frame = frame
        self.states = self.ids_of(frame.holding(whole("state", state_size)))[0]
        self._homes = self.states.copy()  # each element's id in its Delay, once it has one
        self._open: list[tuple[Delay, np.ndarray]] = []  # Delays that wait for their input

    def tensor(
        self, rows: np.ndarray, sequence: bool | None = None, is_output: bool = False
    ) -> Tensor:
        """State that is read together lies together, so a layer gets it in one piece."""
        is_state = (rows >= 0) & (rows < len(self.states))
        homeless = first_appearances(rows[is_state][self._homes[rows[is_state]] == rows[is_state]])
        if len(homeless):
            delay = Delay(self.build.unique("delay"), self.build.layer, len(homeless), ())
            self._frame.stage.nodes.append(delay)
            self._homes[homeless] = self.ids_of(self._frame.holding(delay.output))[0]
            self._open.append((delay, homeless))
        housed = rows.copy()
        housed[is_state] = self._homes[rows[is_state]]
        if (housed <= ZERO).all():
            return self._frame.holding(
                frames.constant(self.build, self._frame, constants_of(housed[0]))
            )
        return super().tensor(housed, True, is_output)

    def step(
        self, x: np.ndarray, cell: CellWeights, initial: Sequence[np.ndarray] | None
    ) -> list[np.ndarray]:
        """A cell's next states. Without `initial`, it goes on from where the last call left it."""
        frame = self.tensor(x[None])
        start: list[Vector] = [()] * (1 + STATE_COUNTS[cell.kind])
        if initial is not None:
            always = frames.constant(self.build, frame, np.ones(1))
            start = [always, *(self.tensor(state[None]).vector for state in initial)]
        states = add_cell(self.build, frame, cell, (), *start)
        return [self.ids_of(frame.holding(state))[0] for state in states]

    def close(self, following: Callable[[np.ndarray], np.ndarray]) -> None:
        """`following` gives the ids of the next values of some elements of the state."""
        nodes = self._frame.stage.nodes
        while self._open:
            delay, elements = self._open.pop()
            update = self.tensor(following(elements)[None])
            self.build.note_padding(update)  # a Delay starts at 0, in the format of its input
            nodes[nodes.index(delay)] = replace(delay, inputs=(update.vector,))
        self.build.carried.update(state for node in nodes for state in node.states)
