"""What a core's depthwise kernel declares: the order that it reads weights in, and its costs."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from edgernn.graph.integer import Depthwise
from firmware_export.plan import FilterKind

UNROLLED_TAPS = 24  # EDGERNN_UNROLLED_TAPS: from here on, eight at a time are taken in a loop
# runtime/edgernn_depthwise.h has the loop in plain C, for fewer channels than a kernel's block.
PLAIN_TAP, PLAIN_CHANNEL, PLAIN_BYTES = 7, 22, 160


def words(*columns: np.ndarray) -> np.ndarray:
    """Each has a row for each block. The rows' bytes side by side, each padded to whole words."""
    parts = [np.ascontiguousarray(x).reshape(len(x), -1).view(np.uint8) for x in columns]
    padded = [np.pad(part, ((0, 0), (0, -part.shape[1] % 4))) for part in parts]
    return np.hstack(padded).view("<u4").ravel()


def channel_by_channel(node: Depthwise) -> np.ndarray:
    """A block is one channel: its bias, its taps' weights, its mantissa, and its shift less 8."""
    trailer = np.stack([node.mantissa, node.shift - 8], axis=1)
    return words(node.bias.astype("<i4"), node.weights.T, trailer.astype("<i4"))


def multipliers(node: Depthwise, bits: int) -> np.ndarray:
    return (node.mantissa.astype(np.int64) << (bits - node.shift)).astype("<u4")


def blocks_of_channels(node: Depthwise, size: int) -> tuple[np.ndarray, np.ndarray]:
    """Each block's channels, and the bytes from its input to the next block's, or 0 for the last.

    The last block overlaps the one before, so that a kernel never goes past a band's end.
    """
    firsts = np.arange(0, node.channels, size).clip(max=node.channels - size)
    advances = 2 * np.diff(firsts, append=firsts[-1])
    return firsts[:, None] + np.arange(size), advances.astype("<i4")


@dataclass(frozen=True, kw_only=True)
class DepthwiseKernel:
    """The instructions are counted from the assembly."""

    pack: Callable[[Depthwise], np.ndarray]
    block: Callable[[FilterKind], int] = lambda _: 1  # channels that it computes together
    block_instructions: Callable[[FilterKind], float] = lambda _: 0
    band_instructions: int = 0
    code_bytes: Callable[[FilterKind], int] = lambda _: 0

    def stream(self, node: Depthwise) -> np.ndarray:
        return channel_by_channel(node) if self._is_too_narrow(node) else self.pack(node)

    def instructions(self, node: Depthwise) -> float:
        """For one band."""
        kind = FilterKind.of(node)
        if self._is_too_narrow(node):
            return node.channels * (PLAIN_CHANNEL + PLAIN_TAP * kind.taps)
        blocks = -(-node.channels // self.block(kind))
        return self.band_instructions + blocks * self.block_instructions(kind)

    def total_code_bytes(self, nodes: list[Depthwise]) -> int:
        kinds = {FilterKind.of(node) for node in nodes if not self._is_too_narrow(node)}
        return sum(map(self.code_bytes, kinds)) + PLAIN_BYTES * any(map(self._is_too_narrow, nodes))

    def _is_too_narrow(self, node: Depthwise) -> bool:
        return node.channels < self.block(FilterKind.of(node))


def taps_in_code(kind: FilterKind) -> int:
    return kind.taps if kind.taps < UNROLLED_TAPS else 8 + kind.taps % 8
