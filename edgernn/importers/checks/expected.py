"""Hold a float graph to outputs that the model once gave."""

from collections.abc import Iterator, Mapping
from functools import partial

import numpy as np

from edgernn.data.arrays import ArrayData, Inputs, in_order, input_buffers, numbers, opened
from edgernn.engines.encoding import with_indices
from edgernn.engines.streams import call_by_call
from edgernn.errors import InputError
from edgernn.graph.buffers import Arrays, input_length
from edgernn.graph.model import FloatGraph
from edgernn.importers.checks.gaps import gap_between
from edgernn.importers.source import HALF_PRECISION_TOLERANCE, TOLERANCE, Source
from edgernn.quantizer.distance import float_outputs

LONGEST_EXPECTED_STREAM = 1 << 21  # values; a stream cannot be checked a batch at a time


def hold_to_expected(
    source: Source, graph: FloatGraph, inputs: Inputs, expected: ArrayData
) -> None:
    """`expected` has the outputs for each of the sequences: of all outputs, or of the first."""
    given, what = opened(expected, "The expected output")
    wanted = _by_output([port.name for port in graph.outputs], given, what)
    is_half = any(y.dtype == np.float16 for y in wanted.values())
    tolerance = HALF_PRECISION_TOLERANCE if is_half else TOLERANCE
    runtime = source.quantized.runtime if source.quantized else source.runtime
    tolerance = max(tolerance, runtime.tolerance if runtime else 0)

    gaps = []
    for ours, share in _readings(graph, inputs, source.batch_size):
        returned = with_indices(graph, ours)
        turned = {name: _with_axes_of(returned[name], y) for name, y in wanted.items()}
        theirs = {name: y.ravel()[: int(y.size * share + 0.5)] for name, y in turned.items()}
        gap = gap_between(graph, ours, theirs, tolerance)
        if gap is None:
            return
        gaps.append((gap, returned[gap.output].shape))
    gap, shape = min(gaps, key=lambda pair: pair[0].share)
    if not gap.index:
        raise InputError(
            f"{what} has the shape {wanted[gap.output].shape}, but the output {gap.output!r} has "
            f"{shape} on the calibration data. Compute it on all of that data, in the same order."
        )
    raise InputError(
        f"{what} is not what edgernn reads the model to compute, so nothing was exported. The "
        f"output {gap.output!r} {gap.text}. Check that both come from the same weights and "
        "calibration data, with axes as (sequences, steps, features). From Python, a live Keras "
        "model shows which layer differs."
    )


def _by_output(names: list[str], given: ArrayData, what: str) -> Arrays:
    """One array is the first output's, unless it bears the name of another."""
    keys = list(given) if isinstance(given, Mapping) else []
    if not isinstance(given, Mapping | list | tuple) or len(given) == 1:
        names = [name for name in names if name in keys] or names[:1]
    elif isinstance(given, Mapping) and len(keys) == len(names) and set(keys) != set(names):
        given = list(given.values())  # Keras's dict of outputs has other keys, in the same order
    arrays = in_order(given, names, what, "outputs")
    return {name: np.asarray(numbers(y, what)) for name, y in zip(names, arrays, strict=True)}


def _with_axes_of(ours: np.ndarray, given: np.ndarray) -> np.ndarray:
    """PyTorch may put time first, or last."""
    turned = [given]
    if given.ndim in (2, 3):
        turned += [given.swapaxes(0, 1), given.swapaxes(-1, -2)]
    return next((y for y in turned if y.shape == ours.shape), given)


def _readings(graph: FloatGraph, inputs: Inputs, batch_size: int) -> Iterator[tuple[Arrays, float]]:
    """The outputs for each way that a user may have run the data, and the share of it covered."""
    if not graph.stateful:
        batches = inputs.batches("Checking against the expected outputs")
        parts = [float_outputs(graph, input_buffers(graph, batch)) for batch in batches]
        yield {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}, 1
        return
    count = min(max(LONGEST_EXPECTED_STREAM // inputs.sequence_values, batch_size), len(inputs))
    buffers, share = input_buffers(graph, inputs.read(slice(0, count))), count / len(inputs)
    length = input_length(graph, buffers)
    if count * length >= graph.length:  # as one series of calls
        yield call_by_call(graph, partial(float_outputs, graph), buffers, batch_size), share
    if length > 1:  # each sequence from a reset
        yield float_outputs(graph, buffers), share
    if length > graph.length and length % graph.length == 0:  # and so, with every call's answer
        calls = {
            name: x.reshape(count, -1, graph.length, x.shape[-1]) for name, x in buffers.items()
        }
        yield float_outputs(graph, calls), share
