"""Recognize one step of a GRU, an LSTM or a plain RNN that is spelt out as products and gates."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import permutations
from typing import Any

import numpy as np

from edgernn.importers.rules.algebra import Algebra, Atom, LinearForm, NoMatch, Polynomial, ids_in
from edgernn.importers.tensors.cells import CellWeights
from edgernn.importers.tensors.functions import CELL_FUNCTIONS
from edgernn.importers.tensors.ids import NO_IDS, first_appearances
from edgernn.importers.tensors.in_frame import CellSteps

GATE_FUNCTIONS = ("sigmoid", "hard_sigmoid", "hard_sigmoid_5")
CANDIDATE_DEPTH = 3  # operations from a GRU's candidate to its output, as in n + z * (h - n)

Guesses = Callable[[np.ndarray], list[np.ndarray]]  # which of the ids that gates read may be h


@dataclass(frozen=True)
class OneStep:
    x: np.ndarray
    cell: CellWeights
    before: list[np.ndarray]  # h, and an LSTM's c
    after: list[np.ndarray]
    # A step that may be skipped has the id of its flag, and its states as they are if it is not.
    mask: np.ndarray = field(default_factory=NO_IDS.copy)
    unmasked: list[np.ndarray] = field(default_factory=list)


def steps_ending_in(algebra: Algebra, h: np.ndarray, guesses: Guesses) -> list[OneStep]:
    """Every way found to read h as a cell's next output. Each computes the same."""
    maker = algebra.graph.maker(h)
    if isinstance(maker, CellSteps):  # a cell that the model calls for one step at a time
        (x, first), is_single = maker.operands, maker.shape[:2] == (1, 1)
        is_its_output = is_single and np.array_equal(h, maker.ids[0, 0, 0])
        return (
            [OneStep(x[0, 0], maker.cell, list(first[0]), list(maker.ids[0, 0]))]
            if is_its_output
            else []
        )
    found: list[OneStep] = []
    for reader in (_gru, _lstm, _rnn):
        with suppress(NoMatch):
            found += reader(algebra, h, guesses)
    return [step for step in found if step.x.size]


def _is(polynomial: Polynomial, *terms: tuple[int, tuple[Atom, ...]]) -> bool:
    """Each term is a sign and its factors."""
    wanted = {tuple(sorted(factors)): sign for sign, factors in terms}
    return polynomial.keys() == wanted.keys() and all(
        (polynomial[factors] == sign).all() for factors, sign in wanted.items()
    )


def _atoms(polynomial: Polynomial, count: int) -> Iterator[tuple[Atom, ...]]:
    """In every order."""
    atoms = dict.fromkeys(atom for factors in polynomial for atom in factors)
    return permutations(atoms) if len(atoms) == count else iter(())


def _gate(algebra: Algebra, atom: Atom, names: tuple[str, ...]) -> tuple[Any, LinearForm]:
    name, sums = algebra.function(atom, names)
    return name, algebra.linear(algebra.expand(sums), len(sums))


def _parts(forms: list[LinearForm], h: np.ndarray) -> tuple[np.ndarray, ...]:
    """x, which is all that the gates read but h, the weights on each of the two, and the biases."""
    read = first_appearances(np.concatenate([form.reads() for form in forms]))
    x, bias = read[~np.isin(read, h)], np.stack([form.bias for form in forms])
    weights, recurrent = (np.stack([form.matrix(ids) for form in forms]) for ids in (x, h))
    return x, weights, recurrent, np.stack([bias, 0 * bias])


def _rnn(algebra: Algebra, h: np.ndarray, guesses: Guesses) -> Iterator[OneStep]:
    """h = function(W x + U h + b). Not with a linear function, or every sum would be one."""
    nonlinear = tuple(name for name in CELL_FUNCTIONS if name != "linear")
    function, form = _gate(algebra, h.tobytes(), nonlinear)
    for old in guesses(form.reads()):
        x, weights, recurrent, biases = _parts([form], old)
        yield OneStep(
            x, CellWeights("rnn", weights, recurrent, biases, function, "sigmoid"), [old], [h]
        )


def _lstm(algebra: Algebra, h: np.ndarray, guesses: Guesses) -> Iterator[OneStep]:
    """h = o * function(c), where c = f * old c + i * g."""
    output = algebra.expand(h)
    for o, squashed in _atoms(output, 2):
        with suppress(NoMatch):
            if _is(output, (1, (o, squashed))):
                yield from _lstm_with(algebra, h, o, squashed, guesses)
                return


def _lstm_with(
    algebra: Algebra, h: np.ndarray, o: Atom, squashed: Atom, guesses: Guesses
) -> list[OneStep]:
    gate_function, output_gate = _gate(algebra, o, GATE_FUNCTIONS)
    function: Any
    function, c = algebra.function(squashed, CELL_FUNCTIONS)
    update = algebra.expand(c)
    for i, f, g, old_c in _atoms(update, 4):
        with suppress(NoMatch):
            if _is(update, (1, (f, old_c)), (1, (i, g))):
                named = ((i, gate_function), (f, gate_function), (g, function))
                forms = [*(_gate(algebra, atom, (name,))[1] for atom, name in named), output_gate]
                steps = []
                for old in guesses(output_gate.reads()):
                    x, weights, recurrent, biases = _parts(forms, old)
                    cell = CellWeights("lstm", weights, recurrent, biases, function, gate_function)
                    steps.append(OneStep(x, cell, [old, ids_in(old_c)], [h, c]))
                return steps
    raise NoMatch


def _gru(algebra: Algebra, h: np.ndarray, guesses: Guesses) -> Iterator[OneStep]:
    """h = z * old h + (1 - z) * n.

    A candidate n with no activation leaves no mark in the graph, so each nearby sum is tried.
    """
    for candidate in (b"", *algebra.sums_near(h, CANDIDATE_DEPTH)[1:]):
        with suppress(NoMatch):
            if steps := list(_gru_blending(algebra, h, algebra.expand(h, atom=candidate))):
                yield from steps
                return


def _gru_blending(algebra: Algebra, h: np.ndarray, blend: Polynomial) -> Iterator[OneStep]:
    for z, n, old in _atoms(blend, 3):
        keeps = _is(blend, (1, (z, old)), (1, (n,)), (-1, (z, n)))
        if keeps or _is(blend, (1, (z, n)), (1, (old,)), (-1, (z, old))):
            with suppress(NoMatch):
                yield _gru_with(algebra, h, z, n, ids_in(old), keeps)


def _gru_with(
    algebra: Algebra, h: np.ndarray, z: Atom, n: Atom, old: np.ndarray, z_keeps: bool
) -> OneStep:
    """Unless z is the share of the old state that is kept, it is the share of the new."""
    gate_function, update = _gate(algebra, z, GATE_FUNCTIONS)
    if not z_keeps:  # 1 - gate(x) is gate(-x)
        update = update.times(-np.ones(len(h)))
    function: Any
    function, sums = algebra.function(n, CELL_FUNCTIONS)
    terms = algebra.expand(sums)
    reset_after = any(len(factors) == 2 for factors in terms)
    r, from_x, from_h = (_reset_after if reset_after else _reset_before)(algebra, terms, old)
    if np.isin(from_x.reads(), old).any() or not np.isin(from_h.reads(), old).all():
        raise NoMatch
    x, weights, recurrent, biases = _parts(
        [update, _gate(algebra, r, (gate_function,))[1], from_x], old
    )
    recurrent[2], biases[1, 2] = from_h.matrix(old), from_h.bias
    cell = CellWeights("gru", weights, recurrent, biases, function, gate_function, reset_after)
    return OneStep(x, cell, [old], [h])


def _reset_after(
    algebra: Algebra, terms: Polynomial, h: np.ndarray
) -> tuple[Atom, LinearForm, LinearForm]:
    """r and the two sums in from_x + r * from_h."""
    for r in next(factors for factors in terms if len(factors) == 2):
        with suppress(NoMatch):
            algebra.function(r, GATE_FUNCTIONS)
            from_x = {factors: c for factors, c in terms.items() if r not in factors}
            from_h = {_without(r, factors): c for factors, c in terms.items() if r in factors}
            return r, algebra.linear(from_x, len(h)), algebra.linear(from_h, len(h))
    raise NoMatch


def _without(atom: Atom, factors: tuple[Atom, ...]) -> tuple[Atom, ...]:
    place = factors.index(atom)
    return factors[:place] + factors[place + 1 :]


def _reset_before(
    algebra: Algebra, terms: Polynomial, h: np.ndarray
) -> tuple[Atom, LinearForm, LinearForm]:
    """r and the two sums in from_x + from_h, where from_h reads r * h."""
    form = algebra.linear(terms, len(h))
    for reset in algebra.vectors_among(form.reads(), len(h)):
        with suppress(NoMatch):
            product = algebra.expand(reset)
            for r, other in _atoms(product, 2):
                if other == h.tobytes() and _is(product, (1, (r, other))):
                    x = first_appearances(form.reads()[~np.isin(form.reads(), reset)])
                    from_h = LinearForm([(h, form.matrix(reset))], 0 * form.bias)
                    return r, LinearForm([(x, form.matrix(x))], form.bias), from_h
    raise NoMatch
