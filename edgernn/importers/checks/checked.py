"""A float graph that has been held to the model it was read from."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from edgernn.data.arrays import ArrayData, Inputs, as_given
from edgernn.errors import InputError
from edgernn.formats.notes import Notes, read_outputs
from edgernn.graph.buffers import Arrays, joined
from edgernn.graph.floating import Cell
from edgernn.graph.model import FloatGraph
from edgernn.importers.checks.expected import hold_to_expected
from edgernn.importers.checks.gaps import gap_between
from edgernn.importers.checks.lengths import with_length_checked
from edgernn.importers.checks.runtimes import (
    gap_to_runtime,
    go_on_unchecked,
    hold_to_integers,
    misreading,
)
from edgernn.importers.checks.samples import (
    checked_inputs,
    enlarged,
    most_extreme,
    outputs_of_calls,
)
from edgernn.importers.models import data_inputs, float_graph
from edgernn.importers.source import TOLERANCE, CannotRun, DataShapes, Source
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
    carried_data: Arrays | None,
    expected: ArrayData | None,
) -> CheckedModel:
    """`given` is the calibration data, and `carried_data` what a trained model carries."""
    inputs = _calibration_inputs(source, given, notes)
    pieces = Pieces(inputs, source.input_shapes)
    graph = float_graph(source, pieces.shapes, notes.feedback)
    data = read_calibration(graph, pieces, source.batch_size)
    source, graph = _without_idle_clips(source, graph, data.runs, pieces.shapes, notes.feedback)
    checks = []
    if source.runtime:
        name, sample = source.runtime.name, checked_inputs(graph, data.runs, notes.feedback)
        try:
            source, graph = _held_to_runtime(source, graph, sample, data, pieces, notes.feedback)
            if source.quantized and expected is None:
                hold_to_integers(source.quantized, graph, sample)
            graph = with_length_checked(source, graph, data.sequences, notes.feedback)
            checks.append(name)
        except CannotRun as cause:
            go_on_unchecked(name, cause, has_expected=expected is not None)
    elif carried_data is not None and (outputs := read_outputs(model)) is not None:
        first = {name: array[: len(outputs)] for name, array in carried_data.items()}
        hold_to_expected(source, graph, Inputs(first, source.input_shapes, str(model)), outputs)
        checks.append("keras")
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


def _without_idle_clips(
    source: Source,
    graph: FloatGraph,
    runs: Arrays,
    shapes: DataShapes,
    feedback: str | None,
) -> tuple[Source, FloatGraph]:
    """TFLite's converter gives every LSTM a clip, which most never come to."""
    if not source.clips_cells:
        return source, graph
    plain_source = replace(source, clips_cells=False)
    plain = float_graph(plain_source, shapes, feedback)
    streams = {n: x if graph.stateful else x[:, None] for n, x in runs.items()}
    inputs = {port.name: as_given(port, streams[port.name]) for port in graph.inputs}
    gap = gap_between(
        graph, outputs_of_calls(graph, inputs), outputs_of_calls(plain, inputs), TOLERANCE / 10
    )
    return (source, graph) if gap else (plain_source, plain)


def _held_to_runtime(
    source: Source,
    graph: FloatGraph,
    sample: Arrays,
    data: CalibrationData,
    pieces: Pieces,
    feedback: str | None,
) -> tuple[Source, FloatGraph]:
    """A quantized file's clamps cost instructions, so they are followed only if they matter.

    Those that matter only to larger inputs are left out if they would split a cell.
    """
    if source.quantized:
        source.quantized.as_stored(sample)  # refuses data that is in other units
        rare = checked_inputs(graph, most_extreme(graph, data.runs), feedback)
        while clamped := _with_more_clamps(source, graph, joined([sample, rare])):
            source, graph = clamped, float_graph(clamped, pieces.shapes, feedback)
        larger = enlarged(graph, sample, feedback)
        with suppress(InputError):  # which says that a clamp cannot be followed
            while clamped := _with_more_clamps(source, graph, larger):
                clamped_graph = float_graph(clamped, pieces.shapes, feedback)
                if _structure(clamped_graph) != _structure(graph):
                    break
                source, graph = clamped, clamped_graph
    assert source.runtime
    if gap := gap_to_runtime(source.runtime, graph, sample):
        check_bounded(graph, data.runs)  # the framework's float32 may have overflowed
        raise misreading(source.runtime, sample, gap)
    return source, graph


def _with_more_clamps(source: Source, graph: FloatGraph, inputs: Arrays) -> Source | None:
    """None if these inputs need no more, or there are no more."""
    if not source.quantized or not gap_to_runtime(source.quantized.unrounded, graph, inputs):
        return None
    clamped = source.quantized.with_clamps()
    return clamped and replace(clamped, clips_cells=source.clips_cells)


def _structure(graph: FloatGraph) -> tuple[bool, bool, int]:
    cells = sum(isinstance(node, Cell) for node in graph.nodes)
    return graph.streams, graph.fixed_length, cells
