"""The product for RV32IM. runtime/edgernn_product_rv32.h explains the layout."""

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


def _lift(mantissa: int, shift: int) -> int:
    """The largest int32 that, times mantissa / 2**shift, is a half more than an int16."""
    while mantissa % 2 == 0:
        mantissa, shift = mantissa // 2, shift - 1
    # Any odd multiple of 2**(shift - 1) now leaves a half.
    most = min(65535 // mantissa, (2**31 - 1) >> (shift - 1))
    return (most - 1 + most % 2) << (shift - 1)


def _pack(weights: np.ndarray, bias: np.ndarray, mantissa: int, shift: int) -> np.ndarray:
    lift = _lift(mantissa, shift)
    return blocks_of(bias + lift, weights.swapaxes(1, 2), lift, mantissa << (32 - shift))


def _block_instructions(columns: int) -> int:
    return 49 + 25 * columns + 3 * -(-columns // 16)


def _pack_depthwise(node: Depthwise) -> np.ndarray:
    channels, advances = blocks_of_channels(node, 4)
    weights = node.weights[:, channels].swapaxes(0, 1)
    biases = node.bias[channels].astype("<i4")
    return words(biases, weights, multipliers(node, 33)[channels], advances)


KERNEL = Kernel(
    name="rv32",
    target="riscv32",
    cores="RISC-V with RV32IM",
    condition="defined(EDGERNN_RISCV32)",
    rank=50,
    block_rows=8,
    row_multiple=8,
    column_multiple=1,
    pack=_pack,
    depthwise=DepthwiseKernel(
        pack=_pack_depthwise,
        block=lambda _: 4,
        block_instructions=lambda kind: 40 + 2 * kind.has_relu + 18 * kind.taps,
        band_instructions=11,
        code_bytes=lambda kind: 190 + 62 * taps_in_code(kind),
    ),
    bytes=Bytes(
        base=2040,
        loop=32,
        call=40,
        dot=50,
        sigmoid=84,
        rounding=14,
        chain=740,
        stack=156,
    ),
    instructions=Instructions(
        block=_block_instructions,
        call=30,
        appended=6.2,
        copied=2.5,
        dotted=8,
        operation=1.3,
        rounding=2,
        sigmoid=20,
    ),
)
