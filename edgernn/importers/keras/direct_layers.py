"""Keras's commonest layers, lowered straight to nodes."""

from dataclasses import replace

import numpy as np

from edgernn.importers.keras import terms
from edgernn.importers.keras.config import Call, Layer
from edgernn.importers.keras.terms import MERGES
from edgernn.importers.lowering import frames, masks, windows
from edgernn.importers.lowering.builder import GraphBuilder, Tensor, Unsupported


def _need_last_axis(layer: Layer, x: Tensor) -> None:
    axes = np.ravel(layer.config.get("axis", -1)).tolist()
    if axes not in ([-1], [1 if x.last else 2]):
        raise Unsupported(f"works along axis {axes}, not the last")


def activation(build: GraphBuilder, layer: Layer, x: Tensor) -> Tensor:
    name, parameter = terms.activation(layer)
    if name in ("softmax", "log_softmax"):
        terms.check_softmax_width(x.width)
        return frames.softmax(x) if name == "softmax" else frames.log_softmax(build, x)
    if np.ndim(parameter) > 1 and len(parameter) > 1:
        raise Unsupported("has a slope for each step")
    y = frames.apply(build, x, name, np.ravel(parameter) if np.ndim(parameter) else parameter)
    return (
        y
        if terms.ceiling(layer) == np.inf
        else frames.bound(build, y, "minimum", terms.ceiling(layer))
    )


def dense(build: GraphBuilder, layer: Layer, x: Tensor) -> Tensor:
    kernel, bias = terms.kernel_and_bias(layer)
    return activation(build, layer, frames.dense(build, x, kernel.T, bias))


def embedding(build: GraphBuilder, layer: Layer, x: Tensor) -> Tensor:
    return frames.embed(build, x, layer.weights["embeddings"], layer.config.get("mask_zero", False))


def masking(build: GraphBuilder, layer: Layer, x: Tensor) -> Tensor:
    return masks.mask(build, x, layer.numbers("mask_value").item())


def convolution(build: GraphBuilder, layer: Layer, x: Tensor) -> Tensor:
    shape = (
        layer.integers("strides")[0],
        layer.integers("dilation_rate")[0],
        layer.config["padding"],
    )
    kernel, bias = terms.kernel_and_bias(layer)
    return activation(build, layer, windows.convolve(build, x, kernel, bias, *shape))


def pooling(build: GraphBuilder, layer: Layer, x: Tensor) -> Tensor:
    (size,) = layer.integers("pool_size")
    shape = size, layer.integers("strides", 1, size)[0], layer.config["padding"]
    return windows.pool(build, x, "Max" in layer.kind, *shape)


def global_pooling(build: GraphBuilder, layer: Layer, x: Tensor) -> Tensor:
    pooled = windows.pool_globally(build, x, "Max" in layer.kind)
    return windows.repeat(build, pooled, 1) if layer.config.get("keepdims") else pooled


def zero_padding(build: GraphBuilder, layer: Layer, x: Tensor) -> Tensor:
    before, after = np.resize(layer.config["padding"], 2).tolist()
    return windows.pad(build, x, before, after)


def cropping(build: GraphBuilder, layer: Layer, x: Tensor) -> Tensor:
    before, after = np.resize(layer.config["cropping"], 2).tolist()
    return windows.pad(build, x, -before, -after)


def repeat(build: GraphBuilder, layer: Layer, x: Tensor) -> Tensor:
    return windows.repeat(build, x, layer.config["n"])


def reshape(build: GraphBuilder, layer: Layer, x: Tensor) -> Tensor:
    return windows.reshape(build, x.unmasked(), tuple(layer.config.get("target_shape", [-1])))


def softmax(build: GraphBuilder, layer: Layer, x: Tensor) -> Tensor:
    _need_last_axis(layer, x)
    if x.mask:  # Keras would lay the mask of the steps over the features
        raise Unsupported("gets a mask. Use Activation('softmax') instead")
    return frames.softmax(x)


def scaling(build: GraphBuilder, layer: Layer, x: Tensor) -> Tensor:
    gain, offset = terms.gain_and_offset(layer)
    if layer.config.get("axis"):
        _need_last_axis(layer, x)
    if any(np.size(term) != np.shape(term)[-1] for term in (gain, offset) if np.ndim(term)):
        raise Unsupported("scales along an axis other than the last")
    return frames.affine(build, x, np.ravel(gain), np.ravel(offset))


def layer_normalization(build: GraphBuilder, layer: Layer, x: Tensor) -> Tensor:
    _need_last_axis(layer, x)
    y = frames.standardize(build, x, layer.config["epsilon"])
    return frames.affine(build, y, *terms.gamma_and_beta(layer))


def merge(build: GraphBuilder, layer: Layer, call: Call, inputs: list[Tensor]) -> list[Tensor]:
    inputs = build.align(inputs)
    masked, values = [x for x in inputs if x.mask], [x.unmasked() for x in inputs]
    # Keras 2 masks a frame that any input masks, and Keras 3.4 one that every input masks.
    any_input_masks = layer.version < (3, 0)
    masked = masked if layer.saver.merges_masks else []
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
    carrier = masks.with_masks_of(build, masked[0], masked, needs_all=any_input_masks)
    return [masks.with_mask_of(build, merged, carrier)]  # merging may have moved to a later stage
