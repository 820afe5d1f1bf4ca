"""The product of two values, with a scale for each element."""

import numpy as np

from edgernn.graph import floating
from edgernn.quantizer.formats import Format, element_ranges
from edgernn.quantizer.stage_builder import StageBuilder

LEAST_BITS_WON = 1  # on average, for a pass over a factor to be worth its instructions


def quantize_scaled_product(build: StageBuilder, node: floating.Elementwise) -> None:
    peaks, use = build.statistics.peaks, build.uses[node.name]
    factors = [
        build.with_bits(x, build.plain_bits(x)) if build.format_of(x).offset.any() else x
        for x in node.inputs
    ]
    scales = [build.format_of(x).scale for x in factors]
    finest = use.finest_scales(peaks(node.name))
    exact = scales[0] * scales[1].repeat(node.size // len(scales[1]))
    shift = int(np.ceil(np.log2((finest / exact).max())).clip(0, 30))
    result = exact * 2**shift

    # One shift serves all elements. So a factor that has room to spare, as a mask does, is scaled
    # up wherever the product is faint.
    gains = [
        np.minimum(result / finest, 32767 * scale / element_ranges(peaks(x), use.is_squashed)).clip(
            1
        )
        if len(scale) == node.size
        else np.ones(1)
        for x, scale in zip(node.inputs, scales, strict=True)
    ]
    bits_won = [np.log2(gain).mean() for gain in gains]
    if build.settled("finer factor", max(bits_won) > LEAST_BITS_WON):
        which = build.settled("which factor", int(np.argmax(bits_won)))
        finer = Format.of_scales(scales[which] / gains[which])
        values = {span.value for span in factors[which]}
        factors[which] = build.in_format(factors[which], finer, kept=values)
        result = result / gains[which]
    a, b = factors
    build.elementwise("multiply", a, b, Format.of_scales(result), shift, node.name)
