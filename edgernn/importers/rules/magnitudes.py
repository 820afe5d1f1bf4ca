"""The size of a complex number, without its square, which would need twice the bits."""

import numpy as np

from edgernn.importers.tensors.graph import TensorGraph
from edgernn.importers.tensors.in_frame import Apply, Combine, Hypotenuse, Reduce, Scale

NEGLIGIBLE_FLOOR = 1e-11  # under a square root, where it only keeps a gradient finite


def magnitude(graph: TensorGraph, operation: Apply) -> np.ndarray | None:
    """sqrt(a * a + b * b)  ->  Hypotenuse(a, b)

    log(a * a + b * b + floor)  ->  log_of_square(Hypotenuse(a, b), floor), also without b.
    """
    if not operation.is_power(0.5) and operation.function != "log":
        return None
    squares, floor = operation.operands[0], 0.0
    source = graph.source_of(squares)
    if isinstance(source, Scale) and (source.gain == 1).all() and not np.ptp(source.offset):
        squares, floor = source.operands[0], float(source.offset[0])
    roots = _roots(graph, squares)
    if not roots or floor < 0:
        return None
    if operation.is_power(0.5):
        is_plain = len(roots) == 2 and floor < NEGLIGIBLE_FLOOR
        return graph.add(Hypotenuse(tuple(roots)), like=operation) if is_plain else None
    size = graph.add(Hypotenuse(tuple(roots)), like=operation) if len(roots) == 2 else roots[0]
    return graph.add(Apply((size,), "log_of_square", np.full(size.shape, floor)), like=operation)


def _roots(graph: TensorGraph, ids: np.ndarray) -> list[np.ndarray]:
    """a, or a and b, if the ids are a * a or a * a + b * b. The sum may be along an axis of two."""
    total, squares = graph.source_of(ids), [ids]
    if isinstance(total, Combine) and total.how == "add":
        squares = list(total.operands)
    elif isinstance(total, Reduce) and total.how == "sum" and total.operands[0].shape[1] == 2:
        squares = list(total.operands[0].T)
    roots = []
    for square in map(graph.source_of, squares):
        is_product = isinstance(square, Combine) and square.how == "multiply"
        if not (square and is_product and np.array_equal(square.operands[0], square.operands[1])):
            return []
        roots.append(square.operands[0])
    return roots
