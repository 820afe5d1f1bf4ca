"""A float graph with what calibration found, from which any choice gives an integer model."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Literal

import numpy as np

from edgernn.graph.buffers import Arrays
from edgernn.graph.model import FloatGraph, IntegerModel
from edgernn.quantizer.calibration import Statistics, calibrate, carried_ranges, unbounded_grus
from edgernn.quantizer.calibration_data import CalibrationData
from edgernn.quantizer.constant_features import with_room
from edgernn.quantizer.decisions import Decisions
from edgernn.quantizer.inputs import plan_input
from edgernn.quantizer.precision import FormatChoice
from edgernn.quantizer.translate import translate


class Calibrated:
    def __init__(
        self,
        graph: FloatGraph,
        data: CalibrationData,
        io: Literal["int16", "int8"],
        input_grid: float,
        is_updatable: bool = False,
        earlier: Mapping[str, int] | None = None,
    ) -> None:
        """`earlier` has an export's decisions, if the graph is to be an update of it."""
        self.graph, self.data = graph, data
        self._is_updatable, self.earlier = is_updatable, earlier
        self._io, self._input_grid = io, input_grid
        widened = with_room(graph, data)
        statistics = calibrate(graph, widened.runs, finds_surges=data.is_heard)
        if data.restarted_layer:
            statistics = statistics.widened(carried_ranges(graph, data.runs, data.restarted_layer))
        self.statistics = _with_output_ranges(graph, statistics, data.output_ranges)
        self._plans = {
            port.name: plan_input(graph, port, widened, io, input_grid, statistics.has_wide_range)
            for port in graph.inputs
        }

    def on(self, runs: Arrays) -> Calibrated:
        data = self.data.with_runs(self.graph, runs)
        settings = self._io, self._input_grid, self._is_updatable, self.earlier
        return Calibrated(self.graph, data, *settings)

    def model(self, choice: FormatChoice) -> IntegerModel:
        statistics = self.statistics
        if choice.caps_surges:
            statistics = statistics.with_surges_capped()
        if choice.narrowing > 1:
            for cell in unbounded_grus(self.graph):
                statistics = statistics.narrowed(cell, choice.narrowing)
        decisions: Decisions | None = Decisions(self._is_updatable, self.earlier)
        while decisions:
            model = translate(self.graph, statistics, self._plans, self._io, choice, decisions)
            decisions = decisions.for_another_try()
        return model


def _with_output_ranges(graph: FloatGraph, statistics: Statistics, ranges: Arrays) -> Statistics:
    for result in (r for stage in graph.stages for r in stage.results if r.buffer in ranges):
        bounds, start = np.tile(ranges[result.buffer], result.frames), 0
        for span in result.vector:
            wanted = statistics.range(span.value).copy()
            wanted[:, span.elements] = bounds[:, start : start + span.size]
            statistics, start = statistics.widened({span.value: wanted}), start + span.size
    return statistics
