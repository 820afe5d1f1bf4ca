"""The product in plain C. runtime/edgernn_product_portable.h explains the layout."""

import numpy as np

from firmware_export.kernels.depthwise import PLAIN_BYTES, DepthwiseKernel, channel_by_channel
from firmware_export.kernels.kernel import Bytes, Kernel, blocks_of


def _pack(weights: np.ndarray, bias: np.ndarray, mantissa: int, shift: int) -> np.ndarray:
    return blocks_of(bias, weights.swapaxes(1, 2), mantissa << (32 - shift)).view(np.int8)


KERNEL = Kernel(
    name="portable",
    target="portable",
    cores="any other core",
    condition="",
    rank=100,
    block_rows=4,
    row_multiple=4,
    column_multiple=1,
    pack=_pack,
    depthwise=DepthwiseKernel(
        pack=lambda node: channel_by_channel(node).view(np.int8), code_bytes=lambda _: PLAIN_BYTES
    ),
    bytes=Bytes(
        base=540,
        loop=22,
        call=20,
        dot=60,
        sigmoid=118,
        rounding=14,
        chain=640,
        stack=140,
    ),
    instructions=None,
)
