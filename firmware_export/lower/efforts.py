"""The effort of a loop that applies activations, for the estimates."""

from collections.abc import Sequence

from edgernn.graph.integer import Activation
from firmware_export.plan import Effort

# Beyond a table look-up.
_OPERATIONS = {"linear": 0, "relu": 1, "tanh": 0, "sigmoid": 1, "hard_sigmoid": 4}


def loop_effort(
    elements: int, activations: Sequence[Activation], operations: int, roundings: int = 0
) -> Effort:
    """`operations` and `roundings` are those for one element, apart from its activations."""
    for activation in activations:
        shifts = (activation.input_shift, activation.output_shift, activation.slope)
        roundings += sum(shift != 0 for shift in shifts)
        operations += _OPERATIONS[activation.function]
    sigmoids = sum(activation.function in ("sigmoid", "tanh") for activation in activations)
    return Effort(elements=elements, operations=operations, roundings=roundings, sigmoids=sigmoids)
