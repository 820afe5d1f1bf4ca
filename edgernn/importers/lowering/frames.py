"""Layers that treat each frame by itself, lowered to graph nodes. Shared by every file format."""

from dataclasses import replace

import numpy as np

from edgernn.graph import floating
from edgernn.graph.structure import Select, Vector, join, size_of, split, whole
from edgernn.importers.lowering.builder import GraphBuilder, Tensor, Unsupported


def dense(build: GraphBuilder, x: Tensor, weights: np.ndarray, bias: np.ndarray) -> Tensor:
    """`weights` is (rows, columns)."""
    if weights.shape != (len(bias), x.width):
        raise Unsupported(f"has weights for {weights.shape[-1]} features, but gets {x.width}")
    size = len(bias) * len(x.frames)
    return x.holding(build.node(x.stage, floating.Dense, size, [x.vector], weights, bias))


def activate(build: GraphBuilder, x: Tensor, function: floating.Function) -> Tensor:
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


def affine(
    build: GraphBuilder, x: Tensor, gain: np.ndarray | float, offset: np.ndarray | float
) -> Tensor:
    if any(np.size(term) not in (1, x.width) for term in (gain, offset)):
        raise Unsupported("scales along an axis other than the last")
    if not np.isfinite(gain + offset).all():
        raise Unsupported("scales by a number that is NaN or infinite")
    size = size_of(x.vector)
    gain, offset = (np.resize(np.asarray(term, float), size) for term in (gain, offset))
    return x.holding(build.node(x.stage, floating.Affine, size, [x.vector], gain, offset))


def standardize(build: GraphBuilder, x: Tensor, epsilon: float) -> Tensor:
    kind = floating.Standardize
    return x.holding(join(build.node(x.stage, kind, x.width, [f], epsilon) for f in x.frames))


def embed(build: GraphBuilder, x: Tensor, table: np.ndarray, mask_zero: bool) -> Tensor:
    tokens = build.token_input(x, len(table))
    size = len(tokens.frames) * table.shape[1]
    rows = build.node(tokens.stage, floating.Lookup, size, [tokens.vector], table)
    return replace(tokens.holding(rows), mask=tokens.vector if mask_zero else ())


def mask(build: GraphBuilder, x: Tensor, mask_value: float) -> Tensor:
    """Mask and zero the frames that hold just this value, which only unrounded numbers show."""
    maker = next((n for n in x.stage.nodes if whole(n.name, n.size) == x.vector), None)
    if not isinstance(maker, floating.Lookup):
        return build.masked_input(x, mask_value)
    used = (maker.table != np.float32(mask_value)).any(axis=1, keepdims=True)
    rows = build.node(x.stage, floating.Lookup, maker.size, maker.inputs, maker.table * used)
    flags = build.node(x.stage, floating.Lookup, len(x.frames), maker.inputs, 1.0 * used)
    return replace(x.holding(rows), mask=flags)


def with_mask_of(build: GraphBuilder, y: Tensor, x: Tensor) -> Tensor:
    y, flags = build.align([replace(y, mask=()), replace(x.holding(x.mask), mask=())])
    return replace(y, mask=flags.vector)


def elementwise(
    build: GraphBuilder, x: Tensor, operation: floating.Operation, a: Vector, b: Vector
) -> Vector:
    return build.node(x.stage, floating.Elementwise, size_of(a), [a, b], operation)


def merge(build: GraphBuilder, tensors: list[Tensor], operation: floating.Operation) -> Tensor:
    first, *others = tensors = build.align(tensors)
    if any(other.width != first.width for other in others):
        raise Unsupported("combines tensors of different widths")
    vector = first.vector
    for other in others:
        vector = elementwise(build, first, operation, vector, other.vector)
    return first.holding(vector)


def concatenate(build: GraphBuilder, tensors: list[Tensor]) -> Tensor:
    tensors = build.align(tensors)
    frames = zip(*(tensor.frames for tensor in tensors), strict=True)
    vector = join(piece for pieces in frames for piece in pieces)
    return tensors[0].holding(vector)


def where_masked(build: GraphBuilder, x: Tensor, filler: Tensor) -> Tensor:
    """x, but with the filler's frames where x is masked."""
    choices = zip(split(x.mask, 1), x.frames, filler.frames, strict=True)
    return x.holding(join(build.node(x.stage, Select, x.width, choice) for choice in choices))
