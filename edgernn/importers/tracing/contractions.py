"""Sums of products along any axes of two tensors, as one product of matrices."""

import math
from collections.abc import Hashable, Sequence

from edgernn.importers.lowering.builder import Unsupported
from edgernn.importers.lowering.ids import Operand
from edgernn.importers.tracing import operations as ops
from edgernn.importers.tracing.tape import Tape

Labels = Sequence[Hashable]  # one for each axis


def einsum(tape: Tape, equation: str, *operands: Operand) -> Operand:
    given, arrow, kept = equation.replace(" ", "").partition("->")
    if not arrow or len(operands) != 2:
        raise Unsupported(f"has the equation {equation!r}, but needs two inputs and an arrow")
    terms = given.split(",")
    # An ellipsis becomes digits, which count back from its last axis.
    spare = [
        len(ops.shape_of(x)) - len(own.replace(".", ""))
        for x, own in zip(operands, terms, strict=True)
    ]
    left, right, kept = (
        own.replace("...", "".join(map(str, reversed(range(count)))))
        for own, count in zip([*terms, kept], [*spare, max(spare)], strict=True)
    )
    return contract(tape, operands[0], left, operands[1], right, kept)


def contract(
    tape: Tape, a: Operand, left: Labels, b: Operand, right: Labels, kept: Labels
) -> Operand:
    """Axes with the same label go together, and are summed unless the label is kept."""
    sizes = dict(zip([*left, *right], [*ops.shape_of(a), *ops.shape_of(b)], strict=True))
    shared = [label for label in left if label in right and label in kept]
    summed = [label for label in left if label in right and label not in kept]
    rows = [label for label in left if label not in right]
    columns = [label for label in right if label not in left]
    made = shared + rows + columns
    if len(made) != len(kept) or len(set(left)) + len(set(right)) < len(left) + len(right):
        raise Unsupported("sums along an axis that only one of its inputs has")

    def matrices(x: Operand, labels: Labels, *groups: Labels) -> Operand:
        order = [labels.index(label) for group in groups for label in group]
        shape = [math.prod(sizes[label] for label in group) for group in groups]
        return ops.moved(x, lambda own: own.transpose(order).reshape(shape))

    y = ops.product(
        tape, matrices(a, left, shared, rows, summed), matrices(b, right, shared, summed, columns)
    )
    shape, order = [sizes[label] for label in made], list(map(made.index, kept))
    return ops.moved(y, lambda own: own.reshape(shape).transpose(order))
