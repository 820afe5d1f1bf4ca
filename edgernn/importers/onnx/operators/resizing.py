"""Resize, and Upsample, which it replaced in operator set 10.

A new element lies at a position among the old ones. It is the nearest of those, or is mixed
from the two beside it.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np

from edgernn.importers import ops
from edgernn.importers.limits import WIDEST_WINDOW, check_size
from edgernn.importers.onnx.nodes import OnnxNode
from edgernn.importers.onnx.operators.table import operator
from edgernn.importers.ops import Operand, Tensor
from edgernn.importers.refusals import Unsupported

FOLLOWED_OPTIONS = {
    "mode": ("nearest", "linear", "bilinear"),
    "coordinate_transformation_mode": (
        "half_pixel",
        "half_pixel_symmetric",
        "pytorch_half_pixel",
        "tf_half_pixel_for_nn",
        "asymmetric",
        "align_corners",
    ),
    "nearest_mode": ("round_prefer_floor", "round_prefer_ceil", "floor", "ceil"),
    "antialias": (0,),
    "keep_aspect_ratio_policy": ("stretch",),
}


@operator("Resize", "Upsample", only=FOLLOWED_OPTIONS)
def resize(node: OnnxNode) -> Operand:
    """One axis after the other. Only a whole factor leaves a length open."""
    y = node.x
    for axis, scale, new_size in _changes(node):
        is_whole = scale == int(scale) and scale <= WIDEST_WINDOW
        if is_whole and _transformation(node) != "align_corners":
            y = _upsampled(node, y, axis, int(scale))
        else:
            y = _resampled(node, y, axis, scale, new_size)
    return y


def _changes(node: OnnxNode) -> Iterator[tuple[int, np.float32, int]]:
    """Each axis that changes, with its scale and its new size in this reading.

    Positions are worked out in float32, as runtimes do, since a nearest element may depend on it.
    """
    x = node.x
    axes = [ops.counted_axis(axis, x.ndim) for axis in node.option("axes", range(x.ndim))]
    scales = node.listed("scales", 1 if node.operator_set < 11 else 2)
    sizes = node.listed("sizes", 3)
    if len(sizes or scales) != len(axes):
        raise Unsupported(f"resizes {len(sizes or scales)} axes of the shape {x.shape}")
    for place, axis in enumerate(axes):
        size = ops.example_shape(x)[axis]
        scale = _scale_between(x.shape[axis], sizes[place]) if sizes else np.float32(scales[place])
        if not 1 <= np.round(scale * size, 3) < np.inf:
            raise Unsupported(f"resizes an axis of {size} by a factor of {scale:g}")
        if scale != 1:
            yield axis, scale, ops.example_of(sizes[place]) if sizes else int(scale * size)


def _scale_between(size: Any, new_size: Any) -> np.float32:
    """Either may be a Size. Unless the new one is always the same multiple, the length is fixed."""
    times = ops.example_of(new_size) // ops.example_of(size)
    if times > 0 and new_size == size * times:
        return np.float32(times)
    return np.float32(int(new_size)) / np.float32(int(size))


def _upsampled(node: OnnxNode, x: Operand, axis: int, times: int) -> Operand:
    """Each old element gives so many new ones, at the same offsets from it."""
    offsets = _positions(node, np.float32(times), size=1, new_size=times)
    if not offsets.any():
        return ops.repeat(x, times, axis)
    return ops.interpolate(x, axis, offsets.tolist())


def _resampled(node: OnnxNode, x: Operand, axis: int, scale: np.float32, new_size: int) -> Operand:
    """As a choice of elements, or a product with a constant matrix."""
    size = int(x.shape[axis])
    check_size([new_size, size])
    positions = _positions(node, scale, size, new_size).clip(0, size - 1)
    if (positions == positions.round()).all():
        return ops.take(x, positions.astype(int), axis)
    shares = (1 - np.abs(positions[:, None] - np.arange(size))).clip(0)
    y = ops.swap_axes(ops.dense(ops.swap_axes(x, axis, -1), shares), axis, -1)
    if isinstance(x, Tensor) and isinstance(y, Tensor) and x.has_time_along(axis):
        return ops.along_time(y, axis)
    return y


def _transformation(node: OnnxNode) -> str:
    default = "asymmetric" if node.operator_set < 11 else "half_pixel"
    return node.option("coordinate_transformation_mode", default)


def _positions(node: OnnxNode, scale: np.float32, size: int, new_size: int) -> np.ndarray:
    """Where each new element lies among the old ones. They may be just beyond either end."""
    places = np.arange(new_size, dtype=np.float32)
    match _transformation(node):
        case "asymmetric":
            positions = places / scale
        case "align_corners":
            positions = places * (size - 1) / max(new_size - 1, 1)
        case "tf_half_pixel_for_nn":
            positions = (places + 0.5) / scale
        case "pytorch_half_pixel" if new_size == 1:
            positions = places
        case "half_pixel_symmetric":
            positions = (places + 0.5) / scale - 0.5 + (size - new_size / scale) / 2
        case _:
            positions = (places + 0.5) / scale - 0.5
    if node.option("mode", "nearest") == "nearest":
        return _rounded(node, positions, scale)
    return positions


def _rounded(node: OnnxNode, positions: np.ndarray, scale: np.float32) -> np.ndarray:
    if node.operator_set < 11:  # which has no `nearest_mode`
        return np.floor(positions) if scale > 1 else np.ceil(positions)
    match node.option("nearest_mode"):
        case "floor":
            return np.floor(positions)
        case "ceil":
            return np.ceil(positions)
        case "round_prefer_ceil":
            return np.floor(positions + 0.5)
        case _:
            return np.ceil(positions - 0.5)
