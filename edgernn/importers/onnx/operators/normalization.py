"""Normalization and softmax. Those that have no `axis` take (batch, channels, ...)."""

import numpy as np

from edgernn.importers import ops
from edgernn.importers.onnx.nodes import OnnxNode
from edgernn.importers.onnx.operators.table import operator
from edgernn.importers.ops import Operand, Tensor
from edgernn.importers.refusals import Unsupported

EPSILON = 1e-5  # every normalization's default
LEAST_NORM = 1e-12  # keeps LpNormalization from dividing by zero


def _by_channel(values: Operand, x: Operand) -> Operand:
    """In a shape that broadcasts along the second axis of x."""
    return ops.reshape(values, [-1, *[1] * (x.ndim - 2)])


def _scaled_by_channel(x: Operand, node: OnnxNode) -> Operand:
    """With the node's gain and offset."""
    shape = (-1, *[1] * (x.ndim - 2))
    return ops.scale(x, node.weights(1).reshape(shape), node.weights(2).reshape(shape))


def _axes_from(axis: int, x: Operand) -> range:
    return range(ops.counted_axis(axis, x.ndim), x.ndim)


@operator("BatchNormalization", only={"spatial": (1,), "training_mode": (0,)})
def batch_normalization(node: OnnxNode) -> Operand:
    """tf2onnx also spells layer normalization as this, with statistics that it computes."""
    x, epsilon = node.x, node.option("epsilon", EPSILON)
    gain, offset, mean, variance = (_by_channel(node.operand(index), x) for index in (1, 2, 3, 4))
    inverse_spread = ops.function("power", ops.scale(variance, 1, epsilon), -0.5)
    if any(isinstance(term, Tensor) for term in (gain, offset, mean, variance)):
        centred = ops.arithmetic("subtract", x, mean)
        return _scaled_by_channel(ops.arithmetic("multiply", centred, inverse_spread), node)
    factor = np.asarray(gain) * np.asarray(inverse_spread)
    return ops.scale(x, factor, np.asarray(offset) - np.asarray(mean) * factor)


@operator("LayerNormalization")
def layer_normalization(node: OnnxNode) -> Operand:
    axes = _axes_from(node.option("axis", -1), node.x)
    y = ops.normalize(node.x, axes, node.option("epsilon", EPSILON))
    return ops.scale(y, node.weights(1), node.weights(2, 0))


@operator("InstanceNormalization")
def instance_normalization(node: OnnxNode) -> Operand:
    """Each channel by itself. PyTorch writes GroupNorm as this, between two reshapes."""
    y = ops.normalize(node.x, _axes_from(2, node.x), node.option("epsilon", EPSILON))
    return _scaled_by_channel(y, node)


@operator("GroupNormalization")
def group_normalization(node: OnnxNode) -> Operand:
    """Operator set 18 has a gain and an offset for each group, and 21 for each channel."""
    x, groups = node.x, node.option("num_groups")
    if x.ndim < 2 or groups < 1:
        raise Unsupported(f"makes {groups} groups of the channels of the shape {x.shape}")
    grouped = ops.reshape(x, [x.shape[0], groups, x.shape[1] // groups, *x.shape[2:]])
    y = ops.normalize(grouped, _axes_from(2, grouped), node.option("epsilon", EPSILON))
    if node.weights(1).size == groups:
        return ops.reshape(_scaled_by_channel(y, node), x.shape)
    return _scaled_by_channel(ops.reshape(y, x.shape), node)


@operator("LpNormalization", only={"p": (1, 2)})
def lp_normalization(node: OnnxNode) -> Operand:
    """x over its norm along one axis. A vector of zeros stays zeros."""
    x, axes = node.x, [node.option("axis", -1)]
    if node.option("p", 2) == 2:
        return ops.unit_length(x, axes, LEAST_NORM**2)
    norm = ops.reduce(ops.function("abs", x), axes, "sum", keeps_axes=True)
    return ops.arithmetic("divide", x, ops.arithmetic("maximum", norm, np.array(LEAST_NORM)))


@operator("Softmax", "LogSoftmax")
def softmax(node: OnnxNode) -> Operand:
    """Before operator set 13, it takes all the axes from `axis` on as one."""
    if node.operator_set < 13:
        axes = list(_axes_from(node.option("axis", 1), node.x))
    else:
        axes = [node.option("axis", -1)]
    return ops.softmax(node.x, axes, is_log=node.kind == "LogSoftmax")
