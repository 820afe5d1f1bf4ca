"""Fold statements that repeat into loops, so that code does not grow with the bands in a step.

Lowering writes each band and each tap out. Once the arrays are placed, those differ only in
indices that move by a fixed stride, which is all that this looks for.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

from firmware_export.plan import (
    Argument,
    Body,
    Index,
    Loop,
    Slice,
    Statement,
    with_arguments,
    with_bodies,
)

FEWEST_REPEATS = 3  # two save less code than their loop's instructions are worth
LONGEST_BODY = 64  # statements; a shuffle of a band's channels has one for each


@dataclass(frozen=True)
class _Item:
    statement: Statement
    shape: int  # equal for statements that differ only in where their indices start
    starts: list[int]


def rolled(body: Body) -> Body:
    body = tuple(with_bodies(statement, rolled) for statement in body)
    if len(body) < FEWEST_REPEATS:
        return body
    shapes: dict[Body, int] = {}

    def item_of(statement: Statement) -> _Item:
        starts = []

        def from_zero(index: Index) -> Index:
            starts.append(index.start)
            return Index(0, index.strides)

        shape = _with_indices((statement,), from_zero)
        return _Item(statement, shapes.setdefault(shape, len(shapes)), starts)

    items = list(map(item_of, body))
    for length in range(1, LONGEST_BODY + 1):
        items = _fold(items, length, item_of)
    return tuple(item.statement for item in items)


def _fold(items: list[_Item], length: int, item_of: Callable[[Statement], _Item]) -> list[_Item]:
    """Loops in place of the repeats of any `length` statements."""

    def strides_at(place: int) -> list[int] | None:
        """How far each index moves from this statement to its like in the next group."""
        if place + length >= len(items) or items[place].shape != items[place + length].shape:
            return None
        return [
            b - a for a, b in zip(items[place].starts, items[place + length].starts, strict=True)
        ]

    result: list[_Item] = []
    first = 0
    while first < len(items):
        # Each statement from the second group on must move as its like in the first group does.
        strides: list[list[int]] = []
        place = first
        while (moved := strides_at(place)) is not None:
            if len(strides) < length:
                strides.append(moved)
            elif moved != strides[(place - first) % length]:
                break
            place += 1
        count = (place - first) // length + 1
        if count < FEWEST_REPEATS:
            result.append(items[first])
            first += 1
        else:
            group = tuple(item.statement for item in items[first : first + length])
            result.append(item_of(Loop(count, _moving(group, strides))))
            first += count * length
    return result


def _moving(body: Body, strides: list[list[int]]) -> Body:
    each = (stride for of_statement in strides for stride in of_statement)
    return _with_indices(body, lambda index: Index(index.start, (*index.strides, next(each))))


def _with_indices(body: Body, change: Callable[[Index], Index]) -> Body:
    def changed(argument: Argument) -> Argument:
        if isinstance(argument, Slice):
            frame = argument.frame and change(argument.frame)
            return replace(argument, start=change(argument.start), frame=frame)
        return change(argument) if isinstance(argument, Index) else argument

    return with_arguments(body, changed)
