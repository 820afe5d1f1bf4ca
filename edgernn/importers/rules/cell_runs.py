"""Put one cell in the place of each run of single steps, as a loop or an unrolled model has."""

from contextlib import suppress

import numpy as np

from edgernn.importers.rules.algebra import Algebra, NoMatch
from edgernn.importers.rules.cell_steps import OneStep, steps_ending_in
from edgernn.importers.rules.masked_steps import (
    OutputChoices,
    frame_choice,
    under_mask,
    unmasked_first_states,
)
from edgernn.importers.tensors.graph import TensorGraph
from edgernn.importers.tensors.ids import NO_IDS, OTHER_SEQUENCE, ZERO, first_appearances
from edgernn.importers.tensors.in_frame import Apply, ByElement, CellSteps, Combine, Product, Where
from edgernn.importers.tensors.in_time import Scan
from edgernn.importers.tensors.interpreter import DEEPEST_PROBE, probe
from edgernn.importers.tensors.moves import Stack, pick_of
from edgernn.importers.tensors.operation import Delayed, Operation

MOST_UNITS = 4096

Run = list[OneStep]


def fuse_cells(graph: TensorGraph) -> bool:
    """h0 = cell(x0, first), h1 = cell(x1, h0), ...  ->  Scan(Stack(x0, x1, ...), first)

    One step alone is a cell only if the model hands its h back. Says whether it found any.
    """
    live = graph.live()
    finder, fused = _RunFinder(graph, live), set[Operation]()
    output_choices = OutputChoices(graph, live)
    for operation in reversed(live):
        if not isinstance(operation, Combine | Apply | CellSteps | Where) or operation in fused:
            continue
        h = operation.ids[0, 0, 0] if isinstance(operation, CellSteps) else operation.ids
        run = max(finder.runs_ending_in(h), key=len, default=[]) if len(h) <= MOST_UNITS else []
        is_one_already = isinstance(operation, CellSteps) and len(run) == 1 and graph.is_step
        if run and not is_one_already:
            after_each = _fused(graph, run, operation)
            fused |= output_choices.read_from_cell(run, [states[0] for states in after_each])
            for step, states in zip(run, after_each, strict=True):
                graph.replace(np.array(step.after), states)
                fused |= _inside(graph, step)
    graph.settle()
    return any(not isinstance(operation, CellSteps) for operation in fused)


def _fused(graph: TensorGraph, run: Run, last: Operation) -> list[np.ndarray]:
    """The states after each step, as (states, units)."""
    x, first, cell = np.stack([step.x for step in run]), np.array(run[0].before), run[0].cell
    if graph.is_step or last.length:  # these steps lie within one frame
        return list(graph.add(CellSteps((x[None], first[None]), cell), like=last)[0])
    length = graph.timeline.length_of_stack(len(run))
    graph.timeline.picked[len(run)] = length
    sequence = graph.add(Stack((x,), length), like=last)
    flags = np.stack([step.mask for step in run])
    mask = graph.add(Stack((flags,), length), like=last) if flags.size else NO_IDS
    (states,) = graph.add(Scan((sequence[None], mask, first[None]), cell), like=last)
    return [
        np.array([graph.add(pick_of(state, step, len(run)), like=last) for state in states])
        for step in range(len(run))
    ]


def _inside(graph: TensorGraph, step: OneStep) -> set[Operation]:
    """The step's sums and gates, none of which can be the output of another cell."""
    outside = set(graph.makers(np.concatenate([step.x, step.mask, *step.before])))
    found: set[Operation] = set()
    waiting = list(step.after)
    while waiting:
        makers = {m for m in graph.makers(waiting.pop()) if isinstance(m, ByElement | CellSteps)}
        new = makers - outside - found
        found |= new
        waiting += [x for operation in new for x in operation.operands]
    return found


class _RunFinder:
    def __init__(self, graph: TensorGraph, live: list[Operation]) -> None:
        self._graph = graph
        # What a matrix or a function reads is left whole. So a cell's state is, too.
        read = (op.operands[0] for op in live if isinstance(op, Product | Apply))
        self._algebra = Algebra(graph, atoms=read)
        self._state_before = np.full(graph.size, OTHER_SEQUENCE)  # by the id of its next value
        for delay in live:
            if isinstance(delay, Delayed) and delay.following is not None:
                is_data = delay.following >= 0
                self._state_before[delay.following[is_data]] = delay.ids[is_data]

    def runs_ending_in(self, h: np.ndarray) -> list[Run]:
        carried = self._state_before[h]

        def steps_to(output: np.ndarray) -> list[OneStep]:
            choice = None if self._graph.is_step else frame_choice(self._graph, output)
            if not choice:
                return steps_ending_in(self._algebra, output, guesses)
            steps = steps_ending_in(self._algebra, choice.operands[1], guesses)
            return [under_mask(self._graph, step, choice) for step in steps]

        def guesses(read: np.ndarray) -> list[np.ndarray]:
            vectors = self._algebra.vectors_among(read, len(h))
            return [carried, *vectors] if np.isin(carried, read).all() else vectors

        runs = []
        for last in steps_to(h):
            run = [last]  # the newest first
            while earlier := self._leading_to(run[-1], steps_to(run[-1].before[0])):
                run.append(earlier)
            if first := self._from_zeros(run[-1]):
                run.append(first)
            is_carried = np.array_equal(run[-1].before[0], carried)
            if (len(run) > 1 or is_carried) and not self._feeds_itself(run):
                runs.append(run[::-1])
        return runs

    def _leading_to(self, step: OneStep, choices: list[OneStep]) -> OneStep | None:
        for earlier in choices:
            is_same_cell = earlier.cell.equals(step.cell, self._graph.rounding)
            is_masked_alike = earlier.mask.size == step.mask.size
            if is_same_cell and is_masked_alike and np.array_equal(earlier.after, step.before):
                return earlier
        return None

    def _from_zeros(self, step: OneStep) -> OneStep | None:
        """The step before, if it starts from zeros. Half of that one has been folded away."""
        graph = self._graph
        first_states = unmasked_first_states(graph, step.before, step.mask)
        if not first_states:
            return None
        states, mask = first_states
        x = self._read_for(states[0])
        if len(x) != len(step.x):
            return None
        spread = np.abs(step.cell.weights).max() * np.sqrt(len(x)) + 1e-30  # so no gate is shut
        samples = np.random.default_rng(0).normal(size=(8, len(x))) * 4 / spread
        zeros = np.zeros((len(samples), *np.shape(step.before)))
        actual = probe(graph, np.array(states), x, samples)
        expected = step.cell.next_states(samples, zeros)
        if not np.allclose(actual, expected, rtol=1e-4, atol=1e-5 + graph.rounding):
            return None
        before = [np.full_like(state, ZERO) for state in states]
        return OneStep(x, step.cell, before, step.before, mask, states)

    def _read_for(self, h: np.ndarray) -> np.ndarray:
        """What the nearest matrices on the way to h read."""
        vectors, read = [h], [NO_IDS]
        for _ in range(DEEPEST_PROBE):
            earlier: list[np.ndarray] = []
            for ids in {vector.tobytes(): vector for vector in vectors}.values():
                source = self._graph.source_of(ids)
                if isinstance(source, ByElement):
                    earlier += source.operands
                else:
                    with suppress(NoMatch):
                        read.append(self._algebra.product(ids).reads())
            vectors = earlier
        return first_appearances(np.concatenate(read))

    def _feeds_itself(self, run: Run) -> bool:
        """As a decoder does, whose input at one step comes from its state at the one before."""
        graph = self._graph
        steps = set(graph.makers(np.concatenate([state for step in run for state in step.after])))
        earliest, seen = min(operation.position for operation in steps), set[Operation]()
        waiting = [ids for step in run for ids in (step.x, step.mask)]
        while waiting:
            new = {m for m in graph.makers(waiting.pop()) if m.position >= earliest} - seen
            seen |= new
            waiting += [x for operation in new for x in operation.operands]
        return not steps.isdisjoint(seen)
