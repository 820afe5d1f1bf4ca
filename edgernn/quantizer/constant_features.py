"""Keep room for a feature that never moves in the calibration data, such as a flag that is off.

Calibration also runs copies of a few sequences in which such features do move, so that every
later format has room for the effect too.
"""

from dataclasses import replace

import numpy as np

from edgernn.engines.chain import run_chain
from edgernn.engines.floating import InspectingEngine
from edgernn.graph.buffers import Arrays, thinned
from edgernn.graph.model import FloatGraph, FloatNode
from edgernn.graph.structure import Delay, Port, Stage
from edgernn.quantizer.calibration_data import CalibrationData

MOST_COPIES = 16  # sequences; each moves another share of the constant features
# A feature moves by 1, or by its size if that is more. If a layer's values then grow more than
# this, as after a division by a variance of 0, it moves only as far as doubles them.
LARGEST_GROWTH = 64


class _PeakObserver(InspectingEngine):
    """Keeps the largest size of each node's value in each sequence, before any activation."""

    def __init__(self, stage: Stage[FloatNode]) -> None:
        super().__init__(stage)
        self.peaks: Arrays = {}

    def advance(self, inputs: np.ndarray) -> Arrays:
        values = super().advance(inputs)
        for node in self.stage.nodes:
            if not isinstance(node, Delay):  # which may only hold the input itself
                sums = self.inner[node].get("candidate", values[node.name])
                peaks = self.by_sequence(np.abs(sums).reshape(len(sums), -1)).max(axis=(1, 2))
                self.peaks[node.name] = np.maximum(self.peaks.get(node.name, 0), peaks)
        return values


def constant_features(port: Port, data: CalibrationData) -> dict[int, float]:
    """The value of each, by its index."""
    extremes = data.extremes[port.name].reshape(-1, port.buffer_width)[:, : port.width]
    if port.vocabulary or not len(extremes):
        return {}
    is_constant = np.ptp(extremes, axis=0) <= 1e-6 * np.abs(extremes).max(axis=0)
    return {int(index): float(extremes[0, index]) for index in np.flatnonzero(is_constant)}


def with_room(graph: FloatGraph, data: CalibrationData) -> CalibrationData:
    constants = {port: constant_features(port, data) for port in graph.inputs}
    total = sum(map(len, constants.values()))
    if not total:
        return data
    copies = thinned(data.runs, min(total, MOST_COPIES))
    count = len(next(iter(copies.values())))
    moves = {port.name: np.zeros((count, port.buffer_width), np.float32) for port in graph.inputs}
    each = [(port, *item) for port, features in constants.items() for item in features.items()]
    for place, (port, feature, value) in enumerate(each):
        moves[port.name][place % count, feature] = max(abs(value), 1)

    growth = _growth(graph, copies, _moved(copies, moves))
    divisors = np.where(growth > LARGEST_GROWTH, growth, 1).astype(np.float32)
    moves = {name: move / divisors[:, None] for name, move in moves.items()}
    moved, extremes = _moved(copies, moves), {}
    for port in graph.inputs:
        frames = data.extremes[port.name].reshape(-1, port.buffer_width)
        room = moves[port.name].max(axis=0)
        extremes[port.name] = np.vstack([frames, frames[:1] - room, frames[:1] + room])
    runs = {name: np.concatenate([x, moved[name]]) for name, x in data.runs.items()}
    return replace(data, runs=runs, extremes=extremes)


def _moved(runs: Arrays, moves: Arrays) -> Arrays:
    """Each run, with its move added to every frame."""
    return {
        name: x + moves[name].reshape(len(x), *[1] * (x.ndim - 2), -1) for name, x in runs.items()
    }


def _growth(graph: FloatGraph, runs: Arrays, moved: Arrays) -> np.ndarray:
    """For each moved run, how many times larger than in the others any node's value gets."""
    count = len(next(iter(runs.values())))
    engines = [_PeakObserver(stage) for stage in graph.stages]
    with np.errstate(all="ignore"):
        run_chain(graph, engines, {n: np.concatenate([x, moved[n]]) for n, x in runs.items()})
    growths = [
        peaks[count:] / peaks[:count].max()
        for engine in engines
        for peaks in engine.peaks.values()
        if peaks[:count].any()
    ]
    return np.nan_to_num(np.max([np.ones(count), *growths], axis=0), nan=1e30, posinf=1e30)
