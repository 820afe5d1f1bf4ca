"""From blocks of (frames, channels) floats, in any unit and at any rate, to what a device hears."""

from collections.abc import Iterable, Iterator

import numpy as np
import soxr

from edgernn.errors import InputError
from edgernn.graph.front_ends import SAMPLE_RATE

LOWEST_RATE, HIGHEST_RATE = 100, 1_000_000  # Hz; anything else is a damaged header
INTEGER_SCALES = (2.0**15, 2.0**23, 2.0**31)
MOST_HEADROOM = 64  # times full scale; floats that go higher are in an integer's units
CLICK_SAMPLES = 32  # so many of the loudest samples do not count towards a peak
MEMORY_SECONDS = 10  # over which channels are compared
OPPOSED = -0.5  # a channel with a lower correlation to the loudest is in opposite phase
UNUSED = 1e-3  # of the loudest channel's power


def full_scale_of_floats(blocks: Iterable[np.ndarray]) -> float:
    """The value that stands for full scale: 1, unless the samples would clip or vanish at that.

    Integers that were saved as floats keep their level, and so do floats that were divided by
    32,768 once too often. Other audio that is too loud is turned down to fit.
    """
    loudest, are_whole = np.zeros(CLICK_SAMPLES + 1, np.float32), True
    for block in blocks:
        are_whole = are_whole and bool(np.all(block == np.rint(block)))
        sizes = np.concatenate([loudest, np.abs(block).ravel()])
        loudest = np.sort(sizes)[-len(loudest) :]
    if loudest[-1] <= 1 / INTEGER_SCALES[0]:
        return 1 / INTEGER_SCALES[0]
    peak = float(loudest[0])
    if peak <= 1:
        return 1.0
    if peak <= MOST_HEADROOM and not are_whole:
        return peak
    # Filtering may have taken it somewhat over its integer's range.
    scale = next((scale for scale in INTEGER_SCALES if peak <= 2 * scale), peak)
    return max(scale, peak)


def full_scale_of_int32(blocks: Iterable[np.ndarray]) -> float:
    """16-bit values that were saved unshifted as 32-bit integers would all round to zero."""
    int16_range = 2.0**-16
    return int16_range if all(np.abs(block).max() <= int16_range for block in blocks) else 1.0


def converted(
    blocks: Iterable[np.ndarray], rate: int, source: object, wanted_rate: int = SAMPLE_RATE
) -> Iterator[np.ndarray]:
    """From a full scale of 1 to mono int16 at the wanted rate. `source` names it in errors."""
    if not LOWEST_RATE <= rate <= HIGHEST_RATE:
        raise InputError(f"{source} claims a sample rate of {rate} Hz. Save it again.")
    resampler = soxr.ResampleStream(rate, wanted_rate, 1)
    for mono in _mixed(blocks, rate):
        yield _as_int16(mono if rate == wanted_rate else resampler.resample_chunk(mono))
    if rate != wanted_rate:
        yield _as_int16(resampler.resample_chunk(np.zeros(0, np.float32), last=True))


def _as_int16(samples: np.ndarray) -> np.ndarray:
    return np.rint(samples * 32768).clip(-32768, 32767).astype(np.int16)


def _mixed(blocks: Iterable[np.ndarray], rate: int) -> Iterator[np.ndarray]:
    """The mean of the channels, but none cancels another, and an unused one lowers no level."""
    covariance = np.zeros((1, 1))
    for block in blocks:
        if block.shape[1] == 1 or not len(block):
            yield block[:, 0]
            continue
        centred = block - block.mean(axis=0, dtype=np.float64)
        kept = np.exp(-len(block) / (MEMORY_SECONDS * rate))
        covariance = kept * covariance + centred.T @ centred
        powers = covariance.diagonal()
        loudest = powers.argmax()
        is_opposed = covariance[loudest] < OPPOSED * np.sqrt(powers * powers[loudest])
        # The first channel keeps its sign, so that a change of the loudest makes no click.
        signs = np.where(is_opposed == is_opposed[0], 1, -1)
        used = np.count_nonzero(powers >= UNUSED * powers[loudest])
        yield block @ (signs / used).astype(np.float32)
