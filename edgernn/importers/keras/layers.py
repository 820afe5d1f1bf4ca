"""Each class of Keras layer: its settings, its weights, and its meaning in the lowering."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from edgernn.importers.keras.config import Call, Layer
from edgernn.importers.keras.recurrent import CELL_KINDS, bidirectional, recurrent
from edgernn.importers.lowering import frames, masks, windows
from edgernn.importers.lowering.builder import GraphBuilder, Tensor, Unsupported

Lowering = Callable[[GraphBuilder, Layer, Call, list[Tensor]], list[Tensor]]


@dataclass(frozen=True)
class LayerClass:
    lower: Lowering
    settings: str = ""  # those that `lower` reads, or that make no difference outside training
    # In the order that Keras makes them. One written as name?setting goes with that setting.
    weights: str = ""
    is_by_frame: bool = False  # so TimeDistributed may wrap it


MERGES: dict[str, frames.Operation] = {
    "Add": "add",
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
        return frames.softmax(x)
    return frames.activate(build, x, layer.function())


def _dense(build: GraphBuilder, layer: Layer, x: Tensor) -> Tensor:
    kernel, bias = _kernel_and_bias(layer)
    return _activation(build, layer, frames.dense(build, x, kernel.T, bias))


def _embedding(build: GraphBuilder, layer: Layer, x: Tensor) -> Tensor:
    return frames.embed(build, x, layer.weights["embeddings"], layer.config.get("mask_zero", False))


def _masking(build: GraphBuilder, layer: Layer, x: Tensor) -> Tensor:
    return masks.mask(build, x, float(_numbers(layer, "mask_value")[0]))


def _convolution(build: GraphBuilder, layer: Layer, x: Tensor) -> Tensor:
    shape = _one(layer, "strides"), _one(layer, "dilation_rate"), layer.config["padding"]
    kernel, bias = _kernel_and_bias(layer)
    return _activation(build, layer, windows.convolve(build, x, kernel, bias, *shape))


def _pooling(build: GraphBuilder, layer: Layer, x: Tensor) -> Tensor:
    size = _one(layer, "pool_size")
    shape = size, _one(layer, "strides", size), layer.config["padding"]
    return windows.pool(build, x, "Max" in layer.kind, *shape)


def _global_pooling(build: GraphBuilder, layer: Layer, x: Tensor) -> Tensor:
    pooled = windows.pool_globally(build, x, "Max" in layer.kind)
    return windows.repeat(build, pooled, 1) if layer.config.get("keepdims") else pooled


def _zero_padding(build: GraphBuilder, layer: Layer, x: Tensor) -> Tensor:
    before, after = np.resize(layer.config["padding"], 2).tolist()
    return windows.pad(build, x, before, after)


def _cropping(build: GraphBuilder, layer: Layer, x: Tensor) -> Tensor:
    before, after = np.resize(layer.config["cropping"], 2).tolist()
    return windows.pad(build, x, -before, -after)


def _repeat(build: GraphBuilder, layer: Layer, x: Tensor) -> Tensor:
    return windows.repeat(build, x, layer.config["n"])


def _reshape(build: GraphBuilder, layer: Layer, x: Tensor) -> Tensor:
    return windows.reshape(build, x.unmasked(), tuple(layer.config.get("target_shape", [-1])))


def _rectifier(build: GraphBuilder, layer: Layer, x: Tensor) -> Tensor:
    slope = layer.config.get("negative_slope", layer.config.get("alpha", 0))
    return frames.rectify(build, x, float(slope))


def _softmax(build: GraphBuilder, layer: Layer, x: Tensor) -> Tensor:
    _need_last_axis(layer, x)
    if x.mask:  # Keras would lay the mask of the steps over the features
        raise Unsupported("gets a mask. Use Activation('softmax') instead")
    return frames.softmax(x)


def _gamma_and_beta(layer: Layer) -> tuple[Any, Any]:
    return layer.weights.get("gamma", 1.0), layer.weights.get("beta", 0.0)


def _batch_normalization(build: GraphBuilder, layer: Layer, x: Tensor) -> Tensor:
    _need_last_axis(layer, x)
    statistics = layer.weights["moving_mean"], layer.weights["moving_variance"]
    terms = frames.normalization_terms(
        *statistics, layer.config["epsilon"], *_gamma_and_beta(layer)
    )
    return frames.affine(build, x, *terms)


def _layer_normalization(build: GraphBuilder, layer: Layer, x: Tensor) -> Tensor:
    _need_last_axis(layer, x)
    return frames.affine(
        build, frames.standardize(build, x, layer.config["epsilon"]), *_gamma_and_beta(layer)
    )


def _normalization(build: GraphBuilder, layer: Layer, x: Tensor) -> Tensor:
    if layer.config.get("axis"):
        _need_last_axis(layer, x)
    if layer.config.get("mean") is None:  # adapted to data
        mean, variance = layer.weights["mean"].ravel(), layer.weights["variance"].ravel()
    else:
        mean, variance = _numbers(layer, "mean"), _numbers(layer, "variance")
    spread = np.maximum(np.sqrt(variance), 1e-7)
    gain, offset = (spread, mean) if layer.config.get("invert") else (1 / spread, -mean / spread)
    return frames.affine(build, x, gain, offset)


def _rescaling(build: GraphBuilder, layer: Layer, x: Tensor) -> Tensor:
    return frames.affine(build, x, _numbers(layer, "scale"), _numbers(layer, "offset"))


def _merge(build: GraphBuilder, layer: Layer, call: Call, inputs: list[Tensor]) -> list[Tensor]:
    inputs = build.align(inputs)
    masked, values = [x for x in inputs if x.mask], [x.unmasked() for x in inputs]
    # Keras 2 masks a frame that any input masks, and Keras 3.4 one that every input masks.
    any_input_masks = layer.version < (3, 0)
    masked = [] if (3, 0) <= layer.version < (3, 4) else masked
    if masked and not any_input_masks and layer.kind in ("Multiply", "Maximum", "Minimum"):
        if {x.mask for x in inputs} != {masked[0].mask}:
            raise Unsupported("combines sequences with different masks")
        merged = replace(frames.merge(build, values, MERGES[layer.kind]), mask=masked[0].mask)
        if layer.kind == "Multiply":  # what Keras leaves in the masked frames
            return [masks.zeroed_where_masked(build, merged)]
        return [masks.where_masked(build, merged, inputs[0])]
    if layer.kind == "Concatenate":
        _need_last_axis(layer, inputs[0])
        merged = frames.concatenate(build, values)
    elif layer.kind == "Average":
        merged = frames.average(build, values)
    else:
        merged = frames.merge(build, values, MERGES[layer.kind])
    if not masked or (len(masked) < len(inputs) and not any_input_masks):
        return [merged]
    return [masks.with_masks_of(build, merged, masked, needs_all=any_input_masks)]


def _time_distributed(build: GraphBuilder, layer: Layer, x: Tensor) -> Tensor:
    windows.need_sequence(x)
    inner = layer.wrapped[0]
    if np.ravel(inner.config.get("axis", [])).tolist() == [1]:  # it counts axes without time
        inner = replace(inner, config=inner.config | {"axis": -1})
    y = LAYERS[inner.kind].lower(build, inner, Call([], {}), [x.unmasked()])[0]
    return replace(y, mask=x.mask)


def _single(
    lower: Callable[[GraphBuilder, Layer, Tensor], Tensor], settings: str, weights: str = ""
) -> LayerClass:
    """A layer of one input and one output."""
    return LayerClass(
        lambda build, layer, _, inputs: [lower(build, layer, inputs[0])], settings, weights
    )


def _by_frame(
    lower: Callable[[GraphBuilder, Layer, Tensor], Tensor], settings: str, weights: str = ""
) -> LayerClass:
    return replace(_single(lower, settings, weights), is_by_frame=True)


_RNN = "return_sequences return_state go_backwards stateful zero_output_for_mask unroll use_cudnn"
_CELL = (
    "units activation recurrent_activation use_bias dropout recurrent_dropout implementation "
    "enable_caching_device input_dim"
)
_OWN = {"gru": "reset_after", "lstm": "unit_forget_bias"}
_LORA = "lora_rank lora_alpha"  # an archive holds the weights with LoRA's part added
_KERNEL, _GAMMA = "kernel bias?use_bias", "gamma?scale beta?center"
_BATCH_NORMALIZATION = _by_frame(
    _batch_normalization,
    "axis epsilon center scale momentum synchronized fused renorm renorm_clipping renorm_momentum "
    "virtual_batch_size",
    f"{_GAMMA} moving_mean moving_variance",
)

LAYERS: dict[str, LayerClass] = {
    **dict.fromkeys(
        ONLY_IN_TRAINING, _by_frame(lambda build, layer, x: x, "rate noise_shape stddev l1 l2")
    ),
    **{
        name: LayerClass(
            recurrent,
            f"{_RNN} {_CELL} {_OWN.get(kind, '')}",
            "kernel recurrent_kernel bias?use_bias",
        )
        for name, kind in CELL_KINDS.items()
    },
    **dict.fromkeys([*MERGES, "Average"], LayerClass(_merge)),
    "Activation": _by_frame(_activation, "activation"),
    "AveragePooling1D": _single(_pooling, "pool_size strides padding"),
    "BatchNormalization": _BATCH_NORMALIZATION,
    "BatchNormalizationV1": _BATCH_NORMALIZATION,  # as TensorFlow 1.13 named it
    "Bidirectional": LayerClass(bidirectional, "layer backward_layer merge_mode"),
    "Concatenate": LayerClass(_merge, "axis"),
    "Conv1D": _single(
        _convolution,
        f"filters kernel_size strides padding dilation_rate activation use_bias {_LORA}",
        _KERNEL,
    ),
    "Cropping1D": _single(_cropping, "cropping"),
    "Dense": _by_frame(_dense, f"units activation use_bias {_LORA}", _KERNEL),
    "Embedding": _single(_embedding, f"input_dim output_dim mask_zero {_LORA}", "embeddings"),
    "Flatten": _single(_reshape, ""),
    "GlobalAveragePooling1D": _single(_global_pooling, "keepdims"),
    "GlobalMaxPooling1D": _single(_global_pooling, "keepdims"),
    "LayerNormalization": _by_frame(_layer_normalization, "axis epsilon center scale", _GAMMA),
    "LeakyReLU": _by_frame(_rectifier, "alpha negative_slope"),
    "Masking": _single(_masking, "mask_value"),
    "MaxPooling1D": _single(_pooling, "pool_size strides padding"),
    "Normalization": _by_frame(_normalization, "axis mean variance invert", "mean variance"),
    "ReLU": _by_frame(_rectifier, "negative_slope"),
    "RepeatVector": _single(_repeat, "n"),
    "Rescaling": _by_frame(_rescaling, "scale offset"),
    "Reshape": _single(_reshape, "target_shape"),
    "RNN": LayerClass(recurrent, f"{_RNN} cell"),
    "Softmax": _by_frame(_softmax, "axis"),
    "TimeDistributed": _single(_time_distributed, "layer"),
    "ZeroPadding1D": _single(_zero_padding, "padding"),
}


def class_of(layer: Layer) -> LayerClass:
    """A cell has the settings and weights of its layer."""
    return LAYERS[layer.kind.removesuffix("Cell")]
