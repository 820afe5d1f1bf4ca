"""Find the cheapest integer model that stays close to the float graph."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from edgernn.graph import floating
from edgernn.graph.buffers import Arrays, thinned
from edgernn.graph.model import FloatGraph, IntegerModel
from edgernn.quantizer.calibration import calibrate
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
from edgernn.quantizer.inputs import plan_input
from edgernn.quantizer.nodes import is_large_table
from edgernn.quantizer.translate import translate

# For each refinement: the distance from float that calls for it, and the share of that distance
# that it must reach to be kept. Unseen inputs can come out twice as far off, and 3% is the limit.
THRESHOLDS = {Refinement.GAINS: (0.01, 0.85), Refinement.ECHO: (0.015, 0.75)}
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
    expected: Arrays  # the float outputs that it was measured against

    @property
    def refined_layers(self) -> list[str]:
        return sorted(layer for layer, refinement in self.refinements.items() if refinement)


def quantize(
    graph: FloatGraph,
    data: CalibrationData,
    io: Literal["int16", "int8"] = "int16",
    input_grid: float = 0,
) -> Quantized:
    statistics = calibrate(graph, thinned(data.runs, CALIBRATION_SEQUENCES))
    plans = {p.name: plan_input(graph, p, data, io, input_grid) for p in graph.inputs}
    trial = thinned(data.runs, TRIAL_SEQUENCES)
    expected = float_outputs(graph, trial)

    def attempt(refinements: dict[str, Refinement]) -> Quantized:
        model = translate(graph, statistics, plans, io, refinements)
        actual = reference_outputs(model, trial)
        loss = max(distance(actual[name], expected[name]) for name in expected)
        loss = max(loss, feature_distance(model, actual, expected))
        errors = output_distance(graph, actual, expected), largest_error(actual, expected)
        return Quantized(model, *errors, loss, refinements, expected)

    layers = _costliest_first(graph)
    best, allowed = attempt({}), 0.0
    for refinement, (needed_above, share) in THRESHOLDS.items():
        if best.loss > needed_above and layers:
            refined = attempt(dict.fromkeys(layers, refinement))
            if refined.loss <= share * best.loss:
                best, allowed = refined, max(GIVE_BACK * refined.loss, 0.75 * needed_above)

    # Every layer has the refinement so far. Take it back from those where it does not matter.
    for layer in layers:
        while best.refinements.get(layer):
            lower = best.refinements | {layer: Refinement(best.refinements[layer] - 1)}
            cheaper = attempt(lower) if any(lower.values()) else None
            if cheaper is None or cheaper.loss > allowed:
                break
            best = cheaper
    return best


def _costliest_first(graph: FloatGraph) -> list[str]:
    """The layers that can be refined, by the number of their weights."""
    sizes: dict[str, int] = {}
    for node in graph.nodes:
        if isinstance(node, floating.Dense | floating.Cell) or is_large_table(node):
            arrays = [field for field in vars(node).values() if isinstance(field, np.ndarray)]
            sizes[node.layer] = sizes.get(node.layer, 0) + sum(array.size for array in arrays)
    return sorted(sizes, key=lambda layer: -sizes[layer])
