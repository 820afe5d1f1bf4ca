"""Calibration data of any size, as a sample that fits in memory and the range of all of it."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace

import numpy as np

from edgernn.data.arrays import BATCH_VALUES, Inputs, Shape, input_buffers
from edgernn.engines.streams import as_streams, shortened
from edgernn.graph.buffers import Arrays, input_length, joined, used_frames
from edgernn.graph.model import FloatGraph
from edgernn.graph.structure import Port
from edgernn.messages import note, progress

MOST_VALUES, MOST_SEQUENCES = 1 << 21, 512  # in the evenly spaced sample
LONGEST_STREAM = 4096  # steps that state is left to build up for
SAMPLED_RUNS = 8  # unbroken stretches of a stateful model's data, if it is too long to keep
# Up to so many sequences join the sample, if they go beyond a feature's range in it by this share.
MOST_LOUD_SEQUENCES, LOUD_BEYOND = 8, 0.25
LOUD_RUN_FRAMES = 256  # that join it around each of those, for a stateful model


@dataclass(frozen=True)
class CalibrationData:
    sequences: Arrays  # buffers of (sequences, frames, width)
    runs: Arrays  # the same as the model runs them: for a stateful one, as streams of calls
    extremes: Arrays  # frames that together hold each element's least and greatest value
    # (2, width) for an output that is known to go further on other data, before any softmax.
    output_ranges: Arrays = field(default_factory=dict)
    # Set where a spotter carries the state from one sequence to the next, except this layer's.
    restarted_layer: str | None = None
    # Set where small outputs matter beside large ones, so that the distance is no guide. A layer of
    # this name then gets a residual, and all others get scales.
    finest_layer: str | None = None
    # Set where the output becomes audio. Its quiet parts then matter more than its first step does.
    is_heard: bool = False

    def with_runs(self, graph: FloatGraph, runs: Arrays) -> "CalibrationData":
        """As if these runs had been all the data."""
        sequences = {name: x.reshape(-1, *x.shape[-2:]) for name, x in runs.items()}
        extremes = {port.name: used_frames(port, runs[port.name]) for port in graph.inputs}
        return replace(self, sequences=sequences, runs=runs, extremes=extremes)


class Pieces:
    """The sequences of the data. One that is too long to hold counts as several."""

    def __init__(self, inputs: Inputs, declared: Mapping[str, Shape | None]) -> None:
        self._inputs, self.shapes = inputs, inputs.shapes
        self._steps, self._starts = 0, [0]
        lengths = {shape[0] if len(shape) == 2 else 0 for shape in inputs.shapes.values()}
        length = max(lengths)
        call = max((shape[0] or 1) if shape else 1 for shape in declared.values())
        if inputs.sequence_values > BATCH_VALUES and len(lengths) == 1 and length > call:
            fitting = min(LONGEST_STREAM, BATCH_VALUES * length // inputs.sequence_values)
            self._steps = max(fitting // call, 1) * call
            last = (length - self._steps) // call * call  # it may overlap the one before
            self._starts = [*range(0, last, self._steps), last]
            self.shapes = {name: (self._steps, shape[1]) for name, shape in inputs.shapes.items()}

    def __len__(self) -> int:
        return len(self._inputs) * len(self._starts)

    def batches(self) -> Iterator[Arrays]:
        activity = "Reading the calibration data"
        if not self._steps:
            return self._inputs.batches(activity)
        return map(self.read, progress(range(len(self)), activity))

    def read(self, index: int) -> Arrays:
        sequence, cut = divmod(index, len(self._starts))
        steps = slice(self._starts[cut], self._starts[cut] + self._steps) if self._steps else None
        return self._inputs.read(slice(sequence, sequence + 1), steps)


class _Extremes:
    """Each element's least and greatest value in an input, and the pieces that hold them."""

    def __init__(self, port: Port) -> None:
        self._port, self._count = port, 0
        self._furthest = np.full((2, port.buffer_width), -np.inf)  # minus the least; the greatest
        self._holders = np.zeros((2, port.buffer_width), int)

    def add(self, buffer: np.ndarray) -> None:
        is_used = self._port.mask_value is None or buffer[..., -1:] > 0
        lows = buffer.min(axis=1, where=is_used, initial=np.inf)
        highs = buffer.max(axis=1, where=is_used, initial=-np.inf)
        reaches = np.stack([-lows, highs])
        is_further = reaches.max(axis=1) > self._furthest
        self._holders[is_further] = self._count + reaches.argmax(axis=1)[is_further]
        self._furthest = np.maximum(self._furthest, reaches.max(axis=1))
        self._count += len(buffer)

    @property
    def frames(self) -> np.ndarray:
        """The least values and the greatest, or no frames if all were masked."""
        both = self._furthest * [[-1], [1]]
        return both[np.isfinite(both).all(axis=1)].astype(np.float32)

    def beyond(self, sample: np.ndarray) -> list[int]:
        """The pieces that go far beyond the sample's range, the furthest first."""
        frames = used_frames(self._port, sample)
        if self._port.vocabulary or not len(frames):
            return []
        reached = np.stack([-frames.min(axis=0), frames.max(axis=0)])
        excess = ((self._furthest - reached) / reached.sum(axis=0).clip(1e-30)).ravel()
        order = np.argsort(-excess, kind="stable")[: np.sum(excess > LOUD_BEYOND)]
        return list(dict.fromkeys(self._holders.ravel()[order].tolist()))[:MOST_LOUD_SEQUENCES]


def read_calibration(graph: FloatGraph, pieces: Pieces, batch_size: int) -> CalibrationData:
    wanted = _sampled(graph, pieces, batch_size)
    found = {port.name: _Extremes(port) for port in graph.inputs}
    kept, done = list[Arrays](), 0
    for batch in pieces.batches():
        buffers = input_buffers(graph, batch)
        count = len(buffers[graph.inputs[0].name])
        kept.append({name: array[wanted[done : done + count]] for name, array in buffers.items()})
        done += count
        for name, buffer in buffers.items():
            found[name].add(buffer)
    sequences = joined(kept)
    loud = {index for name in found for index in found[name].beyond(sequences[name])}
    if graph.stateful:  # its state needs time to build up
        around = LOUD_RUN_FRAMES // input_length(graph, sequences) // 2
        loud = {index + offset for index in loud for offset in range(-around, around + 1)}
    loud_parts = [
        input_buffers(graph, pieces.read(i)) for i in sorted(loud) if 0 <= i < len(pieces)
    ]
    # In front, since a stateful model's last few calls may fill no stream.
    sequences = joined([*loud_parts, sequences])
    extremes = {name: extreme.frames for name, extreme in found.items()}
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
    if graph.stateful:
        unit, run = batch_size, max(most // SAMPLED_RUNS // batch_size, 1) * batch_size
    else:
        most, unit, run = min(most, MOST_SEQUENCES), 1, 1
    wanted = np.full(len(pieces), len(pieces) <= most)
    starts = np.linspace(0, max(len(pieces) - run, 0), max(most // run, 1)).astype(int)
    wanted[(starts[:, None] // unit * unit + np.arange(run)).clip(max=len(pieces) - 1)] = True
    return wanted
