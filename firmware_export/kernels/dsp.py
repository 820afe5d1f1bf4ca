"""The product with SMLAD. runtime/edgernn_product_dsp.h explains the layout."""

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


def _pack(weights: np.ndarray, bias: np.ndarray, mantissa: int, shift: int) -> np.ndarray:
    starts, stored = bias.copy(), weights.copy()
    starts[:, 0::2] += 256 * bias[:, 1::2]
    stored[:, 0::2] += 128
    # (row pair, A or B, column pair, column) to (column pair, row pair, column, A or B)
    interleaved = stored.reshape(len(bias), 2, 2, -1, 2).transpose(0, 3, 1, 4, 2)
    return blocks_of(starts, interleaved, mantissa << (32 - shift))


def _passes(columns: int) -> tuple[int, int, int]:
    """Groups of eight columns, the passes of the loop over them, and the pairs left over."""
    eights, pairs = divmod((columns + 1) // 2, 4)
    return eights, max(-(-eights // 6), 1), pairs


def _code_bytes(columns: int) -> int:
    eights, passes, pairs = _passes(columns)
    return 112 + 108 * -(-eights // passes) + 30 * pairs


def _block_instructions(columns: int) -> int:
    eights, passes, pairs = _passes(columns)
    return 21 + 27 * eights + 7 * pairs + (3 * passes if passes > 1 else 0)


def _pack_depthwise(node: Depthwise) -> np.ndarray:
    channels, advances = blocks_of_channels(node, 4)
    weights = node.weights[:, channels].swapaxes(0, 1).astype("<i2")
    biases = node.bias[channels].astype("<i4")
    return words(biases, weights, multipliers(node, 32)[channels], advances)


KERNEL = Kernel(
    name="dsp",
    target="cortex-m4",
    cores="Cortex-M4, M7, M33",
    condition="defined(EDGERNN_CORTEX_M) && defined(__ARM_FEATURE_DSP)",
    rank=20,
    block_rows=4,
    row_multiple=4,
    column_multiple=2,
    pack=_pack,
    depthwise=DepthwiseKernel(
        pack=_pack_depthwise,
        block=lambda _: 4,
        block_instructions=lambda kind: 20 + 8 * kind.taps,
        band_instructions=6,
        code_bytes=lambda kind: 130 + 32 * taps_in_code(kind),
    ),
    bytes=Bytes(
        base=300,
        table=2048,
        for_width=_code_bytes,
        loop=24,
        call=24,
        dot=130,
        sigmoid=62,
        rounding=18,
        chain=630,
        stack=144,
    ),
    instructions=Instructions(
        block=_block_instructions,
        call=20,
        appended=3,
        copied=3.2,
        dotted=2.6,
        operation=0.85,
        rounding=2,
        sigmoid=10,
    ),
)
