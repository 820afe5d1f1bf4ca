"""Schedule the operations within a frame.

Each function takes the addresses of an operation's operands, and gives those of its result.
"""

from collections.abc import Callable

import numpy as np

from edgernn.graph import floating
from edgernn.graph.structure import size_of
from edgernn.importers.refusals import Unsupported
from edgernn.importers.schedule import nodes, products
from edgernn.importers.schedule.placement import Placement, tidy_order
from edgernn.importers.schedule.streams import Stream
from edgernn.importers.tensors import in_frame
from edgernn.importers.tensors.ids import are_constants, constants_of

LEAST_EXPONENT = -16  # no probability shows less, and the table of exp need go no lower
LONG_SUM = 8  # elements
COMBINATIONS: dict[in_frame.Reduction, floating.Operation] = {
    "sum": "add",
    "mean": "add",
    "max": "maximum",
    "min": "minimum",
}


def _by_element(
    place: Placement, make: Callable[..., Stream], operands: list[np.ndarray], *terms: nodes.Term
) -> np.ndarray:
    """`make` gets a stream for each operand and then the terms, all in one tidy order."""
    shape = np.broadcast_shapes(*(x.shape for x in operands))
    vectors = [np.broadcast_to(x, shape).ravel() for x in operands]
    order = tidy_order(max(vectors, key=lambda x: len(np.unique(x)))[None])
    streams = place.streams(*(x[order] for x in vectors))
    made = make(*streams, *(np.broadcast_to(term, shape).ravel()[order] for term in terms))
    return place.add(made)[order.argsort()].reshape(shape)


def _scaled(place: Placement, x: np.ndarray, gain: nodes.Term, offset: nodes.Term) -> np.ndarray:
    return _by_element(place, lambda *given: nodes.affine(place.build, *given), [x], gain, offset)


def _applied(
    place: Placement, x: np.ndarray, function: str, parameter: nodes.Term = 1
) -> np.ndarray:
    return _by_element(place, lambda y, p: nodes.apply(place.build, y, function, p), [x], parameter)


def _combined(
    place: Placement, a: np.ndarray, how: floating.Operation, b: np.ndarray
) -> np.ndarray:
    return _by_element(place, lambda x, y: nodes.combine(place.build, x, how, y.vector), [a, b])


def _bounded(
    place: Placement, x: np.ndarray, how: floating.Operation, limit: nodes.Term
) -> np.ndarray:
    return _by_element(place, lambda y, to: nodes.bound(place.build, y, how, to), [x], limit)


def scale(place: Placement, operation: in_frame.Scale, x: np.ndarray) -> np.ndarray:
    return _scaled(place, x, operation.gain, operation.offset)


def apply(place: Placement, operation: in_frame.Apply, x: np.ndarray) -> np.ndarray:
    if operation.length is None and operation.has_pole and place.build.repeats_vectors:
        x = _in_a_stage_of_one_step(place, x)
    return _applied(place, x, operation.function, operation.parameter)


def _in_a_stage_of_one_step(place: Placement, vector: np.ndarray) -> np.ndarray:
    """A running variance starts near 0, so its inverse would need a range that it never ends in."""
    x = place.stream(vector)
    stage = place.build.new_stage("needs the result of a whole sequence")
    return place.add(place.build.move(x, stage))


def combine(
    place: Placement, operation: in_frame.Combine, a: np.ndarray, b: np.ndarray
) -> np.ndarray:
    if are_constants(b) and operation.how in ("maximum", "minimum"):
        return _bounded(place, a, operation.how, constants_of(b))
    return _combined(place, a, operation.how, b)


def hypotenuse(
    place: Placement, _: in_frame.Hypotenuse, a: np.ndarray, b: np.ndarray
) -> np.ndarray:
    def make(x: Stream, y: Stream) -> Stream:
        size, inputs = size_of(x.vector), [x.vector, y.vector]
        return x.holding(place.build.node(x.stage, floating.Magnitude, size, inputs))

    return _by_element(place, make, [a, b])


def compare(place: Placement, operation: in_frame.Compare, *operands: np.ndarray) -> np.ndarray:
    if operation.test is np.not_equal:
        raise Unsupported(
            "looks for a value as Masking does, which must come straight after an input of "
            "sequences or an Embedding"
        )
    raise Unsupported("chooses by the values of its input, and is not part of an activation")


def where(
    place: Placement, _: in_frame.Where, flags: np.ndarray, chosen: np.ndarray, other: np.ndarray
) -> np.ndarray:
    if (flags != flags[0]).any():
        raise Unsupported("chooses for each element apart, where a mask chooses whole frames")
    order = tidy_order(max(chosen, other, key=np.max)[None])
    if are_constants(other) and not are_constants(chosen):
        mask, x = place.streams(flags[:1], chosen[order])
        filler = nodes.constant_like(place.build, x, constants_of(other[order]))
    else:
        mask, x, y = place.streams(flags[:1], chosen[order], other[order])
        filler = y.vector
    return place.add(nodes.select(place.build, mask.vector, x, filler))[order.argsort()]


def reduction(place: Placement, operation: in_frame.Reduce, bands: np.ndarray) -> np.ndarray:
    return _reduced(place, bands, operation.how)


def _reduced(place: Placement, bands: np.ndarray, how: in_frame.Reduction) -> np.ndarray:
    """A long sum is a product with weights. Otherwise, the two halves of each band are combined
    until one element is left.
    """
    count, bands = bands.shape[1], bands[:, tidy_order(bands)]
    if how in ("sum", "mean") and count >= LONG_SUM:
        return products.weighted_sums(place, bands, 1 / count if how == "mean" else 1)
    while (half := bands.shape[1] // 2) > 0:
        pairs = _combined(place, bands[:, :half], COMBINATIONS[how], bands[:, half : 2 * half])
        bands = np.concatenate([pairs, bands[:, 2 * half :]], axis=1)
    return _scaled(place, bands, 1 / count, 0) if how == "mean" else bands


def softmax(place: Placement, operation: in_frame.Softmax, bands: np.ndarray) -> np.ndarray:
    lowered = _combined(place, bands, "subtract", _reduced(place, bands, "max"))
    powers = _applied(place, _bounded(place, lowered, "maximum", LEAST_EXPONENT), "exp")
    total = _reduced(place, powers, "sum")
    if operation.is_log:
        return _combined(place, lowered, "subtract", _applied(place, total, "log"))
    return _combined(place, powers, "multiply", _applied(place, total, "power", -1))


def argmax(place: Placement, _: in_frame.ArgMax, bands: np.ndarray) -> np.ndarray:
    raise Unsupported(
        "takes an argmax that is not the model's last operation, over the features of a frame",
        "Give the scores as an output, and choose in your firmware.",
    )


def normalize(place: Placement, operation: in_frame.Normalize, bands: np.ndarray) -> np.ndarray:
    order = tidy_order(bands)
    x = place.stream(bands[:, order])
    size, count = size_of(x.vector), len(bands) * x.frames_in_step
    fields = operation.epsilon, count
    made = place.build.node(x.stage, floating.Standardize, size, [x.vector], *fields)
    return place.add(x.holding(made)).reshape(bands.shape)[:, order.argsort()]


def embed(place: Placement, operation: in_frame.Embed, token: np.ndarray) -> np.ndarray:
    x = place.stream(token)
    size = x.frames_in_step * operation.table.shape[1]
    rows = place.build.node(x.stage, floating.Lookup, size, [x.vector], operation.table)
    return place.add(x.holding(rows))


def token_mask(place: Placement, _: in_frame.TokenMask, token: np.ndarray) -> np.ndarray:
    """Whatever reads a mask only asks whether it is above 0."""
    return token


def masking(place: Placement, _: in_frame.Masking, frame: np.ndarray) -> np.ndarray:
    """The input's port does the work, and has the mask after the frame."""
    return np.append(frame, frame[-1] + 1)
