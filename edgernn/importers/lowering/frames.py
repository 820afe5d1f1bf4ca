"""Operations that treat each frame by itself."""

from dataclasses import replace

import numpy as np

from edgernn.graph import floating
from edgernn.graph.structure import Vector, join, size_of
from edgernn.importers.lowering.builder import GraphBuilder, Tensor, Unsupported

Function = floating.Function
Operation = floating.Operation
Term = np.ndarray | float  # one for each feature, or one for all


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


def rectify(build: GraphBuilder, x: Tensor, negative_slope: float) -> Tensor:
    if not negative_slope:
        return activate(build, x, "relu")
    leak = affine(build, x, negative_slope, 0)
    return merge(build, [x, leak], "maximum" if negative_slope < 1 else "minimum")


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


def normalize_layer(
    build: GraphBuilder, x: Tensor, epsilon: float, gamma: Term, beta: Term
) -> Tensor:
    kind = floating.Standardize
    standard = join(build.node(x.stage, kind, x.width, [frame], epsilon) for frame in x.frames)
    return affine(build, x.holding(standard), gamma, beta)


def softmax(x: Tensor) -> Tensor:
    """It is left to whoever decodes the output, so it can only end a model."""
    return replace(x, softmax=True)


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
    return build.node(x.stage, floating.Elementwise, size_of(a), [a, b], operation)


def merge(build: GraphBuilder, tensors: list[Tensor], operation: Operation) -> Tensor:
    first, *others = tensors = build.align(tensors)
    if any(other.width != first.width for other in others):
        raise Unsupported("combines tensors of different widths")
    vector = first.vector
    for other in others:
        vector = elementwise(build, first, operation, vector, other.vector)
    return first.holding(vector)


def average(build: GraphBuilder, tensors: list[Tensor]) -> Tensor:
    return affine(build, merge(build, tensors, "add"), 1 / len(tensors), 0)


def concatenate(build: GraphBuilder, tensors: list[Tensor]) -> Tensor:
    tensors = build.align(tensors)
    frames = zip(*(tensor.frames for tensor in tensors), strict=True)
    vector = join(piece for pieces in frames for piece in pieces)
    return tensors[0].holding(vector)
