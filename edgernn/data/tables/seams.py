"""Find where recordings that lie end to end in a file were joined: the values jump there."""

import math

import numpy as np

SHORTEST, LONGEST = 16, 1024  # rows in a recording
JUMP = 3  # times the usual change from one row to the next, at three seams in four
FEWEST_SEAMS = 4


def recording_lengths(parts: list[np.ndarray], lines: list[np.ndarray]) -> list[list[int]]:
    """For each file's values, the length of each recording. `lines` are the rows' line numbers."""
    spread = np.concatenate(parts).std(axis=0) + 1e-30
    changes = [np.linalg.norm(np.diff(part, axis=0) / spread, axis=1) for part in parts]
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
