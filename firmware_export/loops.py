"""Fold statements that repeat into loops, so that code does not grow with the frames in a step.

Lowering writes each frame and each tap out. Once the arrays are placed, those differ only in
indices that move by a fixed stride, which is all that this looks for.
"""

from collections.abc import Callable
from dataclasses import replace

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
LONGEST_BODY = 12  # statements


def rolled(body: Body) -> Body:
    body = tuple(with_bodies(statement, rolled) for statement in body)
    for length in range(1, min(LONGEST_BODY, len(body) // FEWEST_REPEATS) + 1):
        body = _fold(body, length)
    return body


def _fold(body: Body, length: int) -> Body:
    """Loops in place of the repeats of any `length` statements."""
    shapes = [
        _with_indices((statement,), lambda index: replace(index, start=0)) for statement in body
    ]
    starts = list(map(_starts, body))

    def strides_from(first: int) -> list[int] | None:
        """How far each index moves from the group at `first` to the next, if the two are alike."""
        this, following = slice(first, first + length), slice(first + length, first + 2 * length)
        if shapes[this] != shapes[following]:
            return None
        pairs = zip(starts[this], starts[following], strict=True)
        return [b - a for old, new in pairs for a, b in zip(old, new, strict=True)]

    result: list[Statement] = []
    first = 0
    while first < len(body):
        strides, count = strides_from(first), 1
        while strides is not None and strides_from(first + (count - 1) * length) == strides:
            count += 1
        if strides is None or count < FEWEST_REPEATS:
            result.append(body[first])
            first += 1
        else:
            result.append(Loop(count, _moving(body[first : first + length], strides)))
            first += count * length
    return tuple(result)


def _moving(body: Body, strides: list[int]) -> Body:
    each = iter(strides)
    return _with_indices(body, lambda index: Index(index.start, (*index.strides, next(each))))


def _starts(statement: Statement) -> list[int]:
    found = []

    def note(index: Index) -> Index:
        found.append(index.start)
        return index

    _with_indices((statement,), note)
    return found


def _with_indices(body: Body, change: Callable[[Index], Index]) -> Body:
    def changed(argument: Argument) -> Argument:
        if isinstance(argument, Slice):
            return replace(argument, start=change(argument.start))
        return change(argument) if isinstance(argument, Index) else argument

    return with_arguments(body, changed)
