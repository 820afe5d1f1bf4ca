"""Place arrays in one stretch of memory, sharing it wherever their lifetimes allow.

Lifetimes are kept for each cell of a few elements, not for each array. So a layer's frames can
overwrite the frames of its input that it has done with, and a chain of layers needs little more
room than its largest value.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from firmware_export.plan import Array, Slice

CELL = 4  # elements; every array starts at a multiple of this
MOST_CELLS = 2048  # in an array; beyond that, cells grow so that the search stays quick
_NEVER = np.iinfo(np.int64).max
_TICKS = 2 * MOST_CELLS + 4  # in a moment: a read and a write for each cell, and both ends


@dataclass(frozen=True)
class JointUse:
    """Slices that are in use together."""

    slices: Sequence[Slice]
    sweeps: bool = False  # as in Call


@dataclass(frozen=True)
class _Lifetime:
    born: np.ndarray  # for each cell, the time of its first write,
    dies: np.ndarray  # and of its last use


def allocate(moments: Sequence[JointUse], home: str) -> tuple[dict[Array, int], int]:
    """The offset of each array of this home, and the elements that all of them need."""
    sizes: dict[Array, int] = {}
    for used in (s for moment in moments for s in moment.slices if s.array.home == home):
        sizes[used.array] = max(sizes.get(used.array, 0), used.start.start + used.size)
    cell = CELL * -(-max(sizes.values(), default=1) // (CELL * MOST_CELLS))
    lifetimes = _lifetimes(moments, {a: -(-size // cell) for a, size in sizes.items()}, cell)

    # The youngest goes first. Each other then only has to be dead before its cells are next needed.
    needed_from = np.full(sum(len(lifetime.born) for lifetime in lifetimes.values()), _NEVER)
    offsets = {}
    for array, lifetime in sorted(lifetimes.items(), key=lambda item: -item[1].born.min()):
        start, count = 0, len(lifetime.born)
        while (needed_from[start : start + count] <= lifetime.dies).any():
            start += 1
        taken = needed_from[start : start + count]
        np.minimum(taken, lifetime.born, out=taken)
        offsets[array] = start * cell
    return offsets, max((offsets[array] + size for array, size in sizes.items()), default=0)


def _lifetimes(
    moments: Sequence[JointUse], counts: dict[Array, int], cell: int
) -> dict[Array, _Lifetime]:
    lifetimes = {a: _Lifetime(np.full(n, _NEVER), np.full(n, -1)) for a, n in counts.items()}
    for number, moment in enumerate(moments):
        now, longest = number * _TICKS, max((s.size for s in moment.slices), default=0)
        for used in (s for s in moment.slices if s.array in lifetimes):
            start, lifetime = used.start.start, lifetimes[used.array]
            cells = np.arange(start // cell, -(-(start + used.size) // cell))
            # A lone element beside longer ones is read again for each of them.
            is_in_step = moment.sweeps and start % cell == 0 and (used.size > 1 or longest == 1)
            if is_in_step:
                first = last = now + 2 * (cells - cells[0]) + used.is_written
            else:
                first, last = np.array(now), np.array(now + _TICKS - 1)
            if used.is_written:
                lifetime.born[cells] = np.minimum(lifetime.born[cells], first)
            lifetime.dies[cells] = np.maximum(lifetime.dies[cells], last)
    return lifetimes
