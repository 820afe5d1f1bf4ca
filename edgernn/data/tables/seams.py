"""Find where recordings that lie end to end in a file were joined: the values jump there."""

import math

import numpy as np

SHORTEST, LONGEST = 16, 1024  # rows in a recording
JUMP = 3  # times the usual surprise, at three seams in four
FEWEST_SEAMS = 4


def recording_lengths(parts: list[np.ndarray], lines: list[np.ndarray]) -> list[list[int]]:
    """For each file's values, the length of each recording. `lines` are the rows' line numbers."""
    changes = list(map(_surprises, parts))
    common = math.gcd(*map(len, parts))
    choices = [[np.flatnonzero(np.diff(own) > 1) + 1 for own in lines]]  # at empty lines
    choices += [
        [np.arange(rows, len(part), rows) for part in parts]
        for rows in range(SHORTEST, min(common, LONGEST) + 1)
        if common % rows == 0
    ]
    for seams in choices:
        lengths = [np.diff([0, *own, len(part)]) for own, part in zip(seams, parts, strict=True)]
        jumps = np.concatenate([own[at - 1] for own, at in zip(changes, seams, strict=True)])
        is_plausible = len(jumps) >= FEWEST_SEAMS and np.median(np.concatenate(lengths)) >= SHORTEST
        if is_plausible and np.quantile(jumps, 0.25) > JUMP * np.median(np.concatenate(changes)):
            return [own.tolist() for own in lengths]
    return [[len(part)] for part in parts]


def _surprises(part: np.ndarray) -> np.ndarray:
    """For each row after the first, how far it is from the line through the two before."""
    bends = np.abs(np.diff(part, 2, axis=0, prepend=part[:1]))
    usual = np.median(bends, axis=0) + 0.1 * bends.mean(axis=0) if len(bends) else 0
    return np.linalg.norm(bends / (usual + 1e-30), axis=1)
