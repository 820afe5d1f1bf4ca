"""Find the cheapest integer model that stays close to the float graph."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import accumulate, count, pairwise
from typing import Literal

import numpy as np

from edgernn.data.stand_ins import stand_ins
from edgernn.graph import floating
from edgernn.graph.buffers import Arrays, thinned
from edgernn.graph.model import FloatGraph, IntegerModel
from edgernn.messages import Pulse
from edgernn.quantizer.calibrated import Calibrated, FormatChoice, unbounded_grus
from edgernn.quantizer.calibration import Statistics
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
from edgernn.quantizer.nodes import is_large_table

# For each refinement: the distance from float that calls for it, and the share of that distance
# that it must reach to be kept. Unseen inputs can come out twice as far off, and 3% is the limit.
THRESHOLDS = {Refinement.GAINS: (0.01, 0.85), Refinement.ECHO: (0.015, 0.75)}
FINE_ABOVE, FINE_SHARE = 0.015, 0.85  # the same for fine formats, which are tried after those
STRAINED_ABOVE = 0.005  # in place of FINE_ABOVE, for a model that strains its formats
FINE_ECHO_ABOVE = 0.0075  # a model that needed fine formats is touchier on unseen inputs, too
LEAN_UP_TO = 0.02  # the distance that an always-on model takes rather than pay for any refinement
LARGE_STATE = 64  # from here on, a cell's state in one format has 6 fraction bits or fewer
SMALL_MODEL, ECHO_BUDGET = 100_000, 0.1  # weights, and the share of more that may have echoes
NARROWINGS = (2, 4, 8, 16, 32, 64, 128)
GIVE_BACK = 1.1  # a layer loses a refinement if the distance grows by no more than this
MOST_GROUPS = 16  # of layers that give back together. Each trial runs the whole model
UTMOST_CAUTION = 1000  # makes any loss large enough to call for every refinement
ALL_TRIED_ABOVE = 0.02  # a loss that is above every threshold, so the search has tried them all
FEWEST_ANSWERS, SPREAD_STAND_INS = 4, 16  # values that show a spread; sequences to add to fewer
TRIAL_SEQUENCES = 256


@dataclass(frozen=True)
class Quantized:
    model: IntegerModel
    distance: float  # from float, on the data that set its formats
    largest_error: float  # of any output value, in its own units
    # Stricter than the distance: a faint probability, and each output that has units of its own,
    # is judged by its own spread.
    loss: float
    choice: FormatChoice
    calibrated: Calibrated
    trial: Arrays  # the inputs that it was measured on
    typical: Arrays  # float outputs that show their spread: the trial's, unless those are too few

    def remade(self, runs: Arrays) -> IntegerModel:
        """The model that the same choice gives with these runs as all the calibration data."""
        return self.calibrated.on(runs).model(self.choice)

    @property
    def refined_layers(self) -> list[str]:
        return sorted(layer for layer, refinement in self.choice.refinements.items() if refinement)


Attempt = Callable[[FormatChoice], Quantized]


def quantize(
    graph: FloatGraph,
    data: CalibrationData,
    io: Literal["int16", "int8"] = "int16",
    input_grid: float = 0,
    is_always_on: bool = False,
) -> Quantized:
    """A model that `is_always_on` gives up a little accuracy to save instructions."""
    return _search(Calibrated(graph, data, io, input_grid), is_always_on, caution=1)


def more_careful(quantized: Quantized) -> Quantized | None:
    """With every refinement that helps, however close the model seems. None if all were tried."""
    if quantized.loss > ALL_TRIED_ABOVE:
        return None
    return _search(quantized.calibrated, is_always_on=False, caution=UTMOST_CAUTION)


def _search(calibrated: Calibrated, is_always_on: bool, caution: float) -> Quantized:
    """Each loss counts `caution` times."""
    graph, trial = calibrated.graph, thinned(calibrated.data.runs, TRIAL_SEQUENCES)
    expected = float_outputs(graph, trial)
    typical = _typical(graph, trial, expected)
    pulse, attempts = Pulse(), count(1)

    def attempt(choice: FormatChoice) -> Quantized:
        pulse.note(f"Choosing number formats: trial {next(attempts)}")
        model = calibrated.model(choice)
        actual = reference_outputs(model, trial)
        loss = max(distance(actual[name], expected[name]) for name in expected)
        gap = output_distance(graph, actual, expected, typical)
        largest = largest_error(actual, expected)
        loss = caution * max(loss, gap, feature_distance(model, actual, expected))
        return Quantized(model, gap, largest, loss, choice, calibrated, trial, typical)

    if is_always_on and (lean := attempt(FormatChoice({}, is_lean=True))).distance <= LEAN_UP_TO:
        return lean
    sizes = _sizes(graph)
    best, allowed = attempt(FormatChoice({})), 0.0
    for refinement, (needed_above, share) in THRESHOLDS.items():
        if best.loss > needed_above and sizes:
            refined = attempt(FormatChoice(dict.fromkeys(sizes, refinement)))
            if refined.loss <= share * best.loss:
                best, allowed = refined, max(GIVE_BACK * refined.loss, 0.75 * needed_above)
    fine_above = STRAINED_ABOVE if _strains_formats(graph, calibrated.statistics) else FINE_ABOVE
    if best.loss > fine_above and sizes:
        fine = _with_fine_formats(attempt, graph)
        # It need not be closer where it also spares a large model its echoes.
        has_echoes = Refinement.ECHO in best.choice.refinements.values()
        spares = has_echoes and sum(sizes.values()) > SMALL_MODEL
        if fine.loss <= (GIVE_BACK if spares else FINE_SHARE) * best.loss:
            best, allowed = fine, GIVE_BACK * fine.loss
    return _given_back(attempt, best, allowed)


def _typical(graph: FloatGraph, trial: Arrays, expected: Arrays) -> Arrays:
    """One answer to one long sequence has no spread, so stand-ins show what it would be."""
    if graph.stateful or min(y.size for y in expected.values()) >= FEWEST_ANSWERS:
        return expected
    made = float_outputs(graph, stand_ins(graph.inputs, trial, SPREAD_STAND_INS))
    return {name: np.concatenate([y, made[name]]) for name, y in expected.items()}


def _strains_formats(graph: FloatGraph, statistics: Statistics) -> bool:
    """Whether one format for a whole value will do far worse on other data than it seems to."""
    states = [c for node in graph.nodes for c in node.states[1:]] + unbounded_grus(graph)
    has_spectrum = any(isinstance(node, floating.Magnitude) for node in graph.nodes)
    return has_spectrum or max(map(statistics.peak, states), default=0) > LARGE_STATE


def _with_fine_formats(attempt: Attempt, graph: FloatGraph) -> Quantized:
    sizes, (_, share) = _sizes(graph), THRESHOLDS[Refinement.ECHO]
    plain = attempt(FormatChoice(dict.fromkeys(sizes, Refinement.GAINS), is_fine=True))
    if plain.loss <= FINE_ECHO_ABOVE and not unbounded_grus(graph):
        return plain
    # An echo doubles a layer's cost, so a large model may have them only in its small layers.
    total = sum(sizes.values())
    budget = total if total <= SMALL_MODEL else ECHO_BUDGET * total
    spent = zip(reversed(sizes), accumulate(reversed(sizes.values())), strict=True)
    echoes = {layer: Refinement.ECHO for layer, weights in spent if weights <= budget}
    choice = replace(plain.choice, refinements=plain.choice.refinements | echoes)
    best = attempt(choice) if echoes else plain
    if unbounded_grus(graph):
        # Such a state may run away on inputs that the model rejects anyway. Each range is also
        # judged by the next one, which is half as wide, so that some headroom is known to be left.
        ladder = [best, *(attempt(replace(choice, narrowing=n)) for n in NARROWINGS)]
        best = min(pairwise(ladder), key=lambda pair: pair[0].loss + pair[1].loss)[0]
    return best if best.loss <= share * plain.loss else plain


def _given_back(attempt: Attempt, best: Quantized, allowed: float) -> Quantized:
    """Take refinements back from the layers where they do not matter.

    Fine formats keep their gains, which guard quiet input that calibration may not have had.
    """
    least = Refinement.GAINS if best.choice.is_fine else Refinement.NONE
    for layers in _groups(_sizes(best.calibrated.graph)):
        while (highest := max(best.choice.refinements.get(name, least) for name in layers)) > least:
            lowered = (name for name in layers if best.choice.refinements[name] == highest)
            lower = best.choice.refinements | dict.fromkeys(lowered, Refinement(highest - 1))
            if not any(lower.values()):
                break
            cheaper = attempt(replace(best.choice, refinements=lower))
            if cheaper.loss > allowed:
                break
            best = cheaper
    return best


def _groups(sizes: dict[str, int]) -> list[list[str]]:
    """Each layer by itself, or in a deep model, groups with about equal numbers of weights."""
    if len(sizes) <= MOST_GROUPS:
        return [[layer] for layer in sizes]
    groups: dict[int, list[str]] = defaultdict(list)
    total, weights_before = sum(sizes.values()), 0
    for layer, size in sizes.items():
        groups[MOST_GROUPS * weights_before // total].append(layer)
        weights_before += size
    return list(groups.values())


def _sizes(graph: FloatGraph) -> dict[str, int]:
    """The number of weights in each layer that can be refined, the largest first."""
    sizes: dict[str, int] = {}
    for node in graph.nodes:
        if isinstance(node, floating.Dense | floating.Cell) or is_large_table(node):
            arrays = [field for field in vars(node).values() if isinstance(field, np.ndarray)]
            sizes[node.layer] = sizes.get(node.layer, 0) + sum(array.size for array in arrays)
    return dict(sorted(sizes.items(), key=lambda item: -item[1]))
