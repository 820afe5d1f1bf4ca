"""Find which output the caller of a step model hands back as each state input.

A pairing is taken only if it wins against every other, by the signs in `signs.py`. Otherwise it has
rivals, and the user is asked.
"""

from collections import Counter, defaultdict
from dataclasses import dataclass

import numpy as np

from edgernn.graph.buffers import Arrays
from edgernn.importers.refusals import Refusal
from edgernn.importers.tensors.graph import TensorGraph
from edgernn.importers.wiring.dependence import MIXING, UNRELATED, describe_outputs
from edgernn.importers.wiring.program import Program
from edgernn.importers.wiring.signs import PairingEvidence, Proposal
from edgernn.importers.wiring.states import Pair, repacked

MOST_PROPOSALS = 360  # that are compared for the states of one shape; all there are, for up to five
MOST_FAVOURITES = 24  # of those, that may be taken


@dataclass(frozen=True)
class Rival:
    """Another pairing of some states, which the signs do not rule out."""

    outputs: dict[str, str]  # by state, where it differs
    is_weak: bool  # neither names nor the place of the results speak for it


@dataclass(frozen=True)
class Pairing:
    pairs: dict[str, Pair]  # by input
    rivals: list[Rival]
    unconfirmed: list[str]  # inputs that may as well be data that was left out
    carried: int  # states that reach their next value element by element
    crossings: int  # pairs of states that come out in another order than they go in
    reach: Counter[str]  # by input, the number of outputs that depend on it

    @property
    def handed_back(self) -> set[str]:
        return {name for pair in self.pairs.values() for name in pair.outputs}


def find_pairing(
    graph: TensorGraph, program: Program, inputs: Arrays, outputs: Arrays, named: dict[str, str]
) -> Pairing:
    """`inputs` are the ids of those that get no data, and `named` are the user's --state.

    Some inputs may stay without a pair.
    """
    _check_sizes(inputs, outputs, named)
    if not inputs:
        return Pairing({}, [], [], 0, 0, Counter())
    evidence = PairingEvidence(program, describe_outputs(graph, outputs, inputs))
    free_inputs = {name: ids for name, ids in inputs.items() if name not in named}
    free_outputs = {name: ids for name, ids in outputs.items() if name not in named.values()}
    found, rivals = _paired_by_signs(evidence, free_inputs, free_outputs)
    found_or_named, pairs = named | found, {}
    chosen = Proposal(evidence, {n: found_or_named[n] for n in inputs if n in found_or_named})
    for name, ids in inputs.items():
        if name in chosen.outputs:
            pairs[name] = Pair((chosen.outputs[name],), np.arange(ids.size).reshape(ids.shape))
        elif pair := repacked(graph, outputs, ids):
            pairs[name] = pair
    return Pairing(
        pairs,
        rivals,
        unconfirmed=[state for state in found if not chosen.confirms(state)],
        carried=sum(link.mixings == 0 for link in chosen.links),
        crossings=chosen.crossings,
        reach=Counter(state for states in evidence.states_read.values() for state in states),
    )


def _check_sizes(inputs: Arrays, outputs: Arrays, named: dict[str, str]) -> None:
    for name, output in named.items():
        if inputs[name].size != outputs[output].size:
            raise Refusal(
                f"--state {name}={output} pairs the shapes {inputs[name].shape} and "
                f"{outputs[output].shape}, which differ."
            )


def _paired_by_signs(
    evidence: PairingEvidence, inputs: Arrays, outputs: Arrays
) -> tuple[dict[str, str], list[Rival]]:
    found: dict[str, str] = {}
    rivals: list[Rival] = []
    outputs_by_shape = _by_shape(outputs)
    for shape, states in _by_shape(inputs).items():
        best, undefeated = _best(_proposals(evidence, states, outputs_by_shape[shape]))
        found |= best.outputs
        rivals += [_as_rival(other, best) for other in undefeated]
    if len(found) == len(outputs):  # with no other result, a distant output is the result
        found = {
            state: output
            for state, output in found.items()
            if evidence.link(state, output).mixings < 2 or evidence.likeness(state, output)
        }
    return found, rivals


def _by_shape(arrays: Arrays) -> defaultdict[tuple[int, ...], list[str]]:
    """Axes of size 1 do not count."""
    groups = defaultdict(list)
    for name, ids in arrays.items():
        groups[ids.squeeze().shape].append(name)
    return groups


def _proposals(evidence: PairingEvidence, states: list[str], outputs: list[str]) -> list[Proposal]:
    """For states and outputs of one shape. The likeliest by names and distance come first.

    The one that simply follows their order is always among them.
    """
    costs = np.zeros((len(states), max(len(states), len(outputs))))  # spare columns mean no output
    for row, state in enumerate(states):
        distances = np.array([evidence.link(state, output).distance for output in outputs])
        name_scores = np.array([evidence.name_score(state, output) for output in outputs])
        lateness = np.linspace(0, 1 / MIXING, len(outputs), endpoint=False)  # settles only ties
        costs[row, : len(outputs)] = distances - 2 * UNRELATED * name_scores - lateness
    in_order = list(range(costs.shape[1]))[-len(states) :]
    proposals = []
    for columns in dict.fromkeys(map(tuple, [*_cheapest(costs), in_order])):
        pairs = zip(states, columns, strict=True)
        chosen = {state: outputs[column] for state, column in pairs if column < len(outputs)}
        proposals.append(Proposal(evidence, chosen))
    return proposals


def _cheapest(costs: np.ndarray) -> list[list[int]]:
    """Ways to give each row a column to itself, the cheapest first, by a beam search."""
    taken, totals = np.zeros((1, 0), int), np.zeros(1)
    for row in costs:
        longer = totals[:, None] + row
        np.put_along_axis(longer, taken, np.inf, axis=1)
        kept = _places_of_least(longer.ravel(), MOST_PROPOSALS)
        ways, columns = np.unravel_index(kept, longer.shape)
        taken, totals = np.column_stack([taken[ways], columns]), longer[ways, columns]
    return taken.tolist()


def _places_of_least(values: np.ndarray, count: int) -> np.ndarray:
    """Of so many finite values, the least first."""
    limit = np.partition(values, count)[count] if len(values) > count else np.inf
    places = np.flatnonzero((values <= limit) & np.isfinite(values))
    return places[values[places].argsort(kind="stable")[:count]]


def _best(proposals: list[Proposal]) -> tuple[Proposal, list[Proposal]]:
    """The one that wins against the most others, and those that it does not win against.

    If just the order speaks against the likeliest, that is taken, since its cells may yet prove it.
    """
    contests = []
    for favourite in [*proposals[:MOST_FAVOURITES], proposals[-1]]:
        undefeated = [other for other in proposals if not favourite.wins_against(other)]
        if not undefeated:
            return favourite, []
        contests.append((favourite, undefeated))
    likeliest, undefeated = contests[0]
    if all(map(likeliest.hands_back_same_outputs, undefeated)):
        return contests[0]
    return min(contests, key=lambda contest: len(contest[1]))


def _as_rival(other: Proposal, best: Proposal) -> Rival:
    differing = {s: name for s, name in other.outputs.items() if best.outputs.get(s) != name}
    has_no_place = best.hands_back_same_outputs(other) or not best.evidence.has_order
    return Rival(differing, is_weak=has_no_place and other.name_score <= best.name_score)
