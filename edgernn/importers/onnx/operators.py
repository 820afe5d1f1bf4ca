"""What each ONNX operator that computes means, as operations on a tape."""

from collections.abc import Callable
from functools import reduce
from typing import Any

import numpy as np
import onnx

from edgernn.importers.lowering import frames
from edgernn.importers.lowering.builder import Unsupported
from edgernn.importers.lowering.ids import Operand, Traced
from edgernn.importers.lowering.sliding import Window
from edgernn.importers.onnx.calls import Call
from edgernn.importers.tracing import operations as ops
from edgernn.importers.tracing.contractions import einsum

ARITHMETIC: dict[str, ops.Arithmetic] = {
    "Add": "add",
    "Sum": "add",
    "Sub": "subtract",
    "Mul": "multiply",
    "Div": "divide",
    "Max": "maximum",
    "Min": "minimum",
}
# Each operator's function, and the default of its alpha or its exponent.
FUNCTIONS: dict[str, tuple[str, float]] = {
    **{name: (name.lower(), 1) for name in ("Abs", "Elu", "Erf", "Exp", "Log", "Mish", "Relu")},
    **{name: (name.lower(), 1) for name in ("Sigmoid", "Softplus", "Softsign", "Tanh")},
    "HardSwish": ("hard_swish", 1),
    "LeakyRelu": ("leaky_relu", 0.01),
    "Reciprocal": ("power", -1),
    "Sqrt": ("power", 0.5),
}
REDUCTIONS: dict[str, frames.Reduction] = {
    **dict.fromkeys(["ReduceMax", "GlobalMaxPool"], "max"),
    **dict.fromkeys(["ReduceMean", "GlobalAveragePool"], "mean"),
    "ReduceMin": "min",
    "ReduceSum": "sum",
}
CHOICES: dict[str, Callable[..., np.ndarray]] = {
    "Greater": np.greater,
    "GreaterOrEqual": np.greater_equal,
    "Less": np.less,
    "LessOrEqual": np.less_equal,
    "Where": np.where,
}
SELU_ALPHA, SELU_GAMMA = 1.6732632, 1.050701


def _product(call: Call) -> Operand:
    options, tape = call.attributes, call.tape
    a, b = (
        ops.moved(call.operand(index), np.transpose) if options.get(key) else call.operand(index)
        for index, key in enumerate(["transA", "transB"])
    )
    b, addend = ops.scale(tape, b, options.get("alpha", 1), 0), call.operand(2, 0)
    addend = ops.scale(tape, addend, options.get("beta", 1), 0)
    return ops.arithmetic(tape, "add", ops.product(tape, a, b), addend)


def _einsum(call: Call) -> Operand:
    operands = map(call.operand, range(len(call.inputs)))
    return einsum(call.tape, call.attributes["equation"].decode(), *operands)


def _arithmetic(call: Call) -> Operand:
    operands = map(call.operand, range(len(call.inputs)))
    return reduce(lambda a, b: ops.arithmetic(call.tape, ARITHMETIC[call.kind], a, b), operands)


def _function(call: Call) -> Operand:
    name, default = FUNCTIONS[call.kind]
    return ops.function(call.tape, name, call.x, call.attributes.get("alpha", default))


def _hard_sigmoid(call: Call) -> Operand:
    slope, offset = call.attributes.get("alpha", 0.2), call.attributes.get("beta", 0.5)
    if name := frames.hard_sigmoid(slope, offset):
        return ops.function(call.tape, name, call.x)
    return ops.clip(call.tape, ops.scale(call.tape, call.x, slope, offset), 0, 1)


def _choice(call: Call) -> Operand:
    return ops.choose(call.tape, CHOICES[call.kind], *map(call.operand, range(len(call.inputs))))


def _celu(call: Call) -> Operand:
    tape, alpha = call.tape, call.attributes.get("alpha", 1)
    return ops.scale(
        tape, ops.function(tape, "elu", ops.scale(tape, call.x, 1 / alpha, 0)), alpha, 0
    )


def _selu(call: Call) -> Operand:
    y = ops.function(call.tape, "elu", call.x, call.attributes.get("alpha", SELU_ALPHA))
    return ops.scale(call.tape, y, call.attributes.get("gamma", SELU_GAMMA), 0)


def _gelu(call: Call) -> Operand:
    is_tanh = call.attributes.get("approximate") == b"tanh"
    return ops.function(call.tape, "gelu_tanh" if is_tanh else "gelu", call.x)


def _clip(call: Call) -> Operand:
    return ops.clip(
        call.tape, call.x, call.option("min", 1, -np.inf), call.option("max", 2, np.inf)
    )


def _softmax(call: Call) -> Operand:
    axes = [call.attributes.get("axis", -1)]
    if call.operator_set < 13:  # it then took all the axes from `axis` on as one
        axes = list(range(len(call.shape))[call.attributes.get("axis", 1) :])
    return ops.across(
        call.tape, "softmax" if call.kind == "Softmax" else "log_softmax", call.x, axes
    )


def _cast(call: Call) -> Operand:
    given, like = call.inputs[0], call.input(1)
    if isinstance(like, Traced):
        target = "float32" if like.numbers == "real" else "int64"
    elif like is not None:
        target = np.asarray(like).dtype.name
    else:
        target = onnx.helper.tensor_dtype_to_np_dtype(call.attributes["to"]).name
    return ops.cast(given, target) if isinstance(given, Traced) else np.asarray(given, target)


def _batch_normalization(call: Call) -> Operand:
    """tf2onnx spells layer normalization as this, with statistics that it computes."""
    tape, shape = call.tape, (-1, *[1] * (len(call.shape) - 2))
    gamma, beta = (call.weights(index).reshape(shape) for index in (1, 2))
    mean, variance = (
        ops.moved(call.operand(index), lambda x: x.reshape(shape)) for index in (3, 4)
    )
    epsilon = call.attributes.get("epsilon", 1e-5)
    if not isinstance(mean, Traced) and not isinstance(variance, Traced):
        return ops.scale(
            tape, call.x, *frames.normalization_terms(mean, variance, epsilon, gamma, beta)
        )
    gain = ops.function(tape, "power", ops.scale(tape, variance, 1, epsilon), -0.5)
    centred = ops.arithmetic(tape, "subtract", call.x, mean)
    return ops.scale(tape, ops.arithmetic(tape, "multiply", centred, gain), gamma, beta)


def _layer_normalization(call: Call) -> Operand:
    axes = range(len(call.shape))[call.attributes.get("axis", -1) :]
    y = ops.across(call.tape, "standardize", call.x, axes, call.attributes.get("epsilon", 1e-5))
    return ops.scale(call.tape, y, call.weights(1), call.weights(2, 0))


def _dropout(call: Call) -> Operand:
    if call.weights(2, False).any():
        raise Unsupported("drops values, as in training. Export the model in evaluation mode")
    return call.x


def _embedding(call: Call) -> Operand:
    table, tokens = call.weights(0), call.operand(1)
    if table.ndim != 2 or call.attributes.get("axis", 0) or not isinstance(tokens, Traced):
        raise Unsupported("must pick rows of a table")
    return ops.embed(call.tape, tokens, table)


def _windowed(call: Call) -> Operand:
    options, count = call.attributes, len(call.shape) - 2
    taps = call.weights(1).shape[2:] if call.kind == "Conv" else options["kernel_shape"]
    pads: Any = map(tuple, np.reshape(options.get("pads", [0, 0] * count), (2, -1)).T.tolist())
    pads = ["same"] * count if options.get("auto_pad") == b"SAME_UPPER" else pads
    steps = (options.get(key, [1] * count) for key in ("strides", "dilations"))
    along = [Window(*own) for own in zip(taps, *steps, pads, strict=True)]
    if call.kind == "Conv":
        return ops.convolve(call.tape, call.x, call.weights(1), call.weights(2, 0), along)
    counts_padding = bool(options.get("count_include_pad"))
    return ops.pool(call.tape, call.x, along, call.kind == "MaxPool", counts_padding)


def _transposed_convolution(call: Call) -> Operand:
    """A convolution with the taps reversed, of the input with zeros between its elements."""
    options, kernel, count = call.attributes, call.weights(1), len(call.shape) - 2
    if "output_shape" in options or options.get("auto_pad", b"NOTSET") != b"NOTSET":
        raise Unsupported("works out its own padding")
    strides, dilations = (
        np.array(options.get(key, [1] * count)) for key in ("strides", "dilations")
    )
    widths = (np.array(kernel.shape[2:]) - 1) * dilations - np.reshape(
        options.get("pads", [0, 0] * count), (2, -1)
    )
    widths[1] += np.add(options.get("output_padding", 0), 1 - strides)
    x = call.x
    for axis, stride in enumerate(strides.tolist(), 2):
        x = ops.spread_out(x, stride, axis)
    x = ops.pad(call.tape, x, np.pad(widths.T, ((2, 0), (0, 0))), "constant")
    groups = kernel.reshape(options.get("group", 1), -1, *kernel.shape[1:])
    turned = np.flip(np.concatenate(list(groups.swapaxes(1, 2))), tuple(range(2, kernel.ndim)))
    along = [
        Window(taps, 1, own) for taps, own in zip(kernel.shape[2:], dilations.tolist(), strict=True)
    ]
    return ops.convolve(call.tape, x, turned, call.weights(2, 0), along)


def _reduction(call: Call) -> Operand:
    axes = call.option("axes", 1, [])
    if not axes and call.attributes.get("noop_with_empty_axes"):
        return call.x
    axes = axes or range(2 * call.kind.startswith("Global"), len(call.shape))
    x, tape, keeps_axes = call.x, call.tape, bool(call.attributes.get("keepdims", 1))
    if call.kind in REDUCTIONS:
        return ops.reduce(tape, x, axes, REDUCTIONS[call.kind], keeps_axes)
    total = ops.reduce(tape, ops.function(tape, "power", x, 2), axes, "sum", keeps_axes)
    return ops.function(tape, "power", total, 0.5) if call.kind == "ReduceL2" else total


def _pad(call: Call) -> Operand:
    widths = np.zeros((len(call.shape), 2), int)
    widths[call.option("axes", 3, range(len(widths)))] = np.reshape(
        call.option("pads", 1), (2, -1)
    ).T
    mode = call.attributes.get("mode", b"constant").decode()
    return ops.pad(call.tape, call.x, widths, mode, float(np.sum(call.option("value", 2, 0))))


LOWERINGS: dict[str, Callable[[Call], Operand]] = {
    **dict.fromkeys(ARITHMETIC, _arithmetic),
    **dict.fromkeys(CHOICES, _choice),
    **dict.fromkeys(FUNCTIONS, _function),
    **dict.fromkeys([*REDUCTIONS, "ReduceL2", "ReduceSumSquare"], _reduction),
    **dict.fromkeys(["Conv", "MaxPool", "AveragePool"], _windowed),
    **dict.fromkeys(["MatMul", "Gemm"], _product),
    **dict.fromkeys(["Cast", "CastLike"], _cast),
    **dict.fromkeys(["Softmax", "LogSoftmax"], _softmax),
    "BatchNormalization": _batch_normalization,
    "Celu": _celu,
    "Clip": _clip,
    "ConvTranspose": _transposed_convolution,
    "Dropout": _dropout,
    "Einsum": _einsum,
    "Gather": _embedding,
    "Gelu": _gelu,
    "HardSigmoid": _hard_sigmoid,
    "LayerNormalization": _layer_normalization,
    "Neg": lambda call: ops.scale(call.tape, call.x, -1, 0),
    "Not": lambda call: ops.scale(call.tape, call.x, -1, 1),  # of a comparison, which gives 0 or 1
    "Pad": _pad,
    "Pow": lambda call: ops.function(call.tape, "power", call.x, call.weights(1)),
    "PRelu": lambda call: ops.function(call.tape, "leaky_relu", call.x, call.weights(1)),
    "Selu": _selu,
}
