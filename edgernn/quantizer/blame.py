"""Find the layer whose rounding costs the outputs most.

A head often magnifies an error that was made before it, so a layer's distance from float
misleads. Instead the model is run with integers up to each layer, and in float from there on.
"""

from functools import cache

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
    floating.Depthwise,
    floating.Cell,
    floating.Standardize,
    floating.Curve,
    floating.Magnitude,
    floating.LeakyRelu,
    floating.Elementwise,
)
# Each try runs the whole model. So more layers than this are cut into parts, and only the part
# that loses most is looked into.
MOST_TRIED_SINGLY, PARTS = 16, 4


class _Spliced(FloatEngine):
    """Takes some nodes' values from a recording, (sequences, steps, elements)."""

    def __init__(self, stage: Stage[FloatNode], recorded: dict[Node, np.ndarray]) -> None:
        super().__init__(stage)
        self._recorded = recorded

    def compute(self, node: FloatNode) -> list[np.ndarray]:
        values = super().compute(node)
        if node in self._recorded:
            recorded = self._recorded[node][:, self.steps.start : self.steps.stop]
            values[0] = recorded.swapaxes(0, 1).reshape(self.row_count, -1)
        return values


def worst_layer(graph: FloatGraph, model: IntegerModel, inputs: Arrays) -> str:
    """`inputs` must be few enough to run as one batch."""
    expected = float_outputs(graph, inputs)
    values = real_values(graph, model, inputs, ROUNDING_NODES)
    layers = list(dict.fromkeys(node.layer for node in values))
    if not layers:
        return graph.outputs[0].name

    @cache
    def squared_distance(count: int) -> float:
        """With integers in the first `count` layers. Independent errors add in their squares."""
        if not count:
            return 0.0
        in_integers = set(layers[:count])
        recorded = {node: real for node, real in values.items() if node.layer in in_integers}
        engines = [_Spliced(stage, recorded) for stage in graph.stages]
        with np.errstate(all="ignore"):
            outputs = run_chain(graph, engines, inputs)
            actual = {port.name: finish(port, outputs[port.name]) for port in graph.outputs}
            square = output_distance(graph, actual, expected) ** 2
        # A logarithm of a value that was rounded to 0 makes the distance infinite from there on.
        return float(np.nan_to_num(square, nan=1e30, posinf=1e30))

    start, stop = 0, len(layers)
    while stop - start > 1:
        parts = stop - start if stop - start <= MOST_TRIED_SINGLY else PARTS
        cuts = [start + (stop - start) * part // parts for part in range(parts + 1)]
        tried = progress(cuts, "Looking for the layer that loses most")
        worst = np.diff([squared_distance(cut) for cut in tried]).argmax()
        start, stop = cuts[worst], cuts[worst + 1]
    return layers[start]
