"""Sequences as the successive calls of a model that is never reset."""

from collections.abc import Callable

import numpy as np

from edgernn.errors import InputError
from edgernn.graph.buffers import Arrays, input_length
from edgernn.graph.structure import Graph, Length, Node


def as_streams(graph: Graph[Node], buffers: Arrays, batch_size: int = 1) -> Arrays:
    """(streams, calls, frames, width), in the order given. What fills no last call is left out.

    As in Keras, sequence i goes on from sequence i - batch_size. Sequences that are not one call
    long are simply laid end to end.
    """
    count, length = len(next(iter(buffers.values()))), input_length(graph, buffers)
    lanes = min(batch_size, count) if length == graph.length else 1
    calls = count * length // graph.length // lanes
    if not calls:
        raise InputError(
            f"A call of the model takes {graph.length} steps, but the data has {count * length}."
        )
    streams = {}
    for port in graph.inputs:
        shape = (calls, lanes, port.frames(graph.length), port.buffer_width)
        streams[port.name] = (
            buffers[port.name].ravel()[: np.prod(shape)].reshape(shape).swapaxes(0, 1)
        )
    return streams


def in_given_order(outputs: np.ndarray) -> np.ndarray:
    """(streams, calls, ...) to a row for each call, in the order that as_streams took them."""
    return outputs.swapaxes(0, 1).reshape(-1, *outputs.shape[2:])


def call_by_call(
    graph: Graph[Node], run: Callable[[Arrays], Arrays], buffers: Arrays, batch_size: int
) -> Arrays:
    """What `run` gives for each call, as Keras's predict would on a stateful model."""
    count = len(next(iter(buffers.values())))
    if input_length(graph, buffers) != graph.length:
        return {name: in_given_order(y) for name, y in run(as_streams(graph, buffers)).items()}
    filled = np.arange(count + -count % batch_size) % count
    streams = as_streams(graph, {name: x[filled] for name, x in buffers.items()}, batch_size)
    return {name: in_given_order(y)[:count] for name, y in run(streams).items()}


def each_call(
    graph: Graph[Node], run: Callable[[Arrays], Arrays], buffers: Arrays, carries_state: bool
) -> Arrays:
    """What `run` gives for sequences that each start from a reset, and may be several calls long.

    Each call's answer is there: as one step of an output that has none, or else as further steps.
    Where a model neither `carries_state` nor takes single frames, a long sequence is one long call.
    """
    length = input_length(graph, buffers)
    takes_frames = graph.length == 1 and not any(port.length for port in graph.outputs)
    if (
        not (graph.stateful and (carries_state or takes_frames))
        or length <= graph.length
        or any(port.length != Length() for port in graph.inputs)
        or all(port.length == Length() for port in graph.outputs)  # every frame has its answer
    ):
        return run(buffers)
    if length % graph.length:
        raise InputError(
            f"The model answers after each call of {graph.length} steps, but the data has "
            f"{length} in a sequence. Give a whole number of calls."
        )
    calls = {name: x.reshape(len(x), -1, graph.length, x.shape[-1]) for name, x in buffers.items()}
    return {name: y.reshape(len(y), -1, y.shape[-1]) for name, y in run(calls).items()}


def shortened(graph: Graph[Node], streams: Arrays, most_steps: int) -> Arrays:
    """Long streams cut into several of about this length, which numpy runs side by side."""
    calls = next(iter(streams.values())).shape[1]
    pieces = min(-(-calls * graph.length // graph.frames_per_step // most_steps), calls)
    return {
        name: array[:, : calls // pieces * pieces].reshape(-1, calls // pieces, *array.shape[2:])
        for name, array in streams.items()
    }
