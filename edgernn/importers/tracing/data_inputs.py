"""Tell the data from the state, where the data has the shape of several inputs.

The arithmetic may not tell: x and h enter the gates of a spelt-out LSTM in just the same way.
"""

import re

from edgernn.errors import InputError
from edgernn.importers.tracing.reading import Reading

# On the scale of the distances between pairs.
NOT_FIRST = 1.5
RESHAPED = 2  # an output that could not be handed back as it is
NAMED_AS_STATE = 2
STATE_NAME = re.compile(r"state|hidden|cache|memory|prev|(\b|_)(h|c|hx|cx)(\b|_|\d)", re.IGNORECASE)


def likeliest(readings: list[Reading]) -> Reading:
    """Each gives the data to other inputs, and they come in the file's order."""
    first = _first(readings)
    costs = {own: _cost(own) + NOT_FIRST * (own is not first) for own in readings}
    best = [own for own in readings if costs[own] == min(costs.values())]
    if len(best) > 1 and first is None:
        names = " or ".join(repr(name) for own in best for name in own.layouts)
        raise InputError(
            f"The data could be for the input {names}. Give a .npz whose array has the name of "
            "the right one, or name the state with --state IN=OUT."
        )
    return best[0]


def _first(readings: list[Reading]) -> Reading | None:
    """That whose inputs came first in the model, if the file still shows it."""
    if not readings[0].program.shuffles_inputs:
        return readings[0]
    names = [name for own in readings for name in own.layouts]
    if len({re.sub(r"[_\d]", "", name) for name in names}) > 1:  # so Keras did not number them
        return None
    return min(readings, key=lambda own: sorted(map(_numbers_in, own.layouts)))


def _numbers_in(name: str) -> list[int]:
    return list(map(int, re.findall(r"\d+", name)))


def _cost(reading: Reading) -> float:
    cost = NAMED_AS_STATE * sum(1.0 for name in reading.layouts if STATE_NAME.search(name))
    for pair in reading.latest.pairs.values():
        output = reading.latest.tape.outputs[pair.outputs[0]]
        cost += pair.distance + RESHAPED * (pair.places.shape != output.shape)
    return cost
