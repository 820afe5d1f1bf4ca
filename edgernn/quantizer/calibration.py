"""Watch the float graph run, and keep each value's range and a sample of what it held."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace

import numpy as np

from edgernn.engines.chain import run_chain
from edgernn.engines.floating import InspectingEngine
from edgernn.errors import CheckError
from edgernn.graph.buffers import Arrays, gather, input_length, thinned, with_padding
from edgernn.graph.cells.gru import FloatGru
from edgernn.graph.floating import Affine, Curve, Magnitude, Standardize
from edgernn.graph.model import FloatGraph, FloatNode
from edgernn.graph.structure import Delay, Node, Recurrent, Stage, Vector
from edgernn.quantizer.formats import ARGUMENT_BITS, HEADROOM
from edgernn.quantizer.warm_ups import warm_ups

SAMPLE_ROWS = 3000  # for each node; enough for the covariance of a few hundred columns
SAMPLE_ELEMENTS = 4_000_000  # a wide node keeps fewer rows
LARGE_STATE = 64  # from here on, a cell's state in one format has 6 fraction bits or fewer
LARGEST_VALUE = 1e12
PADDED_SEQUENCES = 48  # that are also run with masked frames, which the data may have none of
CARRIED_SEQUENCES, CARRIED_WINDOWS = 32, 4  # that are also run on one state; times each
RESTARTED_STEPS = 4  # an average over so few goes about as far as any can
SURGE = 4  # a value surges if its first step is more than this many times its later peak


@dataclass(frozen=True)
class Statistics:
    """By value name, and by "node:part" for what is computed inside a node."""

    ranges: Arrays  # (2, elements): the least and greatest of each element
    samples: Arrays  # (rows, elements of a band), of the parts; a node's parts share their rows
    warm_ups: frozenset[str]  # Delays of an input whose contents at reset never reach an output
    # Values of very different sizes matter, as in a spectrum or a state that counts far. The model
    # will then do much worse on quiet input than its distance on the calibration data shows.
    has_wide_range: bool = False
    # For each value that surges in the first step after a reset, a peak that will do after that.
    surge_caps: dict[str, float] = field(default_factory=dict)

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
        merged = {name: _joined(self.ranges[name], bounds) for name, bounds in ranges.items()}
        caps = {n: max(cap, np.abs(ranges.get(n, 0)).max()) for n, cap in self.surge_caps.items()}
        return replace(self, ranges=self.ranges | merged, surge_caps=caps)

    def with_surges_capped(self) -> "Statistics":
        capped = {name: self.ranges[name].clip(-cap, cap) for name, cap in self.surge_caps.items()}
        return replace(self, ranges=self.ranges | capped)

    def peaks(self, what: str | Vector) -> np.ndarray:
        largest: np.ndarray = np.abs(self.range(what)).max(axis=0)
        return largest

    def peak(self, what: str | Vector) -> float:
        return float(self.peaks(what).max())


def _joined(bounds: np.ndarray | None, values: np.ndarray) -> np.ndarray:
    """Any range so far, (2, elements), with room for these values too."""
    rows = values.reshape(-1, values.shape[-1])
    low, high = (np.inf, -np.inf) if bounds is None else bounds
    return np.array([np.minimum(low, rows.min(axis=0)), np.maximum(high, rows.max(axis=0))])


class _RangeObserver(InspectingEngine):
    def __init__(self, stage: Stage[FloatNode]) -> None:
        super().__init__(stage)
        self.ranges: Arrays = {}

    def advance(self, inputs: np.ndarray) -> Arrays:
        values = super().advance(inputs)
        inner = {f"{n.name}:{part}": x for n in self.inner for part, x in self.inner[n].items()}
        for name, value in (values | inner).items():
            self.record(name, value)
        return values

    def record(self, name: str, rows: np.ndarray) -> None:
        self.ranges[name] = _joined(self.ranges.get(name), rows)


class _SampleObserver(_RangeObserver):
    def __init__(self, stage: Stage[FloatNode], total_steps: int, finds_surges: bool) -> None:
        super().__init__(stage)
        self._total_steps, self._finds_surges = total_steps, finds_surges
        self._later_peaks: dict[str, float] = {}  # from the second step on
        self._rng = np.random.default_rng(0)
        self._masks = {n.inputs[1] for n in stage.nodes if isinstance(n, Recurrent) and n.inputs[1]}
        self._kept: dict[tuple[Node, str], list[np.ndarray]] = defaultdict(list)

    def advance(self, inputs: np.ndarray) -> Arrays:
        values = super().advance(inputs)
        is_data = np.ones((self.row_count, 1), bool)
        for mask in self._masks:  # padding says nothing about the data
            is_data &= gather(values, mask) > 0
        for node, parts in self.inner.items():
            bands = next(iter(parts.values())).shape[1]
            wanted = min(SAMPLE_ROWS, SAMPLE_ELEMENTS / max(x.shape[2] for x in parts.values()))
            draws = self._rng.random((self.row_count, bands))
            is_chosen = is_data & (draws < wanted / self._total_steps / bands)
            for part, x in parts.items():
                self._kept[node, part] += [x[is_chosen]] if is_chosen.any() else []
        return values

    def record(self, name: str, rows: np.ndarray) -> None:
        super().record(name, rows)
        later = rows if self.steps.start else rows[self.sequences :]
        if self._finds_surges and len(later):
            self._later_peaks[name] = max(self._later_peaks.get(name, 0), np.abs(later).max())

    def surge_caps(self) -> dict[str, float]:
        caps = {name: SURGE * peak for name, peak in self._later_peaks.items()}
        return {name: cap for name, cap in caps.items() if np.abs(self.ranges[name]).max() > cap}

    def samples(self) -> Arrays:
        """Where every step was padding, the last ones have to do."""
        return {
            f"{node.name}:{part}": np.concatenate(kept or list(self.inner[node][part]))
            for (node, part), kept in self._kept.items()
        }


class _SpikeObserver(_RangeObserver):
    """Has each layer normalization give a lone spike, as under a pure tone, in ever new places."""

    def __init__(self, stage: Stage[FloatNode]) -> None:
        super().__init__(stage)
        self._spikes = Counter[str]()

    def compute(self, node: FloatNode) -> list[np.ndarray]:
        values = super().compute(node)
        if not isinstance(node, Standardize):
            return values
        rows = np.arange(len(values[0]))
        turns = self._spikes[node.name] + rows
        self._spikes[node.name] += len(rows)
        spikes = np.zeros((len(rows), node.width))
        # Nothing standardized is larger than the root of its size, so this needs no headroom.
        spikes[rows, turns // 2 % node.width] = (-1) ** turns * np.sqrt(node.width) / HEADROOM
        return [np.tile(spikes, node.bands)]


class _RestartObserver(_RangeObserver):
    """Restarts one layer all the time, as a row spotter does its average now and then."""

    def __init__(self, stage: Stage[FloatNode], layer: str) -> None:
        super().__init__(stage)
        self._restarted = [s for node in stage.nodes if node.layer == layer for s in node.states]

    def blocks(self, inputs: np.ndarray) -> Iterator[Arrays]:
        for first in range(0, inputs.shape[1], RESTARTED_STEPS):
            self.states |= {name: 0 * self.states[name] for name in self._restarted}
            yield self.advance(inputs[:, first : first + RESTARTED_STEPS])


def carried_ranges(graph: FloatGraph, inputs: Arrays, restarted_layer: str) -> Arrays:
    """Each value's range where state runs on from window to window, but for one layer's."""
    few = thinned(inputs, CARRIED_SEQUENCES)
    runs = {name: np.tile(x, (1, CARRIED_WINDOWS, 1)) for name, x in few.items()}
    return _ranges(graph, runs, (_RestartObserver(s, restarted_layer) for s in graph.stages))


def calibrate(graph: FloatGraph, inputs: Arrays, finds_surges: bool = False) -> Statistics:
    observers = [_SampleObserver(s, _rows(graph, s, inputs), finds_surges) for s in graph.stages]
    statistics = Statistics(
        _ranges(graph, inputs, observers),
        {name: rows for observer in observers for name, rows in observer.samples().items()},
        warm_ups(graph, inputs),
        surge_caps={name: cap for each in observers for name, cap in each.surge_caps().items()},
    )
    _check_ranges(graph, statistics.ranges)
    statistics = replace(statistics, has_wide_range=_has_wide_range(graph, statistics))
    if any(port.may_be_masked for port in graph.inputs) and not graph.stateful:
        few = thinned(inputs, PADDED_SEQUENCES)
        padded = {port.name: with_padding(port, few[port.name]) for port in graph.inputs}
        statistics = statistics.widened(_ranges(graph, padded, map(_RangeObserver, graph.stages)))
    widest = max((node.width for node in graph.nodes if isinstance(node, Standardize)), default=0)
    if not widest:
        return statistics
    count, steps = len(next(iter(inputs.values()))), _rows(graph, graph.stages[-1], inputs)
    chosen = np.arange(math.ceil(2 * widest * count / steps)) % count  # for two spikes an element
    runs = {name: x[chosen] for name, x in inputs.items()}
    spiked = _ranges(graph, runs, map(_SpikeObserver, graph.stages))
    return statistics.widened({name: spiked[name] for name in _first_to_see_spikes(graph, spiked)})


def unbounded_grus(graph: FloatGraph) -> list[str]:
    grus = [node for node in graph.nodes if isinstance(node, FloatGru)]
    return [gru.name for gru in grus if gru.function not in ARGUMENT_BITS]


def _has_wide_range(graph: FloatGraph, statistics: Statistics) -> bool:
    states = [c for node in graph.nodes for c in node.values[1:]] + unbounded_grus(graph)
    has_spectrum = any(
        isinstance(node, Magnitude) or (isinstance(node, Curve) and node.is_steep)
        for node in graph.nodes
    )
    return has_spectrum or max(map(statistics.peak, states), default=0) > LARGE_STATE


def _first_to_see_spikes(graph: FloatGraph, names: Iterable[str]) -> list[str]:
    """Of the values and parts: each layer normalization, its gains, and the matrices that read it.

    Further on, the effects of several would multiply, and leave no bits for ordinary values.
    """
    normalized: set[str] = set()
    reached: set[str] = set()
    for node in graph.nodes:
        reads_one = any(span.value in normalized for vector in node.inputs for span in vector)
        if isinstance(node, Standardize) or (reads_one and isinstance(node, Affine | Delay)):
            normalized.add(node.name)
        if reads_one:
            reached.update(node.values)
    return [name for name in names if name.partition(":")[0] in normalized | reached]


def _rows(graph: FloatGraph, stage: Stage[FloatNode], inputs: Arrays) -> int:
    """The steps that the stage takes over all sequences."""
    calls = math.prod(next(iter(inputs.values())).shape[:-2])
    return calls * stage.steps(input_length(graph, inputs))


def _ranges(graph: FloatGraph, inputs: Arrays, observers: Iterable[_RangeObserver]) -> Arrays:
    engines = list(observers)
    with np.errstate(over="ignore", invalid="ignore"):
        run_chain(graph, engines, inputs)
    return {name: bounds for engine in engines for name, bounds in engine.ranges.items()}


def check_bounded(graph: FloatGraph, inputs: Arrays) -> None:
    _check_ranges(graph, _ranges(graph, inputs, map(_RangeObserver, graph.stages)))


def _check_ranges(graph: FloatGraph, ranges: Arrays) -> None:
    for node in graph.nodes:
        if not np.abs(ranges[node.name]).max() < LARGEST_VALUE:
            raise CheckError(
                f"Layer {node.layer!r} grows without bound on the calibration data, so nothing was "
                "exported. Check that the data is in the units that the model was trained on. If "
                "it is, train that layer with a bounded activation, such as tanh."
            )
