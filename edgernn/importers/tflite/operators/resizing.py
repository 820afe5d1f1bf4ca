"""Resizing the height and the width of (batch, height, width, channels), as UpSampling2D does.

An axis that grows by a whole factor may have an open length. Any other resizing fixes it.
"""

from typing import Any

import numpy as np

from edgernn.importers import ops
from edgernn.importers.limits import check_size
from edgernn.importers.ops import Operand
from edgernn.importers.refusals import Unsupported
from edgernn.importers.tflite.operators.table import OperatorCall, reads


@reads("RESIZE_NEAREST_NEIGHBOR")
def resize_to_nearest(call: OperatorCall) -> Operand:
    x = call.x
    for axis, wanted in _wanted_sizes(call):
        given = x.shape[axis]
        if factor := _whole_factor(call, given, wanted):
            x = ops.repeat(x, factor, axis)
            continue
        centres = _centres(call, int(given), int(wanted))
        rounding = 0.5 if call.option("alignCorners") else 0
        x = ops.take(x, np.floor(centres + rounding).astype(int).clip(max=int(given) - 1), axis)
    return x


@reads("RESIZE_BILINEAR")
def resize_linearly(call: OperatorCall) -> Operand:
    x = call.x
    half = 0.5 if call.option("halfPixelCenters") else 0
    for axis, wanted in _wanted_sizes(call):
        given = x.shape[axis]
        if factor := _whole_factor(call, given, wanted):
            x = ops.interpolate(x, axis, ((np.arange(factor) + half) / factor - half).tolist())
            continue
        places = _centres(call, int(given), int(wanted)) - half
        x = _interpolated_at(x, axis, places.clip(0, int(given) - 1))
    return x


def _wanted_sizes(call: OperatorCall) -> list[tuple[int, Any]]:
    """Each axis, and its new size."""
    height, width = call.sizes(1)
    if min(ops.example_of(height), ops.example_of(width)) < 1:
        raise Unsupported(f"resizes its input to {height} by {width}")
    check_size([ops.example_of(height), ops.example_of(width)])
    return [(1, height), (2, width)]


def _whole_factor(call: OperatorCall, given: Any, wanted: Any) -> int | None:
    """If each element gives the same number of new ones, that number."""
    factor = ops.example_of(wanted) // ops.example_of(given)
    is_even = factor == 1 or (factor > 1 and not call.option("alignCorners"))
    return factor if is_even and wanted == given * factor else None


def _centres(call: OperatorCall, given: int, wanted: int) -> np.ndarray:
    """Where each new element lies among the old ones, in float32 as LiteRT works it out."""
    if call.option("alignCorners") and wanted > 1:
        spacing = np.float32((given - 1) / (wanted - 1))
    else:
        spacing = np.float32(given / wanted)
    half = 0.5 if call.option("halfPixelCenters") else 0
    return (np.arange(wanted, dtype=np.float32) + half) * spacing


def _interpolated_at(x: Operand, axis: int, places: np.ndarray) -> Operand:
    below, above = (ops.take(x, ends.astype(int), axis) for ends in (places, np.ceil(places)))
    share = (places % 1).reshape(-1, *[1] * (x.ndim - 1 - axis))
    y = ops.arithmetic("add", ops.scale(below, 1 - share), ops.scale(above, share))
    is_time = isinstance(x, ops.Tensor) and x.has_time_along(axis)
    return ops.along_time(y, axis) if is_time and isinstance(y, ops.Tensor) else y
