"""Each input's usual range: noted in training, and a check on the units of later files."""

from collections.abc import Iterable, Sequence
from functools import partial

import numpy as np

from edgernn.data.tables.table import Table
from edgernn.errors import InputError
from edgernn.formats.recipe import Recipe, UsualRange
from edgernn.messages import listed, warn

PERCENTILES = (1, 99)
MOST_VALUES = 4_000_000  # that are sorted for them
DIGITS = 4  # of the range's width; so the bounds are not the values of any row
FLOAT32_STEP = 1e-6  # of a value's size; the network's scaling takes smaller changes for none
OTHER_UNITS = 5  # times larger or smaller; the nearest usual mistake, g for m/s², is 9.8
FAR_OFF = 100  # times, which neither drift nor a fault in all of a machine's sensors explains


def thinned(parts: Sequence[np.ndarray]) -> np.ndarray:
    """Evenly spaced rows of several (rows, columns)."""
    stride = sum(part.size for part in parts) // MOST_VALUES + 1
    return np.concatenate([part[::stride] for part in parts])


def usual_ranges(values: np.ndarray) -> list[UsualRange]:
    """`values` is (rows, inputs)."""
    lows, highs = np.percentile(values, PERCENTILES, axis=0).astype(float)
    is_whole = ~(values % 1).any(axis=0)
    ranges = []
    for low, high, whole in zip(lows, highs, is_whole, strict=True):
        width = high - low or abs(high) or 1
        decimals = DIGITS - 1 - int(np.floor(np.log10(width)))
        low, high = (round(float(bound), 0 if whole else decimals) + 0.0 for bound in (low, high))
        ranges.append(UsualRange(low=low, high=high, is_whole=bool(whole)))
    return ranges


def refuse_lost_changes(values: np.ndarray, names: Iterable[str], source: object) -> None:
    """`values` is float64 (rows, columns). A device takes float32, which has seven digits."""
    glitches = len(values) // 1000 + 1 if len(values) >= 100 else 0  # at each end
    values = np.sort(values, axis=0)[glitches : len(values) - glitches]
    sizes, widths = np.abs(values.mean(axis=0)), np.ptp(values, axis=0)
    is_lost = (values.std(axis=0) <= FLOAT32_STEP * sizes) & (widths <= 10 * FLOAT32_STEP * sizes)
    is_lost &= widths > 1e-13 * sizes  # less is a rounding error
    for name, column, lost in zip(names, values.T, is_lost, strict=True):
        if lost:
            level = f"{np.median(column):.7g}"
            raise InputError(
                f"{name} of {source} stays within {np.ptp(column):.2g} of {float(level):,.10g}, "
                f"and float32 is too coarse to keep such changes. Subtract {float(level):,.10g} "
                "from it, here and on the device, or leave it out with --columns."
            )


def hold_to_ranges(
    values: np.ndarray,
    ranges: list[UsualRange],
    names: list[str],
    source: object,
    *,
    is_like_training: bool,
    may_be_faulty: bool,
) -> None:
    """Stops at later values that must be in other units, and warns of those that may be.

    Small values may be a sensor at rest, unless the data `is_like_training` in having every
    label. Large ones are just what an alarm is for, whose data `may_be_faulty`.
    """
    found = usual_ranges(values)
    trained_peak, peak = (np.array([_peak(r) for r in each]) for each in (ranges, found))
    is_judged = np.array([usual.low < usual.high for usual in ranges]) & (peak > 0)
    if not is_judged.any():
        return
    ratio = peak / np.where(is_judged, trained_peak, np.inf)
    is_mostly_beyond = np.median(np.abs(values), axis=0) > 1.5 * trained_peak
    is_larger = is_judged & (ratio > OTHER_UNITS) & is_mostly_beyond
    is_smaller = is_judged & (ratio < 1 / OTHER_UNITS)
    pairs = list(zip(ranges, found, strict=True))
    were_counts = np.array([usual.is_whole and not now.is_whole for usual, now in pairs])
    is_apart = is_judged & np.array([are_apart(usual, now) for usual, now in pairs])

    convincing = partial(_convincing, ratio, is_judged)
    is_wrong = is_smaller & were_counts
    if is_like_training:
        is_wrong |= convincing(is_smaller)
    if not may_be_faulty or (ratio[is_judged] > FAR_OFF).all():
        is_wrong |= convincing(is_larger)

    def described(chosen: np.ndarray) -> str:
        places = np.flatnonzero(chosen)
        return listed([f"{names[n]} has {found[n]}, and had {ranges[n]}" for n in places], 6, "; ")

    if is_wrong.any():
        raise InputError(
            f"{source} seems to be in other units than the training data: {described(is_wrong)}. "
            "Convert it, or train on data in its units."
        )
    is_odd = is_larger | (is_smaller if is_like_training else convincing(is_smaller))
    if not may_be_faulty:
        is_odd |= is_apart
    if is_odd.any():
        warn(f"Check the units of {source} against the training data: {described(is_odd)}.")


def in_other_units(ranges: list[UsualRange], others: list[UsualRange]) -> list[int]:
    """The places of the inputs that two sets of training data must have in different units."""
    peak, other_peak = (np.array([_peak(r) for r in each]) for each in (ranges, others))
    is_judged = (peak > 0) & (other_peak > 0)
    ratio = np.divide(other_peak, peak, out=np.ones(len(peak)), where=is_judged)
    is_larger = _convincing(ratio, is_judged, ratio > OTHER_UNITS)
    is_smaller = _convincing(ratio, is_judged, ratio < 1 / OTHER_UNITS)
    return np.flatnonzero(is_larger | is_smaller).tolist()


def _convincing(ratio: np.ndarray, is_judged: np.ndarray, is_off: np.ndarray) -> np.ndarray:
    """A sensor's axes change their unit together. One column of many may have drifted."""
    is_far_off = is_off & ((ratio > FAR_OFF) | (ratio < 1 / FAR_OFF))
    return is_off if 3 * is_off.sum() >= is_judged.sum() else is_far_off


def has_lost_its_decimals(table: Table, recipe: Recipe) -> bool:
    """Whether a mark that was taken for thousands made an input a thousand times too large."""
    for name, usual in zip(recipe.columns, recipe.ranges, strict=False):
        if table.has(name) and table.find(name) in table.text and not usual.is_whole:
            values = table.column(name)
            size = np.median(np.abs(values))
            if not (values % 1).any() and FAR_OFF < size / (_peak(usual) or np.inf) < 100 * FAR_OFF:
                return True
    return False


def _peak(usual: UsualRange) -> float:
    return max(abs(usual.low), abs(usual.high))


def are_apart(usual: UsualRange, other: UsualRange) -> bool:
    """By more than the usual range's own width."""
    return max(other.low - usual.high, usual.low - other.high) > usual.high - usual.low
