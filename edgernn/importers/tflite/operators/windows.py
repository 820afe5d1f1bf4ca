"""Convolution and pooling of (batch, height, width, channels).

The converter gives a layer of one axis a height of 1.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from ai_edge_litert import schema_py_generated as schema

from edgernn.importers import ops
from edgernn.importers.ops import Operand, Window
from edgernn.importers.tflite.operators.elementwise import with_fused_activation
from edgernn.importers.tflite.operators.products import with_layer_activation
from edgernn.importers.tflite.operators.table import OperatorCall, reads


@reads("CONV_2D", "DEPTHWISE_CONV_2D")
def convolution(call: OperatorCall) -> Operand:
    x, kernel = _channels_first(call.x), _kernel(call)
    y = ops.convolve(x, kernel, call.weights(2, default=0), _windows(call, x, kernel.shape[2:]))
    return with_layer_activation(call, _channels_last(y))


@reads("DILATED_CONV_2D", "DILATED_DEPTHWISE_CONV_2D")
def dilated_convolution(call: OperatorCall) -> Operand:
    """No file has these: see `patterns.dilated_convolution`.

    What is padded only to give all the phases one size is cropped again, and so is left out.
    """
    x, kernel = _channels_first(call.x), _kernel(call)
    if x.ndim == 3:
        kernel = ops.squeeze(kernel, 2)
    pads = np.subtract(call.integers(4), call.integers(5)).reshape(-1, 2).tolist()
    windows = [
        Window(taps, dilation=dilation, before=before, after=after)
        for taps, dilation, (before, after) in zip(
            kernel.shape[2:], call.integers(3), pads, strict=True
        )
    ]
    y = ops.convolve(x, kernel, call.weights(2, default=0), windows)
    return with_layer_activation(call, _channels_last(y))


def _kernel(call: OperatorCall) -> np.ndarray:
    """As (filters, channels in a group, height, width)."""
    return call.weights(1).transpose((3, 0, 1, 2) if "DEPTHWISE" in call.kind else (0, 3, 1, 2))


@reads("TRANSPOSE_CONV")
def transposed_convolution(call: OperatorCall) -> Operand:
    """Its inputs are the result's shape, the kernel, x and the bias."""
    x = _channels_first(call.inputs[2])
    kernel = call.weights(1).transpose(3, 0, 1, 2)
    sizes = zip(kernel.shape[2:], "HW", x.shape[2:], call.sizes(0)[1:3], strict=True)
    windows = [_transposed_window(call, *of_axis) for of_axis in sizes]
    y = ops.convolve_transposed(x, kernel, call.weights(3, default=0), windows)
    return with_layer_activation(call, _channels_last(y))


def _transposed_window(call: OperatorCall, taps: int, axis: str, given: Any, wanted: Any) -> Window:
    """It cuts off what the convolution from the `wanted` size to the `given` one would pad."""
    stride = call.option(f"stride{axis}")
    Window(taps, stride).check(taps)
    excess = int(wanted - given * stride)
    before = max(taps - 1 - (excess - 1) % stride, 0) // 2 if _pads_to_same(call) else 0
    return Window(taps, stride, before=before, after=taps - stride - excess - before)


@reads("AVERAGE_POOL_2D", "MAX_POOL_2D")
def pooling(call: OperatorCall) -> Operand:
    x = _channels_first(call.x)
    windows = _windows(call, x, [call.option("filterHeight"), call.option("filterWidth")])
    y = ops.pool(x, windows, is_max=call.kind == "MAX_POOL_2D")
    return with_fused_activation(call, _channels_last(y))


def _windows(call: OperatorCall, x: Operand, sizes: Sequence[int]) -> list[Window]:
    """For the height and the width of x, which has its channels first."""
    windows = [
        Window(taps, call.option(f"stride{axis}"), call.option(f"dilation{axis}Factor", 1))
        for taps, axis in zip(sizes, "HW", strict=True)
    ]
    if not _pads_to_same(call):
        return windows
    return [ops.same_padding(x, axis, window) for axis, window in enumerate(windows, 2)]


def _pads_to_same(call: OperatorCall) -> bool:
    return bool(call.option("padding") == schema.Padding.SAME)


def _channels_first(x: Operand) -> Operand:
    return ops.move_axes(x, -1, 1)


def _channels_last(x: Operand) -> Operand:
    return ops.move_axes(x, 1, -1)
