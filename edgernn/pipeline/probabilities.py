"""The integer softmax that back ends share: its C and its cost. signal/detector.py has its twin."""

from dataclasses import replace

from edgernn.pipeline.prices import scalar
from firmware_export.kernels.kernel import Kernel
from firmware_export.parts import PartCode

DIVISIONS = {"thumb1": 110}  # instructions, by kernel, where the core has none


def added_to(code: PartCode) -> PartCode:
    return replace(
        code,
        generated=code.generated | {"src/edgernn_probabilities.h": "probabilities.h"},
        headers=(*code.headers, "probabilities"),
        tables=(*code.tables, "HALVING_TABLE"),
    )


def instructions(kernel: Kernel, labels: int) -> float:
    """With the copy of the logits."""
    return scalar(kernel, 10 + 22 * labels) + DIVISIONS.get(kernel.name, 0)
