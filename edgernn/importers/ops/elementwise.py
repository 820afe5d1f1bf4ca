"""Operations that treat each element by itself. Those on constants alone are computed at once."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, Literal

import numpy as np

from edgernn.graph import floating
from edgernn.importers.ops import frames
from edgernn.importers.ops.alignment import broadcast_together
from edgernn.importers.ops.joins import select
from edgernn.importers.ops.operands import of_first_sequence, real_ids
from edgernn.importers.refusals import Unsupported
from edgernn.importers.tensors.functions import function_values
from edgernn.importers.tensors.ids import (
    OTHER_SEQUENCE,
    are_constants,
    constants_of,
    ids_of_constants,
)
from edgernn.importers.tensors.in_frame import Apply, Combine, Compare, Scale, Where
from edgernn.importers.tensors.operation import Operation
from edgernn.importers.tensors.tensor import Operand, Tensor, simplest
from edgernn.importers.tensors.timeline import Size

Arithmetic = floating.Operation | Literal["divide"]
Term = np.ndarray | float
NO_BOUND = 1e30  # exporters write the largest float for a clip that has no such end
FLOAT_TYPES = ("float16", "bfloat16", "float32", "float64")


def _by_element(
    make: Callable[..., Operation | np.ndarray], operands: Sequence[Operand], *terms: Term
) -> Operand:
    """`make` gets a tuple of the operands' ids and then each term's values, all as vectors.

    It gives an operation, or else the ids of the result.
    """
    given = [*operands, *(np.asarray(term, float) for term in terms)]
    had_time = any(isinstance(x, Tensor) and x.time for x in given)
    together = broadcast_together(given)
    like = next((x for x in together if isinstance(x, Tensor)), None)
    if like is None:
        raise Unsupported("combines constants of an open length with others of a fixed one")
    arrays = np.stack(list(map(real_ids, together[: len(operands)])), axis=-1)
    is_first = of_first_sequence(arrays)
    ids = np.full(is_first.shape, OTHER_SEQUENCE)
    if is_first.any():
        values = [np.asarray(term)[is_first] for term in together[len(operands) :]]
        made = make(tuple(np.ascontiguousarray(arrays[is_first].T)), *values)
        ids[is_first] = like.graph.add(made) if isinstance(made, Operation) else made
    result = simplest(like.holding(ids))
    return frames.with_time_found(result) if had_time else result


def scale(x: Operand, gain: Term, offset: Term = 0) -> Operand:
    """x * gain + offset, for a constant gain and offset."""
    if not isinstance(x, Tensor):
        return np.asarray(x * gain + offset)

    def make(ids: tuple[np.ndarray], gain: np.ndarray, offset: np.ndarray) -> Scale | np.ndarray:
        if not (np.isfinite(gain).all() and np.isfinite(offset).all()):
            raise Unsupported("scales by a number that is NaN or infinite")
        if not gain.any():  # as a cell's first step does with its state of zeros
            return ids_of_constants(offset)
        return ids[0] if (gain == 1).all() and not offset.any() else Scale(ids, gain, offset)

    return _by_element(make, [x], gain, offset)


def arithmetic(how: Arithmetic, a: Operand, b: Operand) -> Operand:
    """One of "add", "subtract", "multiply", "divide", "maximum" or "minimum". It broadcasts."""
    if not isinstance(a, Tensor) and not isinstance(b, Tensor):
        return _of_constants(how, a, b)
    if how == "divide":
        if any(isinstance(x, Tensor) and x.numbers == "whole" for x in (a, b)):
            raise Unsupported("divides integers", "Cast them to float first.")
        return arithmetic("multiply", a, function("power", b, -1))
    if not isinstance(a, Tensor):
        return scale(b, -1, a) if how == "subtract" else arithmetic(how, b, a)
    if isinstance(b, Tensor):
        return _by_element(lambda ids: _combined(how, *ids), [a, b])
    constant = np.asarray(b, float)
    if how == "multiply":
        return scale(a, constant)
    if how in ("add", "subtract"):
        return scale(a, 1, constant if how == "add" else -constant)
    if ((constant if how == "minimum" else -constant) > NO_BOUND).all():
        return scale(a, np.ones(constant.shape))
    return _by_element(lambda ids: Combine(ids, how), [a, constant])


def _combined(how: floating.Operation, a: np.ndarray, b: np.ndarray) -> Operation:
    """A tensor may be all constants, as zeros of the shape of a sequence are."""
    if not are_constants(a) and not are_constants(b):
        return Combine((a, b), how)
    x, constant = (b, a) if are_constants(a) else (a, b)
    values, ones = constants_of(constant).astype(float), np.ones(len(x))
    if how == "multiply":
        return Scale((x,), values, 0 * ones)
    if how == "add":
        return Scale((x,), ones, values)
    if how == "subtract":
        return Scale((x,), ones, -values) if x is a else Scale((x,), -ones, values)
    return Combine((x, constant), how)


def _of_constants(how: Arithmetic, a: np.ndarray, b: np.ndarray) -> np.ndarray:
    a, b = (np.asarray(x) for x in broadcast_together([a, b]))
    if how == "minimum" and object in (a.dtype, b.dtype):
        return np.asarray(np.frompyfunc(_smaller, 2, 1)(a, b))
    return np.asarray(getattr(np, how)(a, b))


def _smaller(a: Any, b: Any) -> Any:
    size, limit = (a, b) if isinstance(a, Size) else (b, a)
    return size.at_most(limit) if isinstance(size, Size) and type(limit) is int else min(a, b)


def clip(x: Operand, low: Operand | float, high: Operand | float) -> Operand:
    lowest, highest = (b if isinstance(b, Tensor) else np.asarray(b) for b in (low, high))
    return arithmetic("minimum", arithmetic("maximum", x, lowest), highest)


def function(name: str, x: Operand, parameter: Term = 1) -> Operand:
    """Any of tensors.functions.FUNCTIONS. `parameter` is an exponent, a slope or ELU's alpha."""
    if name != "leaky_relu" and np.ptp(parameter):
        raise Unsupported("has an exponent or an alpha that differs from element to element")
    if not isinstance(x, Tensor):
        return function_values(name, np.asarray(x, float), parameter)
    if name == "linear" or (name == "power" and np.all(parameter == 1)):
        return x
    if name == "power" and np.all(parameter == 2):
        return arithmetic("multiply", x, x)
    if name == "leaky_relu" and not np.any(parameter):
        name, parameter = "relu", np.ones_like(parameter)
    graph = x.graph

    def make(ids: tuple[np.ndarray], parameter: np.ndarray) -> Apply:
        source = graph.source_of(ids[0]) if name == "power" else None
        if isinstance(source, Apply) and source.is_power(0.5):  # as in x / sqrt(v)
            return Apply(source.operands, name, 0.5 * parameter)
        return Apply(ids, name, parameter)

    return _by_element(make, [x], parameter)


def compare(test: np.ufunc, a: Operand, b: Operand) -> Operand:
    """`test` is such as np.less. For a tensor, the result is 1 or 0."""
    if not isinstance(a, Tensor) and not isinstance(b, Tensor):
        return np.asarray(test(*broadcast_together([a, b])))
    return _by_element(lambda ids: Compare(ids, test), [a, b])


def where(flags: Operand, chosen: Operand, other: Operand) -> Operand:
    """As numpy's. Flags that depend on the data must be a mask, or part of an activation."""

    def make(ids: tuple[np.ndarray, ...]) -> Where | np.ndarray:
        return np.where(constants_of(ids[0]) > 0, *ids[1:]) if are_constants(ids[0]) else Where(ids)

    if isinstance(flags, Tensor):
        return _by_element(make, [flags, chosen, other])
    return select(flags, chosen, other)


def cast(x: Operand, target: str) -> Operand:
    """`target` is numpy's name for a type."""
    if not isinstance(x, Tensor):
        keeps_sizes = x.dtype == object and target in ("int32", "int64")
        return x if keeps_sizes else np.asarray(x, target)
    if target in ("int32", "int64"):
        return replace(x, numbers="whole" if x.numbers == "whole" else "truncated")
    if target not in FLOAT_TYPES and not (target == "bool" and _holds_flags(x)):
        raise Unsupported(
            f"casts to {target}, which changes the numbers",
            "Leave the cast out, or make it in your firmware.",
        )
    return x.holding(real_ids(x))


def _holds_flags(x: Tensor) -> bool:
    is_comparison = all(isinstance(maker, Compare) for maker in x.graph.makers(x.ids))
    return is_comparison and set(constants_of(x.ids[x.ids < OTHER_SEQUENCE])) <= {0, 1}
