"""Find the cheapest integer model that stays close to the float graph."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from itertools import accumulate
from typing import Literal

import numpy as np

from edgernn.graph import floating
from edgernn.graph.buffers import Arrays, thinned
from edgernn.graph.model import FloatGraph, IntegerModel
from edgernn.quantizer.calibration import Statistics, calibrate
from edgernn.quantizer.calibration_data import CalibrationData
from edgernn.quantizer.distance import (
    distance,
    feature_distance,
    float_outputs,
    largest_error,
    output_distance,
    reference_outputs,
)
from edgernn.quantizer.formats import Refinement
from edgernn.quantizer.inputs import InputPlan, plan_input
from edgernn.quantizer.nodes import is_large_table
from edgernn.quantizer.translate import translate

# For each refinement: the distance from float that calls for it, and the share of that distance
# that it must reach to be kept. Unseen inputs can come out twice as far off, and 3% is the limit.
THRESHOLDS = {Refinement.GAINS: (0.01, 0.85), Refinement.ECHO: (0.015, 0.75)}
FINE_ABOVE, FINE_SHARE = 0.02, 0.85  # the same for fine formats, which are tried after those
STRAINED_ABOVE = 0.005  # in place of FINE_ABOVE, for a model that strains its formats
LARGE_CELL_STATE = 64  # from here on, c in one format is 16 times coarser than tanh's argument
SMALL_MODEL, ECHO_BUDGET = 100_000, 0.1  # weights, and the share of more that may have echoes
GIVE_BACK = 1.1  # a layer loses a refinement if the distance grows by no more than this
CALIBRATION_SEQUENCES = 512  # more are thinned out, though all count towards the input's range
TRIAL_SEQUENCES = 256


@dataclass(frozen=True)
class Quantized:
    model: IntegerModel
    distance: float  # from float, on calibration data
    largest_error: float  # of any output value, in its own units
    # Stricter than the distance: a faint probability, and each output that has units of its own,
    # is judged by its own spread.
    loss: float
    refinements: dict[str, Refinement]  # by layer
    is_fine: bool  # as in translate
    expected: Arrays  # the float outputs that it was measured against

    @property
    def refined_layers(self) -> list[str]:
        return sorted(layer for layer, refinement in self.refinements.items() if refinement)


Attempt = Callable[[dict[str, Refinement], bool], Quantized]


def quantize(
    graph: FloatGraph,
    data: CalibrationData,
    io: Literal["int16", "int8"] = "int16",
    input_grid: float = 0,
) -> Quantized:
    statistics = calibrate(graph, thinned(data.runs, CALIBRATION_SEQUENCES))
    trial = thinned(data.runs, TRIAL_SEQUENCES)
    expected = float_outputs(graph, trial)

    @cache
    def plans(is_fine: bool) -> dict[str, InputPlan]:
        return {p.name: plan_input(graph, p, data, io, input_grid, is_fine) for p in graph.inputs}

    def attempt(refinements: dict[str, Refinement], is_fine: bool) -> Quantized:
        model = translate(graph, statistics, plans(is_fine), io, refinements, is_fine)
        actual = reference_outputs(model, trial)
        loss = max(distance(actual[name], expected[name]) for name in expected)
        loss = max(loss, feature_distance(model, actual, expected))
        errors = output_distance(graph, actual, expected), largest_error(actual, expected)
        return Quantized(model, *errors, loss, refinements, is_fine, expected)

    sizes = _sizes(graph)
    best, allowed = attempt({}, False), 0.0
    for refinement, (needed_above, share) in THRESHOLDS.items():
        if best.loss > needed_above and sizes:
            refined = attempt(dict.fromkeys(sizes, refinement), False)
            if refined.loss <= share * best.loss:
                best, allowed = refined, max(GIVE_BACK * refined.loss, 0.75 * needed_above)
    fine_above = STRAINED_ABOVE if _strains_formats(graph, statistics) else FINE_ABOVE
    if best.loss > fine_above and sizes:
        fine = _with_fine_formats(attempt, sizes)
        # It need not win by much where it also spares a large model its echoes.
        spares = Refinement.ECHO in best.refinements.values() and sum(sizes.values()) > SMALL_MODEL
        if fine.loss <= (GIVE_BACK if spares else FINE_SHARE) * best.loss:
            best, allowed = fine, max(GIVE_BACK * fine.loss, 0.75 * THRESHOLDS[Refinement.ECHO][0])
    return _given_back(attempt, best, allowed)


def _strains_formats(graph: FloatGraph, statistics: Statistics) -> bool:
    """Whether one format for a whole value will do far worse on other data than it seems to."""
    cell_peaks = [statistics.peak(c) for node in graph.nodes for c in node.states[1:]]
    has_spectrum = any(isinstance(node, floating.Magnitude) for node in graph.nodes)
    return has_spectrum or max(cell_peaks, default=0) > LARGE_CELL_STATE


def _with_fine_formats(attempt: Attempt, sizes: dict[str, int]) -> Quantized:
    """An echo doubles a layer's cost, so a large model may have them only in its small layers."""
    plain = attempt(dict.fromkeys(sizes, Refinement.GAINS), True)
    total, (needed_above, share) = sum(sizes.values()), THRESHOLDS[Refinement.ECHO]
    budget = total if total <= SMALL_MODEL else ECHO_BUDGET * total
    spent = zip(reversed(sizes), accumulate(reversed(sizes.values())), strict=True)
    echoes = {layer: Refinement.ECHO for layer, weights in spent if weights <= budget}
    if plain.loss <= needed_above or not echoes:
        return plain
    echoed = attempt(plain.refinements | echoes, True)
    return echoed if echoed.loss <= share * plain.loss else plain


def _given_back(attempt: Attempt, best: Quantized, allowed: float) -> Quantized:
    """Take refinements back from the layers where they do not matter.

    Fine formats keep their gains, which guard quiet input that calibration may not have had.
    """
    least = Refinement.GAINS if best.is_fine else Refinement.NONE
    for layer in list(best.refinements):
        while best.refinements[layer] > least:
            lower = best.refinements | {layer: Refinement(best.refinements[layer] - 1)}
            cheaper = attempt(lower, best.is_fine) if any(lower.values()) else None
            if cheaper is None or cheaper.loss > allowed:
                break
            best = cheaper
    return best


def _sizes(graph: FloatGraph) -> dict[str, int]:
    """The number of weights in each layer that can be refined, the largest first."""
    sizes: dict[str, int] = {}
    for node in graph.nodes:
        if isinstance(node, floating.Dense | floating.Cell) or is_large_table(node):
            arrays = [field for field in vars(node).values() if isinstance(field, np.ndarray)]
            sizes[node.layer] = sizes.get(node.layer, 0) + sum(array.size for array in arrays)
    return dict(sorted(sizes.items(), key=lambda item: -item[1]))
