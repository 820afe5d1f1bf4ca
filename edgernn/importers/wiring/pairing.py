"""Find which output the caller of a step model hands back as each state input.

A model file does not say, and a check against its runtime would only repeat a wrong guess. So three
signs are asked about each two pairings:

- Names: `hidden` goes with `next_hidden`, and not with `output`.
- Order: results come before states, and states come out in the order in which they go in.
- Arithmetic: a state's next value is computed directly from it, and results are computed from that.

A pairing is taken only if it wins against every other. Otherwise the user is asked.
"""

from dataclasses import dataclass
from functools import cached_property
from itertools import combinations

import numpy as np

from edgernn.graph.buffers import Arrays
from edgernn.importers.refusals import Refusal
from edgernn.importers.tensors.graph import TensorGraph
from edgernn.importers.wiring import names
from edgernn.importers.wiring.dependence import MIXING, UNRELATED, Link, Output, describe_outputs
from edgernn.importers.wiring.program import Program
from edgernn.importers.wiring.states import Pair, repacked

MOST_PAIRINGS = 360  # that are compared for the states of one shape; all there are, for up to five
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

    @property
    def handed_back(self) -> set[str]:
        return {name for pair in self.pairs.values() for name in pair.outputs}


def find_pairing(
    graph: TensorGraph, program: Program, inputs: Arrays, results: Arrays, named: dict[str, str]
) -> Pairing:
    """`inputs` are the ids of those that get no data. Some may stay without a pair."""
    for name, output in named.items():
        if inputs[name].size != results[output].size:
            raise Refusal(
                f"--state {name}={output} pairs the shapes {inputs[name].shape} and "
                f"{results[output].shape}, which differ."
            )
    if not inputs:
        return Pairing({}, [], [], 0)
    signs = _Signs(program, describe_outputs(graph, results, inputs))
    unnamed = [name for name in inputs if name not in named]
    free_outputs = [name for name in results if name not in named.values()]
    found: dict[str, str] = {}
    rivals: list[Rival] = []
    for shape in dict.fromkeys(inputs[name].squeeze().shape for name in unnamed):
        states = [name for name in unnamed if inputs[name].squeeze().shape == shape]
        outputs = [name for name in free_outputs if results[name].squeeze().shape == shape]
        best, undefeated = _best(signs, states, outputs)
        found |= best.outputs
        rivals += [best.rival(other) for other in undefeated]

    if len(found) == len(free_outputs):  # with no other result, a distant output is the result
        found = {
            state: output
            for state, output in found.items()
            if signs.link(state, output).mixings < 2 or signs.likeness(state, output)
        }
    pairs = {}
    for name, ids in inputs.items():
        if output := (named | found).get(name, ""):
            pairs[name] = Pair((output,), np.arange(ids.size).reshape(ids.shape))
        elif pair := repacked(graph, results, ids):
            pairs[name] = pair
    whole = _Choice(signs, named | found)
    return Pairing(
        pairs,
        rivals,
        [state for state in found if not whole.confirms(state)],
        sum(link.mixings == 0 for link in whole.links),
    )


class _Signs:
    def __init__(self, program: Program, outputs: dict[str, Output]) -> None:
        self.program, self.outputs = program, outputs
        order = program.output_order()
        self.has_order = order is not None
        self.place = {name: order.index(name) if order else 0 for name in outputs}
        self.states_read = {
            name: {state for state, link in output.links.items() if link.is_read}
            for name, output in outputs.items()
        }

    def link(self, state: str, output: str) -> Link:
        return self.outputs[output].links[state]

    def label(self, output: str) -> str:
        return self.program.output_labels.get(output, output)

    def likeness(self, state: str, output: str) -> int:
        return names.likeness(state, self.label(output))

    def name_score(self, state: str, output: str) -> int:
        score = 2 * self.likeness(state, output)
        if names.names_state(self.label(output)):
            return score + 1
        return score - 1 if names.names_result(self.label(output)) else score


@dataclass(eq=False)
class _Choice:
    """An output for each of some states."""

    signs: _Signs
    outputs: dict[str, str]

    @cached_property
    def links(self) -> list[Link]:
        return [self.signs.link(*pair) for pair in self.outputs.items()]

    @cached_property
    def values(self) -> dict[str, bytes]:
        return {state: self.signs.outputs[name].values for state, name in self.outputs.items()}

    @cached_property
    def name_score(self) -> int:
        return sum(self.signs.name_score(*pair) for pair in self.outputs.items())

    @cached_property
    def mixings(self) -> int:
        return sum(link.mixings for link in self.links)

    @cached_property
    def crossings(self) -> int:
        """States that come out in another order than they go in. 0 if that order is lost."""
        order = names.in_model_order(list(self.outputs), self.signs.program.shuffles_inputs)
        places = [self.signs.place[self.outputs[state]] for state in order or []]
        return sum(first > second for first, second in combinations(places, 2))

    @cached_property
    def results(self) -> set[str]:
        return self.signs.outputs.keys() - set(self.outputs.values())

    @cached_property
    def useless(self) -> set[str]:
        """States that would never leave 0, or that no result would ever depend on."""
        waiting, needed = list(self.results or self.signs.outputs), set[str]()
        while waiting:
            states = self.signs.states_read[waiting.pop()] - needed
            needed |= states
            waiting += [self.outputs[state] for state in states if state in self.outputs]
        pairs = zip(self.outputs, self.links, strict=True)
        return {state for state, link in pairs if link.stays_zero or state not in needed}

    @cached_property
    def undriven(self) -> int:
        """The number of states that the data would never reach."""
        left = {s for s, name in self.outputs.items() if not self.signs.outputs[name].reads_data}
        while reached := {s for s in left if self.signs.states_read[self.outputs[s]] - left}:
            left -= reached
        return len(left)

    def has_results_of(self, other: "_Choice") -> bool:
        return sorted(self.values.values()) == sorted(other.values.values())

    def wins_against(self, other: "_Choice") -> bool:
        if self.values == other.values:
            return True
        by_names = self.name_score - other.name_score
        if self.has_results_of(other):
            by_order = other.crossings - self.crossings
            by_arithmetic = len(other.useless) - len(self.useless) or other.mixings - self.mixings
            if by_order > 0 and not by_arithmetic:
                by_arithmetic = round(other._distance() - self._distance())
        else:
            by_order = self._lateness() - other._lateness()
            by_arithmetic = len(other.useless) - len(self.useless)
            if self.signs.has_order and not by_arithmetic:  # hints are too weak to stand alone
                by_arithmetic = self._has_likelier_results(other)
        if by_names:
            return by_names > 0 and (by_order >= 0 or by_arithmetic > 0)
        return by_order >= 0 and by_arithmetic > 0

    def _distance(self) -> float:
        return sum(link.distance for link in self.links)

    def _lateness(self) -> int:
        return sum(self.signs.place[name] for name in self.outputs.values())

    def _has_likelier_results(self, other: "_Choice") -> int:
        """Above 0 if so, and below if the other has. 0 if the hints are silent, or disagree."""
        ours, theirs = (
            [self.signs.outputs[name] for name in choice.outputs.values()]
            for choice in (self, other)
        )
        used = sum(y.is_computed_from for y in ours) - sum(y.is_computed_from for y in theirs)
        activated = sum(y.is_activated for y in ours) - sum(y.is_activated for y in theirs)
        hints = [other.mixings - self.mixings, other.undriven - self.undriven, used or activated]
        return int(np.sign(max(hints)) + np.sign(min(hints)))

    def rival(self, other: "_Choice") -> Rival:
        differing = {s: name for s, name in other.outputs.items() if self.outputs.get(s) != name}
        has_no_place = self.has_results_of(other) or not self.signs.has_order
        return Rival(differing, is_weak=has_no_place and other.name_score <= self.name_score)

    def confirms(self, state: str) -> bool:
        """Whether more than its shape shows the input to be state, and not data."""
        name = self.outputs[state]
        label, output = self.signs.label(name), self.signs.outputs[name]
        is_near = self.signs.link(state, name).mixings <= 1
        if self.signs.likeness(state, name):
            # With no other result, `temp_in` and `temp_out` may be a reading and the answer.
            return bool(self.results) or is_near or names.names_state(state)
        if names.names_state(state) and is_near:
            return True
        if not self.results or state in self.useless or names.names_result(label):
            return False
        is_named = names.names_state(state) or names.names_state(label)
        return is_near or is_named or output.is_computed_from


def _best(signs: _Signs, states: list[str], outputs: list[str]) -> tuple[_Choice, list[_Choice]]:
    """For states and outputs of one shape: a pairing, and those that it does not win against."""
    costs = np.zeros((len(states), max(len(states), len(outputs))))  # spare columns mean no output
    for row, state in enumerate(states):
        for column, output in enumerate(outputs):
            costs[row, column] = signs.link(state, output).distance
            costs[row, column] -= 2 * UNRELATED * signs.name_score(state, output)
            costs[row, column] -= column / (MIXING * len(outputs))  # settles only ties
    in_order = list(range(costs.shape[1]))[-len(states) :]
    choices = []
    for columns in dict.fromkeys(map(tuple, [*_cheapest(costs), in_order])):
        pairs = zip(states, columns, strict=True)
        choices.append(_Choice(signs, {s: outputs[c] for s, c in pairs if c < len(outputs)}))

    contests = []
    for favourite in [*choices[:MOST_FAVOURITES], choices[-1]]:
        contests.append((favourite, [c for c in choices if not favourite.wins_against(c)]))
        if not contests[-1][1]:
            break
    return min(contests, key=lambda contest: len(contest[1]))


def _cheapest(costs: np.ndarray) -> list[list[int]]:
    """Ways to give each row a column of its own, the cheapest first, by a beam search."""
    taken, totals = np.zeros((1, 0), int), np.zeros(1)
    for row in costs:
        longer = totals[:, None] + row
        np.put_along_axis(longer, taken, np.inf, axis=1)
        kept = longer.argsort(axis=None, kind="stable")[:MOST_PAIRINGS]
        ways, columns = np.unravel_index(kept[np.isfinite(longer.flat[kept])], longer.shape)
        taken, totals = np.column_stack([taken[ways], columns]), longer[ways, columns]
    return taken.tolist()
