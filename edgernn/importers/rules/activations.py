"""Activations that an exporter has spelt out. They have many spellings, so values identify them."""

from collections.abc import Iterator
from contextlib import suppress

import numpy as np

from edgernn.importers.rules.algebra import Algebra, NoMatch
from edgernn.importers.tensors.functions import function_values, hard_sigmoid_named
from edgernn.importers.tensors.graph import TensorGraph
from edgernn.importers.tensors.ids import ZERO, are_constants
from edgernn.importers.tensors.in_frame import Apply, ByElement, Compare, Scale, Where
from edgernn.importers.tensors.interpreter import DEEPEST_PROBE, probe

# Those that take no parameter.
ACTIVATIONS = (
    *("sigmoid", "tanh", "elu", "selu", "gelu", "gelu_tanh", "hard_swish", "mish", "softplus"),
    *("softsign", "swish"),
)
GRID = np.sinh(np.linspace(-7, 7, 313))  # to 548, short of where exp overflows, and dense near 0
WIDE_GRID = np.sinh(np.linspace(-18, 18, 801))  # past any bound that a choice could mean
ABOVE, BELOW = (np.greater, np.greater_equal), (np.less, np.less_equal)
MOST_BRANCHES = 5  # of a spelling, at any one point
_ON_GRID = {name: function_values(name, GRID) for name in ACTIVATIONS}


def is_close(actual: np.ndarray, expected: np.ndarray) -> bool:
    """As close as constants in float32 allow."""
    return np.allclose(actual, expected, rtol=2e-5, atol=2e-6)


def spelt_out_activation(graph: TensorGraph, operation: ByElement) -> np.ndarray | None:
    """x * sigmoid(x)  ->  swish(x), and likewise any function that edgernn has."""
    for x in reversed(list(_sole_inputs(graph, operation))):
        y = probe(graph, operation.ids[:1], x[:1], GRID[:, None])[:, 0]
        ones = np.ones(len(x))
        if found := _function_with_values(y, may_leak=isinstance(operation, Where)):
            name, parameter = found
            return graph.add(Apply((x,), name, ones * parameter), like=operation)
        if ramp := _rising_ramp(y):
            slope, offset = ramp
            name = hard_sigmoid_named(slope, offset) or ""
            if not name:  # hard_sigmoid is clip(x / 6 + 1/2, 0, 1)
                stretched = Scale((x,), ones * 6 * slope, ones * (6 * offset - 3))
                name, x = "hard_sigmoid", graph.add(stretched, like=operation)
            return graph.add(Apply((x,), name, ones), like=operation)
    return None


def _function_with_values(y: np.ndarray, may_leak: bool) -> tuple[str, float] | None:
    """Its name and its parameter. A leaky relu that is no choice costs as little as it is."""
    for name, values in _ON_GRID.items():
        if is_close(y, values):
            return name, 1
    alpha, slope = -y[0], y[0] / GRID[0]
    if alpha > 0 and is_close(y, function_values("elu", GRID, alpha)):
        return "elu", alpha
    if may_leak and is_close(y, function_values("leaky_relu", GRID, slope)):
        return ("leaky_relu", slope) if slope else ("relu", 1)
    return None


def _rising_ramp(y: np.ndarray) -> tuple[float, float] | None:
    """The slope and offset of clip(slope * x + offset, 0, 1).

    One that falls is a GRU's 1 - z, which has to stay tied to its z.
    """
    is_between = (y > 1e-6) & (y < 1 - 1e-6)
    if is_between.sum() < 2 or not np.ptp(y) > 0.999:
        return None
    slope, offset = np.polyfit(GRID[is_between], y[is_between], 1)
    is_ramp = slope > 0 and is_close(y, np.clip(slope * GRID + offset, 0, 1))
    return (slope, offset) if is_ramp else None


def needless_choice(graph: TensorGraph, operation: Where) -> np.ndarray | None:
    """where(x > 20, x, softplus(x))  ->  softplus(x)

    Such a choice only spares floats their rounding, as in PyTorch's softplus and lerp.
    """
    branches = operation.operands[1:]
    for x in _sole_inputs(graph, operation):
        y = probe(graph, operation.ids[:1], x[:1], WIDE_GRID[:, None])
        for branch in branches:
            if is_close(probe(graph, branch[:1], x[:1], WIDE_GRID[:, None]), y):
                return branch
    with suppress(NoMatch):
        first, second = map(Algebra(graph, atoms=[]).expand, branches)
        if first.keys() == second.keys() and all(is_close(first[t], second[t]) for t in first):
            return branches[0]
    return None


def choice_of_slopes(graph: TensorGraph, operation: Where) -> np.ndarray | None:
    """where(x > 0, x, slopes * x)  ->  leaky_relu(x, slopes), with a slope for each element."""
    flags, *branches = operation.operands
    comparison = graph.source_of(flags)
    if not isinstance(comparison, Compare) or comparison.test not in (*ABOVE, *BELOW):
        return None
    x, bound = comparison.operands
    positive, negative = branches if comparison.test in ABOVE else branches[::-1]
    leak = graph.source_of(negative)
    if (bound != ZERO).any() or not isinstance(leak, Scale) or leak.offset.any():
        return None
    if not np.array_equal(positive, x) or not np.array_equal(leak.operands[0], x):
        return None
    return graph.add(Apply((x,), "leaky_relu", leak.gain), like=operation)


def _sole_inputs(graph: TensorGraph, operation: ByElement) -> Iterator[np.ndarray]:
    """Each vector of which the result is one function for all elements, by two or more steps."""
    frontier = [operation.ids]
    for steps in range(DEEPEST_PROBE):
        frontier.sort(key=lambda ids: ids[0])
        source = graph.source_of(frontier.pop())
        if not isinstance(source, ByElement):
            return
        constants = [value for value in source.settings.values() if isinstance(value, np.ndarray)]
        for x in source.operands:
            if are_constants(x):
                constants.append(x)
            elif not any(np.array_equal(x, other) for other in frontier):
                frontier.append(x)
        if any(map(np.ptp, constants)) or not 0 < len(frontier) <= MOST_BRANCHES:
            return
        if steps and len(frontier) == 1:
            yield frontier[0]
