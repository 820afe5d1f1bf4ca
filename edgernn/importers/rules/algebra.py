"""Read a vector as a polynomial, so that the order of its sums and products is lost."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np

from edgernn.importers.tensors.graph import TensorGraph, places_in
from edgernn.importers.tensors.ids import (
    NO_IDS,
    ZERO,
    are_constants,
    constants_of,
    first_appearances,
    places_among,
)
from edgernn.importers.tensors.in_frame import Apply, Combine, Product, Scale
from edgernn.importers.tensors.moves import Last, Pick, Reverse

DEEPEST, MOST_TERMS = 8, 32

Atom = bytes  # a vector of ids that is not taken apart
Factors = tuple[Atom, ...]  # sorted
Polynomial = dict[Factors, np.ndarray]  # each term's coefficients, one for each element


class NoMatch(Exception):
    """The vector is not of the form that was asked for."""


@dataclass(frozen=True)
class LinearForm:
    products: list[tuple[np.ndarray, np.ndarray]]  # the ids of a vector, and the weights on it
    bias: np.ndarray

    def reads(self) -> np.ndarray:
        return np.concatenate([NO_IDS, *(ids for ids, _ in self.products)])

    def matrix(self, columns: np.ndarray) -> np.ndarray:
        """The weights on these ids."""
        matrix = np.zeros((len(self.bias), len(columns)))
        for ids, weights in self.products:
            places = places_among(ids, columns)
            wanted = places[places >= 0]
            if len(np.unique(wanted)) < len(wanted):
                raise NoMatch
            matrix[:, wanted] += weights[:, places >= 0]
        return matrix

    def times(self, factors: np.ndarray) -> "LinearForm":
        products = [(ids, factors[:, None] * weights) for ids, weights in self.products]
        return LinearForm(products, factors * self.bias)


def ids_in(atom: Atom) -> np.ndarray:
    return np.frombuffer(atom, np.int64)


class Algebra:
    """The vectors in `atoms` are not taken apart where they lie inside another."""

    def __init__(self, graph: TensorGraph, atoms: Iterable[np.ndarray]) -> None:
        self.graph, self._is_atom = graph, np.zeros(graph.size + 1, bool)
        for ids in atoms:
            self._is_atom[ids[ids >= 0]] = True

    def expand(self, ids: np.ndarray, depth: int = 0, atom: Atom = b"") -> Polynomial:
        """`atom` is one more vector to leave whole."""
        if are_constants(ids):
            return {(): constants_of(ids).astype(float)}
        is_sum_or_product = isinstance(self.graph.maker(ids), Scale | Combine)
        if not is_sum_or_product or ids.tobytes() == atom or (depth and self._are_atoms(ids)):
            return {(ids.astype(np.int64).tobytes(),): np.ones(len(ids))}
        source = self.graph.source_of(ids)
        if depth == DEEPEST or not isinstance(source, Scale | Combine):
            raise NoMatch
        terms = _terms_of(source, [self.expand(x, depth + 1, atom) for x in source.operands])
        if not 0 < len(terms) <= MOST_TERMS:
            raise NoMatch
        total: Polynomial = {}
        for factors, coefficients in terms:
            total[factors] = total.get(factors, 0) + coefficients
        return {factors: c for factors, c in total.items() if c.any()}

    def _are_atoms(self, ids: np.ndarray) -> bool:
        return bool(self._is_atom.take(ids, mode="clip").all())  # newer ids are none

    def sums_near(self, ids: np.ndarray, depth: int) -> list[Atom]:
        """The vectors, at most so many steps back, that are sums."""
        source = self.graph.source_of(ids)
        if not isinstance(source, Scale | Combine):
            return []
        found = [ids.tobytes()] if isinstance(source, Scale) or source.how == "add" else []
        for x in source.operands if depth else []:
            found += self.sums_near(x, depth - 1)
        return found

    def function(self, atom: Atom, names: tuple[str, ...]) -> tuple[str, np.ndarray]:
        """Which of the functions made the vector, and from what."""
        ids = ids_in(atom)
        maker = self.graph.maker(ids)
        if isinstance(maker, Scale | Combine) and "linear" in names:
            return "linear", ids
        if not isinstance(maker, Apply) or maker.function not in names:
            raise NoMatch
        return maker.function, maker.operands[0][places_in(maker, ids)]

    def linear(self, polynomial: Polynomial, size: int) -> LinearForm:
        """It goes through one matrix, and no further."""
        products: list[tuple[np.ndarray, np.ndarray]] = []
        bias = polynomial.get((), np.zeros(size))
        for factors, coefficients in polynomial.items():
            if len(factors) > 1:
                raise NoMatch
            if factors:
                form = self.product(ids_in(factors[0])).times(coefficients)
                products, bias = products + form.products, bias + form.bias
        return LinearForm(products, bias)

    def product(self, ids: np.ndarray) -> LinearForm:
        """For the result of one matrix. An exporter may compute that for all steps beforehand."""
        maker = self.graph.maker(ids)
        if isinstance(maker, Pick | Last | Reverse):
            sequence = maker.operands[0][places_in(maker, ids)]
            form = self.linear(self.expand(sequence), len(ids))
            return replace(form, products=[(self._moved_by(maker, x), w) for x, w in form.products])
        source = self.graph.source_of(ids) if isinstance(maker, Product) else None
        if not isinstance(source, Product) or len(source.operands[0]) > 1:
            raise NoMatch
        (x,), weights = source.operands[0], source.weights
        bias = source.bias + weights[:, x <= ZERO] @ constants_of(x[x <= ZERO])
        return LinearForm([(x[x >= 0], weights[:, x >= 0])], bias)

    def _moved_by(self, move: Pick | Last | Reverse, ids: np.ndarray) -> np.ndarray:
        columns, places = np.unique(ids, return_inverse=True)
        return self.graph.add(replace(move, operands=(columns,)), like=move)[places]

    def vectors_among(self, ids: np.ndarray, size: int) -> list[np.ndarray]:
        """Each group of this size that one operation made."""
        ids = first_appearances(ids)
        makers = self.graph.maker_numbers(ids)
        groups = (ids[makers == maker] for maker in np.unique(makers))
        return [group for group in groups if len(group) == size]


def _terms_of(
    source: Scale | Combine, operands: list[Polynomial]
) -> list[tuple[Factors, np.ndarray]]:
    """A maximum or a minimum has none."""
    first = list(operands[0].items())
    if isinstance(source, Scale):
        return [*((factors, c * source.gain) for factors, c in first), ((), source.offset)]
    second = list(operands[1].items())
    if source.how == "multiply":
        return [(tuple(sorted(f + g)), c * d) for f, c in first for g, d in second]
    if source.how == "subtract":
        return first + [(factors, -c) for factors, c in second]
    return first + second if source.how == "add" else []
