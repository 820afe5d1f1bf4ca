"""Watch the float graph run, and keep each value's range and a sample of what it held."""

from dataclasses import dataclass

import numpy as np

from edgernn.engines.chain import Arrays, gather, input_length, run_chain
from edgernn.engines.floating import FloatEngine
from edgernn.errors import InputError
from edgernn.graph.floating import FloatGraph
from edgernn.graph.structure import Node, Stage, Vector

SAMPLE_ROWS = 3000  # for each value; enough for the covariance of a few hundred columns
SAMPLE_ELEMENTS = 4_000_000  # a wide value keeps fewer rows
LARGEST_VALUE = 1e12


@dataclass(frozen=True)
class Statistics:
    """By value name, and by "node:part" for what FloatEngine computes inside a node."""

    peaks: Arrays  # the largest magnitude of each element
    samples: Arrays  # (rows, elements); the values of one stage share their rows

    def peak(self, what: str | Vector) -> float:
        return float(
            (self.peaks[what] if isinstance(what, str) else gather(self.peaks, what)).max()
        )


class _Observer(FloatEngine):
    def __init__(self, stage: Stage[Node], rows: int) -> None:
        super().__init__(stage)
        widest = max([stage.input_size, *(node.size for node in stage.nodes)])
        self._share = min(SAMPLE_ROWS, SAMPLE_ELEMENTS / widest) / rows
        self._rng = np.random.default_rng(0)
        self.peaks: Arrays = {}
        self.samples: dict[str, list[np.ndarray]] = {}

    def advance(self, step_input: np.ndarray) -> Arrays:
        values = super().advance(step_input)
        chosen = self._rng.random(len(step_input)) < self._share
        chosen[0] |= not self.samples
        for name, value in (values | self.inner).items():
            self.peaks[name] = np.maximum(self.peaks.get(name, 0), np.abs(value).max(axis=0))
            if chosen.any():  # a Dense over several frames has several rows for each sequence
                rows = value.reshape(len(chosen), -1, value.shape[1])[chosen]
                self.samples.setdefault(name, []).append(rows.reshape(-1, value.shape[1]))
        return values


def calibrate(graph: FloatGraph, inputs: Arrays) -> Statistics:
    sequences, length = len(next(iter(inputs.values()))), input_length(graph, inputs)
    observers = [_Observer(stage, sequences * stage.steps(length)) for stage in graph.stages]
    with np.errstate(over="ignore", invalid="ignore"):
        run_chain(graph, observers, inputs)
    statistics = Statistics(
        {name: peak for observer in observers for name, peak in observer.peaks.items()},
        {name: np.concatenate(rows) for o in observers for name, rows in o.samples.items()},
    )
    for node in graph.nodes:
        if not statistics.peak(node.name) < LARGEST_VALUE:
            raise InputError(
                f"Layer {node.layer!r} grows without bound on the calibration data. Check that "
                "the data is in the units that the model was trained on."
            )
    return statistics
