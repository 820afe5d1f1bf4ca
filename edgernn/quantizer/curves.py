"""A smooth function as straight segments, from tables of their heights and their slopes."""

import numpy as np

from edgernn.graph import floating
from edgernn.graph.integer import Activation
from edgernn.quantizer.formats import HEADROOM, bits_for
from edgernn.quantizer.stage_builder import StageBuilder

FEWEST_SEGMENTS, MOST_SEGMENTS = 16, 1024
TOLERANCE = 0.001  # of the result's RMS, as RMS on the calibration data
POINTS = np.linspace(-0.5, 0.5, 9)  # across a segment, that its line is fitted to


def quantize_curve(build: StageBuilder, node: floating.Curve) -> None:
    statistics, given = build.statistics, node.inputs[0]
    bits = min(build.plain_bits(given), bits_for(statistics.peak(given)))
    x, output_bits = build.with_bits(given, bits), bits_for(statistics.peak(node.name))
    low, high = _domain(node, statistics.range(given), 2.0**-bits)
    seen = np.hstack([statistics.samples[s.value][:, s.elements] for s in given]).ravel()[
        :: node.size // 8 + 1
    ]

    # A segment is 2**shift integers wide. The widest that are close enough make the least table.
    widest, narrowest = (
        max(int(np.log2((high - low) * 2.0**bits / n)), 0)
        for n in (FEWEST_SEGMENTS, MOST_SEGMENTS / 2)
    )
    for shift in range(widest, narrowest - 1, -1):
        width = 2.0 ** (shift - bits)
        first = round(low / width)
        heights, rises = _lines(
            node, np.arange(first, round(high / width) + 1) * width, width, low, high
        )
        nearest = np.rint(seen / width)
        row = (nearest - first).clip(0, len(heights) - 1).astype(int)
        errors = heights[row] + rises[row] * (seen / width - nearest) - node.of(seen)
        if np.mean(errors**2) <= TOLERANCE**2 * np.mean(node.of(seen) ** 2):
            break

    def table(entries: np.ndarray) -> np.ndarray:
        return np.rint(entries * 2.0**output_bits).clip(-32768, 32767).astype(np.int16)[:, None]

    index = build.activate(x, Activation("linear", bits, bits - shift))
    centre = build.activate(index, Activation("linear", bits - shift, bits))
    along = build.elementwise("subtract", x, centre, shift)
    rows = build.elementwise("subtract", index, build.constant(first, bits - shift), 0)
    rise = build.lookup(rows, table(rises), output_bits)
    climb = build.elementwise("multiply", along, rise, output_bits, shift)
    height = build.lookup(rows, table(heights), output_bits)
    build.elementwise("add", height, climb, output_bits, name=node.name)


def _domain(node: floating.Curve, ranges: np.ndarray, step: float) -> tuple[float, float]:
    """What calibration saw, and headroom. Beyond that, the function goes on nearly level."""
    low, high = float(ranges.min()), float(ranges.max())
    needs_positive = not np.isfinite(node.of(np.array([-1.0, 0.0]))).all()
    if needs_positive and low >= 0:
        return max(low / HEADROOM, step / 8), HEADROOM * max(high, step)
    if needs_positive and high < 0:
        return HEADROOM * low, high / HEADROOM
    spare = max((high - low) * (HEADROOM - 1) / 2, step)
    return low - spare, high + spare


def _lines(
    node: floating.Curve, centres: np.ndarray, width: float, low: float, high: float
) -> tuple[np.ndarray, np.ndarray]:
    """Each segment's height at its centre and its rise from end to end, by least squares."""
    values = np.nan_to_num(
        node.of((centres[:, None] + POINTS * width).clip(low, high)), posinf=1e30, neginf=-1e30
    )
    return values.mean(axis=1), values @ POINTS / (POINTS @ POINTS)
