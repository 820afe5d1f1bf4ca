"""The size of a complex number, without its square, which would need twice the bits."""

import numpy as np

from edgernn.importers.tensors.graph import TensorGraph
from edgernn.importers.tensors.ids import are_constants, constants_of, ids_of_constants
from edgernn.importers.tensors.in_frame import Apply, Combine, Hypotenuse, Reduce, Scale
from edgernn.importers.tensors.operation import Operation

NEGLIGIBLE_FLOOR = 1e-11  # under a square root, where it only keeps a gradient finite


def magnitude(graph: TensorGraph, operation: Apply) -> np.ndarray | None:
    """sqrt(a * a + b * b)  ->  m = Hypotenuse(a, b)

    log(a * a + b * b)  ->  2 * log(m), and (a * a + b * b) ** p  ->  m ** (2 * p)
    A floor that is added makes m Hypotenuse(m, sqrt(floor)), and a clamp makes it a maximum.
    """
    if operation.function not in ("log", "power"):
        return None
    squares, floor, is_clamp = _without_floor(graph, operation.operands[0])
    roots = _roots(graph, squares)
    if not roots or floor < 0 or (len(roots) == 1 and operation.function == "power"):
        return None

    def add(new: Operation) -> np.ndarray:
        return graph.add(new, like=operation)

    ones = np.ones(squares.shape)
    size = add(Hypotenuse(tuple(roots)) if len(roots) == 2 else Apply(tuple(roots), "abs", ones))
    if floor > (NEGLIGIBLE_FLOOR if operation.is_power(0.5) else 0):
        pair = size, ids_of_constants(np.sqrt(floor) * ones)
        size = add(Combine(pair, "maximum") if is_clamp else Hypotenuse(pair))
    if operation.function == "log":
        return add(Scale((add(Apply((size,), "log", ones)),), 2 * ones, 0 * ones))
    return (
        size if operation.is_power(0.5) else add(Apply((size,), "power", 2 * operation.parameter))
    )


def compressed_parts(graph: TensorGraph, operation: Combine) -> np.ndarray | None:
    """x * m ** p  ->  x * r * r, with r = m ** (p / 2), where m is a magnitude and p is negative

    The whole power spans too many octaves for 16 bits, and has fewest where x is loudest.
    """
    if operation.how != "multiply":
        return None
    for x, factors in (operation.operands, operation.operands[::-1]):
        distinct, places = np.unique(factors, return_inverse=True)
        size, exponent = _base_and_exponent(graph, distinct)
        if exponent < 0 and _is_magnitude(graph, size):
            halves = np.full(size.shape, exponent / 2)
            root = graph.add(Apply((size,), "power", halves), like=operation)[places]
            once = graph.add(Combine((x, root), "multiply"), like=operation)
            return graph.add(Combine((once, root), "multiply"), like=operation)
    return None


def _base_and_exponent(graph: TensorGraph, ids: np.ndarray) -> tuple[np.ndarray, float]:
    """Through powers of powers, as in 1 / m ** 0.7."""
    exponent = 1.0
    while isinstance(source := graph.source_of(ids), Apply) and source.function == "power":
        ids, exponent = source.operands[0], exponent * source.parameter[0]
    return ids, exponent


def _is_magnitude(graph: TensorGraph, ids: np.ndarray) -> bool:
    size, floor, _ = _without_floor(graph, ids)
    return floor >= 0 and isinstance(graph.source_of(size), Hypotenuse)


def _without_floor(graph: TensorGraph, ids: np.ndarray) -> tuple[np.ndarray, float, bool]:
    """x and the floor of x + floor or of max(x, floor), and whether it is the second."""
    source = graph.source_of(ids)
    if isinstance(source, Scale) and (source.gain == 1).all() and not np.ptp(source.offset):
        return source.operands[0], float(source.offset[0]), False
    if isinstance(source, Combine) and source.how == "maximum":
        x, bound = source.operands
        if are_constants(bound) and not np.ptp(bound):
            return x, float(constants_of(bound)[0]), True
    return ids, 0, False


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
