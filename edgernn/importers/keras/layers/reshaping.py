"""Layers that move, repeat, add or remove elements. Each ends a mask."""

import numpy as np

from edgernn.importers import ops
from edgernn.importers.keras.config import SavedLayer
from edgernn.importers.keras.layers.table import simple_layer
from edgernn.importers.ops import Operand, Tensor
from edgernn.importers.refusals import Unsupported

CENTRED_PIXELS = (2, 4)  # before this Keras, bilinear resizing depended on TensorFlow's version


def channels_first(layer: SavedLayer, x: Operand) -> Operand:
    """From the layer's data format to (batch, channels, ...)."""
    return x if layer.is_channels_first else ops.move_axes(x, -1, 1)


def channels_back(layer: SavedLayer, x: Operand) -> Operand:
    """The reverse of `channels_first`."""
    return x if layer.is_channels_first else ops.move_axes(x, 1, -1)


def as_sequence(x: Operand) -> Operand:
    """For a layer that makes steps of a vector. Later layers then work on each step in turn."""
    if isinstance(x, Tensor) and x.ndim == 3 and x.time is None and not x.graph.is_step:
        return ops.along_time(x, 1)
    return x


def as_features(x: Operand) -> Operand:
    """For a layer that takes the second axis for features. If that is time, its length is fixed."""
    return ops.as_vectors(x) if isinstance(x, Tensor) and x.has_time_along(1) else x


@simple_layer("Flatten", optional="data_format")
def flatten(layer: SavedLayer, x: Operand) -> Operand:
    if layer.is_channels_first:
        x = ops.move_axes(x, 1, -1)
    return _as_vector(ops.merge_axes(x, 1, x.ndim))


@simple_layer("Reshape", always_saved="target_shape")
def reshape(layer: SavedLayer, x: Operand) -> Operand:
    return as_sequence(ops.reshape(x, [x.shape[0], *layer.config["target_shape"]]))


@simple_layer("Permute", always_saved="dims")
def permute(layer: SavedLayer, x: Operand) -> Operand:
    return ops.transpose(x, [0, *layer.config["dims"]])


@simple_layer("RepeatVector", always_saved="n")
def repeat_vector(layer: SavedLayer, x: Operand) -> Operand:
    return as_sequence(ops.repeat(ops.expand_dims(_as_vector(x), 1), layer.config["n"], 1))


def _as_vector(x: Operand) -> Operand:
    """One number for each step stays along time, since attention's scores are written so."""
    return x if isinstance(x, Tensor) and x.has_only_time_along(1) else as_features(x)


@simple_layer("ZeroPadding1D", "ZeroPadding2D", always_saved="padding", optional="data_format")
def zero_padding(layer: SavedLayer, x: Operand) -> Operand:
    return channels_back(layer, ops.pad(channels_first(layer, x), _widths(layer, x, "padding")))


@simple_layer("Cropping1D", "Cropping2D", always_saved="cropping", optional="data_format")
def cropping(layer: SavedLayer, x: Operand) -> Operand:
    return channels_back(layer, ops.pad(channels_first(layer, x), -_widths(layer, x, "cropping")))


def _widths(layer: SavedLayer, x: Operand, setting: str) -> np.ndarray:
    """At both ends of each axis of (batch, channels, ...)."""
    widths = np.zeros((x.ndim, 2), int)
    widths[2:] = np.reshape(layer.integers(setting, widths[2:].size, 0), (-1, 2))
    return widths


@simple_layer("UpSampling1D", always_saved="size")
@simple_layer("UpSampling2D", always_saved="size", optional="data_format interpolation")
def upsampling(layer: SavedLayer, x: Operand) -> Operand:
    how = layer.config.get("interpolation", "nearest")
    is_linear = how == "bilinear" and layer.version >= CENTRED_PIXELS
    if how != "nearest" and not is_linear:
        raise Unsupported(
            f"has interpolation={how!r}", "Use 'nearest', or 'bilinear' with Keras 2.4 or later."
        )
    y = channels_first(layer, x)
    for axis, times in enumerate(layer.integers("size", x.ndim - 2), 2):
        if is_linear:
            y = ops.interpolate(y, axis, [(phase + 0.5) / times - 0.5 for phase in range(times)])
        else:
            y = ops.repeat(y, times, axis)
    return channels_back(layer, y)
