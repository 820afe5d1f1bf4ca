"""Layers that treat each frame by itself, lowered to graph nodes. Shared by every file format."""

from dataclasses import replace

import numpy as np

from edgernn.graph import floating
from edgernn.graph.structure import Select, Vector, join, size_of, split
from edgernn.importers.builder import GraphBuilder, Tensor, Unsupported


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


def affine(
    build: GraphBuilder, x: Tensor, gain: np.ndarray | float, offset: np.ndarray | float
) -> Tensor:
    if any(np.size(term) not in (1, x.width) for term in (gain, offset)):
        raise Unsupported("scales along an axis other than the last")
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
    return replace(first.holding(vector), mask=_merged_mask(build, tensors))


def concatenate(build: GraphBuilder, tensors: list[Tensor]) -> Tensor:
    tensors = build.align(tensors)
    frames = zip(*(tensor.frames for tensor in tensors), strict=True)
    vector = join(piece for pieces in frames for piece in pieces)
    return replace(tensors[0].holding(vector), mask=_merged_mask(build, tensors))


def zero_where_masked(build: GraphBuilder, x: Tensor) -> Tensor:
    zeros = affine(build, x, 0, 0)
    choices = zip(split(x.mask, 1), x.frames, zeros.frames, strict=True)
    return x.holding(join(build.node(x.stage, Select, x.width, choice) for choice in choices))


def _merged_mask(build: GraphBuilder, tensors: list[Tensor]) -> Vector:
    """As in Keras 3: a frame is masked only where every input masks it."""
    if not all(tensor.mask for tensor in tensors):
        return ()
    mask = tensors[0].mask
    for tensor in tensors[1:]:
        if tensor.mask != mask:
            mask = elementwise(build, tensor, "maximum", mask, tensor.mask)
    return mask
