"""Products of matrices."""

import numpy as np

from edgernn.importers import ops
from edgernn.importers.ops import Operand
from edgernn.importers.refusals import Unsupported
from edgernn.importers.tflite.operators.elementwise import fused_activation, with_fused_activation
from edgernn.importers.tflite.operators.table import OperatorCall, reads


def with_layer_activation(call: OperatorCall, y: Operand) -> Operand:
    """For a dense layer or a convolution.

    A quantizing converter may drop their relu, since the result's range starts at 0 anyway.
    """
    if fused_activation(call) == "NONE" and call.result.is_quantized:
        low, high = call.result.limits
        if low == 0:
            return ops.function("relu6" if np.isclose(high, 6) else "relu", y)
    return with_fused_activation(call, y)


@reads("FULLY_CONNECTED")
def fully_connected(call: OperatorCall) -> Operand:
    """Unless it keeps the axes, its input is first cut into rows as wide as the weights."""
    if call.option("weightsFormat"):
        raise Unsupported("has shuffled weights")
    weights, bias = call.weights(1), call.weights(2, default=0)
    x = call.x if call.option("keepNumDims") else ops.reshape(call.x, [-1, weights.shape[1]])
    return with_layer_activation(call, ops.dense(x, weights, bias))


@reads("BATCH_MATMUL")
def matmul(call: OperatorCall) -> Operand:
    left, right = call.inputs
    if call.option("adjX"):
        left = ops.swap_axes(left, -1, -2)
    if call.option("adjY"):
        right = ops.swap_axes(right, -1, -2)
    return ops.matmul(left, right)
