"""A scale for each row of a Dense, so that a faint row keeps its bits beside a loud one.

A row wants the finest scale that holds its range. But the rows share one multiplier, so the finer
that one row gets, the fewer levels of int8 are left for the weights of the others.
"""

import numpy as np

from edgernn.graph import floating
from edgernn.quantizer.matrices import LARGEST_MULTIPLIER, Operand
from edgernn.quantizer.stage_builder import StageBuilder

CANDIDATES = 33  # multipliers to weigh


def row_scales(build: StageBuilder, node: floating.Dense, operand: Operand) -> np.ndarray:
    use, rows = build.uses[node.name], len(node.bias)
    for_range = use.finest_scales(build.statistics.peaks(node.name)).reshape(-1, rows).max(axis=0)
    steps = operand.steps(node.matrix).max(axis=1)
    # The finest scale that the weights allow, times the multiplier.
    for_weights = use.with_twins(np.resize(steps, node.size))[:rows] / 254

    wanted = (for_weights / for_range).clip(1e-9, 0.99 * LARGEST_MULTIPLIER)
    multipliers = np.quantile(wanted, np.linspace(0, 1, CANDIDATES))[:, None]
    scales = np.maximum(for_range, for_weights / multipliers)
    # The variance from rounding the result, and that from rounding the weights.
    noise = scales**2 * (1 + (2 * multipliers) ** 2 * operand.variances.sum() / node.groups)
    best: np.ndarray = scales[np.log(noise).sum(axis=1).argmin()]
    return best
