"""What each Keras layer means, as operations on a tape. Every tensor starts with the batch."""

import math
from functools import partial, reduce
from typing import Any

import numpy as np

from edgernn.importers.keras import terms
from edgernn.importers.keras.config import Layer
from edgernn.importers.keras.recurrent import cells_of
from edgernn.importers.lowering.builder import Unsupported
from edgernn.importers.lowering.ids import Operand, Traced, first_of_batch, in_batch
from edgernn.importers.lowering.recurrent import STATE_COUNTS
from edgernn.importers.lowering.sliding import Window
from edgernn.importers.tracing import operations as ops
from edgernn.importers.tracing.tape import Tape


def activation(tape: Tape, layer: Layer, x: Operand) -> Operand:
    name: Any
    name, parameter = terms.activation(layer)
    if name in ("softmax", "log_softmax"):
        terms.check_softmax_width(ops.shape_of(x)[-1])
        return ops.across(tape, name, x, [-1])
    y = ops.function(tape, name if np.any(parameter) else "relu", x, parameter)
    return ops.arithmetic(tape, "minimum", y, np.array(terms.ceiling(layer)))


def dense(tape: Tape, layer: Layer, x: Operand) -> Operand:
    kernel, bias = terms.kernel_and_bias(layer)
    return activation(tape, layer, ops.dense(tape, x, kernel.T, bias))


def embedding(tape: Tape, layer: Layer, x: Operand) -> Operand:
    table = layer.weights["embeddings"]
    if layer.config.get("mask_zero"):
        return masking(tape, layer, x)
    return ops.embed(tape, x, table) if isinstance(x, Traced) else table[x.astype(int)]


def masking(tape: Tape, layer: Layer, x: Operand) -> Operand:
    raise Unsupported("must come straight after the input or an Embedding")


def convolution(tape: Tape, layer: Layer, x: Operand) -> Operand:
    kernel, bias = layer.weights["kernel"], layer.weights.get("bias", 0.0)
    along = _windows(layer, list(kernel.shape[:-2]), 1)
    if "Depthwise" in layer.kind or "Separable" in layer.kind:
        kernel = kernel.reshape(*kernel.shape[:-2], 1, -1)
    y = _channels_first(layer, x)
    if "Separable" in layer.kind:
        y = ops.convolve(tape, y, np.moveaxis(kernel, (-1, -2), (0, 1)), 0, along)
        kernel, along = layer.weights["pointwise_kernel"], [Window(1)] * len(along)
    y = ops.convolve(tape, y, np.moveaxis(kernel, (-1, -2), (0, 1)), bias, along)
    return activation(tape, layer, _channels_back(layer, y))


def pooling(tape: Tape, layer: Layer, x: Operand) -> Operand:
    sizes = layer.integers("pool_size", len(ops.shape_of(x)) - 2)
    y = ops.pool(
        tape, _channels_first(layer, x), _windows(layer, sizes, sizes), "Max" in layer.kind
    )
    return _channels_back(layer, y)


def _windows(layer: Layer, taps: list[int], strides: Any) -> list[Window]:
    steps = (
        layer.integers("strides", len(taps), strides),
        layer.integers("dilation_rate", len(taps)),
    )
    return [Window(*own, layer.config["padding"]) for own in zip(taps, *steps, strict=True)]


def _channels_first(layer: Layer, x: Operand) -> Operand:
    return x if layer.is_channels_first else ops.moved(x, lambda own: np.moveaxis(own, -1, 1))


def _channels_back(layer: Layer, x: Operand) -> Operand:
    return x if layer.is_channels_first else ops.moved(x, lambda own: np.moveaxis(own, 1, -1))


def global_pooling(tape: Tape, layer: Layer, x: Operand) -> Operand:
    axes = [axis + layer.is_channels_first for axis in range(1, len(ops.shape_of(x)) - 1)]
    keeps_axes = bool(layer.config.get("keepdims"))
    return ops.reduce(tape, x, axes, "max" if "Max" in layer.kind else "mean", keeps_axes)


def padding(tape: Tape, layer: Layer, x: Operand) -> Operand:
    """Or cropping."""
    widths, is_padding = np.zeros((len(ops.shape_of(x)), 2), int), "Padding" in layer.kind
    given = layer.integers("padding" if is_padding else "cropping", widths.size - 4, 0)
    widths[2:] = np.reshape(given, (-1, 2)) * (1 if is_padding else -1)
    return _channels_back(layer, ops.pad(tape, _channels_first(layer, x), widths, "constant"))


def repeat(tape: Tape, layer: Layer, x: Operand) -> Operand:
    if layer.kind == "RepeatVector":
        x = ops.moved(x, lambda own: own[:, None])
    return ops.repeat(x, layer.config.get("n") or layer.config["size"], 1)


def reshape(tape: Tape, layer: Layer, x: Operand) -> Operand:
    if layer.is_channels_first:  # as Flatten does
        x = ops.moved(x, lambda own: np.moveaxis(own, 1, -1))
    return ops.moved(x, lambda own: own.reshape(len(own), *layer.config.get("target_shape", [-1])))


def permute(tape: Tape, layer: Layer, x: Operand) -> Operand:
    return ops.moved(x, lambda own: own.transpose(0, *layer.config["dims"]))


def softmax(tape: Tape, layer: Layer, x: Operand) -> Operand:
    return ops.across(tape, "softmax", x, _axes(layer, x))


def _axes(layer: Layer, x: Operand) -> list[int]:
    axis = layer.config.get("axis", -1)
    given = np.ravel([] if axis is None else axis).astype(int)
    return sorted((given % len(ops.shape_of(x))).tolist())


def _along_axes(layer: Layer, x: Operand, term: Any) -> np.ndarray:
    shape = [size if axis in _axes(layer, x) else 1 for axis, size in enumerate(ops.shape_of(x))]
    return np.reshape(term, shape if np.size(term) > 1 else ())


def scaling(tape: Tape, layer: Layer, x: Operand) -> Operand:
    if layer.kind == "Rescaling":
        return ops.scale(tape, x, *terms.gain_and_offset(layer))
    return ops.scale(tape, x, *map(partial(_along_axes, layer, x), terms.gain_and_offset(layer)))


def layer_normalization(tape: Tape, layer: Layer, x: Operand) -> Operand:
    y = ops.across(tape, "standardize", x, _axes(layer, x), layer.config["epsilon"])
    return ops.scale(tape, y, *map(partial(_along_axes, layer, x), terms.gamma_and_beta(layer)))


def merge(tape: Tape, layer: Layer, inputs: list[Operand]) -> list[Operand]:
    if layer.kind == "Concatenate":
        return [ops.joined(inputs, lambda parts: np.concatenate(parts, layer.config["axis"]))]
    rank = max(len(ops.shape_of(x)) for x in inputs)
    alike = [
        ops.moved(x, lambda own: np.expand_dims(own, [*range(1, 1 + rank - own.ndim)]))
        for x in inputs
    ]
    y = reduce(partial(ops.arithmetic, tape, terms.MERGES.get(layer.kind, "add")), alike)
    return [ops.scale(tape, y, 1 / len(inputs), 0) if layer.kind == "Average" else y]


def dot(tape: Tape, layer: Layer, inputs: list[Operand]) -> list[Operand]:
    rests, rows = [], []
    for x, axis in zip(inputs, layer.integers("axes", 2), strict=True):
        rests.append(np.delete(ops.shape_of(x), [0, axis]).tolist())
        turned = ops.moved(x, partial(np.moveaxis, source=axis, destination=-1))
        rows.append(ops.moved(turned, lambda own: own.reshape(len(own), -1, own.shape[-1])))
    y = ops.product(tape, rows[0], _transposed(rows[1]))
    return [ops.moved(y, lambda own: own.reshape(len(own), *([*rests[0], *rests[1]] or [1])))]


def attention(tape: Tape, layer: Layer, inputs: list[Operand]) -> list[Operand]:
    query, values, keys = (*inputs, inputs[1])[:3]
    if math.prod(ops.shape_of(query)[1:-1]) > 1:
        raise Unsupported("has a query for each step, as a transformer does. Only one is supported")
    gain = layer.weights.get("scale", np.ones(()))
    if layer.kind == "AdditiveAttention":
        hidden = ops.function(tape, "tanh", ops.arithmetic(tape, "add", query, keys))
        scores = _transposed(ops.dense(tape, hidden, np.resize(gain, (1, ops.shape_of(keys)[-1]))))
    else:
        scores = ops.scale(tape, ops.product(tape, query, _transposed(keys)), gain, 0)
    return [ops.product(tape, ops.across(tape, "softmax", scores, [-1]), values)]


def _transposed(x: Operand) -> Operand:
    return ops.moved(x, lambda own: own.swapaxes(-1, -2))


def recurrent(tape: Tape, layer: Layer, inputs: list[Operand]) -> list[Operand]:
    y, *states = _recur(tape, layer, inputs[0], inputs[1:], bool(layer.config.get("go_backwards")))
    return [y, *states] if layer.config.get("return_state") else [y]


def cell_step(tape: Tape, layer: Layer, inputs: list[Operand]) -> list[Operand]:
    return _recur(tape, layer, ops.moved(inputs[0], lambda own: own[:, None]), inputs[1:], False)


def bidirectional(tape: Tape, layer: Layer, inputs: list[Operand]) -> list[Operand]:
    config, (x, *initial) = layer.wrapped[0].config, inputs
    backwards, half = bool(config.get("go_backwards")), len(initial) // 2
    first, *states = _recur(tape, layer.wrapped[0], x, initial[:half], backwards)
    second, *more = _recur(tape, layer.wrapped[1], x, initial[half:], not backwards)
    if config.get("return_sequences"):
        second = ops.moved(second, lambda own: own[:, ::-1])
    outputs, mode = [first, second], layer.config.get("merge_mode")
    if mode == "concat":
        outputs = [ops.joined(outputs, lambda parts: np.concatenate(parts, -1))]
    elif mode is not None:
        merged = ops.arithmetic(tape, "multiply" if mode == "mul" else "add", first, second)
        outputs = [ops.scale(tape, merged, 0.5 if mode == "ave" else 1, 0)]
    return [*outputs, *states, *more] if config.get("return_state") else outputs


def _recur(
    tape: Tape, layer: Layer, x: Operand, initial: list[Operand], backwards: bool
) -> list[Operand]:
    """The output, in the order computed, and each final state."""
    batch, states = ops.shape_of(x)[0], list[Operand]()
    x = ops.moved(x, lambda own: own.swapaxes(0, 1))
    for cell, start in cells_of(layer, initial):
        count = STATE_COUNTS[cell.kind] * layer.is_stateful
        kept = [tape.input(cell.weights.shape[1:2]) for _ in range(count)]
        start = start or [Traced(in_batch(ids, 0, batch)) for ids in kept]
        x, *final = ops.recur(tape, x, cell, start, backwards)
        tape.variables += [
            (old, first_of_batch(new.ids, 0)) for old, new in zip(kept, final, strict=False)
        ]
        states += final
    y = ops.moved(x, lambda own: own[:: -1 if backwards else 1].swapaxes(0, 1))
    return [
        y if layer.config.get("return_sequences") else ops.moved(y, lambda own: own[:, -1]),
        *states,
    ]
