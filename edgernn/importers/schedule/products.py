"""Schedule the products with weights: dense, in groups, or depthwise."""

import numpy as np

from edgernn.graph import floating
from edgernn.graph.structure import size_of
from edgernn.importers.schedule.placement import Placement, tidy_order
from edgernn.importers.tensors.ids import ZERO, runs_of
from edgernn.importers.tensors.in_frame import GroupProduct, Product

# Small groups share a matrix of up to this many rows, since its zeros cost less than more calls.
BLOCK_ROWS = 8
BLOCK_PRICE, COLUMN_PRICE = 100, 12  # in products: of such a matrix, and of each of its columns
MOST_DEPTHWISE_ROWS = 3  # for each channel; with more, a matrix makes better use of its input
MOST_TAPS = 256  # so that a depthwise sum fits int32 with all of int8


def product(place: Placement, operation: Product, bands: np.ndarray) -> np.ndarray:
    """A matrix that is mostly zeros, as a filter bank's is, becomes one for each few rows."""
    weights, bias = operation.weights, operation.bias
    blocks = [slice(first, first + BLOCK_ROWS) for first in range(0, len(bias), BLOCK_ROWS)]
    columns = [np.flatnonzero(weights[block].any(axis=0)) for block in blocks]
    price = sum(BLOCK_PRICE + COLUMN_PRICE * len(used) for used in columns)
    if price > weights.size / 2 or not all(map(len, columns)):
        return _dense(place, bands[:, None], weights[None], bias)
    made = [
        _dense(place, bands[:, None, used], weights[None, block, used], bias[block])
        for block, used in zip(blocks, columns, strict=True)
    ]
    return np.concatenate(made, axis=1)


def group_product(place: Placement, operation: GroupProduct, x: np.ndarray) -> np.ndarray:
    weights, bias = operation.weights, operation.bias
    groups, rows, taps, channels = weights.shape
    if channels == 1 and rows <= MOST_DEPTHWISE_ROWS and taps <= MOST_TAPS:
        made = [_depthwise(place, x[..., 0], weights[:, r, :, 0], bias[:, r]) for r in range(rows)]
        return np.stack(made, axis=2)
    count = max(n for n in range(1, max(BLOCK_ROWS // rows, 1) + 1) if groups % n == 0)
    blocks = weights.reshape(-1, count, rows, taps, channels)
    matrices = np.einsum("bgrtc,gh->bgrthc", blocks, np.eye(count))
    bands = x.reshape(len(x), -1, count, taps, channels).swapaxes(2, 3)
    return _dense(
        place,
        bands.reshape(len(x), len(blocks), -1),
        matrices.reshape(len(blocks), count * rows, -1),
        bias.ravel(),
    )


def weighted_sums(place: Placement, bands: np.ndarray, weight: float) -> np.ndarray:
    """Of each band. Where the bands lie interleaved, they are the channels of a Depthwise."""
    count, terms = bands.shape
    is_interleaved = len(runs_of(np.sort(bands, axis=0).T.ravel())) < len(runs_of(bands.ravel()))
    if is_interleaved and terms <= MOST_TAPS:
        return _depthwise(place, bands[None], np.full(bands.shape, weight), np.zeros(count)).T
    return _dense(place, bands[:, None], np.full((1, 1, terms), weight), np.zeros(1))


def _dense(place: Placement, x: np.ndarray, weights: np.ndarray, bias: np.ndarray) -> np.ndarray:
    """From (bands, groups, columns), with weights of (groups, rows, columns)."""
    used = _meeting_data(x)
    columns = used[tidy_order(x[:, 0, used])]
    order = tidy_order(x[None, :, 0, columns[0]])
    stream = place.stream(x[order][..., columns])
    size = len(bias) * len(x) * stream.frames_in_step
    fields = weights[..., columns].reshape(len(bias), -1), bias, "linear", len(weights)
    made = place.build.node(stream.stage, floating.Dense, size, [stream.vector], *fields)
    return place.add(stream.holding(made)).reshape(len(x), -1)[order.argsort()]


def _depthwise(
    place: Placement, x: np.ndarray, weights: np.ndarray, bias: np.ndarray
) -> np.ndarray:
    """From (bands, channels, taps), with weights of (channels, taps)."""
    used = _meeting_data(x)
    order = tidy_order(x[..., used].swapaxes(1, 2).reshape(-1, len(bias)))
    taps = place.streams(*(x[:, order, tap] for tap in used))
    inputs, fields = [tap.vector for tap in taps], (weights[order][:, used].T, bias[order])
    made = place.build.node(taps[0].stage, floating.Depthwise, size_of(inputs[0]), inputs, *fields)
    return place.add(taps[0].holding(made)).reshape(len(x), -1)[:, order.argsort()]


def _meeting_data(x: np.ndarray) -> np.ndarray:
    """The places along the last axis that hold more than padding, or else the first."""
    used = np.flatnonzero((x != ZERO).any(axis=(0, 1)))
    return used if used.size else np.arange(1)
