"""Attention pooling, as a running average, so that it streams and stores no sequence."""

from edgernn.graph.structure import Delay, Select, whole
from edgernn.importers.lowering.builder import GraphBuilder, Tensor
from edgernn.importers.lowering.frames import activate, apply, merge
from edgernn.importers.lowering.windows import after_first_frame, frame_by_frame


def attend(build: GraphBuilder, scores: Tensor, values: Tensor) -> Tensor:
    """The sum over time of softmax(scores) * values. `scores` has one feature.

    If `total` is the logarithm of the sum of e**score so far, a new frame's share of the average
    is sigmoid(score - total), and it adds softplus(score - total) to the total.
    """
    scores, values = (frame_by_frame(build, x) for x in build.align([scores, values]))
    scores, values = build.align([scores, values])
    stage, position = values.stage, len(values.stage.nodes)
    total, pooled = (x.holding(whole(build.unique("delay"), x.width)) for x in (scores, values))

    lead = merge(build, [scores, total], "subtract")
    change = merge(build, [values, pooled], "subtract")
    growths = (
        apply(build, lead, "softplus"),
        merge(build, [change, activate(build, lead, "sigmoid")], "multiply"),
    )
    started = after_first_frame(build, values)
    for old, growth, first in zip((total, pooled), growths, (scores, values), strict=True):
        grown = merge(build, [old, growth], "add").vector
        new = build.node(stage, Select, old.width, [started, grown, first.vector])
        stage.nodes.insert(position, Delay(old.vector[0].value, build.layer, old.width, (new,)))
    stage.recurrent = True
    return values.holding(new).final()
