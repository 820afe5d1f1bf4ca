"""Operations that make an axis several times as long.

Each computes the new elements that one old element gives side by side, and then lays them out in a
row. So no product is spent on zeros, and along time they hold at any length.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from edgernn.importers.ops.elementwise import Term, arithmetic, scale
from edgernn.importers.ops.indexing import slice_along, take
from edgernn.importers.ops.joins import pad, stack
from edgernn.importers.ops.operands import counted_axis, example_shape
from edgernn.importers.ops.shapes import merge_axes, move_axes, reshape
from edgernn.importers.ops.sliding import convolve
from edgernn.importers.refusals import Unsupported
from edgernn.importers.tensors.tensor import Operand
from edgernn.importers.tensors.window import Window


def convolve_transposed(
    x: Operand, kernel: np.ndarray, bias: Term, along: Sequence[Window], groups: int = 1
) -> Operand:
    """Of (batch, channels, ...). `kernel` is (channels, filters in a group, taps for each axis...).

    In full, an axis of n becomes one of (n - 1) * stride + reach + 1. A window's `before` and
    `after` are cut off that; a negative one adds places that hold just the bias.
    """
    shape = example_shape(x)
    if kernel.ndim != len(shape) or len(kernel) != shape[1] or groups < 1 or shape[1] % groups:
        raise Unsupported(f"has a kernel of shape {kernel.shape} for an input of {shape}")
    by_group = kernel.reshape(groups, -1, *kernel.shape[1:]).swapaxes(1, 2)
    weights = by_group.reshape(-1, *by_group.shape[2:])  # (filters, channels in a group, taps...)
    filters, windows, crops = len(weights), [], []
    for axis, window in enumerate(along, 2):
        Window(window.taps, window.stride, window.dilation).check(window.reach + 1)
        weights = _by_phase(weights, axis, window)
        plain, crop = _plain_window(window, weights.shape[axis])
        if window.stride == 1:  # the zeros that spread the taps need not be multiplied
            weights = weights.take(range(0, plain.taps, window.dilation), axis)
            plain = replace(plain, taps=window.taps, dilation=window.dilation)
        windows.append(plain)
        crops.append(crop)
    biases = np.resize(np.asarray(bias, float), filters).repeat(len(weights) // filters)
    # Computed phase by phase, so that the filters of each new place lie together.
    order = np.arange(len(weights)).reshape(groups, filters // groups, -1).swapaxes(1, 2).ravel()
    y: Operand = take(convolve(x, weights[order], biases[order], windows), order.argsort(), 1)
    y = reshape(y, [y.shape[0], filters, *(window.stride for window in along), *y.shape[2:]])
    # This is where each axis of places lies in its turn, once its phases have moved behind it.
    axis = 1 + len(along)
    for before, after in crops:
        y = merge_axes(move_axes(y, 2, axis + 1), axis, axis + 2)
        y = slice_along(y, axis, slice(before, -after or None))
    return y


def _by_phase(weights: np.ndarray, axis: int, window: Window) -> np.ndarray:
    """Each filter becomes `stride` filters of a plain convolution, one for each new element."""
    taps = -(-(window.reach + 1) // window.stride)
    spread = np.zeros((*np.delete(weights.shape, axis), taps * window.stride))
    spread[..., : window.reach + 1 : window.dilation] = np.moveaxis(weights, axis, -1)
    phases = np.flip(spread.reshape(*spread.shape[:-1], taps, window.stride), -2)
    turned = np.moveaxis(np.moveaxis(phases, -2, axis), -1, 1)
    return turned.reshape(-1, *turned.shape[2:])


def _plain_window(window: Window, taps: int) -> tuple[Window, tuple[int, int]]:
    """Its window, and what is left to crop at either end once the phases lie in a row."""
    surplus = taps * window.stride - window.reach - 1  # of the phases, beyond the full result
    pads, crops = [], []
    for cut in (window.before, window.after + surplus):
        whole_places = min(cut // window.stride, taps - 1)  # those need not be computed
        pads.append(taps - 1 - whole_places)
        crops.append(cut - whole_places * window.stride)
    return Window(taps, before=pads[0], after=pads[1]), (crops[0], crops[1])


def interpolate(x: Operand, axis: int, offsets: Sequence[float]) -> Operand:
    """Linear upsampling. Element i gives a new one at i + offset for each of the offsets.

    They lie between -1 and 1. Beyond either end, the edge element is repeated.
    """
    axis = counted_axis(axis, x.ndim)
    phases = []
    for offset in offsets:
        if offset == 0:
            phases.append(x)
            continue
        widths = np.zeros((x.ndim, 2), int)
        widths[axis] = (-1, 1) if offset > 0 else (1, -1)
        padded = pad(x, widths.clip(0), "edge")
        neighbour = pad(padded, widths.clip(max=0))
        shares = scale(x, 1 - abs(offset)), scale(neighbour, abs(offset))
        phases.append(arithmetic("add", *shares))
    return merge_axes(stack(phases, axis + 1), axis, axis + 2)
