"""Read a vector on a tape as a polynomial, so that the order of its sums and products is lost."""

from dataclasses import dataclass

import numpy as np

from edgernn.importers.lowering.ids import ZERO, constants_of, first_appearances
from edgernn.importers.tracing.entries import Combine, Dense, Function, Scale
from edgernn.importers.tracing.tape import Tape

DEEPEST, MOST_TERMS = 8, 32

Atom = bytes  # a vector of ids
Polynomial = dict[tuple[Atom, ...], np.ndarray]  # sorted factors, and their coefficients


class NoMatch(Exception):
    """The vector is not of the form that was asked for."""


@dataclass(frozen=True)
class Linear:
    products: list[tuple[np.ndarray, np.ndarray]]  # the ids of a vector, and the weights on it
    bias: np.ndarray

    def reads(self) -> np.ndarray:
        return np.concatenate([np.zeros(0, np.int64), *(ids for ids, _ in self.products)])

    def matrix(self, columns: np.ndarray) -> np.ndarray:
        """The weights on these ids."""
        matrix, order = np.zeros((len(self.bias), len(columns))), columns.argsort()
        for ids, weights in self.products:
            is_wanted = np.isin(ids, columns)
            places = order[np.searchsorted(columns, ids[is_wanted], sorter=order)]
            if len(np.unique(places)) < len(places):
                raise NoMatch
            matrix[:, places] += weights[:, is_wanted]
        return matrix


def vector(atom: Atom) -> np.ndarray:
    return np.frombuffer(atom, np.int64)


class Algebra:
    """A vector that a matrix or a function reads is an atom. So is a cell's state, therefore."""

    def __init__(self, tape: Tape) -> None:
        self._tape, self._is_read = tape, np.zeros(tape.size, bool)
        for x in (e.inputs[0] for e in tape.live() if isinstance(e, Dense | Function)):
            self._is_read[x[x >= 0]] = True

    def expand(self, ids: np.ndarray, depth: int = 0, atom: Atom = b"") -> Polynomial:
        """`atom` is a vector to take as one, though nothing reads it."""
        if (ids <= ZERO).all():
            return {(): constants_of(ids).astype(float)}
        maker, terms = self._tape.maker(ids), list[tuple[tuple[Atom, ...], np.ndarray]]()
        is_atom = (depth and self._is_read[ids].all()) or ids.tobytes() == atom
        if not isinstance(maker, Scale | Combine) or is_atom:
            return {(ids.astype(np.int64).tobytes(),): np.ones(len(ids))}
        if depth == DEEPEST:
            raise NoMatch
        a, *rest = (self.expand(x, depth + 1, atom).items() for x in maker.operands(ids))
        if isinstance(maker, Scale):
            terms = [(factors, c * maker.at(maker.gain, ids)) for factors, c in a]
            terms.append(((), maker.at(maker.offset, ids)))
        elif maker.operation == "multiply":
            terms = [(tuple(sorted(f + g)), c * d) for f, c in a for g, d in rest[0]]
        elif maker.operation in ("add", "subtract"):
            terms = [*a, *((f, c if maker.operation == "add" else -c) for f, c in rest[0])]
        if not 0 < len(terms) <= MOST_TERMS:
            raise NoMatch
        total: Polynomial = {}
        for factors, coefficient in terms:
            total[factors] = total.get(factors, 0) + coefficient
        return {factors: c for factors, c in total.items() if c.any()}

    def sums_near(self, ids: np.ndarray, depth: int) -> list[Atom]:
        """The vectors, at most so many steps back, that are sums."""
        maker = self._tape.maker(ids)
        if not isinstance(maker, Scale | Combine):
            return []
        is_sum = isinstance(maker, Scale) or maker.operation == "add"
        earlier = (self.sums_near(x, depth - 1) for x in maker.operands(ids) if depth)
        return [ids.tobytes()] * is_sum + [atom for atoms in earlier for atom in atoms]

    def function(self, atom: Atom, names: tuple[str, ...]) -> tuple[str, np.ndarray]:
        """Which of the functions made the vector, and from what."""
        maker = self._tape.maker(vector(atom))
        if isinstance(maker, Scale | Combine) and "linear" in names:
            return "linear", vector(atom)
        if not isinstance(maker, Function) or maker.name not in names:
            raise NoMatch
        return maker.name, maker.operands(vector(atom))[0]

    def linear(self, polynomial: Polynomial, size: int) -> Linear:
        """It goes through one matrix, and no further."""
        products, bias = [], np.zeros(size)
        for factors, coefficient in polynomial.items():
            if len(factors) > 1:
                raise NoMatch
            if not factors:
                bias = bias + coefficient
                continue
            maker = self._tape.maker(ids := vector(factors[0]))
            terms = maker.terms(ids) if isinstance(maker, Dense) else None
            if terms is None:
                raise NoMatch
            x, weights, own_bias = terms
            fixed = weights[:, x <= ZERO] @ constants_of(x[x <= ZERO])
            bias = bias + coefficient * (own_bias + fixed)
            products.append((x[x >= 0], coefficient[:, None] * weights[:, x >= 0]))
        return Linear(products, bias)

    def vectors_among(self, ids: np.ndarray, size: int) -> list[np.ndarray]:
        """Each group of this size that one entry made."""
        ids = first_appearances(ids)
        makers = self._tape.maker_numbers(ids)
        groups = (ids[makers == maker] for maker in np.unique(makers))
        return [group for group in groups if len(group) == size]
