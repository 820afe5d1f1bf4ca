"""The instructions of the plain C that back ends share, fitted to QEMU's counts with gcc 12."""

from firmware_export.kernels.kernel import Kernel

SCALAR_FACTORS = {"thumb1": 1.35}  # by kernel: how many times the M4's instructions plain C takes

# What a product of 32 and 16 bits takes beyond the M4's one instruction.
WIDE_PRODUCTS = {"thumb1": 5, "thumb2": 1, "rv32": 1, "portable": 5}


def wide_products(kernel: Kernel, count: float) -> float:
    return count * WIDE_PRODUCTS.get(kernel.name, 0)


def scalar(kernel: Kernel, m4_instructions: float) -> float:
    return m4_instructions * SCALAR_FACTORS.get(kernel.name, 1)


def choice(kernel: Kernel, scores: int) -> float:
    """Finding the best score, and following the event or detection."""
    return scalar(kernel, 35 + 8 * scores)
