"""The plan: which routine runs, in which loop, on which bytes. The C says exactly this.

Sizes and offsets count elements, and every name is a C identifier.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from typing import Literal, NamedTuple

import numpy as np

from edgernn.graph.integer import Depthwise, Linear
from edgernn.graph.structure import Length

IN_USE = "in_use->"  # how the C of an updatable export reaches a number that an update may change
VECTOR = 8  # elements that the widest kernel stores at once


def padded(size: int) -> int:
    return -(-size // VECTOR) * VECTOR  # EDGERNN_PADDED


@dataclass(frozen=True)
class Ring:
    """A history whose frames stay in place. The element after them says which is the oldest."""

    frames: int
    width: int


@dataclass(frozen=True)
class Array:
    """Work lasts for part of a step, and scratch for part of a sequence, so both are shared."""

    name: str
    home: Literal["state", "work", "scratch", "flash", "caller"]
    offset: int = 0  # within the work or scratch memory
    ring: Ring | None = None


@dataclass(frozen=True)
class Index:
    """start + stride * counter, summed over the loops around it, innermost first."""

    start: int
    strides: tuple[int, ...] = ()


@dataclass(frozen=True)
class Slice:
    """Elements that a call reads or writes. It gets their address."""

    array: Array
    start: Index
    size: int = field(compare=False)
    is_written: bool = False
    frame: Index | None = None  # in a ring, from the oldest on. `start` then lies within it


@dataclass(frozen=True)
class Struct:
    """A constant of the runtime's, such as a layer's sizes and shifts. A text is a C name."""

    kind: str
    fields: tuple[tuple[str, int | str | Struct], ...]

    @classmethod
    def of(cls, kind: str, /, **fields: int | str | Struct) -> Struct:
        """The fields go in the order that the runtime declares them, as C++ requires."""
        return cls(kind, tuple(fields.items()))

    def leaves(self) -> Iterator[tuple[str, int | str]]:
        """Each member that is no struct, with its path, such as "matrix.rows"."""
        for name, value in self.fields:
            if isinstance(value, Struct):
                yield from ((f"{name}.{path}", leaf) for path, leaf in value.leaves())
            else:
                yield name, value

    @property
    def is_constant(self) -> bool:
        """If not, it holds numbers of the update in use, and so is a variable of its layer."""
        return not any(IN_USE in str(value) for _, value in self.leaves())


@dataclass(frozen=True)
class AddressOf:
    """The address of a Struct or an operand."""

    name: str


Argument = int | str | Index | Slice | AddressOf | Length


@dataclass(frozen=True)
class Effort:
    """What a call does, in the units that each kernel puts a price on."""

    appended: int = 0  # elements, into an operand
    copied: int = 0
    inlined_moves: int = 0  # loads and stores that take the place of a call
    dotted: int = 0  # elements, into the sum of a matrix of one row
    depthwise: tuple[Depthwise, int] | None = None  # with a number of bands
    products: tuple[Linear, ...] = ()  # each matrix is read once,
    product_sites: int = 1  # from this many places in the code,
    groups: int = 1  # or just one of this many shares of it
    # An inlined loop over elements, and what it does to each.
    elements: int = 0
    operations: int = 0  # loads, stores, sums, products and comparisons
    roundings: int = 0
    sigmoids: int = 0
    stack_elements: int = 0


@dataclass(frozen=True)
class RoutineCall:
    routine: str
    arguments: tuple[Argument, ...]
    effort: Effort = field(compare=False)
    header: str = "vectors"  # the runtime's, which defines the routine
    # It goes upward and reads each element before it writes that one, so it can work in place.
    sweeps: bool = False
    also_reads: tuple[Slice, ...] = field(default=(), compare=False)  # through a list of addresses


@dataclass(frozen=True)
class Local:
    """A variable on the stack, which the macro EDGERNN_KIND(name, size) declares."""

    # A matrix's input of so many columns; a list of so many addresses; one running sum.
    kind: Literal["OPERAND", "TAPS", "SUM"]
    name: str
    size: int | None = None


@dataclass(frozen=True)
class Scope:
    """Its body fills its variables, and uses them."""

    variables: tuple[Local, ...]
    body: tuple[Statement, ...]


@dataclass(frozen=True)
class Loop:
    count: int
    body: tuple[Statement, ...]


@dataclass(frozen=True)
class If:
    """Tests whether an element is above 0, or whether the caller's array is not NULL."""

    flag: Slice | Array
    body: tuple[Statement, ...]
    otherwise: tuple[Statement, ...] = ()


@dataclass(frozen=True)
class LayerFunction:
    """A function of its own, so that `bench` can count it and its stack is given back."""

    name: str
    title: str  # the user's name for it
    body: tuple[Statement, ...]


Statement = RoutineCall | Scope | Loop | If | LayerFunction


@dataclass(frozen=True)
class StepFunction:
    """One time step of one stage."""

    name: str
    body: tuple[Statement, ...]
    work_size: int


@dataclass(frozen=True)
class Goal:
    """Each step makes `frames` frames, and `length` are needed after the first `skip`."""

    frames: int
    skip: int
    length: Length


@dataclass(frozen=True)
class Pass:
    """A stage's loop over a whole sequence, whose counter is t. It ends when every goal is met."""

    step: StepFunction
    goals: tuple[Goal, ...]
    most_steps: int
    fetches: tuple[RoutineCall, ...]
    step_input: Slice
    step_output: Slice
    only_last_output: bool  # so earlier steps skip the layers that only the output needs
    keeps: tuple[RoutineCall, ...]


@dataclass(frozen=True)
class StateMember:
    value: str  # in the graph
    layer: str
    array: Array
    size: int  # with its padding


class FilterKind(NamedTuple):
    """The arguments of EDGERNN_DEFINE_DEPTHWISE."""

    taps: int
    has_relu: int
    is_wide: int  # its channels come in whole pairs of vectors

    @classmethod
    def of(cls, node: Depthwise) -> FilterKind:
        return cls(len(node.inputs), int(node.has_relu), int(node.channels % (2 * VECTOR) == 0))

    def __str__(self) -> str:
        return ", ".join(map(str, self))


@dataclass(frozen=True)
class Plan:
    steps: tuple[StepFunction, ...]  # a model that streams has one,
    passes: tuple[Pass, ...]  # and none of these
    state: tuple[StateMember, ...]
    scratch_size: int
    structs: dict[str, Struct]
    matrices: dict[str, Linear]
    filters: dict[str, Depthwise]
    tables: dict[str, np.ndarray]
    members: dict[str, str]  # if it is updatable: the name of each number in its struct, by key

    @property
    def state_size(self) -> int:
        return max(sum(member.size for member in self.state), 1)  # C has no empty struct

    @property
    def ring_widths(self) -> dict[str, int]:
        return {m.value: m.array.ring.width for m in self.state if m.array.ring}

    @property
    def layers(self) -> list[LayerFunction]:
        return [s for step in self.steps for s in walk(step.body) if isinstance(s, LayerFunction)]

    @property
    def calls(self) -> list[RoutineCall]:
        moves = [call for each in self.passes for call in (*each.fetches, *each.keeps)]
        return [
            s for step in self.steps for s in walk(step.body) if isinstance(s, RoutineCall)
        ] + moves

    @property
    def widths(self) -> list[int]:
        """The numbers of columns that the matrices have. Some kernels are built for each."""
        return sorted({linear.columns for linear in self.matrices.values()})

    @property
    def filter_kinds(self) -> list[FilterKind]:
        """Tuned kernels are built for each."""
        return sorted(set(map(FilterKind.of, self.filters.values())))


def walk(statements: Iterable[Statement]) -> Iterator[Statement]:
    """Each statement and all within it, as they stand in the text."""
    for statement in statements:
        yield statement
        if not isinstance(statement, RoutineCall):
            yield from walk(statement.body)
        if isinstance(statement, If):
            yield from walk(statement.otherwise)


def slices_of(statement: Statement) -> list[Slice]:
    """Those that it uses itself, apart from its body."""
    if isinstance(statement, RoutineCall):
        return [argument for argument in statement.arguments if isinstance(argument, Slice)]
    return (
        [statement.flag] if isinstance(statement, If) and isinstance(statement.flag, Slice) else []
    )


def touched_by(statement: Statement) -> list[Slice]:
    """With those that it reaches through a list of addresses."""
    indirect = statement.also_reads if isinstance(statement, RoutineCall) else ()
    return [*slices_of(statement), *indirect]


Body = tuple[Statement, ...]


def with_bodies(statement: Statement, change: Callable[[Body], Body]) -> Statement:
    if isinstance(statement, RoutineCall):
        return statement
    if isinstance(statement, If):
        return replace(
            statement, body=change(statement.body), otherwise=change(statement.otherwise)
        )
    return replace(statement, body=change(statement.body))


def with_arguments(body: Body, change: Callable[[Argument], Argument]) -> Body:
    """Every argument and flag at any depth, changed in the order of `walk`."""

    def changed(statement: Statement) -> Statement:
        if isinstance(statement, RoutineCall):
            return replace(statement, arguments=tuple(map(change, statement.arguments)))
        if isinstance(statement, If) and isinstance(statement.flag, Slice):
            flag = change(statement.flag)
            assert isinstance(flag, Slice)
            statement = replace(statement, flag=flag)
        return with_bodies(statement, lambda inner: with_arguments(inner, change))

    return tuple(map(changed, body))
