"""Hold a float graph to the runtime of the model's format."""

import numpy as np

from edgernn.errors import InputError, ToolError
from edgernn.graph.buffers import Arrays
from edgernn.graph.model import FloatGraph
from edgernn.importers.checks.gaps import Gap, gap_between, gap_of
from edgernn.importers.checks.samples import outputs_of_calls
from edgernn.importers.source import Broken, CannotRun, QuantizedFile, Rejected, Runtime
from edgernn.messages import warn

FLOAT32_ROUNDING = 2e-7


def gap_to_runtime(runtime: Runtime, graph: FloatGraph, inputs: Arrays) -> Gap | None:
    ours = outputs_of_calls(graph, inputs)
    theirs = dict(zip(ours, runtime.outputs(inputs), strict=True))
    if gap_between(graph, ours, theirs, runtime.tolerance) is None:
        return None
    # Some networks magnify float32's rounding. Nudging the inputs by as much shows how far.
    noise = gap_between(graph, ours, outputs_of_calls(graph, _nudged(graph, inputs)), 0)
    return gap_between(graph, ours, theirs, runtime.tolerance + (10 * noise.share if noise else 0))


def _nudged(graph: FloatGraph, inputs: Arrays) -> Arrays:
    """But for token ids, and for the values that mark a masked frame."""
    rng, nudged = np.random.default_rng(0), dict(inputs)
    for port in (port for port in graph.inputs if not port.vocabulary):
        x = inputs[port.name]
        moved = x * (1 + rng.choice([-FLOAT32_ROUNDING, FLOAT32_ROUNDING], x.shape))
        is_mark = port.mask_value is not None and x == np.float32(port.mask_value)
        nudged[port.name] = np.where(is_mark, x, moved)
    return nudged


def misreading(runtime: Runtime, inputs: Arrays, gap: Gap) -> InputError:
    """For a gap between the graph and the runtime. It names the first layer that differs."""
    layer = _first_difference(runtime, inputs) or gap.output
    return InputError(
        f"Layer {layer!r} is the first whose result in {runtime.name} differs from "
        f"edgernn's reading of it, so nothing was exported. The output {gap.output!r} {gap.text}. "
        "Write that layer with what docs/models.md lists; if it is so already, please report this."
    )


def _first_difference(runtime: Runtime, inputs: Arrays) -> str | None:
    for layer, as_read, true in runtime.layer_results(inputs):
        if gap_of(layer, as_read, true, as_read.shape[-1], runtime.tolerance):
            return layer
    return None


def hold_to_integers(file: QuantizedFile, graph: FloatGraph, inputs: Arrays) -> None:
    """For a graph that is what the file computes without rounding."""
    if gap := gap_to_runtime(file.runtime, graph, file.as_stored(inputs)):
        raise InputError(
            "The file is quantized, and its scales are too coarse for this data: in "
            f"{file.runtime.name}, its output {gap.output!r} is {gap.share:.0%} from what its "
            "weights compute in float. An outlier in the data that it was quantized with does "
            "that, as do features of very different sizes. Export the float model, or quantize it "
            "again with typical data, or give --expected the float model's outputs."
        )


def go_on_unchecked(runtime: str, cause: CannotRun, has_expected: bool) -> None:
    """Only a runtime that is absent, or that says what it lacks, may be done without."""
    if isinstance(cause, Broken) and not has_expected:
        raise ToolError(
            f"The model cannot be checked, because {runtime} is installed but does not start: "
            f"{cause}. Or give --expected the model's outputs from its framework."
        ) from cause
    if isinstance(cause, Rejected) and not has_expected:
        raise InputError(
            f"{runtime} rejects the model: {cause}. Export it again from its framework, or give "
            "--expected that framework's outputs."
        ) from cause
    warn(f"The model was not compared with {runtime}: {cause}")
