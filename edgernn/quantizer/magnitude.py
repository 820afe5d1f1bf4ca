"""The magnitude of a complex number, as the largest of a few linear forms."""

import numpy as np

from edgernn.graph import floating
from edgernn.graph.structure import Vector
from edgernn.quantizer.formats import bits_for
from edgernn.quantizer.stage_builder import StageBuilder

FORMS = 3  # over an eighth of a turn, which leaves an error of at most 0.43%
FACTOR_BITS = 14


def quantize_magnitude(build: StageBuilder, node: floating.Magnitude) -> None:
    bits = min(*map(build.plain_bits, node.inputs), bits_for(build.statistics.peak(node.name)))

    def times(x: Vector, factor: float) -> Vector:
        constant = build.constant(np.array(factor * 2**FACTOR_BITS), FACTOR_BITS)
        return build.elementwise("multiply", x, constant, bits, FACTOR_BITS)

    parts = [build.with_bits(part, bits) for part in node.inputs]
    a, b = (build.elementwise("maximum", part, times(part, -1), bits) for part in parts)
    longer, shorter = (build.elementwise(pick, a, b, bits) for pick in ("maximum", "minimum"))
    spacing = np.pi / 4 / FORMS
    gain = 2 / (1 + np.cos(spacing / 2))  # so that it errs as far up as down
    largest: Vector = ()
    for index, angle in enumerate((np.arange(FORMS) + 0.5) * spacing):
        terms = times(longer, gain * np.cos(angle)), times(shorter, gain * np.sin(angle))
        form, name = build.elementwise("add", *terms, bits), node.name if index == FORMS - 1 else ""
        largest = build.elementwise("maximum", largest, form, bits, name=name) if largest else form
