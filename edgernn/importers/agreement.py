"""Hold a float graph to the model it was read from: to its runtime, or to outputs it once gave.

All later checks compare with the float graph, so they cannot see a model that was misread.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from edgernn.data.arrays import (
    ArrayData,
    Inputs,
    as_given,
    in_order,
    input_buffers,
    numbers,
    opened,
)
from edgernn.engines.streams import call_by_call
from edgernn.errors import InputError
from edgernn.graph.buffers import Arrays, input_length, thinned
from edgernn.graph.model import FloatGraph
from edgernn.graph.structure import Port
from edgernn.importers.models import float_graph
from edgernn.importers.source import (
    HALF_PRECISION_TOLERANCE,
    QUANTIZED_TOLERANCE,
    TOLERANCE,
    QuantizedFile,
    Runtime,
    Source,
)
from edgernn.quantizer.distance import float_outputs, least_spread

CHECKED_SEQUENCES, CHECKED_STREAMS = 32, 2
CHECKED_CALLS, CHECKED_FRAMES = 32, 512  # of each stream, at most, but never under three calls
LONGEST_EXPECTED_STREAM = 1 << 21  # values; a stream cannot be checked a batch at a time


@dataclass(frozen=True)
class Gap:
    output: str
    share: float  # of the spread, as RMS
    index: tuple[int, ...]  # of the value that is furthest off
    ours: float
    theirs: float


def checked_inputs(graph: FloatGraph, runs: Arrays, feedback: str | None) -> Arrays:
    """Some of the input buffers `runs`, as the model takes them: (streams, calls, ...)."""
    if graph.stateful:
        calls = int(np.clip(CHECKED_FRAMES // graph.length, 3, CHECKED_CALLS))
        chosen = thinned(runs, CHECKED_STREAMS)
        streams = {n: x[:, np.arange(calls) % x.shape[1]] for n, x in chosen.items()}
    else:  # a runtime takes only the length that the model declares
        chosen, streams = thinned(runs, CHECKED_SEQUENCES), {}
        for port in graph.inputs:
            x = chosen[port.name]
            x = x[:, np.arange(port.frames(graph.length)) % x.shape[1]]
            streams[port.name] = _with_padding(port, x)[:, None]
    inputs = {port.name: as_given(port, streams[port.name]) for port in graph.inputs}
    return with_feedback(graph, inputs, feedback)


def _with_padding(port: Port, buffer: np.ndarray) -> np.ndarray:
    """A misread mask shows only on padded frames, which the data may not have. Id 0 pads tokens."""
    may_be_masked = port.vocabulary or port.mask_value is not None
    if not may_be_masked or buffer.shape[1] < 2 or not buffer[..., -1].all():
        return buffer
    padded = buffer.copy()
    for sequence, step in zip(padded, (0, buffer.shape[1] // 2, -1), strict=False):
        sequence[step] = 0
    return padded


def with_feedback(graph: FloatGraph, inputs: Arrays, feedback: str | None) -> Arrays:
    """Told the graph's own outputs, the model must give the same ones."""
    if feedback is None:
        return inputs
    (made,) = outputs_of_calls(graph, inputs).values()
    return inputs | {feedback: np.concatenate([0 * made[:, :, :1], made[:, :, :-1]], axis=2)}


def misreading(source: Source, inputs: Arrays, gap: Gap) -> InputError:
    """For a gap between the graph and the runtime. It names the first layer that differs."""
    assert source.runtime
    layer = _first_difference(source, inputs) or gap.output
    return InputError(
        f"Layer {layer!r} is the first whose result in {source.runtime.name} differs from "
        f"edgernn's reading of it, so nothing was exported. The output {gap.output!r} would be "
        f"{gap.share:.1%} off: {gap.ours:.6g} in place of {gap.theirs:.6g}, for one. Write "
        "that layer with what docs/models.md lists; if it is so already, please report this."
    )


def hold_to_integers(file: QuantizedFile, graph: FloatGraph, inputs: Arrays) -> None:
    """For a graph that is what the file computes without rounding."""
    if gap := gap_to_runtime(file.runtime, graph, file.as_stored(inputs)):
        raise InputError(
            "The file is quantized, and its own scales are too coarse for this data: in "
            f"{file.runtime.name}, its output {gap.output!r} is {gap.share:.0%} from what its "
            "weights compute in float. An outlier in the converter's representative dataset does "
            "that. Export the float model, or convert it again with typical data, or give "
            "--expected the float model's outputs."
        )


def without_idle_clips(
    source: Source,
    graph: FloatGraph,
    runs: Arrays,
    shapes: dict[str, tuple[int, ...]],
    feedback: str | None,
) -> tuple[Source, FloatGraph]:
    """TFLite's converter gives every LSTM a clip, which most never come to."""
    if not source.clips_cells:
        return source, graph
    plain_source = replace(source, clips_cells=False)
    plain = float_graph(plain_source, shapes, feedback)
    streams = {n: x if graph.stateful else x[:, None] for n, x in runs.items()}
    inputs = {port.name: as_given(port, streams[port.name]) for port in graph.inputs}
    gap = gap_between(
        graph, outputs_of_calls(graph, inputs), outputs_of_calls(plain, inputs), TOLERANCE / 10
    )
    return (source, graph) if gap else (plain_source, plain)


def outputs_of_calls(graph: FloatGraph, inputs: Arrays) -> Arrays:
    """For arrays that start with (streams, calls). Only a stateful graph links the calls."""
    leading = next(iter(inputs.values())).shape[:2]
    buffers = input_buffers(graph, {n: x.reshape(-1, *x.shape[2:]) for n, x in inputs.items()})
    if graph.stateful:
        return float_outputs(
            graph, {n: x.reshape(*leading, *x.shape[1:]) for n, x in buffers.items()}
        )
    return {n: y.reshape(*leading, *y.shape[1:]) for n, y in float_outputs(graph, buffers).items()}


def gap_to_runtime(
    runtime: Runtime, graph: FloatGraph, inputs: Arrays, layer: str | None = None
) -> Gap | None:
    ours = outputs_of_calls(graph, inputs)
    theirs = dict(zip(ours, runtime.outputs(inputs, layer), strict=True))
    tolerance = runtime.tolerance
    if gap_between(graph, ours, theirs, tolerance) is None:
        return None
    # Some networks magnify float32's rounding. Nudging the inputs by as much shows how far.
    rng, nudged = np.random.default_rng(0), dict(inputs)
    for port in (port for port in graph.inputs if not port.vocabulary):
        x = inputs[port.name]
        is_real = True if port.mask_value is None else x != np.float32(port.mask_value)
        nudged[port.name] = x * (1 + is_real * rng.choice([-2e-7, 2e-7], x.shape))
    noise = gap_between(graph, ours, outputs_of_calls(graph, nudged), 0)
    return gap_between(graph, ours, theirs, tolerance + (10 * noise.share if noise else 0))


def _first_difference(source: Source, inputs: Arrays) -> str | None:
    assert source.runtime
    shapes = {name: x.shape[2:] for name, x in inputs.items()}
    for layer in source.runtime.layers():
        try:
            graph = float_graph(source, shapes, layer=layer)
        except InputError:  # not every value inside a model can be an output
            continue
        if gap_to_runtime(source.runtime, graph, inputs, layer):
            return layer
    return None


def gap_between(graph: FloatGraph, ours: Arrays, theirs: Arrays, tolerance: float) -> Gap | None:
    """Each feature is judged by its own spread, since features may differ in their units."""
    for port in (port for port in graph.outputs if port.name in theirs):
        own, given = ours[port.name], theirs[port.name]
        if own.size != given.size:
            return Gap(port.name, np.inf, (), own.size, given.size)
        a, b = (np.asarray(y, float).reshape(-1, port.width) for y in (own, given))
        floor = max(least_spread(graph, port), 1e-2 * np.median(a.std(axis=0)), 1e-30)
        spread = np.maximum(np.maximum(a.std(axis=0), 1e-2 * np.abs(a).max(axis=0)), floor)
        errors = np.nan_to_num(np.abs(a - b) / spread, nan=1e9, posinf=1e9)
        if tolerance >= QUANTIZED_TOLERANCE:
            errors = _without_rounding(errors * spread / np.maximum(spread, a.std()))
        share = float(np.sqrt(np.mean(errors**2)))
        if share > tolerance or errors.max() > 10 * tolerance:
            worst = errors.argmax()
            index = tuple(map(int, np.unravel_index(worst, own.shape)))
            return Gap(port.name, share, index, a.flat[worst], b.flat[worst])
    return None


def _without_rounding(errors: np.ndarray) -> np.ndarray:
    """In 8 bits, a few results tip the other way. A misreading moves nearly all of them."""
    sizes = (errors**2).mean(axis=1, keepdims=True)
    return np.where(sizes > np.quantile(sizes, 0.9), 0, errors.clip(max=10 * QUANTIZED_TOLERANCE))


def hold_to_expected(
    source: Source, graph: FloatGraph, inputs: Inputs, expected: ArrayData
) -> None:
    """`expected` has the outputs for each of the sequences: of all outputs, or of the first."""
    given, what = opened(expected, "The expected output")
    names = [port.name for port in graph.outputs]
    is_several = isinstance(given, Mapping | list | tuple) and len(given) > 1
    if not is_several:
        named = [name for name in names if isinstance(given, Mapping) and name in given]
        names = named or names[:1]
    if (
        is_several
        and isinstance(given, Mapping)
        and len(given) == len(names) != len(given.keys() & set(names))
    ):
        given = list(given.values())  # Keras's dict of outputs has keys of its own, in their order
    arrays = in_order(given, names, what, "outputs")
    wanted = {name: np.asarray(numbers(y, what)) for name, y in zip(names, arrays, strict=True)}
    is_half = any(y.dtype == np.float16 for y in wanted.values())
    tolerance = HALF_PRECISION_TOLERANCE if is_half else TOLERANCE
    runtime = source.quantized.runtime if source.quantized else source.runtime
    tolerance = max(tolerance, runtime.tolerance if runtime else 0)

    gaps = []
    for ours, share in _readings(graph, inputs, source.batch_size):
        turned = {name: _with_axes_of(ours[name], y) for name, y in wanted.items()}
        theirs = {name: y.ravel()[: int(y.size * share + 0.5)] for name, y in turned.items()}
        gap = gap_between(graph, ours, theirs, tolerance)
        if gap is None:
            return
        gaps.append((gap, ours[gap.output].shape))
    gap, shape = min(gaps, key=lambda pair: pair[0].share)
    if not gap.index:
        raise InputError(
            f"{what} has the shape {wanted[gap.output].shape}, but the output {gap.output!r} has "
            f"{shape} on the calibration data. Compute it on all of that data, in the same order."
        )
    raise InputError(
        f"{what} is not what edgernn reads the model to compute, so nothing was exported. The "
        f"output {gap.output!r} is {gap.share:.1%} off: at {list(gap.index)} it is {gap.ours:.6g}, "
        f"and {gap.theirs:.6g} was expected. Check that both come from the same weights and "
        "calibration data, with axes as (sequences, steps, features). From Python,"
        " a live Keras model shows which layer differs."
    )


def _with_axes_of(ours: np.ndarray, given: np.ndarray) -> np.ndarray:
    """PyTorch may put time first, or last."""
    orders = [(0, 1, 2), (1, 0, 2), (0, 2, 1)] if given.ndim == 3 else []
    return next((y for y in map(given.transpose, orders) if y.shape == ours.shape), given)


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
