"""Run a graph's stages over whole sequences, with any engine doing the steps."""

from collections.abc import Callable, Sequence
from typing import Protocol

import numpy as np

from edgernn.graph.buffers import Arrays, input_length, joined
from edgernn.graph.structure import Feed, Graph, Node, Result, Stage
from edgernn.messages import progress

SEQUENCES_AT_ONCE = 128  # keeps a step's arrays in cache


class Engine(Protocol):
    """Runs one stage."""

    def run(self, inputs: np.ndarray) -> np.ndarray:
        """(sequences, steps, input size) to (sequences, steps, output size), each from a reset."""


def name_feeds(feeds: Sequence[Feed], step_input: np.ndarray) -> Arrays:
    """A step's input, cut into the value of each feed."""
    values, start = {}, 0
    for feed in feeds:
        values[feed.name] = step_input[..., start : start + feed.size]
        start += feed.size
    return values


def stage_inputs(stage: Stage[Node], buffers: Arrays, length: int) -> np.ndarray:
    """(sequences, steps, input size). `length` is that of a call, and calls follow each other."""
    steps = stage.steps(length)
    fetched = [_fetch(feed, buffers[feed.buffer], length, steps) for feed in stage.feeds]
    rows = np.concatenate(fetched, axis=-1)
    return rows.reshape(len(rows), -1, rows.shape[-1])


def by_call(outputs: np.ndarray, inputs: Arrays) -> np.ndarray:
    """A stage's outputs, with the axis of calls that the model's inputs have, if they have one."""
    return outputs.reshape(*next(iter(inputs.values())).shape[:-2], -1, outputs.shape[-1])


def run_chain(graph: Graph[Node], engines: Sequence[Engine], inputs: Arrays) -> Arrays:
    """Input buffers to output buffers."""

    def run_batch(batch: Arrays) -> Arrays:
        buffers, length = dict(batch), input_length(graph, batch)
        for stage, engine in zip(graph.stages, engines, strict=True):
            outputs = engine.run(stage_inputs(stage, buffers, length))
            buffers |= keep_results(stage.results, by_call(outputs, batch), length)
        return {port.name: buffers[port.name] for port in graph.outputs}

    return in_batches(run_batch, inputs)


def in_batches(function: Callable[[Arrays], Arrays], inputs: Arrays) -> Arrays:
    count = len(next(iter(inputs.values())))
    batches = [
        function({name: array[start : start + SEQUENCES_AT_ONCE] for name, array in inputs.items()})
        for start in progress(range(0, count, SEQUENCES_AT_ONCE), "Running batches")
    ]
    return joined(batches)


def keep_results(results: Sequence[Result], outputs: np.ndarray, length: int) -> Arrays:
    buffers, start = {}, 0
    for result in results:
        size = result.frames * result.width
        frames = outputs[..., start : start + size].reshape(*outputs.shape[:-2], -1, result.width)
        end = result.skip + result.length.of(length)
        frames = frames[..., end - result.kept(length) : end, :]
        buffers[result.buffer] = (frames[..., ::-1, :] if result.reverse else frames).copy()
        start += size
    return buffers


def _fetch(feed: Feed, buffer: np.ndarray, length: int, steps: int) -> np.ndarray:
    leading, count = buffer.shape[:-2], feed.length.of(length)
    elements = buffer.reshape(*leading, -1)[..., : count * feed.width]
    frames = elements.reshape(*leading, count, feed.width)
    if feed.reverse:
        frames = frames[..., ::-1, :]
    wanted = feed.first + np.arange(steps * feed.frames)
    nearest = wanted.clip(0, count - 1)
    fetched = frames[..., nearest, :]
    if not feed.edge:
        fetched[..., wanted != nearest, :] = 0
    return fetched.reshape(*leading, steps, feed.size)
