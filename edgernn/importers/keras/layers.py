"""What each Keras layer class means, in terms of the shared lowerings."""

from collections.abc import Callable
from dataclasses import replace
from functools import reduce
from typing import Any

import numpy as np

from edgernn.graph import floating
from edgernn.importers.keras.config import Call, Layer
from edgernn.importers.keras.recurrent import CELL_KINDS, bidirectional, recurrent
from edgernn.importers.lowering import frames as frame
from edgernn.importers.lowering import windows as window
from edgernn.importers.lowering.builder import GraphBuilder, Tensor, Unsupported

Lowering = Callable[[GraphBuilder, Layer, Call, list[Tensor]], list[Tensor]]

MERGES: dict[str, floating.Operation] = {
    "Add": "add",
    "Average": "add",
    "Subtract": "subtract",
    "Multiply": "multiply",
    "Maximum": "maximum",
    "Minimum": "minimum",
}
ONLY_IN_TRAINING = (
    "Dropout",
    "SpatialDropout1D",
    "AlphaDropout",
    "GaussianDropout",
    "GaussianNoise",
    "ActivityRegularization",
    "Identity",
)


def _one(layer: Layer, key: str, default: int = 1) -> int:
    """An option that Keras saves as a number or as a list of one."""
    return int(np.ravel(layer.config.get(key) or default)[0])


def _numbers(layer: Layer, key: str) -> np.ndarray:
    """An option that Keras saves as numbers, or as a record that holds them."""
    term = layer.config[key]
    return np.ravel(term["config"]["value"] if isinstance(term, dict) else term).astype(float)


def _need_last_axis(layer: Layer, x: Tensor) -> None:
    axes = np.ravel(layer.config.get("axis", -1)).tolist()
    if axes not in ([-1], [1 if x.last else 2]):
        raise Unsupported(f"works along axis {axes}, not the last")


def _kernel_and_bias(layer: Layer) -> tuple[np.ndarray, np.ndarray]:
    kernel = layer.weights["kernel"]
    return kernel, layer.weights.get("bias", np.zeros(kernel.shape[-1]))


def _activation(build: GraphBuilder, layer: Layer, x: Tensor) -> Tensor:
    if layer.config.get("activation") == "softmax":
        return replace(x, softmax=True)
    return frame.activate(build, x, layer.function())


def _dense(build: GraphBuilder, layer: Layer, x: Tensor) -> Tensor:
    kernel, bias = _kernel_and_bias(layer)
    return _activation(build, layer, frame.dense(build, x, kernel.T, bias))


def _embedding(build: GraphBuilder, layer: Layer, x: Tensor) -> Tensor:
    return frame.embed(build, x, layer.weights["embeddings"], layer.config.get("mask_zero", False))


def _masking(build: GraphBuilder, layer: Layer, x: Tensor) -> Tensor:
    return frame.mask(build, x, float(_numbers(layer, "mask_value")[0]))


def _convolution(build: GraphBuilder, layer: Layer, x: Tensor) -> Tensor:
    shape = _one(layer, "strides"), _one(layer, "dilation_rate"), layer.config["padding"]
    kernel, bias = _kernel_and_bias(layer)
    return _activation(build, layer, window.convolve(build, x, kernel, bias, *shape))


def _pooling(build: GraphBuilder, layer: Layer, x: Tensor) -> Tensor:
    size = _one(layer, "pool_size")
    shape = size, _one(layer, "strides", size), layer.config["padding"]
    return window.pool(build, x, "Max" in layer.kind, *shape)


def _global_pooling(build: GraphBuilder, layer: Layer, x: Tensor) -> Tensor:
    pooled = window.pool_globally(build, x, "Max" in layer.kind)
    return window.repeat(build, pooled, 1) if layer.config.get("keepdims") else pooled


def _zero_padding(build: GraphBuilder, layer: Layer, x: Tensor) -> Tensor:
    before, after = np.resize(layer.config["padding"], 2).tolist()
    return window.pad(build, x, before, after)


def _cropping(build: GraphBuilder, layer: Layer, x: Tensor) -> Tensor:
    before, after = np.resize(layer.config["cropping"], 2).tolist()
    return window.pad(build, x, -before, -after)


def _repeat(build: GraphBuilder, layer: Layer, x: Tensor) -> Tensor:
    return window.repeat(build, x, layer.config["n"])


def _reshape(build: GraphBuilder, layer: Layer, x: Tensor) -> Tensor:
    return window.reshape(build, replace(x, mask=()), tuple(layer.config.get("target_shape", [-1])))


def _rectifier(build: GraphBuilder, layer: Layer, x: Tensor) -> Tensor:
    slope = layer.config.get("negative_slope", layer.config.get("alpha", 0))
    return frame.rectify(build, x, float(slope))


def _softmax(build: GraphBuilder, layer: Layer, x: Tensor) -> Tensor:
    _need_last_axis(layer, x)
    if x.mask:  # Keras would lay the mask of the steps over the features
        raise Unsupported("gets a mask. Use Activation('softmax') instead")
    return replace(x, softmax=True)


def _gamma_and_beta(layer: Layer) -> tuple[Any, Any]:
    return layer.weights.get("gamma", 1.0), layer.weights.get("beta", 0.0)


def _batch_normalization(build: GraphBuilder, layer: Layer, x: Tensor) -> Tensor:
    _need_last_axis(layer, x)
    gamma, beta = _gamma_and_beta(layer)
    gain = gamma / np.sqrt(layer.weights["moving_variance"] + layer.config["epsilon"])
    return frame.affine(build, x, gain, beta - layer.weights["moving_mean"] * gain)


def _layer_normalization(build: GraphBuilder, layer: Layer, x: Tensor) -> Tensor:
    _need_last_axis(layer, x)
    gamma, beta = _gamma_and_beta(layer)
    return frame.affine(build, frame.standardize(build, x, layer.config["epsilon"]), gamma, beta)


def _normalization(build: GraphBuilder, layer: Layer, x: Tensor) -> Tensor:
    if layer.config.get("axis"):
        _need_last_axis(layer, x)
    if layer.config.get("mean") is None:  # adapted to data
        mean, variance = layer.weights["mean"].ravel(), layer.weights["variance"].ravel()
    else:
        mean, variance = _numbers(layer, "mean"), _numbers(layer, "variance")
    spread = np.maximum(np.sqrt(variance), 1e-7)
    gain, offset = (spread, mean) if layer.config.get("invert") else (1 / spread, -mean / spread)
    return frame.affine(build, x, gain, offset)


def _rescaling(build: GraphBuilder, layer: Layer, x: Tensor) -> Tensor:
    return frame.affine(build, x, _numbers(layer, "scale"), _numbers(layer, "offset"))


def _merge(build: GraphBuilder, layer: Layer, call: Call, inputs: list[Tensor]) -> list[Tensor]:
    inputs = build.align(inputs)
    masked, values = [x for x in inputs if x.mask], [replace(x, mask=()) for x in inputs]
    # Keras 2 masks a frame that any input masks, and Keras 3.4 one that every input masks.
    any_input_masks = layer.version < (3, 0)
    masked = [] if (3, 0) <= layer.version < (3, 4) else masked
    if masked and not any_input_masks and layer.kind in ("Multiply", "Maximum", "Minimum"):
        if {x.mask for x in inputs} != {masked[0].mask}:
            raise Unsupported("combines sequences with different masks")
        merged = replace(frame.merge(build, values, MERGES[layer.kind]), mask=masked[0].mask)
        # What Keras leaves in the masked frames.
        filler = frame.affine(build, merged, 0, 0) if layer.kind == "Multiply" else inputs[0]
        return [frame.where_masked(build, merged, filler)]
    if layer.kind == "Concatenate":
        _need_last_axis(layer, inputs[0])
        merged = frame.concatenate(build, values)
    else:
        merged = frame.merge(build, values, MERGES[layer.kind])
    if layer.kind == "Average":
        merged = frame.affine(build, merged, 1 / len(inputs), 0)

    masks = list(dict.fromkeys(x.mask for x in masked))
    if not masks or (len(masked) < len(inputs) and not any_input_masks):
        return [merged]
    operation: floating.Operation = "minimum" if any_input_masks else "maximum"
    mask = reduce(lambda a, b: frame.elementwise(build, merged, operation, a, b), masks)
    return [replace(merged, mask=mask)]


def _time_distributed(build: GraphBuilder, layer: Layer, x: Tensor) -> Tensor:
    window.need_sequence(x)
    inner = layer.wrapped[0]
    if np.ravel(inner.config.get("axis", [])).tolist() == [1]:  # it counts axes without time
        inner = replace(inner, config=inner.config | {"axis": -1})
    y = LOWERINGS[inner.kind](build, inner, Call([], {}), [replace(x, mask=())])[0]
    return replace(y, mask=x.mask)


def _single(lower: Callable[[GraphBuilder, Layer, Tensor], Tensor]) -> Lowering:
    return lambda build, layer, call, inputs: [lower(build, layer, inputs[0])]


LOWERINGS: dict[str, Lowering] = {
    **dict.fromkeys(ONLY_IN_TRAINING, _single(lambda build, layer, x: x)),
    **dict.fromkeys([*CELL_KINDS, "RNN"], recurrent),
    **dict.fromkeys([*MERGES, "Concatenate"], _merge),
    "Activation": _single(_activation),
    "AveragePooling1D": _single(_pooling),
    "BatchNormalization": _single(_batch_normalization),
    "BatchNormalizationV1": _single(_batch_normalization),  # as TensorFlow 1.13 named it
    "Bidirectional": bidirectional,
    "Conv1D": _single(_convolution),
    "Cropping1D": _single(_cropping),
    "Dense": _single(_dense),
    "Embedding": _single(_embedding),
    "Flatten": _single(_reshape),
    "GlobalAveragePooling1D": _single(_global_pooling),
    "GlobalMaxPooling1D": _single(_global_pooling),
    "LayerNormalization": _single(_layer_normalization),
    "LeakyReLU": _single(_rectifier),
    "Masking": _single(_masking),
    "MaxPooling1D": _single(_pooling),
    "Normalization": _single(_normalization),
    "ReLU": _single(_rectifier),
    "RepeatVector": _single(_repeat),
    "Rescaling": _single(_rescaling),
    "Reshape": _single(_reshape),
    "Softmax": _single(_softmax),
    "TimeDistributed": _single(_time_distributed),
    "ZeroPadding1D": _single(_zero_padding),
}
