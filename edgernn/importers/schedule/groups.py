"""Work out beforehand how many frames a step must bring, so that each stride finds its frames.

A step of a convolution with a stride of 2, and then a pooling over 3, takes 6 frames.
"""

import math
from collections import defaultdict

from edgernn.importers.tensors.graph import TensorGraph
from edgernn.importers.tensors.in_frame import CellSteps, InFrame
from edgernn.importers.tensors.in_time import FrameWindows, Pool
from edgernn.importers.tensors.moves import Move
from edgernn.importers.tensors.operation import Data, Operation

LARGEST_GROUP = 128  # strides that multiply to more start a new stage


def frames_in_step(
    graph: TensorGraph, operations: list[Operation], feedback: str | None
) -> dict[Operation, int]:
    """For each operation, the number of frames that it wants of its operands in each step."""
    reads = {op: [m for ids in op.operands for m in graph.makers(ids)] for op in operations}
    flexible: set[Operation] = set()  # those that can give any number of frames in a step
    for operation in operations:
        # A stride starts a stage if it has to. So may a layer that reads stored frames.
        may_start_stage = _stride_of(operation) > 1 or (
            _takes_any_number(operation) and any(isinstance(m, Move) for m in reads[operation])
        )
        starts_stage = isinstance(operation, Move) or _pads_in_new_stage(operation)
        is_input = isinstance(operation, Data) and operation.name != feedback
        follows_operands = _takes_any_number(operation) and flexible.issuperset(reads[operation])
        if operation.length and (starts_stage or may_start_stage or is_input or follows_operands):
            flexible.add(operation)

    asked: dict[Operation, int] = defaultdict(lambda: 1)  # of its result
    wanted: dict[Operation, int] = {}
    for operation in reversed(operations):
        stride = _stride_of(operation)
        group = stride * asked[operation]
        if not operation.length or not (
            isinstance(operation, Move | Data) or _takes_any_number(operation)
        ):
            group = 1
        wanted[operation] = stride if group > LARGEST_GROUP and stride > 1 else group
        if (
            operation in flexible
            and _takes_any_number(operation)
            and not _pads_in_new_stage(operation)
        ):
            for maker in reads[operation]:
                asked[maker] = math.lcm(asked[maker], wanted[operation])
    return wanted


def _stride_of(operation: Operation) -> int:
    return operation.window.stride if isinstance(operation, FrameWindows | Pool) else 1


def _takes_any_number(operation: Operation) -> bool:
    """A cell takes one frame in a step."""
    return isinstance(operation, InFrame | FrameWindows | Pool) and not isinstance(
        operation, CellSteps
    )


def _pads_in_new_stage(operation: Operation) -> bool:
    return isinstance(operation, FrameWindows | Pool) and operation.window.after > 0
