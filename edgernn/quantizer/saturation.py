"""Notice the layers whose values outgrow the formats that calibration gave them."""

import numpy as np

from edgernn.engines.reference import Reference
from edgernn.graph import floating
from edgernn.graph.buffers import Arrays
from edgernn.graph.integer import OPERAND_LIMIT, Cell, Dense, Lookup
from edgernn.graph.model import FloatGraph, IntegerModel, IntegerNode
from edgernn.graph.structure import Node, Stage
from edgernn.messages import listed, warn
from edgernn.quantizer.formats import ARGUMENT_BITS

INT16_MAX = 32767


class Watch:
    """Its `engines` are the reference, and note how large each unbounded value gets."""

    def __init__(self, graph: FloatGraph, model: IntegerModel) -> None:
        self._layers = {value: node.layer for node in graph.nodes for value in _unbounded(node)}
        # Counts may lie anywhere in int16, and outgrow their format once they are scaled.
        self._layers |= {feed.name: feed.buffer for stage in graph.stages for feed in stage.feeds}
        self._curves = {n.name: n.layer for n in graph.nodes if isinstance(n, floating.Curve)}
        self._watched = [
            _Watched(stage, self._layers, self._curves) for stage in model.graph.stages
        ]
        self.engines: list[Reference] = [*self._watched]

    @property
    def saturated_layers(self) -> list[str]:
        """In the order that they run."""
        layers = self._layers | self._curves
        found = [value for engine in self._watched for value in engine.saturated()]
        return list(dict.fromkeys(layers[value] for value in found))


def warn_of_range(clipped: int, saturated_layers: list[str]) -> None:
    if clipped:
        warn(f"{clipped:,} input values lay outside the calibrated range and were clipped.")
    if saturated_layers:
        first, *others = map(repr, saturated_layers)
        also = f", and so do {listed(others)}" if others else ""
        warn(
            f"Layer {first} saturates on this data{also}. Its values outgrow the range that "
            "calibration found, so these results differ from the float model's. Export again with "
            "--calibration on data like this, and as long."
        )


def _unbounded(node: Node) -> tuple[str, ...]:
    """The values of a float node that only calibration set a limit to."""
    match node:
        case floating.Cell() if node.function in ARGUMENT_BITS:
            return node.values[1:]
        case floating.Dense() | floating.Activate() if node.function in ARGUMENT_BITS:
            return ()
        case floating.Counter() | floating.Lookup() | floating.Constant():
            return ()
    return node.values


class _Watched(Reference):
    def __init__(
        self, stage: Stage[IntegerNode], values: dict[str, str], curves: dict[str, str]
    ) -> None:
        super().__init__(stage)
        # A matrix clamps what it reads to half of int16.
        matrices = [node for node in stage.nodes if isinstance(node, Dense | Cell)]
        operands = {span.value for node in matrices for span in node.inputs[0]}
        operands |= {node.name for node in matrices if isinstance(node, Cell)}
        self._limits = {
            value: OPERAND_LIMIT + 2 if value in operands else INT16_MAX
            for node in stage.nodes
            for value in node.values
            if value in values
        }
        self._peaks = dict.fromkeys(self._limits, 0)
        # A curve is level beyond its first table, whose name starts with the curve's.
        tables = [node.name for node in reversed(stage.nodes) if isinstance(node, Lookup)]
        first_tables = {name.rpartition(".")[0]: name for name in tables}
        self._curves = {first_tables[curve]: curve for curve in curves if curve in first_tables}

    def advance(self, inputs: np.ndarray) -> Arrays:
        values = super().advance(inputs)
        for name, peak in self._peaks.items():
            self._peaks[name] = max(peak, np.abs(values[name]).max())
        return values

    def rows(self, node: Lookup, indices: np.ndarray) -> np.ndarray:
        if node.name in self._curves and (indices.min() < 0 or indices.max() >= len(node.table)):
            self._peaks[self._curves[node.name]] = INT16_MAX
        return super().rows(node, indices)

    def saturated(self) -> list[str]:
        return [name for name, peak in self._peaks.items() if peak >= self._limits[name]]
