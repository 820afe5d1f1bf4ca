"""Activations, as layers and as a setting of other layers."""

import numpy as np

from edgernn.importers import ops
from edgernn.importers.keras.config import SavedLayer
from edgernn.importers.keras.layers.table import LAYERS, general_layer, simple_layer
from edgernn.importers.keras.masks import Masked
from edgernn.importers.ops import Operand
from edgernn.importers.refusals import Unsupported

# Keras's activations that `ops.function` has under another name, or with a parameter.
RENAMED = {
    "exponential": ("exp", 1.0),
    "hard_silu": ("hard_swish", 1.0),
    "leaky_relu": ("leaky_relu", 0.2),
    "silu": ("swish", 1.0),
}
CELL_ACTIVATIONS = ("linear", "relu", "tanh", "sigmoid", "hard_sigmoid")
ACTIVATIONS = (
    *CELL_ACTIVATIONS,
    *RENAMED,
    *("elu", "gelu", "gelu_tanh", "hard_swish", "log_softmax", "mish", "relu6", "selu"),
    *("softmax", "softplus", "softsign", "swish"),
)


@simple_layer("Activation", always_saved="activation", keeps_mask=True)
def activation(layer: SavedLayer, x: Operand) -> Operand:
    """Also for any other layer that has this setting."""
    if layer.activation:
        (y,) = LAYERS[layer.activation.kind].read(layer.activation, [Masked(x)])
        return y.tensor
    name, parameter = RENAMED.get(layer.function(), (layer.function(), 1.0))
    if name not in ("softmax", "log_softmax"):
        return ops.function(name, x, parameter)
    if ops.example_shape(x)[-1] == 1:
        raise Unsupported(
            "takes the softmax of one value, which is always 1",
            "If that is a custom function over time, use Softmax(axis=1); for one "
            "probability, use a sigmoid.",
        )
    return ops.softmax(x, [-1], is_log=name == "log_softmax")


@simple_layer("ELU", optional="alpha", keeps_mask=True)
def elu(layer: SavedLayer, x: Operand) -> Operand:
    alpha = float(layer.config.get("alpha", 1))  # Keras 3.0 to 3.11 omit the default
    return ops.function("elu", x, alpha) if alpha else ops.function("relu", x)


@simple_layer("LeakyReLU", optional="alpha negative_slope", keeps_mask=True)
def leaky_relu(layer: SavedLayer, x: Operand) -> Operand:
    slope = layer.config.get("negative_slope", layer.config.get("alpha", 0))
    return ops.function("leaky_relu", x, float(slope))


@simple_layer("ReLU", always_saved="max_value", optional="negative_slope", keeps_mask=True)
def relu(layer: SavedLayer, x: Operand) -> Operand:
    y = leaky_relu(layer, x)
    if layer.config.get("max_value") is None:
        return y
    return ops.arithmetic("minimum", y, np.array(layer.numbers("max_value").item()))


@simple_layer("PReLU", always_saved="shared_axes", weights="alpha", keeps_mask=True)
def parametric_relu(layer: SavedLayer, x: Operand) -> Operand:
    return ops.function("leaky_relu", x, layer.weights["alpha"])


@general_layer("Softmax", always_saved="axis")
def softmax(layer: SavedLayer, inputs: list[Masked]) -> list[Masked]:
    x = inputs[0]
    if x.mask:  # Keras would lay the mask of the steps over the features
        raise Unsupported("gets a mask", "Use Activation('softmax') instead.")
    return [Masked(ops.softmax(x.tensor, layer.axes(x.tensor.ndim)))]
