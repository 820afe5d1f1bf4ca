"""The choices by which a spelt-out cell skips a masked step.

Keras computes every step, and then chooses between the new and the old value, once for each state
and once more for the layer's output.
"""

from collections import defaultdict
from dataclasses import replace

import numpy as np

from edgernn.importers.rules.cell_steps import OneStep
from edgernn.importers.tensors.graph import TensorGraph
from edgernn.importers.tensors.ids import NO_IDS, ZERO
from edgernn.importers.tensors.in_frame import Where
from edgernn.importers.tensors.in_time import Hold
from edgernn.importers.tensors.moves import Stack, pick_of
from edgernn.importers.tensors.operation import Operation


def frame_choice(graph: TensorGraph, ids: np.ndarray) -> Where | None:
    """The operation that made just these ids, if it chooses between two vectors by one flag."""
    maker = graph.maker(ids)
    if not isinstance(maker, Where) or not np.array_equal(maker.ids, ids):
        return None
    flags = maker.operands[0]
    return maker if maker.length is None and (flags == flags[0]).all() else None


def under_mask(graph: TensorGraph, step: OneStep, choice: Where) -> OneStep:
    """The step, but skipped where the choice's flag says so.

    Equal choices are one operation, so its states are the model's, if that chooses in this way.
    """
    flags = choice.operands[0]
    pairs = zip(step.after, step.before, strict=True)
    kept = [graph.add(Where((flags, new, old)), like=choice) for new, old in pairs]
    return replace(step, after=kept, mask=flags[:1], unmasked=step.after)


def unmasked_first_states(
    graph: TensorGraph, states: list[np.ndarray], mask: np.ndarray
) -> tuple[list[np.ndarray], np.ndarray] | None:
    """Where(flag, new, 0)  ->  new and the flag, for the states after a run's first step.

    `mask` is that of the second step. Without one, the states are as they are.
    """
    if not mask.size:
        return states, NO_IDS
    choices = [frame_choice(graph, state) for state in states]
    operands = np.array([choice.operands for choice in choices if choice])
    if len(operands) < len(states) or np.ptp(operands[:, 0]) or (operands[:, 2] != ZERO).any():
        return None
    return list(operands[:, 1]), operands[0, 0, :1]


class OutputChoices:
    """A layer's output may be zeros or its last output where its state is the old one."""

    def __init__(self, graph: TensorGraph, live: list[Operation]) -> None:
        self._graph = graph
        self._by_chosen: dict[bytes, list[Where]] = defaultdict(list)
        for operation in live:
            if isinstance(operation, Where):
                self._by_chosen[operation.operands[1].tobytes()].append(operation)

    def read_from_cell(self, run: list[OneStep], outputs: list[np.ndarray]) -> set[Operation]:
        """Where(flag, new h, other)  ->  Where(flag, the fused cell's h, other)

        `outputs` has that h for each step of the run. Gives the choices that it has replaced.
        """
        choices = [self._output_choices(step) for step in run]
        # From a state of zeros, one choice gives both the first state and the first zeroed output.
        # It stays a choice, so that the outputs of all the steps are alike.
        if any((choice.operands[2] == ZERO).all() for later in choices[1:] for choice in later):
            first = frame_choice(self._graph, run[0].after[0])
            choices[0] += [first] if first and (first.operands[2] == ZERO).all() else []
        for h, of_step in zip(outputs, choices, strict=True):
            for choice in of_step:
                flags, _, other = choice.operands
                self._graph.replace(choice.ids, self._graph.add(Where((flags, h, other)), choice))
        return {choice for of_step in choices for choice in of_step}

    def _output_choices(self, step: OneStep) -> list[Where]:
        if not step.mask.size:
            return []
        return [
            choice
            for choice in self._by_chosen[step.unmasked[0].tobytes()]
            if (choice.operands[0] == step.mask).all() and choice.ids[0] != step.after[0][0]
        ]


def hold_outputs(graph: TensorGraph) -> None:
    """y0 = Where(m0, h0, 0), y1 = Where(m1, h1, y0), ...  ->  Hold(Stack(h0, ...), Stack(m0, ...))

    That is a masked layer's output, unless it is the same as its state, which starts at 0.
    """
    seen: set[Where] = set()
    for last in reversed(graph.of_kind(Where)):
        chain: list[Where] = []  # the newest first
        choice = frame_choice(graph, last.ids)
        while choice and choice not in seen:
            seen.add(choice)
            chain.append(choice)
            choice = frame_choice(graph, choice.operands[2])
        if len(chain) > 1 and (chain[-1].operands[2] == ZERO).all():
            _replace_with_hold(graph, chain[::-1])
    graph.settle()


def _replace_with_hold(graph: TensorGraph, chain: list[Where]) -> None:
    last, length = chain[-1], graph.timeline.length_of_stack(len(chain))
    flags, values, _ = np.stack([choice.operands for choice in chain], axis=1)
    operands = tuple(graph.add(Stack((rows,), length), last) for rows in (values, flags[:, :1]))
    held = graph.add(Hold(operands), like=last)
    for step, choice in enumerate(chain):
        graph.replace(choice.ids, graph.add(pick_of(held, step, len(chain)), like=last))
