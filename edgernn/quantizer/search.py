"""Find the cheapest integer model that stays close to the float graph.

The search raises every layer to the next precision for as long as the model is too far off and
that helps. It then lowers the layers again that gain least for what they cost.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Literal

import numpy as np

from edgernn.data.stand_ins import stand_ins
from edgernn.graph.buffers import Arrays, thinned
from edgernn.graph.model import FloatGraph, IntegerModel
from edgernn.messages import Pulse
from edgernn.quantizer.calibrated import Calibrated
from edgernn.quantizer.calibration import unbounded_grus
from edgernn.quantizer.calibration_data import CalibrationData
from edgernn.quantizer.distance import (
    distance,
    feature_distance,
    float_outputs,
    largest_error,
    output_distance,
    reference_outputs,
)
from edgernn.quantizer.precision import FormatChoice, Precision
from edgernn.quantizer.prices import layer_prices, layers_with_a_choice, products_of
from edgernn.quantizer.trials import affordable_trials, quick_trial

# The distance from float that calls for each precision. Unseen inputs can come out twice as far
# off. A model with a wide range is touchier still, and has half of these.
NEEDED_ABOVE = {Precision.SCALED: 0.012, Precision.RESIDUAL: 0.015}
KEPT_SHARE = {Precision.SCALED: 0.85, Precision.RESIDUAL: 0.75}  # of the distance, to be worth it
PLAIN_UP_TO = 0.02  # the distance that an always-on model takes rather than pay for any precision
# Residuals double a layer's cost. A model with a higher price for them all than SMALL_MODEL gets
# only this share, unless it would then be further off than LARGE_MODEL_UP_TO.
SMALL_MODEL, RESIDUAL_SHARE, LARGE_MODEL_UP_TO = 30_000, 0.1, 0.03
CHEAP_SHARE = 0.1  # of its products, that a wide range may cost in scales without a trial
NARROWINGS = (2, 4, 8, 16, 32, 64, 128)
GIVE_BACK = 1.1  # layers are lowered again while the distance grows by no more than this
FEWEST_GROUPS, MOST_GROUPS = 4, 16  # of layers that are lowered together, with a trial for each
USUAL_TOLERANCE = 0.05  # that the figures above are chosen for
UTMOST_CAUTION = 1000  # makes any loss large enough to call for every precision
ALL_TRIED_ABOVE = 0.03  # a loss that is above every threshold, so the search has tried them all
FEWEST_ANSWERS, SPREAD_STAND_INS = 4, 16  # values that show a spread; sequences to add to fewer
TRIAL_SEQUENCES = 256


@dataclass(frozen=True)
class Quantized:
    model: IntegerModel
    distance: float  # from float, on the data that set its formats
    largest_error: float  # of any output value, in the model's units
    # Stricter than the distance: a faint probability, and each output that has separate units,
    # is judged by its spread alone.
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
        precisions = self.choice.precisions
        return sorted(layer for layer in precisions if precisions[layer] >= Precision.SCALED)


def quantize(
    graph: FloatGraph,
    data: CalibrationData,
    io: Literal["int16", "int8"] = "int16",
    input_grid: float = 0,
    is_always_on: bool = False,
    is_updatable: bool = False,
    earlier: Mapping[str, int] | None = None,
) -> Quantized:
    """A model that `is_always_on` gives up a little accuracy to save instructions.

    `earlier` has the decisions of an updatable export, if the graph is to be an update of it.
    """
    calibrated = Calibrated(graph, data, io, input_grid, is_updatable, earlier)
    return _search(calibrated, is_always_on, caution=1)


def more_careful(quantized: Quantized, excess: float) -> Iterator[Quantized]:
    """Safer models, for one whose distance on unseen data is `excess` times the tolerance.

    Any surge first gets its room back. The next makes up for that excess, and the last has every
    precision that helps.
    """
    if quantized.choice.caps_surges:
        judge = _Judge(quantized.calibrated, quantized.trial, caution=1)
        yield judge.attempt(replace(quantized.choice, caps_surges=False))
    if quantized.loss <= ALL_TRIED_ABOVE and quantized.calibrated.earlier is None:
        enough = excess * USUAL_TOLERANCE / max(quantized.loss, 1e-9)
        for caution in sorted({min(enough, UTMOST_CAUTION), UTMOST_CAUTION}):
            yield _search(quantized.calibrated, is_always_on=False, caution=caution)


class _Judge:
    """Measures choices on the same inputs. Each loss counts `caution` times."""

    def __init__(self, calibrated: Calibrated, trial: Arrays, caution: float) -> None:
        self.calibrated, self.trial, self._caution = calibrated, trial, caution
        self._expected = float_outputs(calibrated.graph, trial)
        self._typical = _typical(calibrated.graph, trial, self._expected)
        self._pulse, self._attempts = Pulse(), 0
        self._latest: Quantized | None = None

    def attempt(self, choice: FormatChoice) -> Quantized:
        if self._latest is None or self._latest.choice != choice:
            self._latest = self._measured(choice)
        return self._latest

    def _measured(self, choice: FormatChoice) -> Quantized:
        self._attempts += 1
        self._pulse.note(f"Choosing number formats: trial {self._attempts}")
        calibrated, expected, typical = self.calibrated, self._expected, self._typical
        model = calibrated.model(choice)
        actual = reference_outputs(model, self.trial)
        loss = max(distance(actual[name], expected[name]) for name in expected)
        gap = output_distance(calibrated.graph, actual, expected, typical)
        largest = largest_error(actual, expected)
        loss = self._caution * max(loss, gap, feature_distance(model, actual, expected))
        return Quantized(model, gap, largest, loss, choice, calibrated, self.trial, typical)


def _search(calibrated: Calibrated, is_always_on: bool, caution: float) -> Quantized:
    runs = thinned(calibrated.data.runs, TRIAL_SEQUENCES)
    judge = _Judge(calibrated, quick_trial(calibrated.graph, runs), caution)
    best = _cheapest(judge, is_always_on)
    if judge.trial is not runs:
        judge = _Judge(calibrated, runs, caution)
        best = judge.attempt(best.choice)
    return _with_surges_capped(judge, best)


def _cheapest(judge: _Judge, is_always_on: bool) -> Quantized:
    layers = layers_with_a_choice(judge.calibrated.graph)

    def all_at(precision: Precision) -> FormatChoice:
        return FormatChoice(dict.fromkeys(layers, precision))

    if judge.calibrated.earlier is not None:  # whose precisions take the place of any others
        return _with_best_range(judge, judge.attempt(all_at(Precision.PLAIN)))
    if finest := judge.calibrated.data.finest_layer:
        precisions = {n: Precision.RESIDUAL if n == finest else Precision.SCALED for n in layers}
        return judge.attempt(FormatChoice(precisions))
    if is_always_on and (plain := judge.attempt(all_at(Precision.PLAIN))).distance <= PLAIN_UP_TO:
        return plain
    best, allowed = judge.attempt(all_at(Precision.BALANCED)), 0.0
    has_wide_range = judge.calibrated.statistics.has_wide_range
    for precision, threshold in NEEDED_ABOVE.items():
        needed_above = threshold / 2 if has_wide_range else threshold
        if best.loss > needed_above and layers:
            raised = judge.attempt(replace(all_at(precision), narrowing=best.choice.narrowing))
            if best.choice.shared < Precision.SCALED:
                raised = _with_best_range(judge, raised)
            is_guard = has_wide_range and precision is Precision.SCALED
            if raised.loss <= (GIVE_BACK if is_guard else KEPT_SHARE[precision]) * best.loss:
                best, allowed = raised, max(GIVE_BACK * raised.loss, 0.75 * needed_above)
    allowed = allowed or GIVE_BACK * best.loss
    best = _lowered(judge, best, Precision.RESIDUAL, allowed)
    # With a wide range, scales guard quiet input, which calibration may not have had.
    scales_price = layer_prices(best.model, Precision.SCALED).total()
    if not has_wide_range or scales_price > CHEAP_SHARE * products_of(best.model):
        best = _lowered(judge, best, Precision.SCALED, allowed)
    return _lowered(judge, best, Precision.BALANCED, allowed)


def _typical(graph: FloatGraph, trial: Arrays, expected: Arrays) -> Arrays:
    """One answer to one long sequence has no spread, so stand-ins show what it would be."""
    if graph.stateful or min(y.size for y in expected.values()) >= FEWEST_ANSWERS:
        return expected
    made = float_outputs(graph, stand_ins(graph.inputs, trial, SPREAD_STAND_INS))
    return {name: np.concatenate([y, made[name]]) for name, y in expected.items()}


def _with_best_range(judge: _Judge, full: Quantized) -> Quantized:
    """An unbounded GRU's state may run away on inputs that the model rejects anyway.

    Each range is also judged by one that is half as wide, so some headroom is known to be left.
    """
    if not unbounded_grus(judge.calibrated.graph):
        return full
    ladder = [full, *(judge.attempt(replace(full.choice, narrowing=n)) for n in NARROWINGS)]
    return min(pairwise(ladder), key=lambda pair: pair[0].loss + pair[1].loss)[0]


def _with_surges_capped(judge: _Judge, full: Quantized) -> Quantized:
    """A model's histories are empty in its first step, and its values may surge there.

    Room for that takes bits from every later step, which is heard in quiet parts before the
    distance shows it. So the surge saturates, if that leaves the model about as close. The judge
    must have whole runs: a quick trial cuts them short, and so has many more resets.
    """
    if not judge.calibrated.statistics.surge_caps:
        return full
    capped = judge.attempt(replace(full.choice, caps_surges=True))
    return capped if capped.loss <= GIVE_BACK * full.loss else full


def _lowered(judge: _Judge, best: Quantized, level: Precision, allowed: float) -> Quantized:
    """Take `level` from the layers that gain least for its price, within the allowed loss.

    Independent errors add in their squares, so one trial for each group predicts any set of them.
    """

    prices = layer_prices(best.model, level)

    def without(layers: list[str]) -> FormatChoice:
        lower = dict.fromkeys(layers, Precision(level - 1))
        return replace(best.choice, precisions={**best.choice.precisions, **lower})

    def price_of(layers: list[str]) -> int:
        return sum(prices[layer] for layer in layers)

    raised = [layer for layer in prices if best.choice.precisions.get(layer) is level]
    affordable = affordable_trials(judge.calibrated.graph, judge.trial)
    groups = _groups(raised, prices, min(max(affordable, FEWEST_GROUPS), MOST_GROUPS))
    harms = [max(judge.attempt(without(g)).loss ** 2 - best.loss**2, 0) for g in groups]
    is_large = level is Precision.RESIDUAL and prices.total() > SMALL_MODEL
    budget = RESIDUAL_SHARE * prices.total() if is_large else math.inf

    steps: list[tuple[list[str], float]] = []  # all the layers lowered so far, and their limit
    lowered, square = list[str](), best.loss**2
    by_worth = sorted(zip(groups, harms, strict=True), key=lambda g: g[1] / (1 + price_of(g[0])))
    for group, harm in by_worth:
        is_over_budget = price_of(raised) - price_of(lowered) > budget
        limit = max(allowed, LARGE_MODEL_UP_TO) if is_over_budget else allowed
        if square + harm <= limit**2:
            lowered, square = lowered + group, square + harm
            steps.append((lowered, limit))
    for layers, limit in reversed(steps):  # the first holds, unless the prediction was wrong
        cheaper = judge.attempt(without(layers))
        # A loss that no precision mends may hide how much the distance grows.
        if cheaper.loss <= limit and cheaper.distance * best.loss <= limit * best.distance:
            return cheaper
    return best


def _groups(layers: list[str], prices: Counter[str], most: int) -> list[list[str]]:
    """Each layer by itself, or in a deep model, neighbours that cost about the same together."""
    if len(layers) <= most:
        return [[layer] for layer in layers]
    groups: dict[int, list[str]] = defaultdict(list)
    total, spent = 1 + sum(prices[layer] for layer in layers), 0
    for layer in layers:
        groups[most * spent // total].append(layer)
        spent += prices[layer]
    return list(groups.values())
