"""Measure an integer model against float, and refuse one that is too far off."""

from collections.abc import Container, Sequence
from dataclasses import dataclass, replace

import numpy as np

from edgernn.errors import CheckError
from edgernn.formats.manifest import Findings
from edgernn.graph.buffers import Arrays, input_length, thinned
from edgernn.graph.model import FloatGraph
from edgernn.messages import listed, note, warn
from edgernn.quantizer import held_out
from edgernn.quantizer.blame import worst_layer
from edgernn.quantizer.causes import Case, cause_of, feature_name, without_markers
from edgernn.quantizer.constant_features import constant_features
from edgernn.quantizer.distance import (
    float_outputs,
    largest_error,
    least_spread,
    output_distance,
    reference_outputs,
)
from edgernn.quantizer.search import TRIAL_SEQUENCES, Quantized, more_careful

LARGE_DISTANCE = 0.03  # from here on the cause is named, even within the tolerance
STREAM_STEPS = 2048  # over which a model that is never reset is measured


@dataclass(frozen=True)
class Demands:
    tolerance: float  # the largest distance from float that will do, as a share
    may_run_on: bool  # firmware need not reset the model between sequences
    must_run_on: bool  # and it will not
    columns: Sequence[str]  # the names of the input's features, where they have any
    fixed_features: Container[int] = ()  # that a front end makes the same of any audio


def assess(quantized: Quantized, demands: Demands) -> tuple[Quantized, Findings]:
    """The model to export, which is a more careful one if this is too far off on unseen data.

    Raises CheckError if that is beyond the tolerance too.
    """
    graph = quantized.calibrated.graph
    worst, largest = _measured(quantized, demands)
    if worst.distance > demands.tolerance:
        for careful in more_careful(quantized, worst.distance / demands.tolerance):
            if careful.choice != quantized.choice:
                second, second_largest = _measured(careful, demands)
                if second.distance < worst.distance:
                    quantized, worst, largest = careful, second, second_largest
            if worst.distance <= demands.tolerance:
                break
    culprit = _judged(worst, demands.tolerance)

    stream_distance = worst.distance if graph.stateful else None
    is_open_ended = graph.answers_every_step and not (graph.stateful or graph.fixed_length)
    if demands.may_run_on and is_open_ended:
        stream = _on_stream(quantized, demands.columns)
        stream_distance = stream.distance
        if stream.distance > min(max(LARGE_DISTANCE, 1.25 * worst.distance), demands.tolerance):
            stream_culprit = _judged_without_reset(stream, demands)
            culprit = culprit or stream_culprit
    _note_constant_features(quantized, demands)
    return quantized, Findings(
        distance_from_float=round(worst.distance, 5),
        largest_error=float(f"{largest:.4g}"),
        distance_on_stream=None if stream_distance is None else round(stream_distance, 5),
        worst_layer=culprit,
    )


def _measured(quantized: Quantized, demands: Demands) -> tuple[Case, float]:
    """The worse of two measurements, and the largest error in either.

    The export is calibrated on all the data, which flatters it there. So its twin is calibrated on
    a part, and measured on the rest. One part may be unlucky, so a refusal takes every fold.
    """
    graph, columns = quantized.calibrated.graph, demands.columns
    on_all = Case(quantized, quantized.model, quantized.trial, quantized.distance, columns)
    if (cleaned := without_markers(graph, quantized.trial)) is not None:
        # What a marker does to the outputs swells their spread, and hides the error in all others.
        actual = reference_outputs(quantized.model, cleaned)
        gap = output_distance(graph, actual, float_outputs(graph, cleaned))
        if gap > on_all.distance:
            on_all = Case(quantized, quantized.model, cleaned, gap, columns)
    twins, largest = [], quantized.largest_error
    for seen, unseen in held_out.splits(graph, quantized.calibrated.data.runs):
        twin, unseen = quantized.remade(seen), thinned(unseen, TRIAL_SEQUENCES)
        actual, expected = reference_outputs(twin, unseen), float_outputs(graph, unseen)
        gap = output_distance(graph, actual, expected, quantized.typical)
        twins.append(Case(quantized, twin, unseen, gap, columns))
        largest = max(largest, largest_error(actual, expected))
        if twins[0].distance <= demands.tolerance or on_all.distance > demands.tolerance:
            break
    pooled = float(np.sqrt(np.mean([twin.distance**2 for twin in twins])))
    if pooled <= on_all.distance:
        return on_all, largest
    return replace(max(twins, key=lambda twin: twin.distance), distance=pooled), largest


def _judged(case: Case, tolerance: float) -> str | None:
    """The input or layer to blame, if the distance is large."""
    if case.distance <= min(LARGE_DISTANCE, tolerance):
        return None
    cause = cause_of(case)
    if not case.distance <= tolerance:
        raise _refusal(case.distance, tolerance, "", cause.explanation)
    warn(f"The int8 model is {case.distance:.1%} from float, which is large. {cause.explanation}")
    return cause.culprit


def _on_stream(quantized: Quantized, columns: Sequence[str]) -> Case:
    """The calibration sequences end to end."""
    graph, sequences = quantized.calibrated.graph, quantized.calibrated.data.sequences
    frames = max(STREAM_STEPS * graph.frames_per_step, input_length(graph, sequences))
    stream = {name: x.reshape(1, -1, x.shape[-1])[:, :frames] for name, x in sequences.items()}
    with np.errstate(all="ignore"):
        actual, expected = reference_outputs(quantized.model, stream), float_outputs(graph, stream)
        gap = output_distance(graph, actual, expected, quantized.typical)
    return Case(quantized, quantized.model, stream, float(np.nan_to_num(gap, nan=1e9)), columns)


def _judged_without_reset(stream: Case, demands: Demands) -> str:
    graph = stream.graph
    layer = worst_layer(graph, stream.model, stream.inputs)
    how = f" over {input_length(graph, stream.inputs):,} frames with no reset"
    cure = "calibrate on sequences as long as it will run"
    if demands.must_run_on and stream.distance > demands.tolerance:
        explanation = f"Layer {layer!r} loses most. Give --calibration, and {cure}."
        raise _refusal(stream.distance, demands.tolerance, how, explanation)
    warn(
        f"With no reset, the error builds up: over {input_length(graph, stream.inputs):,} frames "
        f"the int8 model is {stream.distance:.1%} from float, and layer {layer!r} loses most. "
        f"Reset it every {graph.length:,} frames, or {cure}."
    )
    return layer


def _refusal(distance: float, tolerance: float, how: str, explanation: str) -> CheckError:
    return CheckError(
        f"The int8 model would be {distance:.2%} from float{how}, and the tolerance is "
        f"{100 * tolerance:g}%, so nothing was exported. {explanation} If that distance will do, "
        "give a larger --tolerance."
    )


def _note_constant_features(quantized: Quantized, demands: Demands) -> None:
    for port in quantized.calibrated.graph.inputs:
        encoding, described = quantized.model.encodings[port.name], []
        for index, value in constant_features(port, quantized.calibrated.data).items():
            if index in demands.fixed_features:
                continue
            ends = np.array([encoding.low, encoding.high]) * encoding.scale[index]
            low, high = ends + encoding.offset[index]
            name = feature_name(port, index, demands.columns)
            described.append(
                f"{name} is always {value:g}, and has room from {low:.4g} to {high:.4g}"
            )
        if described:
            note(
                f"Some of the input {port.name!r} is constant in the calibration data: "
                f"{listed(described, most=6)}. If it moves in use, calibrate on such data too."
            )


def warn_of_idle_outputs(graph: FloatGraph, outputs: Arrays) -> None:
    for port in graph.outputs:
        values = outputs[port.name].reshape(-1, port.width)
        if np.ptp(values, axis=0).max() < least_spread(graph, port):
            level = ", ".join(f"{mean:.2g}" for mean in values.mean(axis=0)[:4])
            warn(
                f"The output {port.name!r} stays near {level} on all of the calibration data, so "
                "the distance says little about it. Add inputs that make it fire."
            )
