"""The magnitude of a complex number, as the largest of a few linear forms."""

import numpy as np

from edgernn.graph import floating
from edgernn.graph.integer import OPERAND_LIMIT
from edgernn.graph.structure import Vector
from edgernn.quantizer.formats import HEADROOM, Format
from edgernn.quantizer.stage_builder import StageBuilder

FORMS = 3  # over an eighth of a turn, which leaves an error of at most 0.43%
FACTOR_BITS = 14


def quantize_magnitude(build: StageBuilder, node: floating.Magnitude) -> None:
    """It keeps the format of its parts, whose headroom is more than the √2 that it can add."""
    stored = _shared_format(build, node)
    parts = tuple(span for x in node.inputs if not build.is_fixed(x) for span in x)
    kept = {span.value for span in parts} if len(build.origins(parts)) > 1 else set()

    def times(x: Vector, factor: float, bits: int = FACTOR_BITS) -> Vector:
        constant = build.constant(np.array(factor * 2**bits), bits)
        return build.with_fixed_shift(build.elementwise("multiply", x, constant, stored, bits))

    def absolute(part: Vector) -> Vector:
        x = build.in_format(part, stored, kept)
        return build.elementwise("maximum", x, times(x, -1, 0), stored)

    x, floor = node.inputs
    is_faint = build.is_fixed(floor) and (build.statistics.peaks(floor) <= stored.scale).all()
    if build.settled("faint floor", is_faint):
        # It only matters within a step of zero, where the larger of the two is as close.
        build.elementwise(
            "maximum", absolute(x), build.in_format(floor, stored), stored, 0, node.name
        )
        return
    a, b = map(absolute, node.inputs)
    longer, shorter = (build.elementwise(pick, a, b, stored) for pick in ("maximum", "minimum"))
    spacing = np.pi / 4 / FORMS
    gain = 2 / (1 + np.cos(spacing / 2))  # so that it errs as far up as down
    largest: Vector = ()
    for index, angle in enumerate((np.arange(FORMS) + 0.5) * spacing):
        terms = times(longer, gain * np.cos(angle)), times(shorter, gain * np.sin(angle))
        form = build.elementwise("add", *terms, stored)
        name = node.name if index == FORMS - 1 else ""
        largest = build.elementwise("maximum", largest, form, stored, name=name) if index else form


def _shared_format(build: StageBuilder, node: floating.Magnitude) -> Format:
    first, second = map(build.format_of, node.inputs)
    if first == second and not first.offset.any():
        return first
    if node.name not in build.uses:
        return Format.of_bits(min(map(build.plain_bits, node.inputs)), node.size)
    # Either part may take the other's range, once its offset is gone.
    peaks = np.maximum(*map(build.statistics.peaks, node.inputs))
    scales = [build.format_of(x).scale for x in node.inputs if not build.is_fixed(x)]
    return Format.of_scales(np.max([*scales, HEADROOM * peaks / OPERAND_LIMIT], axis=0))
