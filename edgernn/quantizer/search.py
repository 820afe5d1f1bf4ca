"""Find the cheapest integer model that stays close to the float graph."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from edgernn.engines.chain import Arrays
from edgernn.graph import floating
from edgernn.graph.integer import IntegerModel
from edgernn.quantizer.calibration import calibrate
from edgernn.quantizer.distance import float_outputs, output_distance, reference_outputs
from edgernn.quantizer.inputs import plan_input
from edgernn.quantizer.translate import translate
from edgernn.quantizer.vectors import is_large_table

CLOSE_ENOUGH = 0.012  # below this distance from float, no layer pays for refinement
WORTHWHILE = 0.9  # a layer is refined only if that brings the distance down to this share
CALIBRATION_SEQUENCES = 512  # more are thinned out, though all count towards the input's range
TRIAL_SEQUENCES = 128


@dataclass(frozen=True)
class Quantized:
    model: IntegerModel
    distance: float  # from float, on calibration data
    refined_layers: frozenset[str]


def thinned(inputs: Arrays, most: int) -> Arrays:
    """At most this many sequences, evenly spaced."""
    count = len(next(iter(inputs.values())))
    chosen = np.linspace(0, count - 1, min(count, most)).astype(int)
    return {name: array[chosen] for name, array in inputs.items()}


def quantize(
    graph: floating.FloatGraph,
    inputs: Arrays,
    io: Literal["int16", "int8"] = "int16",
    input_grid: float = 0,
) -> Quantized:
    statistics = calibrate(graph, thinned(inputs, CALIBRATION_SEQUENCES))
    plans = {p.name: plan_input(graph, p, inputs[p.name], io, input_grid) for p in graph.inputs}
    trial = thinned(inputs, TRIAL_SEQUENCES)
    expected = float_outputs(graph, trial)

    def attempt(refined: frozenset[str]) -> Quantized:
        model = translate(graph, statistics, plans, io, refined)
        return Quantized(model, output_distance(reference_outputs(model, trial), expected), refined)

    plain = attempt(frozenset())
    if plain.distance <= CLOSE_ENOUGH:
        return plain
    layers = dict.fromkeys(
        node.layer
        for node in graph.nodes
        if isinstance(node, floating.Dense | floating.Cell) or is_large_table(node)
    )
    # Refine every layer, then take back each refinement that turns out not to matter.
    best = attempt(frozenset(layers))
    if best.distance > WORTHWHILE * plain.distance:
        return plain
    allowed = max(best.distance / WORTHWHILE, CLOSE_ENOUGH)
    for layer in layers:
        if len(best.refined_layers) > 1:
            cheaper = attempt(best.refined_layers - {layer})
            best = cheaper if cheaper.distance <= allowed else best
    return best
