"""The instructions of the plain C that back ends share, fitted to QEMU's counts with gcc 12."""

from firmware_export.kernels.kernel import Kernel

SCALAR_FACTORS = {"thumb1": 1.35}  # by kernel: how many times the M4's instructions plain C takes


def scalar(kernel: Kernel, m4_instructions: float) -> float:
    return m4_instructions * SCALAR_FACTORS.get(kernel.name, 1)


def choice(kernel: Kernel, scores: int) -> float:
    """Finding the best score, and following the event or detection."""
    return scalar(kernel, 35 + 8 * scores)
