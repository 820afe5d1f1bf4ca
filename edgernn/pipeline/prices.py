"""The instructions of the plain C that back ends share, fitted to QEMU's counts with gcc 12."""

from firmware_export.kernels.kernel import Kernel

# By kernel: how many times the Cortex-M4's instructions plain C takes, and those of a division.
SCALAR_FACTORS = {"thumb1": 1.35}
DIVISIONS = {"thumb1": 110}


def scalar(kernel: Kernel, m4_instructions: float) -> float:
    return m4_instructions * SCALAR_FACTORS.get(kernel.name, 1)


def probabilities(kernel: Kernel, labels: int) -> float:
    """edgernn_probabilities, with the copy of the logits."""
    return scalar(kernel, 10 + 22 * labels) + DIVISIONS.get(kernel.name, 0)


def choice(kernel: Kernel, scores: int) -> float:
    """Finding the best score, and following the event or detection."""
    return scalar(kernel, 35 + 8 * scores)
