"""What a kernel declares: where it runs, the order that it reads weights in, and what it costs."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from edgernn.graph.integer import Linear
from firmware_export.kernels.depthwise import DepthwiseKernel

TILE = 32  # EDGERNN_TILE: rows that are computed together

# Takes weights (blocks, rows, columns), biases (blocks, rows), a mantissa and a shift.
Packer = Callable[[np.ndarray, np.ndarray, int, int], np.ndarray]


@dataclass(frozen=True, kw_only=True)
class Bytes:
    """Of code and stack, as gcc 12 makes them at -O2."""

    base: int
    table: int = 1026  # the sigmoid's
    for_width: Callable[[int], int] = lambda _: 0  # what a kernel for this many columns adds
    # Code that is inlined at each use.
    loop: int
    call: int
    dot: int  # the function for a matrix of one row
    sigmoid: int
    rounding: int
    chain: int  # what a model that cannot stream adds
    stack: int  # saved registers and spills, from the step function down to the kernel
    operand: int = 16  # of stack, beside its elements


@dataclass(frozen=True, kw_only=True)
class Instructions:
    """`block` is counted from the assembly. The rest is fitted to QEMU's counts of 60 models."""

    block: Callable[[int], int]  # for one block of this many columns
    call: float
    # For each element.
    appended: float
    copied: float
    dotted: float
    operation: float
    rounding: float
    sigmoid: float


@dataclass(frozen=True, kw_only=True)
class Kernel:
    name: str  # its header is edgernn_product_NAME.h, and EDGERNN_NAME is defined where it is used
    target: str
    cores: str
    condition: str  # for the preprocessor
    rank: int  # of several whose conditions hold, the lowest is used
    lanes: str = "scalar"  # its arithmetic is edgernn_lanes_LANES.h
    lane_count: int = 1  # EDGERNN_LANES: the elements that one operation takes
    block_rows: int
    row_multiple: int
    column_multiple: int
    pack: Packer
    depthwise: DepthwiseKernel
    bytes: Bytes
    instructions: Instructions | None  # None where the core is unknown

    def stored_rows(self, rows: int) -> int:
        """As edgernn_stored_rows."""
        return self.block_rows if rows <= self.block_rows else rows + -rows % self.row_multiple

    def stream(self, linear: Linear) -> np.ndarray:
        """All blocks: tile by tile, and within a tile gate by gate."""
        gates, rows, columns = linear.weights.shape
        spare_rows, spare_columns = self.stored_rows(rows) - rows, -columns % self.column_multiple
        weights = np.pad(
            linear.weights.astype(np.int64), ((0, 0), (0, spare_rows), (0, spare_columns))
        )
        bias = np.pad(linear.bias.astype(np.int64), ((0, 0), (0, spare_rows)))
        blocks = [
            self.pack(
                weights[gate, tile].reshape(-1, self.block_rows, columns + spare_columns),
                bias[gate, tile].reshape(-1, self.block_rows),
                int(linear.mantissa[gate]),
                int(linear.shift[gate]),
            )
            for tile in (slice(first, first + TILE) for first in range(0, rows, TILE))
            for gate in range(gates)
        ]
        return np.concatenate(blocks, axis=None)


def blocks_of(starts: np.ndarray, weight_bytes: np.ndarray, *trailer: int) -> np.ndarray:
    """Words of starting sums, weights and trailer, each modulo 2**32."""
    words = np.ascontiguousarray(weight_bytes.astype(np.uint8)).reshape(len(starts), -1).view("<u4")
    return np.hstack([starts, words, np.tile(trailer, (len(starts), 1))]).astype("<u4")
