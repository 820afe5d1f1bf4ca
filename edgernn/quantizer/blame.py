"""Find the layer whose rounding costs the outputs most.

A head often magnifies an error that was made before it, so a layer's own distance from float
misleads. Instead the model is run with integers up to each layer, and in float from there on.
"""

import numpy as np

from edgernn.engines.chain import run_chain
from edgernn.engines.encoding import finish
from edgernn.engines.floating import FloatEngine
from edgernn.graph import floating
from edgernn.graph.buffers import Arrays
from edgernn.graph.model import FloatGraph, FloatNode, IntegerModel
from edgernn.graph.structure import Node, Stage
from edgernn.messages import progress
from edgernn.quantizer.distance import float_outputs, output_distance, real_values

ROUNDING_NODES = (
    floating.Dense,
    floating.Cell,
    floating.Standardize,
    floating.Curve,
    floating.Magnitude,
    floating.Elementwise,
)


class _Spliced(FloatEngine):
    """Takes some nodes' values from a recording, (sequences, steps, elements)."""

    def __init__(self, stage: Stage[FloatNode], recorded: dict[Node, np.ndarray]) -> None:
        super().__init__(stage)
        self._recorded, self._step = recorded, -1

    def advance(self, step_input: np.ndarray) -> Arrays:
        self._step += 1
        return super().advance(step_input)

    def compute(self, node: FloatNode) -> list[np.ndarray]:
        values = super().compute(node)
        if node in self._recorded:
            values[0] = self._recorded[node][:, self._step]
        return values


def worst_layer(graph: FloatGraph, model: IntegerModel, inputs: Arrays) -> str:
    """`inputs` must be few enough to run as one batch."""
    expected = float_outputs(graph, inputs)
    values = real_values(graph, model, inputs, ROUNDING_NODES)
    layers = list(dict.fromkeys(node.layer for node in values))
    squares = [0.0]  # independent errors add in their squares
    for count in progress(range(1, len(layers) + 1), "Looking for the layer that loses most"):
        recorded = {node: real for node, real in values.items() if node.layer in layers[:count]}
        engines = [_Spliced(stage, recorded) for stage in graph.stages]
        with np.errstate(all="ignore"):
            outputs = run_chain(graph, engines, inputs)
            actual = {port.name: finish(port, outputs[port.name]) for port in graph.outputs}
            squares.append(output_distance(graph, actual, expected) ** 2)
    # A logarithm of a value that was rounded to 0 makes the distance infinite from there on.
    growth = np.diff(np.nan_to_num(squares, nan=1e30, posinf=1e30))
    return layers[growth.argmax()] if layers else graph.outputs[0].name
