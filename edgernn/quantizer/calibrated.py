"""A float graph with what calibration found, from which any choice gives an integer model."""

from __future__ import annotations

from typing import Literal

import numpy as np

from edgernn.graph.buffers import Arrays
from edgernn.graph.cells.gru import FloatGru
from edgernn.graph.model import FloatGraph, IntegerModel
from edgernn.quantizer.calibration import Statistics, calibrate
from edgernn.quantizer.calibration_data import CalibrationData
from edgernn.quantizer.constant_features import with_room
from edgernn.quantizer.formats import ARGUMENT_BITS
from edgernn.quantizer.inputs import InputPlan, plan_input
from edgernn.quantizer.precision import FormatChoice, Precision
from edgernn.quantizer.translate import translate


class Calibrated:
    def __init__(
        self,
        graph: FloatGraph,
        data: CalibrationData,
        io: Literal["int16", "int8"],
        input_grid: float,
    ) -> None:
        self.graph, self.data = graph, data
        self._io, self._input_grid = io, input_grid
        self._widened_data = with_room(graph, data)
        statistics = calibrate(graph, self._widened_data.runs)
        self.statistics = _with_output_ranges(graph, statistics, data.output_ranges)
        self._plans: dict[Precision, dict[str, InputPlan]] = {}

    def on(self, runs: Arrays) -> Calibrated:
        data = self.data.with_runs(self.graph, runs)
        return Calibrated(self.graph, data, self._io, self._input_grid)

    def model(self, choice: FormatChoice) -> IntegerModel:
        statistics = self.statistics
        if choice.narrowing > 1:
            for cell in unbounded_grus(self.graph):
                statistics = statistics.narrowed(cell, choice.narrowing)
        plans = self._input_plans(choice.shared)
        return translate(self.graph, statistics, plans, self._io, choice)

    def _input_plans(self, precision: Precision) -> dict[str, InputPlan]:
        if precision not in self._plans:
            self._plans[precision] = {
                port.name: plan_input(
                    self.graph, port, self._widened_data, self._io, self._input_grid, precision
                )
                for port in self.graph.inputs
            }
        return self._plans[precision]


def unbounded_grus(graph: FloatGraph) -> list[str]:
    grus = [node for node in graph.nodes if isinstance(node, FloatGru)]
    return [gru.name for gru in grus if gru.function not in ARGUMENT_BITS]


def _with_output_ranges(graph: FloatGraph, statistics: Statistics, ranges: Arrays) -> Statistics:
    for result in (r for stage in graph.stages for r in stage.results if r.buffer in ranges):
        bounds, start = np.tile(ranges[result.buffer], result.frames), 0
        for span in result.vector:
            wanted = statistics.range(span.value).copy()
            wanted[:, span.elements] = bounds[:, start : start + span.size]
            statistics, start = statistics.widened({span.value: wanted}), start + span.size
    return statistics
