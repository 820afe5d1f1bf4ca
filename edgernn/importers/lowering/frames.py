"""Operations that treat each frame by itself."""

from dataclasses import replace
from typing import Literal, cast, get_args

import numpy as np

from edgernn.graph import floating
from edgernn.graph.curves import CURVES
from edgernn.graph.structure import Vector, join, part, size_of, split
from edgernn.importers.lowering.builder import GraphBuilder, Tensor, Unsupported

Function = floating.Function
Operation = floating.Operation
Term = np.ndarray | float  # one for each feature, or one for all
Reduction = Literal["sum", "mean", "max", "min"]

FUNCTIONS = (*get_args(Function), *CURVES, "leaky_relu", "abs", "relu6")
_COMBINATIONS: dict[Reduction, Operation] = {
    "sum": "add",
    "mean": "add",
    "max": "maximum",
    "min": "minimum",
}
LEAST_EXPONENT = -16  # no probability shows less, and the table of exp need go no lower


def dense(build: GraphBuilder, x: Tensor, weights: np.ndarray, bias: np.ndarray) -> Tensor:
    """`weights` is (rows, columns)."""
    if weights.shape != (len(bias), x.width):
        raise Unsupported(f"has weights for {weights.shape[-1]} features, but gets {x.width}")
    size = len(bias) * len(x.frames)
    return x.holding(build.node(x.stage, floating.Dense, size, [x.vector], weights, bias))


def activate(build: GraphBuilder, x: Tensor, function: Function) -> Tensor:
    if function == "linear":
        return x
    return x.holding(
        build.node(x.stage, floating.Activate, size_of(x.vector), [x.vector], function)
    )


def apply(build: GraphBuilder, x: Tensor, function: str, parameter: Term = 1) -> Tensor:
    """Any of FUNCTIONS. `parameter` is a leak's slope, an exponent, or ELU's alpha."""
    if function in CURVES:
        size, own = size_of(x.vector), float(parameter)
        return x.holding(build.node(x.stage, floating.Curve, size, [x.vector], function, own))
    if function == "leaky_relu":
        return rectify(build, x, parameter)
    if function == "abs":
        return rectify(build, x, -1)
    if function == "relu6":
        return bound(build, activate(build, x, "relu"), "minimum", 6)
    return activate(build, x, cast(Function, function))


def rectify(build: GraphBuilder, x: Tensor, negative_slope: Term) -> Tensor:
    if not np.any(negative_slope):
        return activate(build, x, "relu")
    leak, is_gentle = affine(build, x, negative_slope, 0), np.less(negative_slope, 1)
    if is_gentle.all() or not is_gentle.any():
        return merge(build, [x, leak], "maximum" if is_gentle.all() else "minimum")
    rest = affine(build, activate(build, x, "relu"), 1 - negative_slope, 0)
    return merge(build, [rest, leak], "add")


def bound(build: GraphBuilder, x: Tensor, operation: Operation, limit: Term) -> Tensor:
    """The maximum or the minimum of x and a constant."""
    if operation == "maximum" and not np.any(limit):
        return activate(build, x, "relu")
    limits = constant(build, x, np.resize(limit, size_of(x.vector)), stored_like=x.vector)
    return x.holding(elementwise(build, x, operation, x.vector, limits))


def constant(
    build: GraphBuilder, x: Tensor, elements: np.ndarray, stored_like: Vector = ()
) -> Vector:
    """Fixed values in x's stage. They can have the format of a vector of their size."""
    inputs, values = [stored_like or part(x.vector, 0, 1)], np.asarray(elements, float)
    return build.node(x.stage, floating.Constant, len(values), inputs, values, bool(stored_like))


def magnitude(build: GraphBuilder, real: Tensor, imaginary: Tensor) -> Tensor:
    x, y = build.align([real, imaginary])
    size = size_of(x.vector)
    return x.holding(build.node(x.stage, floating.Magnitude, size, [x.vector, y.vector]))


def reduce(build: GraphBuilder, x: Tensor, how: Reduction) -> Tensor:
    """Each frame to one element, by combining its halves until one is left."""
    count, operation = x.width, _COMBINATIONS[how]
    rows = x.frames
    while (width := size_of(rows[0])) > 1:
        half = width // 2
        a, b = (join(part(row, start, half) for row in rows) for start in (0, half))
        pairs = split(elementwise(build, x, operation, a, b), half)
        rows = [pair + part(row, 2 * half, 1) for pair, row in zip(pairs, rows, strict=True)]
    reduced = x.holding(join(rows))
    return affine(build, reduced, 1 / count, 0) if how == "mean" else reduced


def affine(build: GraphBuilder, x: Tensor, gain: Term, offset: Term) -> Tensor:
    if any(np.size(term) not in (1, x.width) for term in (gain, offset)):
        raise Unsupported("scales along an axis other than the last")
    if not np.isfinite(gain + offset).all():
        raise Unsupported("scales by a number that is NaN or infinite")
    size = size_of(x.vector)
    gain, offset = (np.resize(np.asarray(term, float), size) for term in (gain, offset))
    return x.holding(build.node(x.stage, floating.Affine, size, [x.vector], gain, offset))


def normalization_terms(
    mean: np.ndarray, variance: np.ndarray, epsilon: float, gamma: Term, beta: Term
) -> tuple[np.ndarray, np.ndarray]:
    """Batch normalization, as the gain and offset of `affine`."""
    gain = gamma / np.sqrt(variance + epsilon)
    return gain, beta - mean * gain


def standardize(build: GraphBuilder, x: Tensor, epsilon: float) -> Tensor:
    """Layer normalization, without its gain and offset."""
    kind = floating.Standardize
    return x.holding(join(build.node(x.stage, kind, x.width, [own], epsilon) for own in x.frames))


def softmax(x: Tensor) -> Tensor:
    """It is left to whoever decodes the output, unless a later layer needs it `settled`."""
    return replace(x, softmax=True)


def settled(build: GraphBuilder, x: Tensor) -> Tensor:
    """The tensor with its softmax, if one is still to be applied, computed by nodes."""
    if not x.softmax:
        return x
    _, powers, total = _exponentials(build, replace(x, softmax=False))
    return merge(build, [powers, apply(build, total, "power", -1)], "multiply")


def log_softmax(build: GraphBuilder, x: Tensor) -> Tensor:
    lowered, _, total = _exponentials(build, x)
    return merge(build, [lowered, apply(build, total, "log")], "subtract")


def _exponentials(build: GraphBuilder, x: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """x less its maximum, e to that power, and the sum of those."""
    lowered = merge(build, [x, reduce(build, x, "max")], "subtract")
    powers = apply(build, bound(build, lowered, "maximum", LEAST_EXPONENT), "exp")
    return lowered, powers, reduce(build, powers, "sum")


def hard_sigmoid(slope: float, offset: float) -> Function | None:
    """The function that is clip(slope * x + offset, 0, 1), if there is one."""
    slopes = floating.HARD_SIGMOID_SLOPES.items()
    return next((name for name, own in slopes if np.allclose([slope, offset], [own, 0.5])), None)


def embed(build: GraphBuilder, x: Tensor, table: np.ndarray, mask_zero: bool) -> Tensor:
    tokens = build.token_input(x, len(table))
    size = len(tokens.frames) * table.shape[1]
    rows = build.node(tokens.stage, floating.Lookup, size, [tokens.vector], table)
    return replace(tokens.holding(rows), mask=tokens.vector if mask_zero else ())


def elementwise(
    build: GraphBuilder, x: Tensor, operation: Operation, a: Vector, b: Vector
) -> Vector:
    if operation != "subtract" and _is_one_repeated(a):
        a, b = b, a
    b = b[:1] if _is_one_repeated(b) else b
    return build.node(x.stage, floating.Elementwise, size_of(a), [a, b], operation)


def _is_one_repeated(vector: Vector) -> bool:
    return len(vector) > 1 and vector[0].size == len(set(vector)) == 1


def merge(build: GraphBuilder, tensors: list[Tensor], operation: Operation) -> Tensor:
    """A tensor with one feature applies it to all of the others'."""
    tensors = build.align(tensors)
    width = max(x.width for x in tensors)
    if any(x.width not in (1, width) for x in tensors):
        raise Unsupported("combines tensors of different widths")
    vector, *others = (
        x.vector if x.width == width else join(frame * width for frame in x.frames) for x in tensors
    )
    for other in others:
        vector = elementwise(build, tensors[0], operation, vector, other)
    return tensors[0].holding(vector)


def average(build: GraphBuilder, tensors: list[Tensor]) -> Tensor:
    return affine(build, merge(build, tensors, "add"), 1 / len(tensors), 0)


def concatenate(build: GraphBuilder, tensors: list[Tensor]) -> Tensor:
    tensors = build.align(tensors)
    frames = zip(*(tensor.frames for tensor in tensors), strict=True)
    vector = join(piece for pieces in frames for piece in pieces)
    return tensors[0].holding(vector)
