"""Put a fused cell in the place of each run of spelt-out steps."""

from collections import defaultdict
from dataclasses import fields, replace

import numpy as np

from edgernn.importers.lowering.ids import OTHER_SEQUENCE, ZERO, first_appearances
from edgernn.importers.tracing.algebra import Algebra
from edgernn.importers.tracing.cell_steps import Step, steps_ending_in
from edgernn.importers.tracing.entries import (
    AcrossRow,
    ByElement,
    Combine,
    Dense,
    Entry,
    Function,
    Recur,
    Reduce,
)
from edgernn.importers.tracing.states import Carry
from edgernn.importers.tracing.tape import DEEPEST_PROBE, Tape

MOST_UNITS = 4096


def fuse_cells(tape: Tape, carry: Carry) -> set[int]:
    """Gives the number of steps in each run."""
    algebra, fused, lengths = Algebra(tape), set[Entry](), set[int]()
    for entry in tape.newest_first():
        h = entry.ids[entry.ids >= 0]
        if not isinstance(entry, Combine | Function) or not 0 < len(h) <= MOST_UNITS:
            continue
        runs = [] if entry in fused else _runs_ending_in(tape, algebra, carry, h)
        if run := max(runs, key=len, default=None):
            x, before = np.stack([step.x for step in run])[:, None], run[0].before
            fusion = Recur((x, *(state[None] for state in before)), run[0].cell)
            made = tape.add(fusion, np.zeros((len(run) + len(before), 1, len(h)), bool), entry)
            for step, output in zip(run, made, strict=False):
                tape.replace(step.after[0], output[0])
                fused.update(_inside(tape, step))
            for state, final in zip(run[-1].after[1:], made[len(run) + 1 :], strict=True):
                tape.replace(state, final[0])
            lengths.add(len(run))
    return lengths


def _inside(tape: Tape, step: Step) -> set[Entry]:
    """The step's own sums and gates, none of which can be the output of another cell."""
    outside, found = set(tape.makers(np.concatenate([step.x, *step.before]))), set[Entry]()
    waiting = list(step.after)
    while waiting:
        new = {e for e in tape.makers(waiting.pop()) if isinstance(e, ByElement)} - outside - found
        found |= new
        waiting += [x for entry in new for x in entry.inputs]
    return found


def _runs_ending_in(tape: Tape, algebra: Algebra, carry: Carry, h: np.ndarray) -> list[list[Step]]:
    carried = carry.before(h)

    def guesses(read: np.ndarray) -> list[np.ndarray]:
        is_read = carried is not None and np.isin(carried, read).all()
        return [*([carried] if is_read else []), *algebra.vectors_among(read, len(h))]  # type: ignore[list-item]

    runs = []
    for last in steps_ending_in(algebra, h, guesses):
        run = [last]
        while earlier := _leading_to(
            tape, run[-1], steps_ending_in(algebra, run[-1].before[0], guesses)
        ):
            run.append(earlier)
        run += [first] if (first := _from_zeros(tape, run[-1])) else []
        is_carried = carried is not None and np.array_equal(run[-1].before[0], carried)
        if (len(run) > 1 or is_carried) and not _feeds_itself(tape, run):
            runs.append(run[::-1])
    return runs


def _leading_to(tape: Tape, step: Step, choices: list[Step]) -> Step | None:
    before = (own for own in choices if np.array_equal(own.after, step.before))
    return next((own for own in before if own.cell.equals(step.cell, tape.rounding)), None)


def _from_zeros(tape: Tape, step: Step) -> Step | None:
    """The step before, if it starts from zeros. Converters fold half of that one away."""
    vectors, read = step.before[:1], []
    for _ in range(DEEPEST_PROBE):
        made = [(tape.maker(ids), ids) for ids in {v.tobytes(): v for v in vectors}.values()]
        terms = [maker.terms(ids) for maker, ids in made if isinstance(maker, Dense)]
        read += [own[0] for own in terms if own]
        vectors = [
            x for maker, ids in made if isinstance(maker, ByElement) for x in maker.operands(ids)
        ]
    x = first_appearances(np.concatenate([np.zeros(0, np.int64), *read]))
    if len(x) != len(step.x):
        return None
    spread = np.abs(step.cell.weights).max() * np.sqrt(len(x)) + 1e-30  # so that no gate is shut
    samples = np.random.default_rng(0).normal(size=(8, len(x))) * 4 / spread
    actual = [tape.probe(state, x, samples) for state in step.before]
    if not np.allclose(
        actual, step.cell.after_one_step(samples), rtol=1e-4, atol=1e-5 + tape.rounding
    ):
        return None
    return Step(x, step.cell, [np.full_like(state, ZERO) for state in step.before], step.before)


def _feeds_itself(tape: Tape, run: list[Step]) -> bool:
    """As a decoder does, whose input at one step comes from its state at the one before."""
    own = tape.makers(np.concatenate([state for step in run for state in step.after]))
    needed = tape.needed_for([step.x for step in run], min(entry.position for entry in own))
    return not set(own).isdisjoint(needed)


def roll_up(tape: Tape, lengths: set[int]) -> None:
    """Make one entry of what an unrolled model does alike at each step, around its cells."""
    depths: dict[Entry, int] = {}
    groups: dict[tuple[object, ...], list[Entry]] = defaultdict(list)
    for entry in tape.in_working_order(tape.live()) if lengths else []:
        makers = [maker for x in entry.inputs for maker in tape.makers(x)]
        depths[entry] = 1 + max((depths[maker] for maker in makers), default=0)
        if isinstance(entry, ByElement | Dense | Reduce | AcrossRow):
            own = [getattr(entry, f.name) for f in fields(entry)[len(fields(Entry)) :]]
            settings = [hash(np.asarray(value).tobytes()) for value in own]
            groups[depths[entry], type(entry), entry.inputs[0].shape, *settings].append(entry)
    for group in (group for group in groups.values() if len(group) in lengths - {1, 2}):
        first, inputs = group[0], zip(*(entry.inputs for entry in group), strict=True)
        rolled = replace(first, inputs=tuple(map(np.stack, inputs)))
        old = np.stack([entry.ids for entry in group])
        for name, value in vars(rolled).items() if isinstance(rolled, ByElement) else []:
            if isinstance(value, np.ndarray):
                setattr(rolled, name, np.broadcast_to(value, old.shape))
        if isinstance(rolled, Reduce):
            rolled.axes = tuple(axis + 1 for axis in rolled.axes)
        tape.replace(old, tape.add(rolled, old == OTHER_SEQUENCE, first))
    tape.settle()
