"""The format of a Delay, and what brings its next value to that format."""

from dataclasses import replace

import numpy as np

from edgernn.graph import floating
from edgernn.graph.integer import OPERAND_LIMIT, TANH_BITS
from edgernn.graph.structure import Delay, Span, cell_state
from edgernn.quantizer.cells import CELL_HEADROOM
from edgernn.quantizer.formats import HEADROOM, STATE_HEADROOM, Format, bits_for
from edgernn.quantizer.precision import Precision
from edgernn.quantizer.stage_builder import StageBuilder

LEAST_CELL_PEAK = 4  # with headroom, this takes the range that the finest of a cell's units has


def quantize_delay(build: StageBuilder, node: Delay) -> None:
    if isinstance(node, floating.Feedback):
        # A decoder's output, fed back. Each feature has a scale, but no offset, to start at zero.
        peaks = np.abs(build.statistics.range(node.inputs[0])).max(axis=0).clip(1e-30)
        build.add(Delay(**vars(node)), Format.of_scales(HEADROOM * peaks / OPERAND_LIMIT))
        return
    # Each element keeps the format that it came in with, wherever it then moves in the state.
    entering = Format.join([_entering(build, node, span) for span in node.inputs[0]])
    handed_on = tuple(span for span in node.inputs[0] if _keeps_format(build, node, span))
    is_all_handed_on = all(span in handed_on or span.value == node.name for span in node.inputs[0])
    origins = build.origins(handed_on)
    build.set_origins(node.name, origins if is_all_handed_on else origins | {node.name})
    places = np.arange(node.size)
    previous = np.hstack(
        [
            places[s.elements] if s.value == node.name else np.full(s.size, -1)
            for s in node.inputs[0]
        ]
    )
    entry = np.where(previous < 0, places, previous)
    for _ in range(node.size.bit_length()):  # each turn doubles the steps that are traced back
        entry = entry[entry]
    build.add(node, Format(entering.scale[entry], entering.offset[entry]))


def close_loops(build: StageBuilder) -> None:
    """Bring what each Delay feeds back, now that it exists, to the Delay's format."""
    for index, node in enumerate(list(build.nodes)):
        if isinstance(node, Delay):
            build.source = node
            origins = build.origins(node.output)
            others = (span for span in node.inputs[0] if not build.origins((span,)) <= origins)
            kept = {span.value for span in others if not build.is_adjustable((span, *node.output))}
            update = build.in_format(node.inputs[0], build.formats[node.name], kept)
            build.nodes[index] = replace(node, inputs=(update,))


def _keeps_format(build: StageBuilder, node: Delay, span: Span) -> bool:
    """A reset makes the integers zero, which with an offset is not real zero."""
    return span.value in build.formats and (
        not build.format_of((span,)).offset.any() or node.name in build.statistics.warm_ups
    )


def _entering(build: StageBuilder, node: Delay, span: Span) -> Format:
    if span.value == node.name:  # this only stands where nothing ever enters, so all is zero
        return Format.of_bits(TANH_BITS, span.size)
    if _keeps_format(build, node, span):
        return build.format_of((span,))
    if build.choice.shared is Precision.SCALED and span.value.endswith(cell_state("")):
        peaks = build.statistics.peaks((span,))
        bits = [bits_for(p, CELL_HEADROOM, 32767) for p in peaks.clip(LEAST_CELL_PEAK)]
        return Format.of_scales(0.5 ** np.array(bits))
    peak = build.statistics.peak(tuple(s for s in node.inputs[0] if s.value == span.value))
    return Format.of_bits(build.adjustable(bits_for(peak, STATE_HEADROOM, 32767)), span.size)
