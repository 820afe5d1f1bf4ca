"""Calibration data of any size, as a sample that fits in memory and the range of all of it."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np

from edgernn.data.arrays import BATCH_VALUES, Inputs, Shape, input_buffers
from edgernn.engines.streams import as_streams, shortened
from edgernn.graph.buffers import Arrays, input_length
from edgernn.graph.model import FloatGraph
from edgernn.messages import note, progress

MOST_VALUES = 1 << 21  # in the sample
LONGEST_STREAM = 4096  # steps that state is left to build up for
SAMPLED_RUNS = 8  # unbroken stretches of a stateful model's data, if it is too long to keep


@dataclass(frozen=True)
class CalibrationData:
    sequences: Arrays  # buffers of (sequences, frames, width)
    runs: Arrays  # the same as the model runs them: for a stateful one, as streams of calls
    extremes: Arrays  # frames that together hold each element's least and greatest value


class Pieces:
    """The sequences of the data. One that is too long to hold counts as several."""

    def __init__(self, inputs: Inputs, declared: Mapping[str, Shape | None]) -> None:
        self._inputs, self.shapes = inputs, inputs.shapes
        self._steps, self._cuts = 0, 1
        lengths = {shape[0] if len(shape) == 2 else 0 for shape in inputs.shapes.values()}
        call = max((shape[0] or 1) if shape else 1 for shape in declared.values())
        if inputs.sequence_values > BATCH_VALUES and len(lengths) == 1 and max(lengths) > call:
            fitting = min(LONGEST_STREAM, BATCH_VALUES * max(lengths) // inputs.sequence_values)
            self._steps = max(fitting // call, 1) * call
            self._cuts = max(lengths) // self._steps
            self.shapes = {name: (self._steps, shape[1]) for name, shape in inputs.shapes.items()}

    def __len__(self) -> int:
        return len(self._inputs) * self._cuts

    def batches(self) -> Iterator[Arrays]:
        activity = "Reading the calibration data"
        if not self._steps:
            yield from self._inputs.batches(activity)
            return
        for index in progress(range(len(self)), activity):
            sequence, cut = divmod(index, self._cuts)
            steps = slice(cut * self._steps, (cut + 1) * self._steps)
            yield self._inputs.read(slice(sequence, sequence + 1), steps)


def read_calibration(graph: FloatGraph, pieces: Pieces, batch_size: int) -> CalibrationData:
    wanted = _sampled(graph, pieces, batch_size)
    kept, done = list[Arrays](), 0
    bounds: dict[str, list[np.ndarray]] = {port.name: [] for port in graph.inputs}
    for batch in pieces.batches():
        buffers = input_buffers(graph, batch)
        count = len(buffers[graph.inputs[0].name])
        kept.append({name: array[wanted[done : done + count]] for name, array in buffers.items()})
        done += count
        for port in graph.inputs:
            frames = buffers[port.name].reshape(-1, port.buffer_width)
            frames = frames if port.mask_value is None else frames[frames[:, -1] > 0]
            bounds[port.name] += [frames.min(axis=0), frames.max(axis=0)] if len(frames) else []
    sequences = {name: np.concatenate([part[name] for part in kept]) for name in bounds}
    extremes = {p.name: np.reshape(bounds[p.name], (-1, p.buffer_width)) for p in graph.inputs}
    if not graph.stateful:
        return CalibrationData(sequences, sequences, extremes)
    total = len(sequences[graph.inputs[0].name]) * input_length(graph, sequences)
    filled = {n: np.tile(x, (-(-graph.length // total), 1, 1)) for n, x in sequences.items()}
    streams = shortened(graph, as_streams(graph, filled, batch_size), LONGEST_STREAM)
    count, calls = streams[graph.inputs[0].name].shape[:2]
    note(
        f"The model is stateful, so the data runs in order with no reset: {count:,} x {calls:,} "
        f"calls of {graph.length:,} frame{'s' * (graph.length > 1)}."
    )
    return CalibrationData(sequences, streams, extremes)


def _sampled(graph: FloatGraph, pieces: Pieces, batch_size: int) -> np.ndarray:
    """Whether each sequence is in the sample, which is evenly spaced."""
    most = max(MOST_VALUES // sum(int(np.prod(shape)) for shape in pieces.shapes.values()), 1)
    wanted = np.full(len(pieces), len(pieces) <= most)
    unit = batch_size if graph.stateful else 1
    run = max(most // SAMPLED_RUNS // unit, 1) * unit if graph.stateful else 1
    starts = np.linspace(0, max(len(pieces) - run, 0), max(most // run, 1)).astype(int)
    wanted[(starts[:, None] // unit * unit + np.arange(run)).clip(max=len(pieces) - 1)] = True
    return wanted
