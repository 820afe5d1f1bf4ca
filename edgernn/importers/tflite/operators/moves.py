"""Operators that only move elements."""

import numpy as np

from edgernn.importers import ops
from edgernn.importers.ops import Operand
from edgernn.importers.refusals import Unsupported
from edgernn.importers.tflite.operators.elementwise import with_fused_activation
from edgernn.importers.tflite.operators.table import OperatorCall, reads

SLICE_MASKS = ("beginMask", "endMask", "ellipsisMask", "newAxisMask", "shrinkAxisMask")


@reads("RESHAPE")
def reshape(call: OperatorCall) -> Operand:
    """Old files give the shape only as an option."""
    if call.has(1) and call.inputs[1].ndim == 1:
        return ops.reshape(call.x, call.sizes(1))
    return ops.reshape(call.x, _listed(call, "newShape"))


@reads("SQUEEZE")
def squeeze(call: OperatorCall) -> Operand:
    return ops.squeeze(call.x, _listed(call, "squeezeDims") or None)


def _listed(call: OperatorCall, option: str) -> list[int]:
    numbers = call.option(option, None)
    return [] if numbers is None else numbers.tolist()


@reads("EXPAND_DIMS")
def expand_dims(call: OperatorCall) -> Operand:
    return ops.expand_dims(call.x, call.integers(1))


@reads("TRANSPOSE")
def transpose(call: OperatorCall) -> Operand:
    return ops.transpose(call.x, call.integers(1))


@reads("REVERSE_V2")
def reverse(call: OperatorCall) -> Operand:
    return ops.flip(call.x, call.integers(1))


@reads("BROADCAST_TO")
def broadcast(call: OperatorCall) -> Operand:
    return ops.broadcast(call.x, call.sizes(1))


@reads("TILE")
def tile(call: OperatorCall) -> Operand:
    return ops.tile(call.x, call.sizes(1))


@reads("SLICE")
def sized_slice(call: OperatorCall) -> Operand:
    return ops.index(call.x, ops.sized_key(call.sizes(1), call.sizes(2)))


@reads("STRIDED_SLICE")
def strided_slice(call: OperatorCall) -> Operand:
    starts, stops, strides = call.sizes(1), call.sizes(2), call.integers(3)
    if call.option("offset"):
        stops = [start + stop for start, stop in zip(starts, stops, strict=True)]
    masks = [call.option(name) for name in SLICE_MASKS]
    return ops.index(call.x, ops.strided_key(starts, stops, strides, *masks))


@reads("GATHER")
def gather(call: OperatorCall) -> Operand:
    if call.option("batchDims"):
        raise Unsupported("gathers differently for each sequence")
    source, indices = call.inputs
    return _gathered(source, indices, call.option("axis"))


@reads("EMBEDDING_LOOKUP")
def embedding_lookup(call: OperatorCall) -> Operand:
    indices, table = call.inputs
    return _gathered(table, indices, axis=0)


def _gathered(source: Operand, indices: Operand, axis: int) -> Operand:
    if not isinstance(indices, ops.Tensor):
        return ops.take(source, indices, axis)
    if isinstance(source, ops.Tensor) or source.ndim != 2 or axis != 0:
        raise Unsupported("picks by indices from the data, which only an embedding's table allows")
    return ops.embed(indices, source)


@reads("SPLIT")
def split_evenly(call: OperatorCall) -> tuple[Operand, ...]:
    (axis,) = call.integers(0)
    return tuple(ops.split(call.inputs[1], len(call.operator.outputs), axis))


@reads("SPLIT_V")
def split_by_sizes(call: OperatorCall) -> tuple[Operand, ...]:
    (axis,) = call.integers(2)
    return tuple(ops.split(call.x, call.sizes(1), axis))


@reads("UNPACK")
def unstack(call: OperatorCall) -> tuple[Operand, ...]:
    axis, count = call.option("axis"), len(call.operator.outputs)
    if call.x.shape[axis] != count:  # asking fixes an open length
        raise Unsupported(f"unpacks an axis of {call.x.shape[axis]} into {count} tensors")
    return tuple(ops.unstack(call.x, axis))


@reads("PACK")
def stack(call: OperatorCall) -> Operand:
    return ops.stack(call.inputs, call.option("axis"))


@reads("CONCATENATION")
def concatenate(call: OperatorCall) -> Operand:
    return with_fused_activation(call, ops.concatenate(call.inputs, call.option("axis")))


@reads("PAD", "PADV2")
def pad(call: OperatorCall) -> Operand:
    widths = np.reshape(call.integers(1), (-1, 2))
    return ops.pad(call.x, widths, "constant", call.weights(2, default=0).item())


@reads("MIRROR_PAD")
def mirror_pad(call: OperatorCall) -> Operand:
    widths = np.reshape(call.integers(1), (-1, 2))
    return ops.pad(call.x, widths, "symmetric" if call.option("mode") else "reflect")


@reads("DYNAMIC_UPDATE_SLICE")
def update_slice(call: OperatorCall) -> Operand:
    """The first input, with the second written over it. A loop collects its results so."""
    whole_shape, new_shape = (np.array(ops.example_shape(x)) for x in call.inputs[:2])
    if len(new_shape) != len(whole_shape) or (new_shape > whole_shape).any():
        raise Unsupported(f"writes a part of the shape {new_shape} into one of {whole_shape}")
    starts = np.clip(call.integers(2), 0, whole_shape - new_shape)

    def updated(parts: list[np.ndarray]) -> np.ndarray:
        whole = parts[0].copy()
        whole[tuple(map(slice, starts, starts + new_shape))] = parts[1]
        return whole

    return ops.rearranged(call.inputs[:2], updated)
