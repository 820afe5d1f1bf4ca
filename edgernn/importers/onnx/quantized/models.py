"""Import a quantized file as its float twin."""

from collections import Counter
from collections.abc import Callable, Collection
from contextlib import nullcontext
from dataclasses import replace
from functools import partial

import onnx

from edgernn.errors import InputError
from edgernn.graph.buffers import Arrays
from edgernn.importers.onnx.program import OnnxProgram
from edgernn.importers.onnx.quantized.twin import Twin, float_twin
from edgernn.importers.onnx.runtime import OnnxSession
from edgernn.importers.ops import Operand
from edgernn.importers.schedule.scheduler import schedule
from edgernn.importers.source import (
    QUANTIZED_TOLERANCE,
    UNROUNDED_TOLERANCE,
    QuantizedFile,
    Source,
)
from edgernn.importers.tensors.graph import TensorGraph
from edgernn.importers.wiring.choice import best_reading, source_of
from edgernn.importers.wiring.program import Session, Wiring
from edgernn.importers.wiring.reading import Reading
from edgernn.importers.wiring.runtime import ProgramRuntime
from edgernn.messages import quietly

# Data like the quantizer's leaves a range with up to this share of a tensor's values.
STRAY_SHARE = 0.1
BIAS_ROUNDING = 0.01  # how far copies of one bias may differ, as a share of the largest


def quantized_source(file: onnx.ModelProto, wiring: Wiring) -> Source:
    return _source(file, wiring, set(), _reading(file, wiring, set()))


def _reading(file: onnx.ModelProto, wiring: Wiring, clamped: set[str]) -> Reading:
    """Of the twin that keeps the ranges of the quantized tensors in `clamped`."""
    return best_reading(_TwinProgram(float_twin(file, clamped), wiring.fixed), wiring)


def _source(file: onnx.ModelProto, wiring: Wiring, clamped: set[str], reading: Reading) -> Source:
    all_ranges = _AllRanges(file)

    def with_clamps() -> Source | None:
        """A clamp that is seldom needed is left out if it would split a cell or end streaming."""
        shares = all_ranges.overflows
        missing = shares.keys() - clamped
        unfused = {operation.layer for operation in reading.latest.graph.live()}
        outside_cells = {name for name in missing if all_ranges.ranges[name].layer in unfused}
        frequent = {name for name in missing if shares[name] > STRAY_SHARE}
        added = (outside_cells & frequent) or outside_cells or frequent
        if not added:
            return None
        try:
            closer = _reading(file, wiring, clamped | added)
        except InputError as error:
            if not frequent:
                return None
            raise InputError(
                "The file is quantized, and this data overflows its ranges where edgernn "
                "cannot follow that. Export the float model, or quantize it again with data as "
                "large as this."
            ) from error
        if not frequent and _streams(reading) and not _streams(closer):
            return None
        with quietly():  # the inputs are read as before
            return _source(file, wiring, clamped | added, closer)

    def runtime(session: Callable[[str | None], Session], tolerance: float) -> ProgramRuntime:
        return ProgramRuntime(reading, lambda layer: nullcontext(session(layer)), tolerance)

    quantized = QuantizedFile(
        runtime(partial(OnnxSession, file), QUANTIZED_TOLERANCE),
        runtime(partial(_WatchedSession, all_ranges), UNROUNDED_TOLERANCE),
        lambda inputs: inputs,  # the file takes real numbers, and rounds them itself
        with_clamps,
    )
    return replace(source_of(reading), quantized=quantized)


def _streams(reading: Reading) -> bool:
    return schedule(reading.latest.graph, reading.feedback).streams


class _TwinProgram(OnnxProgram):
    """With fixed ranges, each step of an unrolled cell has its biases rounded differently."""

    def __init__(self, twin: Twin, fixed: Collection[str]) -> None:
        super().__init__(twin.model, fixed)
        self._rounding = BIAS_ROUNDING if twin.ranges else 0
        if twin.ranges:
            self.tolerance = max(self.tolerance, UNROUNDED_TOLERANCE)

    def read(self, graph: TensorGraph, inputs: dict[str, Operand]) -> dict[str, Operand]:
        graph.rounding = self._rounding
        return super().read(graph, inputs)


class _AllRanges:
    """The twin with every clamp of the file, and how often each has had work to do."""

    def __init__(self, file: onnx.ModelProto) -> None:
        twin = float_twin(file, float_twin(file).ranges)
        self.model, self.ranges, graph = twin.model, twin.ranges, twin.model.graph
        visible = {name for node in graph.node for name in node.input}
        self._watched = {name: r for name, r in self.ranges.items() if r.unclamped in visible}
        # The share of each tensor's values that left its range. Those in a loop cannot be seen.
        self.overflows = dict.fromkeys(self.ranges.keys() - self._watched.keys(), 1.0)
        self._outside, self._seen = Counter[str](), Counter[str]()
        added = {r.unclamped for r in self._watched.values()} - {y.name for y in graph.output}
        graph.output.extend(map(onnx.helper.make_empty_tensor_value_info, sorted(added)))

    def note(self, made: Arrays) -> None:
        for name, limits in self._watched.items():
            values = made[limits.unclamped]
            self._outside[name] += int(((values < limits.low) | (values > limits.high)).sum())
            self._seen[name] += values.size
            if self._outside[name]:
                self.overflows[name] = self._outside[name] / self._seen[name]


class _WatchedSession(OnnxSession):
    def __init__(self, all_ranges: _AllRanges, layer: str | None) -> None:
        super().__init__(all_ranges.model, layer)
        self._all_ranges = all_ranges

    def run(self, inputs: Arrays) -> Arrays:
        made = super().run(inputs)
        self._all_ranges.note(made)
        return made
