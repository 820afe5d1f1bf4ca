"""The inputs on which a graph is compared with its runtime, and the graph's outputs on those."""

import numpy as np

from edgernn.data.arrays import as_given, input_buffers
from edgernn.graph.buffers import Arrays, thinned, with_padding
from edgernn.graph.model import FloatGraph
from edgernn.quantizer.distance import float_outputs
from edgernn.quantizer.formats import HEADROOM

CHECKED_SEQUENCES, CHECKED_STREAMS = 32, 2
CHECKED_CALLS, CHECKED_FRAMES = 32, 512  # of each stream, at most, but never under three calls
EXTREME_SEQUENCES = 8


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
            streams[port.name] = with_padding(port, x)[:, None]
    inputs = {port.name: as_given(port, streams[port.name]) for port in graph.inputs}
    return with_feedback(graph, inputs, feedback)


def most_extreme(graph: FloatGraph, runs: Arrays) -> Arrays:
    """The sequences, or the stretch of a stream, in which some value lies furthest out."""
    leading = next(iter(runs.values())).shape[: 2 if graph.stateful else 1]
    furthest = np.zeros(leading)
    for x in runs.values():
        frames = x.reshape(-1, x.shape[-1])
        deviations = np.abs(frames - frames.mean(axis=0)) / (frames.std(axis=0) + 1e-30)
        furthest = np.maximum(furthest, deviations.reshape(*leading, -1).max(axis=-1))
    if not graph.stateful:
        return {name: x[np.argsort(furthest)[-EXTREME_SEQUENCES:]] for name, x in runs.items()}
    stream, call = np.unravel_index(furthest.argmax(), leading)
    return {name: x[stream, None, max(int(call) - 1, 0) :] for name, x in runs.items()}


def enlarged(graph: FloatGraph, inputs: Arrays, feedback: str | None) -> Arrays:
    """As far from their mean as an export takes them. Data that is never negative stays so."""
    larger = dict(inputs)
    for port in (port for port in graph.inputs if not port.vocabulary):
        x = inputs[port.name]
        is_mark = port.mask_value is not None and x == np.float32(port.mask_value)
        mean = x.reshape(-1, port.width).mean(axis=0)
        moved = (mean + HEADROOM * (x.reshape(-1, port.width) - mean)).reshape(x.shape)
        larger[port.name] = np.where(is_mark, x, moved.clip(0 if x.min() >= 0 else -np.inf))
    return with_feedback(graph, larger, feedback)


def with_feedback(graph: FloatGraph, inputs: Arrays, feedback: str | None) -> Arrays:
    """Told the graph's outputs, the model must give the same ones."""
    if feedback is None:
        return inputs
    (made,) = outputs_of_calls(graph, inputs).values()
    return inputs | {feedback: np.concatenate([0 * made[:, :, :1], made[:, :, :-1]], axis=2)}


def outputs_of_calls(graph: FloatGraph, inputs: Arrays) -> Arrays:
    """For arrays that start with (streams, calls). Only a stateful graph links the calls."""
    leading = next(iter(inputs.values())).shape[:2]
    buffers = input_buffers(graph, {n: x.reshape(-1, *x.shape[2:]) for n, x in inputs.items()})
    if graph.stateful:
        return float_outputs(
            graph, {n: x.reshape(*leading, *x.shape[1:]) for n, x in buffers.items()}
        )
    return {n: y.reshape(*leading, *y.shape[1:]) for n, y in float_outputs(graph, buffers).items()}
