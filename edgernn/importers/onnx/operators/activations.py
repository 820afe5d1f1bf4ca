"""Functions of each element by itself."""

from edgernn.importers import ops
from edgernn.importers.onnx.nodes import OnnxNode
from edgernn.importers.onnx.operators.table import operator
from edgernn.importers.ops import Operand
from edgernn.importers.refusals import Unsupported
from edgernn.importers.tensors.functions import hard_sigmoid_named

SELU_ALPHA, SELU_GAMMA = 1.6732632, 1.050701


@operator("Abs", "Erf", "Exp", "Log", "Mish", "Relu", "Sigmoid", "Softplus", "Softsign", "Tanh")
def function_of_that_name(node: OnnxNode) -> Operand:
    return ops.function(node.kind.lower(), node.x)


@operator("Celu")
def celu(node: OnnxNode) -> Operand:
    """Celu(x) -> alpha * elu(x / alpha)"""
    alpha = node.option("alpha", 1)
    return ops.scale(ops.function("elu", ops.scale(node.x, 1 / alpha)), alpha)


@operator("Elu")
def elu(node: OnnxNode) -> Operand:
    return ops.function("elu", node.x, node.option("alpha", 1))


@operator("Gelu")
def gelu(node: OnnxNode) -> Operand:
    return ops.function("gelu_tanh" if node.option("approximate") == "tanh" else "gelu", node.x)


@operator("HardSigmoid")
def hard_sigmoid(node: OnnxNode) -> Operand:
    """HardSigmoid(x) -> clip(alpha * x + beta, 0, 1), which has a name for two common slopes."""
    slope, offset = node.option("alpha", 0.2), node.option("beta", 0.5)
    name = hard_sigmoid_named(slope, offset)
    return ops.function(name, node.x) if name else ops.clip(ops.scale(node.x, slope, offset), 0, 1)


@operator("HardSwish")
def hard_swish(node: OnnxNode) -> Operand:
    return ops.function("hard_swish", node.x)


@operator("LeakyRelu")
def leaky_relu(node: OnnxNode) -> Operand:
    return ops.function("leaky_relu", node.x, node.option("alpha", 0.01))


@operator("PRelu")
def prelu(node: OnnxNode) -> Operand:
    return ops.function("leaky_relu", node.x, node.weights(1))


@operator("Selu")
def selu(node: OnnxNode) -> Operand:
    """Selu(x) -> gamma * elu(x, alpha)"""
    y = ops.function("elu", node.x, node.option("alpha", SELU_ALPHA))
    return ops.scale(y, node.option("gamma", SELU_GAMMA))


@operator("Dropout")
def dropout(node: OnnxNode) -> Operand:
    is_training = node.number(2, False)
    if is_training:
        raise Unsupported("drops values, as in training", "Export the model in evaluation mode.")
    return node.x
