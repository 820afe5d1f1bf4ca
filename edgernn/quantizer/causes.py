"""Why an integer model is far from float, and what the user can do about it."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from edgernn.engines.encoding import encode_inputs
from edgernn.graph import floating
from edgernn.graph.buffers import Arrays, thinned, used_frames
from edgernn.graph.model import FloatGraph, IntegerModel
from edgernn.graph.structure import Port
from edgernn.quantizer.blame import worst_layer
from edgernn.quantizer.distance import (
    RUINED_BEYOND,
    distance,
    float_outputs,
    output_distance,
    reference_outputs,
    ruined_columns,
)
from edgernn.quantizer.search import Quantized
from edgernn.quantizer.trials import part_to_trace, quick_trial

# A value is a stray if it is this many times further from its feature's median than this share are.
STRAY_BEYOND, USUAL_SHARE = 30, 0.7
STRAY_GAP = 10  # and there must be a gap of this ratio between the strays and the rest
RUNAWAY_BEYOND = 300  # times a state's median size
STEEP_CURVES = {"log": "logarithm", "power": "root or inverse"}
WIDEST_RATIO = 1000  # of the peak of such a curve's input to the faintest tenth of it
MAIN_SHARE = 0.5  # of the distance, that a cause must account for


@dataclass(frozen=True)
class Cause:
    culprit: str  # the name of an input or a layer
    explanation: str  # with a cure


@dataclass(frozen=True)
class Case:
    """A model, and inputs on which it is too far off."""

    quantized: Quantized
    model: IntegerModel  # that one, or the same choice on part of the data
    inputs: Arrays
    distance: float
    columns: Sequence[str]  # the names of the input's features, where they have any

    @property
    def graph(self) -> FloatGraph:
        return self.quantized.calibrated.graph

    def distance_of(self, actual: Arrays) -> float:
        expected = float_outputs(self.graph, self.inputs)
        return output_distance(self.graph, actual, expected, self.quantized.typical)


def cause_of(case: Case) -> Cause:
    suspects: list[Callable[[Case], Cause | None]] = [
        _strays,
        _runaway,
        _unlike_outputs,
        _rounded_input,
    ]
    for suspect in suspects:
        if cause := suspect(case):
            return cause
    return _layer(case)


def feature_name(port: Port, index: int, columns: Sequence[str]) -> str:
    return f"column {columns[index]!r}" if len(columns) == port.width else f"feature {index}"


def without_markers(graph: FloatGraph, runs: Arrays) -> Arrays | None:
    """With the median in place of a value such as -9999 for "missing". None if there is none.

    A marker is a feature's only stray, and is ten times further out than a stray must be.
    """
    cleaned, has_markers = dict(runs), False
    for port, frames, median, limit in _usual_ranges(graph, runs):
        is_stray = np.abs(frames - median) > limit
        low = frames.min(axis=0, where=is_stray, initial=np.inf)
        high = frames.max(axis=0, where=is_stray, initial=-np.inf)
        is_marked = (low == high) & (np.abs(low - median) > STRAY_GAP * limit)
        has_markers |= bool(is_marked.any())
        cleaned[port.name] = np.where(is_marked & (runs[port.name] == low), median, runs[port.name])
    return cleaned if has_markers else None


def _usual_ranges(
    graph: FloatGraph, runs: Arrays
) -> Iterator[tuple[Port, np.ndarray, np.ndarray, np.ndarray]]:
    """For each input: its frames, their median, and how far from that a stray lies."""
    for port in graph.inputs:
        frames = used_frames(port, runs[port.name])
        if not port.vocabulary and len(frames):
            median = np.median(frames, axis=0)
            usual = np.quantile(np.abs(frames - median), USUAL_SHARE, axis=0)
            yield port, frames, median, np.where(usual > 0, STRAY_BEYOND * usual, np.inf)


def _strays(case: Case) -> Cause | None:
    """A few values, such as -9999 for "missing", that take the range from all the others."""
    if _steep_curve(case):  # such a model expects values of all sizes
        return None
    graph, runs = case.graph, case.quantized.calibrated.data.runs
    tamed, found = dict(runs), []
    for port, frames, median, limit in _usual_ranges(graph, runs):
        sizes, is_stray = np.abs(frames - median), np.abs(runs[port.name] - median) > limit
        tamed[port.name] = np.where(is_stray, median, runs[port.name])
        step, feature = np.unravel_index((sizes / limit).argmax(), sizes.shape)
        excess = sizes[step, feature] / limit[feature]
        # A spectrum has ever rarer values of every size, and those are no strays.
        ladder = np.unique(sizes[:, feature].clip(limit[feature] / STRAY_BEYOND))
        if excess > 1 and (ladder[1:] > STRAY_GAP * ladder[:-1]).any():
            rest = frames[sizes[:, feature] <= limit[feature], feature]
            found.append((excess, port, int(feature), frames[step, feature], rest))
    if not found:
        return None
    trial = thinned(tamed, len(next(iter(case.quantized.trial.values()))))
    expected = float_outputs(graph, trial)
    before, after = (
        output_distance(graph, reference_outputs(model, trial), expected)
        for model in (case.quantized.model, case.quantized.remade(tamed))
    )
    if before < MAIN_SHARE * min(case.distance, 1) or after > MAIN_SHARE * before:
        return None
    _, port, index, value, rest = max(found, key=lambda item: item[0])
    return Cause(
        port.name,
        f"In the input {port.name!r}, {feature_name(port, index, case.columns)} holds {value:.6g}, "
        f"while nearly all its values lie from {rest.min():.3g} to {rest.max():.3g}. Making room "
        "for it leaves too few bits for those. If it marks a missing or faulty reading, take it "
        "out of the calibration data.",
    )


def _runaway(case: Case) -> Cause | None:
    statistics = case.quantized.calibrated.statistics
    for node in case.graph.nodes:
        if not isinstance(node, floating.Cell) or node.function not in ("linear", "relu"):
            continue
        sizes, peak = np.abs(statistics.samples[f"{node.name}:h"]), statistics.peak(node.name)
        usual = float(np.median(sizes[sizes > 0])) if sizes.any() else peak
        if peak > RUNAWAY_BEYOND * usual:
            return Cause(
                node.layer,
                f"The state of layer {node.layer!r} runs away: it is usually about {usual:.2g}, "
                f"but reaches {peak:.3g}, and 16 bits cannot hold both. Check that the data is in "
                "the units that the model was trained on. If it is, train that layer with tanh in "
                f"place of {node.function}.",
            )
    return None


def _unlike_outputs(case: Case) -> Cause | None:
    """One value of an output is ruined, while the output as a whole seems close."""
    actual = reference_outputs(case.model, case.inputs)
    expected = float_outputs(case.graph, case.inputs)
    for port in case.graph.outputs:
        rough, exact, usual = (
            outputs[port.name].reshape(-1, port.width)
            for outputs in (actual, expected, case.quantized.typical)
        )
        ruined = ruined_columns(rough - exact, exact, usual)
        if ruined and distance(rough, exact) < RUINED_BEYOND / 10 and case.model.io == "int16":
            column = max(ruined, key=ruined.__getitem__)
            return Cause(
                port.name,
                f"Value {column} of the output {port.name!r} varies by about "
                f"{usual[:, column].std():.2g}, which is too fine for a format that must also hold "
                f"{np.abs(usual).max():.3g}. Give unlike quantities an output each, and add any "
                "large offset in your firmware.",
            )
    return None


def _rounded_input(case: Case) -> Cause | None:
    """The float model is as far off if only its input is rounded."""
    model, graph = case.model, case.graph
    integers, distances = encode_inputs(model, case.inputs)[0], {}
    for port in graph.inputs:
        encoding = model.encodings[port.name]
        rounded = integers[port.name] * encoding.scale + encoding.offset
        with np.errstate(all="ignore"):
            gap = case.distance_of(float_outputs(graph, case.inputs | {port.name: rounded}))
        distances[port.name] = np.nan_to_num(gap, nan=np.inf)
    name = max(distances, key=distances.__getitem__)
    if distances[name] < MAIN_SHARE * case.distance:
        return None
    lead = f"Most of that comes from fitting the input {name!r} into {model.io}."
    if model.io == "int8":
        return Cause(name, f"{lead} Use --io int16.")
    cure = (
        "Calibrate on more data that is typical of what the model will get, or compress the "
        "input's range before the model."
    )
    return Cause(name, f"{lead} {_steep_curve(case) or cure}")


def _layer(case: Case) -> Cause:
    traced = part_to_trace(case.graph, quick_trial(case.graph, case.inputs))
    layer = worst_layer(case.graph, case.model, traced)
    other = "use --io int16" if case.model.io == "int8" else "train that layer with weight decay"
    cure = f"Calibrate on more data that is typical of what the model will get, or {other}."
    return Cause(layer, f"Layer {layer!r} loses most. {_steep_curve(case) or cure}")


def _steep_curve(case: Case) -> str | None:
    """As the logarithm of a spectrum is, whose faint bins are smaller than a step of int16."""
    statistics = case.quantized.calibrated.statistics
    for node in case.graph.nodes:
        if not isinstance(node, floating.Curve) or not node.is_steep:
            continue
        faint = float(np.quantile(np.abs(statistics.samples[f"{node.name}:x"]), 0.1))
        peak, what = statistics.peak(node.inputs[0]), STEEP_CURVES[node.function]
        if peak > WIDEST_RATIO * faint:
            return (
                f"Layer {node.layer!r} takes the {what} of values from {faint:.1g} to {peak:.3g}, "
                f"and in 16 bits it cannot follow the faint ones. Compute the {what} in your "
                "firmware, and export the model from there on."
            )
    return None
