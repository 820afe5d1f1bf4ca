"""What each ONNX operator that computes means, in terms of the shared lowerings."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import onnx

from edgernn.graph import floating
from edgernn.importers.lowering import frames as frame
from edgernn.importers.lowering import windows as window
from edgernn.importers.lowering.builder import Tensor, Unsupported
from edgernn.importers.lowering.elements import (
    OTHER_SEQUENCE,
    Elements,
    Traced,
    first_of_batch,
    in_batch,
)
from edgernn.importers.source import checked_weights

Value = Traced | np.ndarray | None  # an array is a constant, and None an input left out
TRUNCATED = "gets numbers that were cast to integers, which only an embedding's token ids may be"
MERGES: dict[str, floating.Operation] = {
    "Add": "add",
    "Sub": "subtract",
    "Mul": "multiply",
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

    def integers(self, name: str, index: int, default: Any = None) -> list[int]:
        """An option that was an attribute in early operator sets, and is an input in later ones."""
        return self.weights(index, self.attributes.get(name, default)).astype(int).tolist()


def function_of(name: str, alpha: float = 0.2, beta: float = 0.5) -> floating.Function:
    plain: dict[str, floating.Function] = {"Relu": "relu", "Tanh": "tanh", "Sigmoid": "sigmoid"}
    if name in plain:
        return plain[name]
    if name == "Affine" and (alpha, beta) == (1, 0):
        return "linear"
    for function, slope in floating.HARD_SIGMOID_SLOPES.items():
        if name == "HardSigmoid" and np.allclose([alpha, beta], [slope, 0.5]):
            return function
    raise Unsupported(f"has the activation {name!r}, with alpha {alpha:g} and beta {beta:g}")


def _by_element(call: Call, values: list[Any], lower: Callable[..., Tensor]) -> Traced:
    """`lower` gets each value, broadcast: as a tensor, or as a constant for one frame."""
    arrays = np.broadcast_arrays(*(v.ids if isinstance(v, Traced) else v for v in values))
    traced = [a for a, v in zip(arrays, values, strict=True) if isinstance(v, Traced)]
    places = max(map(call.elements.frame_places, traced), key=len)
    arguments: list[Tensor | np.ndarray] = []
    for array, value in zip(arrays, values, strict=True):
        rows = array.ravel()[places]
        if not isinstance(value, Traced) and (rows != rows[0]).any():
            raise Unsupported("has a constant that differs from step to step")
        arguments.append(call.elements.tensor(rows) if isinstance(value, Traced) else rows[0])
    ids = np.full(arrays[0].shape, OTHER_SEQUENCE)
    ids.flat[places] = call.elements.ids_of(lower(call.elements.build, *arguments))
    return Traced(ids)


def _by_row(call: Call, ids: np.ndarray, lower: Callable[[Tensor], Tensor]) -> Traced:
    """For a layer that works along the last axis."""
    is_own = (ids != OTHER_SEQUENCE).any(axis=-1)
    made = call.elements.ids_of(lower(call.elements.tensor(ids[is_own])))
    result = np.full((*is_own.shape, made.shape[1]), OTHER_SEQUENCE)
    result[is_own] = made
    return Traced(result)


def _dense(call: Call) -> Traced:
    ids, kernel, options = call.ids(), call.weights(1), call.attributes
    ids, kernel = ids.T if options.get("transA") else ids, kernel * options.get("alpha", 1)
    weights = kernel if options.get("transB") else kernel.T
    if weights.ndim != 2 or weights.shape[1] != ids.shape[-1]:
        raise Unsupported(f"has weights of shape {kernel.shape} for an input of {ids.shape}")
    addend = np.atleast_2d(call.weights(2, 0) * options.get("beta", 1))
    if (addend != addend[0]).any():
        raise Unsupported("has a bias that differs from row to row")
    bias = np.broadcast_to(addend[0], len(weights))
    # PyTorch flattens channel by channel. Reordering the weights spares a copy on the device.
    order = ids.reshape(-1, ids.shape[-1]).max(axis=0).argsort(kind="stable")
    build = call.elements.build
    return _by_row(call, ids[..., order], lambda x: frame.dense(build, x, weights[:, order], bias))


def _arithmetic(call: Call) -> Traced:
    is_traced = [isinstance(value, Traced) for value in call.inputs]
    if all(is_traced) and call.kind in MERGES:
        operation = MERGES[call.kind]
        return _by_element(call, call.inputs, lambda b, *xs: frame.merge(b, list(xs), operation))
    if len(call.inputs) != 2:
        raise Unsupported(f"({call.kind}) cannot be used with constants")
    data = is_traced.index(True)
    constant = call.weights(1 - data)
    terms = {
        "Add": (1, constant),
        "Sub": (-1, constant) if data else (1, -constant),
        "Mul": (constant, 0),
    }
    if call.kind == "Div" and not data and constant.all():
        terms["Div"] = (1 / constant, 0)
    if call.kind not in terms:
        raise Unsupported(f"({call.kind}) cannot be used with this constant")
    return _by_element(call, [call.inputs[data], *terms[call.kind]], frame.affine)


def _activation(call: Call) -> Traced:
    if call.kind == "LeakyRelu":
        slope = call.attributes.get("alpha", 0.01)
        return _by_element(call, call.inputs, lambda build, x: frame.rectify(build, x, slope))
    function = function_of(call.kind, **call.attributes)
    return _by_element(call, call.inputs, lambda build, x: frame.activate(build, x, function))


def _softmax(call: Call) -> Traced:
    axis, shape = call.attributes.get("axis", -1), call.ids().shape
    if call.operator_set < 13:  # it then took all the axes from `axis` on as one
        spanned = np.arange(len(shape))[call.attributes.get("axis", 1) :]
        if sum(shape[a] > 1 for a in spanned) > 1:
            raise Unsupported("is a softmax over several axes at once")
        axis = max(spanned, key=lambda a: shape[a])
    result = _by_row(call, call.ids().swapaxes(axis, -1), lambda x: replace(x, softmax=True))
    return Traced(result.ids.swapaxes(axis, -1))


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
    gain = gamma / np.sqrt(variance + call.attributes.get("epsilon", 1e-5))
    return _by_element(call, [call.inputs[0], gain, beta - mean * gain], frame.affine)


def _layer_normalization(call: Call) -> Traced:
    ids, build = call.ids(), call.elements.build
    if call.attributes.get("axis", -1) not in (-1, ids.ndim - 1):
        raise Unsupported("works along more than the last axis")
    epsilon, terms = call.attributes.get("epsilon", 1e-5), (call.weights(1), call.weights(2, 0))
    return _by_row(
        call, ids, lambda x: frame.affine(build, frame.standardize(build, x, epsilon), *terms)
    )


def _dropout(call: Call) -> Traced:
    if call.weights(2, False).any():
        raise Unsupported("drops values, as in training. Export the model in evaluation mode")
    return Traced(call.ids())


def _embedding(call: Call) -> Traced:
    table, ids = call.weights(0), call.ids(1)
    if table.ndim != 2 or call.attributes.get("axis", 0):
        raise Unsupported("must pick rows of a table")
    is_own = ids != OTHER_SEQUENCE
    tokens = call.elements.tensor(ids[is_own][None])
    result = np.full((*ids.shape, table.shape[1]), OTHER_SEQUENCE)
    result[is_own] = call.elements.ids_of(frame.embed(call.elements.build, tokens, table, False))
    return Traced(result)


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
    padding: window.Padding = (int(pads[0, time]), int(pads[1, time]))
    padding = "same" if options.get("auto_pad") == b"SAME_UPPER" else padding

    x = call.elements.tensor(first_of_batch(ids, 0).reshape(ids.shape[1], -1).T, sequence=True)
    if call.kind == "Conv":
        kernel = call.weights(1).reshape(-1, ids.shape[1], taps[time]).T
        bias = call.weights(2, np.zeros(kernel.shape[2]))
        y = window.convolve(build, x, kernel, bias, stride, dilation, padding)
    elif dilation > 1:
        raise Unsupported("is a dilated pooling")
    else:
        ends = window.padding_of(build, x, taps[time] - 1, stride, padding)
        if options.get("count_include_pad") and any(ends):
            x, padding = window.pad(build, x, *ends), "valid"
        y = window.pool(build, x, call.kind == "MaxPool", taps[time], stride, padding)
    shape = [y.width, *(-1 if axis == time else 1 for axis in range(len(spatial)))]
    return in_batch(call.elements.ids_of(y).T.reshape(shape), 0, len(ids))


def _global_pooling(call: Call) -> Traced:
    ids = call.ids()
    axes = call.integers("axes", 1, range(2 * call.kind.startswith("Global"), ids.ndim))
    ordered = np.moveaxis(ids, axes, range(len(axes)))
    by_frame = ordered.reshape(-1, *ordered.shape[len(axes) :])
    is_own = (by_frame != OTHER_SEQUENCE).any(axis=0)
    x = call.elements.tensor(by_frame[:, is_own], sequence=True)
    result = np.full(is_own.shape, OTHER_SEQUENCE)
    pooled = window.pool_globally(call.elements.build, x, "Max" in call.kind)
    result[is_own] = call.elements.ids_of(pooled)[0]
    return Traced(np.expand_dims(result, axes) if call.attributes.get("keepdims", 1) else result)


def _pad(call: Call) -> Traced:
    ids, pads = call.ids(), np.reshape(call.integers("pads", 1), (2, -1))
    if not pads.any():
        return Traced(ids)
    padded = np.flatnonzero(pads.any(axis=0))
    if len(padded) > 1 or call.weights(2, call.attributes.get("value", 0)).any():
        raise Unsupported("must put zeros along the time axis alone")
    axis = call.integers("axes", 3, range(ids.ndim))[padded[0]]
    by_frame = np.moveaxis(ids, axis, 0)
    is_own = (by_frame != OTHER_SEQUENCE).any(axis=0)
    x = call.elements.tensor(by_frame[:, is_own], sequence=True)
    made = call.elements.ids_of(window.pad(call.elements.build, x, *pads[:, padded[0]].tolist()))
    result = np.full((len(made), *is_own.shape), OTHER_SEQUENCE)
    result[:, is_own] = made
    return Traced(np.moveaxis(result, 0, axis))


LOWERINGS: dict[str, Callable[[Call], Traced]] = {
    **dict.fromkeys([*MERGES, "Div"], _arithmetic),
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
