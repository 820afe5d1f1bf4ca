"""A matrix's weights in the order that each kernel reads them. See runtime/edgernn_product_*.h."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from edgernn.graph.integer import Linear

TILE = 32  # EDGERNN_TILE

# Takes weights (blocks, rows, columns), biases (blocks, rows), a mantissa and a shift.
Packer = Callable[[np.ndarray, np.ndarray, int, int], np.ndarray]


@dataclass(frozen=True)
class Kernel:
    macro: str  # defined by the runtime where it picks this kernel
    cores: str
    block_rows: int
    row_multiple: int
    column_multiple: int
    pack: Packer

    def stream(self, linear: Linear) -> np.ndarray:
        """All blocks: tile by tile, and within a tile gate by gate."""
        gates, rows, columns = linear.weights.shape
        spare_rows, spare_columns = -rows % self.row_multiple, -columns % self.column_multiple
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


def _blocks(starts: np.ndarray, weight_bytes: np.ndarray, *trailer: int) -> np.ndarray:
    """Words of starting sums, weights and trailer, each modulo 2**32."""
    words = np.ascontiguousarray(weight_bytes.astype(np.uint8)).reshape(len(starts), -1).view("<u4")
    return np.hstack([starts, words, np.tile(trailer, (len(starts), 1))]).astype("<u4")


def _portable(weights: np.ndarray, bias: np.ndarray, mantissa: int, shift: int) -> np.ndarray:
    return _blocks(bias, weights.swapaxes(1, 2), mantissa << (32 - shift)).view(np.int8)


def _dsp(weights: np.ndarray, bias: np.ndarray, mantissa: int, shift: int) -> np.ndarray:
    starts, stored = bias.copy(), weights.copy()
    starts[:, 0::2] += 256 * bias[:, 1::2]
    stored[:, 0::2] += 128
    # (row pair, A or B, column pair, column) to (column pair, row pair, column, A or B)
    interleaved = stored.reshape(len(bias), 2, 2, -1, 2).transpose(0, 3, 1, 4, 2)
    return _blocks(starts, interleaved, mantissa << (32 - shift))


def _thumb1(weights: np.ndarray, bias: np.ndarray, mantissa: int, shift: int) -> np.ndarray:
    starts = bias - 32768 * weights.sum(axis=2)  # the inputs come with 32768 added
    for row in (2, 1, 0):
        starts[:, row::4] += 256 * starts[:, row + 1 :: 4]
    load_order = [6, 7, 1, 2, 3, 5, 0, 4]
    return _blocks(starts[:, load_order], weights.swapaxes(1, 2) + 128, mantissa, shift - 8)


def _thumb2(weights: np.ndarray, bias: np.ndarray, mantissa: int, shift: int) -> np.ndarray:
    starts = bias.copy()
    for row in (2, 1, 0):
        starts[:, row::4] += 256 * starts[:, row + 1 :: 4]
    return _blocks(starts, weights.swapaxes(1, 2) + 128, mantissa << (32 - shift))


def _helium(weights: np.ndarray, bias: np.ndarray, mantissa: int, shift: int) -> np.ndarray:
    starts = bias + 128 * weights.sum(axis=2)  # the low bytes come with 128 taken off
    interleaved = weights.reshape(len(bias), 4, -1, 16).swapaxes(1, 2)
    return _blocks(starts, interleaved, mantissa << (31 - shift))


HELIUM = Kernel("HELIUM", "Cortex-M55, M85", 4, 8, 16, _helium)
DSP = Kernel("DSP", "Cortex-M4, M7, M33", 4, 4, 2, _dsp)
THUMB1 = Kernel("THUMB1", "Cortex-M0, M0+, M23", 8, 8, 1, _thumb1)
THUMB2 = Kernel("THUMB2", "Cortex-M3", 8, 8, 1, _thumb2)
PORTABLE = Kernel("PORTABLE", "any other core", 4, 4, 1, _portable)

# The tuned kernels that each target carries. Every target also has the portable one.
TARGETS = {
    "cortex-m": (HELIUM, DSP, THUMB1, THUMB2),
    "cortex-m0": (THUMB1,),
    "cortex-m3": (THUMB2,),
    "cortex-m4": (DSP,),
    "cortex-m55": (HELIUM,),
    "portable": (),
}
