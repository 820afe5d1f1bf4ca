"""What each ONNX operator that computes means, in terms of the lowering."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import onnx

from edgernn.importers.lowering import arrays, frames, windows
from edgernn.importers.lowering.builder import Tensor, Unsupported
from edgernn.importers.lowering.elements import (
    Elements,
    Traced,
)
from edgernn.importers.source import checked_weights

Value = Traced | np.ndarray | None  # an array is a constant, and None an input left out
TRUNCATED = "gets numbers that were cast to integers, which only an embedding's token ids may be"
ARITHMETIC = {
    "Add": "add",
    "Sub": "subtract",
    "Mul": "multiply",
    "Div": "divide",
    "Max": "maximum",
    "Min": "minimum",
}


@dataclass(frozen=True)
class Call:
    """A node and the values that it is given."""

    kind: str
    inputs: list[Value]
    attributes: dict[str, Any]
    elements: Elements
    operator_set: int

    def input(self, index: int) -> Value:
        return self.inputs[index] if index < len(self.inputs) else None

    def ids(self, index: int = 0) -> np.ndarray:
        value = self.input(index)
        if not isinstance(value, Traced):
            raise Unsupported(f"({self.kind}) must get the model's data as its input {index + 1}")
        return value.ids

    def weights(self, index: int, default: Any = None) -> np.ndarray:
        value = self.input(index)
        if isinstance(value, Traced):
            raise Unsupported(f"({self.kind}) must get a constant as its input {index + 1}")
        layer = self.elements.build.layer
        return checked_weights(np.asarray(default if value is None else value), layer)

    def operand(self, index: int, default: Any = None) -> Traced | np.ndarray:
        value = self.input(index)
        return value if isinstance(value, Traced) else self.weights(index, default)

    def integers(self, name: str, index: int, default: Any = None) -> list[int]:
        """An option that was an attribute in early operator sets, and is an input in later ones."""
        return self.weights(index, self.attributes.get(name, default)).astype(int).tolist()


def function_of(name: str, alpha: float = 0.2, beta: float = 0.5) -> frames.Function:
    plain: dict[str, frames.Function] = {"Relu": "relu", "Tanh": "tanh", "Sigmoid": "sigmoid"}
    if name in plain:
        return plain[name]
    if name == "Affine" and (alpha, beta) == (1, 0):
        return "linear"
    if name == "HardSigmoid" and (function := frames.hard_sigmoid(alpha, beta)):
        return function
    raise Unsupported(f"has the activation {name!r}, with alpha {alpha:g} and beta {beta:g}")


def _dense(call: Call) -> Traced:
    ids, kernel, options = call.ids(), call.weights(1), call.attributes
    ids, kernel = ids.T if options.get("transA") else ids, kernel * options.get("alpha", 1)
    weights = kernel if options.get("transB") else kernel.T
    if weights.ndim != 2 or weights.shape[1] != ids.shape[-1]:
        raise Unsupported(f"has weights of shape {kernel.shape} for an input of {ids.shape}")
    addend = np.atleast_2d(call.weights(2, 0) * options.get("beta", 1))
    if (addend != addend[0]).any():
        raise Unsupported("has a bias that differs from row to row")
    return arrays.dense(call.elements, ids, weights, np.broadcast_to(addend[0], len(weights)))


def _arithmetic(call: Call) -> Traced:
    operands = list(map(call.operand, range(len(call.inputs))))
    return arrays.arithmetic(call.elements, ARITHMETIC[call.kind], operands)


def _activation(call: Call) -> Traced:
    if call.kind == "LeakyRelu":
        lower = partial(frames.rectify, negative_slope=call.attributes.get("alpha", 0.01))
    else:
        lower = partial(frames.activate, function=function_of(call.kind, **call.attributes))
    return arrays.by_element(call.elements, [call.operand(0)], lower)


def _softmax(call: Call) -> Traced:
    axis, shape = call.attributes.get("axis", -1), call.ids().shape
    if call.operator_set < 13:  # it then took all the axes from `axis` on as one
        spanned = np.arange(len(shape))[call.attributes.get("axis", 1) :]
        if sum(shape[a] > 1 for a in spanned) > 1:
            raise Unsupported("is a softmax over several axes at once")
        axis = max(spanned, key=lambda a: shape[a])
    return arrays.softmax(call.elements, call.ids(), axis)


def _cast(call: Call) -> Traced:
    given, like = call.inputs[0], call.input(1)
    if not isinstance(given, Traced):
        raise Unsupported(f"({call.kind}) must get the model's data as its input 1")
    if isinstance(like, Traced):
        target = "float32" if like.numbers == "real" else "int64"
    elif like is not None:
        target = like.dtype.name
    else:
        target = onnx.helper.tensor_dtype_to_np_dtype(call.attributes["to"]).name
    if target in ("int32", "int64"):
        return replace(given, numbers="whole" if given.numbers == "whole" else "truncated")
    if target not in ("float16", "bfloat16", "float32", "float64"):
        raise Unsupported(f"casts to {target}, which changes the numbers")
    if given.numbers == "truncated":
        raise Unsupported(TRUNCATED)
    return Traced(given.ids)


def _batch_normalization(call: Call) -> Traced:
    gamma, beta, mean, variance = (
        call.weights(index).reshape(-1, *[1] * (call.ids().ndim - 2)) for index in range(1, 5)
    )
    terms = frames.normalization_terms(
        mean, variance, call.attributes.get("epsilon", 1e-5), gamma, beta
    )
    return arrays.by_element(call.elements, [call.operand(0), *terms], frames.affine)


def _layer_normalization(call: Call) -> Traced:
    ids, build = call.ids(), call.elements.build
    if call.attributes.get("axis", -1) not in (-1, ids.ndim - 1):
        raise Unsupported("works along more than the last axis")
    terms = call.attributes.get("epsilon", 1e-5), call.weights(1), call.weights(2, 0)
    return arrays.by_row(call.elements, ids, lambda x: frames.normalize_layer(build, x, *terms))


def _dropout(call: Call) -> Traced:
    if call.weights(2, False).any():
        raise Unsupported("drops values, as in training. Export the model in evaluation mode")
    return Traced(call.ids())


def _embedding(call: Call) -> Traced:
    table, ids = call.weights(0), call.ids(1)
    if table.ndim != 2 or call.attributes.get("axis", 0):
        raise Unsupported("must pick rows of a table")
    return arrays.embed(call.elements, ids, table)


def _windowed(call: Call) -> Traced:
    """Convolution or pooling of (batch, channels, steps), where tf2onnx adds an axis of 1."""
    ids, options, build = call.ids(), call.attributes, call.elements.build
    spatial = ids.shape[2:]
    taps = call.weights(1).shape[2:] if call.kind == "Conv" else options["kernel_shape"]
    time = int(np.argmax(np.add(spatial, taps)))
    pads = np.reshape(options.get("pads", [0, 0] * len(spatial)), (2, -1))
    if np.prod(spatial) * np.prod(taps) != spatial[time] * taps[time] or (
        pads.sum() != pads[:, time].sum()
    ):
        raise Unsupported("slides along more than one axis")
    stride, dilation = (
        options.get(key, [1] * len(spatial))[time] for key in ("strides", "dilations")
    )
    padding: windows.Padding = (int(pads[0, time]), int(pads[1, time]))
    padding = "same" if options.get("auto_pad") == b"SAME_UPPER" else padding

    def lower(x: Tensor) -> Tensor:
        if call.kind == "Conv":
            kernel = call.weights(1).reshape(-1, ids.shape[1], taps[time]).T
            bias = call.weights(2, np.zeros(kernel.shape[2]))
            return windows.convolve(build, x, kernel, bias, stride, dilation, padding)
        if dilation > 1:
            raise Unsupported("is a dilated pooling")
        largest, counts_padding = call.kind == "MaxPool", bool(options.get("count_include_pad"))
        return windows.pool(build, x, largest, taps[time], stride, padding, counts_padding)

    y = arrays.over_windows(call.elements, ids.reshape(*ids.shape[:2], -1), lower).ids
    return Traced(
        y.reshape(*y.shape[:2], *(-1 if axis == time else 1 for axis in range(len(spatial))))
    )


def _global_pooling(call: Call) -> Traced:
    ids = call.ids()
    axes = call.integers("axes", 1, range(2 * call.kind.startswith("Global"), ids.ndim))
    pooled = arrays.pool_globally(call.elements, ids, axes, "Max" in call.kind)
    return (
        Traced(np.expand_dims(pooled.ids, axes)) if call.attributes.get("keepdims", 1) else pooled
    )


def _pad(call: Call) -> Traced:
    ids, pads = call.ids(), np.reshape(call.integers("pads", 1), (2, -1))
    if not pads.any():
        return Traced(ids)
    padded = np.flatnonzero(pads.any(axis=0))
    if len(padded) > 1 or call.weights(2, call.attributes.get("value", 0)).any():
        raise Unsupported("must put zeros along the time axis alone")
    axis = call.integers("axes", 3, range(ids.ndim))[padded[0]]
    return arrays.pad(call.elements, ids, axis, *pads[:, padded[0]].tolist())


LOWERINGS: dict[str, Callable[[Call], Traced]] = {
    **dict.fromkeys(ARITHMETIC, _arithmetic),
    **dict.fromkeys(["Relu", "Tanh", "Sigmoid", "HardSigmoid", "LeakyRelu"], _activation),
    **dict.fromkeys(["Conv", "MaxPool", "AveragePool"], _windowed),
    **dict.fromkeys(["GlobalMaxPool", "GlobalAveragePool"], _global_pooling),
    **dict.fromkeys(["ReduceMax", "ReduceMean"], _global_pooling),
    **dict.fromkeys(["MatMul", "Gemm"], _dense),
    **dict.fromkeys(["Cast", "CastLike"], _cast),
    "BatchNormalization": _batch_normalization,
    "Dropout": _dropout,
    "Gather": _embedding,
    "LayerNormalization": _layer_normalization,
    "Pad": _pad,
    "Softmax": _softmax,
}
