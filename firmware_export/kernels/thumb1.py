"""The product with MULS. runtime/edgernn_product_thumb1.h explains the layout."""

import numpy as np

from firmware_export.kernels.depthwise import DepthwiseKernel, channel_by_channel, taps_in_code
from firmware_export.kernels.kernel import Bytes, Instructions, Kernel, blocks_of


def _pack(weights: np.ndarray, bias: np.ndarray, mantissa: int, shift: int) -> np.ndarray:
    starts = bias - 32768 * weights.sum(axis=2)  # the inputs come with 32768 added
    for row in (2, 1, 0):
        starts[:, row::4] += 256 * starts[:, row + 1 :: 4]
    load_order = [6, 7, 1, 2, 3, 5, 0, 4]
    return blocks_of(starts[:, load_order], weights.swapaxes(1, 2) + 128, mantissa, shift - 8)


def _block_instructions(columns: int) -> int:
    return 148 + 24 * columns + 5 * -(-columns // 16)


KERNEL = Kernel(
    name="thumb1",
    target="cortex-m0",
    cores="Cortex-M0, M0+, M23",
    condition="defined(EDGERNN_CORTEX_M) && __ARM_ARCH_ISA_THUMB == 1",
    rank=30,
    block_rows=8,
    row_multiple=8,
    column_multiple=1,
    pack=_pack,
    depthwise=DepthwiseKernel(
        pack=channel_by_channel,
        block_instructions=lambda kind: 21 + 5.3 * kind.taps,
        band_instructions=14,
        code_bytes=lambda kind: 130 + 11 * taps_in_code(kind),
    ),
    bytes=Bytes(
        base=1420,
        loop=26,
        call=26,
        dot=70,
        sigmoid=100,
        rounding=22,
        chain=1280,
        stack=152,
    ),
    instructions=Instructions(
        block=_block_instructions,
        call=24,
        appended=9.7,
        copied=6.5,
        dotted=12,
        operation=2.2,
        rounding=0,
        sigmoid=26,
    ),
)
