"""Convolution and pooling."""

from dataclasses import replace

import numpy as np

from edgernn.importers import ops
from edgernn.importers.keras.config import SavedLayer
from edgernn.importers.keras.layers.activations import activation
from edgernn.importers.keras.layers.reshaping import as_sequence, channels_back, channels_first
from edgernn.importers.keras.layers.table import KERNEL_AND_BIAS, LORA, general_layer, simple_layer
from edgernn.importers.keras.masks import Masked
from edgernn.importers.ops import Operand, Tensor, Window
from edgernn.importers.refusals import Unsupported

CONVOLVING = "filters kernel_size strides padding activation kernel_initializer"
CONVOLVING_OPTIONS = f"data_format dilation_rate use_bias {LORA}"
DEPTHWISE_OPTIONS = f"{CONVOLVING} {CONVOLVING_OPTIONS} depth_multiplier"


@simple_layer(
    "Conv1D",
    "Conv2D",
    always_saved=CONVOLVING,
    optional=f"{CONVOLVING_OPTIONS} groups",
    weights=KERNEL_AND_BIAS,
)
def convolution(layer: SavedLayer, x: Operand) -> Operand:
    y = _convolved(layer, x, layer.weights["kernel"], layer.weights.get("bias", 0.0))
    return activation(layer, channels_back(layer, y))


@simple_layer(
    "DepthwiseConv1D",
    "DepthwiseConv2D",
    always_saved="strides padding",
    optional=DEPTHWISE_OPTIONS,
    weights=KERNEL_AND_BIAS,
)
def depthwise_convolution(layer: SavedLayer, x: Operand) -> Operand:
    y = _convolved(layer, x, _depthwise_kernel(layer), layer.weights.get("bias", 0.0))
    return activation(layer, channels_back(layer, y))


@simple_layer(
    "SeparableConv1D",
    "SeparableConv2D",
    always_saved="strides padding",
    optional=DEPTHWISE_OPTIONS,
    weights="kernel pointwise_kernel bias?use_bias",
)
def separable_convolution(layer: SavedLayer, x: Operand) -> Operand:
    y = _convolved(layer, x, _depthwise_kernel(layer), 0.0)
    pointwise = _taps_last(layer.weights["pointwise_kernel"])
    y = ops.convolve(y, pointwise, layer.weights.get("bias", 0.0), [Window(1)] * (y.ndim - 2))
    return activation(layer, channels_back(layer, y))


@simple_layer(
    "Conv1DTranspose",
    "Conv2DTranspose",
    always_saved=CONVOLVING,
    optional=f"{CONVOLVING_OPTIONS} output_padding",
    weights=KERNEL_AND_BIAS,
)
def transposed_convolution(layer: SavedLayer, x: Operand) -> Operand:
    kernel = layer.weights["kernel"]
    windows = _unpadded_windows(layer, list(kernel.shape[:-2]), default_strides=1)
    extras = np.resize(np.array(layer.config.get("output_padding"), object), len(windows))
    along = [
        _with_crops(window, layer.config["padding"], extra)
        for window, extra in zip(windows, extras, strict=True)
    ]
    bias = layer.weights.get("bias", 0.0)
    y = ops.convolve_transposed(channels_first(layer, x), _taps_last(kernel), bias, along)
    return activation(layer, channels_back(layer, y))


def _with_crops(window: Window, padding: str, output_padding: int | None) -> Window:
    """With what Keras cuts off each end of a transposed convolution's full result."""
    span = window.reach + 1
    if padding == "valid":
        extra = max(window.stride - span, 0) if output_padding is None else output_padding
        return replace(window, after=-extra)
    total = span - window.stride if output_padding is None else span - span % 2 - output_padding
    before = max(total, 0) // 2
    return replace(window, before=before, after=total - before)


@simple_layer(
    "AveragePooling1D",
    "AveragePooling2D",
    "MaxPooling1D",
    "MaxPooling2D",
    always_saved="pool_size strides padding",
    optional="data_format",
)
def pooling(layer: SavedLayer, x: Operand) -> Operand:
    sizes, x = layer.integers("pool_size", x.ndim - 2), channels_first(layer, x)
    along = _padded(layer, x, _unpadded_windows(layer, sizes, default_strides=sizes))
    return channels_back(layer, ops.pool(x, along, is_max=layer.kind.startswith("Max")))


@simple_layer(
    "GlobalAveragePooling2D",
    "GlobalMaxPooling1D",
    "GlobalMaxPooling2D",
    optional="data_format keepdims",
)
def global_pooling(layer: SavedLayer, x: Operand) -> Operand:
    return _pooled_globally(layer, x, None)


@general_layer("GlobalAveragePooling1D", optional="data_format keepdims")
def average_over_steps(layer: SavedLayer, inputs: list[Masked]) -> list[Masked]:
    """It leaves out masked steps."""
    x, flags = inputs[0].tensor, inputs[0].flags()
    if flags and layer.is_channels_first:
        raise Unsupported("gets a mask of its channels", "Use data_format='channels_last'.")
    if flags and isinstance(x, Tensor):
        x = ops.along_time(x, 1)
    return [Masked(_pooled_globally(layer, x, flags))]


def _pooled_globally(layer: SavedLayer, x: Operand, flags: Tensor | None) -> Operand:
    if x.ndim < 3:
        raise Unsupported("needs a sequence, but gets a single vector")
    axes = range(2, x.ndim) if layer.is_channels_first else range(1, x.ndim - 1)
    keeps_axes = bool(layer.config.get("keepdims"))
    y = ops.reduce(x, axes, "max" if "Max" in layer.kind else "mean", keeps_axes, flags)
    return y if layer.is_channels_first else as_sequence(y)


def _convolved(
    layer: SavedLayer, x: Operand, kernel: np.ndarray, bias: np.ndarray | float
) -> Tensor:
    """The result has its channels first."""
    x = channels_first(layer, x)
    windows = _unpadded_windows(layer, list(kernel.shape[:-2]), default_strides=1)
    return ops.convolve(x, _taps_last(kernel), bias, _padded(layer, x, windows))


def _depthwise_kernel(layer: SavedLayer) -> np.ndarray:
    """As that of a convolution with a group for each channel."""
    kernel = layer.weights["kernel"]
    return kernel.reshape(*kernel.shape[:-2], 1, -1)


def _taps_last(kernel: np.ndarray) -> np.ndarray:
    """From Keras's (taps..., a, b) to (b, a, taps...)."""
    return np.moveaxis(kernel, (-1, -2), (0, 1))


def _unpadded_windows(
    layer: SavedLayer, taps: list[int], default_strides: int | list[int]
) -> list[Window]:
    strides = layer.integers("strides", len(taps), default_strides)
    return list(map(Window, taps, strides, layer.integers("dilation_rate", len(taps))))


def _padded(layer: SavedLayer, x: Operand, windows: list[Window]) -> list[Window]:
    """x has its channels first."""
    if len(windows) != x.ndim - 2:
        raise Unsupported(f"slides along {len(windows)} axes, but gets the shape {x.shape}")
    if layer.config["padding"] == "same":
        return [ops.same_padding(x, axis, window) for axis, window in enumerate(windows, 2)]
    if layer.config["padding"] == "causal":
        return [replace(window, before=window.reach) for window in windows]
    return windows
