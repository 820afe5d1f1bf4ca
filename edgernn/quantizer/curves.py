"""A smooth function as straight segments, from tables of their heights and their slopes."""

import numpy as np

from edgernn.engines.fixed_point import rescale
from edgernn.graph import floating
from edgernn.graph.integer import Activation, Dense, Linear
from edgernn.graph.structure import Select, Vector, size_of
from edgernn.quantizer.formats import HEADROOM, INT16_MAX, Format, bits_for
from edgernn.quantizer.stage_builder import StageBuilder

FEWEST_SEGMENTS, MOST_SEGMENTS = 16, 1024
SPARE_SEGMENTS = 3  # times those that it needs, which an updatable export has room for
TOLERANCE = 0.001  # of the result's deviation, as RMS on the calibration data
TRIAL_VALUES = 20_000  # that the tolerance is measured on
# A logarithm or a root is too steep near zero for any line. Where this share of its inputs lies
# within so many integers of zero, a third table mends the result for each of those.
PATCH_SHARE, PATCHED = 0.01, 256
FRACTION_BITS = 15
SILENCE = 1e-3  # of a step
POINTS = np.linspace(-0.5, 0.5, 9)  # across a segment, that its line is fitted to


def quantize_curve(build: StageBuilder, node: floating.Curve) -> None:
    given, stored = node.inputs[0], build.format_of(node.inputs[0])
    ranges, seen = build.statistics.range(given), build.statistics.samples[f"{node.name}:x"]
    output_bits = build.adjustable(bits_for(build.statistics.peak(node.name)))
    has_scales = bool(node.is_steep and np.ptp(stored.scale) and ranges.min() >= 0)
    if not build.settled("scales", has_scales):
        bits = build.plain_bits(given)
        x = build.with_bits(given, bits)
        _tabulate(build, node, x, bits, output_bits, ranges, seen, node.name)
        return
    # A faint element keeps its finer scale s, since log(s x) = log(s) + log(x), and likewise for a
    # power. So one table serves for the integers of all, which are read as fractions.
    x = build.in_format(given, Format.of_scales(stored.scale))
    units = stored.scale * 2.0**FRACTION_BITS
    silent = seen[(seen < SILENCE * stored.scale).all(axis=1)]
    ranges, seen = (ranges / units).clip(max=1), seen / units
    peak = np.abs(node.of(ranges.clip(min=2.0**-FRACTION_BITS / 4))).max()
    bits = bits_for(peak, HEADROOM, INT16_MAX)
    unscaled = _tabulate(build, node, x, FRACTION_BITS, bits, ranges, seen)
    gain, offset = (1.0, node.of(units)) if node.function == "log" else (node.of(units), 0.0)
    room = bits_for(np.abs(gain * peak).max() + np.abs(offset).max(), 1, INT16_MAX)
    result = Format.of_bits(min(output_bits, room), node.size)
    if not build.settled("silence", len(silent) > 0):
        build.affine(unscaled, gain, offset, result, node.name)
        return
    # A 0 among other values stands for a faint one. All zeros are digital silence, which is far
    # fainter still.
    sound = build.affine(unscaled, gain, offset, result)
    silence = silent[0] if len(silent) else SILENCE * stored.scale
    choice = _is_any_positive(build, x), sound, build.fixed(node.of(silence), result)
    build.add(Select(node.name, node.layer, node.size, choice), result)


def _is_any_positive(build: StageBuilder, x: Vector) -> Vector:
    """The sum of integers that are never negative, as (2 . 2x + 1) * 128 / 2**9."""
    weights = np.full((1, 1, size_of(x)), 2, np.int8)
    linear = Linear(weights, np.ones((1, 1), np.int32), np.array([128]), np.array([9]))
    name, identity = build.helper_name(), Activation("linear", 0, 0)
    return build.add(Dense(name, build.source.layer, 1, (x,), linear, identity), 0)


def _tabulate(
    build: StageBuilder,
    node: floating.Curve,
    x: Vector,
    bits: int,
    output_bits: int,
    ranges: np.ndarray,
    samples: np.ndarray,
    name: str = "",
) -> Vector:
    """The integers of x are taken to have `bits` fraction bits."""
    step = 2.0**-bits
    low, high, limits = _domain(node, ranges, step)
    seen = np.random.default_rng(0).choice(samples.ravel(), TRIAL_VALUES)
    exact, is_low = node.of(seen) * 2.0**output_bits, seen < PATCHED * step
    has_patch = bool(build.settled("patch", limits[0] >= 0 and is_low.mean() > PATCH_SHARE))

    def curve(x: np.ndarray) -> np.ndarray:
        return (np.nan_to_num(node.of(x.clip(*limits))) * 2.0**output_bits).clip(-32767, 32767)

    def segments(shift: int, count: int = 0) -> tuple[int, np.ndarray, np.ndarray]:
        """The first one's place, and each one's height at its centre and rise from end to end.

        They are 2**shift integers wide, and fitted by least squares. The first and last are level.
        """
        width = step * 2**shift
        first, last = round(low / width) - 1, round(high / width) + 1
        if count:  # too few take from the headroom, but not from a steep end at zero
            first += max(last - first + 1 - count, 0) // 2 * (limits[0] < 0)
            last = first + count - 1
        places = np.arange(first, last + 1)[:, None] + POINTS * bool(shift)
        values = curve(places.clip(first + 0.5, last - 0.5) * width)
        return first, values.mean(axis=1), values @ POINTS / (POINTS @ POINTS)

    # The widest segments that are close enough make the least table.
    widest, narrowest = (
        max(int(np.log2((high - low) / step / n)), 0) for n in (FEWEST_SEGMENTS, MOST_SEGMENTS / 2)
    )
    for shift in range(widest, narrowest - 1, -1):
        first, heights, rises = segments(shift)
        errors = np.where(
            has_patch & is_low, 0, _along(seen / step, shift, first, heights, rises) - exact
        )
        if np.mean(errors**2) <= TOLERANCE**2 * exact.var():
            break
    if build.is_updatable:
        # A value's bits follow its range, so segments of as many integers suit an update too.
        shift = build.settled("segment width", shift)
        count = build.settled("segments", SPARE_SEGMENTS * len(heights))
        first, heights, rises = segments(shift, count)

    def table(entries: np.ndarray) -> np.ndarray:
        return np.rint(entries).clip(-32768, 32767).astype(np.int16)[:, None]

    index = build.activate(x, Activation("linear", bits, bits - shift))
    centre = build.activate(index, Activation("linear", bits - shift, bits))
    along = build.elementwise("subtract", x, centre, shift)
    rows = build.elementwise("subtract", index, build.constant(first, bits - shift), 0)
    rise = build.lookup(rows, table(rises), output_bits)
    climb = build.elementwise("multiply", along, rise, output_bits, shift)
    build.with_fixed_shift(index + centre + climb)
    height = build.lookup(rows, table(heights), output_bits)
    if not has_patch:
        return build.elementwise("add", height, climb, output_bits, name=name)
    lines, inputs = build.elementwise("add", height, climb, output_bits), np.arange(PATCHED) * step
    missing = np.append(curve(inputs) - _along(inputs / step, shift, first, heights, rises), 0)
    patch = build.lookup(x, table(missing), output_bits)
    return build.elementwise("add", lines, patch, output_bits, name=name)


def _along(
    x: np.ndarray, shift: int, first: int, heights: np.ndarray, rises: np.ndarray
) -> np.ndarray:
    """What the segments give for x, which is counted in integer steps."""
    nearest = rescale(np.rint(x).astype(np.int32), shift)
    row = (nearest - first).clip(0, len(heights) - 1)
    return heights[row] + rises[row] * (x / 2**shift - nearest)


def _domain(
    node: floating.Curve, ranges: np.ndarray, step: float
) -> tuple[float, float, tuple[float, float]]:
    """The ends of the table, which has headroom, and the limits of where the function is finite."""
    low, high = float(ranges.min()), float(ranges.max())
    needs_positive = not np.isfinite(node.of(np.array([-1.0, 0.0]))).all()
    if needs_positive and low >= 0:
        has_pole = bool(np.isinf(node.of(np.zeros(1))).all())
        low = max(low / HEADROOM, step / 4) * has_pole
        return low, HEADROOM * max(high, step), (low, np.inf)
    if needs_positive and high < 0:
        return HEADROOM * low, high / HEADROOM, (-np.inf, high / HEADROOM)
    spare = max((high - low) * (HEADROOM - 1) / 2, step)
    return low - spare, high + spare, (-np.inf, np.inf)
