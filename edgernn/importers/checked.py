"""A float graph that has been held to the model it was read from."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from edgernn.data.arrays import ArrayData, Inputs
from edgernn.errors import InputError
from edgernn.formats.notes import Notes, read_outputs
from edgernn.graph.buffers import Arrays
from edgernn.graph.model import FloatGraph
from edgernn.importers.agreement import (
    hold_to_expected,
    hold_to_runtime,
    with_length_checked,
    without_idle_clips,
)
from edgernn.importers.models import data_inputs, float_graph
from edgernn.importers.source import CannotRun, Rejected, Source
from edgernn.messages import warn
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
    source, graph = without_idle_clips(source, graph, data.runs, pieces.shapes)
    checks = _hold_to_own_framework(model, source, graph, data, notes, own_calibration, expected)
    graph = with_length_checked(source, graph, data.sequences)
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


def _hold_to_own_framework(
    model: Any,
    source: Source,
    graph: FloatGraph,
    data: CalibrationData,
    notes: Notes,
    own_calibration: Arrays | None,
    expected: ArrayData | None,
) -> list[str]:
    """The name of the runtime that the graph agrees with, or none if there was none to ask."""
    if source.runtime:
        try:
            hold_to_runtime(source, graph, data.runs, notes.feedback)
        except CannotRun as cause:
            if isinstance(cause, Rejected) and expected is None:
                raise InputError(
                    f"{source.runtime.name} rejects the model: {cause}. Export it again from its "
                    "framework, or give --expected that framework's outputs."
                ) from cause
            warn(f"The model was not compared with {source.runtime.name}: {cause}")
            return []
        return [source.runtime.name]
    outputs = read_outputs(model)
    if outputs is None or own_calibration is None:
        return []
    first = {name: array[: len(outputs)] for name, array in own_calibration.items()}
    hold_to_expected(source, graph, Inputs(first, source.input_shapes, str(model)), outputs)
    return ["keras"]
