"""Convolution and pooling of (batch, channels, ...)."""

from collections.abc import Sequence
from dataclasses import replace

from edgernn.importers import ops
from edgernn.importers.onnx.nodes import OnnxNode
from edgernn.importers.onnx.operators.table import operator
from edgernn.importers.ops import Operand, Window
from edgernn.importers.refusals import Unsupported

SAME = ("SAME_UPPER", "SAME_LOWER")
PADDINGS = {"auto_pad": ("NOTSET", "VALID", *SAME)}


def _stated_windows(node: OnnxNode, taps: Sequence[int]) -> list[Window]:
    """One for each axis after the channels. `pads` counts only where `auto_pad` is not set."""
    count = len(taps)
    strides, dilations = node.option("strides", [1] * count), node.option("dilations", [1] * count)
    pads = [0, 0] * count
    if node.option("auto_pad", "NOTSET") == "NOTSET":
        pads = node.option("pads", pads)
    if {node.x.ndim - 2, len(strides), len(dilations), len(pads) / 2} != {count}:
        raise Unsupported(f"has windows along {count} axes for an input of {node.x.shape}")
    return list(map(Window, taps, strides, dilations, pads[:count], pads[count:]))


def _windows(node: OnnxNode, taps: Sequence[int]) -> list[Window]:
    windows, padding = _stated_windows(node, taps), node.option("auto_pad")
    if padding not in SAME:
        return windows
    is_lower = padding == "SAME_LOWER"
    return [ops.same_padding(node.x, axis, w, is_lower) for axis, w in enumerate(windows, 2)]


@operator("Conv", only=PADDINGS)
def convolution(node: OnnxNode) -> Operand:
    kernel = node.weights(1)
    return ops.convolve(node.x, kernel, node.weights(2, 0), _windows(node, kernel.shape[2:]))


@operator("MaxPool", "AveragePool", only=PADDINGS)
def pooling(node: OnnxNode) -> Operand:
    return ops.pool(
        node.x,
        _windows(node, node.option("kernel_shape")),
        is_max=node.kind == "MaxPool",
        counts_padding=bool(node.option("count_include_pad")),
        rounds_up=bool(node.option("ceil_mode")) and node.option("auto_pad") not in SAME,
    )


@operator("ConvTranspose", only=PADDINGS)
def transposed_convolution(node: OnnxNode) -> Operand:
    """Its padding is cut off the full result, and `output_padding` is added at the end."""
    kernel = node.weights(1)
    windows = _stated_windows(node, kernel.shape[2:])
    additions = node.option("output_padding", [0] * len(windows))
    for place, (window, added) in enumerate(zip(windows, additions, strict=True)):
        before, after = _cut_off(node, 2 + place, window, added)
        windows[place] = replace(window, before=before, after=after - added)
    return ops.convolve_transposed(
        node.x, kernel, node.weights(2, 0), windows, node.option("group", 1)
    )


def _cut_off(node: OnnxNode, axis: int, window: Window, added: int) -> tuple[int, int]:
    """At either end of a transposed convolution's result, once `added` places are put after it."""
    padding = node.option("auto_pad")
    overhang = window.reach + 1 + added - window.stride  # beyond `stride` places for each given
    if "output_shape" in node.attributes:
        wanted = node.option("output_shape")[axis - node.x.ndim]
        total = int(node.x.shape[axis]) * window.stride + overhang - wanted
    elif padding in SAME:
        total = max(overhang, 0)
    else:
        return window.before, window.after
    if total < 0:
        return 0, total
    before = total // 2 if padding == "SAME_UPPER" else total - total // 2
    return before, total - before
