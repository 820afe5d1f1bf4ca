"""The made-up audio on which front ends are verified and counted."""

from itertools import accumulate, cycle, takewhile

import numpy as np

SOUND_LEVEL = 1000  # RMS of noise which, after a reset, holds a gate open for seconds


def hard_second(rate: int) -> np.ndarray:
    """Silence, a full-scale sweep and square wave, an offset, and loud and faint noise."""
    rng, count = np.random.default_rng(0), rate // 6
    time = np.arange(count) / count
    parts = [
        np.zeros(count),
        32767 * np.sin(np.pi * count / 2 * time**2),
        np.where(np.arange(count) // 40 % 2, 32767, -32768),
        np.full(count, -32768),
        rng.integers(-32768, 32768, count),
        rng.integers(-3, 4, count),
    ]
    return np.concatenate(parts).astype(np.int16)


def in_awkward_chunks(stream: np.ndarray, hop: int) -> list[np.ndarray]:
    """Frames then end at every kind of place in a chunk. A device takes a hop at most."""
    sizes = [min(max(size, 1), hop) for size in (hop, hop, 1, hop - 1, 7, hop, hop // 2, hop)]
    ends = takewhile(lambda end: end < len(stream), accumulate(cycle(sizes)))
    return np.split(stream, list(ends))


def usual_hops(count: int, hop: int) -> list[np.ndarray]:
    return list(np.random.default_rng(0).normal(0, SOUND_LEVEL, (count, hop)).astype(np.int16))
