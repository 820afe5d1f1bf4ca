"""A float graph that has been held to the model it was read from."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from edgernn.data.arrays import ArrayData, Inputs
from edgernn.errors import InputError, ToolError
from edgernn.formats.notes import Notes, read_outputs
from edgernn.graph.buffers import Arrays
from edgernn.graph.model import FloatGraph
from edgernn.importers.agreement import (
    checked_inputs,
    gap_to_runtime,
    hold_to_expected,
    hold_to_integers,
    misreading,
    without_idle_clips,
)
from edgernn.importers.lengths import with_length_checked
from edgernn.importers.models import data_inputs, float_graph
from edgernn.importers.source import Broken, CannotRun, Rejected, Source
from edgernn.messages import warn
from edgernn.quantizer.calibration import check_bounded
from edgernn.quantizer.calibration_data import CalibrationData, Pieces, read_calibration


@dataclass(frozen=True)
class CheckedModel:
    source: Source
    graph: FloatGraph
    data: CalibrationData
    checked_against: list[str]


def checked_model(
    model: Any,
    source: Source,
    notes: Notes,
    given: ArrayData,
    own_calibration: Arrays | None,
    expected: ArrayData | None,
) -> CheckedModel:
    """`given` is the calibration data, and `own_calibration` what a trained model carries."""
    inputs = _calibration_inputs(source, given, notes)
    pieces = Pieces(inputs, source.input_shapes)
    graph = float_graph(source, pieces.shapes, notes.feedback)
    data = read_calibration(graph, pieces, source.batch_size)
    source, graph = without_idle_clips(source, graph, data.runs, pieces.shapes, notes.feedback)
    checks = []
    if source.runtime:
        name, sample = source.runtime.name, checked_inputs(graph, data.runs, notes.feedback)
        try:
            source, graph = _held_to_runtime(source, graph, sample, data, pieces, notes.feedback)
            if source.quantized and expected is None:
                hold_to_integers(source.quantized, graph, sample)
            checks.append(name)
        except CannotRun as cause:
            _go_on_unchecked(name, cause, has_expected=expected is not None)
    elif own_calibration is not None and (outputs := read_outputs(model)) is not None:
        first = {name: array[: len(outputs)] for name, array in own_calibration.items()}
        hold_to_expected(source, graph, Inputs(first, source.input_shapes, str(model)), outputs)
        checks.append("keras")
    judged = source if checks else replace(source, runtime=None)
    graph = with_length_checked(judged, graph, data.sequences, notes.feedback)
    if expected is not None:
        hold_to_expected(source, graph, inputs, expected)
        checks.append("expected")
    return CheckedModel(source, graph, data, checks)


def _calibration_inputs(source: Source, data: ArrayData, notes: Notes) -> Inputs:
    inputs = Inputs(data, data_inputs(source, notes.feedback), "The calibration data")
    named = inputs.given if isinstance(inputs.given, Mapping) else {}
    for place, name in enumerate(source.zero_inputs, len(inputs.shapes)):
        if np.any(np.asarray(named.get(name, named.get(f"arr_{place}", 0)))):
            raise InputError(
                f"The calibration data has values for {name!r}, but an export starts from a state "
                "of zeros. Put a layer between that input and the cell, or leave it out."
            )
    return inputs


def _held_to_runtime(
    source: Source,
    graph: FloatGraph,
    sample: Arrays,
    data: CalibrationData,
    pieces: Pieces,
    feedback: str | None,
) -> tuple[Source, FloatGraph]:
    """A quantized file's clamps cost instructions, so they are followed only if they matter."""
    assert source.runtime
    if source.quantized:
        source.quantized.as_stored(sample)  # refuses data that is in other units
    gap = gap_to_runtime(source.runtime, graph, sample)
    while gap and source.quantized and (clamped := source.quantized.with_clamps()):
        assert clamped.runtime
        source = replace(clamped, clips_cells=source.clips_cells)
        graph = float_graph(source, pieces.shapes, feedback)
        gap = gap_to_runtime(clamped.runtime, graph, sample)
    if gap:
        check_bounded(graph, data.runs)  # the framework's float32 may have overflowed
        raise misreading(source, sample, gap)
    return source, graph


def _go_on_unchecked(runtime: str, cause: CannotRun, has_expected: bool) -> None:
    """Only a runtime that is absent, or that says what it lacks, may be done without."""
    if isinstance(cause, Broken) and not has_expected:
        raise ToolError(
            f"The model cannot be checked, because {runtime} is installed but does not start: "
            f"{cause}. Or give --expected the model's outputs from its own framework."
        ) from cause
    if isinstance(cause, Rejected) and not has_expected:
        raise InputError(
            f"{runtime} rejects the model: {cause}. Export it again from its framework, or give "
            "--expected that framework's outputs."
        ) from cause
    warn(f"The model was not compared with {runtime}: {cause}")
