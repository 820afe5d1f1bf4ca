"""Find where recordings that lie end to end in a file were joined: the values jump there."""

import math
from dataclasses import replace

import numpy as np

from edgernn.data.tables.table import Table
from edgernn.formats.recipe import Recipe

SHORTEST, LONGEST = 16, 1024  # rows in a recording
JUMP = 3  # times the usual surprise, at three seams in four
FEWEST_SEAMS = 4


def with_seams(recipe: Recipe, tables: list[Table]) -> Recipe:
    """Seams are at empty lines, or after every so many rows. A recording is then the window."""
    surprises = [_surprises(table.numbers(recipe.columns)) for table in tables]
    usual_surprise = np.median(np.concatenate([[0], *surprises]))

    def jump_at(seams: list[np.ndarray]) -> bool:
        jumps = np.concatenate([found[at - 1] for found, at in zip(surprises, seams, strict=True)])
        return len(jumps) >= FEWEST_SEAMS and np.quantile(jumps, 0.25) > JUMP * usual_surprise

    empty_lines = [np.flatnonzero(np.diff(table.lines) > 1) + 1 for table in tables]
    lengths = [np.diff([0, *at, len(t)]) for at, t in zip(empty_lines, tables, strict=True)]
    usual_rows = int(np.median(np.concatenate(lengths)))
    if usual_rows >= SHORTEST and jump_at(empty_lines):
        return replace(recipe, cuts=[*recipe.cuts, "empty lines"], window=usual_rows)

    common = math.gcd(*map(len, tables))
    for rows in range(SHORTEST, min(common, LONGEST) + 1):
        if common % rows == 0 and jump_at([np.arange(rows, len(t), rows) for t in tables]):
            return replace(recipe, recording_rows=rows, window=rows)
    return recipe


def _surprises(values: np.ndarray) -> np.ndarray:
    """For each row after the first, how far it is from the line through the two before."""
    bends = np.abs(np.diff(values, 2, axis=0, prepend=values[:1]))
    usual = np.median(bends, axis=0) + 0.1 * bends.mean(axis=0) if len(bends) else 0
    return np.linalg.norm(bends / (usual + 1e-30), axis=1)
