"""Weigh one pairing of states and outputs against another.

A model file does not say which output is which state's next value, and a check against its runtime
would only repeat a wrong guess. So three signs are asked:

- Names: `hidden` goes with `next_hidden`, and not with `output`.
- Order: results come before states, and states come out in the order in which they go in.
- Arithmetic: a state's next value is computed directly from it, and results are computed from that.
"""

from collections import Counter
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from edgernn.importers.wiring import names
from edgernn.importers.wiring.dependence import Link, OutputFacts
from edgernn.importers.wiring.program import Program


class PairingEvidence:
    """What a model shows of each state and each output, whichever way they are paired."""

    def __init__(self, program: Program, outputs: dict[str, OutputFacts]) -> None:
        self.outputs, self.shuffles_inputs = outputs, program.shuffles_inputs
        self.labels = {name: program.output_labels.get(name, name) for name in outputs}
        order = program.output_order()
        self.has_order = order is not None
        self.places = {name: order.index(name) if order else 0 for name in outputs}
        self.states_read = {
            name: {state for state, link in output.links.items() if link.is_read}
            for name, output in outputs.items()
        }

    def link(self, state: str, output: str) -> Link:
        return self.outputs[output].links[state]

    def likeness(self, state: str, output: str) -> int:
        return names.likeness(state, self.labels[output])

    def name_score(self, state: str, output: str) -> int:
        return names.pair_score(state, self.labels[output])


@dataclass(eq=False)
class Proposal:
    """An output for each of some states."""

    evidence: PairingEvidence
    outputs: dict[str, str]  # by state

    def wins_against(self, other: "Proposal") -> bool:
        """Names win if the order or the arithmetic agrees. Without names, those two must agree."""
        if self._values == other._values:
            return True
        # Each of these is above 0 if it speaks for this proposal, and below 0 if for the other.
        by_names = self.name_score - other.name_score
        by_arithmetic = len(other._useless) - len(self._useless)
        if self.hands_back_same_outputs(other):
            by_order = other.crossings - self.crossings
            by_arithmetic = by_arithmetic or other._mixings - self._mixings
            if by_order > 0 and not by_arithmetic:
                by_arithmetic = round(other._distance - self._distance)
        else:
            by_order = self._lateness - other._lateness
            if self.evidence.has_order and not by_arithmetic:  # hints are too weak to stand alone
                by_arithmetic = self._hints_against(other)
        if by_names:
            return by_names > 0 and (by_order >= 0 or by_arithmetic > 0)
        return by_order >= 0 and by_arithmetic > 0

    def hands_back_same_outputs(self, other: "Proposal") -> bool:
        return self._value_counts == other._value_counts

    def confirms(self, state: str) -> bool:
        """Whether more than its shape shows the input to be state, and not data."""
        evidence, output = self.evidence, self.outputs[state]
        label, is_near = evidence.labels[output], evidence.link(state, output).mixings <= 1
        if evidence.likeness(state, output):
            # With no other result, `temp_in` and `temp_out` may be a reading and the answer.
            return bool(self._results) or is_near or names.names_state(state)
        if names.names_state(state) and is_near:
            return True
        if not self._results or state in self._useless or names.names_result(label):
            return False
        is_named = names.names_state(state) or names.names_state(label)
        return is_near or is_named or evidence.outputs[output].is_computed_from

    @cached_property
    def links(self) -> list[Link]:
        return [self.evidence.link(state, output) for state, output in self.outputs.items()]

    @cached_property
    def name_score(self) -> int:
        return sum(self.evidence.name_score(*pair) for pair in self.outputs.items())

    @cached_property
    def _values(self) -> dict[str, bytes]:
        return {state: self.evidence.outputs[name].values for state, name in self.outputs.items()}

    @cached_property
    def _value_counts(self) -> dict[bytes, int]:
        return dict(Counter(self._values.values()))

    @cached_property
    def _results(self) -> set[str]:
        """The outputs that are not handed back."""
        return self.evidence.outputs.keys() - set(self.outputs.values())

    @cached_property
    def _mixings(self) -> int:
        return sum(link.mixings for link in self.links)

    @cached_property
    def _distance(self) -> float:
        return sum(link.distance for link in self.links)

    @cached_property
    def _lateness(self) -> int:
        """It is greatest if the states come after the results."""
        return sum(self.evidence.places[name] for name in self.outputs.values())

    @cached_property
    def crossings(self) -> int:
        """Pairs of states that come out in another order than they go in. 0 if that is lost."""
        order = names.in_model_order(list(self.outputs), self.evidence.shuffles_inputs) or []
        places = np.array([self.evidence.places[self.outputs[state]] for state in order])
        return int(np.triu(places[:, None] > places).sum())

    @cached_property
    def _useless(self) -> set[str]:
        """States that would never leave 0, or that no result would ever depend on."""
        waiting, needed = list(self._results or self.evidence.outputs), set[str]()
        while waiting and not needed.issuperset(self.outputs):
            states = self.evidence.states_read[waiting.pop()] - needed
            needed |= states
            waiting += [self.outputs[state] for state in states if state in self.outputs]
        pairs = zip(self.outputs, self.links, strict=True)
        return {state for state, link in pairs if link.stays_zero or state not in needed}

    @cached_property
    def _undriven(self) -> int:
        """The number of states that the data would never reach."""
        facts, states_read = self.evidence.outputs, self.evidence.states_read
        left = {state for state, name in self.outputs.items() if not facts[name].reads_data}
        while reached := {state for state in left if states_read[self.outputs[state]] - left}:
            left -= reached
        return len(left)

    def _hints_against(self, other: "Proposal") -> int:
        """Above 0 if this one's outputs look more like state, and below 0 if the other's do.

        It is 0 if the hints are silent, or disagree.
        """
        ours = [self.evidence.outputs[name] for name in self.outputs.values()]
        theirs = [self.evidence.outputs[name] for name in other.outputs.values()]
        used = sum(y.is_computed_from for y in ours) - sum(y.is_computed_from for y in theirs)
        activated = sum(y.is_activated for y in ours) - sum(y.is_activated for y in theirs)
        hints = other._mixings - self._mixings, other._undriven - self._undriven, used or activated
        return int(np.sign(max(hints)) + np.sign(min(hints)))
