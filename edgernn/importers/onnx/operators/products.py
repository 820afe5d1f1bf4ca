"""Products of matrices."""

from edgernn.importers import ops
from edgernn.importers.onnx.nodes import OnnxNode
from edgernn.importers.onnx.operators.table import operator
from edgernn.importers.ops import Operand


@operator("MatMul")
def matmul(node: OnnxNode) -> Operand:
    return ops.matmul(*node.operands())


@operator("Gemm")
def gemm(node: OnnxNode) -> Operand:
    """Gemm(a, b, c) -> alpha * a @ b + beta * c, where a and b may be transposed first."""
    a, b = node.operand(0), node.operand(1)
    a = ops.transpose(a) if node.option("transA") else a
    b = ops.transpose(b) if node.option("transB") else b
    product = ops.matmul(a, ops.scale(b, node.option("alpha", 1)))
    return ops.arithmetic("add", product, ops.scale(node.operand(2, 0), node.option("beta", 1)))


@operator("Einsum")
def einsum(node: OnnxNode) -> Operand:
    return ops.einsum(node.option("equation"), *node.operands())
