"""The operations that a reader may put on a tape. Those of constants alone are computed at once."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, Literal

import numpy as np

from edgernn.importers.lowering import arrays, frames, sliding
from edgernn.importers.lowering.builder import Unsupported
from edgernn.importers.lowering.ids import (
    MIXES_SEQUENCES,
    OTHER_SEQUENCE,
    ZERO,
    Operand,
    Traced,
    ids_of,
    operand_of,
)
from edgernn.importers.lowering.recurrent import STATE_COUNTS, CellWeights
from edgernn.importers.lowering.sliding import Window
from edgernn.importers.tracing import entries
from edgernn.importers.tracing.tape import Tape, check_size

TRUNCATED = "gets numbers that were cast to integers, which only an embedding's token ids may be"
CHOOSES = "chooses what to do by the values of an input. If that is a setting, fix it with --set"
Arithmetic = frames.Operation | Literal["divide"]
Move = Callable[[np.ndarray], np.ndarray]
PadMode = Literal["constant", "reflect", "symmetric", "edge", "wrap"]


def shape_of(x: Operand) -> tuple[int, ...]:
    return x.ids.shape if isinstance(x, Traced) else np.shape(x)


def real_ids(x: Operand) -> np.ndarray:
    if isinstance(x, Traced) and x.numbers == "truncated":
        raise Unsupported(TRUNCATED)
    return ids_of(x)


def _is_other(ids: np.ndarray, axes: Sequence[int]) -> np.ndarray:
    """For results that each come from all that lies along the axes."""
    is_other = (ids == OTHER_SEQUENCE).any(tuple(axes), keepdims=True)
    if (is_other & (ids >= 0)).any():
        raise Unsupported(MIXES_SEQUENCES)
    return is_other


def cast(x: Traced, target: str) -> Traced:
    if target in ("int32", "int64"):
        return replace(x, numbers="whole" if x.numbers == "whole" else "truncated")
    if target not in ("float16", "bfloat16", "float32", "float64"):
        raise Unsupported(f"casts to {target}, which changes the numbers")
    return Traced(real_ids(x))


def scale(tape: Tape, x: Operand, gain: frames.Term, offset: frames.Term) -> Operand:
    if not isinstance(x, Traced):
        return x * gain + offset
    check_size(np.broadcast_shapes(x.ids.shape, np.shape(gain), np.shape(offset)))
    ids, gain, offset = np.broadcast_arrays(real_ids(x), np.float64(gain), np.float64(offset))
    if not (np.isfinite(gain).all() and np.isfinite(offset).all()):
        raise Unsupported("scales by a number that is NaN or infinite")
    if not gain.any():  # as a cell's first step does with its state of zeros
        return offset
    if (gain == 1).all() and not offset.any():
        return Traced(ids)
    return Traced(tape.add(entries.Scale((ids,), gain, offset), ids == OTHER_SEQUENCE))


def arithmetic(tape: Tape, operation: Arithmetic, a: Operand, b: Operand) -> Operand:
    check_size(np.broadcast_shapes(shape_of(a), shape_of(b)))
    if not isinstance(a, Traced) and not isinstance(b, Traced):
        if operation != "multiply":
            tape.note_counts(a, b)
        return np.asarray(getattr(np, operation)(a, b))
    if operation == "divide":
        if any(isinstance(x, Traced) and x.numbers == "whole" for x in (a, b)):
            raise Unsupported("divides integers. Cast them to float first")
        return arithmetic(tape, "multiply", a, function(tape, "power", b, -1))
    if not isinstance(a, Traced):
        if operation == "subtract":
            return scale(tape, b, -1, a)
        a, b = b, a
    if not isinstance(b, Traced):
        if operation == "multiply":
            return scale(tape, a, b, 0)
        if operation in ("add", "subtract"):
            return scale(tape, a, 1, b if operation == "add" else -np.float64(b))
        if (np.float64(b) * (1 if operation == "minimum" else -1) > 1e30).all():  # no bound at all
            return scale(tape, a, np.ones(np.shape(b)), 0)
    pair = np.broadcast_arrays(real_ids(a), real_ids(b))
    is_other = _is_other(np.stack(pair), [0])[0]
    return Traced(tape.add(entries.Combine(tuple(pair), operation), is_other))


def clip(tape: Tape, x: Operand, low: Operand | float, high: Operand | float) -> Operand:
    low, high = (own if isinstance(own, Traced) else np.asarray(own) for own in (low, high))
    return arithmetic(tape, "minimum", arithmetic(tape, "maximum", x, low), high)


def function(tape: Tape, name: str, x: Operand, parameter: frames.Term = 1) -> Operand:
    """Any of frames.FUNCTIONS."""
    if name == "power" and np.ptp(parameter):
        raise Unsupported("has an exponent that differs from element to element")
    if not isinstance(x, Traced):
        with np.errstate(all="ignore"):
            return entries.function_values(name, np.asarray(x, float), parameter)
    if name == "linear" or (name == "power" and np.all(parameter == 1)):
        return x
    if name == "power" and np.all(parameter == 2):
        return arithmetic(tape, "multiply", x, x)
    ids, maker = real_ids(x), tape.maker(x.ids)
    if name == "power" and isinstance(maker, entries.Function) and maker.is_power(0.5):
        ids, parameter = maker.operands(ids)[0], 0.5 * parameter  # as in x / sqrt(v)
    entry = entries.Function((ids,), name, np.broadcast_to(np.float64(parameter), ids.shape))
    return Traced(tape.add(entry, ids == OTHER_SEQUENCE))


def choose(tape: Tape, compute: Callable[..., np.ndarray], *operands: Operand) -> Operand:
    """`compute` is a comparison or numpy's where."""
    check_size(np.broadcast_shapes(*map(shape_of, operands)))
    if not any(isinstance(x, Traced) for x in operands):
        tape.note_counts(*operands)
        return np.asarray(compute(*operands))
    inputs = np.broadcast_arrays(*map(real_ids, operands))
    is_other = _is_other(np.stack(inputs), [0])[0]
    return Traced(tape.add(entries.Choice(tuple(inputs), compute), is_other))


def dense(tape: Tape, x: Operand, weights: np.ndarray, bias: frames.Term = 0) -> Operand:
    """`weights` is (rows, columns)."""
    if weights.ndim != 2 or weights.shape[1:] != shape_of(x)[-1:]:
        raise Unsupported(f"has weights of shape {weights.T.shape} for an input of {shape_of(x)}")
    check_size([*shape_of(x)[:-1], len(weights)])
    if not isinstance(x, Traced):
        return x @ weights.T + bias
    entry = entries.Dense((real_ids(x),), weights, np.broadcast_to(np.float64(bias), len(weights)))
    return Traced(tape.add(entry, _is_other(x.ids, [-1]).repeat(len(weights), -1)))


def product(tape: Tape, a: Operand, b: Operand) -> Operand:
    """As numpy's matmul."""
    if len(shape_of(b)) == 1:
        return moved(product(tape, a, moved(b, lambda x: x[:, None])), lambda y: y[..., 0])
    if len(shape_of(a)) == 1:
        return moved(product(tape, moved(a, lambda x: x[None]), b), lambda y: y[..., 0, :])
    rank = max(len(shape_of(a)), len(shape_of(b)))
    a, b = (moved(x, lambda y: y.reshape((1,) * (rank - y.ndim) + y.shape)) for x in (a, b))
    turned = partial(moved, move=lambda x: x.swapaxes(-1, -2))
    if not isinstance(b, Traced) and max(b.shape[:-2], default=1) == 1:
        return dense(tape, a, b.reshape(b.shape[-2:]).T)
    if not isinstance(a, Traced) and max(a.shape[:-2], default=1) == 1:
        return turned(dense(tape, turned(b), a.reshape(a.shape[-2:])))
    if min(shape_of(a)[-2], shape_of(b)[-1]) > 1:
        raise Unsupported(
            "multiplies two matrices that are not weights, as a transformer does. Only attention "
            "with one query is supported"
        )
    left, right = moved(a, lambda x: x[..., None]), moved(b, lambda x: x[..., None, :, :])
    return reduce(tape, arithmetic(tape, "multiply", left, right), [-2], "sum")


def common_ids(parts: Sequence[Operand]) -> list[np.ndarray]:
    """For an operation that moves the elements of several tensors, and computes nothing."""
    check_size([sum(np.prod(shape_of(x), dtype=float) for x in parts)])
    is_alike = len({x.numbers for x in parts if isinstance(x, Traced)}) == 1
    return list(map(ids_of if is_alike else real_ids, parts))


def like(parts: Sequence[Operand], ids: np.ndarray) -> Operand:
    """The result of such an operation."""
    y, kinds = operand_of(np.asarray(ids)), {x.numbers for x in parts if isinstance(x, Traced)}
    return replace(y, numbers=kinds.pop()) if isinstance(y, Traced) and len(kinds) == 1 else y


def joined(parts: Sequence[Operand], join: Callable[[list[np.ndarray]], np.ndarray]) -> Operand:
    ids = common_ids(parts)
    if any(isinstance(x, Traced) for x in parts):
        return like(parts, join(ids))
    return np.asarray(join(list(map(np.asarray, parts))))


def moved(x: Operand, move: Move) -> Operand:
    return like([x], move(x.ids)) if isinstance(x, Traced) else np.asarray(move(x))


def indexed(tape: Tape, x: Operand, index: Any) -> Operand:
    """As numpy's x[index], where a slice ends at the end of its axis if it reaches beyond."""
    parts = index if isinstance(index, tuple) else (index,)
    parts = tuple(part for part in parts if part is not None)
    axis = 0
    for part in parts:
        if isinstance(part, slice):
            tape.note_counts(shape_of(x)[axis], part.start, part.stop, part.step, axis=axis)
        axis += len(shape_of(x)) - len(parts) + 1 if part is ... else 1
    return moved(x, lambda ids: ids[index])


def unstacked(x: Operand, axis: int) -> list[Operand]:
    return [moved(x, partial(np.take, indices=n, axis=axis)) for n in range(shape_of(x)[axis])]


def repeat(x: Operand, times: int, axis: int) -> Operand:
    check_size([*shape_of(x), np.max(times)])
    return moved(x, lambda own: own.repeat(times, axis))


def broadcast(x: Operand, shape: Sequence[int]) -> Operand:
    check_size(shape)
    return moved(x, lambda own: np.broadcast_to(own, shape))


def spread_out(x: Operand, stride: int, axis: int) -> Operand:
    """With stride - 1 zeros after each element."""
    ids = real_ids(repeat(x, stride, axis))
    is_gap = np.indices(ids.shape, sparse=True)[axis] % stride > 0
    return operand_of(np.where(is_gap & (ids != OTHER_SEQUENCE), ZERO, ids))


def tile(x: Operand, times: Sequence[int]) -> Operand:
    check_size([*shape_of(x), *times])
    return moved(x, lambda own: np.tile(own, times))


def split(x: Operand, cuts: int | list[int], axis: int) -> list[Operand]:
    if isinstance(x, Traced):
        return [like([x], ids) for ids in np.split(x.ids, cuts, axis)]
    return list(np.split(x, cuts, axis))


def sized_index(starts: list[int], sizes: list[int]) -> tuple[slice, ...]:
    """TensorFlow's slice as an index for numpy. A size of -1 takes the rest."""
    spans = zip(starts, sizes, strict=True)
    return tuple(slice(start, None if size < 0 else start + size) for start, size in spans)


def strided_index(
    starts: list[int], ends: list[int], strides: list[int], *masks: int
) -> tuple[Any, ...]:
    """TensorFlow's strided slice as an index for numpy. The masks come in TensorFlow's order."""
    index: list[Any] = []
    for place, (start, end, stride) in enumerate(zip(starts, ends, strides, strict=True)):
        no_start, no_end, is_ellipsis, is_new, shrinks = (mask >> place & 1 for mask in masks)
        span = slice(None if no_start else start, None if no_end else end, stride)
        index.append(... if is_ellipsis else None if is_new else start if shrinks else span)
    return tuple(index)


def reduce(
    tape: Tape, x: Operand, axes: Sequence[int], how: frames.Reduction, keeps_axes: bool = False
) -> Operand:
    axes = tuple(sorted(np.lib.array_utils.normalize_axis_tuple(tuple(axes), len(shape_of(x)))))
    if not isinstance(x, Traced):
        return np.asarray(getattr(np, how)(x, axes, keepdims=keeps_axes))
    ids = tape.add(entries.Reduce((real_ids(x),), axes, how), _is_other(x.ids, axes))
    return Traced(ids if keeps_axes else ids.squeeze(axes))


def unit_length(tape: Tape, x: Operand, axes: Sequence[int], least_square: float) -> Operand:
    squares = reduce(tape, function(tape, "power", x, 2), axes, "sum", keeps_axes=True)
    bounded = arithmetic(tape, "maximum", squares, np.array(least_square))
    return arithmetic(tape, "multiply", x, function(tape, "power", bounded, -0.5))


def across(
    tape: Tape,
    name: Literal["softmax", "log_softmax", "standardize"],
    x: Operand,
    axes: Sequence[int],
    epsilon: float = 0,
) -> Traced:
    """For an operation on all that lies along the axes."""
    last = range(-len(axes), 0)
    turned = np.moveaxis(real_ids(x), axes, last)
    rows = turned.reshape(*turned.shape[: -len(axes)], -1)
    is_other = np.broadcast_to(_is_other(rows, [-1]), rows.shape)
    ids = tape.add(entries.AcrossRow((rows,), name, epsilon), is_other)
    return Traced(np.moveaxis(ids.reshape(turned.shape), last, axes))


def embed(tape: Tape, tokens: Traced, table: np.ndarray) -> Traced:
    check_size([*tokens.ids.shape, table.shape[1]])
    entry = entries.Other((tokens.ids,), partial(arrays.embed, table=table))
    is_other = (tokens.ids == OTHER_SEQUENCE)[..., None].repeat(table.shape[1], -1)
    return Traced(tape.add(entry, is_other))


def pad(tape: Tape, x: Operand, widths: np.ndarray, mode: PadMode, value: float = 0) -> Operand:
    """`widths` is (axes, 2). Negative ones crop."""
    check_size(np.add(shape_of(x), widths.clip(0).sum(axis=1, dtype=float)))
    kept = tuple(slice(max(-a, 0), b if b < 0 else None) for a, b in widths.tolist())
    x, widths = moved(x, lambda ids: ids[kept]), widths.clip(0)
    if mode != "constant" or not widths.any():
        return moved(x, lambda ids: np.pad(ids, widths, mode))
    if not isinstance(x, Traced):
        return np.pad(x, widths, constant_values=value)
    padded = arrays.with_zeros(real_ids(x), widths)
    if value:
        return Traced(np.where(padded == ZERO, ids_of(np.array(value)), padded))
    entry = entries.Other((x.ids,), partial(arrays.pad, widths=widths))
    return Traced(tape.add(entry, padded == OTHER_SEQUENCE))


def convolve(
    tape: Tape, x: Operand, kernel: np.ndarray, bias: frames.Term, along: list[Window]
) -> Traced:
    """Of (batch, channels, ...). `kernel` is (filters, channels in a group, taps...)."""
    groups, spare = divmod(shape_of(x)[1], kernel.shape[1])
    if spare or not groups or len(kernel) % groups or kernel.ndim != len(shape_of(x)):
        raise Unsupported(f"has a kernel of shape {kernel.shape} for an input of {shape_of(x)}")
    bias = np.broadcast_to(np.float64(bias), len(kernel))
    lower = partial(sliding.convolve, kernel=kernel, bias=bias, along=along)
    return _slid(tape, x, len(kernel), along, lower)


def pool(
    tape: Tape, x: Operand, along: list[Window], largest: bool, counts_padding: bool = False
) -> Traced:
    lower = partial(sliding.pool, along=along, largest=largest, counts_padding=counts_padding)
    return _slid(tape, x, shape_of(x)[1], along, lower)


def _slid(
    tape: Tape, x: Operand, channels: int, along: list[Window], lower: Callable[..., np.ndarray]
) -> Traced:
    ids = real_ids(x)
    places = [len(w.places(size)) for w, size in zip(along, ids.shape[2:], strict=True)]
    for axis, window in enumerate(along, 2):
        tape.note_counts(ids.shape[axis], window.stride, axis=axis)
    check_size([len(ids), max(channels, ids.shape[1]), *places, *(w.taps for w in along)])
    is_other = np.broadcast_to(_is_other(ids, range(1, ids.ndim)), (len(ids), channels, *places))
    return Traced(tape.add(entries.Other((ids,), lower), is_other))


def recur(
    tape: Tape, x: Operand, cell: CellWeights, initial: Sequence[Operand], backwards: bool = False
) -> list[Traced]:
    """From (steps, batch, features): the outputs in the input's order, and each final state."""
    ids, (gates, units, features) = real_ids(x), cell.weights.shape
    count, (steps, batch, width) = STATE_COUNTS[cell.kind], ids.shape
    if features != width or cell.recurrent_weights.shape != (gates, units, units):
        raise Unsupported(f"has weights for {features} features, but gets {width}")
    states = list(map(real_ids, initial or [np.zeros((batch, units))] * count))
    if [state.shape for state in states] != [(batch, units)] * count:
        raise Unsupported(f"needs {count} initial states of {units} values each")
    check_size([steps, batch, units])
    is_other = np.broadcast_to(_is_other(ids, [0, 2]), (steps + count, batch, units))
    made = tape.add(entries.Recur((ids, *states), cell, backwards), is_other)
    return [Traced(made[:steps]), *map(Traced, made[steps:])]
