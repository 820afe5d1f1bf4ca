"""The keras.ops that lower straight to nodes. Many share a name with a layer, but no mask."""

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from edgernn.importers.keras.classes import LAYERS
from edgernn.importers.keras.config import Call, Layer
from edgernn.importers.lowering import frames, windows
from edgernn.importers.lowering.builder import GraphBuilder, Tensor, Unsupported

Operation = Callable[[GraphBuilder, Layer, Call, list[Tensor]], Tensor]


def is_direct_operation(layer: Layer, call: Call) -> bool:
    has_options = any(value is not None for value in call.options.values())
    is_plain = not (call.has_constant or has_options or layer.config.get("threshold"))
    return layer.kind in _OPERATIONS and is_plain


def lower_operation(build: GraphBuilder, layer: Layer, call: Call, inputs: list[Tensor]) -> Tensor:
    """An operation, unlike a layer, neither heeds a mask nor passes it on."""
    return _OPERATIONS[layer.kind](build, layer, call, [x.unmasked() for x in inputs])


def _as_the_layer(build: GraphBuilder, layer: Layer, call: Call, inputs: list[Tensor]) -> Tensor:
    if layer.kind == "Concatenate":  # its default is the batch's axis; the layer's is the last
        layer = replace(layer, config={"axis": 0} | layer.config)
    lower = LAYERS[layer.kind].lower
    assert lower
    return lower(build, layer, call, inputs)[0]


def _relu(build: GraphBuilder, layer: Layer, call: Call, inputs: list[Tensor]) -> Tensor:
    return frames.activate(build, inputs[0], "relu")


def _mean(build: GraphBuilder, layer: Layer, call: Call, inputs: list[Tensor]) -> Tensor:
    axis = layer.config.get("axis")
    if inputs[0].last or np.ravel(np.array(axis)).tolist() not in ([1], [-2]):
        raise Unsupported(f"averages along axis {axis}, which is not time")
    mean = windows.pool_globally(build, inputs[0], largest=False)
    return windows.repeat(build, mean, 1) if layer.config.get("keepdims") else mean


def _reshape(build: GraphBuilder, layer: Layer, call: Call, inputs: list[Tensor]) -> Tensor:
    """Its shape, unlike the layer's, starts with the batch."""
    x, (batch, *shape) = inputs[0], np.ravel(layer.config["newshape"]).tolist()
    if batch == -1:
        keeps_batch = math.prod(shape) == x.width * (1 if x.last else build.fix_length(x))
    else:
        keeps_batch = batch == (call.batch_size or 1)
    if not keeps_batch or not shape:
        raise Unsupported(f"reshapes to {(batch, *shape)}, which changes the axis of sequences")
    return windows.reshape(build, x, tuple(shape))


_OPERATIONS: dict[str, Operation] = {
    **dict.fromkeys(["Add", "Subtract", "Multiply", "Maximum", "Minimum"], _as_the_layer),
    **dict.fromkeys(["Concatenate", "Softmax", "ReLU"], _as_the_layer),
    **dict.fromkeys(["Average", "Mean"], _mean),
    "Relu": _relu,
    "Reshape": _reshape,
}
