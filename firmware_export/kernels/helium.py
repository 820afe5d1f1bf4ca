"""The product with VMLADAVA. runtime/edgernn_product_helium.h explains the layout."""

import numpy as np

from edgernn.graph.integer import Depthwise
from firmware_export.kernels.depthwise import (
    DepthwiseKernel,
    blocks_of_channels,
    multipliers,
    taps_in_code,
    words,
)
from firmware_export.kernels.kernel import Bytes, Instructions, Kernel, blocks_of
from firmware_export.plan import FilterKind


def _pack(weights: np.ndarray, bias: np.ndarray, mantissa: int, shift: int) -> np.ndarray:
    starts = bias + 128 * weights.sum(axis=2)  # the low bytes come with 128 taken off
    interleaved = weights.reshape(len(bias), 4, -1, 16).swapaxes(1, 2)
    return blocks_of(starts, interleaved, mantissa << (31 - shift))


def _code_bytes(columns: int) -> int:
    chunks = -(-columns // 16)
    return 90 + 56 * (chunks if chunks < 12 else 12 + (chunks - 2) % 10)


def _block_instructions(columns: int) -> int:
    chunks = -(-columns // 16)
    reloads = 2 * (chunks - 2) + 1 if chunks > 3 else 0  # of what does not stay in registers
    return 13 + 12 * chunks + reloads


def _vectors(kind: FilterKind) -> int:
    """Of eight channels, in a block."""
    return 2 if kind.is_wide else 1


def _pack_depthwise(node: Depthwise) -> np.ndarray:
    channels, advances = blocks_of_channels(node, 8 * _vectors(FilterKind.of(node)))
    weights = node.weights[:, channels].swapaxes(0, 1)
    even_then_odd = channels.reshape(len(channels), -1, 4, 2).swapaxes(2, 3)
    biases = node.bias[even_then_odd].astype("<i4")
    return words(biases, weights, multipliers(node, 31)[even_then_odd], advances)


def _depthwise_instructions(kind: FilterKind) -> float:
    return 6 + 1.3 * kind.taps + _vectors(kind) * (9 + 2 * kind.has_relu + 6 * kind.taps)


KERNEL = Kernel(
    name="helium",
    target="cortex-m55",
    cores="Cortex-M55, M85",
    condition="defined(EDGERNN_CORTEX_M) && defined(__ARM_FEATURE_MVE)",
    rank=10,
    lanes="helium",
    lane_count=8,
    block_rows=4,
    row_multiple=8,
    column_multiple=16,
    pack=_pack,
    depthwise=DepthwiseKernel(
        pack=_pack_depthwise,
        block=lambda kind: 8 * _vectors(kind),
        block_instructions=_depthwise_instructions,
        band_instructions=4,
        code_bytes=lambda kind: 60 + _vectors(kind) * (40 + 26 * taps_in_code(kind)),
    ),
    bytes=Bytes(
        base=300,
        for_width=_code_bytes,
        loop=40,
        call=44,
        dot=50,
        sigmoid=110,
        rounding=40,
        chain=560,
        stack=300,
        operand=28,
    ),
    instructions=Instructions(
        block=_block_instructions,
        call=16,
        appended=0.8,
        copied=0.6,
        dotted=0.75,
        operation=0,
        rounding=1.6,
        sigmoid=2.9,
    ),
)
