"""The float form of each quantized operator.

In the docstrings, `xq` is a tensor of integers with its scale and zero point, and `x` is what it
stands for.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
import onnx
from onnx import NodeProto, TensorProto

from edgernn.importers.onnx.files import attributes_of
from edgernn.importers.onnx.quantized.builder import TwinBuilder
from edgernn.importers.onnx.quantized.grids import Grid, NotFollowed

INTEGER_PRODUCTS = {"MatMulInteger": "MatMul", "ConvInteger": "Conv"}
CHANNEL_AXES = {"MatMul": -1, "Conv": 0}  # along which the weights' scales lie


def quantize(build: TwinBuilder, node: NodeProto) -> None:
    """`xq = QuantizeLinear(x)` becomes `x`. A constant keeps its rounding."""
    x, scale, zero = _inputs(node, 3)
    grid = build.fixed_grid(scale, zero, *_layout(node))
    unstated_type = attributes_of(node).get("output_dtype") or TensorProto.UINT8
    number_type = build.number_type(zero) if zero else unstated_type
    if build.is_constant(x):
        rounded = grid.real(grid.integers(build.constant(x), number_type))
        build.stands_for(node.output[0], build.add_constant(rounded), grid)
    else:
        build.limit(node, x, grid, number_type)


def dynamic_quantize(build: TwinBuilder, node: NodeProto) -> None:
    """`xq = DynamicQuantizeLinear(x)` becomes `x`."""
    build.stands_for(node.output[0], node.input[0], None)


def dequantize(build: TwinBuilder, node: NodeProto) -> None:
    """`DequantizeLinear(xq)` becomes `x`, which for constant integers is a float weight."""
    build.replace(node, _real(build, _inputs(node, 3), *_layout(node)))


def scaled_integer_product(build: TwinBuilder, node: NodeProto) -> None:
    """`Cast(MatMulInteger(xq, wq)) * (x_scale * w_scale)` becomes `MatMul(x, w)`.

    ConvInteger becomes Conv in the same way. Any other Mul stays.
    """
    for cast, scales in (map(build.maker, node.input), map(build.maker, node.input[::-1])):
        product = build.maker(cast.input[0]) if cast.op_type == "Cast" else NodeProto()
        if product.op_type in INTEGER_PRODUCTS and scales.op_type == "Mul":
            kind = INTEGER_PRODUCTS[product.op_type]
            x, w, x_zero, w_zero = _inputs(product, 4)
            # A scale that is measured on x comes from the same node as x's zero point.
            is_swapped = x_zero in build.maker(scales.input[1]).output[2:]
            x_scale, w_scale = scales.input[::-1] if is_swapped else scales.input
            operands = [
                _real(build, [x, x_scale, x_zero], axis=-2),
                _real(build, [w, w_scale, w_zero], CHANNEL_AXES[kind]),
            ]
            build.replace(node, build.add(kind, operands, _name(product), **attributes_of(product)))
            return
    build.keep(node)


def dynamic_quantize_matmul(build: TwinBuilder, node: NodeProto) -> None:
    """`DynamicQuantizeMatMul(x, wq, bias)` becomes `MatMul(x, w) + bias`."""
    x, *weights, bias = _inputs(node, 5)
    _replace_by_dense(build, node, x, _real(build, weights, axis=-1), bias)


def matmul_integer_to_float(build: TwinBuilder, node: NodeProto) -> None:
    """`MatMulIntegerToFloat(xq, wq, bias)` becomes `MatMul(x, w) + bias`."""
    x, w, x_scale, w_scale, x_zero, w_zero, bias = _inputs(node, 7)
    x = _real(build, [x, x_scale, x_zero], axis=-2)
    _replace_by_dense(build, node, x, _real(build, [w, w_scale, w_zero], axis=-1), bias)


def matmul_n_bits(build: TwinBuilder, node: NodeProto) -> None:
    """`MatMulNBits(x, wq, bias)` becomes `MatMul(x, w) + bias`. `wq` is packed, and transposed."""
    x, packed, scale, zero, groups, bias = _inputs(node, 6)
    options = attributes_of(node)
    rows, columns, bits = options["N"], options["K"], options.get("bits", 4)
    if groups or bits not in (2, 4, 8):
        raise NotFollowed(f"has reordered weights, or weights of {bits} bits")

    def unpacked(name: str) -> np.ndarray:
        fields = build.constant(name).reshape(rows, -1, 1) >> np.arange(0, 8, bits)
        return fields.reshape(rows, -1) % (1 << bits)

    zeros = np.array(1 << (bits - 1))
    if zero:
        is_packed = build.constant(zero).dtype == np.uint8
        zeros = unpacked(zero) if is_packed else build.constant(zero).reshape(rows, -1)
    grid = Grid(build.constant(scale).reshape(rows, -1), zeros, 1, options["block_size"])
    weights = grid.real(unpacked(packed)[:, :columns]).T
    _replace_by_dense(build, node, x, build.add_constant(weights), bias)


def dynamic_quantize_lstm(build: TwinBuilder, node: NodeProto) -> None:
    """`DynamicQuantizeLSTM(x, wq, rq, ...)` becomes `LSTM(x, w, r, ...)`.

    Its weights are (directions, inputs, gates), where LSTM's are (directions, gates, inputs).
    """
    x, w, r, *others, w_scale, w_zero, r_scale, r_zero = _inputs(node, 12)

    def weights(name: str, scale: str, zero: str) -> str:
        integers, grid = build.constant(name), build.fixed_grid(scale, zero)
        shape = (len(integers), 1, -1)  # a scale for each direction, or for each gate of each
        grid = Grid(grid.scale.reshape(shape), grid.zero.reshape(shape))
        return build.add_constant(grid.real(integers).swapaxes(1, 2))

    inputs = [x, weights(w, w_scale, w_zero), weights(r, r_scale, r_zero), *others]
    options = attributes_of(node)
    build.keep(onnx.helper.make_node("LSTM", inputs, node.output, _name(node), **options))


def qlinear_conv(build: TwinBuilder, node: NodeProto) -> None:
    """`yq = QLinearConv(xq, wq, biasq)` becomes `y = Conv(x, w, bias)`."""
    inputs = _inputs(node, 9)
    x, w, result, bias = inputs[:3], inputs[3:6], inputs[6:8], inputs[8]
    operands = [_real(build, x), _real(build, w, CHANNEL_AXES["Conv"]), *_bias(build, bias, x, w)]
    _add_quantized(build, node, operands, result)


def qlinear_matmul(build: TwinBuilder, node: NodeProto) -> None:
    """`yq = QLinearMatMul(xq, wq)` becomes `y = MatMul(x, w)`."""
    inputs = _inputs(node, 8)
    operands = [_real(build, inputs[:3], axis=-2), _real(build, inputs[3:6], axis=-1)]
    _add_quantized(build, node, operands, inputs[6:])


def qgemm(build: TwinBuilder, node: NodeProto) -> None:
    """`yq = QGemm(xq, wq, biasq)` becomes `y = Gemm(x, w, bias)`. Its alpha scales the bias too."""
    inputs, options = _inputs(node, 9), attributes_of(node)
    x, w, bias, (scale, zero) = inputs[:3], inputs[3:6], inputs[6], inputs[7:]
    axis = 0 if options.get("transB") else 1
    operands = [_real(build, x), _real(build, w, axis), *_bias(build, bias, x, w)]
    y = build.add("Gemm", operands, _name(node), **options, beta=options.get("alpha", 1.0))
    if scale:
        _limit(build, node, y, [scale, zero])
    else:
        build.replace(node, y)


def qlinear_binary(build: TwinBuilder, node: NodeProto) -> None:
    """`yq = QLinearAdd(aq, bq)` becomes `y = Add(a, b)`, and QLinearMul becomes Mul."""
    inputs = _inputs(node, 8)
    _add_quantized(build, node, [_real(build, inputs[:3]), _real(build, inputs[3:6])], inputs[6:])


def qlinear_unary(build: TwinBuilder, node: NodeProto) -> None:
    """`yq = QLinearSigmoid(xq)` becomes `y = Sigmoid(x)`, and so for softmax, pools and others."""
    inputs = _inputs(node, 5)
    _add_quantized(build, node, [_real(build, inputs[:3])], inputs[3:])


def qlinear_concat(build: TwinBuilder, node: NodeProto) -> None:
    """`yq = QLinearConcat(aq, bq, ...)` becomes `y = Concat(a, b, ...)`."""
    inputs = list(node.input)
    parts = [_real(build, inputs[start : start + 3]) for start in range(2, len(inputs), 3)]
    _add_quantized(build, node, parts, inputs[:2])


def qlinear_where(build: TwinBuilder, node: NodeProto) -> None:
    """`yq = QLinearWhere(condition, aq, bq)` becomes `y = Where(condition, a, b)`."""
    condition, *inputs = _inputs(node, 9)
    operands = [condition, _real(build, inputs[:3]), _real(build, inputs[3:6])]
    _add_quantized(build, node, operands, inputs[6:])


def without_scale(build: TwinBuilder, node: NodeProto) -> None:
    """`Shape(xq)` becomes `Shape(x)`, and so for Size and ArgMax."""
    x = build.real_if_quantized(node.input[0])
    options = attributes_of(node)
    build.keep(onnx.helper.make_node(node.op_type, [x], node.output, node.name, **options))


RULES: dict[str, Callable[[TwinBuilder, NodeProto], None]] = {
    **dict.fromkeys(["ArgMax", "Shape", "Size"], without_scale),
    **dict.fromkeys(["QLinearAdd", "QLinearMul"], qlinear_binary),
    **dict.fromkeys(["QLinearLeakyRelu", "QLinearSigmoid", "QLinearSoftmax"], qlinear_unary),
    **dict.fromkeys(["QLinearAveragePool", "QLinearGlobalAveragePool"], qlinear_unary),
    "DequantizeLinear": dequantize,
    "DynamicQuantizeLinear": dynamic_quantize,
    "DynamicQuantizeLSTM": dynamic_quantize_lstm,
    "DynamicQuantizeMatMul": dynamic_quantize_matmul,
    "MatMulIntegerToFloat": matmul_integer_to_float,
    "MatMulNBits": matmul_n_bits,
    "Mul": scaled_integer_product,
    "QGemm": qgemm,
    "QLinearConcat": qlinear_concat,
    "QLinearConv": qlinear_conv,
    "QLinearMatMul": qlinear_matmul,
    "QLinearWhere": qlinear_where,
    "QuantizeLinear": quantize,
}


def _inputs(node: NodeProto, count: int) -> list[str]:
    """With "" for each that is left out."""
    return [*node.input, *[""] * count][:count]


def _layout(node: NodeProto) -> tuple[int, int]:
    options = attributes_of(node)
    return options.get("axis", 1), options.get("block_size", 0)


def _name(node: NodeProto) -> str:
    """As in the float model that onnxruntime quantized."""
    return node.name.removesuffix("_quant")


def _real(build: TwinBuilder, quantized: list[str], axis: int = 1, block: int = 0) -> str:
    integers, scale, zero = quantized
    return build.real(integers, build.grid(scale, zero, axis, block))


def _bias(build: TwinBuilder, bias: str, x: list[str], w: list[str]) -> list[str]:
    """As a list of one input or none. Its scale is that of the products which it is added to."""
    if not bias:
        return []
    grid = build.fixed_grid(w[1], "", axis=-1)
    return [build.real(bias, replace(grid, scale=grid.scale * build.constant(x[1]).reshape(())))]


def _replace_by_dense(build: TwinBuilder, node: NodeProto, x: str, weights: str, bias: str) -> None:
    y = build.add("MatMul", [x, weights], _name(node))
    build.replace(node, build.add("Add", [y, bias], f"{_name(node)}_Add") if bias else y)


def _add_quantized(
    build: TwinBuilder, node: NodeProto, operands: list[str], result: list[str]
) -> None:
    """The float operator of a QLinear one. `result` names its scale and its zero point."""
    options: dict[str, Any] = attributes_of(node)
    options.pop("opset", None)  # QLinearSoftmax repeats the model's
    if options.pop("channels_last", 0):
        raise NotFollowed("has its channels last, as onnxruntime arranges them for one processor")
    y = build.add(node.op_type.removeprefix("QLinear"), operands, _name(node), **options)
    _limit(build, node, y, result)


def _limit(build: TwinBuilder, node: NodeProto, y: str, result: list[str]) -> None:
    scale, zero = result
    if not zero:
        raise NotFollowed("has no zero point, which would tell the type of its integers")
    build.limit(node, y, build.fixed_grid(scale, zero), build.number_type(zero))
