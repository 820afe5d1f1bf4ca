"""A softmax over time, and the attention pooling that it usually serves."""

import numpy as np

from edgernn.importers.tensors.graph import TensorGraph, places_in
from edgernn.importers.tensors.in_frame import Apply, Combine, Scale, Softmax
from edgernn.importers.tensors.in_time import Attend, PoolAll, SoftmaxInTime
from edgernn.importers.tensors.moves import Flatten, Repeat, Stack
from edgernn.importers.tensors.operation import Operation

NEGLIGIBLE_FLOOR = 1e-6  # that is added to a sum of exponentials, to spare a division by 0


def spelt_out_softmax_in_time(graph: TensorGraph, operation: Combine) -> np.ndarray | None:
    """exp(x) / sum over time of exp(x)  ->  SoftmaxInTime(x), also with x less its maximum."""
    if operation.how != "multiply":
        return None
    for powers, inverse in (operation.operands, operation.operands[::-1]):
        exponential = graph.source_of(powers)
        if not isinstance(exponential, Apply) or exponential.function != "exp":
            continue
        if np.array_equal(_pooled(graph, _divisor(graph, inverse), "sum"), powers):
            scores = _without_maximum(graph, exponential.operands[0])
            return graph.add(SoftmaxInTime((scores,)), like=operation)
    return None


def _divisor(graph: TensorGraph, inverse: np.ndarray) -> np.ndarray:
    """The vector v, if `inverse` is 1 / (v + floor) at every step. Otherwise no ids."""
    source = graph.source_of(_repeated(graph, inverse))
    if not isinstance(source, Apply) or not source.is_power(-1):
        return inverse[:0]
    total = _repeated(graph, source.operands[0])
    floor = graph.source_of(total)
    if (
        isinstance(floor, Scale)
        and (floor.gain == 1).all()
        and np.abs(floor.offset).max() < NEGLIGIBLE_FLOOR
    ):
        return floor.operands[0]
    return total


def _without_maximum(graph: TensorGraph, scores: np.ndarray) -> np.ndarray:
    source = graph.source_of(scores)
    if isinstance(source, Combine) and source.how == "subtract":
        given, lowered_by = source.operands
        if np.array_equal(_pooled(graph, _repeated(graph, lowered_by), "max"), given):
            return given
    return scores


def _repeated(graph: TensorGraph, ids: np.ndarray) -> np.ndarray:
    """The vector that they repeat at every step, or else themselves."""
    maker = graph.maker(ids)
    return _operand_at(maker, ids) if isinstance(maker, Repeat) else ids


def _pooled(graph: TensorGraph, ids: np.ndarray, how: str) -> np.ndarray:
    """The sequence of which they are this pooling over time. Otherwise no ids."""
    maker = graph.maker(ids)
    return _operand_at(maker, ids) if isinstance(maker, PoolAll) and maker.how == how else ids[:0]


def _operand_at(maker: Operation, ids: np.ndarray) -> np.ndarray:
    return maker.operands[0][places_in(maker, ids)]


def attention_pooling(graph: TensorGraph, operation: PoolAll) -> np.ndarray | None:
    """sum over time of x * SoftmaxInTime(score)  ->  Attend(x, score), one for each score."""
    products, mask = operation.operands
    product = graph.source_of(products)
    is_weighted = isinstance(product, Combine) and product.how == "multiply"
    if not product or not is_weighted or mask.size or operation.how not in ("sum", "mean"):
        return None
    for shares, values in (product.operands, product.operands[::-1]):
        softmax = graph.maker(shares)
        if not isinstance(softmax, SoftmaxInTime):
            continue
        scores, pooled = _operand_at(softmax, shares), np.zeros_like(values)
        for score in np.unique(scores):
            attend = Attend((values[scores == score], score[None]))
            pooled[scores == score] = graph.add(attend, like=operation)
        if operation.how == "sum":
            return pooled
        assert softmax.length
        graph.timeline.rely_on(softmax.length)
        share = np.full(pooled.shape, 1 / graph.timeline.count(softmax.length))
        return graph.add(Scale((pooled,), share, np.zeros_like(share)), like=operation)
    return None


def softmax_of_stored_frames(graph: TensorGraph, operation: SoftmaxInTime) -> np.ndarray:
    """SoftmaxInTime(x)  ->  Stack(Softmax(Flatten(x))), where no attention has taken it in."""
    assert operation.length
    count = graph.timeline.count(operation.length)
    frames = graph.add(Flatten(operation.operands, count), like=operation)
    shares = graph.add(Softmax((frames.T,)), like=operation)
    return graph.add(Stack((shares.T,), operation.length), like=operation)
