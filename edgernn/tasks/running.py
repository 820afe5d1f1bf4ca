"""Run an export on the user's data, and keep account of how true to float it stayed."""

import numpy as np

from edgernn.engines.chain import run_chain
from edgernn.engines.encoding import encode_inputs, real_outputs
from edgernn.errors import InputError
from edgernn.formats.export_folder import Export
from edgernn.graph.buffers import Arrays, input_length
from edgernn.graph.model import FloatGraph
from edgernn.importers.schedule.running import average_limits
from edgernn.quantizer.distance import float_outputs, largest_error
from edgernn.quantizer.saturation import Watch, warn_of_range

# Saturation is often harmless, as that of a cell state under tanh. It is named once it comes with
# an error this many times the largest that export measured.
HARMFUL_ERROR = 3


class WatchedRun:
    """The reference, for any number of batches."""

    def __init__(self, export: Export) -> None:
        self._export = export
        self.clipped = 0  # input values
        self.saturated_layers: list[str] = []

    def integers(self, buffers: Arrays) -> Arrays:
        """Input buffers in the model's own units, to its output buffers."""
        model, graph = self._export.model, self._export.float_graph
        watch = Watch(graph, model)
        check_averages(graph, buffers)
        encoded, clipped = encode_inputs(model, buffers)
        self.clipped += clipped
        integers = run_chain(model.graph, watch.engines, encoded)
        if new := [name for name in watch.saturated_layers if name not in self.saturated_layers]:
            self.saturated_layers += new if self._may_be_harmed(buffers, integers) else []
        return integers

    def _may_be_harmed(self, buffers: Arrays, integers: Arrays) -> bool:
        export = self._export
        if export.update:  # which has no float model to tell by
            return True
        with np.errstate(all="ignore"):
            expected = float_outputs(export.float_graph, buffers)
            error = largest_error(real_outputs(export.model, integers), expected)
        return not error <= HARMFUL_ERROR * (export.manifest.largest_error or 0)

    def outputs(self, buffers: Arrays) -> Arrays:
        return real_outputs(self._export.model, self.integers(buffers))

    def warn(self) -> None:
        warn_of_range(self.clipped, self.saturated_layers)


def check_averages(graph: FloatGraph, buffers: Arrays) -> None:
    """Beyond its limit an average fades, in the float graph too, so no comparison would show it."""
    limits, length = average_limits(graph), input_length(graph, buffers)
    for stage in graph.stages:
        for layer in limits.keys() & {node.layer for node in stage.nodes}:
            if stage.steps(length) > limits[layer] + max(r.skip for r in stage.results):
                raise InputError(
                    f"Layer {layer!r} averages at most {limits[layer]:,} steps, and the data has "
                    f"{length:,}. Export again with calibration sequences that are as long."
                )
