"""Split the calibration data, so that a model can be measured on a part that set no format."""

from collections.abc import Iterator

import numpy as np

from edgernn.data.stand_ins import stand_ins
from edgernn.graph.buffers import Arrays, thinned, used_frames
from edgernn.graph.model import FloatGraph
from edgernn.graph.structure import Length
from edgernn.quantizer.formats import HEADROOM

FOLDS = 4
RARE_SHARE = 0.3  # of held-out frames, which one loud sequence among four stays under
# A long run is cut in time, and a fold has stretches from all along it, of so many frames or calls.
MOST_STRETCHES, SHORTEST_STRETCH = 8, 100
STAND_INS = 8  # held out, where the data is one sequence that cannot be cut


def splits(graph: FloatGraph, runs: Arrays) -> Iterator[tuple[Arrays, Arrays]]:
    """For each fold, the runs to calibrate on and those to measure on.

    The export has room for a rare loud stretch, and a twin that never saw it would not. So values
    beyond the twin's range are brought within it, unless new data can be expected to have them.
    """
    shares = [
        np.mean((x != unseen[name]).any(axis=-1))
        for seen, unseen in _folds(graph, runs)
        for name, x in _limited(graph, unseen, seen).items()
    ]
    is_rare = np.mean(shares) <= RARE_SHARE
    for seen, unseen in _folds(graph, runs):
        yield seen, _limited(graph, unseen, seen) if is_rare else unseen


def _folds(graph: FloatGraph, runs: Arrays) -> Iterator[tuple[Arrays, Arrays]]:
    count, length = next(iter(runs.values())).shape[:2]  # in frames, or in a stateful model's calls
    if count < FOLDS and _can_be_cut(graph, length // FOLDS):
        count_in_fold = int(np.clip(length // FOLDS // SHORTEST_STRETCH, 1, MOST_STRETCHES))
        stretches = np.array_split(np.arange(length), FOLDS * count_in_fold)
        for fold in reversed(range(FOLDS)):
            yield _parted(runs, np.concatenate(stretches[fold::FOLDS]), axis=1)
    elif count > 1:
        order = np.random.default_rng(0).permutation(count)
        for part in np.array_split(order, min(count, FOLDS)):
            yield _parted(runs, part, axis=0)
    else:
        sequences = {name: x.reshape(-1, *x.shape[-2:]) for name, x in runs.items()}
        made = thinned(stand_ins(graph.inputs, sequences, STAND_INS), STAND_INS)
        yield runs, {name: x[:, None] if graph.stateful else x for name, x in made.items()}


def _can_be_cut(graph: FloatGraph, length: int) -> bool:
    if graph.stateful:
        return length > 0
    has_one_time_axis = all(port.length == Length() for port in graph.inputs)
    return has_one_time_axis and length >= graph.shortest_length


def _parted(runs: Arrays, part: np.ndarray, axis: int) -> tuple[Arrays, Arrays]:
    rest = {name: np.delete(x, part, axis) for name, x in runs.items()}
    return rest, {name: x.take(part, axis) for name, x in runs.items()}


def _limited(graph: FloatGraph, unseen: Arrays, seen: Arrays) -> Arrays:
    """The unseen runs, clipped to the ranges of the seen ones and their headroom."""
    limited = dict(unseen)
    for port in graph.inputs:
        frames, x = used_frames(port, seen[port.name]), unseen[port.name]
        if port.vocabulary or not len(frames):
            continue
        mean = frames.mean(axis=0, dtype=float)
        reach = HEADROOM * np.maximum(frames.max(axis=0) - mean, mean - frames.min(axis=0))
        clipped = x.clip(mean - reach, mean + reach).astype(x.dtype)
        is_used = port.mask_value is None or x[..., -1:] > 0
        limited[port.name] = np.where(is_used, clipped, x)
    return limited
