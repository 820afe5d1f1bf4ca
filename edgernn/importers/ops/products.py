"""Products with weights, and sums of products of two tensors."""

import math
from collections.abc import Hashable, Sequence

import numpy as np

from edgernn.importers.limits import check_size
from edgernn.importers.ops import frames
from edgernn.importers.ops.elementwise import Term, arithmetic
from edgernn.importers.ops.operands import by_band, example_shape
from edgernn.importers.ops.reductions import reduce
from edgernn.importers.ops.shapes import (
    expand_dims,
    reshape,
    squeeze,
    swap_axes,
    transpose,
    with_rank,
)
from edgernn.importers.refusals import Unsupported
from edgernn.importers.tensors.ids import OTHER_SEQUENCE
from edgernn.importers.tensors.in_frame import GroupProduct, Product
from edgernn.importers.tensors.tensor import Operand, Tensor, simplest

Labels = Sequence[Hashable]  # one for each axis


def dense(x: Operand, weights: np.ndarray, bias: Term = 0) -> Operand:
    """Along the last axis. `weights` is (rows, columns)."""
    shape = example_shape(x)
    if (
        weights.ndim != 2
        or weights.shape[1:] != shape[-1:]
        or np.size(bias) not in (1, len(weights))
    ):
        raise Unsupported(f"has weights of shape {weights.T.shape} for an input of {shape}")
    if not isinstance(x, Tensor):
        check_size([*shape[:-1], len(weights)])
        return x @ weights.T + bias
    x = frames.whole_along(x, [x.ndim - 1]) if x.frames > 1 else x
    check_size([*x.ids.shape[:-1], len(weights)])
    biases = np.resize(np.asarray(bias, float), len(weights))
    return simplest(by_band(x, lambda bands: Product((bands,), weights, biases), len(weights)))


def matmul(a: Operand, b: Operand) -> Operand:
    """As numpy's."""
    if b.ndim == 1:
        return squeeze(matmul(a, expand_dims(b, 1)), -1)
    if a.ndim == 1:
        return squeeze(matmul(expand_dims(a, 0), b), -2)
    ndim = max(a.ndim, b.ndim)
    a, b = with_rank(a, ndim), with_rank(b, ndim)
    if not isinstance(b, Tensor) and math.prod(b.shape[:-2]) == 1:
        return dense(a, b.reshape(b.shape[-2:]).T)
    if not isinstance(a, Tensor) and math.prod(a.shape[:-2]) == 1:
        return swap_axes(dense(swap_axes(b, -1, -2), a.reshape(a.shape[-2:])), -1, -2)
    if isinstance(a, Tensor) and not isinstance(b, Tensor) and _has_groups(a, b):
        return _dense_in_groups(a, b)
    if isinstance(b, Tensor) and not isinstance(a, Tensor) and _has_groups(b, a):
        return swap_axes(matmul(swap_axes(b, -1, -2), a.swapaxes(-1, -2)), -1, -2)
    if min(example_shape(a)[-2], example_shape(b)[-1]) > 1:
        raise Unsupported(
            "multiplies two matrices that are not weights, as a transformer does",
            "Use attention with one query, such as the last step or the mean.",
        )
    return reduce(arithmetic("multiply", expand_dims(a, -1), expand_dims(b, -3)), [-2], "sum")


def _has_groups(x: Tensor, matrices: np.ndarray) -> bool:
    """Whether each of the matrices meets a part of every frame of x."""
    axes = [axis for axis, size in enumerate(matrices.shape[:-2]) if size > 1]
    is_other = x.ids == OTHER_SEQUENCE
    return all(
        x.ids.shape[axis] == matrices.shape[axis] and not np.diff(is_other, axis=axis).any()
        for axis in axes
    )


def _dense_in_groups(x: Tensor, matrices: np.ndarray) -> Operand:
    """As a grouped linear layer, whose weights are (groups..., columns, rows)."""
    axes = [axis for axis, size in enumerate(matrices.shape[:-2]) if size > 1]
    order = [*(axis for axis in range(x.ndim - 1) if axis not in axes), *axes, x.ndim - 1]
    weights = matrices.reshape(-1, *matrices.shape[-2:]).swapaxes(1, 2)[:, :, None]
    groups, rows, _, columns = weights.shape
    if example_shape(x)[-1] != columns:
        raise Unsupported(f"has weights of shape {matrices.shape} for an input of {x.shape}")
    turned = transpose(x, order)
    flat = reshape(turned, [*turned.shape[: -1 - len(axes)], groups * columns])
    assert isinstance(flat, Tensor)
    flat = frames.whole_along(flat, [flat.ndim - 1]) if flat.frames > 1 else flat
    check_size([*flat.ids.shape[:-1], groups * rows])

    def make(bands: np.ndarray) -> GroupProduct:
        by_group = bands.reshape(len(bands), groups, 1, columns)
        return GroupProduct((by_group,), weights, np.zeros((groups, rows)))

    made = simplest(by_band(flat, make, groups * rows))
    return transpose(reshape(made, [*turned.shape[:-1], rows]), np.argsort(order).tolist())


def einsum(equation: str, *operands: Operand) -> Operand:
    given, arrow, kept = equation.replace(" ", "").partition("->")
    terms = given.split(",")
    if not arrow or not len(terms) == len(operands) == 2:
        raise Unsupported(f"has the equation {equation!r}, but needs two inputs and an arrow")
    spare = [x.ndim - len(term.replace(".", "")) for x, term in zip(operands, terms, strict=True)]

    def spelt_out(term: str, count: int) -> str:
        """An ellipsis becomes digits, which count back from its last axis."""
        return term.replace("...", "".join(map(str, reversed(range(count)))))

    left, right = map(spelt_out, terms, spare)
    return contract(operands[0], left, operands[1], right, spelt_out(kept, max(spare)))


def contract(a: Operand, left: Labels, b: Operand, right: Labels, kept: Labels) -> Operand:
    """Axes with the same label go together, and are summed unless the label is kept."""
    if (len(left), len(right)) != (a.ndim, b.ndim):
        raise Unsupported(f"names other axes than the shapes {a.shape} and {b.shape} have")
    sizes = dict(zip([*left, *right], [*a.shape, *b.shape], strict=True))
    shared = [label for label in left if label in right and label in kept]
    summed = [label for label in left if label in right and label not in kept]
    rows = [label for label in left if label not in right]
    columns = [label for label in right if label not in left]
    made = shared + rows + columns
    if len(made) != len(kept) or len(set(left)) + len(set(right)) < len(left) + len(right):
        raise Unsupported("sums along an axis that only one of its inputs has")

    def as_matrices(x: Operand, labels: Labels, *groups: Labels) -> Operand:
        turned = transpose(x, [labels.index(label) for group in groups for label in group])
        size_of = dict(zip(labels, x.shape, strict=True))
        return reshape(turned, [math.prod(size_of[label] for label in group) for group in groups])

    product = matmul(
        as_matrices(a, left, shared, rows, summed), as_matrices(b, right, shared, summed, columns)
    )
    return transpose(
        reshape(product, [sizes[label] for label in made]), list(map(made.index, kept))
    )
