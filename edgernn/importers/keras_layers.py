"""What each Keras layer class means, in terms of the shared lowerings."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from edgernn.graph import floating
from edgernn.importers import frame_layers as frame
from edgernn.importers import window_layers as window
from edgernn.importers.builder import GraphBuilder, Tensor, Unsupported
from edgernn.importers.keras_files import Layer, parse_layer
from edgernn.importers.recurrent_layers import GATES, CellWeights, recur, reversed_in_time

Lowering = Callable[[GraphBuilder, Layer, list[Tensor]], list[Tensor]]

FUNCTIONS = ("linear", "relu", "tanh", "sigmoid", "hard_sigmoid")
CELL_KINDS: dict[str, Any] = {"SimpleRNN": "rnn", "GRU": "gru", "LSTM": "lstm"}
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
FRAME_BY_FRAME = (
    *ONLY_IN_TRAINING,
    *("Dense", "Activation", "ReLU", "LeakyReLU", "Softmax", "Rescaling"),
    *("Normalization", "BatchNormalization", "LayerNormalization"),
)
# Options that change what a layer computes, and the values of them that edgernn follows.
FIXED_OPTIONS: dict[str, tuple[Any, ...]] = {
    "time_major": (False,),
    "data_format": ("channels_last",),
    "groups": (1,),
    "rms_scaling": (False,),
    "max_value": (),
    "threshold": (0,),
}


def problems_of(layer: Layer) -> list[str]:
    """What rules the layer out, as far as its config shows."""
    if layer.is_custom or layer.kind not in LOWERINGS:
        return ["is of a kind that edgernn does not know"]
    found = [
        f"has {option}={value!r}"
        for option, allowed in FIXED_OPTIONS.items()
        if (value := layer.config.get(option)) is not None and value not in allowed
    ]
    is_cell = layer.kind.removesuffix("Cell") in CELL_KINDS
    for option in ("activation", "recurrent_activation"):
        function = layer.config.get(option) or "linear"
        if function not in FUNCTIONS and (function != "softmax" or is_cell):
            found.append(
                f"has the {option} {function if isinstance(function, str) else 'of a custom object'!r}"
            )
    if layer.call_options.get("training") or "constant" in layer.call_options:
        found.append("is called with training=True or with a constant")
    for inner in _wrapped(layer):
        expected = {"TimeDistributed": FRAME_BY_FRAME, "Bidirectional": (*CELL_KINDS, "RNN")}
        if inner.kind not in expected.get(layer.kind, [f"{kind}Cell" for kind in CELL_KINDS]):
            found.append(f"wraps a {inner.kind}")
        else:
            found += problems_of(inner)
    return found


def _wrapped(layer: Layer) -> list[Layer]:
    entries = [layer.config.get(key) for key in ("layer", "backward_layer", "cell")]
    return [replace(parse_layer(e, layer.is_keras_2), weights=layer.weights) for e in entries if e]


def _one(config: dict[str, Any], key: str, default: int = 1) -> int:
    """An option that Keras saves as a number or as a list of one."""
    return int(np.ravel(config.get(key) or default)[0])


def _function(layer: Layer, option: str) -> Any:
    function = layer.config.get(option) or "linear"
    return "hard_sigmoid_5" if function == "hard_sigmoid" and layer.is_keras_2 else function


def _activated(build: GraphBuilder, layer: Layer, x: Tensor) -> list[Tensor]:
    function = _function(layer, "activation")
    return [
        replace(x, softmax=True) if function == "softmax" else frame.activate(build, x, function)
    ]


def _need_last_axis(layer: Layer, x: Tensor) -> None:
    axes = np.ravel(layer.config.get("axis", -1)).tolist()
    if axes not in ([-1], [1 if x.last else 2]):
        raise Unsupported(f"works along axis {axes}, not the last")


def _kernel_and_bias(layer: Layer) -> tuple[np.ndarray, np.ndarray]:
    kernel = layer.weights[0]
    return kernel, layer.weights[1] if layer.config.get("use_bias", True) else np.zeros(
        kernel.shape[-1]
    )


def _dense(build: GraphBuilder, layer: Layer, inputs: list[Tensor]) -> list[Tensor]:
    kernel, bias = _kernel_and_bias(layer)
    return _activated(build, layer, frame.dense(build, inputs[0], kernel.T, bias))


def _convolution(build: GraphBuilder, layer: Layer, inputs: list[Tensor]) -> list[Tensor]:
    config = layer.config
    shape = _one(config, "strides"), _one(config, "dilation_rate"), config["padding"]
    return _activated(
        build, layer, window.convolve(build, inputs[0], *_kernel_and_bias(layer), *shape)
    )


def _pooling(build: GraphBuilder, layer: Layer, inputs: list[Tensor]) -> list[Tensor]:
    size = _one(layer.config, "pool_size")
    shape = size, _one(layer.config, "strides", size), layer.config["padding"]
    return [window.pool(build, inputs[0], "Max" in layer.kind, *shape)]


def _global_pooling(build: GraphBuilder, layer: Layer, inputs: list[Tensor]) -> list[Tensor]:
    pooled = window.pool_globally(build, inputs[0], "Max" in layer.kind)
    return [window.repeat(build, pooled, 1) if layer.config.get("keepdims") else pooled]


def _zero_padding(build: GraphBuilder, layer: Layer, inputs: list[Tensor]) -> list[Tensor]:
    before, after = np.resize(layer.config["padding"], 2).tolist()
    return [window.pad(build, inputs[0], before, after)]


def _rectifier(build: GraphBuilder, layer: Layer, inputs: list[Tensor]) -> list[Tensor]:
    x, slope = inputs[0], float(layer.config.get("negative_slope", layer.config.get("alpha", 0)))
    if not slope:
        return [frame.activate(build, x, "relu")]
    leak = frame.affine(build, x, slope, 0)
    return [frame.merge(build, [x, leak], "maximum" if slope < 1 else "minimum")]


def _softmax(build: GraphBuilder, layer: Layer, inputs: list[Tensor]) -> list[Tensor]:
    _need_last_axis(layer, inputs[0])
    return [replace(inputs[0], softmax=True)]


def _gamma_and_beta(layer: Layer) -> tuple[Any, Any, list[np.ndarray]]:
    rest = list(layer.weights)
    gamma = rest.pop(0) if layer.config.get("scale", True) else 1.0
    return gamma, rest.pop(0) if layer.config.get("center", True) else 0.0, rest


def _batch_normalization(build: GraphBuilder, layer: Layer, inputs: list[Tensor]) -> list[Tensor]:
    _need_last_axis(layer, inputs[0])
    gamma, beta, (mean, variance, *_) = _gamma_and_beta(layer)
    gain = gamma / np.sqrt(variance + layer.config["epsilon"])
    return [frame.affine(build, inputs[0], gain, beta - mean * gain)]


def _layer_normalization(build: GraphBuilder, layer: Layer, inputs: list[Tensor]) -> list[Tensor]:
    _need_last_axis(layer, inputs[0])
    gamma, beta, _ = _gamma_and_beta(layer)
    return [
        frame.affine(
            build, frame.standardize(build, inputs[0], layer.config["epsilon"]), gamma, beta
        )
    ]


def _normalization(build: GraphBuilder, layer: Layer, inputs: list[Tensor]) -> list[Tensor]:
    config = layer.config
    if config.get("axis"):
        _need_last_axis(layer, inputs[0])
    given = [config.get("mean"), config.get("variance")]
    # Keras saves an array in a config as a list, or as a record that holds the list.
    given = [term["config"]["value"] if isinstance(term, dict) else term for term in given]
    mean, variance = map(np.ravel, layer.weights[:2] if given[0] is None else given)
    spread = np.maximum(np.sqrt(variance), 1e-7)
    gain, offset = (spread, mean) if config.get("invert") else (1 / spread, -mean / spread)
    return [frame.affine(build, inputs[0], gain, offset)]


def _merge(build: GraphBuilder, layer: Layer, inputs: list[Tensor]) -> list[Tensor]:
    merged = frame.merge(build, inputs, MERGES[layer.kind])
    return [frame.affine(build, merged, 1 / len(inputs), 0) if layer.kind == "Average" else merged]


def _concatenate(build: GraphBuilder, layer: Layer, inputs: list[Tensor]) -> list[Tensor]:
    _need_last_axis(layer, inputs[0])
    return [frame.concatenate(build, inputs)]


def _cell_weights(layer: Layer) -> CellWeights:
    cell = _wrapped(layer)[0] if layer.kind == "RNN" else layer
    kind = CELL_KINDS[cell.kind.removesuffix("Cell")]
    kernel, recurrent = (w.T.reshape(GATES[kind], -1, len(w)) for w in layer.weights[:2])
    biases = np.zeros((2, *kernel.shape[:2]))
    if cell.config.get("use_bias", True):
        given = layer.weights[2].reshape(-1, *kernel.shape[:2])
        biases[: len(given)] = given
    functions = _function(cell, "activation"), _function(cell, "recurrent_activation")
    gate_function = "sigmoid" if kind == "rnn" else functions[1]
    reset_after = bool(cell.config.get("reset_after"))
    return CellWeights(
        kind, kernel, recurrent, biases[0], biases[1], functions[0], gate_function, reset_after
    )


def _recurrent(build: GraphBuilder, layer: Layer, inputs: list[Tensor]) -> list[Tensor]:
    config = layer.config
    backwards, zero_masked = (
        config.get("go_backwards", False),
        config.get("zero_output_for_mask", False),
    )
    outputs, states = recur(
        build, inputs[0], _cell_weights(layer), inputs[1:], backwards, zero_masked
    )
    if not config.get("return_sequences"):
        outputs = outputs.final()
    elif backwards and outputs.mask:  # Keras passes the mask on without turning it round
        outputs, forward = build.align([outputs, inputs[0]])
        outputs = replace(outputs, mask=forward.mask)
    return [outputs, *states] if config.get("return_state") else [outputs]


def _bidirectional(build: GraphBuilder, layer: Layer, inputs: list[Tensor]) -> list[Tensor]:
    x, *initial = inputs
    wrapped = _wrapped(layer)
    config, outputs, states = wrapped[0].config, [], []
    sequences = bool(config.get("return_sequences"))
    for side, inner in enumerate((wrapped[0], wrapped[-1])):
        weights, start = (
            half[side * len(half) // 2 :][: len(half) // 2] for half in (layer.weights, initial)
        )
        backwards = bool(side) != config.get("go_backwards", False)
        cell = _cell_weights(replace(inner, weights=weights))  # type: ignore[arg-type]
        output, final = recur(build, x, cell, start, backwards, sequences)  # type: ignore[arg-type]
        if not sequences:
            output = output.final()
        outputs.append(reversed_in_time(build, output) if sequences and side else output)
        states += final if config.get("return_state") else []

    mode = layer.config.get("merge_mode")
    if sequences and x.mask:
        outputs = build.align(outputs)
        outputs[1] = replace(outputs[1], mask=outputs[0].mask)
    if mode == "concat":
        outputs = [frame.concatenate(build, outputs)]
    elif mode is not None:
        merged = frame.merge(build, outputs, "multiply" if mode == "mul" else "add")
        outputs = [frame.affine(build, merged, 0.5, 0) if mode == "ave" else merged]
    return outputs + states


def _time_distributed(build: GraphBuilder, layer: Layer, inputs: list[Tensor]) -> list[Tensor]:
    inner = _wrapped(layer)[0]
    if "axis" in inner.config:  # the inner layer counts axes without time
        inner.config = inner.config | {"axis": -1}
    return LOWERINGS[inner.kind](build, inner, inputs)


def _simple(lower: Callable[[GraphBuilder, Tensor, Layer], Tensor]) -> Lowering:
    return lambda build, layer, inputs: [lower(build, inputs[0], layer)]


LOWERINGS: dict[str, Lowering] = {
    **dict.fromkeys(ONLY_IN_TRAINING, lambda build, layer, inputs: inputs[:1]),
    **dict.fromkeys([*CELL_KINDS, *(f"{kind}Cell" for kind in CELL_KINDS), "RNN"], _recurrent),
    **dict.fromkeys(MERGES, _merge),
    "Activation": lambda build, layer, inputs: _activated(build, layer, inputs[0]),
    "AveragePooling1D": _pooling,
    "BatchNormalization": _batch_normalization,
    "Bidirectional": _bidirectional,
    "Concatenate": _concatenate,
    "Conv1D": _convolution,
    "Dense": _dense,
    "Embedding": _simple(
        lambda b, x, it: frame.embed(b, x, it.weights[0], it.config.get("mask_zero", False))
    ),
    "Flatten": _simple(lambda b, x, it: window.reshape(b, x, (-1,))),
    "GlobalAveragePooling1D": _global_pooling,
    "GlobalMaxPooling1D": _global_pooling,
    "LayerNormalization": _layer_normalization,
    "LeakyReLU": _rectifier,
    "Masking": _simple(lambda b, x, it: b.masked_input(x, float(it.config["mask_value"]))),
    "MaxPooling1D": _pooling,
    "Normalization": _normalization,
    "ReLU": _rectifier,
    "RepeatVector": _simple(lambda b, x, it: window.repeat(b, x, it.config["n"])),
    "Rescaling": _simple(
        lambda b, x, it: frame.affine(b, x, it.config["scale"], it.config["offset"])
    ),
    "Reshape": _simple(lambda b, x, it: window.reshape(b, x, tuple(it.config["target_shape"]))),
    "Softmax": _softmax,
    "TimeDistributed": _time_distributed,
    "ZeroPadding1D": _zero_padding,
}
