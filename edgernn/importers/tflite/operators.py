"""What each TFLite operator that computes means, as operations on a tape."""

from collections.abc import Callable
from functools import partial, reduce

import numpy as np
from ai_edge_litert import schema_py_generated as schema

from edgernn.importers.lowering import frames
from edgernn.importers.lowering.builder import Unsupported
from edgernn.importers.lowering.ids import Operand, Traced
from edgernn.importers.lowering.sliding import Window
from edgernn.importers.tflite.calls import Call
from edgernn.importers.tflite.files import names_in
from edgernn.importers.tracing import operations as ops
from edgernn.importers.tracing.tape import Tape

ARITHMETIC: dict[str, ops.Arithmetic] = {
    "ADD": "add",
    "ADD_N": "add",
    "SUB": "subtract",
    "MUL": "multiply",
    "DIV": "divide",
    "MAXIMUM": "maximum",
    "MINIMUM": "minimum",
}
COMPARISONS = ("GREATER", "GREATER_EQUAL", "LESS", "LESS_EQUAL")
FUNCTIONS = {
    **{name: name.lower() for name in ("ABS", "ELU", "EXP", "HARD_SWISH", "LOG", "RELU", "RELU6")},
    "Erf": "erf",
    "LOGISTIC": "sigmoid",
    "NONE": "linear",
    "TANH": "tanh",
    **{name: name.lower() for name in ("Selu", "Softplus", "Softsign")},  # TensorFlow's own
}
BOUNDS = {"RELU_0_TO_1": (0, 1), "RELU_N1_TO_1": (-1, 1)}
POWERS = {"RSQRT": -0.5, "SQRT": 0.5, "SQUARE": 2}
REDUCTIONS: dict[str, frames.Reduction] = {
    "MEAN": "mean",
    "REDUCE_MAX": "max",
    "REDUCE_MIN": "min",
    "SUM": "sum",
}
FUSED = names_in(schema.ActivationFunctionType)


def activate(tape: Tape, name: str, x: Operand) -> Operand:
    if name in BOUNDS:
        return ops.clip(tape, x, *BOUNDS[name])
    return ops.function(tape, FUNCTIONS[name], x)


def fused_function(call: Call) -> str:
    return FUSED[call.option("fusedActivationFunction")]


def _clamped(call: Call, y: Operand) -> Operand:
    """A quantizing converter may drop a relu, since the result's range starts at 0 anyway."""
    result = call.operator.outputs[0]
    if not result.scale.size or fused_function(call) != "NONE" or result.limits[0]:
        return y
    return activate(call.tape, "RELU6" if np.isclose(result.limits[1], 6) else "RELU", y)


def _arithmetic(call: Call) -> Operand:
    y = reduce(partial(ops.arithmetic, call.tape, ARITHMETIC[call.kind]), call.inputs)
    is_whole = not isinstance(y, Traced) and np.asarray(call.x).dtype.kind == "i"
    return np.asarray(y, int) if is_whole else y


def _fully_connected(call: Call) -> Operand:
    weights = call.weights(1)
    if call.option("weightsFormat"):
        raise Unsupported("has shuffled weights")
    leading = call.shape[:-1] if call.option("keepNumDims") else (-1,)
    x = ops.moved(call.x, lambda own: own.reshape(*leading, weights.shape[1]))
    return _clamped(call, ops.dense(call.tape, x, weights, call.weights(2, 0)))


def _product(call: Call) -> Operand:
    a, b = (
        ops.moved(x, lambda own: own.swapaxes(-1, -2)) if call.option(key) else x
        for x, key in zip(call.inputs, ("adjX", "adjY"), strict=True)
    )
    return ops.product(call.tape, a, b)


def _windowed(call: Call) -> Operand:
    is_pooling = "POOL" in call.kind
    taps = (
        map(call.option, ("filterHeight", "filterWidth"))
        if is_pooling
        else call.weights(1).shape[1:3]
    )
    along = [
        Window(
            size,
            call.option(f"stride{axis}"),
            call.option(f"dilation{axis}Factor", 1),
            "valid" if call.option("padding") else "same",
        )
        for size, axis in zip(taps, "HW", strict=True)
    ]
    is_1d = call.has(3) and len(call.shape) == 3
    x = ops.moved(call.x, lambda own: (own[:, None] if is_1d else own).transpose(0, 3, 1, 2))
    if call.has(3):  # as patterns.py makes it. What was padded only to fill the phases is cropped
        pads = np.subtract(call.constant(4), call.constant(5)).tolist()
        along[is_1d:] = [
            Window(own.taps, 1, dilation, (before, after))
            for own, dilation, (before, after) in zip(
                along[is_1d:], call.integers(3), pads, strict=True
            )
        ]
    if is_pooling:
        y = ops.pool(call.tape, x, along, call.kind == "MAX_POOL_2D")
    else:
        order = (0, 3, 1, 2) if call.kind == "CONV_2D" else (3, 0, 1, 2)
        y = ops.convolve(call.tape, x, call.weights(1).transpose(order), call.weights(2, 0), along)
    turned = ops.moved(y, lambda own: np.moveaxis(own[:, :, 0] if is_1d else own, 1, -1))
    return turned if is_pooling else _clamped(call, turned)


def _cast(call: Call) -> Operand:
    target = call.operator.outputs[0].dtype
    return ops.cast(call.x, target) if isinstance(call.x, Traced) else np.asarray(call.x, target)


def _softmax(call: Call) -> Operand:
    x = ops.scale(call.tape, call.x, call.option("beta", 1), 0)
    return ops.across(call.tape, "softmax" if call.kind == "SOFTMAX" else "log_softmax", x, [-1])


def _squared_difference(call: Call) -> Operand:
    return ops.function(call.tape, "power", ops.arithmetic(call.tape, "subtract", *call.inputs), 2)


LOWERINGS: dict[str, Callable[[Call], Operand]] = {
    **dict.fromkeys(ARITHMETIC, _arithmetic),
    **dict.fromkeys(
        COMPARISONS,
        lambda call: ops.choose(call.tape, getattr(np, call.kind.lower()), *call.inputs),
    ),
    **dict.fromkeys([*FUNCTIONS, *BOUNDS], lambda call: activate(call.tape, call.kind, call.x)),
    **dict.fromkeys(
        POWERS, lambda call: ops.function(call.tape, "power", call.x, POWERS[call.kind])
    ),
    **dict.fromkeys(
        REDUCTIONS,
        lambda call: ops.reduce(
            call.tape, call.x, call.integers(1), REDUCTIONS[call.kind], call.option("keepDims")
        ),
    ),
    **dict.fromkeys(["AVERAGE_POOL_2D", "CONV_2D", "DEPTHWISE_CONV_2D", "MAX_POOL_2D"], _windowed),
    **dict.fromkeys(["DEQUANTIZE", "QUANTIZE"], lambda call: call.x),
    **dict.fromkeys(["LOG_SOFTMAX", "SOFTMAX"], _softmax),
    "BATCH_MATMUL": _product,
    "CAST": _cast,
    "CONCATENATION": lambda call: ops.joined(
        call.inputs, lambda parts: np.concatenate(parts, call.option("axis"))
    ),
    "FULLY_CONNECTED": _fully_connected,
    "GELU": lambda call: ops.function(
        call.tape, "gelu_tanh" if call.option("approximate") else "gelu", call.x
    ),
    "L2_NORMALIZATION": lambda call: ops.unit_length(call.tape, call.x, [-1], 1e-12),
    "LEAKY_RELU": lambda call: ops.function(call.tape, "leaky_relu", call.x, call.option("alpha")),
    "NEG": lambda call: ops.scale(call.tape, call.x, -1, 0),
    "POW": lambda call: ops.function(call.tape, "power", call.x, call.weights(1)),
    "PRELU": lambda call: ops.function(call.tape, "leaky_relu", call.x, call.weights(1)),
    "SQUARED_DIFFERENCE": _squared_difference,
}
