"""Operators whose results each come from all that lies along some axes."""

from edgernn.importers import ops
from edgernn.importers.ops import Operand
from edgernn.importers.tensors.in_frame import Reduction
from edgernn.importers.tflite.operators.elementwise import with_fused_activation
from edgernn.importers.tflite.operators.table import OperatorCall, reads

REDUCTIONS: dict[str, Reduction] = {
    "MEAN": "mean",
    "REDUCE_MAX": "max",
    "REDUCE_MIN": "min",
    "SUM": "sum",
    # True is 1, and false is 0.
    "REDUCE_ANY": "max",
    "REDUCE_ALL": "min",
}
LEAST_SQUARED_LENGTH = 1e-12  # LiteRT divides by no length under 1e-6


@reads(*REDUCTIONS)
def reduction(call: OperatorCall) -> Operand:
    keeps_axes = bool(call.option("keepDims"))
    return ops.reduce(call.x, call.integers(1), REDUCTIONS[call.kind], keeps_axes)


@reads("ARG_MAX")
def argmax(call: OperatorCall) -> Operand:
    (axis,) = call.integers(1)
    return ops.argmax(call.x, axis)


@reads("CUMSUM")
def cumulative_sum(call: OperatorCall) -> Operand:
    (axis,) = call.integers(1)
    return ops.cumulative_sum(call.x, axis, call.option("reverse"), call.option("exclusive"))


@reads("SOFTMAX")
def softmax(call: OperatorCall) -> Operand:
    return ops.softmax(ops.scale(call.x, call.option("beta", 1)), [-1])


@reads("LOG_SOFTMAX")
def log_softmax(call: OperatorCall) -> Operand:
    return ops.softmax(call.x, [-1], is_log=True)


@reads("L2_NORMALIZATION")
def unit_length(call: OperatorCall) -> Operand:
    return with_fused_activation(call, ops.unit_length(call.x, [-1], LEAST_SQUARED_LENGTH))
