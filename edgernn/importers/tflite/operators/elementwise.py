"""Operators that treat each element by itself: functions, arithmetic, comparisons and casts."""

from functools import partial, reduce

import numpy as np
from ai_edge_litert import schema_py_generated as schema

from edgernn.importers import ops
from edgernn.importers.ops import Operand
from edgernn.importers.refusals import Unsupported
from edgernn.importers.tflite.files import names_in
from edgernn.importers.tflite.operators.table import OperatorCall, reads

FUNCTIONS = {
    "ABS": "abs",
    "ELU": "elu",
    "EXP": "exp",
    "HARD_SWISH": "hard_swish",
    "LOG": "log",
    "LOGISTIC": "sigmoid",
    "RELU": "relu",
    "RELU6": "relu6",
    "TANH": "tanh",
    # TensorFlow's operators, in a file that was converted with SELECT_TF_OPS.
    "Erf": "erf",
    "Selu": "selu",
    "Softplus": "softplus",
    "Softsign": "softsign",
}
BOUNDS = {"RELU_0_TO_1": (0, 1), "RELU_N1_TO_1": (-1, 1)}
EXPONENTS = {"RSQRT": -0.5, "SQRT": 0.5, "SQUARE": 2}
ARITHMETIC: dict[str, ops.Arithmetic] = {
    "ADD": "add",
    "ADD_N": "add",
    "SUB": "subtract",
    "MUL": "multiply",
    "MAXIMUM": "maximum",
    "MINIMUM": "minimum",
    # True is 1, and false is 0.
    "LOGICAL_AND": "minimum",
    "LOGICAL_OR": "maximum",
}
COMPARISONS: dict[str, np.ufunc] = {
    "EQUAL": np.equal,
    "NOT_EQUAL": np.not_equal,
    "GREATER": np.greater,
    "GREATER_EQUAL": np.greater_equal,
    "LESS": np.less,
    "LESS_EQUAL": np.less_equal,
}
FUSED_ACTIVATIONS = names_in(schema.ActivationFunctionType)


def fused_activation(call: OperatorCall) -> str:
    return FUSED_ACTIVATIONS.get(call.option("fusedActivationFunction"), "an unknown one")


def with_fused_activation(call: OperatorCall, y: Operand) -> Operand:
    """For an operator whose options can name an activation."""
    name = fused_activation(call)
    return y if name == "NONE" else _activated(name, y)


def _activated(name: str, x: Operand) -> Operand:
    if name in BOUNDS:
        return ops.clip(x, *BOUNDS[name])
    if name not in FUNCTIONS:
        raise Unsupported(f"has an activation that edgernn does not know: {name}")
    return ops.function(FUNCTIONS[name], x)


@reads(*FUNCTIONS, *BOUNDS)
def activation(call: OperatorCall) -> Operand:
    return _activated(call.kind, call.x)


@reads("GELU")
def gelu(call: OperatorCall) -> Operand:
    return ops.function("gelu_tanh" if call.option("approximate") else "gelu", call.x)


@reads("LEAKY_RELU")
def leaky_relu(call: OperatorCall) -> Operand:
    return ops.function("leaky_relu", call.x, call.option("alpha"))


@reads("PRELU")
def parametric_relu(call: OperatorCall) -> Operand:
    return ops.function("leaky_relu", call.x, call.weights(1))


@reads(*EXPONENTS)
def root_or_square(call: OperatorCall) -> Operand:
    return ops.function("power", call.x, EXPONENTS[call.kind])


@reads("POW")
def power(call: OperatorCall) -> Operand:
    return ops.function("power", call.x, call.weights(1))


@reads("NEG")
def negative(call: OperatorCall) -> Operand:
    return ops.scale(call.x, -1)


@reads(*ARITHMETIC)
def arithmetic(call: OperatorCall) -> Operand:
    combine = partial(ops.arithmetic, ARITHMETIC[call.kind])
    return with_fused_activation(call, reduce(combine, call.inputs))


@reads("DIV")
def divide(call: OperatorCall) -> Operand:
    """Of integers, the quotient is rounded towards 0."""
    if call.result.dtype not in ("int32", "int64"):
        return with_fused_activation(call, ops.arithmetic("divide", *call.inputs))
    dividend, divisor = call.constant(0), call.constant(1)
    if np.all(dividend >= 0) and np.all(divisor > 0):
        return np.asarray(dividend // divisor)  # which keeps a Size open
    return np.asarray(dividend / divisor).astype(int)


@reads("SQUARED_DIFFERENCE")
def squared_difference(call: OperatorCall) -> Operand:
    return ops.function("power", ops.arithmetic("subtract", *call.inputs), 2)


@reads(*COMPARISONS)
def comparison(call: OperatorCall) -> Operand:
    if call.kind in ("EQUAL", "NOT_EQUAL") and _seeks_a_rounded_number(call):
        raise Unsupported(
            "looks for a number in an input that quantizing has rounded, as Masking does unless "
            "its mask_value is 0",
            "Export the float model.",
        )
    return ops.compare(COMPARISONS[call.kind], *call.inputs)


def _seeks_a_rounded_number(call: OperatorCall) -> bool:
    """Of all numbers, only 0 is sure to stay as it is when it is quantized."""
    constants = [x for x in call.inputs if not isinstance(x, ops.Tensor)]
    if len(constants) != 1 or not constants[0].any():
        return False
    tensors = [*call.operator.inputs, *call.reader.model.main.inputs]
    return any(tensor and tensor.is_quantized for tensor in tensors)


@reads("LOGICAL_NOT")
def logical_not(call: OperatorCall) -> Operand:
    return ops.compare(np.equal, call.x, np.array(0))


@reads("SELECT_V2")
def select(call: OperatorCall) -> Operand:
    return ops.where(*call.inputs)


@reads("SELECT")
def select_rows(call: OperatorCall) -> Operand:
    """Its flags may have fewer axes than its values, and then go with the first ones."""
    flags, chosen, other = call.inputs
    return ops.where(ops.expand_dims(flags, range(flags.ndim, chosen.ndim)), chosen, other)


@reads("CAST")
def cast(call: OperatorCall) -> Operand:
    source = call.operator.inputs[0]
    if source and source.dtype == "bool" and isinstance(call.x, ops.Tensor):
        return call.x  # 1 and 0 are the same in every type
    return ops.cast(call.x, call.result.dtype)


@reads("QUANTIZE", "DEQUANTIZE")
def same_numbers(call: OperatorCall) -> Operand:
    """Every tensor is read as the real numbers that it stands for."""
    return call.x
