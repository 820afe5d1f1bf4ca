"""Run an export on the user's data, and keep account of how true to float it stayed."""

import numpy as np

from edgernn.engines.chain import run_chain
from edgernn.engines.encoding import encode_inputs, real_outputs
from edgernn.errors import InputError
from edgernn.formats.export_folder import Export
from edgernn.graph.buffers import Arrays, input_length
from edgernn.graph.model import FloatGraph
from edgernn.importers.schedule.running import average_limits
from edgernn.quantizer.counts import WIDE_SPAN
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
        check_counts(self._export, buffers[model.graph.inputs[0].name])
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


def check_counts(export: Export, frames: np.ndarray) -> None:
    """A model of counts rounds its input, which harms a column that spans only a few of them."""
    port, recipe = export.model.graph.inputs[0], export.notes.table
    encoding = export.model.encodings[port.name]
    rounds = export.notes.takes_counts and (encoding.scale == 1).all() and not encoding.offset.any()
    # Resampling makes fractions of whole readings, which the device never gets.
    if not rounds or not recipe or recipe.resamples or len(recipe.ranges) != port.width:
        return
    values = frames[..., : port.width].reshape(-1, port.width)
    errors = np.abs(values - np.rint(values)).max(axis=0, initial=0)
    for name, usual, error in zip(recipe.input_names, recipe.ranges, errors, strict=True):
        if 2 * error > max(usual.high - usual.low, 1) / WIDE_SPAN:
            raise InputError(
                f"The input {name} has fractions, but the model was trained on whole numbers from "
                f"{usual}, and would round them. Round the data, or export the model with "
                "--calibration data that has such fractions."
            )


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
