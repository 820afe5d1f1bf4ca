"""The product with MLA. runtime/edgernn_product_thumb2.h explains the layout."""

import numpy as np

from edgernn.graph.integer import Depthwise
from firmware_export.kernels.depthwise import DepthwiseKernel, multipliers, taps_in_code, words
from firmware_export.kernels.kernel import Bytes, Instructions, Kernel, blocks_of


def _pack(weights: np.ndarray, bias: np.ndarray, mantissa: int, shift: int) -> np.ndarray:
    starts = bias.copy()
    for row in (2, 1, 0):
        starts[:, row::4] += 256 * starts[:, row + 1 :: 4]
    return blocks_of(starts, weights.swapaxes(1, 2) + 128, mantissa << (32 - shift))


def _block_instructions(columns: int) -> int:
    return 57 + 16 * columns + 2 * -(-columns // 16)


def _pack_depthwise(node: Depthwise) -> np.ndarray:
    return words(node.bias.astype("<i4"), node.weights.T, multipliers(node, 32))


KERNEL = Kernel(
    name="thumb2",
    target="cortex-m3",
    cores="Cortex-M3",
    condition="defined(EDGERNN_CORTEX_M) && __ARM_ARCH_ISA_THUMB == 2",
    rank=40,
    block_rows=8,
    row_multiple=8,
    column_multiple=1,
    pack=_pack,
    depthwise=DepthwiseKernel(
        pack=_pack_depthwise,
        block_instructions=lambda kind: 11 + 3.3 * kind.taps,
        band_instructions=6,
        code_bytes=lambda kind: 80 + 11 * taps_in_code(kind),
    ),
    bytes=Bytes(
        base=1280,
        loop=22,
        call=26,
        dot=40,
        sigmoid=76,
        rounding=14,
        chain=640,
        stack=140,
    ),
    instructions=Instructions(
        block=_block_instructions,
        call=16,
        appended=6.2,
        copied=5.2,
        dotted=6,
        operation=1.3,
        rounding=0,
        sigmoid=20,
    ),
)
