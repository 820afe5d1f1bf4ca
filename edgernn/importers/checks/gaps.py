"""How far a float graph's outputs are from those that they should equal."""

from dataclasses import dataclass

import numpy as np

from edgernn.graph.buffers import Arrays
from edgernn.graph.model import FloatGraph
from edgernn.importers.source import QUANTIZED_TOLERANCE
from edgernn.quantizer.distance import least_spread

WORST_VALUE = 10  # one value may be this many tolerances off
LEAST_SPREAD = 0.01  # of a feature, as a share of its largest value and of the typical spread


@dataclass(frozen=True)
class Gap:
    output: str
    share: float  # of the spread, as RMS
    index: tuple[int, ...]  # of the value that is furthest off; empty if the sizes differ
    ours: float
    theirs: float
    is_of_index: bool = False  # `ours` and `theirs` are an argmax's indices, and not values

    @property
    def text(self) -> str:
        """To follow the output's name."""
        size = "chooses another index" if self.is_of_index else f"is {self.share:.1%} off"
        values = f"it is {self.ours:.6g}, and {self.theirs:.6g} was expected"
        return f"{size}: at {list(self.index)} {values}"


def gap_between(graph: FloatGraph, ours: Arrays, theirs: Arrays, tolerance: float) -> Gap | None:
    """For the first output that is further off than the tolerance."""
    for port in (port for port in graph.outputs if port.name in theirs):
        computed, given = ours[port.name], theirs[port.name]
        are_indices = port.argmax and given.size * port.width == computed.size
        values = _scores_that_give(given, computed) if are_indices else given
        floor = least_spread(graph, port)
        gap = gap_of(port.name, computed, values, port.width, tolerance, floor)
        if gap and are_indices:
            frame = gap.index[:-1]
            indices = computed[frame].argmax(), given.reshape(computed.shape[:-1])[frame]
            return Gap(port.name, gap.share, frame, *indices, is_of_index=True)
        if gap:
            return gap
    return None


def gap_of(
    name: str, ours: np.ndarray, theirs: np.ndarray, width: int, tolerance: float, floor: float = 0
) -> Gap | None:
    """Each of `width` features is judged by its spread alone, since their units may differ."""
    if ours.size != theirs.size:
        return Gap(name, np.inf, (), ours.size, theirs.size)
    a, b = (np.asarray(y, float).reshape(-1, width) for y in (ours, theirs))
    floor = max(floor, LEAST_SPREAD * np.median(a.std(axis=0)), 1e-30)
    spread = np.maximum(np.maximum(a.std(axis=0), LEAST_SPREAD * np.abs(a).max(axis=0)), floor)
    errors = np.nan_to_num(np.abs(a - b) / spread, nan=1e9, posinf=1e9)
    if tolerance >= QUANTIZED_TOLERANCE:
        errors = _without_rounding(errors * spread / np.maximum(spread, a.std()))
    share = float(np.sqrt(np.mean(errors**2)))
    if share <= tolerance and errors.max() <= WORST_VALUE * tolerance:
        return None
    worst = errors.argmax()
    index = tuple(map(int, np.unravel_index(worst, ours.shape)))
    return Gap(name, share, index, a.flat[worst], b.flat[worst])


def _scores_that_give(indices: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """The scores, with the one at each index raised to the largest of its frame.

    Another choice between nearly equal scores is then a small gap, and a wrong choice a large one.
    """
    is_chosen = indices.reshape(*scores.shape[:-1], 1) == np.arange(scores.shape[-1])
    raised = np.where(is_chosen, scores.max(axis=-1, keepdims=True), scores)
    return np.where(is_chosen.any(axis=-1, keepdims=True), raised, np.nan)  # NaN: no such index


def _without_rounding(errors: np.ndarray) -> np.ndarray:
    """In 8 bits, a few results tip the other way. A misreading moves nearly all of them."""
    sizes = (errors**2).mean(axis=1, keepdims=True)
    capped = errors.clip(max=WORST_VALUE * QUANTIZED_TOLERANCE)
    return np.where(sizes > np.quantile(sizes, 0.9), 0, capped)
