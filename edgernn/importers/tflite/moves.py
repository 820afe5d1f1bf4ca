"""The TFLite operators that only move elements, or that work out shapes and indices."""

from collections.abc import Callable
from typing import Any

import numpy as np

from edgernn.importers.lowering.builder import Unsupported
from edgernn.importers.lowering.ids import Operand, Traced
from edgernn.importers.tflite.calls import Call
from edgernn.importers.tracing import operations as ops
from edgernn.importers.tracing.tape import MOST_ENTRIES, check_size

ON_CONSTANTS: dict[str, Callable[..., Any]] = {
    "BROADCAST_ARGS": lambda a, b: np.broadcast_shapes(tuple(a), tuple(b)),
    "EQUAL": np.equal,
    "FLOOR": np.floor,
    "FLOOR_DIV": np.floor_divide,
    "FLOOR_MOD": np.mod,
    "LOGICAL_AND": np.logical_and,
    "LOGICAL_NOT": np.logical_not,
    "LOGICAL_OR": np.logical_or,
    "NOT_EQUAL": np.not_equal,
    "REDUCE_PROD": lambda x, axes: np.prod(x, tuple(np.ravel(axes))),
}


def _moving(move: Callable[[np.ndarray, Call], np.ndarray]) -> Callable[[Call], Operand]:
    return lambda call: ops.moved(call.x, lambda x: move(x, call))


def _reshape(x: np.ndarray, call: Call) -> np.ndarray:
    is_given = call.has(1) and call.constant(1).ndim == 1
    return x.reshape(call.integers(1) if is_given else call.option("newShape"))


def _squeeze(x: np.ndarray, call: Call) -> np.ndarray:
    axes = call.option("squeezeDims", None)
    return x.squeeze(None if axes is None or not len(axes) else tuple(axes))


def _strided_slice(call: Call) -> Operand:
    masks = [
        call.option(f"{name}Mask") for name in ("begin", "end", "ellipsis", "newAxis", "shrinkAxis")
    ]
    starts, ends, strides = map(call.integers, (1, 2, 3))
    ends = np.add(starts, ends).tolist() if call.option("offset") else ends
    return ops.indexed(call.tape, call.x, ops.strided_index(starts, ends, strides, *masks))


def _range(call: Call) -> Operand:
    start, end, step = (call.constant(index).item() for index in range(3))
    check_size([(end - start) / step])
    return np.arange(start, end, step)


def _gather(call: Call) -> Operand:
    table, picks = call.inputs[:: -1 if call.kind == "EMBEDDING_LOOKUP" else 1]
    if call.option("batchDims"):
        raise Unsupported("gathers differently for each sequence")
    if not isinstance(picks, Traced):
        check_size([np.size(picks), *np.delete(ops.shape_of(table), call.option("axis"))])
        return ops.moved(table, lambda x: x.take(picks, call.option("axis")))
    if isinstance(table, Traced) or table.ndim != 2 or call.option("axis"):
        raise Unsupported("must pick rows of a table")
    return ops.embed(call.tape, picks, table)


def _split(call: Call) -> list[Operand]:
    if call.kind == "SPLIT":
        x, (axis,), cuts = call.inputs[1], call.integers(0), len(call.operator.outputs)
    else:
        x, sizes, (axis,) = call.x, np.array(call.integers(1)), call.integers(2)
        sizes[sizes < 0] = call.shape[axis] - sizes.clip(0).sum()
        cuts = sizes.cumsum()[:-1].tolist()
    return ops.split(x, cuts, axis)


def _update(call: Call) -> Operand:
    def updated(parts: list[np.ndarray]) -> np.ndarray:
        whole, new = parts[0].copy(), parts[1]
        starts = np.clip(call.integers(2), 0, np.subtract(whole.shape, new.shape))
        whole[tuple(map(slice, starts, starts + new.shape))] = new
        return whole

    return ops.joined(call.inputs[:2], updated)


def _select(call: Call) -> Operand:
    flags, spare = call.x, len(ops.shape_of(call.inputs[1])) - len(call.shape)
    if call.kind == "SELECT":  # its flags go with the first axes
        flags = ops.moved(flags, lambda own: own.reshape(own.shape + (1,) * spare))
    if isinstance(flags, Traced):
        return ops.choose(call.tape, np.where, flags, *call.inputs[1:])
    check_size(np.broadcast_shapes(*map(ops.shape_of, [flags, *call.inputs[1:]])))
    return ops.joined(call.inputs[1:], lambda parts: np.where(flags, *parts))


def _pad(call: Call) -> Operand:
    widths = np.reshape(call.integers(1), (-1, 2))
    if call.kind == "MIRROR_PAD":
        return ops.pad(call.tape, call.x, widths, "symmetric" if call.option("mode") else "reflect")
    return ops.pad(call.tape, call.x, widths, "constant", call.weights(2, 0).item())


MOVES: dict[str, Callable[[Call], Operand | list[Operand]]] = {
    **dict.fromkeys(["EMBEDDING_LOOKUP", "GATHER"], _gather),
    **dict.fromkeys(["MIRROR_PAD", "PAD", "PADV2"], _pad),
    **dict.fromkeys(["SELECT", "SELECT_V2"], _select),
    **dict.fromkeys(["SPLIT", "SPLIT_V"], _split),
    "BROADCAST_TO": lambda call: ops.broadcast(call.x, call.integers(1)),
    "DYNAMIC_UPDATE_SLICE": _update,
    "EXPAND_DIMS": _moving(lambda x, call: np.expand_dims(x, call.integers(1))),
    "FILL": lambda call: ops.broadcast(call.inputs[1], call.integers(0)),
    "PACK": lambda call: ops.joined(call.inputs, lambda xs: np.stack(xs, call.option("axis"))),
    "RANGE": _range,
    "RANK": lambda call: np.array(len(call.shape)),
    "RESHAPE": _moving(_reshape),
    "REVERSE_V2": _moving(lambda x, call: np.flip(x, tuple(call.integers(1)))),
    "SHAPE": lambda call: np.array(call.shape, int),
    "SLICE": _moving(lambda x, call: x[ops.sized_index(call.integers(1), call.integers(2))]),
    "SQUEEZE": _moving(_squeeze),
    "STRIDED_SLICE": _strided_slice,
    "TILE": lambda call: ops.tile(call.x, call.integers(1)),
    "TRANSPOSE": _moving(lambda x, call: x.transpose(call.integers(1))),
    "UNPACK": lambda call: ops.unstacked(call.x, call.option("axis")),
    "ZEROS_LIKE": lambda call: np.zeros(call.shape, call.operator.outputs[0].dtype),
}


def _reserved(call: Call) -> list[None]:
    return [None] * min(call.integers(1)[0], MOST_ENTRIES)


def _with_item(call: Call) -> list[Operand]:
    items = list(call.inputs[0])
    items[call.integers(1)[0]] = call.inputs[2]
    return items


# TensorFlow's own, which a loop keeps when it is converted with SELECT_TF_OPS.
ON_LISTS: dict[str, Callable[[Call], Any]] = {
    "TensorListFromTensor": lambda call: ops.unstacked(call.x, 0),
    "TensorListGetItem": lambda call: call.inputs[0][call.integers(1)[0]],
    "TensorListLength": lambda call: np.array(len(call.inputs[0])),
    "TensorListReserve": _reserved,
    "TensorListSetItem": _with_item,
    "TensorListStack": lambda call: ops.joined(call.inputs[0], np.stack),
}
