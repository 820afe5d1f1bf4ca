"""Convolution and pooling of (batch, channels, ...), along any number of axes.

Along time, a window streams through a history. Along any other axis, it is cut from the frame.
"""

from dataclasses import dataclass
from functools import reduce

import numpy as np

from edgernn.importers.lowering import arrays, frames, windows
from edgernn.importers.lowering.builder import GraphBuilder, Tensor, Unsupported
from edgernn.importers.lowering.elements import Elements
from edgernn.importers.lowering.ids import OTHER_SEQUENCE, Traced, first_of_batch, in_batch

# Small groups share a matrix of this many channels. On an M4, its zeros cost less than more calls.
BLOCK_CHANNELS = 8
MOST_SCALED_TAPS = 4  # up to here, a depthwise convolution is cheaper without any matrix


@dataclass(frozen=True)
class Window:
    """Along one axis."""

    taps: int
    stride: int = 1
    dilation: int = 1
    padding: windows.Padding = "valid"

    @property
    def reach(self) -> int:
        return (self.taps - 1) * self.dilation

    def pads(self, size: int) -> tuple[int, int]:
        return windows.padding_for(self.padding, self.reach, self.stride, lambda: size)

    def places(self, size: int) -> np.ndarray:
        """Where each tap of each window lies: (windows, taps). Padding is outside 0 to size - 1."""
        before, after = self.pads(size)
        if (
            not min(self.taps, self.stride, self.dilation) > 0
            or max(before, after) > windows.WIDEST_WINDOW
        ):
            raise Unsupported(
                f"has a window, stride or padding outside 1 to {windows.WIDEST_WINDOW}"
            )
        if size + before + after <= self.reach:
            raise Unsupported(f"needs {self.reach + 1} steps, but gets {size}")
        starts = np.arange(-before, size + after - self.reach, self.stride)
        return starts[:, None] + self.dilation * np.arange(self.taps)


def convolve(
    elements: Elements, ids: np.ndarray, kernel: np.ndarray, bias: np.ndarray, along: list[Window]
) -> np.ndarray:
    """`kernel` is (filters, channels in a group, taps for each axis...)."""
    time, groups = _time_axis(elements, ids, along), ids.shape[1] // kernel.shape[1]
    if time is not None and groups == 1 and _is_only_along(time, ids, along):
        own = along[time - 2]
        taps = kernel.reshape(*kernel.shape[:2], -1).T
        x = elements.tensor(first_of_batch(ids, 0).reshape(ids.shape[1], -1).T, True)
        y = windows.convolve(elements.build, x, taps, bias, own.stride, own.dilation, own.padding)
        made = in_batch(elements.ids_of(y).T, 0, len(ids))
        return made.reshape(*made.shape[:2], *(-1 if a == time else 1 for a in range(2, ids.ndim)))

    cut, axes = ids, sorted(range(2, ids.ndim), key=lambda axis: axis != time)
    for axis in axes:
        cut = _windows(elements, cut, axis, along[axis - 2], axis == time)
    cut = np.moveaxis(cut, 1, -1)  # (batch, places..., taps..., channels)
    cut = cut.reshape(*cut.shape[: ids.ndim - 1], -1, groups, kernel.shape[1])
    weights = kernel.transpose(0, *axes, 1).reshape(groups, len(kernel) // groups, -1)
    if kernel.shape[1] == 1 < groups and weights.shape[2] <= MOST_SCALED_TAPS:
        return np.moveaxis(_depthwise(elements, cut[..., 0], weights, bias), -1, 1)
    count, biases = max(BLOCK_CHANNELS // kernel.shape[1], 1), bias.reshape(groups, -1)
    blocks = (slice(start, start + count) for start in range(0, groups, count))
    parts = [_block(elements, cut[..., own, :], weights[own], biases[own]) for own in blocks]
    return np.moveaxis(np.concatenate(parts, axis=-1), -1, 1)


def _block(
    elements: Elements, cut: np.ndarray, weights: np.ndarray, biases: np.ndarray
) -> np.ndarray:
    """From (..., taps, groups, channels), by one matrix that is zero between groups."""
    by_tap = weights.reshape(*biases.shape, cut.shape[-3], cut.shape[-1])
    matrix = np.einsum("gftc,gh->gfthc", by_tap, np.eye(len(weights))).reshape(biases.size, -1)
    rows = cut.reshape(*cut.shape[:-3], -1)
    return arrays.dense(elements, rows, matrix, biases.ravel(), in_frame=True)


def _depthwise(
    elements: Elements, cut: np.ndarray, weights: np.ndarray, bias: np.ndarray
) -> np.ndarray:
    """From (..., taps, channels). Each tap is a scaling."""
    taps = np.moveaxis(cut.repeat(weights.shape[1], axis=-1), -2, 0)
    gains = weights.reshape(len(bias), -1).T
    used = [tap for tap in range(len(taps)) if (taps[tap] >= 0).any()]
    terms = [
        arrays.by_element(
            elements, [Traced(taps[tap]), gains[tap], bias * (tap == used[0])], frames.affine
        )
        for tap in used
    ]

    def added(a: np.ndarray, b: np.ndarray) -> np.ndarray:
        return arrays.by_element(
            elements,
            [Traced(a), Traced(b)],
            lambda build, *xs: frames.merge(build, list(xs), "add"),
        )

    return reduce(added, terms)


def pool(
    elements: Elements, ids: np.ndarray, along: list[Window], largest: bool, counts_padding: bool
) -> np.ndarray:
    """`counts_padding` makes the padding zeros like any other, which lower an average."""
    time = _time_axis(elements, ids, along)
    if any(window.dilation > 1 for window in along):
        raise Unsupported("is a dilated pooling")
    for axis in sorted(range(2, ids.ndim), key=lambda axis: axis != time):
        own, size = along[axis - 2], ids.shape[axis]
        if axis == time:

            def lower(build: GraphBuilder, x: Tensor, own: Window = own) -> Tensor:
                return windows.pool(
                    build, x, largest, own.taps, own.stride, own.padding, counts_padding
                )

            ids = arrays.along_time(elements, ids, axis, lower)[..., 0]
        elif largest:  # repeating the edge leaves a maximum as it is
            cut = np.moveaxis(ids.take(own.places(size), axis, mode="clip"), axis + 1, -1)
            ids = arrays.reduce(elements, cut, [ids.ndim], "max")[..., 0]
        elif own != Window(1, padding=own.padding) or any(own.pads(size)):
            places = own.places(size)
            counts = (counts_padding | (places >= 0) & (places < size)).sum(axis=1)
            sums = arrays.reduce(elements, _windows(elements, ids, axis, own), [ids.ndim], "sum")
            shares = (1 / counts).reshape(-1, *[1] * (ids.ndim - 1 - axis))
            ids = arrays.by_element(
                elements, [Traced(sums[..., 0]), shares, np.zeros(())], frames.affine
            )
    return ids


def _time_axis(elements: Elements, ids: np.ndarray, along: list[Window]) -> int | None:
    axes = sorted(range(2, ids.ndim), key=lambda axis: -along[axis - 2].taps)
    return arrays.time_among(elements, ids, axes)


def _is_only_along(time: int, ids: np.ndarray, along: list[Window]) -> bool:
    """Whether every other axis has a size of 1, as where a converter spells 1-D as 2-D."""
    return (ids[1:] == OTHER_SEQUENCE).all() and all(
        axis == time or (ids.shape[axis] == window.taps == 1 and not any(window.pads(1)))
        for axis, window in enumerate(along, 2)
    )


def _windows(
    elements: Elements, ids: np.ndarray, axis: int, window: Window, is_time: bool = False
) -> np.ndarray:
    """The axis counts windows, and a new last axis their taps."""
    if is_time:
        shape = window.taps, window.stride, window.dilation, window.padding
        return arrays.along_time(elements, ids, axis, lambda b, x: windows.windows_of(b, x, *shape))
    widths = np.zeros((ids.ndim, 2), int)
    widths[axis] = window.pads(ids.shape[axis])
    places = window.places(ids.shape[axis]) + widths[axis, 0]
    return np.moveaxis(arrays.with_zeros(ids, widths).take(places, axis), axis + 1, -1)
