"""Tell the data from the state, where the data has the shape of several inputs, or ask the user.

The arithmetic may not tell: x and h enter the gates of a spelt-out LSTM in just the same way.
"""

import shlex
from dataclasses import dataclass

from edgernn.errors import InputError
from edgernn.importers.wiring import names
from edgernn.importers.wiring.reading import Reading

ALIKE = 2  # what it counts that an output has a state's name; a word such as `hidden` counts 1
MOST_OPTIONS = 24  # lines of them in a message


def settled_reading(readings: list[Reading]) -> Reading:
    """Each gives the data to other inputs. Raises unless the signs settle all of the wiring."""
    signs = {reading: _signs_of(reading, readings) for reading in readings}
    for reading in readings:
        others = (signs[other] for other in readings if other is not reading)
        if all(map(signs[reading].wins_against, others)):
            _check_pairs(reading)
            return reading
    inputs = " or ".join(dict.fromkeys(repr(name) for each in readings for name in each.layouts))
    raise InputError(
        f"The data could be for the input {inputs}, and the model's names and order do not settle "
        f"which. Give a .npz with an array under the name of each input that is data, or name the "
        f"state with one of:{_options(readings)}"
    )


@dataclass(frozen=True)
class _Signs:
    """What speaks for a reading. More is better in each."""

    named_states: int  # what the states' names count
    named_data: int  # inputs such as `x` that get data
    data_first: int  # minus the places of the inputs that get data
    cells: int  # states that a cell starts from, and hands on
    exact_shapes: int  # states whose next value can be handed back with no reshaping
    carried: int  # states that reach their next value element by element
    in_order: int  # minus the pairs of states that come out in another order than they go in
    is_settled: bool  # its pairing has no rivals
    has_results_first: bool

    def wins_against(self, other: "_Signs") -> bool:
        """Cells decide, unless names are against them. Then come names, and last the order."""
        by_states = self.named_states - other.named_states
        by_data = self.named_data - other.named_data
        if by_states + by_data < 0:
            return False
        if self.cells != other.cells:
            return self.cells > other.cells
        # Names outweigh the order only if two of them agree, as `h` and `x`, or `h` and `next_h`.
        are_clear = by_states > ALIKE or (by_states > 0 and by_data > 0)
        if by_states + by_data > 0 and (are_clear or self.data_first >= other.data_first):
            return True
        return self._wins_by_order(other)

    def _wins_by_order(self, other: "_Signs") -> bool:
        """The first input is the data only if nothing speaks for another."""
        if self.data_first < other.data_first or self.exact_shapes < other.exact_shapes:
            return False
        if other.is_settled and (other.carried > self.carried or other.in_order > self.in_order):
            return False
        if self.exact_shapes > other.exact_shapes:
            return True
        # A model that returns its state first may well take it first.
        return self.data_first > other.data_first and self.has_results_first


def _signs_of(reading: Reading, readings: list[Reading]) -> _Signs:
    wired, program = reading.latest, reading.program
    contested = [name for name in program.inputs if any(name in r.layouts for r in readings)]
    order = names.in_model_order(contested, program.shuffles_inputs) or []
    outputs = {state: pair.outputs[0] for state, pair in wired.pairs.items()}
    alike = {s for s, y in outputs.items() if names.likeness(s, program.output_labels.get(y, y))}
    are_states = [name in wired.pairing.handed_back for name in program.output_order() or []]
    return _Signs(
        named_states=ALIKE * len(alike) + sum(map(names.names_state, reading.first_states)),
        named_data=sum(map(names.names_data, reading.layouts)),
        data_first=-sum(place for place, name in enumerate(order) if name in reading.layouts),
        cells=len(wired.cell_states),
        exact_shapes=sum(
            wired.pairs[state].places.shape == wired.output_shapes[output]
            for state, output in outputs.items()
        ),
        carried=wired.pairing.carried,
        in_order=-wired.pairing.crossings,
        is_settled=not wired.rivals and not wired.unconfirmed,
        has_results_first=are_states == sorted(are_states),
    )


def _check_pairs(reading: Reading) -> None:
    wired = reading.latest
    if wired.unconfirmed:
        name = wired.unconfirmed[0]
        raise InputError(
            f"The input {name!r} gets no data, and the model does not show that it is state. If it "
            "is data, give the calibration as a .npz with an array for each such input, or fix it "
            f"with --set {shlex.quote(name)}=VALUE. If it is state, give:{_options([reading])}"
        )
    if wired.rivals:
        raise InputError(
            "The model's state can be paired in more than one way, and its names, order and "
            "arithmetic do not agree on one. Name the output that you hand back as each state, "
            f"with one of:{_options([reading])}"
        )


def _options(readings: list[Reading]) -> str:
    """A line of --state options for each wiring that is left."""
    lines = []
    for wired in (reading.latest for reading in readings):
        best = {s: pair.outputs[0] for s, pair in wired.pairs.items() if len(pair.outputs) == 1}
        for outputs in [best, *(best | rival.outputs for rival in wired.rivals)]:
            pairs = (shlex.quote(f"{state}={output}") for state, output in outputs.items())
            lines.append(" ".join(f"--state {pair}" for pair in pairs))
    lines = list(dict.fromkeys(filter(None, lines)))
    if len(lines) > MOST_OPTIONS:
        lines[MOST_OPTIONS:] = ["or any other pairs of equal shapes"]
    return "".join(f"\n  {line}" for line in lines or ["--state INPUT=OUTPUT"])
