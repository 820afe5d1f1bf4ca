"""Watch the float graph run, and keep each value's range and a sample of what it held."""

import math
from collections import Counter
from dataclasses import dataclass, replace

import numpy as np

from edgernn.engines.chain import run_chain
from edgernn.engines.floating import FloatEngine
from edgernn.errors import CheckError
from edgernn.graph.buffers import Arrays, gather, input_length, thinned, with_padding
from edgernn.graph.floating import Standardize
from edgernn.graph.model import FloatGraph, FloatNode
from edgernn.graph.structure import Recurrent, Stage, Vector
from edgernn.quantizer.formats import HEADROOM
from edgernn.quantizer.warm_ups import warm_ups

SAMPLE_ROWS = 3000  # for each value; enough for the covariance of a few hundred columns
SAMPLE_ELEMENTS = 4_000_000  # a wide value keeps fewer rows
LARGEST_VALUE = 1e12
PADDED_SEQUENCES = 48  # that are also run with masked frames, which the data may have none of


@dataclass(frozen=True)
class Statistics:
    """By value name, and by "node:part" for what FloatEngine computes inside a node."""

    ranges: Arrays  # (2, elements): the least and greatest of each element
    samples: Arrays  # (rows, elements); the values of one stage share their rows
    warm_ups: frozenset[str]  # Delays of an input whose contents at reset never reach an output

    def range(self, what: str | Vector) -> np.ndarray:
        return self.ranges[what] if isinstance(what, str) else gather(self.ranges, what)

    def narrowed(self, cell: str, factor: int) -> "Statistics":
        """As if a GRU's state, and its terms, had kept within this fraction of their peak."""
        cap = self.peak(cell) / factor
        names = cell, f"{cell}:candidate", f"{cell}:from_h"
        return replace(
            self, ranges=self.ranges | {n: self.ranges[n].clip(-cap, cap) for n in names}
        )

    def widened(self, ranges: Arrays) -> "Statistics":
        """With room for these ranges too."""
        merged = {
            name: np.array(
                [np.minimum(low, self.ranges[name][0]), np.maximum(high, self.ranges[name][1])]
            )
            for name, (low, high) in ranges.items()
        }
        return replace(self, ranges=self.ranges | merged)

    def peaks(self, what: str | Vector) -> np.ndarray:
        largest: np.ndarray = np.abs(self.range(what)).max(axis=0)
        return largest

    def peak(self, what: str | Vector) -> float:
        return float(self.peaks(what).max())


class _Observer(FloatEngine):
    def __init__(self, stage: Stage[FloatNode], rows: int) -> None:
        super().__init__(stage)
        widest = max([stage.input_size, *(node.size for node in stage.nodes)])
        self._share = min(SAMPLE_ROWS, SAMPLE_ELEMENTS / widest) / rows
        self._rng = np.random.default_rng(0)
        self._masks = {n.inputs[1] for n in stage.nodes if isinstance(n, Recurrent) and n.inputs[1]}
        self._latest: Arrays = {}
        self._rows: list[Arrays] = []
        self.ranges: Arrays = {}

    def advance(self, step_input: np.ndarray) -> Arrays:
        values = super().advance(step_input)
        self._latest = values | self.inner
        for name, value in self._latest.items():
            low, high = self.ranges.get(name, (np.inf, -np.inf))
            low, high = np.minimum(low, value.min(axis=0)), np.maximum(high, value.max(axis=0))
            self.ranges[name] = np.array([low, high])

        chosen = self._rng.random(len(step_input)) < self._share
        for mask in self._masks:  # padding says nothing about the data
            chosen &= gather(values, mask)[:, 0] > 0
        if chosen.any():
            # A Dense over several frames has several rows for each sequence.
            self._rows.append(
                {n: v[chosen.repeat(len(v) // len(chosen))] for n, v in self._latest.items()}
            )
        return values

    def samples(self) -> Arrays:
        parts = self._rows or [self._latest]
        return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}


class _SpikeObserver(_Observer):
    """Has each layer normalization give a lone spike, as under a pure tone, in ever new places."""

    def __init__(self, stage: Stage[FloatNode], rows: int) -> None:
        super().__init__(stage, rows)
        self._spikes = Counter[str]()

    def compute(self, node: FloatNode) -> list[np.ndarray]:
        values = super().compute(node)
        if not isinstance(node, Standardize):
            return values
        rows = np.arange(len(values[0]))
        turns = self._spikes[node.name] + rows
        self._spikes[node.name] += len(rows)
        spikes = np.zeros_like(values[0])
        # Nothing standardized is larger than the root of its size, so this needs no headroom.
        spikes[rows, turns // 2 % node.size] = (-1) ** turns * np.sqrt(node.size) / HEADROOM
        return [spikes]


def calibrate(graph: FloatGraph, inputs: Arrays) -> Statistics:
    observers = _observed(graph, inputs, _Observer)
    statistics = Statistics(
        _ranges(observers),
        {name: rows for observer in observers for name, rows in observer.samples().items()},
        warm_ups(graph, inputs),
    )
    _check_ranges(graph, statistics.ranges)
    if any(port.may_be_masked for port in graph.inputs) and not graph.stateful:
        few = thinned(inputs, PADDED_SEQUENCES)
        padded = {port.name: with_padding(port, few[port.name]) for port in graph.inputs}
        statistics = statistics.widened(_ranges(_observed(graph, padded, _Observer)))
    widest = max((node.size for node in graph.nodes if isinstance(node, Standardize)), default=0)
    if not widest:
        return statistics
    count, steps = len(next(iter(inputs.values()))), _rows(graph, graph.stages[-1], inputs)
    chosen = np.arange(math.ceil(2 * widest * count / steps)) % count  # for two spikes an element
    spiked = _observed(graph, {name: x[chosen] for name, x in inputs.items()}, _SpikeObserver)
    return statistics.widened(_ranges(spiked))


def _rows(graph: FloatGraph, stage: Stage[FloatNode], inputs: Arrays) -> int:
    """The steps that the stage takes over all sequences."""
    calls = math.prod(next(iter(inputs.values())).shape[:-2])
    return calls * stage.steps(input_length(graph, inputs))


def _observed(graph: FloatGraph, inputs: Arrays, kind: type[_Observer]) -> list[_Observer]:
    observers = [kind(stage, _rows(graph, stage, inputs)) for stage in graph.stages]
    with np.errstate(over="ignore", invalid="ignore"):
        run_chain(graph, observers, inputs)
    return observers


def _ranges(observers: list[_Observer]) -> Arrays:
    return {name: bounds for observer in observers for name, bounds in observer.ranges.items()}


def check_bounded(graph: FloatGraph, inputs: Arrays) -> None:
    _check_ranges(graph, _ranges(_observed(graph, inputs, _Observer)))


def _check_ranges(graph: FloatGraph, ranges: Arrays) -> None:
    for node in graph.nodes:
        if not np.abs(ranges[node.name]).max() < LARGEST_VALUE:
            raise CheckError(
                f"Layer {node.layer!r} grows without bound on the calibration data, so nothing was "
                "exported. Check that the data is in the units that the model was trained on. If "
                "it is, train that layer with a bounded activation, such as tanh."
            )
